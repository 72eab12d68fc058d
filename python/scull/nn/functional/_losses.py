"""Losses. `reduction` is "mean", "sum" or "none"."""

from __future__ import annotations

from ... import _tensor
from ..._unsupported import refuse
from ...fluid import layers
from ...fluid._layer import constant
from ...fluid._variable import Variable
from ...fluid.layers import log_loss, softmax_with_cross_entropy, square_error_cost
from ...static._building import op, ops
from ._activations import log_sigmoid

__all__ = ["log_loss", "softmax_with_cross_entropy", "square_error_cost"]


def _reduced(losses: Variable, reduction: str, weight: Variable | None = None) -> Variable:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"the reduction is {reduction!r}; use mean, sum or none")
    losses = losses if weight is None else _tensor.multiply(losses, weight)
    return losses if reduction == "none" else _tensor.sum(losses) if reduction == "sum" else _tensor.mean(losses)


def mse_loss(input: Variable, label: Variable, reduction: str = "mean", name: str | None = None) -> Variable:
    return _reduced(_tensor.square(_tensor.subtract(input, label)), reduction)


def l1_loss(input: Variable, label: Variable, reduction: str = "mean", name: str | None = None) -> Variable:
    return _reduced(_tensor.abs(_tensor.subtract(input, label)), reduction)


def smooth_l1_loss(
    input: Variable, label: Variable, reduction: str = "mean", delta: float = 1.0, name: str | None = None
) -> Variable:
    return _reduced(layers.huber_loss(input, label, delta), reduction)


def binary_cross_entropy(
    input: Variable, label: Variable, weight: Variable | None = None, reduction: str = "mean", name: str | None = None
) -> Variable:
    return _reduced(op("bce_loss", {"X": input, "Label": label}, name), reduction, weight)


def binary_cross_entropy_with_logits(
    logit: Variable,
    label: Variable,
    weight: Variable | None = None,
    reduction: str = "mean",
    pos_weight: Variable | None = None,
    name: str | None = None,
) -> Variable:
    if pos_weight is None:
        return _reduced(layers.sigmoid_cross_entropy_with_logits(logit, label), reduction, weight)
    return _reduced(-(label * pos_weight * log_sigmoid(logit) + (1 - label) * log_sigmoid(-logit)), reduction, weight)


def kl_div(input: Variable, label: Variable, reduction: str = "mean", name: str | None = None) -> Variable:
    """Of logarithms of probabilities, against probabilities. "batchmean" divides the sum by the rows."""
    losses = label * (_tensor.log(_tensor.clip(label, 1e-37)) - input)
    if reduction == "batchmean":
        return _tensor.mean(_tensor.sum(_tensor.reshape(losses, [0, -1]), 1))
    return _reduced(losses, reduction)


def nll_loss(
    input: Variable,
    label: Variable,
    weight: Variable | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    name: str | None = None,
) -> Variable:
    inputs = {"X": input, "Label": label, "Weight": weight}
    loss, total = ops("nll_loss", inputs, "Out Total_weight", name, ignore_index=ignore_index, reduction=reduction)
    constant(total)
    return loss


def cross_entropy(
    input: Variable,
    label: Variable,
    weight: Variable | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
) -> Variable:
    """Of logits. Labels are classes, with or without the axis, or with `soft_label` probabilities."""
    lacks_axis = len(label.shape) < len(input.shape)
    label = _tensor.unsqueeze(label, axis) if lacks_axis else label
    if label_smoothing:
        refuse("cross_entropy with label_smoothing", axis=axis not in (-1, len(input.shape) - 1))
        wanted = label if soft_label else layers.one_hot(label, input.shape[-1])
        label, soft_label = layers.label_smooth(wanted, epsilon=label_smoothing), True
    refuse("cross_entropy with soft labels", weight=weight if soft_label else None)
    attrs = {"soft_label": soft_label, "ignore_index": ignore_index, "axis": axis, "use_softmax": use_softmax}
    losses = ops("softmax_with_cross_entropy", {"Logits": input, "Label": label}, "Softmax Loss", name, **attrs)[1]
    if not soft_label:
        counts = _tensor.not_equal(label, _tensor.full_like(label, ignore_index))
        shares = _tensor.cast(counts, input.dtype)
        if weight is not None:
            classes = _tensor.flatten(label * _tensor.cast(counts, label.dtype))
            shares = shares * _tensor.reshape(_tensor.gather(weight, classes), _tensor.shape(label))
            losses = losses * shares
        if reduction == "mean":
            total = constant(_tensor.sum(shares))
            return _tensor.divide(_tensor.sum(losses), _tensor.where(total > 0, total, 1))
    return _reduced(_tensor.squeeze(losses, axis) if lacks_axis else losses, reduction)


def ctc_loss(
    log_probs: Variable,
    labels: Variable,
    input_lengths: Variable,
    label_lengths: Variable,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
) -> Variable:
    """Of scores of [frames, items, classes], before a softmax. The mean is that of each item's loss for a label."""
    losses = _tensor.squeeze(layers.warpctc(log_probs, labels, blank, norm_by_times, input_lengths, label_lengths), -1)
    return _reduced(losses / label_lengths if reduction == "mean" else losses, reduction)
