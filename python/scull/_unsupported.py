"""Errors for the parts of Paddle's interface that scull lacks."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Callable, NoReturn

# Then the user may never have written `scull`, and has to be told where the error comes from.
is_standing_in = False


# With nn.Layer and its subclasses, these are where a dygraph script starts.
_OF_DYGRAPH = re.compile(r"\w+\.(to_tensor|Tensor|no_grad|grad|Model|fluid\.dygraph|jit\.\w+|nn\.[A-Z]\w*)")


def lacks(name: str) -> str:
    why = " It belongs to Paddle's dygraph mode, which scull does not have." if _OF_DYGRAPH.fullmatch(name) else ""
    if not is_standing_in:
        return f"{name} is not supported by scull, or is misspelt; docs/python.md and docs/static.md list what is.{why}"
    return (
        f"{name} is not supported by scull, which is standing in for Paddle in this process.{why} scull runs exported "
        "models and static programs (docs/applications.md lists the names). Run this part on Paddle itself, without "
        "`scull exec` or scull.install_as_paddle(), or export the model and run it with paddle.inference"
    )


def no_such_name(owner: str, name: str) -> AttributeError:
    is_pythons_own = name.startswith("__") or (name.startswith("_") and not is_standing_in)
    return AttributeError(f"{owner} has no attribute {name!r}" if is_pythons_own else lacks(f"{owner}.{name}"))


def missing_names(module: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""

    def refuse(name: str) -> NoReturn:
        raise no_such_name(module, name)

    return refuse


class MissingNames:
    """The same for a class's instances."""

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            raise no_such_name(type(self).__name__, name)


def refuse(function: str, remedy: str = "leave it out", **given: object) -> None:
    """Raises for the first of the arguments that is neither None, False nor 0."""
    for argument, value in given.items():
        if value is not None and not (isinstance(value, int) and value == 0):
            raise NotImplementedError(f"{function}: the argument {argument} is not supported by scull; {remedy}")
