"""The modules that Paddle sorts its layers into, such as layers.nn and layers.tensor. Here each has them all."""

from __future__ import annotations

import sys
from types import ModuleType

from ..._unsupported import missing_names
from ._learning_rate_scheduler import _decay_step_counter

_NAMES = "control_flow detection io learning_rate_scheduler loss metric_op nn ops sequence_lod tensor"


def add_submodules(package: ModuleType) -> None:
    layers = {name: getattr(package, name) for name in package.__all__}
    for name in _NAMES.split():
        module = ModuleType(f"{package.__name__}.{name}", package.__doc__)
        vars(module).update(layers, __all__=package.__all__, __getattr__=missing_names(module.__name__))
        vars(module).update(_decay_step_counter=_decay_step_counter)
        setattr(package, name, sys.modules.setdefault(module.__name__, module))
