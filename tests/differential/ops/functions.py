"""Paddle's less common public functions, called as a user would, in ProgramDesc and in JSON."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..case import Case
from ..draw import f32, i32, i64
from ..generators import ops
from ..pir_draw import Build, Pir, register


def with_nans(p: Pir, *shape: int) -> Any:
    values = p.n.distinct(shape)
    values.flat[p.n.integer(0, values.size - 1)] = np.nan
    return p.feed(values)


def numbers(p: Pir, *shape: int) -> Any:
    """With many ties."""
    return p.feed(p.n.tensor(shape, "int64", -2, 2).astype(p.n.pick("float32", "float64", "int64")))


ELEMENTS: dict[str, Build] = {
    "asin+ acos+ atanh+ erfinv": lambda p: p.api(p.x(2, 5, low=-0.875, high=0.875)),
    "sinh+ cosh+ asinh+ expm1+ trunc i0 i0e i1 i1e tanhshrink+": lambda p: p.api(p.x(2, 5, low=-4, high=4)),
    "acosh+": lambda p: p.api(p.x(2, 5, low=1.25, high=9)),
    "lgamma+ digamma+": lambda p: p.api(p.x(2, 5, low=0.25, high=9)),
    "polygamma": lambda p: p.api(p.x(2, 5, low=1, high=9), p.n.integer(1, 3)),
    "logit": lambda p: [p.api(p.positive(2, 5)), p.api(p.x(9, low=0, high=1), 0.25)],
    "hardshrink+ softshrink+ thresholded_relu+ celu+": lambda p: p.api(p.x(2, 5), p.n.pick(0.3, 0.9, 1.3)),
    "stanh+": lambda p: p.api(p.x(2, 5), 0.5, 1.5),
    "rrelu": lambda p: p.api(p.x(2, 5), 0.1, 0.4, training=False),
    "maxout": lambda p: p.api(p.x(2, 6, 2, 6), p.n.pick(2, 3), p.n.pick(1, 3, -1)),
    "atan2 nextafter": lambda p: p.api(p.x(2, 3), p.x(2, 3)),
    "heaviside": lambda p: p.api(p.x(2, 4).round(), p.x(4)),
    "fmax fmin": lambda p: p.api(with_nans(p, 2, 4), with_nans(p, 4)),
    "lerp": lambda p: p.api(p.x(2, 1, 3), p.x(4, 1), p.x(3) if p.n.flag() else 0.25),
    "isclose allclose": lambda p: p.api(with_nans(p, 2, 3), with_nans(p, 2, 3), 0.5, p.n.pick(0.1, 9.0), p.n.flag()),
    "equal_all": lambda p: [p.api(p.ints(2, below=2), p.ints(2, below=2)), p.api(p.ints(2), p.ints(3))],
}

ORDER: dict[str, Build] = {
    "amax amin": lambda p: p.api(numbers(p, 3, 4), p.n.pick(0, -1, None), p.n.flag()),
    "cumprod": lambda p: p.api(p.x(2, 3, 4), p.n.axis(3)),
    "logcumsumexp": lambda p: p.api(p.x(2, 3, 4), p.n.pick(0, 1, -1, None)),
    "cummax cummin": lambda p: p.api(numbers(p, 3, 5), p.n.pick(0, -1, None), p.n.pick("int32", "int64")),
    "kthvalue": lambda p: p.api(p.distinct(3, 4, 3), p.n.integer(1, 3), p.n.axis(3), p.n.flag()),
    "mode": lambda p: p.api(numbers(p, 4, 7), p.n.axis(2), p.n.flag()),
    "median": lambda p: p.api(p.distinct(3, 4), p.n.pick(0, 1, None), p.n.flag()),
    "nanmedian": lambda p: p.api(with_nans(p, 3, 4, 2), p.n.pick(0, 1, None, [0, 2]), p.n.flag()),
    "searchsorted": lambda p: [
        p.api(p.feed(np.sort(p.n.tensor(shape, "int64", 0, 5))), p.ints(2, 4, below=7), p.n.flag(), p.n.flag())
        for shape in ([6], [2, 6])
    ],
    "bincount": lambda p: p.api(p.ints(9, below=5), p.x(9) if p.n.flag() else None, p.n.pick(0, 7)),
    "histogram": lambda p: p.api(p.x(20), p.n.integer(1, 5), *p.n.pick((0, 0), (-1, 2))),
    "unique_consecutive": lambda p: p.api(p.ints(8, 2, below=2), True, True, p.n.pick(None, 0)),
}


def graph(p: Pir) -> list[Any]:
    return [p.ints(7, below=4), p.ints(7, below=4)]


def reduction(p: Pir) -> Any:
    return p.n.pick("sum", "mean", "max", "min")


INDEXING: dict[str, Build] = {
    "segment_sum segment_mean segment_max segment_min": lambda p: p.api(p.x(5, 3), p.feed(i32([0, 0, 1, 3, 3]))),
    "send_u_recv": lambda p: p.api(p.x(4, 3), *graph(p), reduction(p), p.n.pick(None, 6)),
    "send_ue_recv": lambda p: p.api(p.x(4, 3), p.x(7, p.n.pick(1, 3)), *graph(p), p.n.pick("add", "mul"), reduction(p)),
    "send_uv": lambda p: p.api(p.x(4, 3), p.x(4, p.n.pick(1, 3)), *graph(p), p.n.pick("add", "sub", "mul")),
    "index_add": lambda p: p.api(p.x(3, 3, 3), p.ints(3), p.n.axis(3), p.x(3, 3, 3)),
    "multiplex": lambda p: p.api([p.x(4, 2) for _ in range(3)], p.ints(4, 1, dtype="int32")),
    "crop": lambda p: p.api(p.x(4, 5), [2, p.n.pick(3, -1)], [p.n.integer(0, 2), p.n.integer(0, 2)]),
    "frame": lambda p: p.api(p.x(*p.n.pick([9], [8, 9])), p.n.integer(2, 4), p.n.integer(1, 3), p.n.pick(0, -1)),
    "overlap_add": lambda p: p.api(p.x(*p.n.pick([3, 4], [2, 3, 4])), p.n.integer(1, 3), p.n.pick(0, -1)),
    "temporal_shift": lambda p: p.api(p.x(6, 8, 2, 8), 3, p.n.pick(0.25, 0.3), data_format=p.n.pick("NCHW", "NHWC")),
}


def positive_definite(p: Pir) -> Any:
    root = p.n.tensor([*p.n.pick([], [2]), 3, 3], low=-1, high=1)
    return p.feed(root @ np.swapaxes(root, -1, -2) + np.diag(f32([1, 3, 6])))


def regular(p: Pir) -> Any:
    return p.feed(p.n.tensor([*p.n.pick([], [2]), 3, 3], low=-1, high=1) + np.diag(f32([4, -4, 4])))


def oblong(p: Pir) -> Any:
    return p.x(*p.n.pick([], [2]), *p.n.pick([3, 4], [4, 3]))


def singular_values(p: Pir) -> list[Any]:
    """The sign of a singular vector is free, so they are compared in a product."""
    u, s, vh = p.api(oblong(p))
    return [s, p.paddle.matmul(u * s.unsqueeze(-2), vh)]


def eigenvalues(p: Pir) -> list[Any]:
    values, vectors = p.api(regular(p), p.n.pick("L", "U"))
    return [values, p.paddle.matmul(vectors * values.unsqueeze(-2), vectors, transpose_y=True)]


def least_squares(p: Pir) -> list[Any]:
    rows = p.n.pick(2, 3, 5)
    x = p.feed(p.n.tensor([rows, 3], low=-0.5, high=0.5) + 3 * np.eye(rows, 3, dtype="float32"))
    solution, residuals, rank, sizes = p.api(x, p.x(rows, 2), driver="gelsd")
    return [solution, rank, sizes] + [residuals] * (rows > 3)


ALGEBRA: dict[str, Build] = {
    "dot": lambda p: [p.api(p.x(4), p.x(4)), p.api(p.x(2, 4), p.x(2, 4))],
    "mv": lambda p: p.api(p.x(3, 4), p.x(4)),
    "multi_dot": lambda p: p.api([p.x(*p.n.pick([3], [2, 3])), p.x(3, 4), p.x(*p.n.pick([4], [4, 2]))]),
    "addmm": lambda p: p.api(p.x(*p.n.pick([2, 4], [1, 4], [4])), p.x(2, 3), p.x(3, 4), 0.5, 2.0),
    "bilinear": lambda p: p.api(p.x(2, 3), p.x(2, 4), p.x(5, 3, 4), p.x(1, 5) if p.n.flag() else None),
    "kron": lambda p: p.api(p.x(2, 3), p.x(*p.n.pick([2], [2, 2], [2, 1, 2]))),
    "cross": lambda p: p.api(p.x(2, 3, 3), p.x(2, 3, 3), p.n.pick(9, 2, -2)),
    "dist": lambda p: p.api(p.x(2, 3), p.x(3), p.n.pick(0.0, 1.0, 2.0, 3.0, np.inf, -np.inf)),
    "frobenius_norm": lambda p: p.paddle.linalg.norm(p.x(2, 3, 4), "fro", p.n.pick([0, 1], [1, 2]), p.n.flag()),
    "renorm": lambda p: p.api(p.x(2, 3, 4), p.n.pick(1.0, 2.0), p.n.axis(3), 3.0),
    "diagonal trace": lambda p: p.api(p.x(3, 4, 5), p.n.integer(-2, 2), *p.n.pick((0, 1), (2, 0), (-2, -1))),
    "diag": lambda p: p.api(p.x(*p.n.pick([3], [3, 4])), p.n.integer(-2, 2), p.n.pick(0, 7)),
    "diag_embed": lambda p: p.api(p.x(2, 3), p.n.integer(-2, 2), *p.n.pick((-2, -1), (2, 0))),
    "diagonal_scatter": lambda p: p.api(p.x(3, 4), p.x(3), p.n.integer(0, 1)),
    "inverse det slogdet": lambda p: p.api(regular(p)),
    "matrix_power": lambda p: p.api(regular(p), p.n.integer(-2, 3)),
    "cholesky": lambda p: p.api(positive_definite(p), p.n.flag()),
    "solve": lambda p: p.api(regular(p), p.x(*p.n.pick([3], [3, 2], [2, 3, 1]))),
    "triangular_solve": lambda p: p.api(regular(p), p.x(2, 3, 2), p.n.flag(), p.n.flag(), p.n.flag()),
    "cholesky_solve": lambda p: p.api(p.x(2, 3, 2), regular(p), p.n.flag()),
    "qr": lambda p: p.api(oblong(p), p.n.pick("reduced", "complete", "r")),
    "svd": singular_values,
    "eigh": eigenvalues,
    "eigvalsh": lambda p: p.api(regular(p), p.n.pick("L", "U")),
    "lu": lambda p: p.api(p.distinct(*p.n.pick([3, 3], [2, 4, 2], [2, 4])), True, True),
    "lu_unpack": lambda p: p.api(*p.paddle.linalg.lu(p.distinct(*p.n.pick([3, 3], [2, 4, 2], [2, 4])))),
    "lstsq": least_squares,
    "pinv": lambda p: p.api(regular(p)),
    "matrix_rank": lambda p: p.api(p.feed(f32([[1, 2, 0], [2, 4, 0], [0, 0, 0.5]])), p.n.pick(None, 1.0), p.n.flag()),
}


def triple(p: Pir, low: int, high: int) -> list[int]:
    return [p.n.integer(low, high) for _ in range(3)]


def convolve(p: Pir) -> Any:
    groups, layout = p.n.pick(1, 2), p.n.pick("NCDHW", "NDHWC")
    is_transposed = "transpose" in p.n.name
    x = p.x(2, 4, 5, 5, 5) if layout == "NCDHW" else p.x(2, 5, 5, 5, 4)
    weight = p.x(*([4, 3] if is_transposed else [6, 4 // groups]), *triple(p, 2, 3))
    padding = p.n.pick(0, triple(p, 0, 1), triple(p, 0, 1) + triple(p, 0, 1), "SAME")
    dilation = 1 if padding == "SAME" else triple(p, 1, 2)
    return p.api(
        x, weight, stride=triple(p, 1, 2), padding=padding, dilation=dilation, groups=groups, data_format=layout
    )


def pool(p: Pir) -> Any:
    options = {"exclusive": p.n.flag()} if "avg" in p.n.name else {"return_mask": p.n.flag()}
    layout = "NCDHW" if options.get("return_mask") else p.n.pick("NCDHW", "NDHWC")
    window = triple(p, 2, 3), triple(p, 1, 2), triple(p, 0, 1)
    rounds_up = p.n.flag() and window[2] == [0, 0, 0] and not options.get("return_mask")
    return p.api(p.distinct(1, 4, 5, 4, 5), *window, ceil_mode=rounds_up, data_format=layout, **options)


def resize(p: Pir) -> Any:
    to = p.n.pick({"size": triple(p, 1, 7)}, {"scale_factor": 2}, {"scale_factor": [1.5, 0.75, 2]})
    options = {"align_corners": p.n.flag(), "align_mode": p.n.pick(0, 1), "data_format": p.n.pick("NCDHW", "NDHWC")}
    return p.F.interpolate(p.x(2, 3, 4, 3, 4), mode="trilinear", **to, **options)


@ops("trilinear_interp", releases="1.8")
def resize_in_fluid(c: Case) -> None:
    to = c.pick({"scale": 1.5}, {"out_d": 5, "out_h": 2, "out_w": 7})
    c.op(X=c.tensor([2, 2, 3, 4, 3]), interp_method="trilinear", align_corners=c.flag(), align_mode=c.pick(0, 1), **to)


def unpool(p: Pir) -> Any:
    rank = int(p.n.name[len("max_unpool")])
    pooled, places = getattr(p.F, f"max_pool{rank}d")(p.distinct(2, 2, *[4] * rank), 2, return_mask=True)
    return p.api(pooled, places, 2)


def boxes(p: Pir) -> list[Any]:
    corners = p.n.tensor([3, 2], low=-1, high=6)
    return [p.feed(np.hstack([corners, corners + p.n.tensor([3, 2], low=0, high=7)])), p.feed(i32([1, 2]))]


IMAGES: dict[str, Build] = {
    "conv3d conv3d_transpose": convolve,
    "max_pool3d avg_pool3d": pool,
    "adaptive_avg_pool3d adaptive_max_pool3d": lambda p: p.api(p.distinct(2, 2, 5, 4, 5), triple(p, 1, 3)),
    "trilinear": resize,
    "sample_volume": lambda p: p.F.grid_sample(
        p.x(2, 2, 3, 4, 5),
        p.x(2, 2, 3, 2, 3) * 0.73,
        p.n.pick("bilinear", "nearest"),
        p.n.pick("zeros", "border", "reflection"),
        p.n.flag(),
    ),
    "max_unpool1d max_unpool2d max_unpool3d": unpool,
    "fold": lambda p: [p.api(p.x(2, 8, 12), [4, 5], 2), p.api(p.x(1, 8, 6), [4, 5], 2, 2, 1, 2)],
    "roi_pool": lambda p: p.api(p.x(2, 12, 8, 9), *boxes(p), (2, 3), p.n.pick(1.0, 0.5)),
}


def ctc(p: Pir) -> Any:
    lengths = p.feed(i64([7, 5, 6])), p.feed(i64([3, 1, 2]))
    labels = p.ints(3, 3, least=1, below=4, dtype="int32")
    return p.api(p.x(7, 3, 5), labels, *lengths, p.n.pick(0, 4), p.n.pick("mean", "none"), p.n.flag())


SEQUENCES: dict[str, Build] = {
    "viterbi_decode": lambda p: p.api(p.x(3, 5, 4) * 1.37, p.x(4, 4) * 0.83, p.ints(3, least=1, below=6), p.n.flag()),
    "gather_tree": lambda p: p.api(p.ints(4, 2, 3, below=9), p.ints(4, 2, 3)),
    "ctc_loss+": ctc,
    "kl_div": lambda p: p.api(p.x(2, 3), p.x(2, 3, low=0), p.n.pick("mean", "sum", "none", "batchmean")),
}


def z(p: Pir, *shape: int) -> Any:
    return p.paddle.as_complex(p.x(*shape, 2))


def as_pairs(p: Pir, *values: Any) -> list[Any]:
    return [p.paddle.as_real(value) if "COMPLEX" in str(value.dtype).upper() else value for value in values]


def fourier(p: Pir) -> list[Any]:
    """37 is a prime that takes Bluestein's algorithm."""
    name = p.n.name.partition(".")[0]
    shape = [p.n.pick(2, 3), p.n.pick(2, 5), p.n.pick(2, 6, 7, 37)]
    x = (
        p.x(*shape)
        if name.startswith(("rfft", "ihfft")) or (name in ("fft", "ifft", "fftn") and p.n.flag())
        else z(p, *shape)
    )
    where = {"axes": p.n.pick([0, 2], [2, 1])} if name.endswith("n") else {"axis": p.n.pick(1, -1)}
    if name in ("irfft", "hfft"):
        where["n"] = p.n.pick(None, 2 * shape[where["axis"]] - 1)
    return as_pairs(p, getattr(p.paddle.fft, name)(x, norm=p.n.pick("backward", "forward", "ortho"), **where))


