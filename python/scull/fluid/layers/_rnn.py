"""Recurrent layers. Each takes its input already multiplied by the input weights, as `fc` gives it."""

from __future__ import annotations

from typing import Any

from .._layer import Layer, require_variable
from .._variable import Variable
from ..param_attr import _as_param_attr

_GRU_UNIT_ACTIVATIONS = ["identity", "sigmoid", "tanh", "relu"]  # The op takes their positions.


def dynamic_lstm(
    input: Variable,
    size: int,
    h_0: Variable | None = None,
    c_0: Variable | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    dtype: Any = "float32",
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """The hidden and the cell states of sequences. `size` is four times their width."""
    layer = Layer("lstm", name)
    width = size // 4
    weights = layer.parameter(param_attr, [width, 4 * width], dtype)
    bias = layer.bias(_as_param_attr(bias_attr), [1, (7 if use_peepholes else 4) * width], dtype)
    hidden, cell, *_ = layer.ops(
        "lstm",
        {"Input": input, "Weight": weights, "Bias": bias, "H0": h_0, "C0": c_0},
        "Hidden Cell BatchGate BatchCellPreAct",
        use_peepholes=use_peepholes,
        is_reverse=is_reverse,
        gate_activation=gate_activation,
        cell_activation=cell_activation,
        candidate_activation=candidate_activation,
    )
    return hidden, cell


def dynamic_gru(
    input: Variable,
    size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    candidate_activation: str = "tanh",
    h_0: Variable | None = None,
    origin_mode: bool = False,
) -> Variable:
    """The hidden states of sequences. `size` is their width, a third of the input's."""
    layer = Layer("gru")
    weights = layer.parameter(param_attr, [size, 3 * size], require_variable("dynamic_gru", input).dtype)
    return layer.ops(
        "gru",
        {"Input": input, "Weight": weights, "Bias": layer.bias(bias_attr, [1, 3 * size], input.dtype), "H0": h_0},
        "Hidden BatchGate BatchResetHiddenPrev BatchHidden",
        is_reverse=is_reverse,
        gate_activation=gate_activation,
        activation=candidate_activation,
        origin_mode=origin_mode,
    )[0]


def gru_unit(
    input: Variable,
    hidden: Variable,
    size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    origin_mode: bool = False,
) -> tuple[Variable, Variable, Variable]:
    """One step: the new hidden state, the old one after the reset gate, and the gates. `size` is the input's width."""
    if activation not in _GRU_UNIT_ACTIVATIONS or gate_activation not in _GRU_UNIT_ACTIVATIONS:
        raise ValueError(f"gru_unit: each activation must be one of {', '.join(_GRU_UNIT_ACTIVATIONS)}")
    layer = Layer("gru_unit")
    width = size // 3
    weights = layer.parameter(param_attr, [width, 3 * width], require_variable("gru_unit", input).dtype)
    bias = layer.bias(bias_attr, [1, 3 * width], input.dtype)
    gates, reset, new = layer.ops(
        "gru_unit",
        {"Input": input, "HiddenPrev": hidden, "Weight": weights, "Bias": bias},
        "Gate ResetHiddenPrev Hidden",
        activation=_GRU_UNIT_ACTIVATIONS.index(activation),
        gate_activation=_GRU_UNIT_ACTIVATIONS.index(gate_activation),
        origin_mode=origin_mode,
    )
    return new, reset, gates
