"""The ops that rearrange, slice and index tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..case import Attr, Case
from ..draw import ALL_TYPES, CODES, FLOATS, NUMBERS, Array, f32, i32, i64, pieces
from ..generators import ops, trap

NEW = "2.6 3.3"
INDEX_TYPES = ("int32", "int64")
INT32_MAX = 2**31 - 1


def some_shape(c: Case, least: int = 0, most: int = 4) -> list[int]:
    """Now and then empty, or a matrix large enough to be copied in vectors."""
    if c.flag(0.1):
        return c.integers(2, 3, 24)
    return c.shape(least, most, empty=0 if c.old or c.wants_gradient else 0.08)


def some_tensor(c: Case, shape: Sequence[int], types: Sequence[str] = ALL_TYPES) -> Array:
    return c.tensor(shape, c.dtype([name for name in types if name in NUMBERS or not c.old]))


def counting(*shape: int) -> Array:
    return f32(np.arange(int(np.prod(shape))).reshape(shape))


def given_as(c: Case, values: Sequence[int], name: str, tensor: str = "", tensors: str = "") -> dict[str, Any]:
    """A list of integers as the attribute `name`, or in one of the slots that override it."""
    slot = c.pick("", "", tensor, tensors) if values else ""
    if not slot:
        return {name: list(values)}
    arrays = [i32(values)] if slot == tensor else pieces(values)
    return {name: [-1] * len(values), slot: [c.constant(array) for array in arrays] if c.flag() else arrays}


def shrunk(c: Case, shape: Sequence[int], least: int = 0) -> list[int]:
    """A shape that broadcasts to this one."""
    kept = shape[c.integer(0, max(len(shape) - max(least, c.old), 0)) :]
    return [1 if c.flag(0.4) else size for size in kept]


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


class Ranges:
    """Ranges that are not empty, with their bounds written in all the ways that Paddle's Python writes them."""

    def __init__(self, c: Case, shape: Sequence[int], steps: Sequence[int]) -> None:
        self.axes = sorted(axis % len(shape) for axis in c.axes(len(shape)))
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.steps: list[int] = []
        self.dropped: list[int] = []
        self.sizes = list(shape)
        for axis in self.axes:
            size, step = shape[axis], c.pick(*steps)
            first, last = sorted(c.integers(2, 0, size - 1), reverse=step < 0)
            self.sizes[axis] = abs(last - first) // abs(step) + 1
            self.starts.append(self._start(c, first, size, step))
            self.ends.append(self._end(c, last, size, step))
            self.steps.append(step)
            if self.sizes[axis] == 1 and c.flag():
                self.dropped.append(axis)

    @staticmethod
    def _start(c: Case, first: int, size: int, step: int) -> int:
        beyond = [-size - 3] if step > 0 and first == 0 else [size + 3] if step < 0 and first == size - 1 else []
        return c.pick(first, first - size, *([] if c.old else beyond))

    @staticmethod
    def _end(c: Case, last: int, size: int, step: int) -> int:
        if step > 0:
            return c.pick(size, size + 2, INT32_MAX) if last == size - 1 else c.pick(last + 1, last + 1 - size)
        if last == 0:
            return -size - c.integer(1, 3) if c.release == "3.3" else -1
        return c.pick(last - 1, last - 1 - size)


@ops("slice+ strided_slice+")
def slices(c: Case) -> None:
    shape = c.shape(1, largest=6)
    ranges = Ranges(c, shape, [1] if c.type == "slice" else [1, 2, 3, -1, -2])
    given = {
        **given_as(c, ranges.starts, "starts", "StartsTensor", "StartsTensorList"),
        **given_as(c, ranges.ends, "ends", "EndsTensor", "EndsTensorList"),
    }
    if c.type == "strided_slice":
        given.update(given_as(c, ranges.steps, "strides", "StridesTensor", "StridesTensorList"))
    flags = [-1 if any("Tensor" in key for key in given) else 1] * len(ranges.axes)
    x = some_tensor(c, shape, ALL_TYPES if c.type == "slice" else NUMBERS)
    dropped = [] if c.type == "strided_slice" and c.wants_gradient else ranges.dropped  # Paddle's gradient fails.
    c.op(Input=x, axes=ranges.axes, decrease_axis=dropped, infer_flags=flags, **given)


