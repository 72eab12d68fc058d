"""Products, distances and diagonals, which Paddle 1.8 has in the manner of Paddle 2."""

from __future__ import annotations

import math
from typing import Any, Sequence

from .._layer import Layer, apply, constant
from .._variable import Variable
from ..initializer import Normal
from ._math import reduce_sum

_FIRST_AXIS_OF_THREE = 9  # Paddle's code for it.


def addmm(
    input: Variable, x: Variable, y: Variable, alpha: float = 1.0, beta: float = 1.0, name: str | None = None
) -> Variable:
    return Layer("addmm", name).op("addmm", {"Input": input, "X": x, "Y": y}, Alpha=float(alpha), Beta=float(beta))


def dot(x: Variable, y: Variable, name: str | None = None) -> Variable:
    return Layer("dot", name).op("dot", {"X": x, "Y": y})


def cross(input: Variable, other: Variable, dim: int | None = None) -> Variable:
    return Layer("cross").op("cross", {"X": input, "Y": other}, dim=_FIRST_AXIS_OF_THREE if dim is None else dim)


def kron(x: Variable, y: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    return Layer("kron", name).op("kron", {"X": x, "Y": y}, out)


def dist(x: Variable, y: Variable, p: float = 2) -> Variable:
    return Layer("dist").op("dist", {"X": x, "Y": y}, p=float(p))


def allclose(
    input: Variable,
    other: Variable,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Variable:
    attrs = {"rtol": float(rtol), "atol": float(atol), "equal_nan": equal_nan}
    return Layer("allclose", name).op("allclose", {"Input": input, "Other": other}, **attrs)


def trace(
    input: Variable, offset: int = 0, dim1: int = 0, dim2: int = 1, out: Variable | None = None, name: str | None = None
) -> Variable:
    return Layer("trace", name).op("trace", {"Input": input}, out, offset=offset, dim1=dim1, dim2=dim2)


def diag_embed(input: Variable, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Variable:
    return constant(Layer("diag_embed").op("diag_embed", {"Input": input}, offset=offset, dim1=dim1, dim2=dim2))


def tril(input: Variable, diagonal: int = 0, name: str | None = None) -> Variable:
    return Layer("tril", name).op("tril_triu", {"X": input}, diagonal=diagonal, lower=True)


def triu(input: Variable, diagonal: int = 0, name: str | None = None) -> Variable:
    return Layer("triu", name).op("tril_triu", {"X": input}, diagonal=diagonal, lower=False)


def flip(input: Variable, dims: Sequence[int], name: str | None = None) -> Variable:
    return apply("flip", input, name, dims=dims)


def meshgrid(input: Sequence[Variable], name: str | None = None) -> list[Variable]:
    layer = Layer("meshgrid", name)
    grids = [layer.temporary() for _ in input]
    layer.block.append_op("meshgrid", {"X": input}, {"Out": grids})
    return grids


def log1p(x: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    return Layer("log1p", name).op("log1p", {"X": x}, out)


def log_softmax(input: Variable, axis: int | None = None, dtype: Any = None, name: str | None = None) -> Variable:
    """As the logarithm of a softmax, since Paddle 1.8 has no op for it."""
    x = input if dtype is None else input.astype(dtype)
    return apply("log", apply("softmax", x, axis=-1 if axis is None else axis), name)


def logsumexp(
    x: Variable, dim: Any = None, keepdim: bool = False, out: Variable | None = None, name: str | None = None
) -> Variable:
    return Layer("logsumexp", name).op("log", {"X": reduce_sum(apply("exp", x), dim, keepdim)}, out)


def spectral_norm(
    weight: Variable, dim: int = 0, power_iters: int = 1, eps: float = 1e-12, name: str | None = None
) -> Variable:
    layer, rows = Layer("spectral_norm", name), weight.shape[dim]
    left, right = (
        constant(layer.parameter(None, [size], weight.dtype, Normal(0.0, 1.0)))
        for size in (rows, math.prod(weight.shape) // rows)
    )
    inputs = {"Weight": weight, "U": left, "V": right}
    return layer.op(layer.kind, inputs, dim=dim, power_iters=power_iters, eps=float(eps))


def addcmul(
    input: Variable,
    tensor1: Variable,
    tensor2: Variable,
    value: float = 1.0,
    out: Variable | None = None,
    name: str | None = None,
) -> Variable:
    return Layer("addcmul", name).op("elementwise_add", {"X": input, "Y": tensor1 * tensor2 * value}, out)
