"""Times scull beside its peers, and prints the tables of docs/performance.md. `tools/dev bench` runs it.

usage: compare.py [CASE...]
Needs the models in ../shared, and the peers that ../shared/peers/install sets up.
"""

import ast
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BIN = ROOT / "build/bin"
SHARED = ROOT.parent / "shared"
PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/scull-peers"))
WEIGHTS = ROOT / "build/benchmark-weights"  # For the models that come without any.
ROUNDS = 3

CONVERTED = ["onnxruntime", "openvino"]
PREDICTOR = ["paddle", "paddle-onednn"]
# The fastest of a case's engines is its rival.
RIVALS = {
    "mobilenet_gesture": CONVERTED,
    "ocr_cls_mobile_v2": CONVERTED,
    "ocr_det_v3": CONVERTED,
    "ocr_rec_crnn_en": CONVERTED,
    "ocr_rec_v4_svtr": CONVERTED,
    "mtcnn_pnet": ["openvino"],  # ONNX Runtime cannot run its conversion.
    "resnet50": CONVERTED,
    "humanseg_v2_lite": PREDICTOR,
    "blazeface_v2_1": PREDICTOR,
    "slanet_while": PREDICTOR,
    "lstm_rumor": PREDICTOR,
    "fluid_lenet": ["paddle-1.8"],
    "mlp": ["torch"],
    "embed_cnn": ["torch"],
    "stn_gru": ["torch"],
    "fluid_fc": ["paddle-1.8"],
}
BESIDE_ONEDNN = ["mobilenet_gesture", "ocr_cls_mobile_v2", "ocr_det_v3"]


def output_of(command: list[object], threads: int = 1) -> str:
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    done = subprocess.run([str(part) for part in command], env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return done.stdout


class Case:
    def __init__(self, name: str) -> None:
        described = json.loads((SHARED / "cases/cases.json").read_text())[name]
        self.name = name
        self.shapes: dict[str, list[int]] = described.get("shapes", {})
        self.folder = (WEIGHTS if "no_weights" in described else SHARED / "cases") / name
        self.model = self.folder if "no_weights" in described or "startup" in described else SHARED / described["model"]
        if not self.folder.is_dir():
            output_of([PEERS / "p26/bin/python", SHARED / "peers/make_inference_cases.py", "--weights", WEIGHTS])

    def our_us(self, threads: int) -> float:
        return float(output_of([BIN / "step_benchmark", self.model, self.folder, threads]))

    def peer(self, engine: str, threads: int) -> dict[str, Any]:
        python = PEERS / ("p18" if engine == "paddle-1.8" else "p26") / "bin/python"
        arguments = [engine.removesuffix("-1.8"), self.name, "--threads", threads, "--weights", WEIGHTS]
        text = output_of([python, SHARED / "peers/time_peer.py", *arguments], threads)
        return dict(json.loads(text.splitlines()[-1]))

    def their_us(self, engine: str, threads: int) -> float:
        if engine == "torch":
            text = output_of([PEERS / "torch/bin/python", SHARED / "peers/torch_steps.py", "cpu", self.name], threads)
            return float(ast.literal_eval(text[text.index("{") :])["eager"])
        result = self.peer(engine, threads)
        if not result["agrees"]:
            print(f"{engine} does not give the expected answer for {self.name}", file=sys.stderr)
        return float(result["median_us"])

    def flops(self) -> int | None:
        """None where it depends on the data, or on a batch size that the program leaves open."""
        shapes = ";".join(f"{name}:{','.join(map(str, shape))}" for name, shape in self.shapes.items())
        if not shapes:
            return None
        found = json.loads(output_of([BIN / "scull", "inspect", self.model, "--format=json", f"--shape={shapes}"]))
        return int(found["flops"]) if found["flops_uncounted_ops"] == 0 else None


def compare_step(case: Case, threads: int, peak: float) -> None:
    ours: list[float] = []
    theirs: dict[str, list[float]] = {engine: [] for engine in RIVALS[case.name]}
    for _ in range(ROUNDS):  # In turn, since a shared machine's speed drifts.
        ours.append(case.our_us(threads))
        for engine, times in theirs.items():
            times.append(case.their_us(engine, threads))
    best = min(theirs, key=lambda engine: statistics.median(theirs[engine]))
    ratios = [their / our for our, their in zip(ours, theirs[best], strict=True)]
    our_ms, their_ms, flops = statistics.median(ours) / 1000, statistics.median(theirs[best]) / 1000, case.flops()
    share = f"{flops / (our_ms * 1e6 * peak * threads):.0%}" if flops else ""
    print(
        f"| {case.name} | {threads} | {our_ms:.3g} | {share} | {best} | {their_ms:.3g} "
        f"| {their_ms / our_ms:.2f} ({min(ratios):.2f} to {max(ratios):.2f}) |",
        flush=True,
    )


def compare_start(case: Case) -> None:
    command = [str(BIN / "scull"), "run", str(case.model), f"--feed={case.folder / 'feed.npz'}", "--threads=1"]
    times, peaks = [], []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        times.append((time.perf_counter() - start) * 1000)
        peaks.append(usage.ru_maxrss // 1024)
        if status != 0:
            sys.exit(f"{command} failed")
    theirs = case.peer("onnxruntime", 1)
    print(
        f"| {case.name} | {statistics.median(times):.0f} | {theirs['cold_ms']} | {max(peaks)} | {theirs['peak_mb']} |"
    )


def compare_convolutions(case: Case, threads: int) -> None:
    text = output_of([BIN / "convolution_benchmark", case.model, case.folder / "feed.npz", threads], threads)
    ours, theirs = map(float, text.splitlines()[-1].split())
    print(f"| {case.name} | {threads} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.2f} |", flush=True)


def header(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def main() -> None:
    if not (SHARED.is_dir() and PEERS.is_dir()):
        sys.exit("The comparison needs ../shared, and the peers that ../shared/peers/install sets up.")
    if unknown := set(sys.argv[1:]) - set(RIVALS):
        sys.exit(f"There is no case {', '.join(unknown)}. The cases are {', '.join(RIVALS)}.")
    cases = [Case(name) for name in sys.argv[1:] or RIVALS]
    peak = float(output_of([BIN / "peak_benchmark"]))
    print(f"A core's FMA peak is {peak} GFLOP/s.")
    header("Step of", "Threads", "scull, ms", "Of the peak", "Fastest peer", "Peer, ms", "Ratio (range)")
    for case in cases:
        for threads in (1, 2):
            compare_step(case, threads, peak)
    header("First result of", "scull, ms", "ONNX Runtime, ms", "scull, MiB", "ONNX Runtime, MiB")
    for case in cases:
        if "onnxruntime" in RIVALS[case.name]:
            compare_start(case)
    header("Convolutions of", "Threads", "scull, ms", "oneDNN, ms", "Ratio")
    for case in cases:
        for threads in (1, 2) if case.name in BESIDE_ONEDNN else ():
            compare_convolutions(case, threads)


if __name__ == "__main__":
    main()
