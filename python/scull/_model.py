from __future__ import annotations

import os
from typing import Any, Mapping, NamedTuple, Sequence, Union

import numpy as np

from . import _core
from ._feeds import Array, Lod, Sequences, as_feed

Source = Union[str, "os.PathLike[str]", bytes, bytearray, memoryview]


class TensorSpec(NamedTuple):
    """What a program declares of an input or an output. A size that it leaves open is None."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]

    def __repr__(self) -> str:
        return f"{self.name}: {self.dtype}[{', '.join('?' if size is None else str(size) for size in self.shape)}]"


class Model:
    """A Paddle program with its parameters, as `load` gives it. Any number of threads may call it at once.

    It can be pickled, as for a pool of processes. The copy has the parameters as they are then, and needs no file.
    """

    def __init__(self, loaded: _core.LoadedModel, options: Mapping[str, Any] | None = None) -> None:
        if not isinstance(loaded, _core.LoadedModel) or options is None:
            raise TypeError("a Model is not made directly; use scull.load(path)")
        self._loaded, self._options = loaded, options
        self._runner = _core.Runner(loaded, as_feed)
        self._inputs = tuple(self._runner.inputs)
        self._input_set = frozenset(self._inputs)
        self._fetches = self._runner.outputs

    @property
    def input_names(self) -> tuple[str, ...]:
        return self._inputs

    @property
    def output_names(self) -> tuple[str, ...]:
        """The program's fetches, or else its loss."""
        return tuple(self._fetches)

    @property
    def inputs(self) -> tuple[TensorSpec, ...]:
        """The name, dtype and shape of each."""
        return tuple(map(self._spec_of, self._inputs))

    @property
    def outputs(self) -> tuple[TensorSpec, ...]:
        return tuple(map(self._spec_of, self._fetches))

    def _spec_of(self, name: str) -> TensorSpec:
        dtype, shape = self._runner.declared_type(name)
        return TensorSpec(name, np.dtype(dtype), tuple(None if size < 0 else size for size in shape))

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
        return f"<scull.Model from {list(self.inputs)} to {list(self.outputs)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        loaded = self._loaded
        return _unpickle, (loaded.program_path, loaded.program_file, loaded.state(), self._options)


def _unpickle(path: bytes, program: bytes, state: dict[bytes, tuple[Array, Lod]], options: dict[str, Any]) -> Model:
    """Users may have stored pickles, which name this function and give it these arguments."""
    arrays = {name: as_feed(os.fsdecode(name), Sequences(*value)) for name, value in state.items()}
    return Model(_core.load_model((path, program), (b"", None), (b"", None), arrays, **options), options)


def _path_and_contents(source: Source, what: str) -> tuple[bytes, bytes | None]:
    if isinstance(source, (bytes, bytearray, memoryview)):
        return f"<the bytes of {what}>".encode(), bytes(source)
    return os.fsencode(source), None


def load(
    path: Source,
    *,
    params: Source = "",
    startup: Source = "",
    threads: int = 0,
    device: str = "cpu",
    passes: str = "all",
    paddle_version: str = "",
    keep_subnormals: bool = False,
    tf32: bool = False,
    places: int = 1,
    precision: str = "float32",
    tuning: Source = "",
) -> Model:
    """Loads a program or its folder. Each option means what the flag of that name means to `scull run`.

    `path`, `params`, `startup` and `tuning` may each be a file's contents instead, as bytes.
    """
    options: dict[str, Any] = {
        "threads": threads,
        "device": device,
        "passes": passes,
        "paddle_version": paddle_version,
        "keep_subnormals": keep_subnormals,
        "tf32": tf32,
        "places": places,
        "precision": precision,
        "tuning": _path_and_contents(tuning, "the tuning"),
    }
    loaded = _core.load_model(
        _path_and_contents(path, "the program"),
        _path_and_contents(params, "the parameters"),
        _path_and_contents(startup, "the startup program"),
        None,
        **options,
    )
    if isinstance(tuning, (str, os.PathLike)) and tuning:
        with open(tuning, "rb") as file:
            options["tuning"] = os.fsencode(tuning), file.read()  # So that a pickle needs no file.
    return Model(loaded, options)
