"""Fully connected layers, embeddings, normalisation and dropout."""

from __future__ import annotations

import math
from typing import Any, Sequence

from ..._unsupported import refuse
from .._layer import Layer, constant, require_variable
from .._operator import Long
from .._variable import Parameter, Variable, as_list
from ..initializer import Constant, Normal
from ..param_attr import ParamAttr, _as_param_attr


def fc(
    input: Variable | Sequence[Variable],
    size: int,
    num_flatten_dims: int = 1,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Variable:
    """Each input has its own weights, and the products are summed."""
    layer = Layer("fc", name)
    inputs = [require_variable("fc", x) for x in as_list(input)]
    attrs = as_list(param_attr) if isinstance(param_attr, (list, tuple)) else [param_attr] * len(inputs)
    attrs *= len(inputs) if len(attrs) == 1 else 1
    if not inputs or len(attrs) != len(inputs):
        raise ValueError(f"fc has {len(inputs)} inputs and {len(attrs)} param_attr; give one of each, or as many")
    products = []
    for x, attr in zip(inputs, attrs):
        kept = len(x.shape) - 1 if num_flatten_dims == -1 else num_flatten_dims
        features = x.shape[kept:]
        weights = layer.parameter(attr, [-1 if -1 in features else math.prod(features), size], x.dtype)
        products.append(layer.op("mul", {"X": x, "Y": weights}, x_num_col_dims=kept, y_num_col_dims=1))
    total = products[0] if len(products) == 1 else layer.op("sum", {"X": products})
    return layer.activate(layer.add_bias(total, bias_attr, kept), act)


def _embedding(
    op_type: str, ids: Variable, size: Sequence[int], is_sparse: bool, padding: int | None, attr: Any, dtype: Any
) -> Variable:
    layer = Layer("embedding")
    table = layer.parameter(attr, size, dtype)
    padding = -1 if padding is None else padding + size[0] * (padding < 0)
    return layer.op(op_type, {"Ids": ids, "W": table}, is_sparse=is_sparse, padding_idx=Long(padding))


def embedding(
    input: Variable,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: Any = None,
    dtype: Any = "float32",
) -> Variable:
    """Replaces the last axis of the ids, which has the size 1, by rows of the table."""
    refuse("embedding", is_distributed=is_distributed)
    return _embedding("lookup_table", input, size, is_sparse, padding_idx, param_attr, dtype)


def _scale_and_shift(layer: Layer, x: Variable, size: int, param_attr: Any, bias_attr: Any) -> dict[str, Any]:
    scale = None if param_attr is False else layer.parameter(param_attr, [size], x.dtype, Constant(1.0))
    return {"X": x, "Scale": scale, "Bias": layer.bias(bias_attr, [size], x.dtype)}


def new_filters(
    layer: Layer, attr: Any, dtype: Any, count: int, channels: int, groups: int, window: Sequence[int]
) -> Variable:
    """Of a convolution. By default they are spread as He's, by all the channels even where there are groups."""
    spread = Normal(0.0, math.sqrt(2 / max(math.prod(window) * channels, 1)))
    return layer.parameter(attr, [count, channels // groups, *window], dtype, spread)


def _channels(function: str, x: Variable, layout: str) -> int:
    if layout not in ("NCHW", "NHWC"):
        raise ValueError(f"{function}: the layout is {layout!r}; use NCHW or NHWC")
    if len(require_variable(function, x).shape) < 2:
        raise ValueError(f"{function}: {x.name} has the shape {x.shape}; it needs a batch and channels")
    return x.shape[1 if layout == "NCHW" else -1]


def batch_norm(
    input: Variable,
    act: str | None = None,
    is_test: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
) -> Variable:
    """The result is a new variable whatever `in_place` says; the memory planner decides where it lies."""
    layer = Layer("batch_norm", name)
    size = _channels("batch_norm", input, data_layout)
    inputs = _scale_and_shift(layer, input, size, _as_param_attr(param_attr), _as_param_attr(bias_attr))

    def statistic(variable_name: str | None, start: float) -> Parameter:
        attr = ParamAttr(variable_name, Constant(start), trainable=False)
        parameter = layer.parameter(attr, [size], input.dtype)
        parameter.stop_gradient = True
        return parameter

    mean, variance = statistic(moving_mean_name, 0.0), statistic(moving_variance_name, 1.0)
    saved = {slot: layer.temporary(stop_gradient=True) for slot in ("SavedMean", "SavedVariance")}
    out = layer.temporary()
    attrs = {"momentum": float(momentum), "epsilon": float(epsilon), "data_layout": data_layout}
    layer.block.append_op(
        "batch_norm",
        {**inputs, "Mean": mean, "Variance": variance},
        {"Y": out, "MeanOut": mean, "VarianceOut": variance, **saved},
        {**attrs, "is_test": is_test, "use_global_stats": use_global_stats},
    )
    return layer.activate(out, act)


def _normalized(layer: Layer, inputs: dict[str, Any], statistics: str, /, **attrs: Any) -> Variable:
    mean, variance, out = layer.ops(layer.kind, inputs, f"{statistics} Y", **attrs)
    constant(mean), constant(variance)
    return out


def layer_norm(
    input: Variable,
    scale: bool = True,
    shift: bool = True,
    begin_norm_axis: int = 1,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Variable:
    layer = Layer("layer_norm", name)
    features = require_variable("layer_norm", input).shape[begin_norm_axis:]
    size = -1 if -1 in features else math.prod(features)
    inputs = _scale_and_shift(layer, input, size, scale and param_attr, shift and bias_attr)
    out = _normalized(layer, inputs, "Mean Variance", epsilon=float(epsilon), begin_norm_axis=begin_norm_axis)
    return layer.activate(out, act)


def group_norm(
    input: Variable,
    groups: int,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
) -> Variable:
    """As in Paddle 1.8, it has a scale and a bias only if they are asked for."""
    layer = Layer("group_norm", name)
    size = _channels("group_norm", input, data_layout)
    inputs = _scale_and_shift(layer, input, size, param_attr or False, bias_attr or False)
    out = _normalized(layer, inputs, "Mean Variance", epsilon=float(epsilon), groups=groups, data_layout=data_layout)
    return layer.activate(out, act)


def instance_norm(
    input: Variable, epsilon: float = 1e-05, param_attr: Any = None, bias_attr: Any = None, name: str | None = None
) -> Variable:
    layer = Layer("instance_norm", name)
    inputs = _scale_and_shift(layer, input, _channels("instance_norm", input, "NCHW"), param_attr, bias_attr)
    return _normalized(layer, inputs, "SavedMean SavedVariance", epsilon=float(epsilon))


def dropout(
    x: Variable,
    dropout_prob: float,
    is_test: bool = False,
    seed: int | None = None,
    name: str | None = None,
    dropout_implementation: str = "downgrade_in_infer",
) -> Variable:
    """With a seed, its own or the program's, every step drops the same elements, as in Paddle."""
    layer = Layer("dropout", name)
    seed = seed or layer.block.program.random_seed or seed
    attrs = {"dropout_prob": float(dropout_prob), "dropout_implementation": dropout_implementation}
    out, mask = layer.ops(
        "dropout", {"X": x}, "Out Mask", is_test=is_test, fix_seed=seed is not None, seed=seed or 0, **attrs
    )
    constant(mask)
    return out


def lrn(
    input: Variable,
    n: int = 5,
    k: float = 1.0,
    alpha: float = 0.0001,
    beta: float = 0.75,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Variable:
    attrs = {"n": n, "k": float(k), "alpha": float(alpha), "beta": float(beta), "data_format": data_format}
    return Layer("lrn", name).ops("lrn", {"X": input}, "Out MidOut", **attrs)[0]


def affine_channel(
    x: Variable,
    scale: Variable | None = None,
    bias: Variable | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
    act: str | None = None,
) -> Variable:
    """Made of ops that have gradients, where Paddle's is one op."""
    layer, axis = Layer("affine_channel", name), 1 if data_layout == "NCHW" else -1
    scaled = layer.op("elementwise_mul", {"X": x, "Y": scale}, axis=axis)
    return layer.activate(layer.op("elementwise_add", {"X": scaled, "Y": bias}, axis=axis), act)


def bilinear_tensor_product(
    x: Variable,
    y: Variable,
    size: int,
    act: str | None = None,
    name: str | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
) -> Variable:
    layer = Layer("bilinear_tensor_product", name)
    weights = layer.parameter(param_attr, [size, x.shape[1], y.shape[1]], x.dtype)
    inputs = {"X": x, "Y": y, "Weight": weights, "Bias": layer.bias(bias_attr, [1, size], x.dtype)}
    return layer.activate(layer.op(layer.kind, inputs), act)
