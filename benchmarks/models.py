"""Times the models that people run now beside ONNX Runtime, OpenVINO and MNN, on two threads.

usage: tools/dev bench-models [MODEL...]
"""

import json
import statistics
import subprocess
import sys
from typing import Any

from benchmarks.cases import BIN, PEERS, SHARED, WEIGHTS, cost_of_process, output_of, print_header, print_row

PUBLISHED = [
    "ocr_det_v5_mobile",
    "pir_ocr_rec_v5",
    "ocr_det_v5_server",
    "ocr_rec_v5_server",
    "layout_picodet_m",
    "layout_rtdetr_l",
    "unwarp_uvdoc",
]
GROUPS = {
    "Document model": [*PUBLISHED, "pp_ocrv6_small_det", "pp_ocrv6_small_rec"],
    "Encoder or vision model": [
        "encoder_768_x16",
        "encoder_768_x128",
        "encoder_768_x512",
        "encoder_384_8x64",
        "vit_small",
        "yolov8n",
        "convnext_tiny",
        "shufflenet_v2",
        "densenet121",
        "resnext50",
    ],
}
STARTED = ["layout_rtdetr_l", "encoder_768_x128", "pir_ocr_rec_v5"]
THREADS = 2
ROUNDS = 5
PYTHON = PEERS / "ocr3/bin/python"


def export(name: str) -> None:
    folder, paddle = WEIGHTS / name, PEERS / "onnx3/bin/python"
    onnx = folder.with_suffix(".onnx")
    if not onnx.exists() and name in PUBLISHED:
        output_of([paddle, SHARED / "peers/make_document_cases.py", WEIGHTS, name])
    elif not onnx.exists():
        output_of([paddle, "-m", "benchmarks.exports", folder])


def convert_for_mnn(name: str) -> None:
    onnx, mnn = WEIGHTS / f"{name}.onnx", WEIGHTS / f"{name}.mnn"
    if not mnn.exists():
        # MNN's own command would report each conversion to its makers. It does not convert every model.
        convert = [str(PYTHON), "-c", "import sys, _tools; _tools.mnnconvert(sys.argv)", "-f", "ONNX"]
        subprocess.run([*convert, "--modelFile", str(onnx), "--MNNModel", str(mnn)], capture_output=True, check=False)


def measure(name: str, *options: str) -> Any:
    said = output_of([PYTHON, "-m", "benchmarks.engines", WEIGHTS / name, THREADS, ROUNDS, *options])
    return json.loads(said.splitlines()[-1])


def compare(name: str) -> float:
    export(name)
    convert_for_mnn(name)
    measured = measure(name)
    rounds = measured["rounds"]
    our_ms, *their_ms = (float(statistics.median(column)) for column in zip(*rounds, strict=True))
    ratios = [min(theirs) / ours for ours, *theirs in rounds]
    times = [f"{ms:.3g}" if ms < 100 else f"{ms:.0f}" for ms in (our_ms, *their_ms)]
    times += [""] * (4 - len(times))
    errors = ", ".join(f"{error:.0e}" for error in measured["errors"])
    print_row(name, *times, f"{min(their_ms) / our_ms:.2f}", f"{min(ratios):.2f} to {max(ratios):.2f}", errors)
    return min(their_ms) / our_ms


def start_of(name: str) -> None:
    """The difference between a process of three steps and one of a single step is two steady ones."""

    def run(steps: int) -> tuple[float, float]:
        command = [BIN / "scull", "run", WEIGHTS / name, f"--feed={WEIGHTS / name}/feed.npz", f"--steps={steps}"]
        return cost_of_process([*map(str, command), f"--threads={THREADS}"])

    rounds = [(*run(1), run(3)[0]) for _ in range(ROUNDS)]
    first_ms, peak_mib, three_ms = (min(column) for column in zip(*rounds, strict=True))
    print_row(name, f"{first_ms:.0f}", f"{first_ms - (three_ms - first_ms) / 2:.0f}", f"{peak_mib:.0f}")


def summarise(what: str, ratios: list[float]) -> None:
    mean = statistics.geometric_mean(ratios)
    print(f"\nOver {what}, the geometric mean is {mean:.2f}, and the least {min(ratios):.2f}.")


def main() -> None:
    models = [name for names in GROUPS.values() for name in names]
    wanted = sys.argv[1:] or models
    if not SHARED.is_dir() or not set(wanted) <= set(models):
        sys.exit(f"{__doc__}\nIt needs ../shared and its peers. The models are {', '.join(models)}.")
    all_ratios = []
    for group, names in GROUPS.items():
        if set(names) & set(wanted):
            print_header(group, "scull, ms", "ONNX Runtime", "OpenVINO", "MNN", "Ratio", "Range", "Errors")
            ratios = [compare(name) for name in names if name in wanted]
            summarise("these", ratios)
            all_ratios += ratios
    summarise("all", all_ratios)
    print_header("First result of", "Whole process, ms", "Less a steady step", "Peak RSS, MiB")
    for name in STARTED:
        if name in wanted:
            start_of(name)


if __name__ == "__main__":
    main()
