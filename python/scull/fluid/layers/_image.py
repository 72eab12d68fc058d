"""Convolution, pooling and resampling."""

from __future__ import annotations

from typing import Any, Sequence, Union

from ..._unsupported import refuse
from .._layer import Layer, pair
from .._variable import Variable
from ._creation import Sizes, split_sizes
from ._nn import _channels, new_filters

Pair = Union[int, Sequence[int]]


def _padding(function: str, padding: Any, data_format: str) -> dict[str, Any]:
    """Takes SAME, VALID, one size, two, the four sides, or a pair for each axis."""
    if isinstance(padding, str):
        if padding.upper() not in ("SAME", "VALID"):
            raise ValueError(f"{function}: the padding is {padding!r}; use SAME, VALID or sizes")
        return {"paddings": [0, 0], "padding_algorithm": padding.upper()}
    if isinstance(padding, (list, tuple)) and len(padding) == 4 and isinstance(padding[0], (list, tuple)):
        batch, *rest = padding
        channels, height, width = rest if data_format == "NCHW" else (rest[2], rest[0], rest[1])
        if any(batch) or any(channels):
            raise ValueError(f"{function}: only the height and the width can be padded, but the padding is {padding}")
        padding = [*height, *width]
    sizes = pair(padding)
    if len(sizes) == 4 and sizes[0::2] == sizes[1::2]:
        sizes = sizes[0::2]
    return {"paddings": sizes, "padding_algorithm": "EXPLICIT"}


def _convolve(layer: Layer, op_type: str, x: Variable, filters: Variable, bias_attr: Any, /, **attrs: Any) -> Variable:
    (out,) = layer.ops(op_type, {"Input": x, "Filter": filters}, "Output", **attrs)
    return layer.add_bias(out, bias_attr, 1 if attrs["data_format"] == "NCHW" else 3)


