"""The programs that layers add to, and the places where they run."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Iterable, Iterator, Sequence

from .. import _core
from .._unsupported import missing_names
from ._operator import Operator
from ._program import Block, Program, name_scope
from ._variable import Parameter, Variable
from .core import CPUPlace, CUDAPlace, Place, get_cuda_device_count, is_compiled_with_cuda

__all__ = [
    "Block",
    "Operator",
    "Parameter",
    "Program",
    "Variable",
    "cpu_places",
    "cuda_places",
    "default_main_program",
    "default_startup_program",
    "in_dygraph_mode",
    "is_compiled_with_cuda",
    "name_scope",
    "program_guard",
    "require_version",
]

_main = Program()
_startup = Program()


def default_main_program() -> Program:
    return _main


def default_startup_program() -> Program:
    """The program that gives the parameters their first values."""
    return _startup


@contextlib.contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Makes these the default programs within the block."""
    global _main, _startup
    for program in (main_program, startup_program or main_program):
        if not isinstance(program, Program):
            raise TypeError(f"program_guard takes Programs, not {type(program).__name__}")
    outer = _main, _startup
    _main, _startup = main_program, startup_program or _startup
    try:
        yield
    finally:
        _main, _startup = outer


def cpu_places(device_count: int | None = None) -> list[CPUPlace]:
    text = os.environ.get("CPU_NUM", "1")
    if device_count is None and not (text.isdecimal() and int(text) > 0):
        raise ValueError(f"CPU_NUM is {text!r}; set it to a number of places, or unset it")
    return [CPUPlace()] * (int(text) if device_count is None else device_count)


def cuda_places(device_ids: Iterable[int] | int | None = None) -> list[CUDAPlace]:
    """By default those in FLAGS_selected_gpus, or else all; but under mpirun one, since each rank takes its own."""
    selected = os.environ.get("FLAGS_selected_gpus")  # noqa: SIM112 (the name is Paddle's)
    if device_ids is None and selected:
        device_ids = [int(ordinal) for ordinal in selected.split(",")]
    if device_ids is None:
        device_ids = range(1 if _core.rank_count() > 1 else max(get_cuda_device_count(), 1))
    return [CUDAPlace(ordinal) for ordinal in ([device_ids] if isinstance(device_ids, int) else device_ids)]


def _default_places(like: Place) -> Sequence[Place]:
    return cpu_places() if like._device == "cpu" else cuda_places()


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raises unless Paddle 1.8.5, whose interface this is, lies between the two."""

    def parts(version: str) -> list[int]:
        if not re.fullmatch(r"\d+(\.\d+){0,3}", version):
            raise ValueError(f"{version!r} is not a version; write it like '1.6.0'")
        return [*map(int, version.split(".")), 0, 0, 0][:4]

    if not parts(min_version) <= parts("1.8.5") <= parts(max_version or "1.8.5"):
        wanted = f"from {min_version} to {max_version}" if max_version else f"{min_version} or later"
        raise RuntimeError(f"the script asks for Paddle {wanted}, and scull.fluid is 1.8.5; run it on that Paddle")


def in_dygraph_mode() -> bool:
    return False


__getattr__ = missing_names(__name__)
