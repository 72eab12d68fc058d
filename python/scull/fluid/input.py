"""The forms of three layers that Paddle 1.6 added, which take shapes as they are given."""

from __future__ import annotations

from typing import Any, Sequence

from .._unsupported import missing_names, refuse
from ._variable import Variable
from .layers import _creation, _nn, _tensor

__all__ = ["data", "embedding", "one_hot"]


def data(name: str, shape: Sequence[int | None], dtype: Any = "float32", lod_level: int = 0) -> Variable:
    """An input of just this shape, in which None or -1 is any size."""
    variable = _creation.data(name, shape, append_batch_size=False, dtype=dtype, lod_level=lod_level)
    variable._need_check_feed = True
    return variable


def embedding(
    input: Variable,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: Any = None,
    dtype: Any = "float32",
) -> Variable:
    """Adds an axis to the ids, for the rows of the table."""
    refuse("embedding", is_distributed=is_distributed)
    return _nn._embedding("lookup_table_v2", input, size, is_sparse, padding_idx, param_attr, dtype)


def one_hot(input: Variable, depth: int, allow_out_of_range: bool = False) -> Variable:
    """Adds an axis."""
    return _tensor._one_hot("one_hot_v2", input, depth, allow_out_of_range)


__getattr__ = missing_names(__name__)
