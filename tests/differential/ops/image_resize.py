"""Interpolation and sampling."""

from __future__ import annotations

from typing import Any

from ..case import Case
from ..draw import FLOATS, f32, i32, pieces
from ..generators import network, ops, trap
from ..network import Network


def method(c: Case) -> str:
    return c.type.split("_")[0]


@ops("nearest_interp+ bilinear_interp+ bicubic_interp+")
@ops("nearest_interp_v2+ bilinear_interp_v2+ bicubic_interp_v2+ linear_interp_v2+")
def interpolate(c: Case) -> None:
    c.strip_defaults = c.flag()
    axes, is_v2 = 1 if method(c) == "linear" else 2, "_v2" in c.type
    layout, old_size, channels = c.pick(None, "NCHW", "NHWC"), c.integers(axes, 2, 5), c.pick(1, 2, 9)
    batch = 0 if c.flag(0.05) and c.release < "3.3" else c.integer(1, 2)  # 3.3 may lose an empty result's shape.
    shape = [batch, *old_size, channels] if layout == "NHWC" else [batch, channels, *old_size]
    integers = ("uint8",) if c.old else ("uint8", "int32", "int64")
    dtype = c.dtype((*FLOATS, *integers) if method(c) == "nearest" else FLOATS)
    # Paddle finds positions in float32 whatever the type, and each of its kernels rounds them in its own way. That
    # would show in float64, which therefore gets ratios that float32 holds exactly.
    exact = dtype == "float64"
    size = [c.pick(1, 2, 4, 8) if exact else c.integer(1, 8) for _ in range(axes)]
    scale = [c.pick(0.5, 1.0, 2.0, *(() if exact else (0.75, 1.3, 1.5, 2.5))) for _ in range(axes if is_v2 else 1)]
    sources: list[dict[str, Any]] = [
        dict(zip(("out_h", "out_w")[-axes:], size)),
        {"scale": scale if is_v2 else scale[0]},
        {"Scale": f32(scale[: c.integer(1, 2)])},
        {"OutSize": i32(size)},
        {"SizeTensor": pieces(size)},
    ]
    x = c.tensor(shape, dtype)
    c.op(
        X=x,
        **c.pick(*sources),
        interp_method=method(c),
        align_corners=c.maybe(c.flag(0.3), 0.8),
        align_mode=c.maybe(c.integer(0, 1), 0.8),
        data_layout=layout,
    )
    if c.wants_gradient:
        c.grad(wrt=x)


@ops("affine_grid+")
def affine_grid(c: Case) -> None:
    c.strip_defaults = c.flag()
    # Where corners are aligned, Paddle divides by zero for a size of 1.
    shape = [c.integer(1, 3), 3, *c.integers(2, 2, 5)]
    source: dict[str, Any] = c.pick({"output_shape": shape}, {"OutputShape": i32(shape)})
    if c.wants_gradient and not c.old:  # Given OutputShape, these declare 5 dimensions, for the gradient's feed too.
        source = {"output_shape": shape}
    c.op(
        out="Output",
        Theta=c.tensor([shape[0], 2, 3], c.dtype()),
        **source,
        align_corners=c.maybe(c.flag()),
        use_cudnn=False,
    )


@ops("grid_sampler+")
def grid_sampler(c: Case) -> None:
    c.strip_defaults = c.flag()
    shape, dtype = [c.integer(1, 2), c.pick(1, 2, 9), *c.integers(2, 1, 5)], c.dtype()
    reach = c.pick(1, 2, 4)
    c.op(
        out="Output",
        X=c.tensor(shape, dtype),
        Grid=c.tensor([shape[0], *(shape[2:] if c.old else c.integers(2, 1, 5)), 2], dtype, -reach, reach),
        mode=c.pick(None, "bilinear", "nearest"),
        padding_mode=c.pick(None, "zeros", "border", "reflection"),
        align_corners=c.maybe(c.flag()),
        use_cudnn=False,
    )


@network(pir=True, fixed=True)
@network(releases="2.6", fixed=True)
def spatial_transformer(n: Network) -> Any:
    paddle, functional = n.paddle, n.paddle.nn.functional
    x = paddle.nn.Conv2D(2, 2, 3, padding=1)(n.feed(n.tensor([2, 2, 4, 5])))
    theta = paddle.nn.Linear(2, 6)(functional.adaptive_avg_pool2d(x, 1).flatten(1)).reshape([2, 2, 3])
    grid = functional.affine_grid(theta, n.feed(i32([2, 2, 3, 4])))
    y = functional.grid_sample(functional.interpolate(x, scale_factor=2, mode="bilinear"), grid)
    loss = (y * y).mean()
    paddle.optimizer.SGD(0.1).minimize(loss)
    return loss


def resize(c: Case, **arguments: Any) -> None:
    x = c.distinct([1, 1, 5] if method(c) == "linear" else [1, 1, 3, 5])
    c.op(X=x, interp_method=method(c), **{"align_corners": False, **arguments})
    if "SizeTensor" not in arguments:  # Paddle's gradient would use the scale that its forward op dropped.
        c.grad(wrt=x)


