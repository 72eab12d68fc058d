"""Convolutions: ordinary, transposed and deformable.

Images are large enough to leave an output. Where none is left scull says so, but Paddle may give an empty tensor.
"""

from __future__ import annotations

from typing import Any

from ..case import Attr, Case
from ..draw import Array, f32, i32, pieces
from ..generators import ops, trap


def image(c: Case, channels: int, size: list[int], dtype: str, data_format: str | None) -> Array:
    batch = 0 if c.flag(0.05) else c.integer(1, 2)
    return c.tensor([batch, *size, channels] if data_format == "NHWC" else [batch, channels, *size], dtype)


def groups_and_channels(c: Case) -> tuple[int, int, int]:
    """The groups, and each one's inputs and outputs."""
    if "depthwise" in c.type:
        return c.pick(2, 3, 9), 1, c.pick(1, 1, 1, 2)
    return c.pick(1, 1, 2, 3), c.integer(1, 3), c.integer(1, 3)


def window(c: Case) -> dict[str, Any]:
    c.strip_defaults = c.flag()
    return {
        "strides": c.maybe(c.integers(2, 1, 3), 0.6),
        "dilations": c.maybe(c.integers(2, 1, 2), 0.4),
        "paddings": c.maybe(c.integers(c.pick(2, 4), 0, 2), 0.8),
        "padding_algorithm": c.pick(None, "EXPLICIT", "SAME", "VALID"),
        "data_format": c.pick(None, "NCHW", "NHWC", "AnyLayout"),
    }


@ops("conv2d+ depthwise_conv2d+")
def convolution(c: Case) -> None:
    groups, inputs, outputs = groups_and_channels(c)
    dtype, attrs = c.dtype(), window(c)
    x = image(c, groups * inputs, c.integers(2, 5, 7), dtype, attrs["data_format"])
    weights = c.tensor([groups * outputs, inputs, *c.integers(2, 1, 3)], dtype)
    c.op(out="Output", Input=x, Filter=c.state(weights) if c.flag() else weights, groups=groups, **attrs)


@ops("conv2d_transpose+ depthwise_conv2d_transpose+")
def transposed(c: Case) -> None:
    groups, inputs, outputs = groups_and_channels(c)
    dtype, attrs, size, kernel = c.dtype(), window(c), c.integers(2, 5, 6), c.integers(2, 1, 3)
    strides, dilations = attrs["strides"] or [1, 1], attrs["dilations"] or [1, 1]
    extra = [c.integer(0, stride - 1) for stride in strides]
    if attrs["padding_algorithm"] == "VALID" and c.flag(0.7):
        sizes = [(size[i] - 1) * strides[i] + dilations[i] * (kernel[i] - 1) + 1 + extra[i] for i in (0, 1)]
        forms: list[Any] = [sizes, Attr(i32(sizes)), Attr(pieces(sizes))]
        attrs["output_size"] = sizes if c.old else c.pick(*forms)
    else:
        attrs["output_padding"] = c.maybe(extra)
    x = image(c, groups * inputs, size, dtype, attrs["data_format"])
    c.op(out="Output", Input=x, Filter=c.tensor([groups * inputs, outputs, *kernel], dtype), groups=groups, **attrs)


