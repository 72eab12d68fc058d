"""Times the models of PaddleOCR 3's document pipelines beside ONNX Runtime and OpenVINO, on two threads.

usage: tools/dev bench-documents [MODEL...]
"""

import json
import statistics
import sys

from benchmarks.cases import PEERS, SHARED, WEIGHTS, output_of, print_header, print_row

MODELS = [
    "ocr_det_v5_mobile",
    "pir_ocr_rec_v5",
    "ocr_det_v5_server",
    "ocr_rec_v5_server",
    "layout_picodet_m",
    "layout_rtdetr_l",
    "unwarp_uvdoc",
]
THREADS = 2
ROUNDS = 5


def compare(name: str) -> float:
    folder = WEIGHTS / name
    if not folder.with_suffix(".onnx").exists():
        output_of([PEERS / "onnx3/bin/python", SHARED / "peers/make_document_cases.py", WEIGHTS, name])
    measured = json.loads(output_of([PEERS / "ocr3/bin/python", "-m", "benchmarks.engines", folder, THREADS, ROUNDS]))
    rounds = measured["rounds"]
    our_ms, *their_ms = (float(statistics.median(column)) for column in zip(*rounds, strict=True))
    ratios = [min(theirs) / ours for ours, *theirs in rounds]
    times = (f"{ms:.0f}" for ms in (our_ms, *their_ms))
    errors = ", ".join(f"{error:.0e}" for error in measured["errors"])
    print_row(name, *times, f"{min(their_ms) / our_ms:.2f}", f"{min(ratios):.2f} to {max(ratios):.2f}", errors)
    return min(their_ms) / our_ms


def main() -> None:
    if not SHARED.is_dir() or not set(sys.argv[1:]) <= set(MODELS):
        sys.exit(f"{__doc__}\nIt needs ../shared and its peers. The models are {', '.join(MODELS)}.")
    print_header("Step of", "scull, ms", "ONNX Runtime, ms", "OpenVINO, ms", "Ratio to the faster", "Range", "Errors")
    ratios = [compare(name) for name in sys.argv[1:] or MODELS]
    print(f"\nThe geometric mean is {statistics.geometric_mean(ratios):.2f}, and the least {min(ratios):.2f}.")


if __name__ == "__main__":
    main()
