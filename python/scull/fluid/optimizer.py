"""Optimizers, which add the backward pass and the updates to a program."""

from __future__ import annotations

import numbers
from typing import Any, Iterable, Sequence

from .._unsupported import MissingNames, missing_names, refuse
from ._layer import initialize
from ._operator import Operator, Role
from ._program import Program, name_scope
from ._variable import Variable
from .backward import _append_backward
from .clip import GradientClipBase, _clip_as_marked, _Pairs
from .framework import default_main_program, program_guard
from .initializer import Constant
from .regularizer import WeightDecayRegularizer

__all__ = [
    "SGD",
    "Adagrad",
    "AdagradOptimizer",
    "Adam",
    "AdamOptimizer",
    "Momentum",
    "MomentumOptimizer",
    "RMSProp",
    "RMSPropOptimizer",
    "SGDOptimizer",
]


def _state(name: str, shape: Sequence[int], dtype: Any, start: float) -> Variable:
    block = default_main_program().global_block()
    variable = block.create_var(name=block._new_name(name), shape=shape, dtype=dtype, persistable=True)
    initialize(variable, Constant(start))
    return variable


class Optimizer(MissingNames):
    """`learning_rate` is a number or a variable, such as a schedule from `layers`."""

    def __init__(
        self,
        learning_rate: float | Variable,
        parameter_list: Sequence[Variable | str] | None = None,
        regularization: WeightDecayRegularizer | None = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
    ) -> None:
        for argument, value, kinds in (
            ("learning_rate", learning_rate, (numbers.Real, Variable)),
            ("regularization", regularization, (type(None), WeightDecayRegularizer)),
            ("grad_clip", grad_clip, (type(None), GradientClipBase)),
        ):
            if not isinstance(value, kinds):
                raise TypeError(f"{argument} must be a {kinds[1].__name__}, not {type(value).__name__}")
        self.regularization = regularization
        self._learning_rate = learning_rate
        self._parameter_list = parameter_list
        self._grad_clip = grad_clip
        self._prefix = f"{name}_" if name else ""
        self._rates: dict[Program, Variable] = {}

    def minimize(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Sequence[Variable | str] | None = None,
        no_grad_set: Iterable[Variable | str] | None = None,
    ) -> tuple[list[Operator], _Pairs]:
        """Returns the ops that update, and each parameter with its gradient."""
        pairs = self.backward(loss, startup_program, parameter_list, no_grad_set)
        return self.apply_optimize(loss, startup_program, pairs), pairs

    def backward(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Sequence[Variable | str] | None = None,
        no_grad_set: Iterable[Variable | str] | None = None,
        callbacks: None = None,
    ) -> _Pairs:
        refuse("backward", callbacks=callbacks or None)
        return _append_backward(loss, parameter_list or self._parameter_list, no_grad_set, must_train=True)

    def apply_optimize(self, loss: Variable, startup_program: Program | None, params_grads: _Pairs) -> list[Operator]:
        with program_guard(loss.block.program, startup_program):
            return self.apply_gradients(params_grads)

    def apply_gradients(self, params_grads: _Pairs) -> list[Operator]:
        """Clips, regularizes and updates, in that order."""
        program = default_main_program()
        pairs = sorted((pair for pair in params_grads if pair[1] is not None), key=lambda pair: pair[0].name)
        pairs = [self._regularized(*pair) for pair in (self._grad_clip or _clip_as_marked)(pairs)]
        ops = program.global_block().ops
        first = len(ops)
        for parameter, gradient in pairs:
            if getattr(parameter, "trainable", True):
                with program._marking(Role.OPTIMIZE, (parameter, gradient)), name_scope("optimizer"):
                    self._update(parameter, gradient)
        return ops[first:]

    def _regularized(self, parameter: Variable, gradient: Variable) -> tuple[Variable, Variable]:
        regularizer = getattr(parameter, "regularizer", None) or self.regularization
        if regularizer is None:
            return parameter, gradient
        with parameter.block.program._marking(Role.OPTIMIZE, (parameter, gradient)), name_scope("regularization"):
            return parameter, regularizer._added_to(gradient, parameter)

    def _global_learning_rate(self) -> Variable:
        if isinstance(self._learning_rate, Variable):
            return self._learning_rate
        program = default_main_program()
        if program not in self._rates:
            self._rates[program] = _state("learning_rate", [1], "float32", self._learning_rate)
        return self._rates[program]

    def _rate_of(self, parameter: Variable) -> Variable:
        factor = getattr(parameter, "optimize_attr", {}).get("learning_rate", 1.0)
        rate = factor if isinstance(factor, Variable) else self._global_learning_rate()
        with parameter.block.program._marking(Role.OPTIMIZE | Role.SCHEDULE):
            if not isinstance(factor, Variable) and factor != 1:
                rate = rate * factor
            return rate if rate.dtype == parameter.dtype else rate.astype(parameter.dtype)

    def _update(self, parameter: Variable, gradient: Variable) -> None:
        op_type, states, attrs = self._rule(parameter)
        kept = {
            slot: _state(f"{parameter.name}_{self._prefix}{name}", shape, parameter.dtype, start)
            for slot, (name, shape, start) in states.items()
        }
        kept["Param"] = parameter
        inputs = {"Grad": gradient, "LearningRate": self._rate_of(parameter), **kept}
        parameter.block.append_op(op_type, inputs, {slot + "Out": state for slot, state in kept.items()}, attrs)

    def _rule(self, parameter: Variable) -> _Rule:
        """The op; the name, shape and first value of the state in each of its slots; and its attributes."""
        raise NotImplementedError(f"{type(self).__name__} is not supported by scull; use one of {', '.join(__all__)}")


