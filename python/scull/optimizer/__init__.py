"""Paddle 2's optimizers, for static programs. They are fluid's, with other arguments."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Sequence

from .._mode import needs_dygraph
from .._unsupported import missing_names, refuse
from ..fluid import optimizer as _fluid
from ..fluid._operator import Operator
from ..fluid._program import Program
from ..fluid._variable import Variable
from ..fluid.clip import _Pairs
from ..fluid.framework import default_main_program
from ..fluid.regularizer import L2Decay
from . import lr

__all__ = ["SGD", "Adagrad", "Adam", "AdamW", "Momentum", "Optimizer", "RMSProp", "lr"]

_Rate = Any  # A number, or a scheduler from `lr`.
_Parameters = Any  # Variables or their names. By default, the program's trainable parameters.


class Optimizer(_fluid.Optimizer):
    _schedule: lr.LRScheduler | None

    def _common(self, rate: _Rate, parameters: _Parameters, decay: Any, clip: Any, name: str | None) -> dict[str, Any]:
        """The arguments of every fluid optimizer."""
        self._schedule = rate if isinstance(rate, lr.LRScheduler) else None
        chosen = list(parameters or ())
        refuse(type(self).__name__, "give a list of variables", parameters=any(type(each) is dict for each in chosen))
        return {
            "learning_rate": rate() if self._schedule else rate,
            "parameter_list": chosen,
            "regularization": L2Decay(decay) if isinstance(decay, (int, float)) else decay,
            "grad_clip": clip,
            "name": name,
        }

    def minimize(  # The keyword is Paddle 2's.
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameters: Sequence[Variable | str] | None = None,
        no_grad_set: Iterable[Variable | str] | None = None,
    ) -> tuple[list[Operator], _Pairs]:
        return super().minimize(loss, startup_program, parameters, no_grad_set)

    def get_lr(self) -> Any:
        return self._schedule() if self._schedule else self._learning_rate

    def step(self) -> None:
        raise NotImplementedError(needs_dygraph(f"{type(self).__name__}.step"))

    def _global_learning_rate(self) -> Variable:
        program = default_main_program()
        is_new = program not in self._rates
        rate = super()._global_learning_rate()
        if is_new and self._schedule:
            program._schedules += ((rate.name, self._schedule),)
            program.lr_scheduler = self._schedule
        return rate


class SGD(Optimizer, _fluid.SGD):
    def __init__(
        self,
        learning_rate: _Rate = 0.001,
        parameters: _Parameters = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(**self._common(learning_rate, parameters, weight_decay, grad_clip, name))


class Momentum(Optimizer, _fluid.Momentum):
    def __init__(
        self,
        learning_rate: _Rate = 0.001,
        momentum: float = 0.9,
        parameters: _Parameters = None,
        use_nesterov: bool = False,
        weight_decay: Any = None,
        grad_clip: Any = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        refuse("Momentum", "scale the loss", rescale_grad=rescale_grad != 1)
        common = self._common(learning_rate, parameters, weight_decay, grad_clip, name)
        super().__init__(momentum=momentum, use_nesterov=use_nesterov, **common)


class Adagrad(Optimizer, _fluid.Adagrad):
    def __init__(
        self,
        learning_rate: _Rate,
        epsilon: float = 1e-06,
        parameters: _Parameters = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        common = self._common(learning_rate, parameters, weight_decay, grad_clip, name)
        super().__init__(epsilon=epsilon, initial_accumulator_value=initial_accumulator_value, **common)


class RMSProp(Optimizer, _fluid.RMSProp):
    def __init__(
        self,
        learning_rate: _Rate,
        rho: float = 0.95,
        epsilon: float = 1e-06,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: _Parameters = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        common = self._common(learning_rate, parameters, weight_decay, grad_clip, name)
        super().__init__(rho=rho, epsilon=epsilon, momentum=momentum, centered=centered, **common)


class Adam(Optimizer, _fluid.Adam):
    def __init__(
        self,
        learning_rate: _Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-08,
        parameters: _Parameters = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        common = self._common(learning_rate, parameters, weight_decay, grad_clip, name)
        super().__init__(beta1=beta1, beta2=beta2, epsilon=epsilon, lazy_mode=lazy_mode, **common)


class AdamW(Adam):
    """`apply_decay_param_fun` says, of a parameter's name, whether it decays."""

    def __init__(
        self,
        learning_rate: _Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-08,
        parameters: _Parameters = None,
        weight_decay: float = 0.01,
        lr_ratio: None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: Any = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        refuse("AdamW", lr_ratio=lr_ratio)
        super().__init__(learning_rate, beta1, beta2, epsilon, parameters, None, grad_clip, lazy_mode, name=name)
        self._decay, self._decays = float(weight_decay), apply_decay_param_fun or (lambda name: True)

    def _rule(self, parameter: Variable) -> _fluid._Rule:
        _, states, attrs = super()._rule(parameter)
        return "adamw", states, {**attrs, "coeff": self._decay, "with_decay": bool(self._decays(parameter.name))}


__getattr__ = missing_names(__name__)
