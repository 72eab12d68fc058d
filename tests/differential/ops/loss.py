"""Losses and metrics."""

from __future__ import annotations

import numpy as np

from ..case import Case
from ..draw import Array, f32, i64
from ..generators import ops, trap


def differentiate(c: Case, *sources: Array) -> None:
    if c.wants_gradient:
        c.grad(wrt=list(sources))


def chances(c: Case, shape: list[int], dtype: str, axis: int = -1) -> Array:
    weights = c.tensor(shape, dtype, 0.1, 1)
    return np.array(weights / weights.sum(axis, keepdims=True))


@ops("softmax_with_cross_entropy+")
def softmax_with_cross_entropy(c: Case) -> None:
    shape, dtype, soft = c.shape(1, 4), c.dtype(), c.flag(0.3)
    axis, use_softmax = c.axis(len(shape)), c.old or c.flag(0.7)
    scores = c.tensor(shape, dtype) if use_softmax else chances(c, shape, dtype, axis)
    samples = [1 if index == axis % len(shape) else size for index, size in enumerate(shape)]
    hard = c.tensor(samples, "int64" if c.old else c.pick("int64", "int32", "uint8"), 0, shape[axis] - 1)
    label = chances(c, shape, dtype, axis) if soft else hard
    attrs = {"soft_label": soft, "axis": axis, "use_softmax": use_softmax, "ignore_index": c.maybe(c.integer(0, 2))}
    c.op(c.type, out="Loss Softmax", Logits=scores, Label=label, **attrs)
    differentiate(c, scores)


@ops("cross_entropy+ cross_entropy2+")
def cross_entropy(c: Case) -> None:
    shape, dtype, soft = c.shape(2, 4), c.dtype(), c.type == "cross_entropy" and c.flag(0.3)
    scores = chances(c, shape, dtype)
    if c.flag(0.3):
        c.lod(scores, [0, c.integer(0, shape[0]), shape[0]])
    hard = c.tensor(shape[:-1] + c.pick([1], [1], []), "int64", 0, shape[-1] - 1)
    label = chances(c, shape, dtype) if soft else hard
    c.op(out="Y MatchX", X=scores, Label=label, soft_label=soft, ignore_index=c.maybe(c.integer(0, 2)))
    differentiate(c, scores)


@ops("hierarchical_sigmoid+")
def hierarchical_sigmoid(c: Case) -> None:
    x, classes = c.tensor(c.shape(2, 2), c.dtype()), c.integer(2, 9)
    weights, bias = c.tensor([classes - 1, x.shape[1]], x.dtype), c.maybe(c.tensor([classes - 1, 1], x.dtype))
    label = c.tensor([len(x), 1], "int64", 0, classes - 1)
    c.op(X=x, W=weights, Bias=bias, Label=label, num_classes=classes)
    differentiate(c, x, weights, *([] if bias is None else [bias]))


@ops("yolov3_loss+")
def yolov3_loss(c: Case) -> None:
    x = c.tensor([2, 16, 3, 3], c.dtype(), -1, 1)
    truths = c.tensor([2, 3, 4], x.dtype, 0.125, 0.875)
    truths[:, :, 0] = (np.arange(3) + truths[:, :, 0]) / 3  # Of two boxes in one cell, Paddle's gradient drops one.
    truths[1, 1] = 0  # Padding.
    labels, scores = c.tensor([2, 3], "int32", 0, 2), c.maybe(c.tensor([2, 3], x.dtype, 0.1, 1))
    grid = {"anchors": [7, 9, 11, 19, 17, 10], "anchor_mask": c.pick([0, 1], [2, 0]), "downsample_ratio": 8}
    attrs = {"class_num": 3, "ignore_thresh": c.pick(0.3, 0.7), "use_label_smooth": c.flag()}
    c.op(out="Loss", X=x, GTBox=truths, GTLabel=labels, GTScore=scores, **grid, **attrs)
    differentiate(c, x)


@ops("log_loss+")
def log_loss(c: Case) -> None:
    predicted = c.tensor([c.integer(1, 9), 1], "float32", 0, 1)
    c.op(out="Loss", Predicted=predicted, Labels=c.tensor(predicted.shape, "float32", 0, 1), epsilon=c.real(1e-4, 0.1))
    differentiate(c, predicted)


@ops("bce_loss+")
def bce_loss(c: Case) -> None:
    x = c.tensor(c.shape(), c.dtype(), 0, 1)
    c.op(X=x, Label=c.tensor(x.shape, x.dtype, 0, 1))
    differentiate(c, x)


@ops("sigmoid_cross_entropy_with_logits+")
def sigmoid_cross_entropy(c: Case) -> None:
    x = c.tensor(c.shape(), c.dtype(), -8, 8)
    label = c.tensor(x.shape, x.dtype, 0, 1) if c.flag() else c.tensor(x.shape, "int32", -1, 1).astype(x.dtype)
    if c.release == "3.3":  # Its gradient is wrong at exactly 0.
        x[x == 0] = 0.25
    if not c.old and (label == -1).all():  # Paddle would normalise by a count of 0, where 1.8 and scull give 0.
        label.flat[0] = 0
    weights = c.maybe(c.tensor(x.shape, x.dtype, 0.5, 3), 0 if c.old else 0.5)
    c.strip_defaults = c.flag()
    c.op(X=x, Label=label, pos_weight=weights, normalize=c.maybe(True), ignore_index=c.maybe(-1))
    differentiate(c, x)


