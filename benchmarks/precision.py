"""Times int8 on two threads: a model that Paddle has quantized, encoders beside their peers, and a tuned application.
Also times document models in bfloat16, on a CPU that has it.

usage: tools/dev bench-precision [avx2] [quantized] [encoders] [application] [bfloat16]
With avx2, AVX-512 is hidden from scull and from its peers.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import numpy as np
import scull

from benchmarks.cases import BIN, PEERS, SHARED, WEIGHTS, output_of, print_header, print_row
from benchmarks.engines import median_ms
from benchmarks.models import GROUPS, export, measure
from benchmarks.profiler import scull as json_from_scull
from tests.applications.folders import SCULL_EXEC, environment_for, ocr_folder, python_for

THREADS = 2
ROUNDS = 7
ENCODERS = {
    "distilbert": "trained_encoder",
    "encoder_768_x16": "exports",
    "encoder_768_x512": "exports",
    "encoder_384_8x64": "exports",
}
OTHER_SEEDS = (1, 2, 3)


def ratio_text(slow: list[float], fast: list[float]) -> str:
    ratios = [one / other for one, other in zip(slow, fast, strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def quantized(scratch: Path) -> None:
    feed = dict(np.load(SHARED / "cases/ocr_det_v3/feed.npz"))
    print_header("Threads", "ocr_det_v3, ms", "ocr_det_v3_int8", "Ratio")
    for threads in (1, THREADS):
        models = [scull.load(SHARED / "models" / name, threads=threads) for name in ("ocr_det_v3", "ocr_det_v3_int8")]
        rounds = [[median_ms(model.run, feed) for model in models] for _ in range(2 * ROUNDS)]
        floats, bytes_ = map(list, zip(*rounds, strict=True))
        print_row(threads, *(f"{statistics.median(ms):.3g}" for ms in (floats, bytes_)), ratio_text(floats, bytes_))


def encoders(scratch: Path) -> None:
    print_header("Encoder", "Engine", "ms", "Speed over float32", "Over scull's int8", "Error", "Same top class")
    for name, exporter in ENCODERS.items():
        if not (WEIGHTS / f"{name}.onnx").exists():
            output_of([PEERS / "onnx3/bin/python", "-m", f"benchmarks.{exporter}", WEIGHTS / name])
        command = [PEERS / "p26/bin/python", "-m", "benchmarks.int8_engines", WEIGHTS / name, THREADS, ROUNDS]
        results = json.loads(output_of(command, THREADS).splitlines()[-1])
        for engine, own in results.items():
            speeds = [ratio_text(results[base]["ms"], own["ms"]) for base in ("scull, float32", "scull, int8")]
            ms = f"{statistics.median(own['ms']):.3g}"
            print_row(name, engine, ms, *speeds, f"{own['error']:.3f}", f"{own['agreement']:.1%}")


def bfloat16(scratch: Path) -> None:
    if "avx512_bf16" not in Path("/proc/cpuinfo").read_text().split() or "LD_PRELOAD" in os.environ:
        print("\nThis CPU has no bfloat16 instructions, or they are hidden.")
        return
    print_header("Model", "bfloat16, ms", "Over float32", "Over OpenVINO", "Error: scull, OpenVINO")
    for name in [*GROUPS["Document model"], "encoder_768_x128"]:
        export(name)
        measured = measure(name, "bfloat16")
        floats, ours, theirs = map(list, zip(*measured["rounds"], strict=True))
        errors = ", ".join(f"{error:.0e}" for error in measured["errors"][1:])
        print_row(name, f"{statistics.median(ours):.3g}", ratio_text(floats, ours), ratio_text(theirs, ours), errors)


def read_pages(folder: Path, *flags: str) -> dict[str, Any]:
    command = [*SCULL_EXEC, *flags, python_for("rapidocr"), SHARED / "peers/read_pages.py", "rapidocr", folder]
    environment = environment_for("rapidocr", with_paddle=False)
    done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, check=True)
    return dict(json.loads(done.stdout.splitlines()[-1]))


def likeness(run: dict[str, Any], other: dict[str, Any]) -> float:
    """Of the characters that two runs have read, without spaces."""
    texts = [["".join(lines).replace(" ", "") for lines in each["texts"].values()] for each in (run, other)]
    return statistics.mean(SequenceMatcher(None, a, b, autojunk=False).ratio() for a, b in zip(*texts, strict=True))


def application(scratch: Path) -> None:
    read_pages(ocr_folder(), f"--keep_feeds={scratch}/kept")
    began = time.perf_counter()
    said = output_of([BIN / "scull", "tune", scratch / "kept", f"--out={scratch}/tuning.json"])
    print(f"\n{said}\nTuning took {time.perf_counter() - began:.0f} s.")
    ways = {"float32": [], "tuned": [f"--tuning={scratch}/tuning.json"], "int8": ["--precision=int8"]}
    runs: dict[str, list[dict[str, Any]]] = {way: [] for way in ways}
    for seed in 3 * OTHER_SEEDS:
        for way, flags in ways.items():
            runs[way].append(read_pages(ocr_folder(seed), *flags))
    seconds = {way: [run["seconds_a_page"] for run in own] for way, own in runs.items()}
    print_header(
        "RapidOCR, on other pages",
        "Seconds a page",
        "Speed over float32",
        "Characters right, by seed",
        "Same as float32",
    )
    for way, own in runs.items():
        same = min(likeness(run, exact) for run, exact in zip(own, runs["float32"], strict=True))
        right = ", ".join(f"{run['characters_right']:.2%}" for run in own[: len(OTHER_SEEDS)])
        print_row(
            way,
            f"{statistics.median(seconds[way]):.3g}",
            ratio_text(seconds["float32"], seconds[way]),
            right,
            f"{same:.2%}",
        )
    predictions(scratch, said, ways["tuned"])


def predictions(scratch: Path, said: str, tuned: list[str]) -> None:
    """What tune printed, and what the finding did, beside the same application's profiles."""
    reports: list[list[dict[str, Any]]] = [[], []]
    for _ in range(3):
        for own, flags in zip(reports, ([], tuned), strict=True):
            read_pages(ocr_folder(), f"--profile={scratch}/run.timeline", *flags)
            own.append(json_from_scull("report", f"{scratch}/run.timeline"))

    def median_step_ms(side: int, name: str) -> float:
        models = [model for report in reports[side] for model in report["models"] if model["name"] == name]
        return float(statistics.median(model["total_us"] / model["calls"] / 1000 for model in models))

    print_header("Model", "Predicted, ms", "Measured", "Predicted gain", "Measured gain")
    for name, ms, gain in re.findall(r"^(\S+) \(.*\n  A step took .* takes (\S+) ms: (\S+)x", said, re.MULTILINE):
        before, after = median_step_ms(0, name), median_step_ms(1, name)
        print_row(name, ms, f"{after:.3g}", gain, f"{before / after:.2f}")
    findings = [finding for report in reports[0] for finding in report["findings"]]
    stakes = [finding["at_stake_us"] for finding in findings if finding["kind"] == "float32_layers"]
    before, after = (
        statistics.median(sum(m["total_us"] for m in report["models"]) for report in own) for own in reports
    )
    if stakes:
        print(f"\nThe tuning gained {(before - after) / statistics.median(stakes):.2f} of the finding's stake.")


def main() -> None:
    parts = {"quantized": quantized, "encoders": encoders, "application": application, "bfloat16": bfloat16}
    if not SHARED.is_dir() or not set(sys.argv[1:]) <= {"avx2", *parts}:
        sys.exit(f"{__doc__}It needs ../shared and its peers.")
    if "avx2" in sys.argv:
        rest = [word for word in sys.argv[1:] if word != "avx2"]
        hidden = {**os.environ, "LD_PRELOAD": str(BIN.parent / "lib/libhide_avx512.so")}
        os.execve(sys.executable, [sys.executable, "-m", "benchmarks.precision", *rest], hidden)
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
