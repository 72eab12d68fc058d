"""The functions of tensors that Paddle 2 has at its top level, such as paddle.mean. Each adds ops to a program."""

from __future__ import annotations

import builtins
from dataclasses import dataclass
from typing import Any, Callable, Sequence

from . import fluid
from ._unsupported import refuse
from .fluid import CPUPlace, CUDAPlace, layers
from .fluid._layer import constant
from .fluid._variable import Variable, as_list
from .fluid.core import Scope, VarType, _element_type
from .fluid.layers._creation import Sizes, split_sizes
from .static import create_parameter
from .static._building import layer, op, ops

__all__ = [
    "CPUPlace",
    "CUDAPlace",
    "ParamAttr",
    "abs",
    "acos",
    "add",
    "add_n",
    "all",
    "any",
    "arange",
    "argmax",
    "argmin",
    "argsort",
    "asin",
    "assign",
    "atan",
    "bmm",
    "bool",
    "cast",
    "ceil",
    "clip",
    "concat",
    "cos",
    "cosh",
    "create_parameter",
    "cumsum",
    "divide",
    "equal",
    "erf",
    "exp",
    "expand",
    "flatten",
    "flip",
    "float32",
    "float64",
    "floor",
    "floor_divide",
    "full",
    "full_like",
    "gather",
    "greater_equal",
    "greater_than",
    "index_select",
    "int32",
    "int64",
    "less_equal",
    "less_than",
    "log",
    "log10",
    "log1p",
    "log2",
    "logical_and",
    "logical_not",
    "logical_or",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "mod",
    "multiply",
    "normal",
    "not_equal",
    "ones",
    "ones_like",
    "pow",
    "rand",
    "randn",
    "reciprocal",
    "reshape",
    "round",
    "rsqrt",
    "scale",
    "seed",
    "shape",
    "sign",
    "sin",
    "sinh",
    "slice",
    "split",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "subtract",
    "sum",
    "tan",
    "tanh",
    "tile",
    "topk",
    "transpose",
    "uniform",
    "unsqueeze",
    "unstack",
    "where",
    "zeros",
    "zeros_like",
]

_Axes = Any  # None for all, one, or a list.


@dataclass
class ParamAttr(fluid.ParamAttr):
    need_clip: builtins.bool = True


def seed(seed: int) -> None:
    """Starts the random numbers of the global scope, and of those made later, where Paddle's start for this seed."""
    Scope._seed = seed
    fluid.global_scope()._native.seed(seed)


def _unary(op_type: str) -> Callable[..., Variable]:
    def function(x: Variable, name: str | None = None) -> Variable:
        return op(op_type, {"X": x}, name)

    return function


def _binary(op_type: str) -> Callable[..., Variable]:
    def function(x: Variable, y: Variable, name: str | None = None) -> Variable:
        return op(op_type, {"X": x, "Y": y}, name, axis=-1)

    return function


def _reduce(op_type: str, x: Variable, axis: _Axes, keepdim: builtins.bool, name: str | None) -> Variable:
    return op(op_type, {"X": x}, name, dim=as_list(axis), keep_dim=keepdim, reduce_all=not as_list(axis))


def _reduction(op_type: str) -> Callable[..., Variable]:
    def function(x: Variable, axis: _Axes = None, keepdim: builtins.bool = False, name: str | None = None) -> Variable:
        return _reduce(op_type, x, axis, keepdim, name)

    return function


def _position(op_type: str) -> Callable[..., Variable]:
    def function(
        x: Variable, axis: int | None = None, keepdim: builtins.bool = False, dtype: Any = "int64", name: Any = None
    ) -> Variable:
        attrs = {"axis": axis or 0, "keepdims": keepdim, "flatten": axis is None, "dtype": _element_type(dtype)}
        return constant(op(op_type, {"X": x}, name, **attrs))

    return function


