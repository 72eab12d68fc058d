"""Scripts for Paddle 2 and 3 give what they gave on Paddle 2.6.2, and exported models can be trained further."""

import json
import shutil
import subprocess
from pathlib import Path

import fluid_layers
import numpy as np
import pytest
import scull
import static_scripts
from commands import run
from scull import static
from static_scripts import in_fresh_programs

ANSWERS = json.loads(static_scripts.ANSWERS.read_text())
EXPORTS = {"paddle-2.6": ".pdmodel", "paddle-3.3": ".json"}


@pytest.fixture(autouse=True)
def static_mode(monkeypatch):
    monkeypatch.setattr(static.Scope, "_seed", None)
    scull.enable_static()
    yield
    scull.disable_static()


@pytest.mark.parametrize("call", static_scripts.CALLS)
def test_call(call):
    fluid_layers.check(in_fresh_programs(scull, static_scripts.evaluate, call), ANSWERS[call], call)


def test_every_function_is_called():
    text = Path(static_scripts.__file__).read_text()
    names = [*scull._tensor.__all__, *scull.nn.functional.__all__, *scull.optimizer.lr.__all__]
    assert {name for name in names if name not in text} == {"CUDAPlace", "LRScheduler"}


@pytest.mark.parametrize("call", static_scripts.OPTIMIZERS)
def test_training(call):
    assert in_fresh_programs(scull, static_scripts.train, call) == pytest.approx(ANSWERS[call], rel=1e-3)


def test_a_seed_gives_paddles_draws(executor):
    scull.seed(3)
    weights = static.data("weights", [2, 4])
    block, feed = static.default_main_program().global_block(), {"weights": [[0.1, 0.2, 0.3, 0.4], [4, 0, 1, 1]]}
    block.append_op("multinomial", {"X": weights}, {"Out": block.create_var(name="drawn")}, {"num_samples": 3})
    assert executor.run(feed=feed, fetch_list=["drawn"])[0].tolist() == [[2, 3, 0], [0, 2, 3]]
    with pytest.raises(scull.Error, match="a row has 1 weights above zero; it needs 3"):
        executor.run(feed={"weights": np.eye(2, 4)}, fetch_list=["drawn"])


def test_a_model_is_saved_and_loaded_as_files_and_as_bytes(executor):
    image, logits, loss, feed = static_scripts.classifier(scull)
    for_test = static.default_main_program().clone(for_test=True)
    scull.optimizer.Adam(0.1).minimize(loss)
    executor.run(static.default_startup_program())
    executor.run(feed=feed)
    (expected,) = executor.run(for_test, feed, [logits])
    static.save_inference_model("out/net", [image], [logits], executor)
    contents = {
        "model_filename": static.serialize_program([image], [logits]),
        "params_filename": static.serialize_persistables([image], [logits], executor),
    }
    named = {"model_filename": "net.pdmodel", "params_filename": "net.pdiparams"}
    for prefix, keywords in (("out/net", {}), ("out", named), (None, contents)):
        with static.scope_guard(static.Scope()):
            program, feeds, results = static.load_inference_model(prefix, executor, **keywords)
            np.testing.assert_array_equal(executor.run(program, {feeds[0]: feed["image"]}, results)[0], expected)
    with pytest.raises(scull.Error, match="there is no out.pdmodel or out.json"):
        static.load_inference_model("out", executor)


def copy_export(root, release):
    if release == "paddle-2.6":
        shutil.copytree(root / "tests/data/paddle-2.6/image_network", "net")
        return
    Path("net").mkdir()
    for ending in (".json", ".pdiparams"):
        shutil.copy(root / f"tests/data/parameters/3.3/dynamic/model{ending}", f"net/inference{ending}")
    np.savez("net/feed.npz", x=np.float32([[1, 0, 0.5]]))


