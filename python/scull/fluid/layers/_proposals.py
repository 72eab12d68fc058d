"""The regions that a two-stage detector proposes, and their way through a feature pyramid. None has a gradient."""

from __future__ import annotations

from typing import Any, Sequence

from ..._unsupported import refuse
from .._layer import Layer
from .._variable import Variable


def rows_found(layer: Layer, width: int, dtype: Any, lod_level: int = 1) -> Variable:
    """An output whose number of rows depends on the data."""
    return layer.temporary(shape=[-1, width], dtype=dtype, lod_level=lod_level, stop_gradient=True)


def box_clip(input: Variable, im_info: Variable, name: str | None = None) -> Variable:
    return Layer("box_clip", name).ops("box_clip", {"Input": input, "ImInfo": im_info}, "Output")[0]


def generate_proposals(
    scores: Variable,
    bbox_deltas: Variable,
    im_info: Variable,
    anchors: Variable,
    variances: Variable,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    name: str | None = None,
    return_rois_num: bool = False,
) -> tuple[Variable, Variable]:
    refuse("generate_proposals", "read the counts from the boxes' LoD", return_rois_num=return_rois_num)
    layer = Layer("generate_proposals", name)
    boxes, chances = rows_found(layer, 4, bbox_deltas.dtype), rows_found(layer, 1, scores.dtype)
    inputs = {
        "Scores": scores,
        "BboxDeltas": bbox_deltas,
        "ImInfo": im_info,
        "Anchors": anchors,
        "Variances": variances,
    }
    counts = {"pre_nms_topN": pre_nms_top_n, "post_nms_topN": post_nms_top_n}
    attrs = {**counts, "nms_thresh": float(nms_thresh), "min_size": float(min_size), "eta": float(eta)}
    layer.block.append_op(layer.kind, inputs, {"RpnRois": boxes, "RpnRoiProbs": chances}, attrs)
    return boxes, chances


def distribute_fpn_proposals(
    fpn_rois: Variable, min_level: int, max_level: int, refer_level: int, refer_scale: int, name: str | None = None
) -> tuple[list[Variable], Variable]:
    layer = Layer("distribute_fpn_proposals", name)
    levels = [rows_found(layer, 4, fpn_rois.dtype) for _ in range(min_level, max_level + 1)]
    order = rows_found(layer, 1, "int32", lod_level=0)
    attrs = {"min_level": min_level, "max_level": max_level, "refer_level": refer_level, "refer_scale": refer_scale}
    layer.block.append_op(layer.kind, {"FpnRois": fpn_rois}, {"MultiFpnRois": levels, "RestoreIndex": order}, attrs)
    return levels, order


def collect_fpn_proposals(
    multi_rois: Sequence[Variable],
    multi_scores: Sequence[Variable],
    min_level: int,
    max_level: int,
    post_nms_top_n: int,
    name: str | None = None,
) -> Variable:
    layer, levels = Layer("collect_fpn_proposals", name), max_level - min_level + 1
    best = rows_found(layer, 4, multi_rois[0].dtype)
    inputs = {"MultiLevelRois": multi_rois[:levels], "MultiLevelScores": multi_scores[:levels]}
    layer.block.append_op(layer.kind, inputs, {"FpnRois": best}, {"post_nms_topN": post_nms_top_n})
    return best


def psroi_pool(
    input: Variable,
    rois: Variable,
    output_channels: int,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    name: str | None = None,
) -> Variable:
    sizes = {"output_channels": output_channels, "pooled_height": pooled_height, "pooled_width": pooled_width}
    inputs = {"X": input, "ROIs": rois}
    return Layer("psroi_pool", name).op("psroi_pool", inputs, spatial_scale=float(spatial_scale), **sizes)
