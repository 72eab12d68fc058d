"""The ops that read or write ranges of a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..case import Case
from ..draw import ALL_TYPES, CODES, NUMBERS, f32, i32, pieces
from ..generators import ops, trap
from ..tensor_forms import counting, given_as, shrunk, some_tensor

NEW = "2.6 3.3"
INT32_MAX = 2**31 - 1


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
    values: dict[str, Any] = {"values": value.ravel().tolist(), "shape": value.shape}
    given = {
        **given_as(c, ranges.starts, "starts", tensors="StartsTensorList"),
        **given_as(c, ranges.ends, "ends", tensors="EndsTensorList"),
        **given_as(c, ranges.steps, "steps", tensors="StepsTensorList"),
        **({"ValueTensor": value} if c.flag() else values),
    }
    x = c.tensor(shape, dtype)
    c.op(Input=x, dtype=CODES[dtype], axes=ranges.axes, decrease_axes=ranges.dropped, none_axes=added, **given)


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
