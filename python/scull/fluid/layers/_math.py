"""Arithmetic, products, reductions and comparisons."""

from __future__ import annotations

from typing import Mapping, Protocol, Sequence

from .._layer import Layer, apply, constant
from .._variable import Variable, as_list


def _named(
    op_type: str, inputs: Mapping[str, Variable | None], name: str | None, act: str | None = None, /, **attrs: object
) -> Variable:
    """For the layers whose `name` is that of their output."""
    layer = Layer(op_type, name)
    out = None if name is None else layer.block.create_var(name=name)
    return layer.activate(layer.op(op_type, inputs, out, **attrs), act)


class _Elementwise(Protocol):
    def __call__(
        self, x: Variable, y: Variable, axis: int = -1, act: str | None = None, name: str | None = None
    ) -> Variable: ...


def _elementwise(op_type: str) -> _Elementwise:
    def function(x: Variable, y: Variable, axis: int = -1, act: str | None = None, name: str | None = None) -> Variable:
        """`axis` is where the dimensions of the smaller operand begin among those of the larger."""
        return _named(op_type, {"X": x, "Y": y}, name, act, axis=axis)

    function.__name__ = function.__qualname__ = op_type
    return function


elementwise_add = _elementwise("elementwise_add")
elementwise_div = _elementwise("elementwise_div")
elementwise_floordiv = _elementwise("elementwise_floordiv")
elementwise_max = _elementwise("elementwise_max")
elementwise_min = _elementwise("elementwise_min")
elementwise_mod = _elementwise("elementwise_mod")
elementwise_mul = _elementwise("elementwise_mul")
elementwise_pow = _elementwise("elementwise_pow")
elementwise_sub = _elementwise("elementwise_sub")


class _Reduction(Protocol):
    def __call__(
        self, input: Variable, dim: int | Sequence[int] | None = None, keep_dim: bool = False, name: str | None = None
    ) -> Variable: ...


def _reduction(op_type: str) -> _Reduction:
    def function(
        input: Variable, dim: int | Sequence[int] | None = None, keep_dim: bool = False, name: str | None = None
    ) -> Variable:
        axes = as_list(dim)
        return apply(op_type, input, name, dim=axes or [0], keep_dim=keep_dim, reduce_all=not axes)

    function.__name__ = function.__qualname__ = op_type
    return function


reduce_all = _reduction("reduce_all")
reduce_any = _reduction("reduce_any")
reduce_max = _reduction("reduce_max")
reduce_mean = _reduction("reduce_mean")
reduce_min = _reduction("reduce_min")
reduce_prod = _reduction("reduce_prod")
reduce_sum = _reduction("reduce_sum")


def mean(x: Variable, name: str | None = None) -> Variable:
    return _named("mean", {"X": x}, name)


def sum(x: Variable | Sequence[Variable]) -> Variable:
    return sums(x)


def sums(input: Variable | Sequence[Variable], out: Variable | None = None) -> Variable:
    return Layer("sum").op("sum", {"X": input}, out)


def cumsum(
    x: Variable, axis: int | None = None, exclusive: bool | None = None, reverse: bool | None = None
) -> Variable:
    return apply("cumsum", x, axis=axis, exclusive=exclusive, reverse=reverse)


def mul(
    x: Variable, y: Variable, x_num_col_dims: int = 1, y_num_col_dims: int = 1, name: str | None = None
) -> Variable:
    return _named("mul", {"X": x, "Y": y}, name, x_num_col_dims=x_num_col_dims, y_num_col_dims=y_num_col_dims)


def matmul(
    x: Variable,
    y: Variable,
    transpose_x: bool = False,
    transpose_y: bool = False,
    alpha: float = 1.0,
    name: str | None = None,
) -> Variable:
    operands = {"X": x, "Y": y}
    return _named("matmul", operands, name, transpose_X=transpose_x, transpose_Y=transpose_y, alpha=float(alpha))


def scale(
    x: Variable,
    scale: float | Variable = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Variable:
    tensor, number = (scale, 1.0) if isinstance(scale, Variable) else (None, float(scale))
    inputs = {"X": x, "ScaleTensor": tensor}
    return _named("scale", inputs, name, act, scale=number, bias=float(bias), bias_after_scale=bias_after_scale)


def clip(x: Variable, min: float, max: float, name: str | None = None) -> Variable:
    return _named("clip", {"X": x}, name, min=float(min), max=float(max))


def clip_by_norm(x: Variable, max_norm: float, name: str | None = None) -> Variable:
    return _named("clip_by_norm", {"X": x}, name, max_norm=float(max_norm))


def increment(x: Variable, value: float = 1.0, in_place: bool = True) -> Variable:
    return Layer("increment").op("increment", {"X": x}, x if in_place else None, step=float(value))


def argmax(x: Variable, axis: int = 0) -> Variable:
    return constant(apply("arg_max", x, axis=axis))


def argmin(x: Variable, axis: int = 0) -> Variable:
    return constant(apply("arg_min", x, axis=axis))


def argsort(
    input: Variable, axis: int = -1, descending: bool = False, name: str | None = None
) -> tuple[Variable, Variable]:
    """The sorted values, and where they were."""
    values, places = Layer("argsort", name).ops(
        "argsort", {"X": input}, "Out Indices", axis=axis, descending=descending
    )
    return constant(values), constant(places)


def topk(input: Variable, k: int | Variable, name: str | None = None) -> tuple[Variable, Variable]:
    """The largest values along the last axis, and where they were."""
    tensor, number = (k, None) if isinstance(k, Variable) else (None, k)
    values, places = Layer("top_k", name).ops("top_k", {"X": input, "K": tensor}, "Out Indices", k=number)
    return constant(values), constant(places)


class _Comparison(Protocol):
    def __call__(self, x: Variable, y: Variable, cond: Variable | None = None) -> Variable: ...


def _comparison(op_type: str) -> _Comparison:
    def function(x: Variable, y: Variable, cond: Variable | None = None) -> Variable:
        return constant(Layer(op_type).op(op_type, {"X": x, "Y": y}, cond))

    function.__name__ = function.__qualname__ = op_type
    return function


equal = _comparison("equal")
greater_equal = _comparison("greater_equal")
greater_than = _comparison("greater_than")
less_equal = _comparison("less_equal")
not_equal = _comparison("not_equal")


def less_than(x: Variable, y: Variable, force_cpu: bool | None = None, cond: Variable | None = None) -> Variable:
    return _comparison("less_than")(x, y, cond)


def logical_and(x: Variable, y: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    return Layer("logical_and", name).op("logical_and", {"X": x, "Y": y}, out)


def logical_or(x: Variable, y: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    return Layer("logical_or", name).op("logical_or", {"X": x, "Y": y}, out)


def logical_not(x: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    return Layer("logical_not", name).op("logical_not", {"X": x}, out)


def logical_xor(x: Variable, y: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    return Layer("logical_xor", name).op("logical_xor", {"X": x, "Y": y}, out)


def bmm(x: Variable, y: Variable, name: str | None = None) -> Variable:
    return Layer("bmm", name).op("bmm", {"X": x, "Y": y})


def l2_normalize(x: Variable, axis: int, epsilon: float = 1e-12, name: str | None = None) -> Variable:
    """Made of ops that have gradients, where Paddle's is one op."""
    squares = reduce_sum(apply("square", x, name), 0 if len(x.shape) == 1 else axis, keep_dim=True)
    return elementwise_div(x, apply("sqrt", scale(squares, bias=epsilon)))
