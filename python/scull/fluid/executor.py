"""Runs programs."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, Sequence

from .. import _core
from .._feeds import Sequences, as_feed
from .._profile import record
from .._unsupported import MissingNames, missing_names
from . import framework
from ._printing import Printer, printers_of
from ._program import Program
from ._variable import Variable, as_list, name_of
from .compiler import CompiledProgram
from .core import CPUPlace, CUDAPlace, LoDTensor, Place, Scope

__all__ = ["Executor", "global_scope", "scope_guard"]

_scope = Scope()


def global_scope() -> Scope:
    return _scope


@contextlib.contextmanager
def scope_guard(scope: Scope) -> Iterator[None]:
    """Makes `scope` the global one within the block."""
    global _scope
    if not isinstance(scope, Scope):
        raise TypeError(f"scope_guard takes a Scope, not {type(scope).__name__}")
    outer, _scope = _scope, scope
    try:
        yield
    finally:
        _scope = outer


def _as_tensors(result: Any) -> Any:
    if isinstance(result, list):
        return [_as_tensors(element) for element in result]
    tensor = LoDTensor()
    tensor._write(Sequences(*result))
    return tensor


def _as_batches(feed: Any) -> list[dict[str, Any]]:
    """One to split, or one for each place."""
    if not isinstance(feed, (list, tuple)):
        return [dict(feed or {})]
    for place, batch in enumerate(feed):
        if set(batch) != set(feed[0]):
            raise ValueError(f"the feeds of places 0 and {place} have different names; feed the same variables to all")
    return [{name: batch[name] for name in feed[0]} for batch in feed]


def _run_printing(
    runner: _core.Runner,
    printers: list[Printer],
    batches: list[dict[str, Any]],
    fetches: list[Any],
    return_numpy: bool,
    return_merged: bool,
) -> list[Any]:
    by_place = runner.run_apart(batches, fetches + [printer.name for printer in printers], True, return_merged)
    for printer, value in zip(printers, by_place[0][len(fetches) :]):
        printer.show(Sequences(*value))
    wanted = [results[: len(fetches)] for results in by_place]
    results = wanted[0] if return_merged else [list(of_fetch) for of_fetch in zip(*wanted)]
    return [(_as_arrays if return_numpy else _as_tensors)(result) for result in results]


def _as_arrays(result: Any) -> Any:
    return [_as_arrays(element) for element in result] if isinstance(result, list) else result[0]


def _only_initializes(program: Program) -> bool:
    return not any(op.input_names for op in program.global_block().ops)


class Executor(MissingNames):
    """Runs programs on a place, which is the CPU by default, or on those that with_data_parallel gave them."""

    def __init__(self, place: Place | None = None) -> None:
        if not isinstance(place, (CPUPlace, CUDAPlace, type(None))):
            raise TypeError(f"Executor takes a CPUPlace or a CUDAPlace, not {type(place).__name__}")
        self.place = place or CPUPlace()
        self._last: tuple[Any, ...] = (None,) * 7  # What the last run was given and looked up.

    def run(
        self,
        program: Program | CompiledProgram | None = None,
        feed: dict[str, Any] | Sequence[dict[str, Any]] | None = None,
        fetch_list: Sequence[Variable | str] | Variable | str | None = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        return_merged: bool = True,
        use_prune: bool = False,
    ) -> list[Any]:
        """Runs one step. Plans are always cached, and made again when the program changes."""
        given = framework._main if program is None else program
        scope = _scope if scope is None else scope
        last_given, last_scope, pruned, plain, revision, runner, printers = self._last
        if given is not last_given or scope is not last_scope or revision != plain._revision or pruned or use_prune:
            self._find_runner(given, scope, as_list(fetch_list) if use_prune else None)
            plain, _, runner, printers = self._last[3:]
        for name, rate in plain._schedules:
            scope._native.set(name, as_feed(name, [rate()], "float32"))
        if plain._loaders:
            feed = self._add_loaded(given, feed)
        if type(fetch_list) is not list:
            fetch_list = as_list(fetch_list)
        if printers:
            return _run_printing(runner, printers, _as_batches(feed), fetch_list, return_numpy, return_merged)
        if type(feed) is dict and return_merged:
            results: list[Any] = runner.run(feed, fetch_list, not return_numpy)
        else:
            by_place = runner.run_apart(_as_batches(feed), fetch_list, not return_numpy, return_merged)
            results = by_place[0] if return_merged else [list(of_fetch) for of_fetch in zip(*by_place)]
        return results if return_numpy else [_as_tensors(result) for result in results]

    def _add_loaded(self, given: Program | CompiledProgram, feed: Any) -> list[dict[str, Any]] | dict[str, Any]:
        compiled = given if isinstance(given, CompiledProgram) else CompiledProgram(given)
        feeds = _as_batches(feed)
        places = len(compiled._settings(self.place)[0])
        for loader in compiled._program._loaders:
            feeds = loader._add_to(feeds, places)
        return feeds if len(feeds) > 1 or isinstance(feed, (list, tuple)) else feeds[0]

    def _find_runner(self, given: Any, scope: Scope, prune_to: list[Variable | str] | None) -> None:
        compiled = given if isinstance(given, CompiledProgram) else CompiledProgram(given)
        program = compiled._program
        devices, scale, threads, passes = compiled._settings(self.place)
        if _only_initializes(program):
            devices, scale = ("cpu",), None  # There the random numbers are Paddle's, and the others get a copy.
        targets = None if prune_to is None else tuple(map(name_of, prune_to))
        runners = scope._runners.setdefault(program, {})
        key = (devices, scale, threads, passes, targets, compiled._syncs_batch_norm)
        if key not in runners or runners[key][0] != program._revision:
            with record("load_program"):
                wanted = program if targets is None else program._pruned((), targets)
                data = (wanted._with_synced_batch_norm() if compiled._syncs_batch_norm else wanted)._data()
                runner = _core.Runner(
                    data, program._loaded_from, scope._native, devices, scale, threads, passes, as_feed
                )
                runners[key] = program._revision, runner, printers_of(wanted)
        self._last = (given, scope, targets is not None, program, *runners[key])

    def close(self) -> None:
        self._last = (None,) * 7


__getattr__ = missing_names(__name__)
