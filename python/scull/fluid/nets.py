"""Common groups of layers."""

from __future__ import annotations

from typing import Any, Sequence

from .._unsupported import missing_names
from . import layers
from ._variable import Variable
from .layers._image import Pair

__all__ = ["glu", "img_conv_group", "scaled_dot_product_attention", "sequence_conv_pool", "simple_img_conv_pool"]


def simple_img_conv_pool(
    input: Variable,
    num_filters: int,
    filter_size: Pair,
    pool_size: Pair,
    pool_stride: Pair,
    pool_padding: Any = 0,
    pool_type: str = "max",
    global_pooling: bool = False,
    conv_stride: Pair = 1,
    conv_padding: Any = 0,
    conv_dilation: Pair = 1,
    conv_groups: int = 1,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    use_cudnn: bool = True,
) -> Variable:
    window = (filter_size, conv_stride, conv_padding, conv_dilation)
    x = layers.conv2d(input, num_filters, *window, conv_groups, param_attr, bias_attr, use_cudnn, act)
    return layers.pool2d(x, pool_size, pool_type, pool_stride, pool_padding, global_pooling)


def img_conv_group(
    input: Variable,
    conv_num_filter: Sequence[int],
    pool_size: Pair,
    conv_padding: Any = 1,
    conv_filter_size: Any = 3,
    conv_act: str | None = None,
    param_attr: Any = None,
    conv_with_batchnorm: bool | Sequence[bool] = False,
    conv_batchnorm_drop_rate: float | Sequence[float] = 0.0,
    pool_stride: Pair = 1,
    pool_type: str = "max",
    use_cudnn: bool = True,
) -> Variable:
    """Convolutions and one pooling, as in VGG. A list gives a value for each convolution."""

    def for_each(value: Any) -> Sequence[Any]:
        values = value if isinstance(value, (list, tuple)) else [value] * len(conv_num_filter)
        if len(values) != len(conv_num_filter):
            raise ValueError(f"img_conv_group has {len(conv_num_filter)} convolutions, but was given {value}")
        return values

    x = input
    settings = (conv_filter_size, conv_padding, param_attr, conv_with_batchnorm, conv_batchnorm_drop_rate)
    for filters, size, padding, attr, normalizes, drop_rate in zip(conv_num_filter, *map(for_each, settings)):
        act = None if normalizes else conv_act
        x = layers.conv2d(x, filters, size, padding=padding, param_attr=attr, act=act, use_cudnn=use_cudnn)
        if normalizes:
            x = layers.batch_norm(x, act=conv_act)
            x = layers.dropout(x, drop_rate) if abs(drop_rate) > 1e-5 else x
    return layers.pool2d(x, pool_size, pool_type, pool_stride)


def sequence_conv_pool(
    input: Variable,
    num_filters: int,
    filter_size: int,
    param_attr: Any = None,
    act: str | None = "sigmoid",
    pool_type: str = "max",
    bias_attr: Any = None,
) -> Variable:
    x = layers.sequence_conv(input, num_filters, filter_size, param_attr=param_attr, bias_attr=bias_attr, act=act)
    return layers.sequence_pool(x, pool_type)


def glu(input: Variable, dim: int = -1) -> Variable:
    """The first half, gated by the second."""
    value, gate = layers.split(input, 2, dim)
    return layers.elementwise_mul(value, layers.sigmoid(gate))


def scaled_dot_product_attention(
    queries: Variable, keys: Variable, values: Variable, num_heads: int = 1, dropout_rate: float = 0.0
) -> Variable:
    """Of [batch, length, width]. With several heads, each of the three first goes through a dense layer."""
    if keys.shape[-1] % num_heads or values.shape[-1] % num_heads:
        raise ValueError(f"keys of {keys.shape} and values of {values.shape} cannot be split into {num_heads} heads")
    operands = [queries, keys, values]
    if num_heads > 1:
        operands = [layers.fc(x, x.shape[-1], num_flatten_dims=2) for x in operands]
    heads = [layers.reshape(x, [0, 0, num_heads, x.shape[-1] // num_heads]) for x in operands]
    q, k, v = (layers.transpose(x, [0, 2, 1, 3]) for x in heads)
    weights = layers.softmax(layers.matmul(q, k, transpose_y=True, alpha=k.shape[-1] ** -0.5))
    mixed = layers.matmul(layers.dropout(weights, dropout_rate) if dropout_rate else weights, v)
    return layers.reshape(layers.transpose(mixed, [0, 2, 1, 3]), [0, 0, values.shape[-1]])


__getattr__ = missing_names(__name__)
