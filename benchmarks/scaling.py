"""How scull copes with changing sizes, more threads, larger batches and larger graphs."""

import os
import random
import statistics
from itertools import product

from benchmarks.cases import BIN, PEERS, ROOT, Case, numbers_from, print_header, print_row

ROUNDS = 5
NEW_SIZES = {
    "ocr_rec_crnn_en": [(1, 3, 32, width) for width in range(32, 640, 2)],
    "ocr_det_v3": [(1, 3, height, width) for height, width in product(range(192, 640, 64), repeat=2)],
}


def as_lines(shapes: list[tuple[int, int, int, int]]) -> str:
    return "".join(f"{' '.join(map(str, shape))}\n" for shape in shapes)


def run_sizes(case: Case, shapes: list[tuple[int, int, int, int]], threads: int) -> tuple[list[float], list[float]]:
    """The microseconds of each call, and the resident KiB after it."""
    numbers = numbers_from([BIN / "sizes_benchmark", case.model, threads], given=as_lines(shapes))
    return numbers[::2], numbers[1::2]


def compare_new_sizes(cases: list[Case]) -> None:
    print_header("A new size every call", "Threads", "scull, ms", "ONNX Runtime, ms", "Ratio", "Range")
    for case, threads in product([case for case in cases if case.name in NEW_SIZES], (1, 2)):
        shapes = random.Random(1).sample(NEW_SIZES[case.name], len(NEW_SIZES[case.name]))
        peer = [PEERS / "p26/bin/python", ROOT / "benchmarks/onnxruntime_sizes.py", case.onnx_file(), threads]
        ours, theirs = [], []
        for _ in range(ROUNDS):  # The first call is cold, and is left out.
            ours.append(statistics.mean(run_sizes(case, shapes, threads)[0][1:]) / 1000)
            theirs.append(statistics.mean(numbers_from(peer, threads, as_lines(shapes))[1:]) / 1000)
        ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
        our_ms, their_ms = statistics.median(ours), statistics.median(theirs)
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print_row(case.name, threads, f"{our_ms:.3g}", f"{their_ms:.3g}", f"{their_ms / our_ms:.2f}", spread)


def watch_memory(case: Case) -> None:
    engine = random.Random(1)
    _, kib = run_sizes(case, [(engine.randint(1, 3), 3, 32, engine.randint(32, 640)) for _ in range(10_000)], 2)
    print(f"\nOver random sizes, {case.name} holds {kib[999] / 1024:.1f} MiB after call 1,000 and ", end="")
    print(f"{kib[-1] / 1024:.1f} MiB after call 10,000.")


def compare_default_threads(cases: list[Case]) -> None:
    def gain(case: Case) -> str:
        one, default = numbers_from([BIN / "step_benchmark", case.model, case.folder, "1,0"])
        return f"{one / default:.2f}"

    print_header("Default threads over one", "On all CPUs", "Held to one CPU")
    cpus = os.sched_getaffinity(0)
    for case in cases:
        on_all = gain(case)
        os.sched_setaffinity(0, {min(cpus)})
        print_row(case.name, on_all, gain(case))
        os.sched_setaffinity(0, cpus)
    gains = [one / two for one, two in (numbers_from([BIN / "graph_benchmark", "branches"]) for _ in range(ROUNDS))]
    print(f"\nTwo branches of 5 microseconds run {statistics.median(gains):.2f} times as fast on two threads.")
    chain = ", ".join(f"{us:.0f}" for us in numbers_from([BIN / "graph_benchmark", "chain"]))
    print(f"A chain of 2,000 tiny ops takes {chain} microseconds on 1, 2, 4 and 8 threads.")


def grow(case: Case) -> None:
    print_header("Size", "First step, ms", "Steady step, ms", "MiB")
    for batch in (1, 10, 100):
        rounds = [run_sizes(case, [(batch, 3, 32, 320)] * 8, 2) for _ in range(ROUNDS)]
        first, steady = min(us[0] for us, _ in rounds), min(statistics.median(us[1:]) for us, _ in rounds)
        print_row(
            f"{case.name}, batch {batch}",
            f"{first / 1000:.3g}",
            f"{steady / 1000:.3g}",
            f"{rounds[0][1][-1] / 1024:.0f}",
        )
    for ops in (1_000, 10_000, 100_000):
        first, steady, kib = map(
            min, zip(*(numbers_from([BIN / "graph_benchmark", ops]) for _ in range(ROUNDS)), strict=True)
        )
        print_row(f"{ops:,} ops", f"{first:.3g}", f"{steady:.3g}", f"{kib / 1024:.0f}")
