"""Layers that move an image's pixels or channels about."""

from __future__ import annotations

from typing import Sequence

from ..._unsupported import refuse
from .._layer import Layer, apply, pair
from .._variable import Variable
from ._image import Pair


def _sides(padding: Pair) -> list[int]:
    """Top, left, bottom and right."""
    sizes = pair(padding)
    return sizes * 2 if len(sizes) == 2 else sizes


def pad2d(
    input: Variable,
    paddings: Sequence[int] | Variable = [0, 0, 0, 0],  # noqa: B006 (the signature is Paddle's)
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Variable:
    """Top, bottom, left and right. Only constant padding by numbers has a gradient."""
    tensor, sizes = (paddings, []) if isinstance(paddings, Variable) else (None, paddings)
    attrs = {"paddings": sizes, "mode": mode, "pad_value": float(pad_value), "data_format": data_format}
    return Layer("pad2d", name).op("pad2d", {"X": input, "Paddings": tensor}, **attrs)


def pixel_shuffle(x: Variable, upscale_factor: int) -> Variable:
    return apply("pixel_shuffle", x, upscale_factor=upscale_factor)


def shuffle_channel(x: Variable, group: int, name: str | None = None) -> Variable:
    return apply("shuffle_channel", x, name, group=group)


def temporal_shift(x: Variable, seg_num: int, shift_ratio: float = 0.25, name: str | None = None) -> Variable:
    return apply("temporal_shift", x, name, seg_num=seg_num, shift_ratio=float(shift_ratio))


def unfold(
    x: Variable, kernel_sizes: Pair, strides: Pair = 1, paddings: Pair = 0, dilations: Pair = 1, name: str | None = None
) -> Variable:
    window = {"kernel_sizes": pair(kernel_sizes), "strides": pair(strides), "dilations": pair(dilations)}
    return Layer("unfold", name).ops("unfold", {"X": x}, "Y", paddings=_sides(paddings), **window)[0]


def im2sequence(
    input: Variable,
    filter_size: Pair = 1,
    stride: Pair = 1,
    padding: Pair = 0,
    input_image_size: None = None,
    out_stride: Pair = 1,
    name: str | None = None,
) -> Variable:
    refuse("im2sequence", input_image_size=input_image_size)
    return apply("im2sequence", input, name, kernels=pair(filter_size), strides=pair(stride), paddings=_sides(padding))
