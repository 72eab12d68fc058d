"""The ops that PaddleSlim puts in a model."""

from __future__ import annotations

from ..case import Case
from ..draw import f32, i32
from ..generators import ops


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
