"""The ops that PaddleSlim puts in a model."""

from __future__ import annotations

from typing import Any

from ..case import Case
from ..draw import f32, i32
from ..generators import ops, trap
from ..pir_draw import Pir, register


@ops(
    "fake_quantize_abs_max fake_channel_wise_quantize_abs_max fake_quantize_dequantize_abs_max "
    "fake_channel_wise_quantize_dequantize_abs_max"
)
def by_largest_magnitude(c: Case) -> None:
    x = c.tensor(c.shape(2, 4)) + f32(0.0137)  # Away from ties, where the order of two products decides.
    c.op(X=x, bit_length=c.pick(8, 4), quant_axis=c.integer(0, 1), round_type=c.pick(0, 1, None), out="Out OutScale")


@ops("fake_quantize_moving_average_abs_max fake_quantize_range_abs_max fake_quantize_dequantize_moving_average_abs_max")
def by_learnt_scale(c: Case) -> None:
    c.op(
        X=c.tensor(c.shape(1, 4)),
        InScale=f32([c.real(1, 5) + 0.0137]),
        bit_length=c.pick(8, 4),
        round_type=c.pick(0, 1, None),
        is_test=True,
    )


@ops("moving_average_abs_max_scale")
def observer(c: Case) -> None:
    c.op(X=c.tensor(c.shape(1, 4)), is_test=True)


@ops("fake_dequantize_max_abs")
def restore(c: Case) -> None:
    c.op(X=c.tensor(c.shape(1, 4)), Scale=f32([c.real(1, 5)]), max_range=c.pick(127.0, 127.0**2))


@ops("fake_channel_wise_dequantize_max_abs")
def restore_by_channel(c: Case) -> None:
    shape, is_product = c.shape(2, 4), c.flag()
    axis = 1 if is_product else 0 if c.old else c.integer(0, 1)
    scales = [c.tensor([shape[axis]], "float32", 1, 5), f32([c.real(1, 5)])][: 1 + is_product]
    c.op(X=c.tensor(shape), Scales=scales, quant_bits=[8, 4][: len(scales)], quant_axis=axis)


@ops("quantize_linear dequantize_linear")
def linear(c: Case) -> None:
    shape, axis = c.shape(2, 4), c.integer(-1, 1)
    count, observes = 1 if axis < 0 else shape[axis], c.flag(0.2)
    c.op(
        X=c.tensor(shape, "int8" if c.type == "dequantize_linear" and not observes and c.flag() else "float32"),
        Scale=c.tensor([count], "float32", 1, 5) + f32(0.0137),
        ZeroPoint=i32([0] * count),
        quant_axis=axis,
        bit_length=c.pick(8, 4),
        round_type=c.pick(0, 1, None),
        only_observer=observes,
        is_test=True,
        out="Y",
    )


def quantized_layer(c: Case, form: str) -> None:
    """A form that PaddleSlim exports, wide enough for the int8 kernels."""
    is_conv = c.type == "conv2d"
    axis, side = 0 if is_conv else 1, c.pick(1, 3)
    x, shape = c.tensor([2, 32, 4, 5] if is_conv else [6, 32]), [20, 32, side, side] if is_conv else [32, 20]
    scale, scales = c.state(f32([c.real(1, 5) + 0.0137])), c.state(c.tensor([20], "float32", 1, 5))
    weights: Any = c.state(c.tensor(shape, "int32", -127, 127).astype("float32"))
    rounded: Any = x
    if form == "trained":
        kind = "fake_quantize_dequantize_moving_average_abs_max"
        rounded = c.op(kind, X=x, InScale=scale, is_test=True, out="-Out")[0]
        kind = "fake_channel_wise_quantize_dequantize_abs_max"
        weights = c.op(kind, X=c.state(weights * f32(0.0137)), quant_axis=axis, out="-Out -OutScale")[0]
    elif form == "linear":
        for kind in ("quantize_linear", "dequantize_linear"):
            rounded = c.op(kind, X=rounded, Scale=scale, ZeroPoint=c.state(i32([0])), quant_axis=-1, out="-Y")[0]
        zeros = c.state(i32([0] * 20))
        weights = c.op("dequantize_linear", X=weights, Scale=scales, ZeroPoint=zeros, quant_axis=axis, out="-Y")[0]
    else:
        rounded = c.op("fake_quantize_moving_average_abs_max", X=x, InScale=scale, is_test=True, out="-Out")[0]
    sums = (c.op(Input=rounded, Filter=weights, out="-Output") if is_conv else c.op(X=rounded, Y=weights, out="-Out"))[
        0
    ]
    if form == "frozen":
        c.op("fake_channel_wise_dequantize_max_abs", X=sums, Scales=[scales, scale], quant_bits=[8, 8], quant_axis=axis)
    else:
        c.op("relu", X=sums)


@trap("conv2d matmul_v2", releases="2.6 3.3")
def trained_with_quantization(c: Case) -> None:
    quantized_layer(c, "trained")


@trap("conv2d matmul_v2", releases="2.6 3.3")
def in_onnx_format(c: Case) -> None:
    quantized_layer(c, "linear")


@trap("conv2d matmul_v2", releases="2.6 3.3")
def frozen_in_int8(c: Case) -> None:
    quantized_layer(c, "frozen")


def off_ties(p: Pir, *shape: int) -> Any:
    return p.x(*shape) + 0.0137


def a_scale(p: Pir, count: int = 1) -> Any:
    return p.x(count, low=1, high=2) + 0.0171


register(
    __name__,
    {
        # Not dequantize_linear: in a JSON program Paddle 3.3 runs the kernel of quantize_linear for it.
        "quantize_linear": lambda p: p.own(
            off_ties(p, 3, 4),
            a_scale(p, 4),
            p.ints(4, below=1, dtype="int32"),
            a_scale(p),
            a_scale(p),
            1,
            8,
            -128,
            127,
            0,
            True,
            False,
        )[0],
        "fake_quantize_abs_max fake_quantize_dequantize_abs_max": lambda p: p.own(off_ties(p, 3, 4), 8, 1),
        "fake_channel_wise_quantize_abs_max": lambda p: p.own(off_ties(p, 3, 4), 8, 1, 1, False),
        "fake_channel_wise_quantize_dequantize_abs_max": lambda p: p.own(off_ties(p, 3, 4), 8, 1, 1),
        "fake_quantize_moving_average_abs_max fake_quantize_dequantize_moving_average_abs_max": lambda p: p.own(
            off_ties(p, 3, 4), a_scale(p), None, None, 0.9, 8, True, 1
        )[0],
        "fake_quantize_range_abs_max": lambda p: p.own(off_ties(p, 3, 4), a_scale(p), None, 100, 8, True, 1)[0],
        "fake_dequantize_max_abs": lambda p: p.own(p.x(3, 4), a_scale(p), 127.0),
        "fake_channel_wise_dequantize_max_abs": lambda p: p.own(p.x(3, 4), [a_scale(p, 3)], [8], 0, 1),
        "moving_average_abs_max_scale": lambda p: p.own(p.x(3, 4), a_scale(p), a_scale(p), 0.9, True)[0],
    },
)