def conv2d(
    input: Variable,
    num_filters: int,
    filter_size: Pair,
    stride: Pair = 1,
    padding: Any = 0,
    dilation: Pair = 1,
    groups: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Variable:
    channels = _channels("conv2d", input, data_format)
    is_depthwise = channels == groups and num_filters % channels == 0 and not use_cudnn
    layer = Layer("depthwise_conv2d" if is_depthwise else "conv2d", name)
    groups = groups or 1
    filters = new_filters(layer, param_attr, input.dtype, num_filters, channels, groups, pair(filter_size))
    attrs = {"strides": pair(stride), "dilations": pair(dilation), **_padding("conv2d", padding, data_format)}
    out = _convolve(layer, layer.kind, input, filters, bias_attr, groups=groups, data_format=data_format, **attrs)
    return layer.activate(out, act)


def conv2d_transpose(
    input: Variable,
    num_filters: int,
    output_size: Pair | None = None,
    filter_size: Pair | None = None,
    padding: Any = 0,
    stride: Pair = 1,
    dilation: Pair = 1,
    groups: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Variable:
    """Without a `filter_size`, takes the one that gives `output_size`."""
    channels = _channels("conv2d_transpose", input, data_format)
    is_depthwise = channels == groups and num_filters == channels and not use_cudnn
    layer = Layer("depthwise_conv2d_transpose" if is_depthwise else "conv2d_transpose", name)
    groups = groups or 1
    attrs = {"strides": pair(stride), "dilations": pair(dilation), **_padding(layer.kind, padding, data_format)}
    attrs["output_size"] = [] if output_size is None else pair(output_size)
    if filter_size is None:
        if output_size is None:
            raise ValueError("conv2d_transpose needs a filter_size or an output_size")
        sizes = input.shape[2:] if data_format == "NCHW" else input.shape[1:3]
        pads = attrs["paddings"]
        both_sides = [2 * size for size in pads] if len(pads) == 2 else [sum(pads[:2]), sum(pads[2:])]
        axes = zip(attrs["output_size"], sizes, attrs["strides"], both_sides, attrs["dilations"])
        filter_size = [(out - (size - 1) * step + pad - 1) // gap + 1 for out, size, step, pad, gap in axes]
    filters = layer.parameter(param_attr, [channels, num_filters // groups, *pair(filter_size)], input.dtype)
    out = _convolve(layer, layer.kind, input, filters, bias_attr, groups=groups, data_format=data_format, **attrs)
    return layer.activate(out, act)


def deformable_conv(
    input: Variable,
    offset: Variable,
    mask: Variable | None,
    num_filters: int,
    filter_size: Pair,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int | None = None,
    deformable_groups: int | None = None,
    im2col_step: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    modulated: bool = True,
    name: str | None = None,
) -> Variable:
    """Unless `modulated`, it takes no mask. It has no gradient."""
    layer, groups, channels = Layer("deformable_conv", name), groups or 1, _channels("deformable_conv", input, "NCHW")
    filters = new_filters(layer, param_attr, input.dtype, num_filters, channels, groups, pair(filter_size))
    inputs = {"Input": input, "Filter": filters, "Offset": offset, "Mask": mask if modulated else None}
    window = {"strides": pair(stride), "paddings": pair(padding), "dilations": pair(dilation)}
    counts = {"groups": groups, "deformable_groups": deformable_groups or 1, "im2col_step": im2col_step}
    (out,) = layer.ops(layer.kind if modulated else "deformable_conv_v1", inputs, "Output", **window, **counts)
    return layer.add_bias(out, bias_attr, 1)


def pool2d(
    input: Variable,
    pool_size: Pair = -1,
    pool_type: str = "max",
    pool_stride: Pair = 1,
    pool_padding: Any = 0,
    global_pooling: bool = False,
    use_cudnn: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
    exclusive: bool = True,
    data_format: str = "NCHW",
) -> Variable:
    if pool_size == -1 and not global_pooling:
        raise ValueError("pool2d needs a pool_size, or global_pooling=True")
    window = {"ksize": pair(pool_size), "strides": pair(pool_stride), **_padding("pool2d", pool_padding, data_format)}
    switches = {"global_pooling": global_pooling, "ceil_mode": ceil_mode, "exclusive": exclusive}
    layer = Layer("pool2d", name)
    return layer.op("pool2d", {"X": input}, pooling_type=pool_type, data_format=data_format, **window, **switches)


def adaptive_pool2d(
    input: Variable, pool_size: Pair, pool_type: str = "max", require_index: bool = False, name: str | None = None
) -> Any:
    """`pool_size` is the size of the result. With `require_index`, also returns where each maximum was."""
    attrs = {"ksize": pair(pool_size), "adaptive": True}
    if pool_type != "max":
        refuse("adaptive_pool2d of averages", require_index=require_index)
        return Layer("pool2d", name).op("pool2d", {"X": input}, pooling_type=pool_type, **attrs)
    layer = Layer("max_pool2d_with_index", name)
    out, places = layer.ops(layer.kind, {"X": input}, "Out Mask", **attrs)
    return (out, places) if require_index else out


def image_resize(
    input: Variable,
    out_shape: Sizes | None = None,
    scale: float | Variable | None = None,
    name: str | None = None,
    resample: str = "BILINEAR",
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Variable:
    method = resample.lower()
    if method not in ("bilinear", "trilinear", "nearest", "bicubic"):
        raise ValueError(f"image_resize: resample is {resample!r}; use BILINEAR, TRILINEAR, NEAREST or BICUBIC")
    layer = Layer(f"{method}_interp", name)
    inputs: dict[str, Any] = {"X": input, "OutSize": actual_shape}
    layout = data_format.replace("D", "")  # The op names a volume's layout as it would an image's.
    attrs: dict[str, Any] = {"align_corners": align_corners, "align_mode": align_mode, "data_layout": layout}
    if out_shape is not None:
        tensors, sizes = split_sizes(layer, out_shape, "OutSize", "SizeTensor")
        inputs.update(tensors)
        axes = ("out_d", "out_h", "out_w") if method == "trilinear" else ("out_h", "out_w")
        attrs.update(zip(axes, sizes))
    elif isinstance(scale, Variable):
        inputs["Scale"] = scale
    elif scale is not None:
        attrs["scale"] = float(scale)
    else:
        raise ValueError("image_resize needs an out_shape or a scale")
    return layer.op(layer.kind, inputs, interp_method=method, **attrs)


def image_resize_short(input: Variable, out_short_len: int, resample: str = "BILINEAR") -> Variable:
    """Keeps the proportions."""
    sides = input.shape[2:]
    if len(sides) != 2 or min(sides) <= 0:
        raise ValueError(f"image_resize_short was given {input.shape}; it needs images of a known height and width")
    return image_resize(input, [int(side * (out_short_len / min(sides)) + 0.5) for side in sides], resample=resample)


def resize_bilinear(
    input: Variable,
    out_shape: Sizes | None = None,
    scale: float | Variable | None = None,
    name: str | None = None,
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Variable:
    return image_resize(input, out_shape, scale, name, "BILINEAR", actual_shape, align_corners, align_mode, data_format)


def resize_nearest(
    input: Variable,
    out_shape: Sizes | None = None,
    scale: float | Variable | None = None,
    name: str | None = None,
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    data_format: str = "NCHW",
) -> Variable:
    return image_resize(input, out_shape, scale, name, "NEAREST", actual_shape, align_corners, 1, data_format)


def affine_grid(theta: Variable, out_shape: Variable | Sequence[int], name: str | None = None) -> Variable:
    """The places at which to sample an image of [batch, channels, height, width], for each 2x3 matrix."""
    tensor, sizes = (out_shape, None) if isinstance(out_shape, Variable) else (None, out_shape)
    inputs = {"Theta": theta, "OutputShape": tensor}
    return Layer("affine_grid", name).ops("affine_grid", inputs, "Output", output_shape=sizes)[0]


def grid_sampler(x: Variable, grid: Variable, name: str | None = None) -> Variable:
    return Layer("grid_sampler", name).ops("grid_sampler", {"X": x, "Grid": grid}, "Output")[0]
