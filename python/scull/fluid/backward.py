"""Adds gradients to a program. The work is done in framework/autodiff."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Sequence

from .. import _core
from .._unsupported import missing_names, refuse
from ._operator import Operator, Role
from ._program import Block
from ._variable import _FLOATS, Variable, as_list, name_of
from .core import VarType

__all__ = ["append_backward", "gradients"]


def _differentiate(
    block: Block,
    targets: list[str],
    seeds: list[str],
    sources: list[str],
    stopped: Any,
    of_loss: bool,
    check: Callable[[list[str]], None] | None = None,
) -> list[Variable | None]:
    """`check` sees the name of each source's gradient, or "", while the program is still as it was."""
    stops = [name for name, variable in block.vars.items() if variable.stop_gradient]
    stops += [block.var(name_of(variable)).name for variable in as_list(stopped)]
    variables, ops, outputs, found = _core.make_backward(block.program._data(), targets, seeds, sources, stops, of_loss)
    if check is not None:
        check(found)

    for data in variables:
        block._add(Variable(block, name=data[0]))._declare(data)
    for index, slot, name in outputs:
        block.ops[index]._outputs[slot] = [name]
    for origin, (op_type, reads, writes, attrs) in ops:
        if origin >= 0:
            # The forward op's own values have the exact types, and say which line and layer the gradient is of.
            forward = block.ops[origin]
            for name in forward.attr_names:
                is_inherited = name in ("op_callstack", "op_namescope")
                if is_inherited or (name in attrs and attrs[name] in (None, forward.attr(name))):
                    attrs[name] = forward._attrs[name]
        op = Operator(block, (op_type, reads, writes, attrs))
        block.ops.append(op)
        for name in filter(block.has_var, op.output_arg_names):
            block.vars[name].op = op
    block.program._revision += 1
    return [block.var(name) if name else None for name in found]


def append_backward(
    loss: Variable,
    parameter_list: Sequence[Variable | str] | None = None,
    no_grad_set: Iterable[Variable | str] | None = None,
    callbacks: None = None,
    checkpoints: None = None,
) -> list[tuple[Variable, Variable]]:
    """Returns each trainable parameter that the loss depends on, with its gradient.

    Inputs with `stop_gradient=False` get gradients too, called NAME@GRAD.
    """
    refuse("append_backward", callbacks=callbacks or None, checkpoints=checkpoints or None)
    return _append_backward(loss, parameter_list, no_grad_set, must_train=False)


def _nothing_to_train(loss: Variable) -> ValueError:
    block = loss.block
    loaded = [
        name
        for name, variable in block.vars.items()
        if variable.persistable and variable.dtype in _FLOATS and name in block.program._loaded_names
        if variable.type == VarType.LOD_TENSOR
    ]
    remedy = (
        f"a loaded model does not say which variables are parameters, so name those to train in parameter_list, "
        f"such as {loaded[:3]}"
        if loaded
        else "check trainable, stop_gradient, parameter_list and no_grad_set"
    )
    return ValueError(f"the loss {loss.name} depends on no trainable parameter, so nothing would be trained; {remedy}")


def _append_backward(
    loss: Variable,
    parameter_list: Sequence[Variable | str] | None,
    no_grad_set: Iterable[Variable | str] | None,
    must_train: bool,
) -> list[tuple[Variable, Variable]]:
    if not isinstance(loss, Variable):
        raise TypeError(f"the loss must be a Variable, not {type(loss).__name__}")
    if loss.shape not in ((), (1,)):
        raise ValueError(f"the loss {loss.name} has the shape {loss.shape}; make it one number, as layers.mean does")
    block = loss.block
    if parameter_list:
        parameters = [block.var(name_of(parameter)) for parameter in parameter_list]
        # A loaded model's persistable variables include its lists of feeds and results.
        parameters = [parameter for parameter in parameters if parameter.type == VarType.LOD_TENSOR]
    else:
        parameters = [parameter for parameter in block.all_parameters() if parameter.trainable]
    inputs = [variable for variable in block.vars.values() if variable.is_data and not variable.stop_gradient]
    sources = [variable.name for variable in parameters + inputs]

    def check(found: list[str]) -> None:
        if must_train and not any(name and getattr(each, "trainable", True) for each, name in zip(parameters, found)):
            raise _nothing_to_train(loss)

    found = _differentiate(block, [loss.name], [""], sources, no_grad_set, of_loss=True, check=check)
    if loss.op is not None:
        loss.op._set_attr("op_role", Role.LOSS)
    return [(parameter, gradient) for parameter, gradient in zip(parameters, found) if gradient is not None]


def gradients(
    targets: Variable | Sequence[Variable],
    inputs: Variable | Sequence[Variable],
    target_gradients: Variable | Sequence[Variable | None] | None = None,
    no_grad_set: Iterable[Variable | str] | None = None,
) -> list[Variable | None]:
    """The gradient of the targets' sum for each input, or None if it has no effect on them."""
    outputs = as_list(targets)
    seeds = as_list(target_gradients) or [None] * len(outputs)
    if not outputs or len(seeds) != len(outputs):
        raise ValueError(
            f"gradients has {len(outputs)} targets and {len(seeds)} target_gradients; give as many of each"
        )
    names = [
        [name_of(variable) if variable else "" for variable in group] for group in (outputs, seeds, as_list(inputs))
    ]
    return _differentiate(outputs[0].block, names[0], names[1], names[2], no_grad_set, of_loss=False)


__getattr__ = missing_names(__name__)
