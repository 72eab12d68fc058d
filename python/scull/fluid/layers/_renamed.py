"""Layers that Paddle 1.8 has twice: here under the names and arguments that Paddle 2 went on to use."""

from __future__ import annotations

from typing import Any

from .._layer import Layer
from .._variable import Variable
from . import _creation
from ._creation import Sizes, fill_constant
from ._image import image_resize
from ._indexing import where
from ._math import equal
from ._tensor import transpose

interpolate = image_resize


def arange(
    start: float | Variable,
    end: float | Variable,
    step: float | Variable = 1,
    dtype: Any = None,
    name: str | None = None,
) -> Variable:
    return _creation.range(start, end, step, "float32" if dtype is None else dtype)


def full(
    shape: Sizes,
    fill_value: float | Variable,
    out: Variable | None = None,
    dtype: Any = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Variable:
    return fill_constant(shape, "float32" if dtype is None else dtype, fill_value, out=out)


def full_like(
    input: Variable,
    fill_value: float,
    out: Variable | None = None,
    dtype: Any = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Variable:
    like = input if dtype is None else input.astype(dtype)
    out = Layer("full_like", name).op("fill_any_like", {"X": like}, out, value=float(fill_value))
    out.stop_gradient = stop_gradient
    return out


def elementwise_equal(x: Variable, y: Variable, name: str | None = None) -> Variable:
    return equal(x, y)


def nonzero(input: Variable, as_tuple: bool = False) -> Variable | tuple[Variable, ...]:
    """With `as_tuple`, a column of coordinates for each axis."""
    found = where(input)
    return tuple(found[:, axis : axis + 1] for axis in range(len(input.shape))) if as_tuple else found


def t(input: Variable, name: str | None = None) -> Variable:
    return input if len(input.shape) == 1 else transpose(input, [1, 0], name)
