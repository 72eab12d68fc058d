"""The ops that read, write or find elements by index."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..case import Case
from ..draw import CODES, NUMBERS, Array, i32, i64
from ..generators import ops, trap
from ..tensor_forms import counting, shrunk, some_tensor

NEW = "2.6 3.3"
INDEX_TYPES = ("int32", "int64")


def indices(c: Case, shape: Sequence[int], size: int, wraps: bool = False) -> Array:
    return c.tensor(shape, c.pick(*INDEX_TYPES), -size if wraps else 0, size - 1)


@ops("gather+")
def gather(c: Case) -> None:
    shape, count = c.shape(1), c.integer(1, 5)
    axis = 0 if c.old else c.integer(0, len(shape) - 1)
    # Paddle 2.6's gradient along a later axis repeats that of the first slice, and misplaces that of a 0-d index.
    is_fragile = c.release == "2.6" and c.wants_gradient and axis > 0
    if is_fragile:
        shape[:axis] = [1] * axis
    index_shape = c.pick([count], [count], [count, 1] if axis == 0 else [count], [count] if c.old or is_fragile else [])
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


@trap("one_hot one_hot_v2")
def replaces_or_keeps_a_trailing_one(c: Case) -> None:
    c.op(X=i64([[0], [2]]), depth=3)


@trap("put_along_axis", releases=NEW)
def rounds_an_integer_mean_by_release(c: Case) -> None:
    c.op(Input=i32([-1, 1]), Index=i32([0, 1]), Value=i32([0, 0]), Axis=0, Reduce="mean", out="Result")


@trap("gather")
def takes_a_column_as_a_vector(c: Case) -> None:
    c.op(X=counting(3, 2), Index=i64([[2], [0]]))
