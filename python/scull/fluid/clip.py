"""Limits on gradients, given to an optimizer as `grad_clip`."""

from __future__ import annotations

import warnings
from typing import Any, Callable, List, Sequence, Tuple

from .._unsupported import missing_names
from . import layers
from ._layer import Layer, apply
from ._operator import Role
from ._program import Program, name_scope
from ._variable import Parameter, Variable, name_of
from .core import VarType
from .framework import default_main_program

__all__ = ["GradientClipByGlobalNorm", "GradientClipByNorm", "GradientClipByValue", "set_gradient_clip"]

_Pairs = List[Tuple[Variable, Variable]]
_Filter = Callable[[Variable], bool]


class GradientClipBase:
    """`need_clip` chooses among the parameters."""

    def __init__(self, need_clip: _Filter | None = None) -> None:
        self._need_clip = need_clip or (lambda parameter: getattr(parameter, "need_clip", True))

    def __call__(self, params_grads: _Pairs) -> _Pairs:
        chosen = [pair for pair in params_grads if self._need_clip(pair[0])]
        if not chosen:
            return params_grads
        program = default_main_program()
        clipped = {}
        with name_scope("gradient_clip"):
            with program._marking(Role.OPTIMIZE):
                clip = self._prepare([gradient for _, gradient in chosen])
            for parameter, gradient in chosen:
                with program._marking(Role.OPTIMIZE, (parameter, gradient)):
                    clipped[parameter.name] = clip(gradient)
        return [(parameter, clipped.get(parameter.name, gradient)) for parameter, gradient in params_grads]

    def _prepare(self, gradients: list[Variable]) -> Callable[[Variable], Variable]:
        raise NotImplementedError(f"{type(self).__name__} is not supported by scull; use a GradientClipBy... class")


class GradientClipByValue(GradientClipBase):
    """Each element to [min, max], where min is -max by default."""

    def __init__(self, max: float, min: float | None = None, need_clip: _Filter | None = None) -> None:
        super().__init__(need_clip)
        self.max, self.min = float(max), float(-max if min is None else min)

    def _prepare(self, gradients: list[Variable]) -> Callable[[Variable], Variable]:
        return lambda gradient: layers.clip(gradient, self.min, self.max)


class GradientClipByNorm(GradientClipBase):
    """Each gradient to a length of at most `clip_norm`."""

    def __init__(self, clip_norm: float, need_clip: _Filter | None = None) -> None:
        super().__init__(need_clip)
        self.clip_norm = float(clip_norm)

    def _prepare(self, gradients: list[Variable]) -> Callable[[Variable], Variable]:
        return lambda gradient: layers.clip_by_norm(gradient, self.clip_norm)


def _stored_rows(gradient: Variable) -> Variable:
    if gradient.type != VarType.SELECTED_ROWS:
        return gradient
    # Only the kernel knows how many rows are left, so no rule declares the result.
    merged = gradient.block.create_var(type=gradient.type, shape=gradient.shape, dtype=gradient.dtype)
    return apply(
        "get_tensor_from_selected_rows", Layer("merge_selected_rows").op("merge_selected_rows", {"X": gradient}, merged)
    )


class GradientClipByGlobalNorm(GradientClipBase):
    """All gradients by one factor, to a joint length of at most `clip_norm`."""

    def __init__(self, clip_norm: float, group_name: str = "default_group", need_clip: _Filter | None = None) -> None:
        super().__init__(need_clip)
        self.clip_norm = float(clip_norm)
        self.group_name = group_name

    def _prepare(self, gradients: list[Variable]) -> Callable[[Variable], Variable]:
        squares = [layers.reduce_sum(layers.square(_stored_rows(gradient))) for gradient in gradients]
        norm = layers.sqrt(layers.sums(squares))
        limit = layers.fill_constant([1], norm.dtype, self.clip_norm)
        factor = layers.elementwise_div(limit, layers.elementwise_max(limit, norm))
        return lambda gradient: layers.elementwise_mul(gradient, factor)


def set_gradient_clip(
    clip: GradientClipBase, param_list: Sequence[Variable | str] | None = None, program: Program | None = None
) -> None:
    """The older way: marks parameters that exist already, for optimizers without a `grad_clip` of their own."""
    if not isinstance(clip, GradientClipBase):
        raise TypeError(f"set_gradient_clip takes a GradientClipBy... object, not {type(clip).__name__}")
    block = (program or default_main_program()).global_block()
    for name in map(name_of, block.all_parameters() if param_list is None else param_list):
        parameter = block.var(name)
        if not isinstance(parameter, Parameter):
            raise TypeError(f"set_gradient_clip: {parameter.name} is not a parameter")
        parameter.gradient_clip_attr = clip


def _clip_as_marked(pairs: _Pairs) -> _Pairs:
    clips: list[Any] = [getattr(parameter, "gradient_clip_attr", None) for parameter, _ in pairs]
    if None in clips:
        if any(clips):
            message = "as in Paddle 1.8, set_gradient_clip does nothing unless it covers every parameter"
            warnings.warn(f"{message}; give the optimizer a grad_clip with need_clip", stacklevel=5)
        return pairs
    groups: dict[object, tuple[GradientClipBase, _Pairs]] = {}
    for clip, pair in zip(clips, pairs):
        groups.setdefault(getattr(clip, "group_name", clip), (clip, []))[1].append(pair)
    return sorted((pair for clip, group in groups.values() for pair in clip(group)), key=lambda pair: pair[0].name)


__getattr__ = missing_names(__name__)
