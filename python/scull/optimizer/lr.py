"""Learning rates that a script moves on with step(). A program reads its rate before each run."""

from __future__ import annotations

import bisect
import math
from typing import Any, Callable, Sequence

from .._unsupported import MissingNames, missing_names

__all__ = [
    "CosineAnnealingDecay",
    "ExponentialDecay",
    "InverseTimeDecay",
    "LRScheduler",
    "LambdaDecay",
    "LinearWarmup",
    "MultiStepDecay",
    "NaturalExpDecay",
    "NoamDecay",
    "PiecewiseDecay",
    "PolynomialDecay",
    "StepDecay",
]


class LRScheduler(MissingNames):
    """A subclass has get_lr, a function of `base_lr` and `last_epoch`."""

    def __init__(self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False) -> None:
        self.base_lr = self.last_lr = float(learning_rate)
        self.last_epoch, self.verbose = last_epoch, verbose
        self.step()

    def __call__(self) -> float:
        return self.last_lr

    def get_lr(self) -> float:
        raise NotImplementedError(f"{type(self).__name__} must define get_lr()")

    def step(self, epoch: int | None = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.last_lr = self.get_lr()
        if self.verbose:
            print(f"Epoch {self.last_epoch}: the learning rate is {self.last_lr}")

    def state_dict(self) -> dict[str, Any]:
        return {"last_epoch": self.last_epoch, "last_lr": self.last_lr}

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.last_epoch, self.last_lr = state_dict["last_epoch"], state_dict["last_lr"]


class _Formula(LRScheduler):
    def __init__(self, rate: Callable[[int], float], learning_rate: float, last_epoch: int, verbose: bool) -> None:
        self._rate = rate
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self._rate(self.last_epoch)


class LambdaDecay(_Formula):
    def __init__(
        self, learning_rate: float, lr_lambda: Callable[[int], float], last_epoch: int = -1, verbose: bool = False
    ) -> None:
        super().__init__(lambda epoch: self.base_lr * lr_lambda(epoch), learning_rate, last_epoch, verbose)


class ExponentialDecay(LambdaDecay):
    def __init__(self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False) -> None:
        super().__init__(learning_rate, lambda epoch: gamma**epoch, last_epoch, verbose)


class NaturalExpDecay(LambdaDecay):
    def __init__(self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False) -> None:
        super().__init__(learning_rate, lambda epoch: math.exp(-gamma * epoch), last_epoch, verbose)


class InverseTimeDecay(LambdaDecay):
    def __init__(self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False) -> None:
        super().__init__(learning_rate, lambda epoch: 1 / (1 + gamma * epoch), last_epoch, verbose)


class StepDecay(LambdaDecay):
    def __init__(
        self, learning_rate: float, step_size: int, gamma: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        super().__init__(learning_rate, lambda epoch: gamma ** (epoch // step_size), last_epoch, verbose)


class MultiStepDecay(LambdaDecay):
    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        super().__init__(learning_rate, lambda epoch: gamma ** bisect.bisect(milestones, epoch), last_epoch, verbose)


class NoamDecay(LambdaDecay):
    def __init__(
        self, d_model: int, warmup_steps: int, learning_rate: float = 1.0, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        def factor(epoch: int) -> float:
            return float(d_model**-0.5 * min(max(epoch, 1) ** -0.5, epoch * warmup_steps**-1.5))

        super().__init__(learning_rate, factor, last_epoch, verbose)


class PiecewiseDecay(_Formula):
    def __init__(
        self, boundaries: Sequence[int], values: Sequence[float], last_epoch: int = -1, verbose: bool = False
    ) -> None:
        if len(values) <= len(boundaries):
            raise ValueError(f"PiecewiseDecay has {len(boundaries)} boundaries, and needs one more of values")
        super().__init__(lambda epoch: values[bisect.bisect(boundaries, epoch)], values[0], last_epoch, verbose)


class PolynomialDecay(_Formula):
    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        def rate(epoch: int) -> float:
            span = decay_steps * max(math.ceil(epoch / decay_steps), 1) if cycle else decay_steps
            return float((learning_rate - end_lr) * (1 - min(epoch / span, 1)) ** power + end_lr)

        super().__init__(rate, learning_rate, last_epoch, verbose)


class CosineAnnealingDecay(_Formula):
    def __init__(
        self, learning_rate: float, T_max: int, eta_min: float = 0, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        def rate(epoch: int) -> float:
            return eta_min + (learning_rate - eta_min) * (1 + math.cos(math.pi * epoch / T_max)) / 2

        super().__init__(rate, learning_rate, last_epoch, verbose)


class LinearWarmup(_Formula):
    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        def rate(epoch: int) -> float:
            if epoch < warmup_steps:
                return start_lr + (end_lr - start_lr) * epoch / warmup_steps
            if not isinstance(learning_rate, LRScheduler):
                return learning_rate
            learning_rate.step(epoch - warmup_steps)
            return learning_rate()

        super().__init__(rate, start_lr, last_epoch, verbose)


__getattr__ = missing_names(__name__)