def fine_tune(root, release, executor):
    """Trains an exported model towards zeros, saves it as tuned/inference, and returns a feed and its new answer."""
    copy_export(root, release)
    program, feeds, results = static.load_inference_model("net/inference", executor)
    feed = {name: np.load("net/feed.npz")[name] for name in feeds}
    (before,) = executor.run(program, feed, results[:1])
    np.testing.assert_allclose(before, next(iter(scull.load("net").run(feed).values())), atol=1e-5)
    startup = static.Program()
    with static.program_guard(program, startup):
        loss = scull.mean(scull.square(results[0][:, 0]))
        scull.optimizer.Adam(0.03, parameters=[each for each in program.list_vars() if each.persistable]).minimize(loss)
    executor.run(startup)
    losses = [executor.run(program, feed, [loss])[0] for _ in range(90)]
    assert losses[-1] < losses[0] / 4
    static.save(program, "checkpoint")
    static.save_inference_model("tuned/inference", feeds, results, executor, program=program)
    return program, feed, executor.run(program.clone(for_test=True), feed, results[:1])[0]


@pytest.mark.parametrize("release", EXPORTS)
def test_fine_tuning(root, release, executor):
    program, feed, expected = fine_tune(root, release, executor)
    assert {path.suffix for path in Path("tuned").glob("inference*")} == {EXPORTS[release], ".pdiparams"}
    np.testing.assert_allclose(next(iter(scull.load("tuned").run(feed).values())), expected, atol=1e-5)
    with static.scope_guard(static.Scope()):
        static.load(program, "checkpoint")
        result = next(op.input("X") for op in program.global_block().ops if op.type == "fetch")
        np.testing.assert_array_equal(executor.run(program.clone(for_test=True), feed, result)[0], expected)


@pytest.mark.parametrize(("release", "peer"), [("paddle-2.6", "p26"), ("paddle-2.6", "p3"), ("paddle-3.3", "p3")])
def test_paddle_runs_what_was_fine_tuned(root, release, peer, executor, paddle_python):
    python = paddle_python(peer)
    _, _, expected = fine_tune(root, release, executor)
    script = f"""
import numpy as np, paddle.inference as inference
config = inference.Config("tuned/inference{EXPORTS[release]}", "tuned/inference.pdiparams")
predictor = inference.create_predictor(config)
for name in predictor.get_input_names():
    predictor.get_input_handle(name).copy_from_cpu(np.load("net/feed.npz")[name])
predictor.run()
np.save("paddle", predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu())
"""
    subprocess.run([python, "-E", "-c", script], check=True, capture_output=True)
    np.testing.assert_allclose(np.load("paddle.npy"), expected, atol=1e-4)


def test_a_changed_json_program_is_not_saved(root, executor):
    copy_export(root, "paddle-3.3")
    program, feeds, results = static.load_inference_model("net/inference", executor)
    assert program.all_parameters()
    with static.program_guard(program), pytest.raises(scull.Error, match="came from Paddle 3's JSON"):
        static.save_inference_model("changed", feeds, [results[0] * 2], executor)
    assert not list(Path().glob("changed*"))


def test_a_script_with_a_loader_under_exec(app):
    script = """
        import paddle
        import paddle.nn.functional as F
        from paddle.io import DataLoader, Dataset
        paddle.enable_static()
        class Points(Dataset):
            def __len__(self):
                return 10
            def __getitem__(self, index):
                return np.float32([index / 10]), np.float32([index / 5 + 1])
        x, y = paddle.static.data("x", [None, 1]), paddle.static.data("y", [None, 1])
        loss = F.mse_loss(paddle.static.nn.fc(x, 1), y)
        paddle.optimizer.SGD(learning_rate=0.5).minimize(loss)
        executor = paddle.static.Executor(paddle.CPUPlace())
        executor.run(paddle.static.default_startup_program())
        loader = DataLoader(Points(), feed_list=[x, y], return_list=False, batch_size=4, shuffle=True)
        losses = [executor.run(feed=batch, fetch_list=[loss])[0] for _ in range(100) for batch in loader()]
        print(len(loader), len(losses), losses[-1] < 1e-6)
    """
    assert run(app(script)).stdout == "3 300 True\n"


@pytest.mark.parametrize(
    "line",
    [
        "scull.to_tensor(1)",
        "scull.nn.Linear",
        "scull.ones([2])",
        "static.data('x', [1]).numpy()",
        "scull.io.DataLoader([])",
    ],
)
def test_dygraph_is_refused_by_name(line):
    scull.disable_static()
    with pytest.raises((AttributeError, NotImplementedError), match="dygraph mode, which scull does not have"):
        eval(line)
