"""Seeded random shapes, tensors and choices."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np

if TYPE_CHECKING:
    Array = np.ndarray[Any, Any]
else:
    Array = np.ndarray

T = TypeVar("T")

FLOATS = ("float32", "float32", "float64")
NUMBERS = (*FLOATS, "int32", "int64")
ALL_TYPES = (*NUMBERS, "bool", "uint8")
# For `dtype` attributes.
CODES = {"bool": 0, "int16": 1, "int32": 2, "int64": 3, "float32": 5, "float64": 6, "uint8": 20, "int8": 21}


class Skipped(Exception):
    pass


class Draw:
    """What a generator is handed: the source of its random choices, and the settings of the comparison."""

    def __init__(self, name: str, release: str, seed: str) -> None:
        self.name = name
        self.release = release  # "1.8", "2.6" or "3.3", which compare as expected.
        self.old = release == "1.8"
        self.seed = zlib.crc32(f"{name} {release} {seed}".encode()) % 2**30 + 1
        self.rng = np.random.RandomState(self.seed)
        self.wants_gradient = False
        self.steps = 1  # How often the program runs. The last run's results are compared.
        self.tolerance = 1e-5
        self.relative = False  # Whether each element, however tiny, is held to its own magnitude.
        self._lods: dict[int, tuple[Array, list[list[int]]]] = {}

    def skip(self) -> NoReturn:
        raise Skipped

    def integer(self, low: int, high: int) -> int:
        """Both ends are included."""
        return int(self.rng.randint(low, high + 1))

    def integers(self, count: int, low: int, high: int) -> list[int]:
        return [self.integer(low, high) for _ in range(count)]

    def real(self, low: float = -2, high: float = 2) -> float:
        return float(self.tensor([], "float32", low, high))

    def flag(self, chance: float = 0.5) -> bool:
        return bool(self.rng.rand() < chance)

    def pick(self, *choices: T) -> T:
        return choices[self.rng.randint(len(choices))]

    def maybe(self, value: T, chance: float = 0.5) -> T | None:
        """An input or attribute that is None is left out."""
        return value if self.flag(chance) else None

    def axis(self, rank: int) -> int:
        return self.integer(-rank, rank - 1) if rank > 0 else self.pick(0, -1)

    def axes(self, rank: int, least: int = 1) -> list[int]:
        """Different axes in any order, some of them negative."""
        chosen = self.rng.permutation(rank)[: self.integer(min(least, rank), rank)]
        return [int(axis) - rank * self.flag(0.3) for axis in chosen]

    def dtype(self, choices: Sequence[str] = FLOATS) -> str:
        """Always a float when drawing for a gradient."""
        return self.pick(*[choice for choice in choices if "float" in choice or not self.wants_gradient])

    def shape(self, least: int = 0, most: int = 4, largest: int = 5, empty: float = 0) -> list[int]:
        """Of a rank from `least` to `most`, never 0-d in 1.8. `empty` is the chance that one size is 0."""
        shape = self.integers(self.integer(max(least, self.old), max(most, self.old)), 1, largest)
        if shape and self.flag(empty):
            shape[self.axis(len(shape))] = 0
        return shape

    def tensor(
        self, shape: Sequence[int] | None = None, dtype: Any = "float32", low: float = -4, high: float = 4
    ) -> Array:
        """Floats take 256 levels in [low, high), which keeps the stored cases small; integers include `high`."""
        shape = self.shape() if shape is None else shape
        kind = np.dtype(dtype).kind
        if kind == "f":
            return np.array(low + (high - low) / 256 * self.rng.randint(0, 256, shape), dtype)
        low, high = (0, 1) if kind == "b" else (max(low, 0) if kind == "u" else low, high)
        return np.array(self.rng.randint(int(np.ceil(low)), int(high) + 1, shape), dtype)

    def distinct(self, shape: Sequence[int], dtype: Any = "float32") -> Array:
        """Without ties."""
        count = int(np.prod(shape))
        values = self.rng.permutation(count).reshape(shape) - count // 2
        return np.array(values / 8 if np.dtype(dtype).kind == "f" else values, dtype)

    def offsets(self, sequences: int | None = None, shortest: int = 1, longest: int = 4) -> list[int]:
        """One level of LoD."""
        lengths = self.integers(self.integer(1, 4) if sequences is None else sequences, shortest, longest)
        return [0, *np.cumsum(lengths).tolist()]

    def lod(self, array: Array, *levels: Sequence[int]) -> Array:
        """Gives the array these offsets, outermost first, and returns it."""
        self._lods[id(array)] = array, [[int(offset) for offset in level] for level in levels]
        return array

    def lod_of(self, array: Array) -> list[list[int]]:
        return self._lods[id(array)][1] if id(array) in self._lods else []


def f32(values: Any) -> Array:
    return np.array(values, "float32")


def i32(values: Any) -> Array:
    return np.array(values, "int32")


def i64(values: Any) -> Array:
    return np.array(values, "int64")


def pieces(values: Sequence[int], dtype: str = "int32") -> list[Array]:
    """A tensor of one element for each, as in ShapeTensorList."""
    return [np.array([value], dtype) for value in values]


def describe(array: Array, lod: list[list[int]]) -> str:
    values = f" {array.tolist()}" if array.size <= 12 else ""
    return f"{array.dtype}{list(array.shape)}{f' lod {lod}' if lod else ''}{values}"
