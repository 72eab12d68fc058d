from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from .._unsupported import missing_names
from .initializer import Initializer
from .regularizer import WeightDecayRegularizer

__all__ = ["ParamAttr"]


@dataclass
class ParamAttr:
    """How a layer makes a parameter. Layers that give one name share the parameter.

    Wherever a layer takes one, it also takes a name, an initializer or a regularizer alone, and for a bias False.
    """

    name: str | None = None
    initializer: Initializer | None = None
    learning_rate: Any = 1.0  # Multiplies the optimizer's.
    regularizer: WeightDecayRegularizer | None = None  # Replaces the optimizer's.
    trainable: bool = True
    do_model_average: bool | None = True


def _as_param_attr(given: Any) -> ParamAttr:
    if isinstance(given, ParamAttr):
        return replace(given)
    if given is None or given is True:
        return ParamAttr()
    for kind, field in ((str, "name"), (Initializer, "initializer"), (WeightDecayRegularizer, "regularizer")):
        if isinstance(given, kind):
            return replace(ParamAttr(), **{field: given})
    raise TypeError(f"{given!r} does not describe a parameter; give a ParamAttr, a name or an initializer")


__getattr__ = missing_names(__name__)
