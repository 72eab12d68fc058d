"""The same scripts give what they gave on Paddle 1.8.5."""

import json

import fluid_layers
import fluid_scripts
import paddle_side
import pytest
from scull import fluid

ANSWERS = json.loads(paddle_side.ANSWERS.read_text())

pytestmark = pytest.mark.filterwarnings("ignore:as in Paddle 1.8, set_gradient_clip")


def test_signatures():
    ours = paddle_side.signatures(fluid)
    assert {path: ours[path] for path in ANSWERS["signatures"]} == ANSWERS["signatures"]
    assert {f"layers.{name}" for name in fluid.layers.__all__} <= set(ANSWERS["signatures"])


@pytest.mark.parametrize("name", fluid_scripts.MODELS)
def test_model(name):
    ours, theirs = fluid_scripts.train(fluid, name), ANSWERS["models"][name]
    assert ours["losses"] == pytest.approx(theirs["losses"], rel=1e-3)
    assert ours["persistables"] == theirs["persistables"]
    assert ours["network"].split() == theirs["network"].split()


@pytest.mark.parametrize("name", fluid_scripts.MODELS)
def test_model_with_all_passes(name, executor):
    main, startup, loss, feed = fluid_scripts.build(fluid, name)
    executor.run(startup)
    compiled = fluid.CompiledProgram(main, fluid.BuildStrategy(enable_auto_fusion=True))
    losses = [executor.run(compiled, feed, [loss])[0].item() for _ in range(6)]
    assert losses == pytest.approx(ANSWERS["models"][name]["losses"][:6], rel=1e-3)


@pytest.mark.parametrize("name", fluid_scripts.ON_PLACES)
def test_model_on_two_places(name):
    for ours, theirs in zip(fluid_scripts.train_on_places(fluid, name), ANSWERS["places"][name]):
        assert ours == pytest.approx(theirs, rel=1e-3)


def test_the_calls_that_only_saved_memory_change_nothing():
    program = fluid_layers.build(fluid, "L.relu(x)")[0]
    before = program.desc.serialize_to_string()
    fluid.memory_optimize(program, level=1)
    fluid.release_memory(program)
    assert program.desc.serialize_to_string() == before


@pytest.mark.parametrize("call", fluid_layers.CALLS)
def test_layer(call):
    ours, theirs = fluid_layers.evaluate(fluid, call), ANSWERS["layers"][call]
    assert ours["parameters"] == theirs["parameters"]
    fluid_layers.check(ours["values"], theirs["values"], call)
    for declared, expected, value in zip(ours["declared"], theirs["declared"], ours["values"]):
        actual = json.loads(value["type"][value["type"].index("[") : value["type"].index("]") + 1])
        assert len(declared) == len(actual)
        assert all(size in (-1, real) for size, real in zip(declared, actual)), "a declared size is wrong"
        if expected == [-1 if size == -1 else real for size, real in zip(expected, actual)]:
            assert all(size != -1 or known == -1 for size, known in zip(declared, expected)), "Paddle knows more"


def test_every_layer_is_called():
    scripts = [paddle_side.ANSWERS.parents[1] / "python" / name for name in ("fluid_scripts.py", "test_loaders.py")]
    text = " ".join(fluid_layers.CALLS) + "".join(script.read_text() for script in scripts)
    assert [name for name in fluid.layers.__all__ if f".{name}(" not in text] == []
