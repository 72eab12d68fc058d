"""Losses."""

from __future__ import annotations

from typing import Any

from ..._unsupported import refuse
from .._layer import Layer, constant
from .._variable import Variable
from ._creation import zeros
from ._math import matmul, reduce_mean, reduce_sum
from ._sequence import sequence_pad
from ._tensor import one_hot, reshape, transpose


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


def kldiv_loss(x: Variable, target: Variable, reduction: str = "mean", name: str | None = None) -> Variable:
    return Layer("kldiv_loss", name).ops("kldiv_loss", {"X": x, "Target": target}, "Loss", reduction=reduction)[0]


def dice_loss(input: Variable, label: Variable, epsilon: float = 1e-05, name: str | None = None) -> Variable:
    wanted, axes = one_hot(label, input.shape[-1]), list(range(1, len(input.shape)))
    both = reduce_sum(input, axes) + reduce_sum(wanted, axes)
    return reduce_mean(1 - reduce_sum(input * wanted, axes) * 2 / (both + epsilon))


def warpctc(
    input: Variable,
    label: Variable,
    blank: int = 0,
    norm_by_times: bool = False,
    input_length: Variable | None = None,
    label_length: Variable | None = None,
) -> Variable:
    """Of scores before a softmax: sequences, or with the lengths [frames, items, classes] and padded labels."""
    layer = Layer("warpctc")
    if input_length is None or label_length is None:
        frames, input_length = sequence_pad(input, zeros([1], input.dtype))
        labels, label_length = sequence_pad(label, zeros([1], label.dtype))
        input, label = transpose(frames, [1, 0, 2]), reshape(labels, [0, -1])
    inputs = {"Logits": input, "Label": label, "LogitsLength": input_length, "LabelLength": label_length}
    slopes, loss = layer.ops("warpctc", inputs, "WarpCTCGrad Loss", blank=blank, norm_by_times=norm_by_times)
    constant(slopes)
    return loss


def npair_loss(anchor: Variable, positive: Variable, labels: Variable, l2_reg: float = 0.002) -> Variable:
    """Draws each anchor to the positives that have its label."""
    column = reshape(labels, [-1, 1]).astype("float32")
    alike = (column - transpose(column, [1, 0]) == 0).astype(anchor.dtype)
    wanted = alike / reduce_sum(alike, 1, keep_dim=True)
    entropy = softmax_with_cross_entropy(matmul(anchor, positive, transpose_y=True), wanted, soft_label=True)
    squares = reduce_mean(reduce_sum(anchor * anchor + positive * positive, 1))
    loss: Variable = reduce_mean(reduce_sum(wanted * entropy, 0)) + squares * (l2_reg / 4)
    return loss


def hsigmoid(
    input: Variable,
    label: Variable,
    num_classes: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
    path_table: None = None,
    path_code: None = None,
    is_custom: bool = False,
    is_sparse: bool = False,
) -> Variable:
    refuse("hsigmoid", "use the default tree", path_table=path_table, path_code=path_code, is_custom=is_custom)
    layer = Layer("hierarchical_sigmoid", name)
    weights = layer.parameter(param_attr, [num_classes - 1, input.shape[1]], input.dtype)
    inputs = {
        "X": input,
        "W": weights,
        "Label": label,
        "Bias": layer.bias(bias_attr, [num_classes - 1, 1], input.dtype),
    }
    return layer.ops(layer.kind, inputs, "Out PreOut W_Out", num_classes=num_classes, is_sparse=False)[0]
