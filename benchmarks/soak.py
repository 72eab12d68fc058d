"""Watches the memory of a service that leaves the ring recorder on for ten minutes. `tools/dev soak` runs it.

Requests have random sizes, and come from threads that last for a hundred requests each.
"""

import ctypes
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import scull

from benchmarks.cases import print_header, print_row

MINUTES = 10
EXAMPLE = Path(__file__).resolve().parent.parent / "examples/spirals"


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


class HeapCounts(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = [("counts", ctypes.c_size_t * 10)]


def allocated_mib() -> float:
    """Unlike the RSS, this leaves out what the allocator holds free."""
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = HeapCounts
    counts = mallinfo().counts
    mapped, in_arenas = counts[4], counts[7]
    return float(mapped + in_arenas) / 2**20


def serve(model: scull.Model, seed: int) -> None:
    for rows in np.random.default_rng(seed).integers(1, 2000, 100):
        with scull.record("request"):
            model(point=np.zeros((rows, 2), "float32"), label=np.zeros((rows, 1), "int64"))
        time.sleep(0.002)


def main(folder: str) -> None:
    model = scull.load(EXAMPLE, threads=2)
    print_header("Minute", "Requests", "RSS, MiB", "Allocated, MiB")
    threads = 0
    with scull.profile(Path(folder) / "timeline", tracer_option="OpDetail", ring_mib=4) as profile:
        start = time.monotonic()
        for minute in range(1, MINUTES + 1):
            while time.monotonic() < start + 60 * minute:
                with ThreadPoolExecutor(2) as pool:
                    list(pool.map(serve, [model] * 2, (threads, threads + 1)))
                threads += 2
            print_row(minute, 100 * threads, f"{resident_mib():.1f}", f"{allocated_mib():.1f}")
    print(f"\nThe report counts {profile.data()['steps']['count']} steps.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(temporary)
