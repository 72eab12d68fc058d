"""Penalties on parameters, added to their gradients."""

from __future__ import annotations

from .._unsupported import missing_names
from ._variable import Variable

__all__ = ["L1Decay", "L1DecayRegularizer", "L2Decay", "L2DecayRegularizer"]


def _step(op_type: str, x: Variable, **attrs: float) -> Variable:
    out = x.block.create_var()
    x.block.append_op(op_type, {"X": x}, {"Out": out}, attrs)
    return out


class WeightDecayRegularizer:
    def __init__(self, regularization_coeff: float = 0.0) -> None:
        self._coefficient = float(regularization_coeff)

    def _slope(self, parameter: Variable) -> Variable:
        raise NotImplementedError("use L1Decay or L2Decay; other regularizers are not supported by scull")

    def _added_to(self, gradient: Variable, parameter: Variable) -> Variable:
        block = parameter.block
        # A sparse gradient becomes dense, and so needs another variable.
        total = gradient if gradient.type == parameter.type else block.create_var(name=gradient.name + "@NEWGRAD@")
        decay = _step("scale", self._slope(parameter), scale=self._coefficient)
        block.append_op("sum", {"X": [gradient, decay]}, {"Out": total})
        return total


class L1Decay(WeightDecayRegularizer):
    """The coefficient times the sum of magnitudes."""

    def _slope(self, parameter: Variable) -> Variable:
        return _step("sign", parameter)


class L2Decay(WeightDecayRegularizer):
    """The coefficient times half the sum of squares."""

    def _slope(self, parameter: Variable) -> Variable:
        return parameter


L1DecayRegularizer = L1Decay
L2DecayRegularizer = L2Decay

__getattr__ = missing_names(__name__)
