"""Tensors and attribute forms that the families tensor, slicing and indexing all draw."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .case import Case
from .draw import ALL_TYPES, NUMBERS, Array, f32, i32, pieces


def some_shape(c: Case, least: int = 0, most: int = 4) -> list[int]:
    """Now and then empty, or a matrix large enough to be copied in vectors."""
    if c.flag(0.1):
        return c.integers(2, 3, 24)
    return c.shape(least, most, empty=0 if c.old or c.wants_gradient else 0.08)


def some_tensor(c: Case, shape: Sequence[int], types: Sequence[str] = ALL_TYPES) -> Array:
    return c.tensor(shape, c.dtype([name for name in types if name in NUMBERS or not c.old]))


def counting(*shape: int) -> Array:
    return f32(np.arange(int(np.prod(shape))).reshape(shape))


def given_as(c: Case, values: Sequence[int], name: str, tensor: str = "", tensors: str = "") -> dict[str, Any]:
    """A list of integers as the attribute `name`, or in one of the slots that override it."""
    slot = c.pick("", "", tensor, tensors) if values else ""
    if not slot:
        return {name: list(values)}
    arrays = [i32(values)] if slot == tensor else pieces(values)
    return {name: [-1] * len(values), slot: [c.constant(array) for array in arrays] if c.flag() else arrays}


def shrunk(c: Case, shape: Sequence[int], least: int = 0) -> list[int]:
    """A shape that broadcasts to this one."""
    kept = shape[c.integer(0, max(len(shape) - max(least, c.old), 0)) :]
    return [1 if c.flag(0.4) else size for size in kept]
