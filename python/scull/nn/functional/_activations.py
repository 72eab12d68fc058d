"""Functions of each element, and softmax."""

from __future__ import annotations

from typing import Any

from ..._tensor import _unary, cast
from ...fluid._variable import Variable
from ...static._building import op

relu, sigmoid, silu, softsign, tanh = map(_unary, ("relu", "sigmoid", "silu", "softsign", "tanh"))
hardswish, log_sigmoid, mish, relu6, swish = map(_unary, ("hard_swish", "logsigmoid", "mish", "relu6", "swish"))


def celu(x: Variable, alpha: float = 1.0, name: str | None = None) -> Variable:
    return op("celu", {"X": x}, name, alpha=float(alpha))


def elu(x: Variable, alpha: float = 1.0, name: str | None = None) -> Variable:
    return op("elu", {"X": x}, name, alpha=float(alpha))


def selu(x: Variable, scale: float | None = None, alpha: float | None = None, name: str | None = None) -> Variable:
    return op("selu", {"X": x}, name, scale=scale, alpha=alpha)


def gelu(x: Variable, approximate: bool = False, name: str | None = None) -> Variable:
    return op("gelu", {"X": x}, name, approximate=approximate)


def leaky_relu(x: Variable, negative_slope: float = 0.01, name: str | None = None) -> Variable:
    return op("leaky_relu", {"X": x}, name, alpha=float(negative_slope))


def hardsigmoid(x: Variable, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None) -> Variable:
    return op("hard_sigmoid", {"X": x}, name, slope=float(slope), offset=float(offset))


def hardtanh(x: Variable, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Variable:
    return op("brelu", {"X": x}, name, t_min=float(min), t_max=float(max))


def softplus(x: Variable, beta: float = 1, threshold: float = 20, name: str | None = None) -> Variable:
    return op("softplus", {"X": x}, name, beta=float(beta), threshold=float(threshold))


def softmax(x: Variable, axis: int = -1, dtype: Any = None, name: str | None = None) -> Variable:
    return op("softmax", {"X": x if dtype is None else cast(x, dtype)}, name, axis=axis)


def log_softmax(x: Variable, axis: int = -1, dtype: Any = None, name: str | None = None) -> Variable:
    return op("log_softmax", {"X": x if dtype is None else cast(x, dtype)}, name, axis=axis)
