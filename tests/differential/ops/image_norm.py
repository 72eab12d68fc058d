"""Normalisations."""

from __future__ import annotations

from typing import Any

from ..case import Case
from ..draw import Array, f32
from ..generators import ops, trap

UPDATES = "Y MeanOut=Mean VarianceOut=Variance -ReserveSpace"


def channels_of(shape: list[int], layout: str | None) -> int:
    return shape[-1] if layout == "NHWC" else shape[1]


def statistics(c: Case, channels: int, dtype: str = "float32") -> dict[str, Any]:
    return {"Mean": c.tensor([channels], dtype), "Variance": c.tensor([channels], dtype, 0.5, 4)}


def scale_and_bias(c: Case, count: int, dtype: str = "float32", chance: float = 1) -> dict[str, Any]:
    """Both or neither."""
    return {"Scale": c.tensor([count], dtype, 0.5, 2), "Bias": c.tensor([count], dtype)} if c.flag(chance) else {}


def spread(c: Case, shape: list[int], dtype: str) -> Array:
    """Without ties, since a variance of nearly 0 would magnify rounding."""
    c.strip_defaults = c.flag()
    return c.distinct(shape, dtype)


def gradients(c: Case, x: Array, weights: dict[str, Any]) -> None:
    """Of both weights or neither, as Paddle's batch and instance norms require."""
    if c.wants_gradient:
        both = list(weights.values())
        c.grad(wrt=c.pick([x, *both], [x, *both], [x], both if both and not c.old else [x]))


@ops("batch_norm+")
def batch(c: Case) -> None:
    shape, dtype, layout = [c.integer(3, 4), *c.shape(1, 4, 3)], c.dtype(), c.pick(None, "NCHW", "NHWC")
    channels = channels_of(shape, layout)
    flags: dict[str, Any] = {
        "is_test": None if c.wants_gradient and c.old else c.maybe(c.flag()),
        "use_global_stats": c.maybe(c.flag()),
        "trainable_statistics": c.maybe(c.flag()),
    }
    running = flags["use_global_stats"] or (flags["is_test"] and not flags["trainable_statistics"])
    c.steps = c.integer(1, 2)
    x, weights = spread(c, shape, dtype), scale_and_bias(c, channels, dtype, 1 if c.old or c.wants_gradient else 0.7)
    c.op(
        out=UPDATES if running else UPDATES + " SavedMean SavedVariance",  # Paddle leaves them unset otherwise.
        X=x,
        **weights,
        **statistics(c, channels, dtype),
        momentum=c.maybe(c.real(0, 1)),
        epsilon=c.maybe(c.pick(1e-3, 1e-4)),
        data_layout=layout,
        **flags,
    )
    gradients(c, x, weights)


@ops("layer_norm+")
def layer(c: Case) -> None:
    shape, dtype = [*c.shape(1, 3, 3), c.pick(3, 5, 19)], c.dtype()
    axis = c.maybe(c.integer(1, len(shape) - 1), 0.8)
    x = spread(c, shape, dtype)
    columns = x[(0,) * (axis or 1)].size
    scale, bias = c.maybe(c.tensor([columns], dtype), 0.7), c.maybe(c.tensor([columns], dtype), 0.7)
    c.op(out="Y Mean Variance", X=x, Scale=scale, Bias=bias, begin_norm_axis=axis, epsilon=c.maybe(1e-4))
    if c.wants_gradient and c.release < "3.3":  # These leave Scale out of X's gradient unless its own is wanted too.
        c.grad(wrt=[array for array in (x, scale, bias) if array is not None])


@ops("group_norm+")
def group(c: Case) -> None:
    groups, dtype, layout = c.integer(1, 3), c.dtype(), c.pick(None, "NCHW", "NHWC")
    channels, size = groups * c.integer(1, 4), [3, *(c.shape(1, 1) if c.old else c.shape(0, 2, 3))]
    shape = [c.integer(1, 3), *size, channels] if layout == "NHWC" else [c.integer(1, 3), channels, *size]
    chance = 1 if c.wants_gradient else 0.7  # Without both weights, Paddle's gradient of X lacks a term.
    c.op(
        out="Y Mean Variance",
        X=spread(c, shape, dtype),
        Scale=c.maybe(c.tensor([channels], dtype, 0.5, 2), chance),
        Bias=c.maybe(c.tensor([channels], dtype), chance),
        groups=groups,
        epsilon=c.maybe(1e-3),
        data_layout=layout,
    )


@ops("instance_norm+")
def instance(c: Case) -> None:
    shape, dtype = [c.integer(1, 3), c.integer(1, 3), *c.shape(0, 2, 3), c.integer(3, 9)], c.dtype()
    x, weights = spread(c, shape, dtype), scale_and_bias(c, shape[1], dtype, 1 if c.old else 0.7)
    c.op(out="Y SavedMean SavedVariance", X=x, **weights, epsilon=c.maybe(1e-4))
    gradients(c, x, weights)


@ops("lrn")
def local_response(c: Case) -> None:
    c.op(
        out="Out MidOut",
        X=spread(c, c.shape(4, 4), "float32"),
        n=c.maybe(c.pick(1, 3, 7)),
        k=c.maybe(c.real(0.5, 2)),
        alpha=c.maybe(c.real(0, 1)),
        beta=c.maybe(c.real(0, 1)),
        data_format=c.pick(None, "NCHW", "NHWC"),
    )


@ops("affine_channel")
def affine(c: Case) -> None:
    shape, dtype, layout = c.shape(2, 4), c.dtype(), c.pick(None, "NCHW", "NHWC")
    channels = channels_of(shape, layout or "NHWC")
    c.op(X=spread(c, shape, dtype), **scale_and_bias(c, channels, dtype), data_layout=layout)


def normalize(c: Case, out: str = UPDATES, batch_size: int = 3, **arguments: Any) -> None:
    c.op(out=out, X=c.distinct([batch_size, 2]), **scale_and_bias(c, 2), **statistics(c, 2), **arguments)


@trap("batch_norm")
def momentum_weighs_the_old_value_and_the_variance_is_biased(c: Case) -> None:
    c.steps = 2
    normalize(c, momentum=0.75)


@trap("batch_norm")
def saved_variance_is_the_inverse_deviation(c: Case) -> None:
    normalize(c, UPDATES + " SavedMean SavedVariance")


@trap("batch_norm")
def use_global_stats_leaves_them_unchanged(c: Case) -> None:
    normalize(c, use_global_stats=True)
    c.grad()


@trap("batch_norm")
def is_test_uses_running_statistics(c: Case) -> None:
    normalize(c, is_test=True)


@trap("batch_norm")
def trainable_statistics_beats_is_test(c: Case) -> None:
    normalize(c, is_test=True, trainable_statistics=True)


@trap("batch_norm")
def momentum_tensor_counts_only_in_paddle_1(c: Case) -> None:
    normalize(c, MomentumTensor=c.state(f32([0.25])))


@trap("batch_norm")
def one_value_a_channel_passes_through(c: Case) -> None:
    normalize(c, batch_size=1)
    c.grad()


@trap("layer_norm")
def statistics_are_plain_and_shaped_by_release(c: Case) -> None:
    c.op(out="Y Mean Variance", X=c.distinct([2, 3, 2, 2]), **scale_and_bias(c, 4), begin_norm_axis=2)


@trap("group_norm")
def zero_scale_gets_no_gradient(c: Case) -> None:
    c.op(out="Y", X=c.distinct([1, 2, 2, 2]), Scale=f32([0, 2]), Bias=f32([1, 2]), groups=1)
    c.grad()
