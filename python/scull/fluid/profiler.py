"""Paddle's profiler calls. The report goes to sys.stdout, and the file is a timeline for `scull report`."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Iterator, Sequence

from .. import _core
from .._profile import profile, stop_recording
from .._unsupported import missing_names, refuse

__all__ = ["cuda_profiler", "profiler", "reset_profiler", "start_profiler", "stop_profiler"]


@contextlib.contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except _core.Error as error:
        raise ValueError(str(error)) from None


def start_profiler(state: str, tracer_option: str = "Default") -> None:
    """`state` is CPU, GPU or All, and `tracer_option` Default, OpDetail or AllOpDetail. Does nothing if it runs."""
    with _as_value_errors():
        _core.check_profiler_options(state, tracer_option, "default")
    _core.start_profiler(state, tracer_option, b"", (0, 0, 0), None, 0)


def stop_profiler(sorted_key: str | None = None, profile_path: str | os.PathLike[str] = "/tmp/profile") -> None:
    """`sorted_key` is calls, total, max, min or ave. The folder of `profile_path` is created."""
    with _as_value_errors():
        _core.check_profiler_options("All", "Default", sorted_key or "default")
    result = stop_recording(sorted_key or "default", profile_path)
    if result is not None and _core.is_first_rank():
        sys.stdout.write(str(result))
        sys.stdout.flush()


def reset_profiler() -> None:
    """Forgets what has been recorded so far."""
    _core.reset_profiler()


@contextlib.contextmanager
def profiler(
    state: str,
    sorted_key: str | None = None,
    profile_path: str | os.PathLike[str] = "/tmp/profile",
    tracer_option: str = "Default",
) -> Iterator[None]:
    with _as_value_errors():
        _core.check_profiler_options(state, tracer_option, sorted_key or "default")
    start_profiler(state, tracer_option)
    try:
        yield
    finally:
        stop_profiler(sorted_key, profile_path)


@contextlib.contextmanager
def cuda_profiler(
    output_file: str | os.PathLike[str], output_mode: str | None = None, config: Sequence[str] | None = None
) -> Iterator[None]:
    """Writes the report's gpu view: as CSV by default, and as text for the mode "kvp"."""
    refuse("cuda_profiler", config=config or None)
    if output_mode not in (None, "csv", "kvp"):
        raise ValueError(f"the output_mode is {output_mode!r}; use csv or kvp")
    with profile() as result:
        yield
    analysis = result._analysed()
    _core.write_file(
        os.fsencode(output_file), (analysis.text if output_mode == "kvp" else analysis.csv)("gpu").encode()
    )


__getattr__ = missing_names(__name__)
