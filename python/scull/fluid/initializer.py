"""How parameters get their first values. A seed of 0 stands for the startup program's `random_seed`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._feeds import require_unmasked
from .._unsupported import missing_names, refuse
from ._program import Block
from ._variable import Variable
from .core import VarType, _numpy_name

__all__ = [
    "MSRA",
    "Bilinear",
    "BilinearInitializer",
    "Constant",
    "ConstantInitializer",
    "Initializer",
    "MSRAInitializer",
    "Normal",
    "NormalInitializer",
    "NumpyArrayInitializer",
    "TruncatedNormal",
    "TruncatedNormalInitializer",
    "Uniform",
    "UniformInitializer",
    "Xavier",
    "XavierInitializer",
]


class Initializer:
    """Called with a variable of the startup program and its block, it adds the op that fills that variable."""

    def __call__(self, var: Variable, block: Block) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define __call__(var, block)")


def _fill(var: Variable, block: Block, op_type: str, **attrs: Any) -> None:
    if "seed" in attrs:
        attrs["seed"] = attrs["seed"] or block.program.random_seed
    # Each release's order, on which the random numbers depend.
    block._insert_op(
        0 if block.program._is_fluid else len(block.ops),
        op_type,
        {},
        {"Out": var},
        {"shape": var.shape, "dtype": var.dtype, **attrs},
    )


def _fans(var: Variable) -> tuple[int, int]:
    if len(var.shape) <= 2:
        return var.shape[0], var.shape[-1]
    window = math.prod(var.shape[2:])
    return var.shape[1] * window, var.shape[0] * window


def _with_variance(variance: float, uniform: bool, seed: int) -> Initializer:
    limit = math.sqrt(3 * variance)
    return Uniform(-limit, limit, seed) if uniform else Normal(0.0, math.sqrt(variance), seed)


class Constant(Initializer):
    def __init__(self, value: float = 0.0, force_cpu: bool = False) -> None:
        self._value = float(value)

    def __call__(self, var: Variable, block: Block) -> None:
        _fill(var, block, "fill_constant", value=self._value)


class Uniform(Initializer):
    def __init__(
        self,
        low: float = -1.0,
        high: float = 1.0,
        seed: int = 0,
        diag_num: int = 0,
        diag_step: int = 0,
        diag_val: float = 1.0,
    ) -> None:
        refuse("Uniform", diag_num=diag_num)
        if high < low:
            raise ValueError(f"Uniform: low is {low} and high {high}; low may not be the greater")
        self._attrs = {"min": float(low), "max": float(high), "seed": seed}

    def __call__(self, var: Variable, block: Block) -> None:
        _fill(var, block, "uniform_random", **self._attrs)


class Normal(Initializer):
    _op_type = "gaussian_random"

    def __init__(self, loc: float = 0.0, scale: float = 1.0, seed: int = 0) -> None:
        self._attrs = {"mean": float(loc), "std": float(scale), "seed": seed}

    def __call__(self, var: Variable, block: Block) -> None:
        _fill(var, block, self._op_type, **self._attrs)


class TruncatedNormal(Normal):
    """Within two standard deviations."""

    _op_type = "truncated_gaussian_random"


class Xavier(Initializer):
    """Glorot and Bengio's: a variance of 2 / (fan_in + fan_out)."""

    def __init__(
        self, uniform: bool = True, fan_in: int | None = None, fan_out: int | None = None, seed: int = 0
    ) -> None:
        self._uniform, self._fan_in, self._fan_out, self._seed = uniform, fan_in, fan_out, seed

    def __call__(self, var: Variable, block: Block) -> None:
        fan_in, fan_out = _fans(var)
        fans = (self._fan_in or fan_in) + (self._fan_out or fan_out)
        _with_variance(2 / max(fans, 1), self._uniform, self._seed)(var, block)


class MSRA(Initializer):
    """He's: a variance of 2 / fan_in."""

    def __init__(self, uniform: bool = True, fan_in: int | None = None, seed: int = 0) -> None:
        self._uniform, self._fan_in, self._seed = uniform, fan_in, seed

    def __call__(self, var: Variable, block: Block) -> None:
        _with_variance(2 / max(self._fan_in or _fans(var)[0], 1), self._uniform, self._seed)(var, block)


def _literal(array: Any, dtype: VarType) -> dict[str, Any]:
    """The attributes of an assign_value op."""
    slots = {VarType.FP32: "fp32_values", VarType.INT32: "int32_values", VarType.INT64: "int64_values"}
    if dtype not in slots:
        raise TypeError(f"a program cannot hold an array of {_numpy_name(dtype)}; use float32, int32 or int64")
    return {slots[dtype]: np.array(array, _numpy_name(dtype), order="C").ravel(), "dtype": dtype}


class NumpyArrayInitializer(Initializer):
    def __init__(self, value: Any) -> None:
        require_unmasked("the value of NumpyArrayInitializer", value)
        self._value = np.asarray(value)

    def __call__(self, var: Variable, block: Block) -> None:
        if self._value.size != math.prod(var.shape):
            raise ValueError(f"{var.name} has the shape {var.shape}, but its initializer's array {self._value.shape}")
        _fill(var, block, "assign_value", **_literal(self._value, var.dtype))


class Bilinear(Initializer):
    """Makes a transposed convolution interpolate."""

    def __call__(self, var: Variable, block: Block) -> None:
        if len(var.shape) != 4 or var.shape[2] != var.shape[3]:
            raise ValueError(f"Bilinear needs square filters of four dimensions, but {var.name} is {var.shape}")
        size = var.shape[3]
        factor = math.ceil(size / 2)
        centre = (2 * factor - 1 - factor % 2) / (2 * factor)
        # Paddle on Python 3 does not round the row down.
        column, row = np.arange(size * size) % size, np.arange(size * size) / size
        weights = (1 - abs(column / factor - centre)) * (1 - abs(row / factor - centre))
        NumpyArrayInitializer(np.broadcast_to(weights.reshape(size, size), var.shape))(var, block)


BilinearInitializer = Bilinear
ConstantInitializer = Constant
MSRAInitializer = MSRA
NormalInitializer = Normal
TruncatedNormalInitializer = TruncatedNormal
UniformInitializer = Uniform
XavierInitializer = Xavier

__getattr__ = missing_names(__name__)
