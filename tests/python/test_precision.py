"""--precision, `scull tune` and --tuning, through each interface. tests/operators/narrow_test.cc has the kernels."""

import json
import pickle
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import scull
from commands import report_of, run
from scull import fluid, inference

FLAGS = Path("/proc/cpuinfo").read_text().split()
needs_fast_int8 = pytest.mark.skipif(
    "avx512_vnni" not in FLAGS and ("avx512f" in FLAGS or "avx2" not in FLAGS), reason="int8 gains little on this CPU"
)
WIDTH = 512
TUNE = ["scull", "tune", "mlp", "--feed=feeds", "--out=tuning.json", "--threads=1"]


def draw(seed):
    """A few channels are far larger than the rest, and all are off centre, as in trained models."""
    x = np.random.default_rng(seed).normal(3, 1, (96, WIDTH)).astype("float32")
    x[:, :4] *= 200
    return x


def save_mlp(folder, seed=0):
    with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.unique_name.guard():
        x = fluid.data("x", [None, WIDTH])
        out = fluid.layers.fc(fluid.layers.fc(fluid.layers.fc(x, WIDTH, act="relu"), WIDTH, act="relu"), 10)
        executor = fluid.Executor(fluid.CPUPlace())
        executor.run(fluid.default_startup_program())
        for index, columns in enumerate([WIDTH, WIDTH, 10]):
            weights = np.random.default_rng([seed, index]).normal(0, WIDTH**-0.5, (WIDTH, columns)).astype("float32")
            weights[:4] /= 200 if index == 0 else 1
            fluid.global_scope().find_var(f"fc_{index}.w_0").get_tensor().set(weights, fluid.CPUPlace())
        fluid.io.save_inference_model(folder, ["x"], [out], executor)


@pytest.fixture
def mlp():
    save_mlp("mlp")
    Path("feeds").mkdir()
    for seed in range(6):
        np.savez(f"feeds/{seed}.npz", x=draw(seed))
    return scull.load("mlp")


def error_of(got, exact):
    return np.linalg.norm(got - exact) / np.linalg.norm(exact)


def layers_in(path):
    return json.loads(Path(path).read_text())["models"][0]["layers"]


def application(setting="pass"):
    script = f"""if True:
        import numpy as np, paddle.inference as inference
        config = inference.Config("mlp")
        {setting}
        predictor = inference.create_predictor(config)
        np.save("answer", [predictor.run([np.load(f"feeds/{{seed}}.npz")["x"]])[0] for seed in range(6)][0])
    """
    return ["--", sys.executable, "-c", script]


@needs_fast_int8
def test_every_interface_gives_the_same_int8(mlp):
    expected = scull.load("mlp", precision="int8")(draw(0))
    assert error_of(expected, mlp(draw(0))) > 1e-3
    run(["scull", "run", "mlp", "--feed=feeds/0.npz", "--precision=int8", "--out=out.npz", "--profile=run.timeline"])
    np.testing.assert_array_equal(*np.load("out.npz").values(), expected)
    assert report_of("run.timeline")["ops"]["by_node"][0]["implementation"].startswith("int8 GEMM on ")
    config = inference.Config("mlp")
    config.enable_mkldnn_int8()
    np.testing.assert_array_equal(inference.create_predictor(config).run([draw(0)])[0], expected)
    run(["scull", "exec", "--precision=int8", *application()])
    np.testing.assert_array_equal(np.load("answer.npy"), expected)
    script = """if True:
        import numpy as np, paddle.fluid as fluid
        executor = fluid.Executor(fluid.CPUPlace())
        program, _, fetches = fluid.io.load_inference_model("mlp", executor)
        np.save("fluid", executor.run(program, dict(np.load("feeds/0.npz")), fetches)[0])
    """
    run(["scull", "exec", "--precision=int8", "--", sys.executable, "-c", script])
    np.testing.assert_allclose(np.load("fluid.npy"), expected, atol=1e-4)