_Rule = tuple[str, dict[str, tuple[str, Sequence[int], float]], dict[str, Any]]


class SGD(Optimizer):
    def _rule(self, parameter: Variable) -> _Rule:
        return "sgd", {}, {}


class Momentum(Optimizer):
    def __init__(
        self,
        learning_rate: float | Variable,
        momentum: float,
        parameter_list: Sequence[Variable | str] | None = None,
        use_nesterov: bool = False,
        regularization: WeightDecayRegularizer | None = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs = {"mu": float(momentum), "use_nesterov": bool(use_nesterov)}

    def _rule(self, parameter: Variable) -> _Rule:
        return "momentum", {"Velocity": ("velocity", parameter.shape, 0)}, self._attrs


class Adagrad(Optimizer):
    def __init__(
        self,
        learning_rate: float | Variable,
        epsilon: float = 1e-06,
        parameter_list: Sequence[Variable | str] | None = None,
        regularization: WeightDecayRegularizer | None = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._epsilon, self._start = float(epsilon), initial_accumulator_value

    def _rule(self, parameter: Variable) -> _Rule:
        return "adagrad", {"Moment": ("moment", parameter.shape, self._start)}, {"epsilon": self._epsilon}


class Adam(Optimizer):
    """With `lazy_mode`, a sparse gradient moves only its own rows."""

    def __init__(
        self,
        learning_rate: float | Variable = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-08,
        parameter_list: Sequence[Variable | str] | None = None,
        regularization: WeightDecayRegularizer | None = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
        lazy_mode: bool = False,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        if isinstance(beta1, Variable) or isinstance(beta2, Variable):
            raise NotImplementedError("Adam: a variable as beta1 or beta2 is not supported by scull; give numbers")
        self._attrs = {"beta1": float(beta1), "beta2": float(beta2), "epsilon": float(epsilon), "lazy_mode": lazy_mode}

    def _rule(self, parameter: Variable) -> _Rule:
        states: dict[str, tuple[str, Sequence[int], float]] = {
            "Moment1": ("moment1", parameter.shape, 0),
            "Moment2": ("moment2", parameter.shape, 0),
            "Beta1Pow": ("beta1_pow_acc", [1], self._attrs["beta1"]),
            "Beta2Pow": ("beta2_pow_acc", [1], self._attrs["beta2"]),
        }
        return "adam", states, self._attrs


class RMSProp(Optimizer):
    def __init__(
        self,
        learning_rate: float | Variable,
        rho: float = 0.95,
        epsilon: float = 1e-06,
        momentum: float = 0.0,
        centered: bool = False,
        parameter_list: Sequence[Variable | str] | None = None,
        regularization: WeightDecayRegularizer | None = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._attrs = {
            "decay": float(rho),
            "epsilon": float(epsilon),
            "momentum": float(momentum),
            "centered": centered,
        }

    def _rule(self, parameter: Variable) -> _Rule:
        names = {"Moment": "momentum", "MeanSquare": "mean_square", "MeanGrad": "mean_grad"}
        return "rmsprop", {slot: (name, parameter.shape, 0) for slot, name in names.items()}, self._attrs


AdagradOptimizer = Adagrad
AdamOptimizer = Adam
MomentumOptimizer = Momentum
RMSPropOptimizer = RMSProp
SGDOptimizer = SGD

__getattr__ = missing_names(__name__)