@ops("set_value", releases=NEW)
def set_value(c: Case) -> None:
    shape, dtype = c.shape(1), c.dtype((*NUMBERS, "bool"))
    ranges = Ranges(c, shape, [1, 1, 2, -1, -2])
    added = [c.integer(0, len(shape))] if c.flag(0.3) else []
    seen: list[int] = []
    for axis in range(len(shape) + 1):
        seen += [1] * added.count(axis) + ([] if axis in ranges.dropped else ranges.sizes[axis : axis + 1])
    value = c.tensor(shrunk(c, seen) or [1], dtype)
    given = {
        **given_as(c, ranges.starts, "starts", tensors="StartsTensorList"),
        **given_as(c, ranges.ends, "ends", tensors="EndsTensorList"),
        **given_as(c, ranges.steps, "steps", tensors="StepsTensorList"),
        **({"ValueTensor": value} if c.flag() else {"values": value.ravel().tolist(), "shape": value.shape}),
    }
    x = c.tensor(shape, dtype)
    c.op(Input=x, dtype=CODES[dtype], axes=ranges.axes, decrease_axes=ranges.dropped, none_axes=added, **given)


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
    given = {"paddings": paddings} if c.flag(0.7) else {"paddings": [0] * len(paddings), "Paddings": i32(paddings)}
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


def indices(c: Case, shape: Sequence[int], size: int, wraps: bool = False) -> Array:
    return c.tensor(shape, c.pick(*INDEX_TYPES), -size if wraps else 0, size - 1)


@ops("gather+")
def gather(c: Case) -> None:
    shape, count = c.shape(1), c.integer(1, 5)
    axis = 0 if c.old else c.integer(0, len(shape) - 1)
    if c.release == "2.6" and c.wants_gradient:
        shape[:axis] = [1] * axis  # Along earlier axes, that release repeats the first slice's gradient.
    index_shape = c.pick([count], [count], [count, 1] if axis == 0 else [count], [count] if c.old else [])
    index = indices(c, index_shape, shape[axis], wraps=c.release == "3.3")
    given: dict[str, Any] = {"axis": axis} if c.flag(0.7) or c.old else {"Axis": i32([axis])}
    c.op(X=some_tensor(c, shape, NUMBERS), Index=index, overwrite=c.maybe(c.flag()), **given)


@ops("index_select+")
def index_select(c: Case) -> None:
    shape = c.shape(1)
    axis = c.axis(len(shape))
    c.op(X=some_tensor(c, shape, NUMBERS), Index=indices(c, [c.integer(1, 5)], shape[axis]), dim=axis)


def coordinates(c: Case, shape: Sequence[int]) -> Array:
    places, depth = c.shape(0, 2, largest=3), c.integer(1, len(shape))
    columns = [c.tensor(places, "int64", 0, size - 1) for size in shape[:depth]]
    return np.stack(columns, -1).astype(c.pick(*INDEX_TYPES))


@ops("gather_nd")
def gather_nd(c: Case) -> None:
    shape = c.shape(1)
    c.op(X=some_tensor(c, shape), Index=coordinates(c, shape))


@ops("scatter_nd_add")
def scatter_nd_add(c: Case) -> None:
    x = some_tensor(c, c.shape(1), NUMBERS)
    index = coordinates(c, x.shape)
    c.op(X=x, Index=index, Updates=c.tensor(index.shape[:-1] + x.shape[index.shape[-1] :], x.dtype))


