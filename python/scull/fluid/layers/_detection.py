"""Anchors, boxes and their suppression. None has a gradient."""

from __future__ import annotations

from typing import Any, Sequence

from ..._unsupported import refuse
from .._layer import Layer, apply, constant
from .._variable import Variable, as_list
from ._proposals import rows_found
from ._tensor import transpose


def _reals(values: Any) -> list[float]:
    return [float(value) for value in as_list(values)]


def _two(layer: Layer, inputs: dict[str, Any], slots: str, /, **attrs: Any) -> tuple[Variable, Variable]:
    first, second = layer.ops(layer.kind, inputs, slots, **attrs)
    return constant(first), constant(second)


def prior_box(
    input: Variable,
    image: Variable,
    min_sizes: Any,
    max_sizes: Any = None,
    aspect_ratios: Any = [1.0],  # noqa: B006 (the signature is Paddle's)
    variance: Sequence[float] = [0.1, 0.1, 0.2, 0.2],
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = [0.0, 0.0],
    offset: float = 0.5,
    name: str | None = None,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Variable, Variable]:
    return _two(
        Layer("prior_box", name),
        {"Input": input, "Image": image},
        "Boxes Variances",
        min_sizes=_reals(min_sizes),
        max_sizes=_reals(max_sizes) or None,
        aspect_ratios=_reals(aspect_ratios),
        variances=_reals(variance),
        flip=flip,
        clip=clip,
        step_w=float(steps[0]),
        step_h=float(steps[1]),
        offset=float(offset),
        min_max_aspect_ratios_order=min_max_aspect_ratios_order,
    )


