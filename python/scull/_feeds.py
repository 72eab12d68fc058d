"""Turns what users feed into what the core reads. Arrays that need nothing done never come here."""

from __future__ import annotations

import os
from typing import Any, List, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core

Array = NDArray[Any]
Lod = List[List[int]]


class Sequences(NamedTuple):
    """Rows, and the offsets that group them."""

    rows: Array
    lod: Lod


def _converts_harmlessly(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    return (given.kind, wanted.kind) in (("f", "f"), ("c", "c")) or (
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


def viewed_as_array(name: str, value: Any) -> Any:
    """A tensor that offers only DLPack, as an array over its memory. Anything else is left as it is."""
    if not hasattr(value, "__dlpack__") or hasattr(value, "__array__"):
        return value
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError) as error:
        raise TypeError(
            f"the feed {name!r} cannot be read through DLPack ({error}); give a tensor in the host's memory, of a "
            "type that numpy has"
        ) from error


def _require_no_image_file(name: str, value: Any) -> None:
    longest_signature = 16
    if isinstance(value, bytes):
        _core.require_no_image(value[:longest_signature], os.fsencode(f"the feed {name!r}"))
    elif isinstance(value, (str, os.PathLike)) and os.path.isfile(value):
        with open(value, "rb") as file:
            subject = f"the feed {name!r} names {os.fsdecode(value)}, which"
            _core.require_no_image(file.read(longest_signature), os.fsencode(subject))
    elif isinstance(value, (list, tuple)) and value:
        _require_no_image_file(name, value[0])


def _require_no_pixels(name: str, value: Any, array: Array, wanted: np.dtype[Any]) -> None:
    """A picture from PIL, or from OpenCV and its kin, which give rows of pixels with their channels last."""
    has_pixels = hasattr(value, "getpixel") or (array.ndim in (3, 4) and array.shape[-1] in (3, 4))
    if has_pixels and array.dtype == np.uint8 and wanted.kind == "f":
        file = getattr(value, "filename", "")
        source = f"from {file!r}" if file else f"uint8{list(array.shape)}"
        raise _core.Error(f"the feed {name!r} is an image ({source}) where {wanted} is wanted, {_core.IMAGE_REMEDY}")


def as_feed(name: str, value: Any, declared: str | None = None) -> Sequences:
    """A contiguous, aligned, native-endian array, of the `declared` type if both are floats or nothing is lost."""
    lod: Lod = []
    if isinstance(value, Sequences):
        value, lod = value
    elif callable(getattr(value, "lod", None)):
        lod = value.lod()
    require_unmasked(f"the feed {name!r}", value)
    value = viewed_as_array(name, value)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"the feed {name!r} is not rectangular; pad it, or feed a LoD tensor") from error
    if array.dtype.kind not in "biufc":
        _require_no_image_file(name, value)
        raise TypeError(f"the feed {name!r} is a {type(value).__name__} of {array.dtype}; feed an array of numbers")
    dtype = array.dtype.newbyteorder("=")
    if declared is not None:
        wanted = np.dtype(declared)
        _require_no_pixels(name, value, array, wanted)
        has_no_type = isinstance(value, (list, tuple, int, float))
        if _converts_harmlessly(dtype, wanted) or (
            has_no_type and dtype.kind != "c" and (array.astype(wanted) == array).all()
        ):
            dtype = wanted
    return Sequences(np.require(array, dtype, ["C", "A"]), lod)
