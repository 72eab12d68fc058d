"""Layers whose weights, if they have any, the caller gives."""

from __future__ import annotations

from typing import Any, Sequence

from ... import _tensor
from ..._unsupported import refuse
from ...fluid import input as _input
from ...fluid import layers
from ...fluid._layer import pair
from ...fluid._operator import Long
from ...fluid._variable import Variable
from ...fluid.layers._image import Pair, _padding
from ...static._building import op, ops


def linear(x: Variable, weight: Variable, bias: Variable | None = None, name: str | None = None) -> Variable:
    product = _tensor.matmul(x, weight, name=name)
    return product if bias is None else _tensor.add(product, bias)


def embedding(
    x: Variable, weight: Variable, padding_idx: int | None = None, sparse: bool = False, name: str | None = None
) -> Variable:
    padding = -1 if padding_idx is None else padding_idx + weight.shape[0] * (padding_idx < 0)
    return op("lookup_table_v2", {"Ids": x, "W": weight}, name, is_sparse=sparse, padding_idx=Long(padding))


def one_hot(x: Variable, num_classes: int, name: str | None = None) -> Variable:
    return _input.one_hot(x, num_classes)


def conv2d(
    x: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: Pair = 1,
    padding: Any = 0,
    dilation: Pair = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Variable:
    attrs = {"strides": pair(stride), "dilations": pair(dilation), **_padding("conv2d", padding, data_format)}
    (out,) = ops("conv2d", {"Input": x, "Filter": weight}, "Output", groups=groups, data_format=data_format, **attrs)
    return out if bias is None else layers.elementwise_add(out, bias, 1 if data_format == "NCHW" else 3)


def max_pool2d(
    x: Variable,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Variable:
    refuse("max_pool2d", return_mask=return_mask)
    return layers.pool2d(
        x, kernel_size, "max", stride or kernel_size, padding, ceil_mode=ceil_mode, data_format=data_format
    )


def avg_pool2d(
    x: Variable,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Variable:
    refuse("avg_pool2d", divisor_override=divisor_override)
    switches: dict[str, Any] = {"ceil_mode": ceil_mode, "exclusive": exclusive, "data_format": data_format}
    return layers.pool2d(x, kernel_size, "avg", stride or kernel_size, padding, **switches)


def adaptive_avg_pool2d(x: Variable, output_size: Pair, data_format: str = "NCHW", name: str | None = None) -> Variable:
    attrs = {"ksize": pair(output_size), "adaptive": True, "data_format": data_format}
    return op("pool2d", {"X": x}, name, pooling_type="avg", **attrs)


def interpolate(
    x: Variable,
    size: Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Variable:
    refuse("interpolate", "use nearest, bilinear or bicubic", mode=mode not in ("nearest", "bilinear", "bicubic"))
    attrs: dict[str, Any] = {"align_corners": align_corners, "align_mode": align_mode, "data_layout": data_format}
    if size is not None:
        attrs.update(zip(("out_h", "out_w"), pair(size)))
    elif scale_factor is not None:
        factors = scale_factor if isinstance(scale_factor, Sequence) else [scale_factor] * 2
        attrs["scale"] = [float(factor) for factor in factors]
    return op(f"{mode}_interp_v2", {"X": x}, name, interp_method=mode, **attrs)


def pad(
    x: Variable,
    pad: Sequence[int],
    mode: str = "constant",
    value: float = 0.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Variable:
    """Two sizes for each axis in order, or else for an image: left, right, top and bottom."""
    if len(pad) == 2 * len(x.shape) and mode == "constant":
        return layers.pad(x, pad, value, name)
    refuse("pad", "give two sizes for each axis", pad=len(pad) != 4 or len(x.shape) != 4)
    return layers.pad2d(x, [*pad[2:], *pad[:2]], "edge" if mode == "replicate" else mode, value, data_format, name)


def dropout(
    x: Variable,
    p: float = 0.5,
    axis: None = None,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Variable:
    refuse("dropout", axis=axis is not None)
    implementation = "downgrade_in_infer" if mode == "downscale_in_infer" else mode
    return layers.dropout(x, p, not training, None, name, implementation) if p else x


def normalize(x: Variable, p: float = 2, axis: int = 1, epsilon: float = 1e-12, name: str | None = None) -> Variable:
    refuse("normalize", "leave it at 2", p=p != 2)
    squares = _tensor.sum(_tensor.square(x), axis, keepdim=True)
    return _tensor.divide(x, _tensor.sqrt(_tensor.clip(squares, epsilon * epsilon)))


def cosine_similarity(x1: Variable, x2: Variable, axis: int = 1, eps: float = 1e-8) -> Variable:
    squares = _tensor.sum(_tensor.square(x1), axis) * _tensor.sum(_tensor.square(x2), axis)
    return _tensor.divide(_tensor.sum(x1 * x2, axis), _tensor.sqrt(_tensor.clip(squares, eps * eps)))