abs, acos, asin, atan, ceil, cos, cosh, erf = map(_unary, "abs acos asin atan ceil cos cosh erf".split())
exp, floor, log, log10, log1p, log2 = map(_unary, "exp floor log log10 log1p log2".split())
reciprocal, round, rsqrt, sign, sin, sinh = map(_unary, "reciprocal round rsqrt sign sin sinh".split())
sqrt, square, tan, tanh, logical_not = map(_unary, "sqrt square tan tanh logical_not".split())
add, subtract, multiply, divide = (_binary(f"elementwise_{name}") for name in ("add", "sub", "mul", "div"))
maximum, minimum, mod, floor_divide = (_binary(f"elementwise_{name}") for name in ("max", "min", "mod", "floordiv"))
equal, not_equal, less_than, less_equal = map(_binary, "equal not_equal less_than less_equal".split())
greater_than, greater_equal = map(_binary, ("greater_than", "greater_equal"))
logical_and, logical_or, bmm = map(_binary, ("logical_and", "logical_or", "bmm"))
all, any, max, mean, min = (_reduction(f"reduce_{name}") for name in ("all", "any", "max", "mean", "min"))
argmax, argmin = map(_position, ("arg_max", "arg_min"))
cast, shape, slice, unstack = layers.cast, layers.shape, layers.slice, layers.unstack
bool, float32, float64, int32, int64 = VarType.BOOL, VarType.FP32, VarType.FP64, VarType.INT32, VarType.INT64


def sum(
    x: Variable, axis: _Axes = None, dtype: Any = None, keepdim: builtins.bool = False, name: str | None = None
) -> Variable:
    return _reduce("reduce_sum", x if dtype is None else cast(x, dtype), axis, keepdim, name)


def add_n(inputs: Variable | Sequence[Variable], name: str | None = None) -> Variable:
    return op("sum", {"X": inputs}, name)


def cumsum(x: Variable, axis: int | None = None, dtype: Any = None, name: str | None = None) -> Variable:
    return op("cumsum", {"X": x if dtype is None else cast(x, dtype)}, name, axis=axis or 0, flatten=axis is None)


def pow(x: Variable, y: float | Variable, name: str | None = None) -> Variable:
    if isinstance(y, Variable):
        return op("elementwise_pow", {"X": x, "Y": y}, name)
    return op("pow", {"X": x}, name, factor=float(y))


