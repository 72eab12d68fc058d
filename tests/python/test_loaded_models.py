"""Building on a saved model, and feeding one arrays that say more than their bytes."""

import numpy as np
import pytest
import scull
from scull import fluid, inference
from scull.fluid import layers

X = np.arange(6, dtype="float32").reshape(2, 3)


def value(name):
    return np.array(fluid.global_scope().find_var(name).get_tensor())


@pytest.fixture
def saved(executor):
    """Saves a model as another process would have, and gives its function."""
    with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.unique_name.guard():  # noqa: SIM117
        with fluid.scope_guard(fluid.Scope()):
            y = layers.fc(fluid.data("x", [-1, 3]), 3) * 2
            executor.run(fluid.default_startup_program())
            fluid.io.save_inference_model("model", ["x"], [y], executor)
            weights = value("fc_0.w_0")
    return lambda x: pytest.approx(2 * x @ weights, abs=1e-5)


def test_minimize_refuses_to_train_nothing_and_its_remedy_works(executor, saved):
    program, _, (y,) = fluid.io.load_inference_model("model", executor)
    with fluid.program_guard(program):
        loss = layers.mean(y)
        before = str(program)
        with pytest.raises(ValueError, match=r"nothing would be trained.*parameter_list.*fc_0\.w_0"):
            fluid.optimizer.SGD(0.5).minimize(loss)
        assert str(program) == before
        fluid.optimizer.SGD(0.5).minimize(loss, parameter_list=["fc_0.w_0"])
    executor.run(fluid.default_startup_program())
    start = value("fc_0.w_0")
    executor.run(program, {"x": X})
    np.testing.assert_allclose(value("fc_0.w_0"), start - 0.5 * X.sum(0)[:, None] * 2 / 6, atol=1e-6)


def test_minimize_refuses_a_network_that_is_all_frozen():
    hidden = layers.fc(fluid.data("x", [-1, 3]), 3)
    hidden.stop_gradient = True
    with pytest.raises(ValueError, match=r"nothing would be trained.*stop_gradient"):
        fluid.optimizer.SGD(0.5).minimize(layers.mean(hidden))


def test_layers_added_to_a_loaded_model_leave_its_variables_alone(executor, saved):
    program, _, (y,) = fluid.io.load_inference_model("model", executor)
    loaded = {variable.name for variable in program.list_vars()}
    count = len(program.global_block().ops)
    with fluid.program_guard(program), fluid.unique_name.guard():
        _, pairs = fluid.optimizer.SGD(0.5).minimize(layers.mean(layers.fc(y * 3, 3)))
    assert len(pairs) == 2
    assert loaded.isdisjoint(name for op in program.global_block().ops[count:] for name in op.output_arg_names)
    executor.run(fluid.default_startup_program())
    for _ in range(2):
        assert executor.run(program, {"x": X}, [y])[0] == saved(X)


def test_another_network_leaves_a_loaded_models_weights_alone(executor, saved):
    teacher, _, (y,) = fluid.io.load_inference_model("model", executor)
    layers.fc(fluid.data("x", [-1, 3]), 3)
    executor.run(fluid.default_startup_program())
    assert executor.run(teacher, {"x": X}, [y])[0] == saved(X)


def test_a_guard_gives_the_loaded_names_to_share_the_weights(executor, saved):
    fluid.io.load_inference_model("model", executor)
    with fluid.unique_name.guard():
        y = layers.fc(fluid.data("x", [-1, 3]), 3) * 2
    assert executor.run(feed={"x": X}, fetch_list=[y])[0] == saved(X)


LAYOUTS = [X.copy, lambda: X.astype("float64"), lambda: np.asfortranarray(X), lambda: X.astype(">f4")]


@pytest.mark.parametrize("make", LAYOUTS)
def test_each_run_sees_shared_data_as_it_is_then(saved, make):
    predictor = inference.create_predictor(inference.Config("model"))
    handle, x = predictor.get_input_handle("x"), make()
    handle.share_external_data(x)
    for _ in range(2):
        x += 1
        predictor.run()
        assert predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu() == saved(x)
    assert (handle.shape(), handle.type(), handle.copy_to_cpu().dtype) == ([2, 3], inference.DataType.FLOAT32, "f")


@pytest.mark.parametrize("make", LAYOUTS)
def test_each_run_sees_a_zero_copy_tensor_as_it_is_then(executor, make):
    y = fluid.data("x", [-1, 3]) * 2
    tensor, x = fluid.LoDTensor(), make()
    tensor.set(x, fluid.CPUPlace(), zero_copy=True)
    x += 1
    np.testing.assert_array_equal(executor.run(feed={"x": tensor}, fetch_list=[y])[0], 2 * x)


def test_masked_elements_are_refused_at_every_door(executor, saved):
    model = scull.load("model")
    handle = inference.create_predictor(inference.Config("model")).get_input_handle("x")
    x = fluid.data("x", [-1, 3])
    masked = np.ma.masked_equal(X, 4)
    for door in (
        model,
        lambda array: model(array.astype("float64")),
        lambda array: model(list(array)),
        handle.copy_from_cpu,
        handle.share_external_data,
        lambda array: executor.run(feed={"x": array}, fetch_list=[x]),
        lambda array: fluid.DataFeeder([x], fluid.CPUPlace()).feed([(row,) for row in array]),
        lambda array: fluid.create_lod_tensor(array, [[2]], fluid.CPUPlace()),
        fluid.LoDTensor().set,
        fluid.initializer.NumpyArrayInitializer,
        layers.assign,
    ):
        with pytest.raises(ValueError, match=r"has masked elements.*filled"):
            door(masked)
    assert model(np.ma.masked_equal(X, -1)) == saved(X)
    assert model(masked.filled(0)) == saved(masked.filled(0))
