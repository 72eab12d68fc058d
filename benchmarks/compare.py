"""Times scull beside oneDNN and Paddle, and prints the tables of docs/performance.md. `tools/dev bench` runs it.

Needs the models in ../shared, and the peers that ../shared/peers/install sets up.
"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/scull-peers"))
IMAGE_MODELS = ["mobilenet_gesture", "ocr_cls_mobile_v2", "ocr_det_v3"]
ROUNDS = 3


def last_line(command: list[object], threads: int) -> str:
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    done = subprocess.run([str(part) for part in command], env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return done.stdout.splitlines()[-1]


def run_ours(benchmark: str, case: str, threads: int) -> str:
    model = SHARED / ("models" if case in IMAGE_MODELS else "cases") / case
    return last_line([ROOT / "build/bin" / benchmark, model, SHARED / "cases" / case / "feed.npz", threads], threads)


def paddle_us(environment: str, engine: str, case: str, threads: int) -> float:
    command = [PEERS / environment / "bin/python", SHARED / "peers/time_peer.py", engine, case, "--threads", threads]
    return float(json.loads(last_line(command, threads))["median_us"])


def compare_convolutions() -> None:
    print("| Convolutions of | Threads | scull, ms | oneDNN, ms | Ratio |\n|---|---|---|---|---|")
    for case in IMAGE_MODELS:
        for threads in (1, 2):
            ours, theirs = map(float, run_ours("convolution_benchmark", case, threads).split())
            print(f"| {case} | {threads} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.2f} |", flush=True)


def compare_step(case: str, threads: int, environment: str, engines: list[str]) -> None:
    ours: list[float] = []
    theirs: dict[str, list[float]] = {engine: [] for engine in engines}
    for _ in range(ROUNDS):  # In turn, since a shared machine's speed drifts.
        ours.append(float(run_ours("step_benchmark", case, threads)))
        for engine in engines:
            theirs[engine].append(paddle_us(environment, engine, case, threads))
    best = min(engines, key=lambda engine: statistics.median(theirs[engine]))
    ratios = [their / our for our, their in zip(ours, theirs[best], strict=True)]
    our_ms, their_ms = statistics.median(ours) / 1000, statistics.median(theirs[best]) / 1000
    print(
        f"| {case} | {threads} | {our_ms:.3g} | {their_ms:.3g} ({best}) "
        f"| {their_ms / our_ms:.1f} ({min(ratios):.1f} to {max(ratios):.1f}) |",
        flush=True,
    )


def compare_steps() -> None:
    print("| Step of | Threads | scull, ms | Paddle, ms | Ratio (range) |\n|---|---|---|---|---|")
    for threads in (1, 2):
        for case in IMAGE_MODELS:
            compare_step(case, threads, "p26", ["paddle", "paddle-onednn"])
        compare_step("mlp", threads, "p26", ["paddle"])
        compare_step("fluid_fc", threads, "p18", ["paddle"])


if __name__ == "__main__":
    if not (SHARED.is_dir() and PEERS.is_dir()):
        sys.exit("The comparison needs ../shared, and the peers that ../shared/peers/install sets up.")
    compare_convolutions()
    print()
    compare_steps()
