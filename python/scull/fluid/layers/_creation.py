"""Inputs, parameters and constants."""

from __future__ import annotations

from typing import Any, Sequence, Union

import numpy as np

from ..._feeds import require_unmasked
from ..._unsupported import refuse
from .._layer import Layer, constant, initialize
from .._variable import Parameter, Variable
from ..core import VarType, _element_type
from ..framework import default_main_program
from ..initializer import Constant, Initializer, _literal
from ..param_attr import ParamAttr

# Sizes: numbers, a tensor of them, or a list in which some are tensors of one element.
Sizes = Union[Variable, Sequence[Union[int, Variable]]]


def split_sizes(layer: Layer, sizes: Sizes, whole: str, listed: str) -> tuple[dict[str, Any], list[int]]:
    """The op's inputs, which are the slot `whole` or the slot `listed` or none, and its attribute."""
    if isinstance(sizes, Variable):
        return {whole: constant(sizes)}, []
    numbers = [-1 if isinstance(size, Variable) else int(size) for size in sizes]
    if not any(isinstance(size, Variable) for size in sizes):
        return {}, numbers
    tensors = [
        size if isinstance(size, Variable) else fill_constant([1], "int32", size, out=layer.temporary())
        for size in sizes
    ]
    return {listed: [constant(tensor) for tensor in tensors]}, numbers


def data(
    name: str,
    shape: Sequence[int | None],
    append_batch_size: bool = True,
    dtype: Any = "float32",
    lod_level: int = 0,
    type: VarType = VarType.LOD_TENSOR,
    stop_gradient: bool = True,
) -> Variable:
    """An input. A batch axis is put in front, unless some size is unknown already."""
    refuse("data", type=type != VarType.LOD_TENSOR)
    if append_batch_size and all(size is not None and size >= 0 for size in shape):
        shape = [-1, *shape]
    block = default_main_program().global_block()
    return block.create_var(
        name=name, shape=shape, dtype=dtype, lod_level=lod_level, stop_gradient=stop_gradient, is_data=True
    )


