"""What scripts use around their layers: LayerHelper, metrics, Print and the modules within layers."""

import numpy as np
import pytest
from scull import fluid
from scull.fluid.layer_helper import LayerHelper
from scull.fluid.layers import ops
from scull.fluid.layers.learning_rate_scheduler import _decay_step_counter


def test_a_layer_of_ones_own(executor):
    def dense(input, size, param_attr=None, bias_attr=None, act=None, name=None):
        helper = LayerHelper("dense", **locals())
        weights = helper.create_parameter(helper.param_attr, [helper.input().shape[1], size], helper.input_dtype())
        out = helper.create_variable_for_type_inference(helper.input_dtype())
        helper.append_op(type="mul", inputs={"X": input, "Y": weights}, outputs={"Out": out})
        return helper.append_activation(helper.append_bias_op(out))

    out = dense(fluid.data("x", [-1, 2]), 3, fluid.initializer.Constant(2), fluid.initializer.Constant(-1), "relu")
    executor.run(fluid.default_startup_program())
    assert executor.run(feed={"x": [[1, 2], [-1, 1]]}, fetch_list=[out])[0].tolist() == [[5] * 3, [0] * 3]
    assert [each.name for each in fluid.default_main_program().all_parameters()] == ["dense_0.w_0", "dense_0.b_0"]


def test_a_schedule_of_ones_own(executor):
    rate = ops.exp(-_decay_step_counter())
    executor.run(fluid.default_startup_program())
    assert [executor.run(fetch_list=[rate])[0].item() for _ in range(2)] == pytest.approx([1, np.exp(-1)])
    assert fluid.layers.nn.fc is fluid.layers.fc


def test_print_shows_a_value_and_its_gradient_though_nothing_fetches_them(executor, capsys):
    x = fluid.data("x", [3])
    x.stop_gradient = False
    loss = fluid.layers.reduce_sum(fluid.layers.Print(x, first_n=1, message="look", summarize=2) * 5)
    fluid.backward.append_backward(loss)
    for _ in range(2):
        assert [value.tolist() for value in executor.run(feed={"x": [1, 2, 3]}, fetch_list=[loss])] == [[30]]
    said = capsys.readouterr().out
    assert said.startswith("Variable: x\n  - message: look\n  - shape: [3]\n  - dtype: float32\n  - data: [1. 2.]\n")
    assert said.endswith("  - data: [5. 5.]\n") and said.count("Variable") == 2


def test_metrics():
    both = fluid.metrics.CompositeMetric()
    both.add_metric(fluid.metrics.Precision())
    both.add_metric(fluid.metrics.Recall())
    both.update(np.array([[0.1], [0.7], [0.8], [0.9], [0.2], [0.3]]), np.array([[0], [1], [0], [1], [1], [1]]))
    assert both.eval() == [2 / 3, 1 / 2]

    accuracy = fluid.metrics.Accuracy()
    accuracy.update(np.float32([1]), 1)
    accuracy.update(0.5, 3)
    assert accuracy.eval() == 0.625
    accuracy.reset()
    with pytest.raises(ValueError, match="no data"):
        accuracy.eval()

    auc, chances = fluid.metrics.Auc("auc"), np.array([0.1, 0.4, 0.35, 0.8])
    auc.update(np.stack([1 - chances, chances], 1), np.array([[0], [0], [1], [1]]))
    assert auc.eval() == 0.75

    chunks, distance = fluid.metrics.ChunkEvaluator(), fluid.metrics.EditDistance("distance")
    chunks.update(4, 8, 2)
    distance.update(np.array([[0], [3]]), 2)
    assert chunks.eval() == (0.5, 0.25, 1 / 3) and distance.eval() == (1.5, 0.5)