def density_prior_box(
    input: Variable,
    image: Variable,
    densities: Any = None,
    fixed_sizes: Any = None,
    fixed_ratios: Any = None,
    variance: Sequence[float] = [0.1, 0.1, 0.2, 0.2],
    clip: bool = False,
    steps: Sequence[float] = [0.0, 0.0],
    offset: float = 0.5,
    flatten_to_2d: bool = False,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    return _two(
        Layer("density_prior_box", name),
        {"Input": input, "Image": image},
        "Boxes Variances",
        densities=[int(density) for density in as_list(densities)],
        fixed_sizes=_reals(fixed_sizes),
        fixed_ratios=_reals(fixed_ratios),
        variances=_reals(variance),
        clip=clip,
        step_w=float(steps[0]),
        step_h=float(steps[1]),
        offset=float(offset),
        flatten_to_2d=flatten_to_2d,
    )


def anchor_generator(
    input: Variable,
    anchor_sizes: Any = None,
    aspect_ratios: Any = None,
    variance: Sequence[float] = [0.1, 0.1, 0.2, 0.2],
    stride: Sequence[float] | None = None,
    offset: float = 0.5,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    lists = {"anchor_sizes": anchor_sizes, "aspect_ratios": aspect_ratios, "variances": variance, "stride": stride}
    attrs = {key: _reals(values) for key, values in lists.items()}
    return _two(Layer("anchor_generator", name), {"Input": input}, "Anchors Variances", offset=float(offset), **attrs)


def box_coder(
    prior_box: Variable,
    prior_box_var: Variable | Sequence[float] | None,
    target_box: Variable,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    name: str | None = None,
    axis: int = 0,
) -> Variable:
    tensor, numbers = (prior_box_var, None) if isinstance(prior_box_var, Variable) else (None, _reals(prior_box_var))
    inputs = {"PriorBox": prior_box, "PriorBoxVar": tensor, "TargetBox": target_box}
    attrs = {"code_type": code_type, "box_normalized": box_normalized, "axis": axis, "variance": numbers or None}
    return Layer("box_coder", name).ops("box_coder", inputs, "OutputBox", **attrs)[0]


def yolo_box(
    x: Variable,
    img_size: Variable,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
) -> tuple[Variable, Variable]:
    attrs = {"anchors": anchors, "class_num": class_num, "downsample_ratio": downsample_ratio, "clip_bbox": clip_bbox}
    reals = {"conf_thresh": float(conf_thresh), "scale_x_y": float(scale_x_y)}
    return _two(Layer("yolo_box", name), {"X": x, "ImgSize": img_size}, "Boxes Scores", **attrs, **reals)


def multiclass_nms(
    bboxes: Variable,
    scores: Variable,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
    name: str | None = None,
) -> Variable:
    """For each image, a sequence of rows of label, score and box."""
    layer = Layer("multiclass_nms", name)
    out = rows_found(layer, 6, bboxes.dtype)
    counts = {"nms_top_k": nms_top_k, "keep_top_k": keep_top_k, "background_label": background_label}
    reals = {"score_threshold": score_threshold, "nms_threshold": nms_threshold, "nms_eta": nms_eta}
    attrs = {"normalized": normalized, **counts, **{key: float(value) for key, value in reals.items()}}
    return layer.op(layer.kind, {"BBoxes": bboxes, "Scores": scores}, out, **attrs)


def matrix_nms(
    bboxes: Variable,
    scores: Variable,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    name: str | None = None,
) -> Variable | tuple[Variable, Variable]:
    layer = Layer("matrix_nms", name)
    out, index = rows_found(layer, 6, bboxes.dtype), rows_found(layer, 1, "int32")
    counts = {"nms_top_k": nms_top_k, "keep_top_k": keep_top_k, "background_label": background_label}
    reals = {"score_threshold": score_threshold, "post_threshold": post_threshold, "gaussian_sigma": gaussian_sigma}
    attrs: dict[str, Any] = {"normalized": normalized, "use_gaussian": use_gaussian, **counts}
    attrs.update({key: float(value) for key, value in reals.items()})
    layer.block.append_op(layer.kind, {"BBoxes": bboxes, "Scores": scores}, {"Out": out, "Index": index}, attrs)
    return (out, index) if return_index else out


def detection_output(
    loc: Variable,
    scores: Variable,
    prior_box: Variable,
    prior_box_var: Variable,
    background_label: int = 0,
    nms_threshold: float = 0.3,
    nms_top_k: int = 400,
    keep_top_k: int = 200,
    score_threshold: float = 0.01,
    nms_eta: float = 1.0,
    return_index: bool = False,
) -> Variable:
    """The boxes that an SSD has found."""
    refuse("detection_output", return_index=return_index)
    boxes = box_coder(prior_box, prior_box_var, loc, "decode_center_size")
    by_class = transpose(apply("softmax", scores, axis=-1), [0, 2, 1])
    return multiclass_nms(
        boxes, by_class, score_threshold, nms_top_k, keep_top_k, nms_threshold, True, nms_eta, background_label
    )


def roi_align(
    input: Variable,
    rois: Variable,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    name: str | None = None,
    rois_lod: Variable | None = None,
) -> Variable:
    attrs = {"pooled_height": pooled_height, "pooled_width": pooled_width, "sampling_ratio": sampling_ratio}
    inputs = {"X": input, "ROIs": rois, "RoisLod": rois_lod}
    return Layer("roi_align", name).op("roi_align", inputs, spatial_scale=float(spatial_scale), **attrs)


def roi_pool(
    input: Variable,
    rois: Variable,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    rois_lod: Variable | None = None,
) -> Variable:
    attrs = {"pooled_height": pooled_height, "pooled_width": pooled_width, "spatial_scale": float(spatial_scale)}
    return Layer("roi_pool").ops("roi_pool", {"X": input, "ROIs": rois, "RoisLod": rois_lod}, "Out Argmax", **attrs)[0]


def yolov3_loss(
    x: Variable,
    gt_box: Variable,
    gt_label: Variable,
    anchors: Sequence[int],
    anchor_mask: Sequence[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    gt_score: Variable | None = None,
    use_label_smooth: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
) -> Variable:
    layer, inputs = Layer("yolov3_loss", name), {"X": x, "GTBox": gt_box, "GTLabel": gt_label, "GTScore": gt_score}
    grid = {
        "anchors": anchors,
        "anchor_mask": anchor_mask,
        "class_num": class_num,
        "downsample_ratio": downsample_ratio,
    }
    attrs = {"ignore_thresh": float(ignore_thresh), "use_label_smooth": use_label_smooth, "scale_x_y": float(scale_x_y)}
    return layer.ops(layer.kind, inputs, "Loss ObjectnessMask GTMatchMask", **grid, **attrs)[0]