def moved(p: Pir) -> list[Any]:
    x, paddle = z(p, 2, 3, 4), p.paddle
    shapes = x.reshape([6, 4]), x.unsqueeze(1).squeeze(1), x.transpose([2, 0, 1])
    parts = paddle.slice(x, [2], [1], [3]), paddle.strided_slice(x, [2], [0], [4], [2])
    joined = paddle.concat([x, x], 1), paddle.stack([x, x], 2), paddle.flip(x, [1]), paddle.fft.fftshift(x)
    return as_pairs(p, *shapes, *parts, *joined)


COMPLEX: dict[str, Build] = {
    "fft ifft rfft irfft hfft ihfft fftn ifftn rfftn irfftn": fourier,
    "real imag angle conj": lambda p: as_pairs(p, p.api(z(p, 2, 3))),
    "real_angle": lambda p: [p.paddle.angle(p.x(5)), p.paddle.conj(p.x(5))],
    "complex": lambda p: as_pairs(p, p.api(p.x(2, 3), p.x(3))),
    "complex_abs": lambda p: p.paddle.abs(z(p, 2, 3, 2, 3)) * 2 + 1,
    "complex_arithmetic": lambda p: as_pairs(p, (z(p, 2, 3) + z(p, 3)) * z(p, 2, 1) - z(p, 3) / z(p, 3)),
    "stft": lambda p: p.api(p.x(2, 40), 16, 4).abs(),
}


