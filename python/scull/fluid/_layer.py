"""What every layer needs: names, outputs and parameters."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from . import unique_name
from ._variable import _FLOATS, Parameter, Variable
from .core import _element_type
from .framework import default_main_program, default_startup_program
from .initializer import Constant, Initializer, Xavier
from .param_attr import _as_param_attr


def initialize(variable: Variable, initializer: Initializer) -> None:
    """Has the startup program give `variable` its first value, unless it does already."""
    block = default_startup_program().global_block()
    if block.has_var(variable.name) and block.var(variable.name).op is not None:
        return
    if isinstance(variable, Parameter):
        twin = block._add(Parameter(block, variable.name, variable.shape, variable.dtype, variable.trainable))
    else:
        twin = block.create_var(name=variable.name, shape=variable.shape, dtype=variable.dtype, persistable=True)
    initializer(twin, block)


def require_variable(function: str, value: Any) -> Variable:
    if not isinstance(value, Variable):
        raise TypeError(f"{function} takes a Variable, not {type(value).__name__}; layers.assign makes one")
    return value


def pair(value: Any) -> list[int]:
    """For height and width."""
    return [int(size) for size in value] if isinstance(value, (list, tuple)) else [int(value)] * 2


class Layer:
    """One call of a layer function. Its variables are named as Paddle names them, so saved parameters match."""

    def __init__(self, kind: str, name: str | None = None) -> None:
        self.kind = kind
        self.name = name or unique_name.generate(kind)
        self.block = default_main_program().global_block()

    def temporary(self, **traits: Any) -> Variable:
        """An output. Give its shape and dtype if they depend on the data; otherwise its op declares them."""
        return self.block.create_var(name=self.block._new_name(self.name + ".tmp"), **traits)

    def ops(self, op_type: str, inputs: Mapping[str, Any], slots: str, /, **attrs: Any) -> list[Variable]:
        """Adds an op with a new variable in each of the output `slots`, which spaces separate."""
        outputs = {slot: self.temporary() for slot in slots.split()}
        self.block.append_op(op_type, inputs, outputs, attrs)
        return list(outputs.values())

    def op(self, op_type: str, inputs: Mapping[str, Any], out: Variable | None = None, /, **attrs: Any) -> Variable:
        """Adds an op whose one output is called Out."""
        out = self.temporary() if out is None else out
        self.block.append_op(op_type, inputs, {"Out": out}, attrs)
        return out

    def parameter(
        self, attr: Any, shape: Sequence[int], dtype: Any, default: Initializer | None = None, is_bias: bool = False
    ) -> Parameter:
        attr = _as_param_attr(attr)
        name = attr.name or self.block._new_name(f"{self.name}.{'b' if is_bias else 'w'}")
        made = Parameter(self.block, name, shape, dtype, attr.trainable, attr.learning_rate, attr.regularizer)
        parameter = self.block._add(made)
        if not isinstance(parameter, Parameter) or (parameter.shape, parameter.dtype) != (made.shape, made.dtype):
            raise ValueError(f"{self.name} needs {made}, but the program has {parameter}; give it another name")
        parameter.need_clip = getattr(attr, "need_clip", True)
        is_zero = is_bias or _element_type(dtype) not in _FLOATS
        initialize(parameter, attr.initializer or default or (Constant() if is_zero else Xavier()))
        return parameter

    def bias(self, attr: Any, shape: Sequence[int], dtype: Any) -> Parameter | None:
        return None if attr is False else self.parameter(attr, shape, dtype, is_bias=True)

    def add_bias(self, x: Variable, attr: Any, axis: int) -> Variable:
        bias = self.bias(attr, [x.shape[axis]], x.dtype)
        return x if bias is None else self.op("elementwise_add", {"X": x, "Y": bias}, axis=axis)

    def activate(self, x: Variable, act: str | None) -> Variable:
        return x if act is None else self.op(act, {"X": x})


def apply(op_type: str, x: Variable, name: str | None = None, /, **attrs: Any) -> Variable:
    """A layer that is one op from X to Out."""
    return Layer(op_type, name).op(op_type, {"X": x}, **attrs)


def constant(variable: Variable) -> Variable:
    variable.stop_gradient = True
    return variable
