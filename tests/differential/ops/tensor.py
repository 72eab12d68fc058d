"""The ops that reshape, reorder, join, repeat and pad tensors."""

from __future__ import annotations

from typing import Any

from ..case import Attr, Case
from ..draw import ALL_TYPES, FLOATS, NUMBERS, i32, i64, pieces
from ..generators import network, ops, trap
from ..network import Network
from ..tensor_forms import counting, given_as, shrunk, some_shape, some_tensor

NEW = "2.6 3.3"


@ops("reshape2+")
@ops("reshape+", releases="1.8 2.6")
def reshape(c: Case) -> None:
    shape = c.shape()
    wanted = [int(size) for size in c.rng.permutation(shape)] + [1] * c.integer(0, 1)
    if len(wanted) > 1 and c.flag():
        wanted[:2] = [wanted[0] * wanted[1]]
    wanted = [0 if shape[axis : axis + 1] == [size] and c.flag() else size for axis, size in enumerate(wanted)]
    if wanted and c.flag():
        wanted[c.axis(len(wanted))] = -1
    given = given_as(c, wanted, "shape", "Shape", "ShapeTensor")
    c.op(X=some_tensor(c, shape, NUMBERS if c.type == "reshape" else ALL_TYPES), **{**given, "shape": wanted})


@ops("flatten_contiguous_range+", releases=NEW)
def flatten_range(c: Case) -> None:
    shape = some_shape(c)
    first, last = sorted(c.integers(2, 0, max(len(shape) - 1, 0)))
    c.op(X=some_tensor(c, shape), start_axis=first - len(shape) * c.flag(), stop_axis=last - len(shape) * c.flag())


@ops("flatten+ flatten2+")
def flatten(c: Case) -> None:
    shape = c.shape(1)
    c.op(X=some_tensor(c, shape, NUMBERS), axis=c.maybe(c.integer(0, len(shape)), 0.8))


@ops("squeeze+ squeeze2+")
def squeeze(c: Case) -> None:
    shape = c.shape(largest=2) + [3] * c.old
    axes = [axis for axis in c.axes(len(shape), 0) if shape[axis] == 1 or not c.old]
    as_tensor = axes and not c.old and not c.wants_gradient and c.flag(0.3)
    c.op(X=some_tensor(c, shape), axes=Attr(i32(axes)) if as_tensor else axes)


@ops("unsqueeze+ unsqueeze2+")
def unsqueeze(c: Case) -> None:
    shape = c.shape(most=3)
    axes = [c.axis(len(shape) + added) for added in range(1, c.integer(2, 4))]
    given = given_as(c, axes, "axes", "AxesTensor", "AxesTensorList")
    c.op(X=some_tensor(c, shape), **({**given, "axes": []} if len(given) > 1 else given))


@ops("share_data memcpy memcpy_d2h", releases=NEW)
def identity(c: Case) -> None:
    c.op(X=some_tensor(c, c.shape(1), NUMBERS), dst_place_type=0)


@ops("transpose+ transpose2+")
def transpose(c: Case) -> None:
    shape = some_shape(c, most=5)
    order = [int(axis) - len(shape) * (not c.old and c.flag(0.2)) for axis in c.rng.permutation(len(shape))]
    c.op(X=some_tensor(c, shape, NUMBERS if c.type == "transpose" else ALL_TYPES), axis=order)


@ops("pixel_shuffle pixel_unshuffle channel_shuffle shuffle_channel")
def shuffle(c: Case) -> None:
    factor = c.integer(1, 3)
    n, channels, height, width = c.shape(4, 4, largest=3)
    if c.type == "pixel_unshuffle":
        height, width = height * factor, width * factor
    else:
        channels *= factor**2 if c.type == "pixel_shuffle" else factor
    is_nhwc = not c.old and c.type != "shuffle_channel" and c.flag()
    dtype = "float32" if c.type == "shuffle_channel" else c.dtype()  # Paddle copies only half of each float64 plane.
    x = c.tensor([n, height, width, channels] if is_nhwc else [n, channels, height, width], dtype)
    factors: dict[str, Any] = dict.fromkeys(["upscale_factor", "downscale_factor", "groups", "group"], factor)
    c.op(X=x, data_format="NHWC" if is_nhwc else "NCHW", **factors)