def nearest_of_volumes(p: Pir) -> Any:
    size = {"size": triple(p, 1, 7)} if p.n.flag() else {"scale_factor": p.n.pick(2, 1.5, [1, 2, 3])}
    return p.F.interpolate(p.x(2, 2, 3, 4, 2), data_format=p.n.pick("NCDHW", "NDHWC"), **size)


def fractional(p: Pir) -> Any:
    axes = 3 if "3d" in p.n.name else 2
    sizes, kernel = p.n.integers(axes, 5, 9), p.n.pick(None, 2)
    return p.api(p.distinct(1, 2, *sizes), p.n.integers(axes, 2, 3), kernel, p.n.pick(0.3, 0.5, 0.9), True)


def shuffled(p: Pir) -> Any:
    """Regular matrices whose rows must be swapped to factor them."""
    return (p.n.tensor([2, 3, 3], low=-1, high=1) + np.diag(f32([4, -4, 4])))[:, p.n.rng.permutation(3)]


def spectral_norm(p: Pir) -> Any:
    shape = p.n.pick([3, 4], [2, 3, 2, 2])
    return p.nn.SpectralNorm(shape, p.n.pick(0, 1), p.n.integer(0, 3))(p.x(*shape))


def transducer(p: Pir) -> Any:
    lengths = p.feed(i32([4, 1, 3])), p.feed(i32([1, 2, 0]))
    labels = p.ints(3, 2, least=1, below=4, dtype="int32")
    return p.api(p.F.log_softmax(p.x(3, 4, 3, 5)), labels, *lengths, p.n.pick(0, 4), p.n.pick(0.0, 0.25), "none")


