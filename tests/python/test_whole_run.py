"""`scull exec --profile`."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from commands import report_of, run

PROFILE = "--profile=out/run.timeline"


def parts():
    return sorted(os.listdir("out"))


def steps_in(name):
    summary = run(["scull", "report", f"out/{name}"]).stdout
    assert "incomplete" not in summary
    return int(re.match(r"Summary: (\d+) step", summary)[1])


def test_one_process(app):
    script = """
        from paddle.profiler import RecordEvent
        loaded = predictor()
        os.chdir("/")
        with RecordEvent("request"):
            predict(steps=5, on=loaded)
        print("mine")
        raise KeyboardInterrupt
    """
    done = run(app(script, PROFILE, "--tracer_option=OpDetail"), -signal.SIGINT)
    assert done.stdout == "mine\n" and "Summary: 5 steps" in done.stderr and "loading the model" in done.stderr
    assert parts() == ["run.timeline"] and steps_in("run.timeline") == 5
    events = run(["scull", "report", "out/run.timeline", "--view=events"]).stdout
    assert re.search(r"request/\S+/compute", events)


def test_a_schedule_and_a_ring(app):
    flags = ("--skip_steps=2", "--record_steps=3", "--period_steps=10", "--ring_mib=0")
    assert "Summary: 6 steps" in run(app("predict(steps=22)", PROFILE, *flags)).stderr


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("ending", ["pool.terminate()", "pool.close(); pool.join()"])
def test_each_worker_that_runs_a_model_has_a_whole_file(app, method, ending):
    script = f"""
        import multiprocessing
        def work(_):
            predict(steps=3)
            return os.getpid()
        if __name__ == "__main__":
            predictor()
            pool = multiprocessing.get_context("{method}").Pool(2)
            print(len(set(pool.map(work, range(6), chunksize=1))))
            {ending}
    """
    done = run(app(script, PROFILE))
    assert len(parts()) == int(done.stdout) and sum(map(steps_in, parts())) == 18
    assert "Summary: 18 steps" in done.stderr


def test_a_forked_child_of_a_recording_process(app):
    script = """
        loaded = predictor()
        predict(on=loaded)
        for steps in (2, 0):
            if os.fork() == 0:
                if steps:
                    predict(steps=steps, on=loaded)
                os._exit(0)
            os.wait()
        predict(steps=3, on=loaded)
        os.kill(os.getpid(), 15)
        print("not reached")
    """
    assert run(app(script, PROFILE), -signal.SIGTERM).stdout == ""
    assert {name: steps_in(name) for name in parts()} == {"run.timeline": 4, "run.timeline.part2": 2}


def test_the_programs_own_handler_is_left_alone(app):
    script = """
        import signal
        signal.signal(signal.SIGTERM, lambda *_: print("handled"))
        predict()
        signal.raise_signal(signal.SIGTERM)
        predict()
    """
    assert run(app(script, PROFILE)).stdout == "handled\n" and steps_in("run.timeline") == 2


@pytest.mark.parametrize("state", ["All", "CPU"])
def test_the_programs_own_profile_works_and_no_step_is_lost(app, state):
    script = f"""
        from paddle.fluid import profiler
        predict()
        profiler.reset_profiler()
        profiler.stop_profiler("total", "stray.timeline")
        with profiler.profiler("{state}", "total", "own.timeline"):
            predict(steps=2)
        predict(steps=4)
    """
    done = run(app(script, PROFILE))
    assert "Summary: 2 steps" in done.stdout and report_of("own.timeline") and not os.path.exists("stray.timeline")
    assert list(map(steps_in, parts())) == [1, 2, 4]
    assert sum(map(int, re.findall(r"Summary: (\d+)", done.stderr))) == 7


def test_an_earlier_profile_goes_only_when_there_is_a_new_one(app):
    run(app("predict()\nif os.fork() == 0: predict()\nelse: os.wait()", PROFILE))
    Path("out/run.timeline.part9").write_text("notes")
    before = parts()
    assert "no process ran a model" in run(app("predictor(); sys.exit(3)", PROFILE), 3).stderr
    assert parts() == before == ["run.timeline", "run.timeline.part2", "run.timeline.part9"]
    run(app("predict(steps=2)", PROFILE))
    assert parts() == ["run.timeline", "run.timeline.part9"] and steps_in("run.timeline") == 2


def test_two_runs_cannot_share_a_path():
    inner = ["scull", "exec", PROFILE, "--", "touch", "ran"]
    assert "another scull exec is recording" in run(["scull", "exec", PROFILE, "--", *inner], 1).stderr
    assert not os.path.exists("ran")


def test_the_application_outlives_a_profile_that_cannot_be_written(app):
    done = run(app("import shutil; shutil.rmtree('out'); open('out', 'w'); predict(steps=2); print('on')", PROFILE))
    assert done.stdout == "on\n" and done.stderr.count("this process is not profiled") == 1


@pytest.mark.parametrize("is_outermost", [True, False])
def test_ranks_keep_their_names(app, is_outermost):
    if not shutil.which("mpirun"):
        pytest.skip("Open MPI is not installed")
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    scull_exec, python = app("predict()", PROFILE)[:-2], [sys.executable, "app.py"]
    run([*scull_exec, *mpirun, *python] if is_outermost else [*mpirun, *scull_exec, *python])
    assert parts() == ["run.timeline.rank0", "run.timeline.rank1"]
