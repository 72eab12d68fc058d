"""What the functions of Paddle 2 share: they add ops, with that release's meanings, to the default program."""

from __future__ import annotations

from typing import Any, Mapping

from .. import _mode
from ..fluid._layer import Layer
from ..fluid._variable import Variable, as_list
from ..fluid.framework import default_main_program, default_startup_program

_VERSION_STAMP = 2_006_002


def follow_paddle_2() -> None:
    """A program's first op decides its release. So a sum, say, has no axes here, where fluid's has one."""
    for program in (default_main_program(), default_startup_program()):
        if not program.global_block().ops:
            program._version = _VERSION_STAMP


def layer(kind: str, inputs: Mapping[str, Any], name: str | None = None) -> Layer:
    given = [each for value in inputs.values() for each in as_list(value)]
    if _mode.in_dynamic_mode() and not any(isinstance(each, Variable) for each in given):
        raise NotImplementedError(_mode.needs_dygraph(f"computing {kind} at once"))
    follow_paddle_2()
    return Layer(kind, name)


def op(op_type: str, inputs: Mapping[str, Any], name: str | None = None, /, **attrs: Any) -> Variable:
    return layer(op_type, inputs, name).op(op_type, inputs, **attrs)


def ops(
    op_type: str, inputs: Mapping[str, Any], slots: str, name: str | None = None, /, **attrs: Any
) -> list[Variable]:
    return layer(op_type, inputs, name).ops(op_type, inputs, slots, **attrs)
