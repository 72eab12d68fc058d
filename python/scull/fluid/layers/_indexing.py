"""Layers that take or put elements by index, and those that give a tensor's measures."""

from __future__ import annotations

from typing import Any, Sequence

from .._layer import Layer, apply, constant
from .._variable import Variable, as_list
from ..core import _element_type
from ._creation import Sizes, fill_constant, split_sizes


def gather_nd(input: Variable, index: Variable, name: str | None = None) -> Variable:
    return Layer("gather_nd", name).op("gather_nd", {"X": input, "Index": index})


def index_select(input: Variable, index: Variable, dim: int = 0) -> Variable:
    return Layer("index_select").op("index_select", {"X": input, "Index": index}, dim=dim)


def index_sample(x: Variable, index: Variable) -> Variable:
    return Layer("index_sample").op("index_sample", {"X": x, "Index": index})


def scatter(
    input: Variable, index: Variable, updates: Variable, name: str | None = None, overwrite: bool = True
) -> Variable:
    return Layer("scatter", name).op("scatter", {"X": input, "Ids": index, "Updates": updates}, overwrite=overwrite)


def scatter_nd_add(ref: Variable, index: Variable, updates: Variable, name: str | None = None) -> Variable:
    return Layer("scatter_nd_add", name).op("scatter_nd_add", {"X": ref, "Index": index, "Updates": updates})


def scatter_nd(index: Variable, updates: Variable, shape: Sizes, name: str | None = None) -> Variable:
    return scatter_nd_add(fill_constant(shape, updates.dtype, 0), index, updates, name)


def multiplex(inputs: Sequence[Variable], index: Variable) -> Variable:
    return Layer("multiplex").op("multiplex", {"X": inputs, "Ids": index})


def where(condition: Variable) -> Variable:
    """The coordinates of the elements that are true."""
    layer = Layer("where_index")
    out = layer.temporary(shape=[-1, len(condition.shape)], dtype="int64")
    return constant(layer.op("where_index", {"Condition": condition}, out))


def unique(x: Variable, dtype: Any = "int32") -> tuple[Variable, Variable]:
    """The distinct elements in the order in which they first occur, and each element's place among them."""
    layer = Layer("unique")
    values = layer.temporary(shape=[-1], dtype=x.dtype)
    places = layer.temporary(shape=x.shape, dtype=dtype)
    layer.block.append_op("unique", {"X": x}, {"Out": values, "Index": places}, {"dtype": _element_type(dtype)})
    return constant(values), constant(places)


def shard_index(input: Variable, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1) -> Variable:
    attrs = {"index_num": index_num, "nshards": nshards, "shard_id": shard_id, "ignore_value": ignore_value}
    return constant(apply("shard_index", input, **attrs))


def gather_tree(ids: Variable, parents: Variable) -> Variable:
    return Layer("gather_tree").op("gather_tree", {"Ids": ids, "Parents": parents})


def crop_tensor(
    x: Variable, shape: Sizes | None = None, offsets: Sizes | None = None, name: str | None = None
) -> Variable:
    layer = Layer("crop_tensor", name)
    sizing, sizes = split_sizes(layer, [-1] * len(x.shape) if shape is None else shape, "Shape", "ShapeTensor")
    placing, starts = split_sizes(layer, [0] * len(x.shape) if offsets is None else offsets, "Offsets", "OffsetsTensor")
    return layer.op("crop_tensor", {"X": x, **sizing, **placing}, shape=sizes, offsets=starts)


def roll(input: Variable, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None) -> Variable:
    return apply("roll", input, shifts=as_list(shifts), dims=as_list(dims), axis=as_list(dims))


def sequence_mask(
    x: Variable, maxlen: int | Variable | None = None, dtype: Any = "int64", name: str | None = None
) -> Variable:
    tensor, number = (maxlen, None) if isinstance(maxlen, Variable) else (None, -1 if maxlen is None else maxlen)
    layer = Layer("sequence_mask", name)
    out = layer.temporary(shape=[*x.shape, number or -1], dtype=dtype)
    attrs = {"maxlen": number, "out_dtype": _element_type(dtype)}
    layer.block.append_op("sequence_mask", {"X": x, "MaxLenTensor": tensor}, {"Y": out}, attrs)
    return constant(out)


def size(input: Variable) -> Variable:
    return constant(Layer("size").op("size", {"Input": input}))


def rank(input: Variable) -> Variable:
    return fill_constant([], "int32", len(input.shape))


def is_empty(x: Variable, cond: Variable | None = None) -> Variable:
    return constant(Layer("is_empty").op("is_empty", {"X": x}, cond))
