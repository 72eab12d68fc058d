"""Plants each fault that the profiler knows, applies the remedy that it prints, and sets the gain beside the stake.

usage: python3 -m benchmarks.faults [FAULT...]
It needs two cores and nothing else running. `tools/dev bench-profiler faults` runs them all.
"""

import contextlib
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator

from benchmarks.cases import BIN, output_of, print_header, print_row
from benchmarks.programs import Program, npy

ROUNDS = 5
CORES = sorted(os.sched_getaffinity(0))


@dataclass
class Job:
    """How to start `scull run`."""

    arguments: list[str]
    processes: int = 1  # So many do it side by side.
    ranks: int = 0  # If not 0, under mpirun, with a core each.
    is_pinned: bool = False  # To the first core.
    busy_loops: int = 0  # On the first core.


Plant = Callable[[Path, bool], Job]  # Takes an empty folder, and whether to apply the remedy.
FAULTS: dict[str, tuple[str, str, Plant]] = {}


def fault(kind: str, remedy: str) -> Callable[[Plant], Plant]:
    def register(plant: Plant) -> Plant:
        FAULTS[plant.__name__] = kind, remedy, plant
        return plant

    return register


@fault("cold_start", "Run a step beforehand")
def cold_start(folder: Path, is_mended: bool) -> Job:
    program = Program(folder, [1, 512])
    program.layers(*[512] * 20)
    return Job(program.save("--steps=4", "--skip_steps=1") if is_mended else program.save("--steps=3"))


