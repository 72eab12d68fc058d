"""Pooling."""

from __future__ import annotations

from typing import Any

from ..case import Attr, Case
from ..draw import f32, i32, pieces
from ..generators import ops, trap


@ops("pool2d+")
def pool(c: Case) -> None:
    c.strip_defaults = c.flag()
    data_format, size = c.pick(None, "NCHW", "NHWC"), c.integers(2, 4, 7)
    batch, channels, kernel = 0 if c.flag(0.05) else c.integer(1, 2), c.pick(1, 3, 9), c.integers(2, 1, 4)
    shape = [batch, *size, channels] if data_format == "NHWC" else [batch, channels, *size]
    tensors = Attr(i32(kernel)), Attr(pieces(kernel))
    c.op(
        X=c.tensor(shape, c.dtype()).round(),  # With ties.
        pooling_type=c.pick("max", "avg"),
        ksize=kernel if c.old or c.flag(0.7) else tensors[c.integer(0, 1)],
        strides=c.maybe(c.integers(2, 1, 3), 0.8),
        paddings=c.maybe(c.integers(c.pick(2, 4), 0, 1), 0.7),
        padding_algorithm=c.pick(None, "EXPLICIT", "SAME", "VALID"),
        global_pooling=c.maybe(True, 0.15),
        adaptive=c.maybe(True, 0.25),
        ceil_mode=c.maybe(c.flag()),
        exclusive=c.maybe(c.flag()),
        data_format=data_format,
    )


@ops("max_pool2d_with_index+")
def with_index(c: Case) -> None:
    kernel, ceil_mode = c.integers(2, 1, 3), c.maybe(True, 0.3)
    c.strip_defaults = c.flag()
    c.op(
        out="Out Mask",
        X=c.tensor([c.integer(1, 2), c.pick(1, 3, 9), *c.integers(2, 3, 7)], c.dtype()).round(),
        ksize=kernel,
        # Paddle's gradient writes out of bounds for a window that lies wholly in the padding.
        strides=[c.integer(1, size) for size in kernel],
        paddings=[0 if ceil_mode else c.integer(0, size // 2) for size in kernel],
        global_pooling=c.maybe(True, 0.15),
        adaptive=c.maybe(True, 0.3),
        ceil_mode=ceil_mode,
    )


def pool_row(c: Case, row: list[float], kind: str, kernel: int, stride: int, **attrs: Any) -> None:
    c.op(X=f32([[[row]]]), pooling_type=kind, ksize=[1, kernel], strides=[1, stride], **attrs)
    c.grad()


@trap("pool2d")
def inclusive_divisor_at_the_edge_is_by_release(c: Case) -> None:
    pool_row(c, [1, 2, 6], "avg", 2, 2, ceil_mode=True, exclusive=False)


@trap("pool2d")
def average_leaves_padding_out(c: Case) -> None:
    pool_row(c, [1, 2, 6], "avg", 3, 1, paddings=[0, 1])


@trap("pool2d")
def max_ignores_padding(c: Case) -> None:
    pool_row(c, [-1, -2, -6], "max", 3, 1, paddings=[0, 1])


@trap("pool2d")
def max_wholly_in_padding_is_the_lowest_float(c: Case) -> None:
    c.relative = True
    pool_row(c, [1, 2, 6], "max", 1, 3, ceil_mode=True)


@trap("pool2d")
def average_wholly_in_padding_is_nan(c: Case) -> None:
    pool_row(c, [1, 2, 6], "avg", 1, 3, ceil_mode=True)


@trap("pool2d")
def kernel_one_larger_than_the_input_gives_an_output(c: Case) -> None:
    pool_row(c, [1, 2, 6], "avg", 4, 2)


@trap("pool2d")
def adaptive_windows_overlap_and_ignore_strides(c: Case) -> None:
    pool_row(c, [1, 2, 6, 24, 120], "avg", 3, 4, adaptive=True)


@trap("pool2d")
def adaptive_max_slides_an_ordinary_window(c: Case) -> None:
    pool_row(c, [1, 2, 6, 24, 120], "max", 2, 1, adaptive=True, paddings=[1, 1])


@trap("pool2d")
def global_overrides_ksize_and_paddings(c: Case) -> None:
    pool_row(c, [1, 2, 6], "avg", 2, 1, global_pooling=True, paddings=[1, 1], exclusive=False)


@trap("pool2d")
def first_of_equal_maxima_gets_the_gradient(c: Case) -> None:
    pool_row(c, [1, 5, 5, 5], "max", 3, 1)
