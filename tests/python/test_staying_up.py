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


def start_training(root, *flags, stderr=subprocess.PIPE):
    """Returns once it has recorded a step."""
    spirals = root / "examples/spirals"
    command = ["scull", "run", spirals, f"--feed={spirals}/points.npz", "--steps=10000000", "--profile=t", *flags]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True)
    while process.poll() is None and not (Path("t").exists() and Path("t").stat().st_size > 1000):
        time.sleep(0.01)
    return process


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_stop_signal_ends_the_run_after_a_step_with_all_its_files(root, stop):
    outer = signal.signal(stop, signal.SIG_DFL)  # A child would inherit "ignore".
    process = start_training(root, "--save=stopped", "--history=losses.npz")
    signal.signal(stop, outer)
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


def test_a_lost_terminal_loses_no_step(root):
    """The shell and the kernel each send a hang-up, systemd adds SIGTERM, and `tee` has gone."""
    outer = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    process = start_training(root, "--save=stopped", stderr=subprocess.STDOUT)
    signal.signal(signal.SIGHUP, outer)
    process.stdout.close()
    for each in (signal.SIGHUP, signal.SIGTERM, signal.SIGHUP):
        process.send_signal(each)
    assert process.wait(timeout=60) in (-signal.SIGHUP, -signal.SIGTERM)
    assert "w1" in fluid.io.load_program_state("stopped/checkpoint")


def test_a_killed_run_leaves_its_latest_save_and_no_claim(root):
    process = start_training(root, "--save=ck", "--save_every=20")
    while process.poll() is None and not Path("ck/checkpoint.pdparams").exists():
        time.sleep(0.01)
    again = ["scull", "run", "ck", f"--feed={root}/examples/spirals/points.npz"]
    try:
        for flag, message in (("--save=ck", "another run is saving"), ("--profile=t", "another process is recording")):
            second = subprocess.run([*again, flag], capture_output=True, text=True)
            assert second.returncode == 1 and message in second.stderr
    finally:
        process.kill()
        process.communicate(timeout=60)
    assert report("t")["steps"]["count"] > 0
    subprocess.run([*again, "--save=ck", "--profile=t"], check=True, capture_output=True)


def test_a_checkpoint_that_appears_during_the_run_is_kept(root):
    process = start_training(root, "--save=ck")
    theirs = (root / "tests/data/checkpoints/v1/checkpoint.pdparams").read_bytes()
    Path("ck/checkpoint.pdparams").write_bytes(theirs)
    process.terminate()
    assert "something else has replaced its checkpoint" in process.communicate(timeout=60)[1]
    assert process.returncode == 1 and Path("ck/checkpoint.pdparams").read_bytes() == theirs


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


@pytest.mark.parametrize("ring_mib", [None, 1])
def test_a_killed_profile_leaves_no_temporary_file(tmp_path, ring_mib):
    script = """
    import os, signal, sys, time, scull
    with scull.profile() as finished, scull.record("work"):
        pass
    assert "work" in str(finished)
    with scull.profile(ring_mib=eval(sys.argv[1])), scull.record("work"):
        time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    done = run_script(script, ring_mib, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert os.listdir(tmp_path) == []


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


STEPS_OF_A_FIFTH_OF_A_SECOND = """
    import os, signal, sys, threading, time, numpy as np, scull
    from scull import fluid
    signal.signal(signal.SIGINT, signal.default_int_handler)
    x = product = fluid.data("x", [None, None])
    for _ in range(40):
        product = fluid.layers.matmul(product, x)
    executor = fluid.Executor()
    def step(size):
        start = time.monotonic()
        executor.run(feed={"x": np.zeros((size, size), "float32")}, fetch_list=[product])
        return time.monotonic() - start
    size = 200
    while min(step(size), step(size)) < 0.2:
        size += size // 8
"""


def test_children_forked_by_another_thread_during_the_main_threads_steps_can_use_scull():
    script = """
    statuses = []
    def fork_some():
        for _ in range(6):
            time.sleep(0.05)
            child = os.fork()
            if child == 0:
                try:
                    step(2)
                    os._exit(0)
                finally:
                    os._exit(1)
            statuses.append(os.waitpid(child, 0)[1])
    forker = threading.Thread(target=fork_some)
    forker.start()
    while forker.is_alive():
        step(size)
    print(statuses)
    """
    done = run_script(STEPS_OF_A_FIFTH_OF_A_SECOND + script)
    assert done.stdout == f"{[0] * 6}\n", done.stderr


def test_one_ctrl_c_reaches_an_asyncio_handler_once():
    script = """
    import asyncio
    async def main():
        calls = []
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, calls.append, "called")
        threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
        step(size + size // 2)
        await asyncio.sleep(0.2)
        print(calls)
    asyncio.run(main())

    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.monotonic()
    try:
        step(size * 5)
    except KeyboardInterrupt:
        print("ended early" if time.monotonic() - start < 10 else "ran on")
    """
    done = run_script(STEPS_OF_A_FIFTH_OF_A_SECOND + script)
    assert done.stdout == "['called']\nended early\n", done.stderr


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
