"""Asks llvm-mca what the inner loops of the Arm64 build would take on Neoverse cores. These are predictions, not times.

usage: python -m benchmarks.arm_cycles    after tools/dev test-arm
"""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path

PORTABLE = Path(__file__).resolve().parents[1] / "build/portable"
OBJECTS = PORTABLE / "aarch64/build/operators/CMakeFiles/scull_operators.dir/cpu"
# The vector FMAs, or dot products, that each core starts in a cycle.
PEAKS = {"neoverse-n1": 2, "neoverse-n2": 2, "neoverse-v1": 4, "neoverse-v2": 4}
# The object, the function, and the instruction that does the work.
LOOPS = {
    "GEMM, 6 by 16": ("gemm/gemm_kernel", r"MultiplyPlainTiles<6, 4, .*Pace\)1>", "fmla"),
    "GEMM, fetching ahead": ("gemm/gemm_kernel", r"MultiplyPlainTiles<6, 4, .*Pace\)2>", "fmla"),
    "int8 GEMM, 6 by 16": ("narrow/narrow_kernel", r"MultiplyTiles<.*SignedDot, 6, 4, true>", "sdot"),
    "Depthwise 3 by 3": ("conv/depthwise_conv", r"TiledLine<8, 3, 1,", "fmla"),
    "Depthwise 5 by 5": ("conv/depthwise_conv", r"TiledLine<8, 5, 1,", "fmla"),
}
ITERATIONS = 200


def disassemble(name: str, function: str) -> dict[int, str]:
    objdump = PORTABLE / "toolchain/bin/aarch64-conda-linux-gnu-objdump"
    text = subprocess.check_output([objdump, "-dC", "--no-show-raw-insn", OBJECTS / f"{name}.cc.o"], text=True)
    body = next(
        part for part in text.split("\n\n") if re.search(function, part.partition(">:\n")[0] * (">:\n" in part))
    )
    return {int(at, 16): line for at, line in re.findall(r"^ *(\w+):\t([^</\n]*)", body, re.MULTILINE)}


def inner_loop(code: dict[int, str], work: str) -> list[str]:
    """Of the loops with no other branch in them, the one that does the most work."""
    branches = {at: int(line.split()[-1], 16) for at, line in code.items() if re.match(r"(b\.\w+|b|[ct]bn?z)\t", line)}
    loops = [
        [code[at] for at in range(start, end, 4)] + ["b.ne ."]
        for end, start in branches.items()
        if start < end and not any(start <= other < end for other in branches)
    ]
    return max(loops, key=lambda loop: sum(line.startswith(work) for line in loop))


def cycles(loop: list[str], core: str) -> float:
    program = shutil.which("llvm-mca-22") or "llvm-mca"
    command = [program, "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    report = subprocess.check_output(command, input="\n".join(loop), text=True)
    return int(report.partition("Total Cycles:")[2].split()[0]) / ITERATIONS


def main() -> None:
    print(f"| Loop | Instructions | Of which products | {' | '.join(PEAKS)} |\n{'|---' * (3 + len(PEAKS))}|")
    for title, (name, function, work) in LOOPS.items():
        loop = inner_loop(disassemble(name, function), work)
        products = sum(line.startswith(work) for line in loop)
        taken = {core: cycles(loop, core) for core in PEAKS}
        cells = (f"{taken[core]:.1f} ({products / peak / taken[core]:.0%})" for core, peak in PEAKS.items())
        print(f"| {title} | {len(loop)} | {products} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