@ops("deformable_conv deformable_conv_v1")
def deformable(c: Case) -> None:
    groups, offset_groups, batch, dtype = c.integer(1, 2), c.integer(1, 3), c.integer(1, 2), c.dtype()
    size, kernel = c.integers(2, 5, 6), c.integers(2, 1, 3)
    strides, paddings, dilations = c.integers(2, 1, 2), c.integers(2, 0, 1), c.integers(2, 1, 2)
    out = [(size[i] + 2 * paddings[i] - dilations[i] * (kernel[i] - 1) - 1) // strides[i] + 1 for i in (0, 1)]
    points = offset_groups * kernel[0] * kernel[1]
    c.op(
        out="Output",
        Input=c.tensor([batch, groups * offset_groups, *size], dtype),
        Offset=c.tensor([batch, 2 * points, *out], dtype, -2, 2),
        Mask=c.tensor([batch, points, *out], dtype, 0, 1) if c.type == "deformable_conv" else None,
        Filter=c.tensor([groups * offset_groups * c.integer(1, 2), offset_groups, *kernel], dtype),
        strides=strides,
        paddings=paddings,
        dilations=dilations,
        groups=groups,
        deformable_groups=offset_groups,
        im2col_step=1,  # With more, Paddle mixes up the images of the batch.
    )


def convolve(c: Case, shape: list[int], filter_shape: list[int], **attrs: Any) -> None:
    c.op(out="Output", Input=c.tensor(shape), Filter=c.tensor(filter_shape), **attrs)
    c.grad()


@trap("conv2d")
def four_paddings_are_top_bottom_left_right(c: Case) -> None:
    convolve(c, [1, 1, 3, 3], [1, 1, 2, 2], paddings=[0, 1, 2, 3])


@trap("conv2d")
def valid_ignores_paddings(c: Case) -> None:
    convolve(c, [1, 1, 3, 3], [1, 1, 2, 2], paddings=[1, 1], padding_algorithm="VALID")


@trap("conv2d")
def same_pads_the_end_and_resets_dilation(c: Case) -> None:
    convolve(c, [1, 1, 4, 4], [1, 1, 2, 2], paddings=[3, 3], dilations=[2, 2], padding_algorithm="SAME")


@trap("conv2d")
def filter_is_oihw_for_nhwc(c: Case) -> None:
    convolve(c, [1, 3, 4, 2], [3, 2, 2, 3], data_format="NHWC")


@trap("conv2d")
def any_layout_is_nchw(c: Case) -> None:
    convolve(c, [1, 2, 3, 4], [3, 2, 2, 3], data_format="AnyLayout")


@trap("conv2d", releases="1.8")
def bias_and_residual_are_ignored(c: Case) -> None:
    x = c.tensor([1, 1, 2, 2])
    c.op(out="Output", Input=x, Filter=f32([[[[2]]]]), Bias=c.state(f32([100])), ResidualData=x)


@trap("conv2d", releases="1.8")
def onednn_adds_bias(c: Case) -> None:
    y = c.op(
        out="-Output", Input=c.tensor([1, 1, 2, 2]), Filter=f32([[[[2]]]]), Bias=f32([9]), use_mkldnn=True, is_test=True
    )
    c.op("scale", X=y)


@trap("conv2d")
def fuses_in_float64(c: Case) -> None:
    def weights(shape: list[int], low: float = -1) -> Array:
        return c.state(c.tensor(shape, "float64", low, 1))

    x = c.tensor([1, 2, 3, 3], "float64")
    y = c.op(out="-Output", Input=x, Filter=weights([2, 2, 1, 1]))
    y = c.op("elementwise_add", out="-Out", X=y, Y=weights([2]), axis=1)
    norm = {"Scale": weights([2]), "Bias": weights([2]), "Mean": weights([2]), "Variance": weights([2], 0.5)}
    y = c.op("batch_norm", out="-Y -MeanOut=Mean -VarianceOut=Variance", X=y, is_test=True, **norm)[:1]
    c.op("relu", X=c.op("elementwise_add", out="-Out", X=y, Y=x))


@trap("conv2d_transpose")
def output_size_adds_real_sums(c: Case) -> None:
    convolve(c, [1, 2, 3, 3], [2, 3, 3, 3], strides=[2, 2], paddings=[1, 1], output_size=[6, 6])


@trap("conv2d_transpose", releases="2.6 3.3")
def output_padding_adds_real_sums(c: Case) -> None:
    convolve(c, [1, 2, 3, 3], [2, 3, 3, 3], strides=[2, 2], paddings=[1, 1], output_padding=[1, 0])


@trap("conv2d", releases="1.8")
def applies_a_folded_activation_with_onednn_only(c: Case) -> None:
    def convolve(**folded: Any) -> None:  # oneDNN's kernels are cached by their inputs' names.
        c.op(out="Output", Input=c.tensor([1, 2, 4, 4], low=-4, high=4), Filter=c.tensor([3, 2, 2, 2]), **folded)

    for name, alpha in (("relu", 0.0), ("relu6", 6.0), ("leaky_relu", 0.25), ("swish", 1.0)):
        convolve(fuse_activation=name, fuse_alpha=alpha, use_mkldnn=True)
    convolve(fuse_activation="relu", use_mkldnn=False)