def test_the_command_line_overrules_the_application(mlp):
    run(["scull", "exec", "--precision=float32", *application("config.enable_mkldnn_int8()")])
    np.testing.assert_array_equal(np.load("answer.npy"), mlp(draw(0)))


def test_bfloat16_runs_or_says_why_not(mlp):
    done = run(["scull", "exec", "--profile=run.timeline", *application("config.enable_mkldnn_bfloat16()")])
    is_float32 = np.array_equal(np.load("answer.npy"), mlp(draw(0)))
    assert ("bfloat16 is no faster on this CPU" in done.stderr) == is_float32
    assert ("of the FLOPs were done in bfloat16" in done.stderr) != is_float32
    assert error_of(np.load("answer.npy"), mlp(draw(0))) < 0.02


@needs_fast_int8
def test_tuning_evens_out_channels_and_holds_on_new_inputs(mlp):
    done = run(TUNE)
    assert re.search(r"takes .*x as fast.\n  The error is .* on 2 feeds held out.*\n.*top class agrees", done.stdout)
    assert "measuring each layer's error" in done.stderr
    first = layers_in("tuning.json")["fc_0.w_0"]
    assert first["precision"] == "int8" and min(first["shifts"][:4]) > max(first["shifts"][4:])
    tuned, x = scull.load("mlp", tuning="tuning.json"), draw(99)
    assert 0 < error_of(tuned(x), mlp(x)) < 0.05 < error_of(scull.load("mlp", precision="int8")(x), mlp(x))
    Path("tuning.json").unlink()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(tuned))(x), tuned(x))


@needs_fast_int8
def test_a_bound_that_nothing_meets_is_said_and_changes_nothing(mlp):
    done = run([*TUNE, "--max_error=1e-5"])
    assert "Nothing helps" in done.stdout and re.search(r"fc_1.w_0 .*but alone it errs by 0.0", done.stdout)
    np.testing.assert_array_equal(scull.load("mlp", tuning="tuning.json")(draw(0)), mlp(draw(0)))


@needs_fast_int8
def test_a_plan_that_fails_on_the_feeds_held_out_is_not_kept(mlp):
    for seed in (1, 4):  # The second of every three, among feeds of one size.
        x = draw(seed)
        x[:, 100] *= 1e6
        np.savez(f"feeds/{seed}.npz", x=x)
    muted = np.array(fluid.global_scope().find_var("fc_0.w_0").get_tensor())
    muted[100] = 0  # So that channel adds nothing to the answer, and takes all the levels.
    file = Path("mlp/fc_0.w_0")
    file.write_bytes(file.read_bytes()[: -muted.nbytes] + muted.tobytes())
    run(TUNE)
    # bfloat16 has float32's range, so it may take the layer on a CPU where it is fast.
    assert layers_in("tuning.json").get("fc_0.w_0") in (None, {"precision": "bfloat16"})


@needs_fast_int8
def test_from_kept_feeds_to_a_tuned_application(mlp):
    run(["scull", "exec", "--keep_feeds=kept", "--profile=before.timeline", *application()])
    assert "scull exec --tuning=app.json" in run(["scull", "tune", "kept", "--out=app.json", "--threads=1"]).stdout
    run(["scull", "exec", "--tuning=app.json", *application()])
    np.testing.assert_array_equal(np.load("answer.npy"), scull.load("mlp", tuning="app.json")(draw(0)))
    assert error_of(np.load("answer.npy"), mlp(draw(0))) > 0
    save_mlp("mlp", seed=1)
    assert "made for other weights" in run(["scull", "exec", "--tuning=app.json", *application()], 1).stderr


