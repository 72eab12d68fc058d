"""Places, element types, tensors and scopes."""

from __future__ import annotations

import enum
import itertools
import weakref
from dataclasses import dataclass
from typing import Any, Sequence, Union

import numpy as np

from .. import _core
from .._feeds import Array, Lod, Sequences, as_feed
from .._paddle.device import gpu_count as get_cuda_device_count
from .._paddle.device import is_compiled_with_cuda
from .._unsupported import MissingNames, missing_names

__all__ = [
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "EOFException",
    "EnforceNotMet",
    "LoDTensor",
    "Scope",
    "VarDesc",
    "get_cuda_device_count",
    "is_compiled_with_cuda",
]

EnforceNotMet = _core.Error


class EOFException(Exception):
    """A loader that was started has no more batches."""


class VarType(enum.IntEnum):
    """Element types and kinds of variable, numbered as in Paddle's files."""

    BOOL = 0
    INT16 = 1
    INT32 = 2
    INT64 = 3
    FP16 = 4
    FP32 = 5
    FP64 = 6
    LOD_TENSOR = 7
    SELECTED_ROWS = 8
    FEED_MINIBATCH = 9
    FETCH_LIST = 10
    STEP_SCOPES = 11
    LOD_RANK_TABLE = 12
    LOD_TENSOR_ARRAY = 13
    PLACE_LIST = 14
    READER = 15
    RAW = 17
    UINT8 = 20
    INT8 = 21

    def __str__(self) -> str:
        return f"VarType.{self.name}"


class VarDesc:
    VarType = VarType


_NUMPY_NAMES = {
    VarType.BOOL: "bool",
    VarType.INT8: "int8",
    VarType.UINT8: "uint8",
    VarType.INT16: "int16",
    VarType.INT32: "int32",
    VarType.INT64: "int64",
    VarType.FP16: "float16",
    VarType.FP32: "float32",
    VarType.FP64: "float64",
}
_BY_NUMPY_NAME = {name: code for code, name in _NUMPY_NAMES.items()}


def _element_type(dtype: Any) -> VarType:
    code = dtype if isinstance(dtype, VarType) else _BY_NUMPY_NAME.get(np.dtype(dtype).name)
    if code is None or code not in _NUMPY_NAMES:
        raise TypeError(f"a tensor cannot hold {dtype}; use one of {', '.join(_BY_NUMPY_NAME)}")
    return code


def _numpy_name(dtype: Any) -> str:
    return _NUMPY_NAMES[_element_type(dtype)]


@dataclass(frozen=True)
class CPUPlace:
    _device = "cpu"


class CUDAPinnedPlace(CPUPlace):
    pass


@dataclass(frozen=True)
class CUDAPlace:
    _ordinal: int

    def __post_init__(self) -> None:
        _core.require_gpu(self._ordinal)

    @property
    def _device(self) -> str:
        return f"gpu:{self._ordinal}"

    def __repr__(self) -> str:
        return f"CUDAPlace({self._ordinal})"


Place = Union[CPUPlace, CUDAPlace]


class LoDTensor(MissingNames):
    """An array whose rows may be grouped into sequences."""

    def __init__(self) -> None:
        self._value = Sequences(np.empty(0, "float32"), [])

    def _read(self) -> Sequences:
        return self._value

    def _write(self, value: Sequences) -> None:
        self._value = value

    def set(self, array: Any, place: Place | None = None, zero_copy: bool = False) -> None:
        """Takes a copy of `array`, unless `zero_copy`. Data moves to a GPU when a program there needs it."""
        rows = as_feed("array", array).rows
        # The array itself is kept, not its contiguous copy, so that each run sees it as it is then.
        self._write(Sequences(np.asarray(array) if zero_copy else rows.copy(), self.lod()))

    def lod(self) -> Lod:
        """For each level, outermost first, the offsets into the next level or into the rows."""
        return [list(level) for level in self._read().lod]

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        self._write(Sequences(self._read().rows, [[int(offset) for offset in level] for level in lod]))

    def recursive_sequence_lengths(self) -> Lod:
        return [np.diff(level).tolist() for level in self.lod()]

    def set_recursive_sequence_lengths(self, recursive_sequence_lengths: Sequence[Sequence[int]]) -> None:
        self.set_lod([[0, *itertools.accumulate(lengths)] for lengths in recursive_sequence_lengths])

    def has_valid_recursive_sequence_lengths(self) -> bool:
        rows, lod = self._read()
        ends = [len(level) - 1 for level in lod[1:]] + list(rows.shape[:1] or [-1])
        return all(level[:1] == [0] and level[-1] == end and level == sorted(level) for level, end in zip(lod, ends))

    def shape(self) -> list[int]:
        return list(self._read().rows.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        rows = self._read().rows
        return np.array(rows, dtype) if copy else np.asarray(rows, dtype)

    def __repr__(self) -> str:
        rows, lod = self._read()
        return f"LoDTensor({rows!r}, lod={lod})"


class _ScopeVariable(LoDTensor):
    """A variable of a scope, which is also its own tensor: reading and setting go to the scope."""

    def __init__(self, scope: _core.Scope, name: str) -> None:
        super().__init__()
        self._scope = scope
        self._name = name

    def get_tensor(self) -> LoDTensor:
        return self

    def _read(self) -> Sequences:
        return Sequences(*self._scope.get(self._name)) if self._scope.has(self._name) else self._value

    def _write(self, value: Sequences) -> None:
        if value.lod and not self._scope.has(self._name) and value.rows.size == 0:
            self._value = value  # A LoD that came before its rows.
        else:
            self._scope.set(self._name, as_feed(self._name, value))


class Scope(MissingNames):
    """Holds the persistable variables from run to run."""

    _seed: int | None = None  # Of the random ops without one of their own, once scull.seed has been called.

    def __init__(self) -> None:
        self._native = _core.Scope()
        # For each program, by its settings. They go when the program does.
        self._runners: weakref.WeakKeyDictionary[Any, dict[Any, tuple[Any, ...]]] = weakref.WeakKeyDictionary()
        if Scope._seed is not None:
            self._native.seed(Scope._seed)

    def var(self, name: str) -> _ScopeVariable:
        return _ScopeVariable(self._native, name)

    def find_var(self, name: str) -> _ScopeVariable | None:
        return self.var(name) if self._native.has(name) else None


__getattr__ = missing_names(__name__)
