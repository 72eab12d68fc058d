"""Measures of a model's answers, which have no gradient."""

from __future__ import annotations

from .._layer import Layer
from .._variable import Variable
from ._creation import create_global_var
from ._math import topk
from ._tensor import reshape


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


def auc(
    input: Variable,
    label: Variable,
    curve: str = "ROC",
    num_thresholds: int = 4095,
    topk: int = 1,
    slide_steps: int = 1,
) -> tuple[Variable, Variable, list[Variable]]:
    """The area under the ROC curve over all steps, that over the last `slide_steps`, and their four histograms."""
    layer = Layer("auc")
    areas, histograms = [], []
    for steps in (slide_steps, 0):
        shape = [(1 + steps) * (num_thresholds + 1) + 1] if steps else [1, num_thresholds + 1]
        positives, negatives = (create_global_var(shape, 0, "int64", persistable=True) for _ in range(2))
        areas.append(layer.temporary(stop_gradient=True))
        layer.block.append_op(
            "auc",
            {"Predict": input, "Label": label, "StatPos": positives, "StatNeg": negatives},
            {"AUC": areas[-1], "StatPosOut": positives, "StatNegOut": negatives},
            {"curve": curve, "num_thresholds": num_thresholds, "slide_steps": steps},
        )
        histograms += [positives, negatives]
    return areas[1], areas[0], histograms


def ctc_greedy_decoder(
    input: Variable, blank: int, input_length: Variable | None = None, padding_value: int = 0, name: str | None = None
) -> Variable | tuple[Variable, Variable]:
    """The likeliest class of each frame, without repeats and blanks. With `input_length`, also the new lengths."""
    layer, likeliest = Layer("ctc_greedy_decoder", name), topk(input, 1)[1]
    attrs = {"blank": blank, "merge_repeated": True, "padding_value": padding_value}
    # Only the kernel knows how many labels are left, so no rule declares the results.
    labels, lengths = (
        layer.temporary(shape=shape, dtype="int64", stop_gradient=True)
        for shape in ([-1, 1] if input_length is None else input.shape[:2], [input.shape[0], 1])
    )
    if input_length is None:
        labels.lod_level = 1
        layer.block.append_op("ctc_align", {"Input": likeliest}, {"Output": labels}, attrs)
        return labels
    inputs = {"Input": reshape(likeliest, [0, 0]), "InputLength": input_length}
    layer.block.append_op("ctc_align", inputs, {"Output": labels, "OutputLength": lengths}, attrs)
    return labels, lengths