def scale(
    x: Variable,
    scale: float | Variable = 1.0,
    bias: float = 0.0,
    bias_after_scale: builtins.bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Variable:
    return layers.scale(x, scale, bias, bias_after_scale, act)


def clip(x: Variable, min: float | None = None, max: float | None = None, name: str | None = None) -> Variable:
    most = 3.4028234e38
    return op("clip", {"X": x}, name, min=-most if min is None else float(min), max=most if max is None else float(max))


def matmul(
    x: Variable, y: Variable, transpose_x: builtins.bool = False, transpose_y: builtins.bool = False, name: Any = None
) -> Variable:
    return op("matmul_v2", {"X": x, "Y": y}, name, trans_x=transpose_x, trans_y=transpose_y)


def where(condition: Variable, x: Variable | float, y: Variable | float, name: str | None = None) -> Variable:
    like = next((each for each in (x, y) if isinstance(each, Variable)), None) or cast(condition, "float32")
    x, y = (each if isinstance(each, Variable) else full_like(like, each) for each in (x, y))
    if not condition.shape == x.shape == y.shape:
        nothing = zeros_like(x) + zeros_like(y) + cast(zeros_like(condition), x.dtype)
        condition, x, y = cast(nothing + cast(condition, x.dtype), "bool"), x + nothing, y + nothing
    return op("where", {"Condition": condition, "X": x, "Y": y}, name)


def topk(
    x: Variable,
    k: int,
    axis: int | None = None,
    largest: builtins.bool = True,
    sorted: builtins.bool = True,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    attrs = {"k": k, "axis": -1 if axis is None else axis, "largest": largest, "sorted": sorted}
    values, places = ops("top_k_v2", {"X": x}, "Out Indices", name, **attrs)
    return values, constant(places)


def argsort(x: Variable, axis: int = -1, descending: builtins.bool = False, name: str | None = None) -> Variable:
    return layers.argsort(x, axis, descending, name)[1]


def reshape(x: Variable, shape: Sizes, name: str | None = None) -> Variable:
    return layers.reshape(x, shape, name=name)


def transpose(x: Variable, perm: Sequence[int], name: str | None = None) -> Variable:
    return layers.transpose(x, perm, name)


def squeeze(x: Variable, axis: _Axes = None, name: str | None = None) -> Variable:
    return layers.squeeze(x, axis, name)


def unsqueeze(x: Variable, axis: _Axes, name: str | None = None) -> Variable:
    return layers.unsqueeze(x, axis, name)


def flatten(x: Variable, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Variable:
    return ops("flatten_contiguous_range", {"X": x}, "Out XShape", name, start_axis=start_axis, stop_axis=stop_axis)[0]


def concat(x: Sequence[Variable], axis: int = 0, name: str | None = None) -> Variable:
    return op("concat", {"X": x}, name, axis=axis)


def stack(x: Sequence[Variable], axis: int = 0, name: str | None = None) -> Variable:
    return ops("stack", {"X": x}, "Y", name, axis=axis)[0]


def split(x: Variable, num_or_sections: int | Sequence[int], axis: int = 0, name: str | None = None) -> list[Variable]:
    return layers.split(x, num_or_sections, axis, name)


def flip(x: Variable, axis: _Axes, name: str | None = None) -> Variable:
    return op("reverse", {"X": x}, name, axis=as_list(axis))


def expand(x: Variable, shape: Sizes, name: str | None = None) -> Variable:
    inputs, sizes = split_sizes(layer("expand", {"X": x}), shape, "Shape", "expand_shapes_tensor")
    return op("expand_v2", {"X": x, **inputs}, name, shape=sizes)


def tile(x: Variable, repeat_times: Sizes, name: str | None = None) -> Variable:
    inputs, times = split_sizes(layer("tile", {"X": x}), repeat_times, "RepeatTimes", "repeat_times_tensor")
    return op("tile", {"X": x, **inputs}, name, repeat_times=times)


def gather(x: Variable, index: Variable, axis: int | None = None, name: str | None = None) -> Variable:
    return op("gather", {"X": x, "Index": index}, name, axis=axis or 0, overwrite=False)


def index_select(x: Variable, index: Variable, axis: int = 0, name: str | None = None) -> Variable:
    return op("index_select", {"X": x, "Index": index}, name, dim=axis)


def assign(x: Any, output: Variable | None = None) -> Variable:
    layer("assign", {"X": x})
    return layers.assign(x, output)


def full(shape: Sizes, fill_value: float, dtype: Any = None, name: str | None = None) -> Variable:
    layer("full", {})
    return layers.fill_constant(shape, "float32" if dtype is None else dtype, fill_value)


def zeros(shape: Sizes, dtype: Any = None, name: str | None = None) -> Variable:
    return full(shape, 0, dtype)


def ones(shape: Sizes, dtype: Any = None, name: str | None = None) -> Variable:
    return full(shape, 1, dtype)


def full_like(x: Variable, fill_value: float, dtype: Any = None, name: str | None = None) -> Variable:
    kind = x.dtype if dtype is None else _element_type(dtype)
    return constant(op("fill_any_like", {"X": x}, name, value=float(fill_value), dtype=kind))


def zeros_like(x: Variable, dtype: Any = None, name: str | None = None) -> Variable:
    return full_like(x, 0, dtype, name)


def ones_like(x: Variable, dtype: Any = None, name: str | None = None) -> Variable:
    return full_like(x, 1, dtype, name)


def arange(start: Any = 0, end: Any = None, step: Any = 1, dtype: Any = None, name: str | None = None) -> Variable:
    layer("arange", {})
    start, end = (0, start) if end is None else (start, end)
    is_real = builtins.any(isinstance(bound, float) for bound in (start, end, step))
    return layers.range(start, end, step, ("float32" if is_real else "int64") if dtype is None else dtype)


def uniform(
    shape: Sizes, dtype: Any = None, min: float = -1.0, max: float = 1.0, seed: int = 0, name: str | None = None
) -> Variable:
    layer("uniform", {})
    return constant(layers.uniform_random(shape, "float32" if dtype is None else dtype, min, max, seed))


def rand(shape: Sizes, dtype: Any = None, name: str | None = None) -> Variable:
    return uniform(shape, dtype, 0, 1)


def randn(shape: Sizes, dtype: Any = None, name: str | None = None) -> Variable:
    inputs, sizes = split_sizes(layer("randn", {}), shape, "ShapeTensor", "ShapeTensorList")
    kind = _element_type("float32" if dtype is None else dtype)
    return constant(op("gaussian_random", inputs, name, shape=sizes, dtype=kind, mean=0.0, std=1.0, seed=0))


def normal(mean: float = 0.0, std: float = 1.0, shape: Sizes = (), name: str | None = None) -> Variable:
    refuse("normal", "give numbers", mean=isinstance(mean, Variable), std=isinstance(std, Variable))
    return constant(scale(randn(shape), std, mean))


_NO_METHODS = """
    CPUPlace CUDAPlace ParamAttr arange assign bool concat create_parameter float32 float64 full int32 int64 normal ones
    rand randn seed shape stack uniform zeros
"""
METHODS = frozenset(__all__) - frozenset(_NO_METHODS.split())
