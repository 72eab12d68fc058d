"""The translation of each op of Paddle 3's JSON. The other families try the op's many forms."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..draw import f32, i32, i64
from ..pir_draw import Build, Pir, register


def seeded(p: Pir) -> int:
    return p.n.integer(1, 99)


CREATION: dict[str, Build] = {
    "full": lambda p: [
        p.paddle.full([2, 3], value, dtype)
        for value, dtype in ((0.1, "float64"), (-np.inf, "float32"), (2**40 + 1, "int64"), (True, "bool"))
    ],
    "full_with_tensor": lambda p: p.paddle.full(p.pieces([2, 3]), p.operand(1.5), p.n.pick("float32", "int64")),
    "empty": lambda p: [
        p.paddle.shape(p.paddle.empty(p.pieces([2, 3]))),
        p.paddle.shape(p.ops.empty_like(p.x(4), p.paddle.int64, p.paddle.CPUPlace())),
    ],
    "full_like": lambda p: [p.paddle.full_like(p.x(2, 3), p.operand(2.5), "int32"), p.ops.fill(p.x(2), p.operand(0.5))],
    "full_batch_size_like": lambda p: 2 / p.feed(f32([[1, 2], [4, 8]]), [-1, 2]),
    "assign_value": lambda p: [
        p.paddle.assign(values) for values in (f32([[1.5, np.inf]]), i64([2**40, -1]), np.array([True, False]))
    ],
    "full_int_array": lambda p: p.own([4, -1, 2**40], p.paddle.int64, p.paddle.CPUPlace()),
    "uniform": lambda p: p.paddle.uniform(p.pieces([2, 3]), "float32", p.operand(-1.0), p.operand(3.0), seeded(p)),
    "gaussian": lambda p: p.paddle.tensor.random.gaussian(p.pieces([2, 3]), 1.0, 2.0, seeded(p)),
    "uniform_random_batch_size_like": lambda p: p.own(
        p.x(2, 1), [-1, 3], 0, 0, -1.0, 2.0, seeded(p), 0, 0, 1.0, p.paddle.float32
    ),
    "randint": lambda p: p.paddle.randint(4, 5, p.pieces([2, 3])),
    "truncated_gaussian_random": lambda p: p.own(
        [2, 3], 1.0, 2.0, seeded(p), -1.0, 2.5, p.paddle.float32, p.paddle.CPUPlace()
    ),
    "arange": lambda p: [p.paddle.arange(1, p.operand(7), 2), p.paddle.arange(p.operand(4), dtype="float32")],
    "linspace": lambda p: p.paddle.linspace(p.operand(0.5), 3, p.operand(4, "int32")),
    "eye": lambda p: p.paddle.eye(p.operand(2), 3),
    "assign share_data share_data_ increment shape shape64 numel is_empty": lambda p: (
        p.own(p.x(1), 2.0) if p.own is p.ops.increment else p.own(p.x(2, 3))
    ),
    "memcpy memcpy_d2h": lambda p: p.own(p.x(2, 3), 0),
    "print": lambda p: p.paddle.static.Print(p.x(2)),
    "cast": lambda p: p.x(2, 3).astype(p.n.pick("int32", "int64", "bool", "float64")),
}

ARITHMETIC: dict[str, Build] = {
    "add+ subtract+ multiply+ divide+ maximum+ minimum+ remainder floor_divide elementwise_pow+": lambda p: p.own(
        p.positive(2, 1, 3), p.positive(4, 1)
    ),
    "equal not_equal less_than less_equal greater_than greater_equal": lambda p: p.own(p.ints(2, 3), p.ints(3)),
    "logical_and logical_or logical_xor": lambda p: p.own(p.mask(2, 3), p.mask(3)),
    "bitwise_and bitwise_or bitwise_xor": lambda p: [p.own(p.mask(4), p.mask(4)), p.own(p.ints(4), p.ints(4, below=9))],
    "logical_not bitwise_not": lambda p: [p.own(p.mask(4)), p.own(p.ints(4))],
    "isnan isinf isfinite": lambda p: p.own(p.feed(f32([1, np.nan, -np.inf]))),
    "abs+ sign floor+ ceil+ square+ exp+ sin+ cos+ tan+ atan+ erf+": lambda p: p.own(p.x(2, 3)),
    "sqrt+ rsqrt+ reciprocal+ log+ log2+ log10+ log1p+": lambda p: p.own(p.positive(2, 3)),
    "round+": lambda p: p.paddle.round(p.feed(f32([-1.5, -0.5, 0.5, 1.25, 2.5, 2.75]))),
    "pow+": lambda p: p.paddle.pow(p.positive(2, 3), 2.5),
    "scale+": lambda p: p.paddle.scale(p.x(2, 3), p.operand(0.1), 0.5, p.n.flag()),
    "clip+": lambda p: [p.paddle.clip(p.x(9), p.operand(-0.5), p.operand(1.0)), p.paddle.clip(p.x(9), min=0)],
    "hardtanh+": lambda p: p.F.hardtanh(p.x(9), -0.5, 1.0),
    "where+": lambda p: p.paddle.where(p.mask(2, 3), p.x(2, 3), p.x(3)),
    "masked_fill": lambda p: p.paddle.masked_fill(p.feed(p.n.tensor([2, 3]), [-1, 3]), p.mask(3), p.operand(1.5)),
    "add_n+": lambda p: p.paddle.add_n([p.x(2, 3) for _ in range(3)]),
    "bmm+": lambda p: p.own(p.x(2, 3, 4), p.x(2, 4, 2)),
    "matmul+": lambda p: [p.own(p.x(2, 3, 4), p.x(3, 2), True, False), p.own(p.x(2, 3), p.x(4, 3), False, True)],
    "linear_v2+": lambda p: [p.own(p.x(2, 3, 4), p.x(4, 2), p.x(2), False), p.own(p.x(3, 4), p.x(2, 4), p.x(2), True)],
    "matmul_with_flatten+": lambda p: p.own(p.x(2, 3, 4), p.x(4, 2), 2, 1),
    "einsum": lambda p: p.paddle.einsum("abc,abd->acd", p.x(2, 3, 4), p.x(2, 3, 2)),
}

ACTIVATIONS: dict[str, Build] = {
    "relu+ relu6+ sigmoid+ logsigmoid+ softsign+ tanh+ silu+ swish+ hardswish+": lambda p: p.own(
        p.x(2, 5, low=-8, high=8)
    ),
    "gelu+": lambda p: [p.own(p.x(5), approximate) for approximate in (False, True)],
    "elu+ leaky_relu+ mish+": lambda p: p.own(p.x(9), 0.3),
    "selu+ softplus+ hardsigmoid+": lambda p: p.own(p.x(9), 1.5, 0.3),
    "softmax+ log_softmax+": lambda p: p.own(p.x(2, 3, 4), p.n.axis(3)),
    "prelu+": lambda p: p.F.prelu(p.x(2, 2, 2, 3), p.x(3), "NHWC"),
    "dropout+": lambda p: p.own(p.x(3, 4), None, p.operand(0.25), False, "upscale_in_train", seeded(p), True),
    "dropout_at_test": lambda p: p.F.dropout(p.x(3, 4), p.operand(0.25), training=False, mode="downscale_in_infer"),
}

REDUCTIONS: dict[str, Build] = {
    "sum+ mean+ max+ min+ prod": lambda p: [
        getattr(p.paddle, p.own.__name__)(p.distinct(2, 3, 2), axis, keepdim=p.n.flag())
        for axis in (None, p.operand([0, -1]))
    ],
    "sum_of_other_types": lambda p: [p.mask(5).sum(), p.ints(5, dtype="int32").sum(), p.x(5).sum(dtype="float64")],
    "amax amin": lambda p: p.own(p.x(2, 3, 4), [1], True),
    "any all": lambda p: [p.own(p.mask(4, 2), [1], True), p.own(p.mask(2, 2), [], False)],
    "mean_all+ squared_l2_norm": lambda p: p.own(p.x(2, 3)),
    "p_norm": lambda p: p.paddle.norm(p.x(2, 3), 3, 1, keepdim=True),
    "norm": lambda p: p.own(p.x(2, 3), 1, 1e-3, False),
    "clip_by_norm": lambda p: p.own(p.x(2, 3), 0.5),
    "unique": lambda p: [p.paddle.unique(p.ints(7)), p.paddle.unique(p.ints(7), True, True, True)],
    "logsumexp": lambda p: [p.paddle.logsumexp(p.x(2, 3), axis) for axis in (None, 1)],
    "argmax argmin cumsum": lambda p: [
        getattr(p.paddle, p.own.__name__)(p.distinct(3, 4), axis) for axis in (None, p.operand(1))
    ],
    "topk": lambda p: p.paddle.topk(p.distinct(4, 3), p.operand(2), 0, p.n.flag()),
    "argsort": lambda p: p.own(p.distinct(4, 3), 0, True, False),
}


def set_items(p: Pir) -> Any:
    x = p.x(4, 5) * 2
    x[p.operand(1) :, ::2] = -np.inf
    x[p.operand(0)] = p.x(5)
    x[:, None, 1] = p.x(4, 1)
    return x


def put_items(p: Pir) -> Any:
    x = p.x(4, 5) * 2
    x[p.feed(i64([2, 0]))] = p.x(2, 5)
    x[x > 1] = 0
    x[p.feed(i64([1, 3])), p.feed(i64([4, 4]))] = 7
    return x


def get_items(p: Pir) -> Any:
    x, index = p.feed(p.n.tensor([3, 4, 4]), [-1, 4, 4]), p.ints(2)
    return x[index], x[:, index], x[index, index], x[x > 0], x[::-2, None, ..., -1], x[index[0]]


LAYOUT: dict[str, Build] = {
    "reshape+": lambda p: p.paddle.reshape(p.x(2, 3, 4), p.pieces([4, 0, -1])),
    "legacy_reshape": lambda p: p.legacy("reshape", {"X": p.n.tensor([2, 3])}, shape=[3, -1]),
    "expand+": lambda p: p.paddle.expand(p.x(3, 1), p.pieces([2, -1, 4])),
    "expand_as": lambda p: p.paddle.expand_as(p.x(3, 1), p.feed(p.n.tensor([2, 3, 4]), [-1, 3, -1])),
    "squeeze+": lambda p: [p.paddle.squeeze(p.x(1, 3, 1), axis) for axis in (None, p.operand([2]))],
    "unsqueeze+": lambda p: p.paddle.unsqueeze(p.x(2, 3), p.operand([2, 0])),
    "flatten+": lambda p: p.paddle.flatten(p.x(2, 3, 2, 2), 1, 2),
    "transpose+": lambda p: p.own(p.x(2, 3, 4), [1, 2, 0]),
    "unbind": lambda p: p.paddle.unbind(p.x(2, 3), 1),
    "unstack": lambda p: p.paddle.unstack(p.x(2, 3), 1),
    "meshgrid": lambda p: p.paddle.meshgrid(p.x(2), p.x(3)),
    "broadcast_tensors": lambda p: p.own([p.x(2, 1), p.x(3)]),
    "flip": lambda p: p.own(p.x(2, 3), [1]),
    "concat+": lambda p: p.paddle.concat([p.x(2, 3), p.fixed(2, 1), p.x(2, 2)], p.operand(1)),
    "split+": lambda p: p.paddle.split(p.x(2, 6), p.pieces([1, -1, 2]), 1),
    "split_with_num+": lambda p: p.paddle.split(p.x(2, 6), 3, -1),
    "stack+": lambda p: p.paddle.stack([p.x(2, 3), p.fixed(2, 3), p.x(2, 3)], 1),
    "slice+": lambda p: [p.paddle.slice(p.x(4, 5), [0, 1], p.pieces([1, -3]), p.operand([3, 9])), p.x(3, 2)[-1]],
    "strided_slice+": lambda p: p.paddle.strided_slice(p.x(4, 5), [1], p.pieces([4]), [0], p.operand([-2])),
    "set_value": set_items,
    "index_put": put_items,
    "indexing": get_items,
    "tile+": lambda p: p.paddle.tile(p.x(2, 3), p.pieces([2, 1, 2])),
    "roll": lambda p: [p.paddle.roll(p.x(3, 4), p.operand([1, -2]), [0, 1]), p.paddle.roll(p.x(2, 3), 1)],
    "repeat_interleave": lambda p: [p.paddle.repeat_interleave(p.x(2, 3), count, 1) for count in (2, p.ints(3))],
    "pad+": lambda p: p.own(p.x(2, 3), [1, 0, 2, 1], p.operand(0.5)),
    "pad3d": lambda p: [
        p.F.pad(p.x(1, 2, 3, 4), p.operand([1, 0, 2, 1], "int32"), mode, 0.5) for mode in ("constant", "reflect")
    ],
    "tril triu": lambda p: p.own(p.x(3, 4), p.n.integer(-1, 1)),
    "one_hot": lambda p: p.F.one_hot(p.ints(2, 2), p.operand(4)),
    "gather+": lambda p: p.paddle.gather(p.x(2, 3), p.ints(4), p.operand(1)),
    "gather_nd index_sample": lambda p: p.own(p.x(3, 3), p.ints(3, 2)),
    "index_select+": lambda p: p.own(p.x(2, 3), p.ints(4), 1),
    "take_along_axis": lambda p: p.paddle.take_along_axis(p.x(2, 3), p.ints(2, 4), 1, broadcast=False),
    "put_along_axis": lambda p: p.paddle.put_along_axis(p.x(2, 3), p.ints(2, 1), p.x(2, 1), 1, "add"),
    "scatter": lambda p: p.own(p.x(3, 2), p.ints(4), p.x(4, 2), False),
    "scatter_nd_add": lambda p: p.own(p.x(3, 2), p.ints(4, 1), p.x(4, 2)),
    "masked_select": lambda p: p.own(p.x(3, 4), p.mask(3, 4)),
    "nonzero": lambda p: p.paddle.nonzero(p.mask(3, 4)),
}


def batch_norm(p: Pir) -> Any:
    # Given running statistics, the form that is not in place hands its gradient op results that it never wrote.
    op = p.ops.batch_norm_ if p.n.wants_gradient or p.n.flag() else p.ops.batch_norm
    statistics = p.fixed(3), p.fixed(3, low=1)
    return [
        op(p.x(2, 2, 4, 3), *statistics, p.x(3), p.x(3), is_test, 0.9, 1e-3, "NHWC", is_test, False)[0] * p.fixed(4, 3)
        for is_test in (True, False)
    ]


def interpolate(p: Pir) -> Any:
    mode = p.own.__name__.partition("_")[0]
    sizes = {"size": p.pieces([5, 3], "int32")}, {"size": p.operand([2, 6], "int32")}, {"scale_factor": [1.5, 2.0]}
    results = [p.F.interpolate(p.x(1, 2, 3, 4), mode=mode, **size) for size in sizes]
    return [*results, p.F.interpolate(p.x(1, 3, 4, 2), [4, 5], mode=mode, data_format="NHWC")]


IMAGES: dict[str, Build] = {
    "conv2d+": lambda p: p.F.conv2d(p.x(2, 5, 5, 4), p.x(2, 2, 3, 2), p.x(2), 2, [1, 0], 1, 2, "NHWC"),
    "depthwise_conv2d+": lambda p: p.own(p.x(1, 3, 5, 5), p.x(3, 1, 3, 3), [2, 1], [0, 0], "SAME", 3, [1, 1], "NCHW"),
    "conv2d_transpose+": lambda p: [
        p.F.conv2d_transpose(p.x(1, 2, 3, 3), p.x(2, 3, 3, 3), stride=2, output_size=size)
        for size in (None, p.operand([8, 7]))
    ],
    "depthwise_conv2d_transpose+": lambda p: p.own(
        p.x(1, 2, 3, 3), p.x(2, 1, 2, 2), [2, 2], [0, 0], [], [], "EXPLICIT", 2, [1, 1], "NCHW"
    ),
    "deformable_conv": lambda p: [
        p.paddle.vision.ops.deform_conv2d(p.x(1, 2, 3, 3), p.x(1, 8, 2, 2), p.x(3, 2, 2, 2), mask=mask)
        for mask in (None, p.positive(1, 4, 2, 2))
    ],
    "pool2d+": lambda p: [
        p.F.max_pool2d(p.distinct(1, 2, 5, 5), 2, ceil_mode=True),
        p.F.adaptive_avg_pool2d(p.x(1, 2, 5, 5), [p.operand(2), p.operand(3)]),
    ],
    "max_pool2d_with_index": lambda p: p.F.max_pool2d(p.distinct(1, 2, 5, 4), 3, 2, 1, return_mask=True),
    "adaptive_max_pool2d+": lambda p: p.F.adaptive_max_pool2d(p.distinct(1, 2, 5, 4), 2),
    "batch_norm+": batch_norm,
    "layer_norm+": lambda p: p.F.layer_norm(p.x(2, 3, 4), [3, 4], p.x(12), p.x(12)),
    "group_norm+": lambda p: p.F.group_norm(p.x(2, 3, 2, 4), 2, 1e-3, p.x(4), p.x(4), "NHWC"),
    "instance_norm+": lambda p: p.own(p.x(2, 3, 2, 4), p.x(3), p.x(3), 1e-3) * p.fixed(2, 4),
    "affine_channel": lambda p: p.own(p.x(2, 3, 2, 2), p.x(3), p.x(3), "NCHW"),
    "lrn": lambda p: p.legacy("lrn", {"X": p.n.tensor([1, 4, 2, 2])}, n=3, alpha=0.5),
    "nearest_interp+ bilinear_interp+ bicubic_interp+": interpolate,
    "linear_interp+": lambda p: p.F.interpolate(p.x(1, 2, 3), [5], mode="linear", data_format="NCW"),
    "affine_grid+": lambda p: p.F.affine_grid(p.x(2, 2, 3), p.operand([2, 1, 3, 4], "int32"), p.n.flag()),
    "grid_sample+": lambda p: p.F.grid_sample(p.x(2, 2, 3, 4), p.x(2, 2, 3, 2, low=-0.99, high=1.2)),
    "pixel_shuffle pixel_unshuffle channel_shuffle": lambda p: p.own(p.x(1, 4, 2, 4), 2, "NCHW"),
    "shuffle_channel": lambda p: p.own(p.x(1, 6, 2, 2), 2),
    "unfold": lambda p: p.F.unfold(p.x(1, 2, 4, 4), [2, 3], 2, 1),
}


def boxes(p: Pir, *shape: int, size: float = 8) -> Any:
    corners = p.n.tensor([*shape, 2], low=0, high=size)
    return p.feed(np.concatenate([corners, corners + p.n.tensor([*shape, 2], low=1, high=size)], -1))


def scores(p: Pir, *shape: int) -> Any:
    return p.feed(p.n.distinct(shape) * 8 / f32(np.prod(shape)) + f32(0.5))


DETECTION: dict[str, Build] = {
    "prior_box": lambda p: p.paddle.vision.ops.prior_box(p.x(1, 1, 2, 2), p.x(1, 1, 4, 4), [2.0], [3.0], [2.0]),
    "box_coder": lambda p: [
        p.paddle.vision.ops.box_coder(boxes(p, 3), variance, p.x(2, 3, 4), "decode_center_size")
        for variance in ([0.1, 0.1, 0.2, 0.2], p.positive(3, 4))
    ],
    "yolo_box": lambda p: p.paddle.vision.ops.yolo_box(p.x(1, 7, 2, 2), p.feed(i32([[40, 60]])), [9, 7], 2, 0.3, 16),
    "multiclass_nms3": lambda p: p.own(boxes(p, 2, 5), scores(p, 2, 2, 5), None, 0.3, 4, 5, 0.3, False, 1.0, -1),
    "matrix_nms": lambda p: p.own(boxes(p, 2, 5), scores(p, 2, 2, 5), 0.3, 4, 5, 0.1, False, 2.0, -1, False),
    "nms": lambda p: p.own(boxes(p, 8), 0.1),
    "roi_align": lambda p: p.paddle.vision.ops.roi_align(p.x(2, 2, 4, 4), boxes(p, 3), p.feed(i32([1, 2])), 2, 0.25),
    "generate_proposals": lambda p: p.own(
        scores(p, 1, 2, 2, 2),
        p.x(1, 8, 2, 2, low=-0.5, high=0.5),
        p.feed(f32([[16, 16]])),
        boxes(p, 2, 2, 2),
        p.positive(2, 2, 2, 4),
        *(6, 3, 0.5, 0.1, 1.0, False),
    ),
    "distribute_fpn_proposals": lambda p: p.paddle.vision.ops.distribute_fpn_proposals(
        boxes(p, 6, size=64), 2, 3, 3, 24, rois_num=p.feed(i32([2, 4]))
    ),
}


def rnn(p: Pir) -> Any:
    layer = p.n.pick(p.nn.LSTM, p.nn.GRU, p.nn.SimpleRNN)(3, 2, direction="bidirect")
    p.sources += layer.parameters()[:2] if p.n.wants_gradient else []
    return layer(p.x(2, 3, 3), sequence_length=p.feed(i32([3, 2])))


SEQUENCES: dict[str, Build] = {
    "embedding+": lambda p: p.F.embedding(p.ints(2, 3, below=4), p.x(4, 2), padding_idx=1),
    "rnn+": rnn,
    "lstm+": lambda p: p.own(
        p.rows(8), p.x(3, 2), p.x(3, 2), p.x(2, 8), p.x(1, 14), True, True, False, "sigmoid", "tanh", "relu"
    )[0],
    "gru+": lambda p: p.own(p.rows(6), None, p.x(2, 6), p.x(1, 6), "tanh", "sigmoid", True, True, False),
    "gru_unit+": lambda p: p.own(p.x(3, 6), p.x(3, 2), p.x(2, 6), p.x(1, 6), 2, 1, True)[2],
    "sequence_mask": lambda p: [p.F.sequence_mask(p.ints(3, below=4), most, "int32") for most in (None, p.operand(5))],
    "sequence_pool+": lambda p: p.own(p.rows(2), False, p.n.pick("MAX", "SQRT"), 0.0),
    "sequence_softmax": lambda p: p.own(p.rows(1)),
    "sequence_conv+": lambda p: p.own(p.rows(2), None, p.x(6, 2), 3, False, -1, 1),
    "sequence_expand": lambda p: p.own(p.x(3, 2), p.rows(1), 0),
    "lod_reset": lambda p: p.legacy("lod_reset", {"X": p.n.tensor([3, 2]), "Y": i32([0, 1, 3])}, target_lod=[0, 3]),
    "im2sequence": lambda p: p.own(p.x(2, 2, 3, 3), None, [2, 2], [1, 1], [0, 0, 0, 0], [1, 1]),
    "ctc_align": lambda p: p.own(p.ints(2, 5), p.feed(i64([[5], [3]])), 0, True, 0),
    "crf_decoding": lambda p: p.own(p.rows(3), p.x(5, 3), None, None),
}

LOSSES: dict[str, Build] = {
    "cross_entropy_with_softmax+": lambda p: p.F.cross_entropy(p.x(4, 3), p.ints(4, 1), reduction="none"),
    # Paddle's gradient is wrong at exactly 0, which the offset avoids.
    "sigmoid_cross_entropy_with_logits+": lambda p: p.own(
        p.x(2, 3) + 1e-3, p.fixed(2, 3, low=0, high=1), None, False, -100
    ),
    "bce_loss+": lambda p: p.own(p.positive(2, 3), p.fixed(2, 3, low=0, high=1)),
    "nll_loss+": lambda p: p.F.nll_loss(p.x(4, 3), p.ints(4), p.fixed(3, low=1)),
    "huber_loss+": lambda p: p.F.smooth_l1_loss(p.x(4, 3), p.x(4, 3), "none", 0.5),
    "label_smooth+": lambda p: p.F.label_smooth(p.positive(2, 3), epsilon=0.2),
    "log_loss+": lambda p: p.F.log_loss(p.positive(4, 1), p.fixed(4, 1, low=0, high=1)),
    "accuracy": lambda p: p.paddle.static.accuracy(p.distinct(5, 3), p.ints(5, 1), 2),
}

for table in (CREATION, ARITHMETIC, ACTIVATIONS, REDUCTIONS, LAYOUT, IMAGES, DETECTION, SEQUENCES, LOSSES):
    register(__name__, table)