def yolo_loss(p: Pir) -> Any:
    truths = p.n.tensor([2, 4, 4], low=0.125, high=0.875)
    truths[1, 2] = 0  # Padding.
    inputs = p.x(2, 16, 3, 3, low=-1, high=1), p.feed(truths), p.ints(2, 4, dtype="int32")
    options = {"gt_score": p.n.maybe(p.positive(2, 4)), "use_label_smooth": p.n.flag(), "scale_x_y": p.n.pick(1.0, 1.2)}
    return p.api(*inputs, [7, 9, 11, 19, 17, 10], p.n.pick([0, 1], [2, 0]), 3, p.n.pick(0.3, 0.7), 8, **options)


RARE: dict[str, Build] = {
    "logspace": lambda p: [
        p.api(0, p.n.pick(2, 3.5), p.n.integer(1, 5), p.n.pick(2.5, 7.0), dtype) for dtype in ("float32", "int32")
    ],
    "tril_indices triu_indices": lambda p: p.api(
        *p.n.integers(2, 2, 5), p.n.integer(-1, 1), p.n.pick("int32", "int64")
    ),
    "shard_index": lambda p: p.api(p.ints(9, 1, below=20), 20, 3, p.n.integer(0, 2), p.n.pick(-1, 99)),
    "digamma_at_zero": lambda p: p.paddle.digamma(p.feed(f32([0, -0.0, -1]))),
    "spectral_norm": spectral_norm,
    "rnnt_loss": transducer,
    "yolo_loss": yolo_loss,
    # With one possible outcome, since the two sides are not seeded alike here.
    "multinomial": lambda p: p.api(p.feed(f32(np.eye(5)[p.n.integers(3, 0, 4)] * 3)), p.n.integer(1, 3), True),
    "bernoulli": lambda p: p.api(p.feed(f32(p.n.tensor([2, 5], "bool")))),
    "nearest_of_volumes": nearest_of_volumes,
    "hsigmoid_loss": lambda p: p.api(p.x(4, 3), p.ints(4, 1, below=6), 6, p.x(5, 3), p.x(5, 1) if p.n.flag() else None),
    "put_rows+": lambda p: p.paddle.index_put(
        p.x(4, 3), (p.feed(i64([3, 0])),), p.x(*p.n.pick([2, 3], [3], [1])), p.n.flag()
    ),
}