def axis_given(c: Case, axis: int) -> dict[str, Any]:
    return {"axis": axis} if c.flag(0.7) else {"axis": 0, "AxisTensor": i32([axis])}


@ops("concat+")
def concat(c: Case) -> None:
    shape, dtype = c.shape(1), c.dtype(NUMBERS if c.old else ALL_TYPES)
    axis, has_lod = c.axis(len(shape)), c.flag(0.3) and not c.wants_gradient
    parts = []
    for index in range(c.integer(1, 4)):
        shape[axis] = c.integer(0 if index > 0 and not c.old and not c.wants_gradient else 1, 4)
        part = c.tensor(shape, dtype)
        parts.append(c.lod(part, [0, c.integer(0, shape[0]), shape[0]]) if has_lod else part)
    c.op(X=parts, **axis_given(c, axis))


@ops("split")
def split(c: Case) -> None:
    shape = c.shape(1)
    # Paddle's kernel misreads a negative axis, which its Python never writes.
    axis, sections = c.integer(0, len(shape) - 1), c.integers(c.integer(1, 4), 1, 3)
    given: dict[str, Any] = {"num": len(sections)}
    shape[axis] = len(sections) * sections[0]
    if c.flag():
        shape[axis] = sum(sections)
        if c.flag():
            sections[c.axis(len(sections))] = -1
        given = given_as(c, sections, "sections", tensors="SectionsTensorList")
    c.op(X=some_tensor(c, shape), out=f"Out*{len(sections)}", **given, **axis_given(c, axis))


@ops("stack+")
def stack(c: Case) -> None:
    shape, dtype = some_shape(c), c.dtype(NUMBERS if c.old else ALL_TYPES)
    c.op(X=[c.tensor(shape, dtype) for _ in range(c.integer(1, 4))], axis=c.axis(len(shape) + 1), out="Y")


@ops("unstack unbind")
def unstack(c: Case) -> None:
    shape = c.shape(1 + c.old)
    axis = c.axis(len(shape))
    slot = "Y" if c.type == "unstack" else "Out"
    c.op(X=some_tensor(c, shape, NUMBERS), axis=axis, num=shape[axis], out=f"{slot}*{shape[axis]}")


@ops("tile+ expand+")
def tile(c: Case) -> None:
    shape = c.shape(0 if c.type == "tile" else 1, largest=3)
    if c.type == "tile":
        given = given_as(c, c.integers(c.integer(0, 4), 1, 3), "repeat_times", "RepeatTimes", "repeat_times_tensor")
    else:
        given = given_as(c, c.integers(len(shape), 1, 3), "expand_times", "ExpandTimes", "expand_times_tensor")
    c.op(X=some_tensor(c, shape, (*NUMBERS, "bool")), **given)


@ops("expand_as+", releases="1.8")
def expand_as(c: Case) -> None:
    shape, dtype = c.shape(largest=3), c.dtype(NUMBERS)
    x = c.tensor(shape, dtype)
    c.op(X=x, target_tensor=c.tensor([size * c.integer(1, 3) for size in shape], dtype))
    if c.wants_gradient:
        c.grad(wrt=x)


