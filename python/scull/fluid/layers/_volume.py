"""Convolution, pooling and resizing of volumes. They have no gradients."""

from __future__ import annotations

from typing import Any

from ..._unsupported import refuse
from .._layer import Layer
from .._variable import Variable
from ._creation import Sizes
from ._image import image_resize
from ._nn import new_filters


def _triple(value: Any) -> list[int]:
    return [int(size) for size in value] if isinstance(value, (list, tuple)) else [int(value)] * 3


def _padding(padding: Any) -> dict[str, Any]:
    if isinstance(padding, str):
        return {"paddings": [0, 0, 0], "padding_algorithm": padding.upper()}
    return {"paddings": _triple(padding), "padding_algorithm": "EXPLICIT"}


def _convolve(layer: Layer, x: Variable, filters: Variable, bias_attr: Any, act: str | None, **attrs: Any) -> Variable:
    (out,) = layer.ops(layer.kind, {"Input": x, "Filter": filters}, "Output", use_cudnn=False, **attrs)
    return layer.activate(layer.add_bias(out, bias_attr, 1 if attrs["data_format"][1] == "C" else 4), act)


def conv3d(
    input: Variable,
    num_filters: int,
    filter_size: Any,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCDHW",
) -> Variable:
    layer, groups, window = Layer("conv3d", name), groups or 1, _triple(filter_size)
    channels = input.shape[1 if data_format == "NCDHW" else -1]
    filters = new_filters(layer, param_attr, input.dtype, num_filters, channels, groups, window)
    attrs = {"strides": _triple(stride), "dilations": _triple(dilation), **_padding(padding)}
    return _convolve(layer, input, filters, bias_attr, act, groups=groups, data_format=data_format, **attrs)


def conv3d_transpose(
    input: Variable,
    num_filters: int,
    output_size: None = None,
    filter_size: Any = None,
    padding: Any = 0,
    stride: Any = 1,
    dilation: Any = 1,
    groups: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCDHW",
) -> Variable:
    refuse("conv3d_transpose", "give filter_size alone", output_size=output_size or filter_size is None)
    layer, groups, layout = Layer("conv3d_transpose", name), groups or 1, data_format.replace("D", "")
    channels = input.shape[1 if layout == "NCHW" else -1]
    filters = layer.parameter(param_attr, [channels, num_filters // groups, *_triple(filter_size)], input.dtype)
    attrs = {"strides": _triple(stride), "dilations": _triple(dilation), **_padding(padding)}
    return _convolve(layer, input, filters, bias_attr, act, groups=groups, data_format=layout, **attrs)


def pool3d(
    input: Variable,
    pool_size: Any = -1,
    pool_type: str = "max",
    pool_stride: Any = 1,
    pool_padding: Any = 0,
    global_pooling: bool = False,
    use_cudnn: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
    exclusive: bool = True,
    data_format: str = "NCDHW",
) -> Variable:
    window = {"ksize": _triple(pool_size), "strides": _triple(pool_stride), **_padding(pool_padding)}
    switches = {"global_pooling": global_pooling, "ceil_mode": ceil_mode, "exclusive": exclusive}
    layer = Layer("pool3d", name)
    return layer.op("pool3d", {"X": input}, pooling_type=pool_type, data_format=data_format, **window, **switches)


def resize_trilinear(
    input: Variable,
    out_shape: Sizes | None = None,
    scale: float | Variable | None = None,
    name: str | None = None,
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCDHW",
) -> Variable:
    return image_resize(
        input, out_shape, scale, name, "TRILINEAR", actual_shape, align_corners, align_mode, data_format
    )
