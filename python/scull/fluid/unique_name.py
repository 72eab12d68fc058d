"""Names such as fc_0 and fc_1, numbered for each prefix."""

from __future__ import annotations

import collections
import contextlib
from typing import Callable, Iterable, Iterator

from .._unsupported import missing_names, refuse

__all__ = ["generate", "guard", "switch"]


class UniqueNameGenerator:
    def __init__(self, prefix: str | None = None) -> None:
        self._prefix = prefix or ""
        self._counts: collections.Counter[str] = collections.Counter()
        self._taken: set[str] = set()

    def __call__(self, key: str) -> str:
        while True:
            name = f"{self._prefix}{key}_{self._counts[key]}"
            self._counts[key] += 1
            if name not in self._taken:
                return name


_generator: Callable[[str], str] = UniqueNameGenerator()


def generate(key: str) -> str:
    return _generator(key)


def _pass_over(names: Iterable[str]) -> None:
    """Keeps the present numbering from giving out these names."""
    if isinstance(_generator, UniqueNameGenerator):
        _generator._taken.update(names)


def switch(
    new_generator: Callable[[str], str] | None = None, new_para_name_checker: None = None
) -> tuple[Callable[[str], str], None]:
    """Starts numbering afresh, or goes on with `new_generator`. Returns the arguments that switch back."""
    global _generator
    refuse("switch", new_para_name_checker=new_para_name_checker)
    old, _generator = _generator, new_generator or UniqueNameGenerator()
    return old, None


@contextlib.contextmanager
def guard(new_generator: Callable[[str], str] | str | bytes | None = None) -> Iterator[None]:
    """Numbers afresh within the block. Text is put before each name."""
    if isinstance(new_generator, bytes):
        new_generator = new_generator.decode()
    old = switch(UniqueNameGenerator(new_generator) if isinstance(new_generator, str) else new_generator)
    try:
        yield
    finally:
        switch(*old)


__getattr__ = missing_names(__name__)