@ops("expand_v2+ expand_as_v2+", releases=NEW)
def expand(c: Case) -> None:
    shape = c.shape(c.type == "expand_as_v2")
    x = some_tensor(c, shrunk(c, shape), (*NUMBERS, "bool"))
    if c.type == "expand_as_v2":
        c.op(X=x, Y=c.maybe(c.tensor(shape, x.dtype)), target_shape=shape)
    else:
        for back in range(1, x.ndim + 1):
            shape[-back] = -1 if shape[-back] == x.shape[-back] and c.flag() else shape[-back]
        c.op(X=x, **given_as(c, shape, "shape", "Shape", "expand_shapes_tensor"))
    if c.wants_gradient:
        c.grad(wrt=x)


@ops("meshgrid")
def meshgrid(c: Case) -> None:
    dtype, count = c.dtype(NUMBERS), c.integer(2, 4)
    c.op(X=[c.tensor(c.shape(0, 1, largest=4), dtype) for _ in range(count)], out=f"Out*{count}")


@ops("broadcast_tensors", releases=NEW)
def broadcast_tensors(c: Case) -> None:
    shape, dtype, count = c.shape(1), c.dtype((*NUMBERS, "bool")), c.integer(2, 3)
    c.op(X=[c.tensor(shrunk(c, shape, 1), dtype) for _ in range(count)], out=f"Out*{count}")


@ops("flip reverse")
def flip(c: Case) -> None:
    shape = c.shape(1)
    axes = c.axes(len(shape))
    c.op(X=some_tensor(c, shape, NUMBERS), axis=axes, dims=axes)


@ops("roll")
def roll(c: Case) -> None:
    shape = c.shape(1)
    axes = c.axes(len(shape), c.old)
    shifts = c.integers(len(axes) or 1, -7, 7)
    given: dict[str, Any] = {"shifts": shifts} if c.old or c.flag(0.7) else {"ShiftsTensor": i64(shifts)}
    c.op(X=some_tensor(c, shape, NUMBERS), axis=axes, dims=axes, **given)


@ops("pad+")
def pad(c: Case) -> None:
    shape = c.shape(1)
    c.op(X=some_tensor(c, shape, NUMBERS), paddings=c.integers(2 * len(shape), 0, 2), pad_value=c.maybe(c.real()))


@ops("pad2d", releases="1.8")
@ops("pad3d", releases=NEW)
def pad_images(c: Case) -> None:
    is_3d, channels_last = c.type == "pad3d", c.flag()
    sizes = c.integers(2 + is_3d, 1, 4)
    mode = c.pick("constant", "reflect", *(["replicate", "circular"] if is_3d else ["edge"]))
    limits = [size - (mode == "reflect") for size in (sizes[::-1] if is_3d else sizes) for _ in "<>"]
    paddings = [c.integer(0, limit) for limit in limits]
    n, channels = c.integers(2, 1, 3)
    x = some_tensor(c, [n, *sizes, channels] if channels_last else [n, channels, *sizes], NUMBERS)
    axes, value = "DHW"[-len(sizes) :], c.real()
    given: dict[str, Any] = {"paddings": paddings}
    if not c.flag(0.7):
        given = {"paddings": [0] * len(paddings), "Paddings": i32(paddings)}
    c.op(
        X=x, mode=mode, data_format=f"N{axes}C" if channels_last else f"NC{axes}", value=value, pad_value=value, **given
    )


@ops("tril_triu")
def tril_triu(c: Case) -> None:
    c.op(X=some_tensor(c, c.shape(2), (*NUMBERS, "bool")), diagonal=c.maybe(c.integer(-6, 6), 0.8), lower=c.flag())


@ops("unfold")
def unfold(c: Case) -> None:
    x = c.tensor([*c.integers(2, 1, 2), *c.integers(2, 5, 7)], c.dtype())
    window: dict[str, Any] = {
        "kernel_sizes": c.integers(2, 1, 3),
        "strides": c.integers(2, 1, 3),
        "dilations": c.integers(2, 1, 2),
    }
    c.op(X=x, paddings=c.integers(4, 0, 2), out="Y", **window)


@ops("shape size")
def sizes(c: Case) -> None:
    c.op(Input=some_tensor(c, some_shape(c), FLOATS if c.old else NUMBERS))


