"""Layers on LoD tensors, whose rows are grouped into sequences."""

from __future__ import annotations

from typing import Any, Sequence

from .._layer import Layer, apply, constant, require_variable
from .._variable import Variable


def sequence_conv(
    input: Variable,
    num_filters: int,
    filter_size: int = 3,
    filter_stride: int = 1,
    padding: bool = True,
    padding_start: int | None = None,
    bias_attr: Any = None,
    param_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Variable:
    layer = Layer("sequence_conv", name)
    width = require_variable("sequence_conv", input).shape[-1]
    filters = layer.parameter(param_attr, [filter_size * width, num_filters], input.dtype)
    start = -(filter_size // 2) if padding_start is None else padding_start
    context = {"contextStride": filter_stride, "contextStart": start, "contextLength": filter_size}
    out = layer.op("sequence_conv", {"X": input, "Filter": filters}, **context)
    return layer.activate(layer.add_bias(out, bias_attr, 1), act)


def sequence_pool(input: Variable, pool_type: str, is_test: bool = False, pad_value: float = 0.0) -> Variable:
    """`pool_type` is average, sum, sqrt, max, first or last."""
    attrs = {"pooltype": pool_type.upper(), "is_test": is_test, "pad_value": float(pad_value)}
    out, places = Layer("sequence_pool").ops("sequence_pool", {"X": input}, "Out MaxIndex", **attrs)
    constant(places)
    return out


def sequence_first_step(input: Variable) -> Variable:
    return sequence_pool(input, "first")


def sequence_last_step(input: Variable) -> Variable:
    return sequence_pool(input, "last")


def sequence_softmax(input: Variable, use_cudnn: bool = False, name: str | None = None) -> Variable:
    return apply("sequence_softmax", input, name)


def sequence_expand(x: Variable, y: Variable, ref_level: int = -1, name: str | None = None) -> Variable:
    return Layer("sequence_expand", name).op("sequence_expand", {"X": x, "Y": y}, ref_level=ref_level)


def sequence_expand_as(x: Variable, y: Variable, name: str | None = None) -> Variable:
    return Layer("sequence_expand_as", name).op("sequence_expand_as", {"X": x, "Y": y})


def sequence_concat(input: Sequence[Variable], name: str | None = None) -> Variable:
    return Layer("sequence_concat", name).op("sequence_concat", {"X": input})


def sequence_reverse(x: Variable, name: str | None = None) -> Variable:
    return Layer("sequence_reverse", name).ops("sequence_reverse", {"X": x}, "Y")[0]


def sequence_reshape(input: Variable, new_dim: int) -> Variable:
    return apply("sequence_reshape", input, new_dim=new_dim)


def sequence_pad(
    x: Variable, pad_value: Variable, maxlen: int | None = None, name: str | None = None
) -> tuple[Variable, Variable]:
    """The sequences side by side, and their lengths."""
    inputs = {"X": x, "PadValue": constant(pad_value)}
    layer = Layer("sequence_pad", name)
    out, lengths = layer.ops("sequence_pad", inputs, "Out Length", padded_length=-1 if maxlen is None else maxlen)
    return out, constant(lengths)


def sequence_unpad(x: Variable, length: Variable, name: str | None = None) -> Variable:
    return Layer("sequence_unpad", name).op("sequence_unpad", {"X": x, "Length": constant(length)})


def lod_reset(x: Variable, y: Variable | None = None, target_lod: Sequence[int] | None = None) -> Variable:
    if y is None and target_lod is None:
        raise ValueError("lod_reset needs y or target_lod")
    return Layer("lod_reset").op("lod_reset", {"X": x, "Y": y}, target_lod=target_lod if y is None else None)


def lod_append(x: Variable, level: Variable | Sequence[int]) -> Variable:
    """`x` with one more level of sequences, the innermost, given by its offsets."""
    tensor, offsets = (level, None) if isinstance(level, Variable) else (None, level)
    return Layer("lod_append").op("lod_reset", {"X": x, "Y": tensor}, target_lod=offsets, append=True)


def linear_chain_crf(
    input: Variable, label: Variable, param_attr: Any = None, length: Variable | None = None
) -> Variable:
    """The negative log-likelihood of each sequence."""
    layer = Layer("linear_chain_crf")
    tags = require_variable("linear_chain_crf", input).shape[-1]
    transition = layer.parameter(param_attr, [tags + 2, tags], input.dtype)
    inputs = {"Emission": input, "Transition": transition, "Label": label, "Length": length}
    return layer.ops(layer.kind, inputs, "Alpha EmissionExps TransitionExps LogLikelihood")[-1]


def crf_decoding(
    input: Variable, param_attr: Any, label: Variable | None = None, length: Variable | None = None
) -> Variable:
    """The likeliest tags, by the transitions that `param_attr` names; with a label, whether each is right."""
    layer = Layer("crf_decoding")
    inputs = {"Emission": input, "Transition": layer.block.var(param_attr.name), "Label": label, "Length": length}
    return layer.ops("crf_decoding", inputs, "ViterbiPath")[0]