def test_feeds_that_cannot_tune_are_refused(mlp, root):
    assert "Random inputs would say nothing" in run(["scull", "tune", "mlp", "--out=tuning.json"], 2).stderr
    for seed in range(2, 5):
        shutil.copy("feeds/0.npz", f"feeds/{seed}.npz")
    assert "feeds: has 3 different feeds, and tuning needs 4" in run(TUNE, 1).stderr
    for seed in range(6):
        np.savez(f"feeds/{seed}.npz", x=np.random.default_rng(seed).random((1, 3, 32, 40), "float32"))
    shutil.rmtree("mlp")
    shutil.copytree(root / "tests/data/paddle-2.6/image_network", "mlp")
    assert "is random noise" in run(TUNE, 1).stderr
    assert "above 0 and below 1" in run([*TUNE, "--max_error=5"], 2).stderr
    assert not Path("tuning.json").exists()


@pytest.fixture
def stored(root):
    """Runs a stored model with a changed copy of the stored tuning."""
    shutil.copytree(root / "tests/data/paddle-2.6/image_network", "net")
    text = (root / "tests/data/tunings/v1.tuning.json").read_text()

    def with_tuning(change=lambda text: text, status=0, encoding="utf-8"):
        Path("tuning.json").write_bytes(change(text).encode(encoding))
        done = run(["scull", "run", "net", "--feed=net/feed.npz", "--tuning=tuning.json", "--out=out.npz"], status)
        return done.stderr if status else (done.stderr, next(iter(np.load("out.npz").values())))

    return with_tuning


@needs_fast_int8
def test_a_tuning_of_version_1_opens_as_people_save_it(stored):
    notes, clean = stored()
    assert "another kind of CPU (SSE4)" in notes
    assert 1e-5 < error_of(clean, next(iter(np.load("net/expect.npz").values()))) < 0.02
    for dropped in ("shifts", "centres"):
        assert not np.array_equal(
            stored(lambda text, key=dropped: re.sub(f', "{key}": ("\\d+"|\\[.*?\\])', "", text))[1], clean
        )
    np.testing.assert_array_equal(stored(lambda text: text.replace("\n", "\r\n"), encoding="utf-8-sig")[1], clean)
    assert "is UTF-16; save it as UTF-8" in stored(status=1, encoding="utf-16")


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('"scull_tuning": 1', '"scull_tuning": 2', "is a tuning of version 2"),
        ('"scull_tuning": 1', '"tuning": 1', "is no tuning"),
        ("]\n}", "", "is damaged"),
        ('"weights": "', '"weights": "0', "was made for other weights"),
        ('"int8"', '"int4"', 'has the precision "int4"'),
        ('"shifts"', '"shift"', 'unknown or repeated key "shift"'),
        ('"shifts": "', '"shifts": "x', "are not all digits"),
        ("conv2d_0.w_0", "conv\\u001b", 'has no layer "conv\\x1b"'),
        pytest.param('"shifts": "', '"shifts": "0', "input channels, but the tuning is for", marks=needs_fast_int8),
    ],
)
def test_a_damaged_tuning_is_refused(stored, old, new, message):
    assert message in stored(lambda text: text.replace(old, new), status=1)


def test_a_tuning_and_a_precision_do_not_go_together(stored):
    stored()
    assert "leave out --precision" in run(["scull", "run", "net", "--tuning=tuning.json", "--precision=int8"], 2).stderr
    assert "is not a precision" in run(["scull", "exec", "--precision=half", "true"], 2).stderr
    with pytest.raises(RuntimeError, match="not both"):
        scull.load("net", tuning="tuning.json", precision="int8")


def test_under_exec_a_model_that_the_tuning_lacks_runs_as_usual(mlp, root):
    done = run(["scull", "exec", f"--tuning={root}/tests/data/tunings/v1.tuning.json", *application()])
    assert "has nothing for mlp/__model__, which runs in float32" in done.stderr
    np.testing.assert_array_equal(np.load("answer.npy"), mlp(draw(0)))


@pytest.mark.parametrize("name, tolerance", [("qat_linear_ops_v2", 1e-6), ("half_precision_v2", 1e-3)])
def test_narrow_exports_give_paddles_answers(shared, name, tolerance):
    folder = shared / "failing" / name
    (got,) = scull.load(folder).run(dict(np.load(folder / "feed.npz"))).values()
    assert error_of(got, *np.load(folder / "expect.npz").values()) < tolerance
