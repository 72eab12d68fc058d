"""Times scull beside its peers, and prints the tables of docs/performance.md. `tools/dev bench` runs it.

usage: python3 -m benchmarks.compare [CASE...]
Needs the models in ../shared, and the peers that ../shared/peers/install sets up.
"""

import statistics
import sys
import time

from benchmarks import scaling
from benchmarks.cases import BIN, PEERS, SHARED, Case, cost_of_process, numbers_from, output_of, print_header, print_row

MOST_ROUNDS = 7
LEAST_ROUNDS = 3

CONVERTED = ["onnxruntime", "openvino"]
PREDICTOR = ["paddle", "paddle-onednn"]
TORCH = ["torch", "torch.compile"]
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
    "mlp": TORCH,
    "embed_cnn": TORCH,
    "stn_gru": TORCH,
    "fluid_fc": ["paddle-1.8"],
}
BESIDE_ONEDNN = ["mobilenet_gesture", "ocr_cls_mobile_v2", "ocr_det_v3"]


def compare_step(case: Case, threads: int, peak: float) -> float:
    ours: list[float] = []
    theirs: dict[str, list[float]] = {engine: [] for engine in RIVALS[case.name]}
    deadline = time.monotonic() + 25
    while len(ours) < LEAST_ROUNDS or (len(ours) < MOST_ROUNDS and time.monotonic() < deadline):
        ours.append(case.our_us(threads))  # In turn, since a shared machine's speed drifts.
        for engine, times in theirs.items():
            times.append(case.their_us(engine, threads))
        fastest = min(min(times) for times in theirs.values())
        theirs = {engine: times for engine, times in theirs.items() if min(times) < 2 * fastest}
    best = min(theirs, key=lambda engine: statistics.median(theirs[engine]))
    ratios = [their / our for our, their in zip(ours, theirs[best], strict=True)]
    our_ms, their_ms, flops = statistics.median(ours) / 1000, statistics.median(theirs[best]) / 1000, case.flops()
    share = f"{flops / (our_ms * 1e6 * peak * threads):.0%}" if flops else ""
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    print_row(case.name, threads, f"{our_ms:.3g}", share, best, f"{their_ms:.4g}", f"{their_ms / our_ms:.2f}", spread)
    return their_ms / our_ms


def compare_steps(cases: list[Case]) -> None:
    peak = numbers_from([BIN / "peak_benchmark"])[0]
    print(f"A core's FMA peak is {peak} GFLOP/s.")
    print_header("Step of", "Threads", "scull, ms", "Of the peak", "Fastest peer", "Peer, ms", "Ratio", "Range")
    ratios = {(case.name, threads): compare_step(case, threads, peak) for case in cases for threads in (1, 2)}
    print()
    for rival, label in (("openvino", "ONNX Runtime and OpenVINO"), ("torch", "the faster of PyTorch's two")):
        if names := [case.name for case in cases if rival in RIVALS[case.name]]:
            one, two = (statistics.geometric_mean(ratios[name, threads] for name in names) for threads in (1, 2))
            print(f"Beside {label}, the geometric mean is {one:.2f} on one thread and {two:.2f} on two.")
    for case in cases:
        if case.disagreeing:
            print(
                f"On {case.name}, the first output of {' and '.join(sorted(case.disagreeing))} is not the stored one."
            )


def compare_start(case: Case) -> None:
    command = [str(BIN / "scull"), "run", str(case.model), f"--feed={case.folder / 'feed.npz'}", "--threads=1"]
    importing = "import numpy, time; t = time.perf_counter(); import onnxruntime; print(time.perf_counter() - t)"
    rounds = []
    for _ in range(LEAST_ROUNDS):
        our_ms, our_mib = cost_of_process(command)
        theirs = case.peer("onnxruntime", 1)
        import_ms = numbers_from([PEERS / "p26/bin/python", "-c", importing])[0] * 1000
        rounds.append((our_ms, theirs["cold_ms"], import_ms, our_mib, theirs["peak_mb"]))
    print_row(case.name, *(f"{statistics.median(column):.0f}" for column in zip(*rounds, strict=True)))


def compare_convolutions(case: Case, threads: int) -> None:
    text = output_of([BIN / "convolution_benchmark", case.model, case.folder / "feed.npz", threads], threads)
    ours, theirs = map(float, text.splitlines()[-1].split())
    print_row(case.name, threads, f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.2f}")


def main() -> None:
    if not (SHARED.is_dir() and PEERS.is_dir()):
        sys.exit("The comparison needs ../shared, and the peers that ../shared/peers/install sets up.")
    if unknown := set(sys.argv[1:]) - set(RIVALS):
        sys.exit(f"There is no case {', '.join(unknown)}. The cases are {', '.join(RIVALS)}.")
    cases = [Case(name) for name in sys.argv[1:] or RIVALS]
    compare_steps(cases)
    print_header(
        "First result of", "scull, ms", "ONNX Runtime, ms", "Of which import", "scull, MiB", "ONNX Runtime, MiB"
    )
    for case in cases:
        if "onnxruntime" in RIVALS[case.name]:
            compare_start(case)
    scaling.compare_new_sizes(cases)
    scaling.compare_default_threads(cases)
    for case in cases:
        if case.name == "ocr_rec_crnn_en":
            scaling.watch_memory(case)
            scaling.grow(case)
    print_header("Convolutions of", "Threads", "scull, ms", "oneDNN, ms", "Ratio")
    for case in cases:
        for threads in (1, 2) if case.name in BESIDE_ONEDNN else ():
            compare_convolutions(case, threads)


if __name__ == "__main__":
    main()
