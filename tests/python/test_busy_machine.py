"""The recorder's account of waiting for a CPU, beside the system's."""

import contextlib
import os
import subprocess
import sys
import time

import numpy as np
import pytest
import scull
from scull import fluid


@pytest.fixture
def step(executor):
    main, startup = fluid.Program(), fluid.Program()
    with fluid.program_guard(main, startup):
        out = fluid.layers.fc(fluid.layers.fc(fluid.data("x", [None, 256]), 256, act="relu"), 256)
    executor.run(startup)
    fluid.io.save_inference_model("model", ["x"], [out], executor, main)
    model, x = scull.load("model", threads=1), np.ones((256, 256), np.float32)
    model(x=x)
    return lambda: model(x=x)


@contextlib.contextmanager
def sharing_one_cpu_with(loops):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    script = "print(flush=True)\nwhile True: pass"
    others = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in range(loops)]
    try:
        for other in others:
            other.stdout.readline()
        yield
    finally:
        os.sched_setaffinity(0, allowed)
        for other in others:
            other.kill()
            other.communicate()


def clocks():
    return np.array([time.perf_counter(), time.thread_time()])


@pytest.mark.parametrize("ring_mib", [None, 0])
def test_the_wait_is_the_wall_time_less_the_cpu_time(step, ring_mib):
    with sharing_one_cpu_with(loops=2), scull.profile(ring_mib=ring_mib) as profile:
        began = clocks()
        while (clocks() - began)[1] < 0.3:
            step()
        wall, cpu = (clocks() - began) * 1e6
    data = profile.data()
    parts = data["budget"]["parts"]
    assert cpu < wall / 2
    assert parts["waiting_for_cpu"] == pytest.approx(wall - cpu, abs=0.05 * wall)
    assert parts["ops"] < 1.1 * cpu
    assert data["findings"][0]["kind"] == "cpu_contention"
    assert data["usage"]["cpu_us"] >= cpu and data["usage"]["involuntary_switches"] > 10


def test_sleeping_is_not_waiting_for_a_cpu(step):
    def kernels_count_us():
        with open("/proc/thread-self/schedstat") as counts:
            return int(counts.read().split()[1]) / 1000

    if not os.path.exists("/proc/thread-self/schedstat"):
        pytest.skip("the kernel does not count waits")
    before = kernels_count_us()
    with scull.profile() as profile:
        for _ in range(30):
            with scull.record("sleep"):
                time.sleep(0.01)
            step()
    # The machine may be busy with other tests, and then some waiting is real.
    assert profile.data()["budget"]["parts"]["waiting_for_cpu"] < kernels_count_us() - before + 50_000