ONLY_IN_PADDLE_3: dict[str, Build] = {
    "fractional_max_pool2d fractional_max_pool3d": fractional,
    "lp_pool2d": lambda p: p.api(p.positive(2, 2, 5, 6), p.n.pick(1, 2, 3.5), [2, 3], 2, p.n.pick(0, 1), p.n.flag()),
    "std var": lambda p: p.own(p.x(2, 3, 4), p.n.pick([], [1], [0, -1]), p.n.flag(), True, p.n.pick(0.0, 1.0)),
    "nansum": lambda p: p.own(with_nans(p, 3, 4), p.n.pick([], [1], [0]), None, p.n.flag()),
    "range": lambda p: [
        p.api(0, 1, p.n.pick(0.1, 0.25, 0.3)),
        p.api(p.n.integer(-3, 0), p.n.integer(0, 6), p.n.integer(1, 3), "int64"),
        p.api(5, p.n.integer(-1, 5), -2, p.n.pick("int32", "float64")),
    ],
    "lu_solve": lambda p: p.api(p.x(2, 3, 2), *p.paddle.linalg.lu(p.feed(shuffled(p))), p.n.pick("N", "T")),
    "lstsq_drivers": lambda p: [
        p.paddle.linalg.lstsq(p.distinct(5, 2), p.x(5, 3), driver=driver) for driver in ("gels", "gelsy", "gelss")
    ],
    "long_counts": lambda p: p.paddle.vision.ops.roi_align(p.x(2, 2, 8, 9), boxes(p)[0], p.feed(i64([1, 2])), 2),
    "reduce_as": lambda p: p.api(p.x(2, 3, 4), p.x(*p.n.pick([4], [3, 1], [2, 1, 4], [2, 3, 4]))),
    "gammaln+": lambda p: p.api(p.x(2, 5, low=0.25, high=9)),
    "gammaincc": lambda p: p.api(p.x(9, low=0.25, high=9), p.x(9, low=0, high=9)),
    "copysign": lambda p: [p.api(p.x(2, 3), p.x(3)), p.api(p.ints(9, least=-3), p.ints(9, least=-3))],
    "bitwise_left_shift bitwise_right_shift": lambda p: p.api(p.ints(9, least=-99, below=99), p.ints(9), p.n.flag()),
    "swiglu": lambda p: [p.own(p.x(2, 4), p.x(2, 4)), p.own(p.x(2, 4), None)],
    "baddbmm": lambda p: p.api(p.x(2, 2, 4), p.x(2, 2, 3), p.x(2, 3, 4), 0.5, 2.0),
    # Paddle 2.6 crashes on psroi_pool, since its Python leaves the boxes' counts out of the op.
    "psroi_pool": IMAGES["roi_pool"],
    "complex_cast": lambda p: as_pairs(p, p.x(3).astype("complex64"), z(p, 3).astype("complex128")),
    "complex_moves": moved,
    "svdvals": lambda p: p.api(oblong(p)),
    "median_with_index": lambda p: p.paddle.median(p.distinct(3, 4), p.n.axis(2), p.n.flag(), "min"),
}

register(
    __name__, {**ELEMENTS, **ORDER, **INDEXING, **ALGEBRA, **IMAGES, **SEQUENCES, **COMPLEX, **RARE}, releases="2.6"
)
register(__name__, ONLY_IN_PADDLE_3)
