"""Functions of each element, prelu and softmax."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..case import Case
from ..draw import FLOATS, NUMBERS, Array, f32
from ..generators import ops, trap

INFINITY = float("inf")


def operand(c: Case, dtype: str | None = None, low: float = -8, high: float = 8) -> Array:
    """Long enough, now and then, for whole vectors."""
    shape = [c.integer(17, 40)] if c.flag(0.3) else c.shape(most=4, largest=3, empty=0.05 * (c.release == "3.3"))
    return c.tensor(shape, dtype or c.dtype(), low, high)


def run(c: Case, x: Array, **attributes: Any) -> None:
    """Leaves out each attribute now and then."""
    c.strip_defaults = c.flag()
    given: dict[str, Any] = {name: c.maybe(value, 0.7) for name, value in attributes.items()}
    c.op(X=x, **given)


@ops("relu+ sigmoid+ logsigmoid+ tanh+ silu+ softsign+ sin+ cos+ atan+ erf+ relu6+ hard_swish+")
def plain(c: Case) -> None:
    run(c, operand(c))


@ops("tan+")
def tangent(c: Case) -> None:
    run(c, operand(c, low=-1.5, high=1.5))


@ops("sqrt+ rsqrt+ reciprocal+")
def positive(c: Case) -> None:
    run(c, operand(c, low=0.125))


@ops("exp+ log+ log2+ log10+ log1p+")
def floats_from_integers(c: Case) -> None:
    run(c, operand(c, c.dtype(FLOATS if c.old else NUMBERS), low=0.125))


@ops("square+ abs+")
def numbers(c: Case) -> None:
    run(c, operand(c, c.dtype(NUMBERS)))


@ops("floor+ ceil+ round+ sign")
def steps(c: Case) -> None:
    decimals = c.pick(0, 0, 1, -1) if c.type == "round" else 0
    x = operand(c, c.dtype(NUMBERS if c.release == "3.3" and not decimals else FLOATS))
    if c.old and c.type == "round":
        x[x % 1 == 0.5] = 0  # 1.8 takes halves to even in whole vectors, and away from zero in the rest.
    run(c, x, decimals=decimals)


@ops("leaky_relu+")
def leaky_relu(c: Case) -> None:
    # 1.8 takes max(x, alpha * x), which is another function if alpha is above 1.
    run(c, operand(c), alpha=c.real(0, 1 if c.old else 2))


@ops("elu+")
def elu(c: Case) -> None:
    run(c, operand(c), alpha=c.real(0.125, 2))


@ops("selu+")
def selu(c: Case) -> None:
    run(c, operand(c), alpha=c.real(0.125, 2), scale=c.real(1.125, 2))


@ops("hard_sigmoid+")
def hard_sigmoid(c: Case) -> None:
    run(c, operand(c), slope=c.pick(1 / 6, c.real(0.125, 1)), offset=c.real(0.125, 1))


@ops("swish+")
def swish(c: Case) -> None:
    run(c, operand(c), beta=c.real(0.5, 2))


@ops("mish+")
def mish(c: Case) -> None:
    # Below minus the threshold 1.8 has a third formula, which at the default differs by less than rounding.
    run(c, operand(c, low=-32, high=32), threshold=20.0 if c.old else c.real(1, 20))


@ops("gelu+")
def gelu(c: Case) -> None:
    run(c, operand(c), approximate=c.flag())


@ops("softplus+")
def softplus(c: Case) -> None:
    run(c, operand(c, high=24), beta=c.real(0.5, 2), threshold=c.real(1, 20))


@ops("brelu+")
def brelu(c: Case) -> None:
    run(c, operand(c), t_min=float(c.integer(-3, 0)), t_max=float(c.integer(1, 4)))


@ops("pow+")
def power(c: Case) -> None:
    dtype = c.dtype(NUMBERS)
    factor = c.pick(2.0, 3.0, 0.5, 2.5, *([-0.5, -1.0, 0.0] if "float" in dtype else []))
    x = operand(c, dtype, low=-4 if factor in (2, 3) else 0.125, high=4)
    if c.flag(0.3):
        c.op(X=x, FactorTensor=f32([factor]))
        if c.wants_gradient:
            c.grad(wrt=x)
    else:
        c.op(X=x, factor=factor)


@ops("prelu+")
def prelu(c: Case) -> None:
    shape, dtype = c.shape(least=2), c.dtype()
    mode = c.pick("all", "channel", "element")
    data_format = "NCHW" if c.old else c.pick("NCHW", "NHWC")
    channels = shape[1 if data_format == "NCHW" else -1]
    alpha = {"all": [1], "channel": c.pick([channels], [1, channels, 1, 1]), "element": [1, *shape[1:]]}[mode]
    c.op(X=c.tensor(shape, dtype), Alpha=c.tensor(alpha, dtype), mode=mode, data_format=data_format)


@ops("softmax+ log_softmax+")
def softmax(c: Case) -> None:
    x = operand(c)
    run(c, x, axis=c.axis(x.ndim))


@ops("isnan_v2 isinf_v2 isfinite_v2")
def tests(c: Case) -> None:
    x = operand(c, c.dtype(NUMBERS))
    if x.dtype.kind == "f":
        for level, value in enumerate([np.nan, INFINITY, -INFINITY]):
            x[np.floor(x) % 5 == level] = value
    c.op(X=x)


@trap("relu")
def passes_no_gradient_at_zero(c: Case) -> None:
    c.op(X=f32([-1, 0, 1]))
    c.grad()


@trap("relu6")
def uses_its_threshold_only_in_1_8(c: Case) -> None:
    c.op(X=f32([-1, 0, 2, 4, 6, 7]), threshold=4.0)
    c.grad()


@trap("hard_swish")
def uses_its_attributes_only_in_1_8(c: Case) -> None:
    c.op(X=f32([-4, -3, -2, 1, 3, 7]), threshold=5.0, scale=4.0, offset=2.0)


@trap("hard_swish")
def has_flat_slopes_at_its_corners(c: Case) -> None:
    c.op(X=f32([-3, 3]))
    c.grad()


@trap("swish")
def uses_beta_only_in_1_8(c: Case) -> None:
    c.op(X=f32([-2, 1, 3]), beta=2.0)


@trap("hard_sigmoid")
def has_a_default_slope_of_a_fifth(c: Case) -> None:
    c.strip_defaults = True
    c.op(X=f32([-3, -2, 1, 2.75]))


@trap("leaky_relu")
def has_a_default_alpha_of_0_02_and_leaks_at_zero_in_1_8(c: Case) -> None:
    c.strip_defaults = True
    c.op(X=f32([-3, 0, 1]))
    c.grad()


@trap("gelu")
def defaults_to_erf(c: Case) -> None:
    c.strip_defaults = True
    c.op(X=f32([-2.7, -1, 1, 2.7]))


@trap("prelu")
def indexes_dim_1_by_channel(c: Case) -> None:
    c.op(X=-np.ones([2, 2, 2], "float32"), Alpha=f32([0.25, 3]), mode="channel")


@trap("round")
def takes_halves_to_even_only_in_3(c: Case) -> None:
    c.op(X=f32([-0.5, 1.5, 2.5]))


@trap("softmax")
def is_floored_at_minus_64(c: Case) -> None:
    c.relative = True
    c.op(X=f32([[0, -1000, -INFINITY]]))


@trap("log_softmax")
def stops_at_minus_64(c: Case) -> None:
    c.op(X=f32([[0, -1000, -INFINITY]]))


@trap("log")
def at_the_edges_of_its_domain(c: Case) -> None:
    c.op(X=f32([0, -1, INFINITY, np.nan, 1e-30]))


@trap("tanh")
def saturates(c: Case) -> None:
    x = f32([-INFINITY, -1e30, -100, -1e-6, 100, 1e30, INFINITY])
    for activation in ("tanh", "sigmoid", "erf"):
        c.op(activation, X=x)
