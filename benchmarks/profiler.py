"""Measures what the profiler costs, and how true its reports are. `tools/dev bench-profiler` runs it.

usage: python3 -m benchmarks.profiler [cost|faults|findings|whatif|diff|size]...
Needs the models in ../shared.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.cases import BIN, SHARED, Case, numbers_from, output_of, print_header, print_row
from benchmarks.compare import RIVALS
from benchmarks.faults import faults

TOOL = BIN / "profiler_benchmark"
TRAINING = {"fluid_lenet", "mlp", "embed_cnn", "stn_gru", "fluid_fc"}
# A chain runs its ops in pieces, past the kernels that the tool slows.
UNCHAINED = "remove_dead_code,fuse_convolution,fuse_patterns,fuse_matmul,fold_constants,remove_copies,plan_memory"
PAIRS = 20
WHATIF_ROUNDS = 7


def scull(*arguments: object) -> dict[str, Any]:
    return dict(json.loads(output_of([BIN / "scull", *arguments, "--format=json"])))


def record(case: Case, path: Path, threads: int, steps: int, *flags: str) -> dict[str, Any]:
    feed = f"--feed={case.folder / 'feed.npz'}"
    output_of(
        [
            BIN / "scull",
            "run",
            case.model,
            feed,
            f"--threads={threads}",
            f"--steps={steps}",
            f"--profile={path}",
            *flags,
        ]
    )
    return scull("report", path)


def record_slowed(case: Case, path: Path, *slowing: object) -> list[float]:
    return numbers_from([TOOL, "slowed", case.model, case.folder / "feed.npz", 1, path, UNCHAINED, *slowing])


def cost(folder: Path) -> None:
    print_header("Profiling", "Threads", "Adds", "Corrected step, error", "Budget, error", "Unexplained")
    runs: list[tuple[str, int, list[str]]] = [
        (name, threads, []) for name in ("fluid_fc", "ocr_cls_mobile_v2", "ocr_det_v3") for threads in (1, 2, 8)
    ]
    for name, threads, mode in [*runs, ("ocr_cls_mobile_v2", 1, ["ring"])]:
        case = Case(name)
        *ratios, unexplained = numbers_from(
            [TOOL, "cost", case.model, case.folder / "feed.npz", threads, folder / "t", *mode]
        )
        print_row(", ".join([name, *mode]), threads, *(f"{ratio - 1:+.1%}" for ratio in ratios), f"{unexplained:.1%}")


def findings(folder: Path) -> None:
    print_header("Findings in 100 steps of", "On 1 thread", "On 2")
    for name in (name for name in RIVALS if name not in TRAINING):
        reports = [record(Case(name), folder / "t", threads, 100) for threads in (1, 2)]
        print_row(name, *(", ".join(f"{f['kind']} ({f['subject']})" for f in report["findings"]) for report in reports))


def whatif(folder: Path) -> None:
    print_header("whatif, error", "Two threads", "The longest type of op, twice as fast")
    errors = []
    for case in map(Case, RIVALS):
        first = record(case, folder / "t", 1, 3, f"--passes={UNCHAINED}")
        steps = max(5, min(2000, int(1.5e5 / first["steps"]["p50_us"])))
        rounds = []
        for _ in range(WHATIF_ROUNDS):
            record(case, folder / "t", 1, steps)
            predicted = scull("whatif", folder / "t", "--threads=2")["predicted_p50_us"]
            rounds.append(predicted / record(case, folder / "t", 2, steps)["steps"]["corrected_p50_us"] - 1)
        top = first["ops"]["by_class"][0]["name"]
        _, real = record_slowed(case, folder / "t", top, 2)
        faster = scull("whatif", folder / "t", f"--speedup={top}:2")["predicted_p50_us"] / real - 1
        errors.append((statistics.median(rounds), faster))
        print_row(case.name, *(f"{error:+.0%}" for error in errors[-1]))
    print_row("Median size", *(f"{statistics.median(map(abs, column)):.0%}" for column in zip(*errors, strict=True)))


def diff(folder: Path) -> None:
    print_header(
        f"diff, in {PAIRS} pairs", "Equal runs with nothing flagged", "A 10% slowdown ranked first", "and flagged"
    )
    for case in map(Case, ("ocr_cls_mobile_v2", "ocr_rec_crnn_en", "mobilenet_gesture", "mlp")):
        report = record(case, folder / "t", 1, 50, f"--passes={UNCHAINED}")
        top = next(node for node in report["ops"]["by_node"] if node["gflops_per_s"])
        alike = {node["source"] for node in report["ops"]["by_node"] if node["flops"] == top["flops"]}
        clean = first = flagged = 0
        for _ in range(PAIRS):
            for name, factor in (("before", 1), ("equal", 1), ("slower", 1.1)):
                record_slowed(case, folder / name, top["type"], factor, top["flops"])
            clean += not any(
                change["significant"] for change in scull("diff", folder / "before", folder / "equal")["changes"]
            )
            change = scull("diff", folder / "equal", folder / "slower")["changes"][0]
            first += change["source"] in alike
            flagged += change["source"] in alike and change["significant"]
        print_row(case.name, clean, first, flagged)


def size(folder: Path) -> None:
    print_header("Report of", "Events", "Bytes an event", "Seconds", "MiB")
    output_of([TOOL, "events", 10_000_000, folder / "ranges"])
    record(Case("fluid_fc"), folder / "steps of fluid_fc", 1, 920_000)
    for path in (folder / "ranges", folder / "steps of fluid_fc"):
        start = time.perf_counter()
        process = subprocess.Popen([BIN / "scull", "report", path, "--format=json", f"--out={folder / 'json'}"])
        usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - start
        events = json.loads((folder / "json").read_text())["health"]["recorded"]
        print_row(
            path.name, f"{events:,}", f"{path.stat().st_size / events:.1f}", f"{seconds:.1f}", usage.ru_maxrss // 1024
        )


def main() -> None:
    parts = {part.__name__: part for part in (cost, faults, findings, whatif, diff, size)}
    if not SHARED.is_dir() or not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
