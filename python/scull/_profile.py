from __future__ import annotations

import contextlib
import functools
import os
import warnings
import weakref
from typing import Any, Callable, Iterator, NoReturn, TypeVar, cast

from . import _core

# A process may have few files open, and may keep thousands of short profiles.
_MOST_BYTES_IN_MEMORY = 2**20

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _finish_whole_run_at(exit_at_once: Callable[[int], NoReturn]) -> Callable[[int], NoReturn]:
    def _exit(status: int) -> NoReturn:
        _core.finish_whole_run()
        exit_at_once(status)

    return _exit


if _core.RECORDS_WHOLE_RUN:
    # Under `scull exec --profile` only. A forked worker leaves through os._exit, which runs no exit handler.
    os._exit = _finish_whole_run_at(os._exit)  # type: ignore[assignment]


def stop_recording(sorted_key: str, path: str | os.PathLike[str]) -> Profile | None:
    """Ends the recording, if there is one, and leaves its timeline at `path`, if that is not empty."""
    stopped = _core.stop_profiler(sorted_key, os.fsencode(path))
    if stopped is None:
        return None
    result = Profile()
    result._take(*stopped)
    return result


class Profile:
    """What `profile` recorded. Within the `with` block, it is all that has been recorded so far."""

    def __init__(self) -> None:
        self._is_recorded = False
        self._path: bytes | None = None  # Leads to the open timeline, whatever has since been put at its path.
        self._small_timeline = b""
        self._analysis: _core.Analysis | None = None

    def _take(self, descriptor: int, warning: str) -> None:
        self._is_recorded = True
        # After a warning, the disk may have no room for a copy.
        if descriptor >= 0 and (warning or os.fstat(descriptor).st_size > _MOST_BYTES_IN_MEMORY):
            self._hold(descriptor)
        elif descriptor >= 0:
            with open(descriptor, "rb") as file:
                self._small_timeline = file.read()
        if warning:
            warnings.warn(warning, stacklevel=3)

    def _hold(self, descriptor: int) -> None:
        weakref.finalize(self, os.close, descriptor).atexit = False
        self._path = b"/proc/self/fd/%d" % descriptor

    @contextlib.contextmanager
    def _timeline(self) -> Iterator[bytes]:
        """A path to it, which holds within the block."""
        if self._is_recorded:
            yield self._file()
            return
        descriptor = _core.snapshot_profiler()
        if descriptor < 0:
            raise RuntimeError("this profile's recording was stopped by other code, which has its timeline")
        try:
            yield b"/proc/self/fd/%d" % descriptor
        finally:
            os.close(descriptor)

    def _file(self) -> bytes:
        if self._path is None:
            import tempfile

            with tempfile.TemporaryFile() as file:
                file.write(self._small_timeline)
                file.flush()
                self._hold(os.dup(file.fileno()))
        assert self._path is not None
        return self._path

    def _analysed(self) -> _core.Analysis:
        if self._analysis is not None:
            return self._analysis
        is_final = self._is_recorded
        with self._timeline() as path:
            analysis = _core.Analysis(path, "")
        if is_final:
            self._analysis = analysis
        return analysis

    def text(self, view: str = "summary") -> str:
        """One view of `scull report`: summary, events, ops, layers, gpu, instructions, memory or path."""
        return self._analysed().text(view)

    def data(self) -> dict[str, Any]:
        """Every view, with the keys of `scull report --format=json`."""
        import json

        data: dict[str, Any] = json.loads(self._analysed().json())
        return data

    def metrics(self) -> str:
        """Each model's calls, latency histogram and budget, in Prometheus's text format."""
        return self._analysed().metrics()

    def html(self) -> str:
        """The whole report as one offline page."""
        return self._analysed().html()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Copies the timeline to `path`, for `scull report`, `diff` and `whatif`."""
        with self._timeline() as timeline:
            _core.copy_timeline(timeline, os.fsencode(path))

    def __str__(self) -> str:
        analysis = self._analysed()
        return analysis.text("summary") + analysis.text("events")

    def _repr_html_(self) -> str:
        import html

        # A frame keeps the page's styles and scripts apart from the notebook's.
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html())}"></iframe>'


@contextlib.contextmanager
def profile(
    path: str | os.PathLike[str] = "",
    *,
    state: str = "All",
    tracer_option: str = "Default",
    skip_steps: int = 0,
    record_steps: int = 0,
    period_steps: int = 0,
    ring_mib: float | None = None,
    slow_step_ms: float = 0,
) -> Iterator[Profile]:
    """Records all threads while its block runs. With a `path`, the timeline is written there as it grows.

    Each option means what the flag of that name means to `scull run`.
    """
    ring_bytes = None if ring_mib is None else int(ring_mib * 2**20)
    if ring_bytes is not None and ring_bytes < 0:
        raise ValueError(f"ring_mib is {ring_mib}; it must be 0 or more")
    schedule = (skip_steps, record_steps, period_steps)
    if not _core.start_profiler(state, tracer_option, os.fsencode(path), schedule, ring_bytes, int(slow_step_ms * 1e6)):
        raise RuntimeError("the profiler is running already; end that profile first, or use scull.record for a part")
    result = Profile()
    try:
        yield result
    finally:
        stopped = _core.stop_profiler("total", b"")
        if stopped is not None:
            result._take(*stopped)


class record:
    """Times a `with` block, or each call of a function that it decorates, as a range in the profile.

    Ranges nest, and each must end on the thread where it began. One in an asyncio task belongs to that task, and may
    be held across `await`.
    """

    def __init__(self, name: str) -> None:
        self._range = _core.Range(name.encode(errors="backslashreplace"))

    def __enter__(self) -> None:
        self._range.begin()

    def __exit__(self, *exception: object) -> None:
        self._range.end()

    def __call__(self, function: _Function) -> _Function:
        import inspect

        @functools.wraps(function)
        def timed(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        @functools.wraps(function)
        async def timed_until_done(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return await function(*arguments, **keywords)

        return cast(_Function, timed_until_done if inspect.iscoroutinefunction(function) else timed)
