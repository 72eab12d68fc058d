"""Boxes: priors, decoding, suppression and proposals."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..case import Case
from ..draw import Array, f32, i32
from ..generators import ops, trap

VARIANCES = [0.1, 0.15, 0.2, 0.25]


def boxes(c: Case, shape: list[int], dtype: str = "float32", extent: float = 8) -> Array:
    near = c.tensor([*shape, 2], dtype, 0, extent / 2)
    return np.concatenate([near, near + c.tensor([*shape, 2], dtype, extent / 8, extent)], -1)


def scores(c: Case, shape: list[int], dtype: str = "float32") -> Array:
    """From 0 to 1, without ties."""
    count = int(np.prod(shape))
    return np.array((c.rng.permutation(count).reshape(shape) + 0.5) / count, dtype)


def by_image(c: Case, rois: Array, offsets: list[int]) -> Array | None:
    """Says which image each box is in, by LoD or by the counts that it returns."""
    if c.old or c.flag(0.3):
        c.lod(rois, offsets)
        return None
    return i32(np.diff(offsets))


def sizes(c: Case, count: int, low: float, high: float) -> list[float]:
    return [c.real(low, high) for _ in range(count)]


@ops("prior_box density_prior_box")
def priors(c: Case) -> None:
    dtype, count, step = c.dtype(), c.integer(1, 2), c.pick(0.0, 7.5)
    if c.type == "prior_box":
        shapes: dict[str, Any] = {
            "min_sizes": sizes(c, count, 2, 9),
            "max_sizes": c.maybe(sizes(c, count, 10, 30)),
            "aspect_ratios": c.pick([1.0], [2.0], [1.0, 2.0, 3.0], [2.0, 0.5]),
            "flip": c.flag(),
            "min_max_aspect_ratios_order": c.flag(),
        }
    else:
        shapes = {
            "fixed_sizes": sizes(c, count, 2, 30),
            "fixed_ratios": c.pick([1.0], [2.0, 0.5]),
            "densities": c.integers(count, 1, 3),
            "flatten_to_2d": c.flag(),
        }
    c.op(
        Input=c.tensor([1, 1, *c.integers(2, 1, 3)], dtype),
        Image=np.zeros([1, 1, *c.integers(2, 9, 30)], dtype),
        variances=VARIANCES,
        clip=c.flag(),
        step_w=step,
        step_h=c.pick(step, 4.0),
        offset=c.pick(0.5, 0.25),
        out="Boxes Variances",
        **shapes,
    )


@ops("box_coder")
def box_coder(c: Case) -> None:
    dtype, decodes, rows, columns = c.dtype(), c.flag(), c.integer(1, 4), c.integer(1, 4)
    axis = c.integer(0, 1) if decodes else 0
    count, source = rows if axis else columns, c.pick("tensor", "attribute", "none")
    if c.release != "3.3" and source == "attribute":
        dtype = "float32"  # Paddle 1.8 and 2.6 read the attribute's floats as if they were doubles.
    c.op(
        PriorBox=boxes(c, [count], dtype),
        PriorBoxVar=c.tensor([count, 4], dtype, 0.1, 0.5) if source == "tensor" else None,
        variance=VARIANCES if source == "attribute" else None,
        TargetBox=c.tensor([rows, columns, 4], dtype, -1, 1) if decodes else boxes(c, [rows], dtype),
        code_type="decode_center_size" if decodes else "encode_center_size",
        box_normalized=c.flag(),
        axis=axis,
        out="OutputBox",
    )


NMS_OUTPUTS = {
    "multiclass_nms": "Out",
    "multiclass_nms2": "Out Index",
    "multiclass_nms3": "Out Index NmsRoisNum",
    "matrix_nms": "Out Index RoisNum",
}


@ops("multiclass_nms multiclass_nms2 multiclass_nms3 matrix_nms")
def multiclass(c: Case) -> None:
    dtype, images, classes, count = c.dtype(), c.integer(1, 3), c.integer(2, 4), c.integer(1, 12)
    counts = None
    if c.type == "matrix_nms" or c.flag(0.6):
        corners, confidences = boxes(c, [images, count], dtype), scores(c, [images, classes, count], dtype)
    else:
        offsets = c.offsets(images, 1, 6)
        corners, confidences = boxes(c, [offsets[-1], classes], dtype), scores(c, [offsets[-1], classes], dtype)
        c.lod(corners, offsets)
        if c.type == "multiclass_nms3":
            counts = i32(np.diff(offsets))
    c.op(
        BBoxes=corners,
        Scores=confidences,
        RoisNum=counts,
        background_label=c.pick(-1, 0, 1),
        score_threshold=c.pick(0.01, 0.3, 0.7, 2.0),
        nms_top_k=c.pick(-1, 3, 100),
        keep_top_k=c.pick(-1, 4, 100),
        nms_threshold=c.pick(0.21, 0.41, 0.71),
        nms_eta=c.pick(1.0, 0.8),
        normalized=c.flag(),
        post_threshold=c.pick(0.0, 0.3),
        use_gaussian=c.flag(),
        gaussian_sigma=c.pick(2.0, 0.5),
        out=NMS_OUTPUTS[c.type] if not (c.old and c.type == "matrix_nms") else "Out Index",
    )


@ops("nms")
def nms(c: Case) -> None:
    c.op(Boxes=boxes(c, [c.integer(1, 20)], c.dtype()), iou_threshold=c.pick(0.21, 0.51), out="KeepBoxesIdxs")


@ops("yolo_box")
def yolo_box(c: Case) -> None:
    images, anchors, classes, aware = c.integer(1, 2), c.integer(1, 3), c.integer(1, 3), not c.old and c.flag()
    height = c.integer(1, 3)
    width = height if c.old else c.integer(1, 3)  # Paddle 1.8 is meant for square grids.
    c.op(
        X=c.tensor([images, anchors * (5 + classes + aware), height, width], c.dtype(), -2, 2),
        ImgSize=c.tensor([images, 2], "int32", 40, 200),
        anchors=c.integers(2 * anchors, 5, 60),
        class_num=classes,
        conf_thresh=c.pick(0.01, 0.45),
        downsample_ratio=c.pick(8, 32),
        clip_bbox=c.flag(),
        scale_x_y=c.pick(1.0, 1.05),
        iou_aware=aware,
        iou_aware_factor=c.pick(0.5, 0.4),
        out="Boxes Scores",
    )


@ops("roi_align")
def roi_align(c: Case) -> None:
    dtype, offsets = c.dtype(), c.offsets(c.integer(1, 2), 1, 3)
    rois = boxes(c, [offsets[-1]], dtype) - 1.51
    c.op(
        X=c.tensor([len(offsets) - 1, c.integer(1, 3), *c.integers(2, 2, 7)], dtype),
        ROIs=rois,
        RoisNum=by_image(c, rois, offsets),
        pooled_height=c.integer(1, 3),
        pooled_width=c.integer(1, 3),
        spatial_scale=c.pick(1.0, 0.5),
        sampling_ratio=c.pick(-1, 0, 1, 2),
        aligned=c.flag(),
    )


@ops("generate_proposals generate_proposals_v2")
def generate_proposals(c: Case) -> None:
    images, anchors, cells = c.integer(1, 2), c.integer(1, 3), c.integers(2, 1, 3)
    info = c.tensor([images, 3], "float32", 20, 40) / f32([1, 1, 25])
    is_first, best = c.type == "generate_proposals", c.pick(-1, 5, 100)
    c.op(
        Scores=scores(c, [images, anchors, *cells]),
        BboxDeltas=c.tensor([images, 4 * anchors, *cells], "float32", -1, 1),
        ImInfo=info if is_first else None,
        ImShape=None if is_first else info[:, :2].copy(),
        Anchors=boxes(c, [*cells, anchors], extent=32),
        Variances=c.tensor([*cells, anchors, 4], "float32", 0.5, 1),
        pre_nms_topN=best,
        post_nms_topN=c.pick(-1, 3, 100),
        nms_thresh=c.pick(0.31, 0.71, 0.0 if best < 0 else 0.9),  # Unsuppressed, the best few are in no order.
        min_size=c.pick(0.0, 6.0, 99.0),
        eta=c.pick(1.0, 0.8),
        pixel_offset=c.flag(),
        out="RpnRois RpnRoiProbs" + ("" if c.old else " RpnRoisNum"),
    )


@ops("distribute_fpn_proposals")
def distribute(c: Case) -> None:
    offsets = c.offsets(c.integer(1, 2), 1, 6)
    rois = boxes(c, [offsets[-1]], c.dtype(), 400)
    counts = by_image(c, rois, offsets)
    c.op(
        FpnRois=rois,
        RoisNum=counts,
        min_level=2,
        max_level=5,
        refer_level=4,
        refer_scale=224,
        pixel_offset=c.flag(),
        out="MultiFpnRois*4 RestoreIndex" + ("" if counts is None else " MultiLevelRoIsNum*4"),
    )


@ops("anchor_generator")
def anchor_generator(c: Case) -> None:
    c.op(
        Input=c.tensor([1, 1, *c.integers(2, 1, 3)], c.dtype()),
        anchor_sizes=sizes(c, c.integer(1, 2), 16, 64),
        aspect_ratios=c.pick([1.0], [0.5, 1.0, 2.0]),
        variances=VARIANCES,
        stride=c.pick([16.0, 16.0], [4.0, 8.0]),
        offset=c.pick(0.5, 0.0),
        out="Anchors Variances",
    )


@ops("box_clip")
def box_clip(c: Case) -> None:
    offsets = c.offsets()
    corners = c.lod(boxes(c, [offsets[-1], *c.pick([], [2])], extent=40) - 5, offsets)
    c.op(Input=corners, ImInfo=c.tensor([len(offsets) - 1, 3], "float32", 20, 40) / f32([1, 1, 25]), out="Output")


@ops("collect_fpn_proposals")
def collect(c: Case) -> None:
    images = c.integer(1, 3)
    levels = [c.offsets(images) for _ in range(c.integer(1, 3))]
    c.op(
        MultiLevelRois=[c.lod(boxes(c, [offsets[-1]]), offsets) for offsets in levels],
        MultiLevelScores=[c.lod(scores(c, [at[-1], 1]) * (1 - i / 97), at) for i, at in enumerate(levels)],
        post_nms_topN=c.pick(3, 8, 100),
        out="FpnRois",
    )


@trap("prior_box")
def may_put_the_large_square_second(c: Case) -> None:
    for order in (False, True):
        c.op(
            Input=np.zeros([1, 1, 1, 2], "float32"),
            Image=np.zeros([1, 1, 20, 40], "float32"),
            min_sizes=[4.0],
            max_sizes=[16.0],
            aspect_ratios=[4.0],
            variances=VARIANCES,
            min_max_aspect_ratios_order=order,
            out="Boxes",
        )


@trap("box_coder")
def counts_whole_pixels_unless_normalized(c: Case) -> None:
    c.op(
        PriorBox=f32([[0, 0, 9, 19]]),
        TargetBox=f32([[[1, 2, 3, 4]]]),
        variance=VARIANCES,
        code_type="decode_center_size",
        box_normalized=False,
        out="OutputBox",
    )


def suppress(c: Case, confidences: list[list[list[float]]], keep_top_k: int = -1) -> None:
    """The first two boxes overlap by exactly a half."""
    c.op(
        BBoxes=f32([[[0, 0, 2, 2], [0, 0, 2, 1], [5, 5, 6, 6]]] * len(confidences)),
        Scores=f32(confidences),
        score_threshold=0.25,
        nms_threshold=0.5,
        nms_top_k=-1,
        keep_top_k=keep_top_k,
        out=NMS_OUTPUTS[c.type],
    )


@trap("multiclass_nms")
def orders_by_class_then_score_and_skips_class_0(c: Case) -> None:
    suppress(c, [[[1, 1, 1], [0.3, 0.1, 0.6], [0.9, 0.1, 0.4]]], keep_top_k=3)


@trap("multiclass_nms")
def drops_an_equal_score_and_keeps_an_equal_overlap(c: Case) -> None:
    suppress(c, [[[0, 0, 0], [0.9, 0.8, 0.25]]])


@trap("multiclass_nms")
def gives_minus_one_for_nothing(c: Case) -> None:
    suppress(c, [[[0, 0, 0], [0, 0, 0]]] * 2)


@trap("multiclass_nms3")
def gives_no_rows_for_nothing(c: Case) -> None:
    suppress(c, [[[0, 0, 0], [0, 0, 0]]] * 2)


@trap("multiclass_nms3")
def counts_its_index_across_the_batch(c: Case) -> None:
    suppress(c, [[[0, 0, 0], [0, 0, 0.5]]] * 2)


@trap("yolo_box")
def leaves_zeros_under_the_threshold(c: Case) -> None:
    x = np.zeros([1, 6, 2, 2], "float32")
    x[0, 4] = [[-9, 9], [9, -9]]
    c.op(X=x, ImgSize=i32([[40, 80]]), anchors=[10, 20], class_num=1, conf_thresh=0.5, out="Boxes Scores")
