"""Turns what users feed into what the core reads. Arrays that need nothing done never come here."""

from __future__ import annotations

from typing import Any, List, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Lod = List[List[int]]


class Sequences(NamedTuple):
    """Rows, and the offsets that group them."""

    rows: Array
    lod: Lod


def _converts_harmlessly(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    return (given.kind, wanted.kind) == ("f", "f") or (
        given.kind in "iu" and wanted.kind in "iu" and np.can_cast(given, wanted)
    )


def _has_masked_elements(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        nests = len(value) > 0 and isinstance(value[0], (list, tuple, np.ndarray))
        return nests and any(map(_has_masked_elements, value))
    is_subclass = isinstance(value, np.ndarray) and type(value) is not np.ndarray  # Spares importing numpy.ma.
    return is_subclass and isinstance(value, np.ma.MaskedArray) and bool(np.any(value.mask))


def require_unmasked(what: str, value: Any) -> None:
    """numpy would drop the mask, and hand over whatever lies under it."""
    if _has_masked_elements(value):
        raise ValueError(
            f"{what} has masked elements, and a tensor has no mask; give array.filled(VALUE), with a value to "
            "stand for them"
        )


def as_feed(name: str, value: Any, declared: str | None = None) -> Sequences:
    """A contiguous, aligned, native-endian array, of the `declared` type if both are floats or nothing is lost."""
    lod: Lod = []
    if isinstance(value, Sequences):
        value, lod = value
    elif callable(getattr(value, "lod", None)):
        lod = value.lod()
    require_unmasked(f"the feed {name!r}", value)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"the feed {name!r} is not rectangular; pad it, or feed a LoD tensor") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"the feed {name!r} is a {type(value).__name__} of {array.dtype}; feed an array of numbers")
    dtype = array.dtype.newbyteorder("=")
    if declared is not None:
        wanted = np.dtype(declared)
        has_no_type = isinstance(value, (list, tuple, int, float))
        if _converts_harmlessly(dtype, wanted) or (has_no_type and (array.astype(wanted) == array).all()):
            dtype = wanted
    return Sequences(np.require(array, dtype, ["C", "A"]), lod)