@fault("shape_churn", "Pad to four sizes")
def shape_churn(folder: Path, is_mended: bool) -> Job:
    program = Program(folder, [1, 1])
    for _ in range(200):
        program.then("relu")
    sizes = [-(-rows // 25) * 25 if is_mended else rows for rows in range(1, 101)]
    return Job(program.save(program.write_batches(npy([rows, 1], range(rows)) for rows in sizes)))


@fault("input_wait", "Keep the inputs in memory")
def input_wait(folder: Path, is_mended: bool) -> Job:
    program = Program(folder, [2048, 2048])
    program.layers(2048, 16, 16)
    batches = [npy(program.shape, range(2048 * 2048))] * (1 if is_mended else 6)  # scull run keeps 64 MiB of them.
    return Job(program.save(program.write_batches(batches), "--steps=60"))


@fault("idle_threads", "One request on each core")
def idle_threads(folder: Path, is_mended: bool) -> Job:
    program = Program(folder, [16, 64])
    program.layers(*[64] * 1000, value=1 / 64)
    return Job(program.save(), processes=2) if is_mended else Job(program.save("--threads=2", "--steps=200"))


@fault("cpu_contention", "Run without the busy loops")
def cpu_contention(folder: Path, is_mended: bool) -> Job:
    program = Program(folder, [256, 512])
    program.layers(*[512] * 5)
    return Job(program.save("--steps=50"), is_pinned=True, busy_loops=0 if is_mended else 2)


@fault("long_tail", "Leave out the slow inputs")
def long_tail(folder: Path, is_mended: bool) -> Job:
    """Sorting takes several times as long on the one batch in ten that is out of order."""
    program = Program(folder, [1, 50_000])
    program.last, indices = program.temporary(), program.temporary()
    program.add("argsort", {"X": "x"}, {"Out": program.last, "Indices": indices})
    values = range(program.shape[1])
    odd = values if is_mended else random.Random(0).sample(values, len(values))
    return Job(program.save(program.write_batches([npy(program.shape, values)] * 9 + [npy(program.shape, odd)])))


@fault("communication", "Eight times the batch")
def communication(folder: Path, is_mended: bool) -> Job:
    program = Program(folder, [512 if is_mended else 64, 1024])
    program.train_a_layer(1024)
    return Job(program.save("--places=2", "--threads=2", f"--steps={20 if is_mended else 160}"))


@fault("straggler", "Take the other load off that rank's core")
def straggler(folder: Path, is_mended: bool) -> Job:
    program = Program(folder, [2048, 512])
    program.layers(*[512] * 4)
    program.train_a_layer(16)
    return Job(program.save("--steps=20"), ranks=2, busy_loops=0 if is_mended else 1)


@fault("subnormal_weights", "Leave out --keep_subnormals")
def subnormal_weights(folder: Path, is_mended: bool) -> Job:
    program = Program(folder, [64, 256])
    program.layers(256, 256, 256, 256, value=1e-40)
    return Job(program.save("--steps=20", *([] if is_mended else ["--keep_subnormals"])))


@fault("passes_off", "--passes=all")
def passes_off(folder: Path, is_mended: bool) -> Job:
    program = Program(folder, [4096, 32])
    for _ in range(10):
        program.layers(32, 32)
        program.then("elementwise_add", program.weight([32], 0.5))
        program.then("relu")
    return Job(program.save("--passes=all" if is_mended else "--passes=none"))


@fault("transfers", "Fetch only the result")
def transfers(folder: Path, is_mended: bool) -> Job:
    program = Program(folder, [1, 2048])
    weights = program.layers(2048, 1024, 512)
    return Job(program.save("--fetch=" + ",".join([program.last, *([] if is_mended else weights)])))


@fault("layout_moves", "Drop the transposes")
def layout_moves(folder: Path, is_mended: bool) -> Job:
    program = Program(folder, [512, 512])
    for _ in range(4):
        if not is_mended:
            program.then("transpose", axis=[1, 0])
        program.then("softmax")
    return Job(program.save())


def with_powers(folder: Path, rows: int, count: int, is_mended: bool) -> Job:
    program = Program(folder, [rows, 128])
    for _ in range(count):
        program.layers(128, 128, value=1 / 128)
        program.then("abs")
        if is_mended:
            program.then("sqrt")
            program.then("sqrt")
        else:
            program.then("pow", factor=0.25)
    return Job(program.save())


@fault("under_roofline", "Two square roots for a power")
def slow_op(folder: Path, is_mended: bool) -> Job:
    return with_powers(folder, 256, 1, is_mended)


@fault("under_roofline", "Two square roots for each power")
def many_slow_ops(folder: Path, is_mended: bool) -> Job:
    return with_powers(folder, 16, 40, is_mended)


@fault("under_roofline", "Use float32")
def float64(folder: Path, is_mended: bool) -> Job:
    program = Program(folder, [64, 128], "FP32" if is_mended else "FP64")
    program.layers(*[128] * 20, value=1 / 128)
    return Job(program.save())


@fault("dominant_op", "Make it as small as the next")
def dominant_op(folder: Path, is_mended: bool) -> Job:
    program = Program(folder, [256, 64])
    program.layers(64, 1024, 64 if is_mended else 1024)
    program.then("reduce_sum", dim=[1])
    return Job(program.save())


@fault("dominant_op", "Keep as many as take about as long as the next type")
def dominant_type(folder: Path, is_mended: bool) -> Job:
    program = Program(folder, [64, 256])
    program.layers(256, 256)
    for _ in range(8 if is_mended else 60):
        program.then("softmax")
    return Job(program.save())


@fault("dominant_op", "is_sparse=True")
def dense_tables(folder: Path, is_mended: bool) -> Job:
    program = Program(folder, [256, 1])
    program.then("abs")
    program.then("cast", out_dtype=3)
    ids = program.last
    for _ in range(2):
        table, program.last, gradient = program.weight([100_000, 32], 0.5), program.temporary(), program.temporary()
        inputs = {"W": table, "Ids": ids}
        program.add("lookup_table", inputs, {"Out": program.last})
        inputs["Out@GRAD"] = program.last
        program.add("lookup_table_grad", inputs, {"W@GRAD": gradient}, is_sparse=int(is_mended))
        program.descend(table, gradient)
    return Job(program.save("--steps=50"))


def pinned(command: list[object]) -> list[object]:
    return ["taskset", "--cpu-list", CORES[0], *command]


@contextlib.contextmanager
def busy_loops(count: int) -> Iterator[None]:
    command = [str(word) for word in pinned([sys.executable, "-c", "while True: pass"])]
    loops = [subprocess.Popen(command) for _ in range(count)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def report_of(job: Job, folder: Path) -> dict[str, Any]:
    """Of the process that took longest, or of all the ranks together."""

    def run(index: int) -> dict[str, Any]:
        path = folder / f"{index}.timeline"
        command: list[object] = [BIN / "scull", "run", *job.arguments, f"--profile={path}"]
        if job.ranks:
            command = ["mpirun", "--allow-run-as-root", "--bind-to", "hwthread", "-n", job.ranks, *command]
        output_of(pinned(command) if job.is_pinned else command)
        files = sorted(folder.glob("*rank*")) if job.ranks else [path]
        return dict(json.loads(output_of([BIN / "scull", "report", *files, "--format=json"])))

    with busy_loops(job.busy_loops), ThreadPoolExecutor() as pool:
        return max(pool.map(run, range(job.processes)), key=wall_us)


def wall_us(report: dict[str, Any]) -> float:
    return float(report["budget"]["wall_us"] - report["budget"]["parts"]["paused"])


def work_us(report: dict[str, Any]) -> float:
    """A remedy gets no credit for giving the profiler less to record."""
    return wall_us(report) - float(report["budget"]["parts"]["profiler"])


def measure(name: str, folder: Path) -> None:
    kind, remedy, plant = FAULTS[name]
    jobs = []
    for is_mended in (False, True):
        (own := folder / f"{name}-{int(is_mended)}").mkdir()
        jobs.append((plant(own, is_mended), own))
    if jobs[0][0].ranks and not (shutil.which("mpirun") and (BIN.parent / "lib/libscull_mpi.so").exists()):
        print_row(name, "needs mpirun and the target scull_mpi", "", remedy, "", "")
        return
    # The two take turns, since a machine's speed drifts.
    rounds = [[report_of(job, own) for job, own in jobs] for _ in range(ROUNDS)]
    stake = statistics.median(
        sum(finding["at_stake_us"] for finding in before["findings"] if finding["kind"] == kind) / wall_us(before)
        for before, _ in rounds
    )
    gain = statistics.median((work_us(before) - work_us(after)) / wall_us(before) for before, after in rounds)
    found = ", ".join(finding["kind"] for finding in rounds[-1][0]["findings"]) or "nothing"
    print_row(name, found, f"{stake:.0%}", remedy, f"{gain:.0%}", f"{gain / stake:.2f}" if stake > 0 else "")


def faults(folder: Path, *names: str) -> None:
    print_header("Planted", "Found", "At stake, of the wall time", "Remedy", "Gained", "Gain over stake")
    for name in names or FAULTS:
        measure(name, folder)


def main() -> None:
    if not set(sys.argv[1:]) <= set(FAULTS):
        sys.exit(f"{__doc__}The faults are {', '.join(FAULTS)}.")
    with tempfile.TemporaryDirectory() as folder:
        faults(Path(folder), *sys.argv[1:])


if __name__ == "__main__":
    main()
