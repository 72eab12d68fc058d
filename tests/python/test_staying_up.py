"""Signals, forks and full disks."""

import json
import os
import resource
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import fluid_scripts
import numpy as np
import pytest
import scull
from scull import fluid


def report(path):
    return json.loads(subprocess.check_output(["scull", "report", "--format=json", path]))


def start_training(root, *flags):
    """Returns once it has recorded a step."""
    spirals = root / "examples/spirals"
    command = ["scull", "run", spirals, f"--feed={spirals}/points.npz", "--steps=10000000", "--profile=t", *flags]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    while process.poll() is None and not (Path("t").exists() and Path("t").stat().st_size > 1000):
        time.sleep(0.01)
    return process


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_signal_ends_the_run_after_a_step_with_all_its_files(root, stop):
    outer = signal.signal(signal.SIGINT, signal.default_int_handler)  # A child would inherit "ignore".
    process = start_training(root, "--save=stopped", "--history=losses.npz")
    signal.signal(signal.SIGINT, outer)
    process.send_signal(stop)
    out, err = process.communicate(timeout=60)
    steps = report("t")["steps"]
    assert process.returncode == -stop
    assert "Summary:" in out and f"stopped after {steps['count']} of" in err
    assert steps["failed"] == 0 and report("t")["health"]["complete"]
    assert [len(losses) for losses in np.load("losses.npz").values()] == [steps["count"]]
    spirals = root / "examples/spirals"
    again = ["scull", "run", spirals, f"--feed={spirals}/points.npz", f"--steps={steps['count']}", "--save=whole"]
    subprocess.run(again, check=True, capture_output=True)
    assert Path("stopped/checkpoint.pdparams").read_bytes() == Path("whole/checkpoint.pdparams").read_bytes()


def test_the_other_stop_signal_kills_at_once(root):
    outer = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = start_training(root, "--save=stopped")
    signal.signal(signal.SIGINT, outer)
    for each in (signal.SIGSTOP, signal.SIGINT, signal.SIGTERM, signal.SIGCONT):  # Both arrive within one step.
        process.send_signal(each)
    process.communicate(timeout=60)
    assert process.returncode < 0 and not Path("stopped/checkpoint.pdparams").exists()


def test_a_closed_pipe_loses_no_file(root):
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run(["scull", "run", root / "examples/spirals", "--profile=t", "--out=out.npz"], stdout=writer)
    os.close(writer)
    assert sorted(os.listdir()) == ["out.npz", "t"]


def run_script(text, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(text), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


@pytest.mark.parametrize("ring_mib", [None, 0, 1])
def test_a_killed_run_keeps_all_but_its_last_moments_and_names_the_open_op(root, ring_mib):
    done = run_script(
        """
        import os, signal, sys, threading, time, numpy as np, scull
        from scull import fluid
        x = fluid.data("x", [None, None])
        product = fluid.layers.matmul(x, x)
        for _ in range(400):
            product = fluid.layers.matmul(product, x)
        def kill_once_written():
            while os.system("scull report t 2>&1 | grep -q 'open at the end: matmul'"):
                time.sleep(0.1)
            os.kill(os.getpid(), signal.SIGKILL)
        with scull.profile("t", ring_mib=eval(sys.argv[1])):
            for _ in range(7):
                fluid.Executor().run(feed={"x": np.zeros((2, 2))}, fetch_list=[product])
            threading.Thread(target=kill_once_written).start()
            fluid.Executor().run(feed={"x": np.zeros((3000, 3000))}, fetch_list=[product])
        """,
        ring_mib,
    )
    assert done.returncode == -signal.SIGKILL, done.stderr
    killed = report("t")
    assert not killed["health"]["complete"]
    assert killed["steps"]["steady"] == 6


def test_the_report_names_the_op_of_a_failed_step(root):
    model = scull.load(root / "examples/spirals")
    with scull.profile() as profile:
        with pytest.raises(scull.Error):
            model(point=np.zeros((1, 2)), label=[[99]])
        model(point=np.zeros((1, 2)), label=[[0]])
    (notice,) = profile.data()["health"]["notices"]
    assert "A step failed in" in notice and "(softmax_with_cross_entropy)" in notice


FORKING = """
    import os, sys, threading, numpy as np, scull
    batch = {"point": np.ones((4000, 2), "float32"), "label": np.zeros((4000, 1), "int64")}
    models = [scull.load(sys.argv[1], threads=3, places=places) for places in (1, 2)]
    def in_child(work):
        child = os.fork()
        if child == 0:
            work()
            sys.exit(0)
        assert os.waitpid(child, 0)[1] == 0
"""


def test_a_child_goes_on_with_models_and_a_profile_of_its_own(root):
    script = """
    def keep_busy():
        while True:
            with scull.record("parent"):
                [model(**batch) for model in models]
    def work():
        with scull.profile() as profile:
            assert all(np.isfinite(model(**batch)).all() for model in models)
        report = profile.data()
        assert report["steps"]["count"] == 2 and not any("parent" in event["name"] for event in report["events"])
    threading.Thread(target=keep_busy, daemon=True).start()
    with scull.profile("t"):
        for round in range(20):
            in_child(work if round % 2 else models.clear)
    """
    done = run_script(FORKING + script, root / "examples/spirals")
    assert done.returncode == 0, done.stderr
    assert report("t")["health"]["complete"]


def test_a_child_of_a_fork_in_the_middle_of_a_long_step_is_told_so(root):
    script = """
    import time
    from scull import fluid
    x = product = fluid.data("x", [None, None])
    for _ in range(2000):
        product = fluid.layers.matmul(product, x)
    feed = {"x": np.zeros((2000, 2000), "float32")}
    threading.Thread(target=lambda: fluid.Executor().run(feed=feed, fetch_list=[product]), daemon=True).start()
    while time.process_time() < 3:
        time.sleep(0.1)
    def work():
        try:
            models[0](**batch)
        except scull.Error as error:
            print(error)
    in_child(work)
    os._exit(0)
    """
    assert "was forked while another thread" in run_script(FORKING + script, root / "examples/spirals").stdout


@pytest.mark.parametrize(
    "save", [lambda main: fluid.save(main, "saved/model"), lambda main: fluid.io.save_persistables(None, "saved", main)]
)
def test_a_full_disk_leaves_the_earlier_checkpoint_whole(executor, save):
    main, startup, _, feed = fluid_scripts.build(fluid, "digits")
    executor.run(startup)
    save(main)
    before = {name: Path("saved", name).read_bytes() for name in os.listdir("saved")}
    executor.run(main, feed)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max(map(len, before.values())) - 1, limits[1]))
    try:
        with pytest.raises(scull.Error, match="cannot be written"):
            save(main)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {name: Path("saved", name).read_bytes() for name in os.listdir("saved")} == before


def test_a_full_disk_does_not_end_a_profiled_script():
    done = run_script(
        """
        import resource, scull
        from scull import fluid
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
        with fluid.profiler.profiler("All", profile_path="t"):
            for _ in range(100):
                with scull.record("work"):
                    pass
        print("went on")
        """
    )
    assert "went on" in done.stdout and "the timeline is cut short" in done.stderr
