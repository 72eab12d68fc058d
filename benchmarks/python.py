"""Times the Python package: its import, and a step of a one-layer fluid script beside Paddle 1.8's.

`tools/dev bench-python` runs it. The comparison needs the peers that ../shared/peers/install sets up.
"""

import os
import statistics
import sys

from benchmarks.cases import BIN, PEERS, numbers_from, print_header, print_row

ROUNDS = 7

IMPORT = "import numpy, time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"
STEP = """
import time, numpy, {}.fluid as fluid
loss = fluid.layers.mean(fluid.layers.fc(fluid.layers.data("X", [1]), 10))
fluid.optimizer.SGD(0.01).minimize(loss)
executor = fluid.Executor(fluid.CPUPlace())
executor.run(fluid.default_startup_program())
program = fluid.CompiledProgram(fluid.default_main_program()).with_data_parallel(loss_name=loss.name)
x = numpy.random.random((10, 1)).astype("float32")
def block():
    start = time.perf_counter()
    for _ in range(100):
        executor.run(program, feed={{"X": x}}, fetch_list=[loss.name])
    return (time.perf_counter() - start) / 100
times, end = [], time.perf_counter() + 1
while time.perf_counter() < end:
    times.append(block())
print(sorted(times)[len(times) // 2] * 1e6)
"""


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is compiled.
    os.environ["PYTHONPYCACHEPREFIX"] = str(BIN.parent / "pycache")
    print_header("Import of", "ms, after numpy")
    for module in ("scull", "scull.fluid"):
        times = [numbers_from([sys.executable, "-c", IMPORT.format(module)])[0] for _ in range(ROUNDS)]
        print_row(module, f"{statistics.median(times) * 1000:.1f}")
    sides = ((sys.executable, "scull"), (PEERS / "p18/bin/python", "paddle"))
    rounds = [[numbers_from([python, "-c", STEP.format(name)])[0] for python, name in sides] for _ in range(ROUNDS)]
    ratios = [theirs / ours for ours, theirs in rounds]
    our_us, their_us = (statistics.median(times) for times in zip(*rounds, strict=True))
    print_header("scull, µs", "Paddle 1.8, µs", "Ratio", "Range")
    print_row(f"{our_us:.3g}", f"{their_us:.3g}", f"{their_us / our_us:.1f}", f"{min(ratios):.1f} to {max(ratios):.1f}")


if __name__ == "__main__":
    main()
