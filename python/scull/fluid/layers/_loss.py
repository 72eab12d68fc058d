"""Losses and accuracy."""

from __future__ import annotations

from typing import Any

from .._layer import Layer
from .._variable import Variable
from ._math import reduce_mean, topk


def cross_entropy(input: Variable, label: Variable, soft_label: bool = False, ignore_index: int = -100) -> Variable:
    """Of probabilities, for each row."""
    inputs = {"X": input, "Label": label}
    if soft_label:
        return Layer("cross_entropy").ops("cross_entropy", inputs, "Y", soft_label=True, ignore_index=ignore_index)[0]
    return Layer("cross_entropy2").ops("cross_entropy2", inputs, "Y XShape MatchX", ignore_index=ignore_index)[0]


def softmax_with_cross_entropy(
    logits: Variable,
    label: Variable,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Any:
    """The loss of each row, and with `return_softmax` the probabilities too."""
    layer = Layer("softmax_with_cross_entropy")
    attrs = {"soft_label": soft_label, "ignore_index": ignore_index, "numeric_stable_mode": numeric_stable_mode}
    softmax, loss = layer.ops(layer.kind, {"Logits": logits, "Label": label}, "Softmax Loss", axis=axis, **attrs)
    return (loss, softmax) if return_softmax else loss


def sigmoid_cross_entropy_with_logits(
    x: Variable, label: Variable, ignore_index: int = -100, name: str | None = None, normalize: bool = False
) -> Variable:
    layer = Layer("sigmoid_cross_entropy_with_logits", name)
    return layer.op(layer.kind, {"X": x, "Label": label}, ignore_index=ignore_index, normalize=normalize)


def square_error_cost(input: Variable, label: Variable) -> Variable:
    layer = Layer("square_error_cost")
    return layer.op("square", {"X": layer.op("elementwise_sub", {"X": input, "Y": label})})


def mse_loss(input: Variable, label: Variable) -> Variable:
    return reduce_mean(square_error_cost(input, label))


def log_loss(input: Variable, label: Variable, epsilon: float = 0.0001, name: str | None = None) -> Variable:
    inputs = {"Predicted": input, "Labels": label}
    return Layer("log_loss", name).ops("log_loss", inputs, "Loss", epsilon=float(epsilon))[0]


def huber_loss(input: Variable, label: Variable, delta: float) -> Variable:
    return Layer("huber_loss").ops("huber_loss", {"X": input, "Y": label}, "Residual Out", delta=float(delta))[1]


def smooth_l1(
    x: Variable,
    y: Variable,
    inside_weight: Variable | None = None,
    outside_weight: Variable | None = None,
    sigma: float | None = None,
) -> Variable:
    inputs = {"X": x, "Y": y, "InsideWeight": inside_weight, "OutsideWeight": outside_weight}
    layer = Layer("smooth_l1_loss")
    return layer.ops(layer.kind, inputs, "Diff Out", sigma=1.0 if sigma is None else float(sigma))[1]


def cos_sim(X: Variable, Y: Variable) -> Variable:
    return Layer("cos_sim").ops("cos_sim", {"X": X, "Y": Y}, "Out XNorm YNorm")[0]


def label_smooth(
    label: Variable,
    prior_dist: Variable | None = None,
    epsilon: float = 0.1,
    dtype: Any = "float32",
    name: str | None = None,
) -> Variable:
    label.stop_gradient = True
    return Layer("label_smooth", name).op("label_smooth", {"X": label, "PriorDist": prior_dist}, epsilon=float(epsilon))


def accuracy(
    input: Variable, label: Variable, k: int = 1, correct: Variable | None = None, total: Variable | None = None
) -> Variable:
    """The share of rows whose label is among the `k` likeliest."""
    layer = Layer("accuracy")
    values, places = topk(input, k)
    outputs = {
        "Accuracy": layer.temporary(),
        "Correct": correct or layer.temporary(),
        "Total": total or layer.temporary(),
    }
    layer.block.append_op("accuracy", {"Out": values, "Indices": places, "Label": label}, outputs)
    return outputs["Accuracy"]