@trap("bilinear_interp")
def ratio_given_a_scale_is_by_release(c: Case) -> None:
    resize(c, scale=1.5)


@trap("bilinear_interp_v2")
def size_tensor_beats_all_and_drops_the_scale(c: Case) -> None:
    resize(c, SizeTensor=pieces([4, 7]), OutSize=i32([2, 2]), Scale=f32([3]), scale=[2.0, 2.0], out_h=9, out_w=9)


@trap("bilinear_interp_v2")
def out_size_beats_a_scale_which_still_gives_the_ratio(c: Case) -> None:
    resize(c, OutSize=i32([4, 7]), scale=[2.0, 2.0])


@trap("bilinear_interp_v2")
def scale_tensor_beats_the_attribute(c: Case) -> None:
    resize(c, Scale=f32([1.5]), scale=[2.0, 2.0])


@trap("bilinear_interp_v2")
def scale_beats_out_h_and_is_floored(c: Case) -> None:
    resize(c, scale=[1.5, 1.5], out_h=9, out_w=9)


@trap("bilinear_interp_v2")
def corners_are_aligned_by_default(c: Case) -> None:
    c.strip_defaults = True
    resize(c, out_h=4, out_w=7, align_corners=None, align_mode=0)


@trap("bilinear_interp_v2")
def half_pixels_need_align_mode_0(c: Case) -> None:
    resize(c, out_h=4, out_w=7, align_mode=0)


@trap("bilinear_interp_v2 bicubic_interp_v2 linear_interp_v2")
def one_output_by_size(c: Case) -> None:
    resize(c, out_h=1, out_w=1, align_mode=0)


@trap("bilinear_interp_v2 bicubic_interp_v2 linear_interp_v2")
def one_output_by_scale(c: Case) -> None:
    resize(c, scale=[0.375, 0.375], align_mode=0)


@trap("nearest_interp nearest_interp_v2")
def ratios_are_rounded_to_float32(c: Case) -> None:
    """In each of these, some product of the ratio and an index is, or just misses, a whole number or a half."""
    for old, new in [(2, 82), (14, 46), (26, 22), (26, 44), (30, 58), (62, 14), (3, 123), (10, 6), (15, 45)]:
        x = c.distinct([1, 1, 1, old])
        for aligned in (False, True):
            c.op(X=x, interp_method="nearest", out_h=1, out_w=new + aligned, align_corners=aligned)


INEXACT_SCALES = [(1.3, 90), (0.7, 90), (1.1, 50), (1.7, 20), (2.2, 20), (2.3, 50)]


@trap("nearest_interp_v2")
def scales_are_multiplied_by_release(c: Case) -> None:
    for scale, width in INEXACT_SCALES:
        x = c.distinct([1, 1, 2, width])
        c.op(X=x, interp_method="nearest", scale=[scale, scale], align_corners=False)
        c.op(X=x, interp_method="nearest", Scale=f32([scale]), align_corners=False)


@network(pir=True, fixed=True)
def scale_factors_are_float64(n: Network) -> Any:
    resize = n.paddle.nn.functional.interpolate
    return [
        resize(n.feed(n.tensor([1, 1, 2, width]), declared=[1, 1, 2, -1]), scale_factor=scale, mode=mode)
        for scale, width in INEXACT_SCALES
        for mode in ("nearest", "bilinear", "bicubic")
    ]


@trap("bilinear_interp_v2")
def takes_bytes(c: Case) -> None:
    c.op(X=c.tensor([1, 2, 3, 3], "uint8", 0, 255), interp_method="bilinear", out_h=5, out_w=9)


@trap("nearest_interp_v2")
def floors_whatever_the_align_mode(c: Case) -> None:
    resize(c, out_h=4, out_w=7, align_mode=0)


@trap("nearest_interp_v2")
def rounds_with_aligned_corners(c: Case) -> None:
    resize(c, out_h=5, out_w=9, align_corners=True)


@trap("affine_grid")
def has_x_first_and_aligned_corners(c: Case) -> None:
    c.strip_defaults = True
    c.op(out="Output", Theta=f32([[[1, 0, 0.5], [0, 2, 0]]]), output_shape=[1, 1, 2, 3], use_cudnn=False)


@trap("grid_sampler")
def taps_outside_are_zero_one_by_one(c: Case) -> None:
    c.strip_defaults = True
    grid = f32([[[[-1.5, 0], [1.5, 1.5]], [[0, 4], [1, 1]]]])
    c.op(out="Output", X=f32([[[[1, 2], [4, 8]]]]), Grid=grid, use_cudnn=False)
    c.grad()


@trap("grid_sampler", releases="2.6 3.3")
def nearest_rounds_halves_by_release(c: Case) -> None:
    grid = f32([[[[-1.25, 0], [-0.75, 0], [-0.25, 0], [0.25, 0], [1.25, 0]]]])
    c.op(out="Output", X=f32([[[[1, 2, 4, 8, 16]]]]), Grid=grid, mode="nearest", use_cudnn=False)
    c.grad()
