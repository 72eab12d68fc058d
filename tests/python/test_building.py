"""Programs, variables and gradients, and what is refused while a program is built."""

import fluid_scripts
import numpy as np
import pytest
import scull
from fluid_scripts import floats
from scull import fluid
from scull.fluid import layers


def source(name, shape):
    x = fluid.data(name, shape)
    x.stop_gradient = False
    return x


def test_a_misfit_is_refused_where_it_is_written_and_adds_no_op():
    x, y = fluid.data("x", [None, 3]), fluid.data("y", [4, 5])
    with pytest.raises(scull.Error, match=r"(?s)^mul: .*3.*4.*X = .x.  float32\[-1, 3\]"):
        layers.mul(x, y)
    assert fluid.default_main_program().global_block().ops == []


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (AttributeError, "scull.fluid.layers.beam_search is not supported by scull", lambda x: layers.beam_search),
        (AttributeError, "scull.fluid.dygraph is not supported", lambda x: fluid.dygraph),
        (AttributeError, "optimizer.Lamb is not supported", lambda x: fluid.optimizer.Lamb),
        (AttributeError, "scull.dataset is not supported", lambda x: scull.dataset),
        (AttributeError, "Executor.train_from_dataset is not", lambda x: fluid.Executor().train_from_dataset),
        (AttributeError, "BuildStrategy.fuse_all is not", lambda x: setattr(fluid.BuildStrategy(), "fuse_all", 1)),
        (NotImplementedError, "is_distributed is not supported", lambda x: fluid.embedding(x, [2, 2], False, True)),
        (NotImplementedError, "checkpoints is not", lambda x: fluid.backward.append_backward(x, checkpoints=[x])),
        (NotImplementedError, "indexing x by", lambda x: x[x]),
        (scull.Error, "gelu2: no such op", lambda x: layers.fc(x, 2, act="gelu2")),
        (scull.Error, "must be one of", lambda x: layers.dropout(x, 0.5, dropout_implementation="other")),
        (scull.Error, "attribute .axis. is", lambda x: layers.concat([x], axis=object())),
        (TypeError, "X must be a Variable, not ndarray", lambda x: layers.relu(np.ones(2))),
        (TypeError, "cannot hold complex64", lambda x: layers.cast(x, "complex64")),
        (TypeError, "cannot be iterated", list),
        (IndexError, "has no index 4", lambda x: x[:, 4]),
        (ValueError, "make it one number", lambda x: fluid.optimizer.SGD(1).minimize(x)),
        (ValueError, r"shape \(-1, 2\); declare", lambda x: layers.fc(fluid.data("y", [3, None]), 2)),
        (ValueError, "give it another name", lambda x: [layers.fc(x, size, param_attr="w") for size in (2, 3)]),
        (ValueError, "has the shape .* already", lambda x: fluid.data("x", [5])),
    ],
)
def test_refusals(error, message, call):
    with pytest.raises(error, match=message):
        call(fluid.data("x", [None, 4]))


@pytest.mark.parametrize("index", [np.s_[..., 1], np.s_[:, ::2], np.s_[-1, ..., :0:-1], np.s_[...], np.s_[1:, -2]])
def test_indexing_is_numpys(executor, index):
    values = floats(3, 4, 5)
    (result,) = executor.run(feed={"x": values}, fetch_list=[fluid.data("x", [None, 4, 5])[index]])
    np.testing.assert_array_equal(result, values[index], strict=True)


def test_a_variable_of_another_program_is_refused():
    x = fluid.data("x", [2])
    with fluid.program_guard(fluid.Program()), pytest.raises(ValueError, match="another program_guard"):
        layers.relu(x)


def test_ops_remember_their_line_and_scope_and_pass_them_to_their_gradients():
    with fluid.name_scope("outer"):
        for _ in range(2):
            with fluid.name_scope("inner"):
                loss = layers.mean(source("x", [3]))
    fluid.backward.append_backward(loss)
    first, second, _, gradient = fluid.default_main_program().global_block().ops
    assert [op.attr("op_namescope") for op in (first, gradient)] == ["/outer/inner/", "/outer/inner_1/"]
    assert '"test_building.py"' in second.attr("op_callstack")[0]
    assert gradient.attr("op_callstack") == second.attr("op_callstack")


