"""Penalties on parameters, under Paddle 2's names."""

from ._unsupported import missing_names
from .fluid import regularizer as _fluid

__all__ = ["L1Decay", "L2Decay"]


class L1Decay(_fluid.L1Decay):
    def __init__(self, coeff: float = 0.0) -> None:
        super().__init__(coeff)


class L2Decay(_fluid.L2Decay):
    def __init__(self, coeff: float = 0.0) -> None:
        super().__init__(coeff)


__getattr__ = missing_names(__name__)