@ops("scatter")
def scatter(c: Case) -> None:
    x, count = some_tensor(c, c.shape(1), NUMBERS), c.integer(1, 5)
    ids = indices(c, c.pick([count], [count, 1]), x.shape[0])
    c.op(X=x, Ids=ids, Updates=c.tensor([count, *x.shape[1:]], x.dtype), overwrite=c.maybe(c.flag(), 0.8))


@ops("index_sample")
def index_sample(c: Case) -> None:
    x = some_tensor(c, c.shape(2, 2), NUMBERS)
    c.op(X=x, Index=indices(c, [x.shape[0], c.integer(1, 5)], x.shape[1]))


@ops("take_along_axis put_along_axis", releases=NEW)
def along_axis(c: Case) -> None:
    x = some_tensor(c, c.shape(1), NUMBERS)
    axis = c.integer(0, x.ndim - 1)
    # Paddle 2.6 loses its place where the indices are the smaller on another axis.
    shape = [c.integer(1, size) if c.release == "3.3" and c.flag() else size for size in x.shape]
    shape[axis] = c.integer(1, 5)
    index = indices(c, shape, x.shape[axis])
    if c.type == "take_along_axis":
        c.op(Input=x, Index=index, Axis=axis, out="Result")
        return
    reduce = c.pick("assign", "add", "mul", "multiply", "mean", "amin", "amax")
    value = c.tensor(shape, x.dtype)
    c.op(Input=x, Index=index, Value=value, Axis=axis, Reduce=reduce, Include_self=c.flag(), out="Result")


@ops("index_put", releases=NEW)
def index_put(c: Case) -> None:
    x = some_tensor(c, c.shape(1), NUMBERS)
    depth, places = c.integer(1, x.ndim), c.shape(1, 2, largest=3)
    if c.flag(0.3):
        mask = c.tensor(x.shape[:depth], "bool")
        mask.flat[0] = True
        index, places = [mask], [int(mask.sum())]
    else:
        shapes = [places] + [shrunk(c, places, 1) for _ in range(depth - 1)]
        index = [c.tensor(shape, "int64", -size, size - 1) for shape, size in zip(shapes, x.shape)]
    selected = [*places, *x.shape[depth:]]
    c.op(x=x, indices=index, value=c.tensor(shrunk(c, selected, 1), x.dtype), accumulate=c.flag(), out="out")


@ops("repeat_interleave", releases=NEW)
def repeat_interleave(c: Case) -> None:
    shape = c.shape(1)
    axis = c.axis(len(shape))
    each = c.tensor([shape[axis]], c.pick(*INDEX_TYPES), 0, 3)
    each[0] += 1
    given: dict[str, Any] = {"Repeats": c.integer(1, 3)} if c.flag() else {"RepeatsTensor": each}
    c.op(X=some_tensor(c, shape, NUMBERS), dim=axis, **given)


@ops("one_hot one_hot_v2")
def one_hot(c: Case) -> None:
    depth, lenient = c.integer(1, 5), c.old and c.flag()
    x = indices(c, c.shape(most=3) + [1] * (c.type == "one_hot"), depth + lenient)
    if x.ndim and c.flag(0.3):
        c.lod(x, [0, len(x)])
    given: dict[str, Any] = {"depth": depth} if c.flag(0.7) else {"depth_tensor": i32([depth])}
    c.op(X=x, allow_out_of_range=lenient, dtype=c.maybe(CODES[c.dtype(NUMBERS)]) if c.old else None, **given)


@ops("where_index")
def where_index(c: Case) -> None:
    c.op(Condition=c.tensor(c.shape(), "int32", -1, 1).astype(c.dtype((*NUMBERS, "bool"))))


@ops("masked_select", releases=NEW)
def masked_select(c: Case) -> None:
    shape = c.shape(1)
    x_shape, mask_shape = c.pick((shape, shape), (shape, shrunk(c, shape, 1)), (shrunk(c, shape, 1), shape))
    c.op(X=some_tensor(c, x_shape, NUMBERS), Mask=c.tensor(mask_shape, "bool"), out="Y")


