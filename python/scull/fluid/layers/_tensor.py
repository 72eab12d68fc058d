"""Layers that move elements."""

from __future__ import annotations

from typing import Any, Sequence

from .._layer import Layer, apply, constant
from .._variable import Variable, as_list
from ..core import _element_type
from ._creation import Sizes, split_sizes


def _reshaping(layer: Layer, inputs: dict[str, Any], /, **attrs: Any) -> Variable:
    op_type = layer.kind if layer.kind.endswith("2") else layer.kind + "2"
    return layer.ops(op_type, inputs, "Out XShape", **attrs)[0]


def reshape(
    x: Variable,
    shape: Sizes,
    actual_shape: Variable | None = None,
    act: str | None = None,
    inplace: bool = False,
    name: str | None = None,
) -> Variable:
    """A size of 0 keeps that of `x`, and -1 takes the rest. The result is a new variable, and never a copy."""
    layer = Layer("reshape2", name)
    inputs, sizes = split_sizes(layer, shape, "Shape", "ShapeTensor")
    return layer.activate(_reshaping(layer, {"X": x, "Shape": actual_shape, **inputs}, shape=sizes), act)


def transpose(x: Variable, perm: Sequence[int], name: str | None = None) -> Variable:
    return _reshaping(Layer("transpose", name), {"X": x}, axis=perm)


def squeeze(input: Variable, axes: Sequence[int], name: str | None = None) -> Variable:
    return _reshaping(Layer("squeeze", name), {"X": input}, axes=as_list(axes))


def unsqueeze(input: Variable, axes: int | Sequence[int], name: str | None = None) -> Variable:
    return _reshaping(Layer("unsqueeze", name), {"X": input}, axes=as_list(axes))


def flatten(x: Variable, axis: int = 1, name: str | None = None) -> Variable:
    return _reshaping(Layer("flatten", name), {"X": x}, axis=axis)


def concat(input: Sequence[Variable], axis: int = 0, name: str | None = None) -> Variable:
    return Layer("concat", name).op("concat", {"X": input}, axis=axis)


def split(
    input: Variable, num_or_sections: int | Sequence[int], dim: int = -1, name: str | None = None
) -> list[Variable]:
    layer = Layer("split", name)
    sections = list(num_or_sections) if isinstance(num_or_sections, Sequence) else []
    count = len(sections) if isinstance(num_or_sections, Sequence) else int(num_or_sections)
    parts = [layer.temporary() for _ in range(count)]
    attrs = {"axis": dim + len(input.shape) * (dim < 0), "sections": sections, "num": 0 if sections else count}
    layer.block.append_op("split", {"X": input}, {"Out": parts}, attrs)
    return parts


def stack(x: Sequence[Variable], axis: int = 0) -> Variable:
    return Layer("stack").ops("stack", {"X": x}, "Y", axis=axis)[0]


def unstack(x: Variable, axis: int = 0, num: int | None = None) -> list[Variable]:
    count = x.shape[axis] if num is None else num
    if count <= 0:
        raise ValueError(f"unstack: axis {axis} of {x.name} has no known size; give it as num")
    layer = Layer("unstack")
    parts = [layer.temporary() for _ in range(count)]
    layer.block.append_op("unstack", {"X": x}, {"Y": parts}, {"axis": axis, "num": count})
    return parts


def _slicing(op_type: str, x: Variable, axes: Sequence[int], **bounds: Sizes) -> Variable:
    layer = Layer(op_type)
    inputs: dict[str, Any] = {"Input": x}
    attrs: dict[str, Any] = {}
    for name, sizes in bounds.items():
        tensors, attrs[name] = split_sizes(layer, sizes, f"{name.title()}Tensor", f"{name.title()}TensorList")
        inputs.update(tensors)
    is_known = len(inputs) == 1
    return layer.op(op_type, inputs, axes=axes, infer_flags=[1 if is_known else -1] * len(axes), **attrs)


def slice(input: Variable, axes: Sequence[int], starts: Sizes, ends: Sizes) -> Variable:
    return _slicing("slice", input, axes, starts=starts, ends=ends)


def strided_slice(input: Variable, axes: Sequence[int], starts: Sizes, ends: Sizes, strides: Sizes) -> Variable:
    return _slicing("strided_slice", input, axes, starts=starts, ends=ends, strides=strides)


def expand(x: Variable, expand_times: Sizes, name: str | None = None) -> Variable:
    layer = Layer("expand", name)
    inputs, times = split_sizes(layer, expand_times, "ExpandTimes", "expand_times_tensor")
    return layer.op("expand", {"X": x, **inputs}, expand_times=times)


def expand_as(x: Variable, target_tensor: Variable, name: str | None = None) -> Variable:
    return Layer("expand_as", name).op("expand_as", {"X": x, "target_tensor": target_tensor})


def gather(input: Variable, index: Variable, overwrite: bool = True) -> Variable:
    """With `overwrite`, the gradient of a row that is taken twice is that of its last use, not the sum."""
    return Layer("gather").op("gather", {"X": input, "Index": index}, overwrite=overwrite)


def pad(x: Variable, paddings: Sequence[int], pad_value: float = 0.0, name: str | None = None) -> Variable:
    return apply("pad", x, name, paddings=paddings, pad_value=float(pad_value))


def reverse(x: Variable, axis: int | Sequence[int]) -> Variable:
    return apply("reverse", x, axis=as_list(axis))


def shape(input: Variable) -> Variable:
    return Layer("shape").op("shape", {"Input": input})


def cast(x: Variable, dtype: Any) -> Variable:
    return apply("cast", x, in_dtype=x.dtype, out_dtype=_element_type(dtype))


def _one_hot(op_type: str, input: Variable, depth: int, allow_out_of_range: bool) -> Variable:
    return constant(apply(op_type, input, depth=depth, allow_out_of_range=allow_out_of_range))


def one_hot(input: Variable, depth: int, allow_out_of_range: bool = False) -> Variable:
    """Replaces the last axis, which has the size 1."""
    return _one_hot("one_hot", input, depth, allow_out_of_range)