def test_a_clone_is_independent():
    layers.dropout(layers.fc(fluid.data("x", [None, 4]), 2), 0.5)
    main = fluid.default_main_program()
    before = str(main)
    clone = main.clone(for_test=True)
    with fluid.program_guard(clone):
        layers.relu(clone.global_block().var("x"))
    assert str(main) == before
    assert [op.attr("is_test") for op in clone.global_block().ops if op.type == "dropout"] == [True]
    assert all(variable.block.program is clone for variable in clone.list_vars())


def test_gradients_have_paddles_names_and_roles():
    x = layers.create_parameter([3], "float32", "w")
    pairs = fluid.backward.append_backward(layers.mean(x * x))
    ops = fluid.default_main_program().global_block().ops
    assert [(p.name, g.name) for p, g in pairs] == [("w", "w@GRAD")]
    assert [op.attr("op_role") for op in ops] == [0, 256, 257, 1, 1, 1]
    assert sorted(ops[-1].input("X")) == ["w@GRAD@RENAME@block0@0", "w@GRAD@RENAME@block0@1"]
    assert ops[-1].attr("op_role_var") == ["w", "w@GRAD"]


def test_gradients_of_several_targets_with_seeds_and_stops(executor):
    x, unused, seed = source("x", [3]), source("unused", [3]), fluid.data("seed", [3])
    hidden, stopped = x * x, layers.exp(x)
    stopped.stop_gradient = True
    found = fluid.gradients([hidden * stopped, x * 5], [x, hidden, unused], [seed, None])
    again = fluid.gradients(hidden, x)
    a, b = floats(3), floats(3, seed=1)
    results = executor.run(feed={"x": a, "seed": b}, fetch_list=found[:2] + again)
    assert found[2] is None
    np.testing.assert_allclose(results, [2 * a * np.exp(a) * b + 5, np.exp(a) * b, 2 * a], rtol=1e-5)


def test_an_overwritten_variable_is_two_values(executor):
    x = source("x", [3])
    y = x * 2
    first = layers.mean(y)
    layers.assign(x * 30, y)
    (gradient,) = fluid.gradients(first + layers.mean(y), x)
    np.testing.assert_allclose(executor.run(feed={"x": floats(3)}, fetch_list=[gradient])[0], [32 / 3] * 3, rtol=1e-6)


def test_a_gradient_that_would_read_an_overwritten_value_is_refused():
    x = source("x", [3])
    y = x * 2
    loss = layers.mean(layers.square(y))
    layers.assign(x, y)
    with pytest.raises(scull.Error, match=r"\(square\).*tmp_0.*overwritten"):
        fluid.gradients(loss, x)


def test_a_missing_rule_names_the_op_and_its_line_and_changes_nothing():
    loss = layers.reduce_prod(layers.fc(fluid.data("x", [None, 4]), 2))
    before = str(fluid.default_main_program())
    with pytest.raises(scull.Error, match=r"(?s)\(reduce_prod\).*no gradient.*stop_gradient.*test_building.py"):
        fluid.optimizer.SGD(1).minimize(loss)
    assert str(fluid.default_main_program()) == before


def test_an_exported_model_can_be_trained_further(executor):
    main, startup, loss, feed = fluid_scripts.build(fluid, "embed_cnn")
    executor.run(startup)
    fluid.io.save_inference_model("model", list(feed), [loss], executor, main)
    table = "embedding_0.w_0"
    expected = executor.run(main, feed, [table + "@GRAD"])[0]

    program, _, (loaded_loss,) = fluid.io.load_inference_model("model", executor)
    for op in program.global_block().ops:
        op._outputs.pop("XShape", None)  # As newer exports leave it out.
    fluid.backward.append_backward(loaded_loss, [table])
    np.testing.assert_allclose(executor.run(program, feed, [table + "@GRAD"])[0], expected, rtol=1e-5)
