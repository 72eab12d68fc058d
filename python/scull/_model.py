from __future__ import annotations

import os
from typing import Any, Mapping, Sequence

import numpy as np

from . import _core
from ._feeds import Array, Sequences, as_feed


class Model:
    """A Paddle program with its parameters, as `load` gives it. Any number of threads may call it at once."""

    def __init__(self, runner: _core.Runner) -> None:
        if not isinstance(runner, _core.Runner):
            raise TypeError("a Model is not made directly; use scull.load(path)")
        self._runner = runner
        self._inputs = tuple(runner.inputs)
        self._input_set = frozenset(self._inputs)
        self._fetches = runner.outputs

    @property
    def input_names(self) -> tuple[str, ...]:
        return self._inputs

    @property
    def output_names(self) -> tuple[str, ...]:
        """The program's fetches, or else its loss."""
        return tuple(self._fetches)

    def __call__(self, /, *arrays: Any, **named: Any) -> Any:
        """Runs one step on inputs given by position or name. Returns the output, or a list if there are several."""
        if len(arrays) > len(self._inputs):
            raise TypeError(f"{len(arrays)} inputs were given, but the model has only {list(self._inputs)}")
        for name, array in zip(self._inputs, arrays):
            if name in named:
                raise TypeError(f"the input {name!r} was given both by position and by name")
            named[name] = array
        results = self._runner.run(self._with_lod(named), self._fetches, False)
        return results[0] if len(results) == 1 else results

    def run(self, feeds: Mapping[str, Any], fetches: Sequence[str] | None = None) -> dict[str, Array]:
        """Runs one step, and returns the variables in `fetches`, or else the outputs.

        Keys are as in the .npz files of `scull run`: NAME.lod0 is a level of NAME's LoD, and NAME.0 an array's element.
        """
        names = self._fetches if fetches is None else [fetches] if isinstance(fetches, str) else list(fetches)
        results: dict[str, Array] = {}
        for name, value in zip(names, self._runner.run(self._with_lod(dict(feeds)), names, True)):
            if isinstance(value, tuple) and not value[1]:  # The usual case, which a short step would feel otherwise.
                results[name] = value[0]
                continue
            keyed = {f"{name}.{i}": item for i, item in enumerate(value)} if isinstance(value, list) else {name: value}
            for key, (rows, lod) in keyed.items():
                results[key] = rows
                results.update({f"{key}.lod{level}": np.array(offsets) for level, offsets in enumerate(lod)})
        return results

    def _with_lod(self, feeds: dict[str, Any]) -> dict[str, Any]:
        if feeds.keys() <= self._input_set:
            return feeds
        for name in [name for name in self._inputs if name in feeds and f"{name}.lod0" in feeds]:
            lod: list[list[int]] = []
            while f"{name}.lod{len(lod)}" in feeds:
                lod.append(np.asarray(feeds.pop(f"{name}.lod{len(lod)}")).tolist())
            feeds[name] = Sequences(feeds[name], lod)
        return feeds

    def __repr__(self) -> str:
        return f"<scull.Model from {list(self._inputs)} to {self._fetches}>"


def load(
    path: str | os.PathLike[str],
    *,
    params: str | os.PathLike[str] = "",
    startup: str | os.PathLike[str] = "",
    threads: int = 0,
    device: str = "cpu",
    passes: str = "all",
    paddle_version: str = "",
    keep_subnormals: bool = False,
    tf32: bool = False,
    places: int = 1,
    precision: str = "float32",
) -> Model:
    """Loads a program or its folder. Each option means what the flag of that name means to `scull run`."""
    files = [os.fsencode(file) for file in (path, params, startup)]
    return Model(
        _core.load_model(
            files[0],
            files[1],
            files[2],
            threads,
            device,
            passes,
            paddle_version,
            keep_subnormals,
            tf32,
            places,
            precision,
            as_feed,
        )
    )