@ops("huber_loss+")
def huber_loss(c: Case) -> None:
    x = c.tensor(c.shape(), c.dtype())
    c.op(out="Out Residual", X=x, Y=c.tensor(x.shape, x.dtype), delta=c.real(0.5, 4))


@ops("smooth_l1_loss+")
def smooth_l1_loss(c: Case) -> None:
    shape = c.shape(2, 4)
    x, y = c.tensor(shape, low=-1, high=1), c.tensor(shape, low=-1, high=1)
    weights = {slot: c.tensor(shape, low=0, high=2) for slot in ("InsideWeight", "OutsideWeight")[c.pick(0, 0, 1, 2) :]}
    c.op(c.type, out="Out Diff", X=x, Y=y, sigma=c.maybe(c.real(0.5, 3)), **weights)
    differentiate(c, *c.pick([x], [x, y]))


@ops("nll_loss+")
def nll_loss(c: Case) -> None:
    x = c.tensor(c.integers(c.pick(2, 4), 1, 4), c.dtype())
    label = c.tensor([len(x), *x.shape[2:]], "int64", 0, x.shape[1] - 1)
    attrs = {"reduction": c.pick("mean", "sum", "none"), "ignore_index": c.maybe(c.integer(0, 2))}
    c.op(
        c.type,
        out="Out Total_weight",
        X=x,
        Label=label,
        Weight=c.maybe(c.tensor([x.shape[1]], x.dtype, 0.5, 2)),
        **attrs,
    )
    differentiate(c, x)


@ops("label_smooth+")
def label_smooth(c: Case) -> None:
    x = c.tensor(c.shape(2, 3), c.dtype(), 0, 1)
    c.op(X=x, PriorDist=c.maybe(c.tensor([1, x.shape[-1]], x.dtype, 0, 1)), epsilon=c.maybe(c.real(0, 1), 0.9))
    differentiate(c, x)


@ops("cos_sim+")
def cos_sim(c: Case) -> None:
    shape = [c.integer(1, 4), *c.integers(c.integer(1, 2), 2, 5)]
    c.op(out="Out XNorm YNorm", X=c.tensor(shape), Y=c.tensor([c.pick(1, shape[0]), *shape[1:]]))


@ops("auc")
def auc(c: Case) -> None:
    samples, thresholds, window = c.integer(1, 12), c.integer(1, 9), c.pick(0, 0, 1, 2)
    c.steps = c.integer(1, 4)
    shape = [(window + 1) * (thresholds + 1) + 1] if window else [1, thresholds + 1]
    weight = c.maybe(f32([[c.integer(0, 1)]]), 0 if c.old else 0.5)
    unwritten = weight is not None and not weight.any() and not window  # Paddle leaves the area as garbage.
    counts = {slot: c.tensor(shape, "int64", 0, 0 if window else 3) for slot in ("StatPos", "StatNeg")}
    c.op(
        c.type,
        out="-" * unwritten + "AUC StatPosOut=StatPos StatNegOut=StatNeg",
        Predict=c.tensor([samples, c.integer(1, 2)], "float32", 0, 1),
        Label=c.tensor([samples, 1], "int64", 0, 1),
        InsTagWeight=weight,
        num_thresholds=thresholds,
        slide_steps=window,
        **counts,
    )


@trap("softmax_with_cross_entropy")
def stops_at_about_64(c: Case) -> None:
    c.op(out="Loss", Logits=f32([[0, 1000], [0, 1]]), Label=i64([[0], [0]]))


@trap("softmax_with_cross_entropy")
def gives_ignored_rows_a_gradient_only_in_paddle_1(c: Case) -> None:
    # Paddle 1.8 also changes the element 100 before the ignored row, so that must exist, and is not compared.
    c.op(out="Loss -Softmax", Logits=c.tensor([51, 2]), Label=i64([[0]] * 50 + [[-100]]))
    (gradient,) = c.grad()
    c.compared.remove(gradient.name)
    c.op("slice", Input=gradient, axes=[0], starts=[49], ends=[51])


@trap("cross_entropy2")
def gives_1e20_for_a_probability_of_zero(c: Case) -> None:
    c.relative = True
    c.op(out="Y", X=f32([[0, 1], [0.5, 0.5]]), Label=i64([[0], [0]]))


@trap("log_loss")
def adds_epsilon_inside_both_logarithms(c: Case) -> None:
    predicted = f32([[0], [1]])
    c.op(out="Loss", Predicted=predicted, Labels=f32([[1], [0]]), epsilon=0.125)
    c.grad(wrt=predicted)


@trap("bce_loss", releases="2.6 3.3")
def stops_its_logarithms_at_minus_100(c: Case) -> None:
    c.op(X=f32([0, 1]), Label=f32([1, 0]))
