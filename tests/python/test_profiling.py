import gc
import html
import json
import os
import re
import subprocess
import sys

import fluid_scripts
import pytest
import scull
from scull import fluid
from scull.fluid import profiler

OP_ROWS = ["mul", "elementwise_add", "mean", "mean_grad", "elementwise_add_grad", "mul_grad", "sgd"]
EXECUTOR_ROWS = ["FastThreadedSSAGraphExecutorPrepare", "Scale LossGrad", "Fetch", "eager_deletion"]


@pytest.fixture
def step(executor):
    main, startup, loss, feed = fluid_scripts.build(fluid, "one_layer")
    executor.run(startup)
    return lambda strategy=None: executor.run(fluid.CompiledProgram(main, strategy), feed, [loss])


def calls(profile):
    return {row["name"]: row["calls"] for row in profile.data()["events"]}


def check_report(text):
    assert "Profiling Report" in text
    for row in OP_ROWS + EXECUTOR_ROWS:
        assert re.search(rf"^(thread\d+::)?{row} +{2 if row == 'sgd' else '[0-9]+'} ", text, re.M), row
    assert (
        json.loads(subprocess.check_output(["scull", "report", "profile/test", "--format=json"]))["steps"]["count"] == 1
    )


def test_the_example_script(root):
    check_report(subprocess.check_output([sys.executable, root / "examples/profile_one_step.py"], text=True))


def test_the_script_of_paddles_own_report(shared):
    lines = (shared / "layouts/paddle-fluid.txt").read_text().split("result:")[0].splitlines()[1:]
    first = next(i for i, line in enumerate(lines) if line.startswith("with "))
    lines[first + 1 : first + 5] = ["    " + line for line in lines[first + 1 : first + 5]]
    script = "\n".join(lines).replace("use_cuda = True", "use_cuda = fluid.is_compiled_with_cuda()")
    for flags in ([], ["--profile=whole.timeline"]):
        check_report(subprocess.check_output(["scull", "exec", *flags, sys.executable, "-c", script], text=True))


def test_fluids_calls_print_to_sys_stdout(step, capsys):
    profiler.stop_profiler()
    with profiler.profiler("CPU", "calls", "out/timeline", "OpDetail"):
        step()
        profiler.reset_profiler()
        step()
    assert re.search(r"sgd/compute +2 ", capsys.readouterr().out)
    assert os.path.getsize("out/timeline") > 0


def test_bad_options_are_value_errors_and_leave_the_recording(step, capsys):
    with pytest.raises(ValueError, match="TPU"):
        profiler.start_profiler("TPU")
    profiler.start_profiler("CPU")
    step()
    with pytest.raises(ValueError, match="largest"):
        profiler.stop_profiler("largest")
    with pytest.raises(scull.Error, match="/dev/null/x"):
        profiler.stop_profiler("total", "/dev/null/x")
    profiler.stop_profiler("total", "timeline")
    assert "mul_grad" in capsys.readouterr().out


def test_cuda_profiler_says_that_there_was_no_gpu_work(step):
    with profiler.cuda_profiler("gpu.txt", "kvp"):
        step()
    with open("gpu.txt") as file:
        assert "GPU" in file.read()


def test_ops_stay_one_to_one_unless_fusion_is_asked_for(step):
    fusing = fluid.BuildStrategy()
    fusing.fuse_elewise_add_act_ops = True
    for strategy, row in ((None, "mul"), (fluid.BuildStrategy(), "mul"), (fusing, "mul+elementwise_add")):
        with scull.profile() as profile:
            step(strategy)
        assert calls(profile)[row] == 1


def test_a_profile_as_text_data_and_html(step):
    name = '<b a="1">&'
    with scull.profile() as profile:
        for _ in range(3):
            with scull.record(name):
                scull.record("inner")(step)()
        with pytest.raises(RuntimeError, match="running already"), scull.profile():
            pass
    assert (calls(profile)[name], calls(profile)[f"{name}/inner"]) == (3, 3)
    assert "Profiling Report" in str(profile)
    assert re.search(r"fluid_scripts.py\W+(line )?\d+", profile.text("ops"))
    assert name not in profile._repr_html_()
    assert html.unescape(profile._repr_html_().split('srcdoc="')[1].split('"')[0]) == profile.html()
    with pytest.raises(ValueError, match="use one of summary"):
        profile.text("other")
    profile.save("a/copy")
    assert "mul_grad" in subprocess.check_output(["scull", "report", "a/copy", "--view=events"], text=True)


@pytest.mark.parametrize("ranges", [1, 400_000])
def test_a_profile_stays_its_own_when_its_path_is_used_again(ranges):
    with scull.profile("t") as first:
        for _ in range(ranges):
            with scull.record("first"):
                pass
    with scull.profile("t") as second, scull.record("second"):
        pass
    assert (calls(first), calls(second)) == ({"first": ranges}, {"second": 1})


def test_short_profiles_keep_no_file_open():
    before = len(os.listdir("/proc/self/fd"))
    profiles = []
    for _ in range(20):
        with scull.profile() as profile, scull.record("work"):
            profiles.append(profile)
    assert len(os.listdir("/proc/self/fd")) <= before
    assert all(calls(profile) == {"work": 1} for profile in profiles)


def test_names_from_outside_a_profile_use_up_none_of_its_own():
    def use_many_names():
        for number in range(70):
            with scull.record(str(number).ljust(2**20)):
                pass

    use_many_names()
    made_before = scull.record("made before")
    for name in ("first", "second"):
        with scull.profile() as profile, made_before, scull.record(name):
            pass
        assert list(calls(profile)) == ["made before", f"made before/{name}"]
        with scull.profile(ring_mib=0):
            use_many_names()


def test_no_timeline_or_report_replaces_a_models_file(step, executor):
    fluid.layers.create_parameter([2], "float32", name="w")
    executor.run(fluid.default_startup_program())
    fluid.io.save_params(executor, ".")
    with open("w", "rb") as file:
        before = file.read()
    with scull.profile() as profile:
        step()
        with pytest.raises(scull.Error, match="w: is a parameter file"):
            profiler.stop_profiler("total", "w")
    with pytest.raises(scull.Error, match="w: is a parameter file"):
        profile.save("w")
    for recording in (scull.profile, lambda path: profiler.cuda_profiler(path, "kvp")):
        with pytest.raises(scull.Error, match="w: is a parameter file"), recording("w"):
            pass
    with open("w", "rb") as file:
        assert file.read() == before


def test_an_exception_ends_the_recording_and_its_file_goes_with_it(step):
    with pytest.raises(KeyError), scull.profile(skip_steps=1) as profile, scull.record("failing"):
        step()
        step()
        raise KeyError
    assert calls(profile)["mul"] == 1
    path = profile._path
    del profile
    gc.collect()
    assert not os.path.exists(path)
