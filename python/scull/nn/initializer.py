"""How parameters get their first values, under Paddle 2's names."""

from __future__ import annotations

from typing import Any

from .._unsupported import missing_names, refuse
from ..fluid import initializer as _fluid
from ..fluid.initializer import Bilinear, Constant

__all__ = [
    "Assign",
    "Bilinear",
    "Constant",
    "KaimingNormal",
    "KaimingUniform",
    "Normal",
    "TruncatedNormal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
]


class Assign(_fluid.NumpyArrayInitializer):
    def __init__(self, value: Any, name: str | None = None) -> None:
        super().__init__(value)


class Uniform(_fluid.Uniform):
    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        super().__init__(low, high)


class Normal(_fluid.Normal):
    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        super().__init__(mean, std)


class TruncatedNormal(Normal):
    _op_type = "truncated_gaussian_random"


class XavierUniform(_fluid.Xavier):
    def __init__(self, fan_in: int | None = None, fan_out: int | None = None, name: str | None = None) -> None:
        super().__init__(not isinstance(self, XavierNormal), fan_in, fan_out)


class XavierNormal(XavierUniform):
    pass


class KaimingUniform(_fluid.MSRA):
    def __init__(self, fan_in: int | None = None, negative_slope: float = 0.0, nonlinearity: str = "relu") -> None:
        refuse(type(self).__name__, "leave it at relu", nonlinearity=nonlinearity != "relu")
        super().__init__(not isinstance(self, KaimingNormal), fan_in)


class KaimingNormal(KaimingUniform):
    pass


__getattr__ = missing_names(__name__)
