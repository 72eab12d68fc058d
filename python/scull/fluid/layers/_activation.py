"""Functions of each element."""

from __future__ import annotations

from typing import Any, Protocol

from .._layer import Layer, apply
from .._variable import Variable
from ..initializer import Constant


class _Function(Protocol):
    def __call__(self, x: Variable, name: str | None = None) -> Variable: ...


def _function(op_type: str) -> _Function:
    def layer(x: Variable, name: str | None = None) -> Variable:
        return apply(op_type, x, name)

    layer.__name__ = layer.__qualname__ = op_type
    return layer


abs = _function("abs")
acos = _function("acos")
asin = _function("asin")
atan = _function("atan")
ceil = _function("ceil")
cos = _function("cos")
exp = _function("exp")
floor = _function("floor")
log = _function("log")
logsigmoid = _function("logsigmoid")
reciprocal = _function("reciprocal")
relu = _function("relu")
round = _function("round")
rsqrt = _function("rsqrt")
sigmoid = _function("sigmoid")
sin = _function("sin")
softplus = _function("softplus")
softsign = _function("softsign")
sqrt = _function("sqrt")
square = _function("square")
tanh = _function("tanh")
tanh_shrink = _function("tanh_shrink")


def erf(x: Variable) -> Variable:
    return apply("erf", x)


def sign(x: Variable) -> Variable:
    return apply("sign", x)


def gelu(x: Variable, approximate: bool = False) -> Variable:
    return apply("gelu", x, approximate=approximate)


def leaky_relu(x: Variable, alpha: float = 0.02, name: str | None = None) -> Variable:
    return apply("leaky_relu", x, name, alpha=float(alpha))


def relu6(x: Variable, threshold: float = 6.0, name: str | None = None) -> Variable:
    return apply("relu6", x, name, threshold=float(threshold))


def brelu(x: Variable, t_min: float = 0.0, t_max: float = 24.0, name: str | None = None) -> Variable:
    return apply("brelu", x, name, t_min=float(t_min), t_max=float(t_max))


def elu(x: Variable, alpha: float = 1.0, name: str | None = None) -> Variable:
    return apply("elu", x, name, alpha=float(alpha))


def selu(x: Variable, scale: float | None = None, alpha: float | None = None, name: str | None = None) -> Variable:
    return apply("selu", x, name, scale=scale, alpha=alpha)


def swish(x: Variable, beta: float = 1.0, name: str | None = None) -> Variable:
    return apply("swish", x, name, beta=float(beta))


def hard_swish(
    x: Variable, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0, name: str | None = None
) -> Variable:
    return apply("hard_swish", x, name, threshold=float(threshold), scale=float(scale), offset=float(offset))


def hard_sigmoid(x: Variable, slope: float = 0.2, offset: float = 0.5, name: str | None = None) -> Variable:
    return apply("hard_sigmoid", x, name, slope=float(slope), offset=float(offset))


def pow(x: Variable, factor: float | Variable = 1.0, name: str | None = None) -> Variable:
    if isinstance(factor, Variable):
        return Layer("pow", name).op("pow", {"X": x, "FactorTensor": factor})
    return apply("pow", x, name, factor=float(factor))


def prelu(x: Variable, mode: str, param_attr: Any = None, name: str | None = None) -> Variable:
    """Learns one slope for "all", or one for each "channel" or "element"."""
    shapes = {"all": [1], "channel": [1, *x.shape[1:2], 1, 1], "element": [1, *x.shape[1:]]}
    if mode not in shapes:
        raise ValueError(f"prelu: the mode is {mode!r}; use all, channel or element")
    layer = Layer("prelu", name)
    alpha = layer.parameter(param_attr, shapes[mode], x.dtype, Constant(0.25))
    return layer.op("prelu", {"X": x, "Alpha": alpha}, mode=mode)


def softmax(input: Variable, use_cudnn: bool = False, name: str | None = None, axis: int = -1) -> Variable:
    return apply("softmax", input, name, axis=axis)


def hard_shrink(x: Variable, threshold: float | None = None) -> Variable:
    return apply("hard_shrink", x, threshold=0.5 if threshold is None else float(threshold))


def softshrink(x: Variable, alpha: float | None = None) -> Variable:
    return apply("softshrink", x, **{"lambda": 0.5 if alpha is None else float(alpha)})


def thresholded_relu(x: Variable, threshold: float | None = None) -> Variable:
    return apply("thresholded_relu", x, threshold=1.0 if threshold is None else float(threshold))


def stanh(x: Variable, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None) -> Variable:
    return apply("stanh", x, name, scale_a=float(scale_a), scale_b=float(scale_b))


def mish(x: Variable, threshold: float = 20, name: str | None = None) -> Variable:
    return apply("mish", x, name, threshold=float(threshold))


def maxout(x: Variable, groups: int, name: str | None = None, axis: int = 1) -> Variable:
    return apply("maxout", x, name, groups=groups, axis=axis)