@ops("is_empty")
def is_empty(c: Case) -> None:
    c.op(X=some_tensor(c, c.shape(empty=0.5), NUMBERS))


@trap("reshape2")
def list_beats_tensor_beats_attribute(c: Case) -> None:
    x = counting(2, 3, 4)
    c.op(X=x, ShapeTensor=pieces([0, -1]), Shape=c.constant(i32([4, 6])), shape=[24])
    c.op(X=x, Shape=i32([-1, 0]), shape=[24])


@trap("reshape2")
def gradient_has_only_the_recorded_shape(c: Case) -> None:
    c.op(X=counting(2, 3), shape=[-1])
    c.grad()


@trap("squeeze2")
def no_axes_drops_every_one(c: Case) -> None:
    c.op(X=counting(1, 2, 1, 3))


@trap("squeeze2 unstack unbind")
def may_leave_no_axis(c: Case) -> None:
    c.op(X=counting(1), axis=0, num=1, out="Y*1" if c.type == "unstack" else "Out*1")


@trap("reshape2", releases=NEW)
def keeps_an_empty_tensor_empty(c: Case) -> None:
    x = counting(0, 4)
    c.op(X=x, shape=[-1, 2])
    c.op(X=x, shape=[0, 2, 2])
    c.op(X=x, shape=[2, 2, 0])


@network(pir=True, fixed=True)
def reshape_takes_zero_as_a_size_of_an_empty_tensor(n: Network) -> Any:
    x = n.feed(counting(3, 0, 4), declared=[-1, -1, 4])
    shapes = [0, 3], [0, -1], [0, -1, 4], [3, 0, -1], [0, 0, 4]
    return [n.paddle.reshape(x, n.feed(i32(shape))) for shape in shapes]


@trap("squeeze2", releases=NEW)
def skips_a_longer_axis(c: Case) -> None:
    c.op(X=counting(1, 2, 1), axes=[0, 1])


@trap("unsqueeze2")
def inserts_in_the_order_given(c: Case) -> None:
    x = counting(2, 3)
    c.op(X=x, axes=[2, 0])
    c.op(X=x, axes=[0, 2])


@trap("concat")
def tensor_beats_axis(c: Case) -> None:
    c.op(X=[counting(2, 2), -counting(2, 2)], axis=0, AxisTensor=i32([1]))


@trap("concat")
def passes_on_the_first_lod(c: Case) -> None:
    c.op(X=[c.lod(counting(3, 1), [0, 1, 3]), counting(3, 2)], axis=1)


@trap("split")
def tensor_beats_axis_and_a_section_is_open(c: Case) -> None:
    c.op(X=counting(2, 5), axis=0, AxisTensor=i32([1]), sections=[1, -1, 2], out="Out*3")


@trap("shape")
def is_int32(c: Case) -> None:
    c.op(Input=i64([[1, 2, 3]]))


@trap("expand")
def tiles(c: Case) -> None:
    c.op(X=counting(2, 2), expand_times=[2, 3])


@trap("flatten2")
def always_gives_a_matrix(c: Case) -> None:
    c.op(X=counting(2, 3, 2), axis=0)


@trap("pad2d", releases="1.8")
def starts_from_the_top(c: Case) -> None:
    c.op(X=counting(1, 1, 2, 2), paddings=[1, 2, 3, 4], pad_value=-1.0)


@trap("pad3d", releases=NEW)
def starts_from_the_last_axis(c: Case) -> None:
    c.op(X=counting(1, 1, 2, 2, 2), paddings=[1, 2, 0, 3, 1, 0], value=-1.0)


@trap("pad3d", releases=NEW)
def negative_paddings_crop(c: Case) -> None:
    c.op(X=counting(1, 1, 2, 3, 4), paddings=[-1, 2, 1, -2, 0, 0], value=-1.0)