@ops("unique")
def unique(c: Case) -> None:
    is_sorted = not c.old and c.flag(0.7)
    x = c.tensor(c.shape(1, 3 if is_sorted else 1), "int32", 0, c.pick(1, 4)).astype(c.dtype(NUMBERS))
    dtype = CODES[c.pick(*INDEX_TYPES)]
    if is_sorted:
        wanted: dict[str, Any] = dict.fromkeys(["return_index", "return_inverse", "return_counts"], True)
        axis = [c.integer(0, x.ndim - 1)] if c.flag() else []
        c.op(X=x, dtype=dtype, is_sorted=True, axis=axis, out="Out Indices Index Counts", **wanted)
    else:
        c.op(X=x, dtype=dtype, out="Out Index")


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


@trap("slice")
def tensor_beats_list_beats_attribute(c: Case) -> None:
    x = counting(6)
    rest: dict[str, Any] = {"axes": [0], "starts": [0], "ends": [INT32_MAX], "infer_flags": [-1]}
    c.op(Input=x, StartsTensor=i32([1]), StartsTensorList=[c.constant(i32([2]))], **rest)
    c.op(Input=x, StartsTensorList=pieces([2]), **rest)


@trap("slice")
def bounds_wrap_once_and_clamp(c: Case) -> None:
    c.op(Input=counting(3, 4), axes=[0, 1], starts=[-9, -3], ends=[-1, INT32_MAX])


@trap("slice")
@trap("strided_slice", releases="1.8 2.6")
def minus_one_to_zero_is_the_last_element(c: Case) -> None:
    starts = pieces([-1])
    c.op(
        Input=counting(2, 3),
        axes=[1],
        StartsTensorList=starts,
        starts=[-1],
        ends=[0],
        strides=[1],
        decrease_axis=[1],
        infer_flags=[-1],
    )


@trap("slice strided_slice")
def one_element_has_the_rank_of_its_release(c: Case) -> None:
    c.op(Input=counting(3), axes=[0], starts=[1], ends=[2], strides=[1], infer_flags=[1], decrease_axis=[0])


@trap("slice", releases="3.3")
def end_before_start_is_empty(c: Case) -> None:
    c.op(Input=counting(2, 4), axes=[1], starts=[3], ends=[1])


@trap("strided_slice")
def goes_backwards_by_release(c: Case) -> None:
    x = counting(4)
    for end, step in [(-1, -1), (-5, -1), (-9, -1), (-5, -2)]:
        c.op(Input=x, axes=[0], starts=[3], ends=[end], strides=[step], infer_flags=[1])


@trap("set_value", releases=NEW)
def matches_the_value_after_dropping_axes(c: Case) -> None:
    ranges: dict[str, Any] = {"axes": [0, 1], "starts": [2, 1], "ends": [0, 2], "steps": [-1, 1]}
    c.op(Input=counting(3, 2), ValueTensor=f32([-1, -2]), decrease_axes=[1], **ranges)


@trap("set_value", releases="3.3")
def minus_one_to_zero_writes_nothing(c: Case) -> None:
    c.op(Input=counting(3), ValueTensor=f32([9]), axes=[0], starts=[-1], ends=[0], steps=[1], decrease_axes=[0])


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


@trap("reshape2", releases="3.3")
def takes_zero_as_a_size_of_an_empty_tensor(c: Case) -> None:
    x = counting(3, 0, 4)
    for shape in [0, 3], [0, -1], [0, -1, 4], [3, 0, -1], [0, 0, 4]:
        c.op(X=x, shape=shape)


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


@trap("one_hot one_hot_v2")
def replaces_or_keeps_a_trailing_one(c: Case) -> None:
    c.op(X=i64([[0], [2]]), depth=3)


@trap("gather")
def takes_a_column_as_a_vector(c: Case) -> None:
    c.op(X=counting(3, 2), Index=i64([[2], [0]]))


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
