"""Layers with parameters. All but fc and prelu are fluid's, whose signatures Paddle 2 kept."""

from __future__ import annotations

from typing import Any, Sequence

from .._unsupported import missing_names, refuse
from ..fluid import layers
from ..fluid._variable import Variable
from ..fluid.input import embedding
from ..fluid.layers import (
    batch_norm,
    bilinear_tensor_product,
    conv2d,
    conv2d_transpose,
    conv3d,
    conv3d_transpose,
    group_norm,
    instance_norm,
    layer_norm,
    sequence_concat,
    sequence_conv,
    sequence_expand,
    sequence_expand_as,
    sequence_first_step,
    sequence_last_step,
    sequence_pad,
    sequence_pool,
    sequence_reshape,
    sequence_reverse,
    sequence_softmax,
    sequence_unpad,
)

__all__ = [
    "batch_norm",
    "bilinear_tensor_product",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "embedding",
    "fc",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "prelu",
    "sequence_concat",
    "sequence_conv",
    "sequence_expand",
    "sequence_expand_as",
    "sequence_first_step",
    "sequence_last_step",
    "sequence_pad",
    "sequence_pool",
    "sequence_reshape",
    "sequence_reverse",
    "sequence_softmax",
    "sequence_unpad",
]


def fc(
    x: Variable | Sequence[Variable],
    size: int,
    num_flatten_dims: int = 1,
    weight_attr: Any = None,
    bias_attr: Any = None,
    activation: str | None = None,
    name: str | None = None,
) -> Variable:
    return layers.fc(x, size, num_flatten_dims, weight_attr, bias_attr, activation, name)


def prelu(
    x: Variable, mode: str, param_attr: Any = None, data_format: str = "NCHW", name: str | None = None
) -> Variable:
    """Learns one slope for "all", or one for each "channel" or "element"."""
    refuse("prelu", "put the channels first", data_format=data_format[1] != "C")
    return layers.prelu(x, mode, param_attr, name)


__getattr__ = missing_names(__name__)
