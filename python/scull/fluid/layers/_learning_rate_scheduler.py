"""Learning rates that follow the number of steps run. They are plain arithmetic, where Paddle's have branches."""

from __future__ import annotations

import contextlib
import math
from typing import Iterator, Sequence

from .._layer import Layer, constant, initialize
from .._operator import Role
from .._variable import Variable
from ..framework import default_main_program
from ..initializer import Constant
from ._activation import ceil, cos, exp, floor
from ._creation import assign, create_global_var, fill_constant
from ._math import clip, elementwise_min, sums
from ._tensor import cast


def autoincreased_step_counter(counter_name: str | None = None, begin: int = 1, step: int = 1) -> Variable:
    """An int64 that each run adds `step` to, before anything else."""
    block = Layer("global_step_counter").block
    name = counter_name or "@STEP_COUNTER@"
    if not block.has_var(name):
        counter = constant(block.create_var(name=name, dtype="int64", shape=[1], persistable=True))
        initialize(counter, Constant(begin - 1))
        block._insert_op(0, "increment", {"X": counter}, {"Out": counter}, {"step": float(step)})
    return block.var(name)


def _decay_step_counter(begin: int = 0) -> Variable:
    """Scripts with schedules of their own import this by name."""
    return cast(autoincreased_step_counter("@LR_DECAY_COUNTER@", begin), "float32")


@contextlib.contextmanager
def _steps_run(begin: int = 0) -> Iterator[Variable]:
    with default_main_program()._marking(Role.SCHEDULE):
        yield _decay_step_counter(begin)


def _periods(step: Variable, length: int, staircase: bool) -> Variable:
    periods: Variable = step / length
    return floor(periods) if staircase else periods


def _reached(step: Variable, boundary: float) -> Variable:
    return cast(step >= boundary, "float32")


def _kept(rate: Variable, name: str) -> Variable:
    """Paddle keeps these rates in persistable variables, and looks for them in a checkpoint."""
    assign(rate, create_global_var([1], 0.0, "float32", persistable=True, name=name))
    return constant(rate)


def exponential_decay(learning_rate: float, decay_steps: int, decay_rate: float, staircase: bool = False) -> Variable:
    with _steps_run() as step:
        return constant(learning_rate * decay_rate ** _periods(step, decay_steps, staircase))


def natural_exp_decay(learning_rate: float, decay_steps: int, decay_rate: float, staircase: bool = False) -> Variable:
    with _steps_run() as step:
        return constant(learning_rate * exp(-decay_rate * _periods(step, decay_steps, staircase)))


def inverse_time_decay(learning_rate: float, decay_steps: int, decay_rate: float, staircase: bool = False) -> Variable:
    with _steps_run() as step:
        return constant(learning_rate / (1 + decay_rate * _periods(step, decay_steps, staircase)))


def polynomial_decay(
    learning_rate: float, decay_steps: int, end_learning_rate: float = 0.0001, power: float = 1.0, cycle: bool = False
) -> Variable:
    with _steps_run() as step:
        if cycle:
            done = step / (decay_steps * clip(ceil(step / decay_steps), 1, math.inf))
        else:
            done = clip(step, 0, decay_steps) / fill_constant([1], "float32", decay_steps)
        return constant((learning_rate - end_learning_rate) * (1 - done) ** power + end_learning_rate)


def piecewise_decay(boundaries: Sequence[int], values: Sequence[float]) -> Variable:
    """values[i] until the step boundaries[i], and the last from then on."""
    if len(values) != len(boundaries) + 1:
        raise ValueError(
            f"piecewise_decay has {len(boundaries)} boundaries and {len(values)} values; give one more value"
        )
    with _steps_run() as step:
        reached = [_reached(step, boundary) for boundary in (-math.inf, *boundaries, math.inf)]
        rate = sums([(start - end) * value for start, end, value in zip(reached, reached[1:], values)])
        return _kept(rate, "learning_rate")


def noam_decay(d_model: int, warmup_steps: int, learning_rate: float = 1.0) -> Variable:
    with _steps_run(begin=1) as step:
        return constant(learning_rate * d_model**-0.5 * elementwise_min(step**-0.5, warmup_steps**-1.5 * step))


def cosine_decay(learning_rate: float, step_each_epoch: int, epochs: int) -> Variable:
    with _steps_run() as step:
        return constant(learning_rate * 0.5 * (cos(floor(step / step_each_epoch) * math.pi / epochs) + 1))


def linear_lr_warmup(learning_rate: float | Variable, warmup_steps: int, start_lr: float, end_lr: float) -> Variable:
    """From `start_lr` towards `end_lr` for `warmup_steps`, and then `learning_rate`."""
    with _steps_run() as step:
        is_warm = _reached(step, warmup_steps)
        rising = start_lr + (end_lr - start_lr) * (step / max(warmup_steps, 1))
        return _kept(is_warm * learning_rate + (1 - is_warm) * rising, "learning_rate_warmup")