def create_parameter(
    shape: Sequence[int],
    dtype: Any,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Parameter:
    attr = ParamAttr(name=name) if attr is None else attr
    return Layer("create_parameter", name).parameter(attr, shape, dtype, default_initializer, is_bias)


def create_global_var(
    shape: Sequence[int],
    value: float,
    dtype: Any,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Variable:
    """A variable that the startup program fills. It is persistable in any case, or no run could see its value."""
    block = default_main_program().global_block()
    name = name or block._new_name("_generated_var")
    variable = block.create_var(name=name, shape=shape, dtype=dtype, persistable=True, stop_gradient=True)
    initialize(variable, Constant(value))
    return variable


def create_tensor(dtype: Any, name: str | None = None, persistable: bool = False) -> Variable:
    block = default_main_program().global_block()
    return block.create_var(name=name or block._new_name("create_tensor"), dtype=dtype, persistable=persistable)


def assign(input: Any, output: Variable | None = None) -> Variable:
    """A copy of a variable or of a numpy array. An array of float64 becomes float32."""
    layer = Layer("assign")
    if isinstance(input, Variable):
        return layer.op("assign", {"X": input}, output)
    require_unmasked("the input of assign", input)
    array = np.asarray(input)
    dtype = _element_type("float32" if array.dtype == np.float64 else array.dtype)
    return layer.op("assign_value", {}, output, shape=array.shape or [1], **_literal(array, dtype))


def fill_constant(
    shape: Sizes, dtype: Any, value: float | Variable, force_cpu: bool = False, out: Variable | None = None
) -> Variable:
    layer = Layer("fill_constant")
    inputs, sizes = split_sizes(layer, shape, "ShapeTensor", "ShapeTensorList")
    attrs: dict[str, Any] = {"shape": sizes, "dtype": _element_type(dtype)}
    if isinstance(value, Variable):
        inputs["ValueTensor"] = value
    else:
        # The attribute `value` has 24 bits, and the text has them all.
        is_whole = attrs["dtype"] in (VarType.INT32, VarType.INT64)
        attrs.update(value=float(value), str_value=str(int(value) if is_whole else float(value)))
    return constant(layer.op("fill_constant", inputs, out, **attrs))


def fill_constant_batch_size_like(
    input: Variable,
    shape: Sequence[int],
    dtype: Any,
    value: float,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    force_cpu: bool = False,
) -> Variable:
    layer = Layer("fill_constant_batch_size_like")
    axes = {"input_dim_idx": input_dim_idx, "output_dim_idx": output_dim_idx}
    attrs = {"shape": shape, "dtype": _element_type(dtype), "value": float(value), **axes}
    return constant(layer.op(layer.kind, {"Input": input}, **attrs))


def zeros(shape: Sizes, dtype: Any, force_cpu: bool = False) -> Variable:
    return fill_constant(shape, dtype, 0)


def ones(shape: Sizes, dtype: Any, force_cpu: bool = False) -> Variable:
    return fill_constant(shape, dtype, 1)


def zeros_like(x: Variable, out: Variable | None = None) -> Variable:
    return constant(Layer("zeros_like").op("fill_zeros_like", {"X": x}, out))


def ones_like(x: Variable, out: Variable | None = None) -> Variable:
    return Layer("ones_like").op("fill_any_like", {"X": x}, out, value=1.0)


def range(start: float | Variable, end: float | Variable, step: float | Variable, dtype: Any) -> Variable:
    layer = Layer("range")

    def tensor(bound: float | Variable) -> Variable:
        if not isinstance(bound, Variable):
            return fill_constant([1], dtype, bound)
        return bound if bound.dtype == _element_type(dtype) else bound.astype(dtype)

    return constant(layer.op("range", {"Start": tensor(start), "End": tensor(end), "Step": tensor(step)}))


def uniform_random(
    shape: Sizes, dtype: Any = "float32", min: float = -1.0, max: float = 1.0, seed: int = 0
) -> Variable:
    layer = Layer("uniform_random")
    inputs, sizes = split_sizes(layer, shape, "ShapeTensor", "ShapeTensorList")
    return layer.op(
        layer.kind, inputs, shape=sizes, dtype=_element_type(dtype), min=float(min), max=float(max), seed=seed
    )


def gaussian_random(
    shape: Sequence[int], mean: float = 0.0, std: float = 1.0, seed: int = 0, dtype: Any = "float32"
) -> Variable:
    layer = Layer("gaussian_random")
    return layer.op(
        layer.kind, {}, shape=shape, dtype=_element_type(dtype), mean=float(mean), std=float(std), seed=seed
    )


def linspace(start: float | Variable, stop: float | Variable, num: int | Variable, dtype: Any) -> Variable:
    inputs = {
        slot: value if isinstance(value, Variable) else fill_constant([1], kind, value)
        for slot, value, kind in (("Start", start, dtype), ("Stop", stop, dtype), ("Num", num, "int32"))
    }
    return constant(Layer("linspace").op("linspace", inputs, dtype=_element_type(dtype)))


def eye(
    num_rows: int, num_columns: int | None = None, batch_shape: Sequence[int] | None = None, dtype: Any = "float32"
) -> Variable:
    layer, columns = Layer("eye"), num_rows if num_columns is None else num_columns
    out = layer.op("eye", {}, num_rows=num_rows, num_columns=columns, dtype=_element_type(dtype))
    if batch_shape:
        out = layer.op("reshape", {"X": out}, shape=[1] * len(batch_shape) + [num_rows, columns])
        out = layer.op("expand", {"X": out}, expand_times=[*batch_shape, 1, 1])
    return constant(out)


def uniform_random_batch_size_like(
    input: Variable,
    shape: Sequence[int],
    dtype: Any = "float32",
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
) -> Variable:
    layer = Layer("uniform_random_batch_size_like")
    axes = {"input_dim_idx": input_dim_idx, "output_dim_idx": output_dim_idx}
    attrs = {"shape": shape, "dtype": _element_type(dtype), "min": float(min), "max": float(max), "seed": seed}
    return layer.op(layer.kind, {"Input": input}, **axes, **attrs)
