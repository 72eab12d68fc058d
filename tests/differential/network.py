"""A program that a generator builds through Paddle's own Python API."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .draw import Array, Draw


class Network(Draw):
    """The generator runs in static mode, under a guard of fresh programs, and returns the variables to compare."""

    def __init__(self, name: str, release: str, seed: str) -> None:
        super().__init__(name, release, seed)
        self.tolerance = 1e-4
        self.runs_startup = False  # Whether scull runs the startup program, rather than being given its results.
        self.shakes_vectors = False  # Whether biases and norms' statistics are moved off their initial 0s and 1s.
        self.paddle: Any = None
        self.static: Any = None  # paddle.static, or paddle.fluid in 1.8.
        self.feeds: dict[str, Array] = {}

    def feed(self, array: Array, declared: Sequence[int] | None = None) -> Any:
        """A variable that is fed this array. `declared` is its shape in the file, which may have -1s."""
        name = f"feed{len(self.feeds)}"
        self.feeds[name] = array
        shape = list(array.shape if declared is None else declared)
        return self.static.data(name, shape, str(array.dtype), lod_level=len(self.lod_of(array)))
