"""Errors for the parts of Paddle's interface that scull lacks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Callable, NoReturn


def _no_such_name(owner: str, name: str) -> AttributeError:
    if name.startswith("_"):
        return AttributeError(f"{owner} has no attribute {name!r}")
    return AttributeError(f"{owner}.{name} is not supported by scull, or is misspelt; docs/python.md lists what is")


def missing_names(module: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""

    def refuse(name: str) -> NoReturn:
        raise _no_such_name(module, name)

    return refuse


class MissingNames:
    """The same for a class's instances."""

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            raise _no_such_name(type(self).__name__, name)


def refuse(function: str, remedy: str = "leave it out", **given: object) -> None:
    """Raises for the first of the arguments that is neither None, False nor 0."""
    for argument, value in given.items():
        if value is not None and not (isinstance(value, int) and value == 0):
            raise NotImplementedError(f"{function}: the argument {argument} is not supported by scull; {remedy}")
