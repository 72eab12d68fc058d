"""The variables of a program, and what Python's operators do with them."""

from __future__ import annotations

import functools
import numbers
from typing import TYPE_CHECKING, Any, Callable, Sequence

from .._mode import needs_dygraph
from .._unsupported import MissingNames, refuse
from .core import VarType, _element_type

if TYPE_CHECKING:
    from .._core import VarData
    from ._operator import Operator
    from ._program import Block

_FLOATS = (VarType.FP16, VarType.FP32, VarType.FP64)


def _binary(op_type: str, swapped: bool = False) -> Callable[[Variable, Any], Any]:
    def method(self: Variable, other: Any) -> Any:
        if not isinstance(other, (Variable, numbers.Real)):
            return NotImplemented
        return self._combine(op_type, other, swapped)

    return method


def _known(code: int) -> Any:
    """A loaded program may have types that scull has no name for."""
    try:
        return VarType(code)
    except ValueError:
        return code


class Variable(MissingNames):
    """A name for a tensor, with its type and its shape, in which -1 is a size that the feeds decide."""

    __array_priority__ = 100  # So that numpy's scalars leave the arithmetic to us.

    def __init__(
        self,
        block: Block,
        type: VarType = VarType.LOD_TENSOR,
        name: str | None = None,
        shape: Sequence[int | None] | None = None,
        dtype: Any = None,
        lod_level: int | None = None,
        capacity: None = None,
        persistable: bool | None = None,
        error_clip: None = None,
        stop_gradient: bool = False,
        is_data: bool = False,
        need_check_feed: bool = False,
        belong_to_optimizer: bool = False,
        **kwargs: Any,
    ) -> None:
        refuse("Variable", capacity=capacity, error_clip=error_clip, **kwargs)
        self.block = block
        self.name = name or block._new_name("_generated_var")
        self.type = type
        self.shape = tuple(-1 if size is None else int(size) for size in (() if shape is None else shape))
        self.dtype = _element_type("float32" if dtype is None else dtype)
        self.lod_level = lod_level or 0
        self.stop_gradient = stop_gradient
        self.is_data = is_data
        self.op: Operator | None = None  # The last to write it.
        self._persistable = bool(persistable)
        self._need_check_feed = need_check_feed

    @property
    def persistable(self) -> bool:
        return self._persistable

    @persistable.setter
    def persistable(self, value: bool) -> None:
        self._persistable = bool(value)
        self.block.program._revision += 1

    def _data(self) -> VarData:
        return self.name, self.type, self.dtype, self.shape, self.lod_level, self._persistable, self._need_check_feed

    def _declare(self, data: VarData) -> None:
        _, kind, dtype, shape, self.lod_level, _, _ = data
        self.type, self.dtype, self.shape = _known(kind), _known(dtype), tuple(shape)

    def to_string(self, throw_on_error: bool = True, with_details: bool = False) -> str:
        text = f"{self.name}: {self.type}, {self.dtype}, shape {self.shape}, lod_level {self.lod_level}"
        text += ", persistable" * self._persistable
        return text + f", stop_gradient {self.stop_gradient}" * with_details

    def __repr__(self) -> str:
        return self.to_string()

    def _derive(self, op_type: str, inputs: dict[str, Any], **attrs: Any) -> Variable:
        out = self.block.create_var(name=self.block._new_name("tmp"))
        self.block.append_op(op_type, inputs, {"Out": out}, attrs)
        return out

    def astype(self, dtype: Any) -> Variable:
        return self._derive("cast", {"X": self}, in_dtype=self.dtype, out_dtype=_element_type(dtype))

    def _scaled(self, scale: float, bias: float) -> Variable:
        return self._derive("scale", {"X": self}, scale=scale, bias=bias)

    def _constant(self, value: float, has_my_shape: bool) -> Variable:
        shape = self.shape if has_my_shape or not self.shape else (1,)
        attrs = {"dtype": self.dtype, "value": value, "shape": list(shape)}
        if shape.count(-1) > 1:
            return self._derive("fill_zeros_like", {"X": self})._scaled(1.0, value)
        if -1 not in shape:
            return self._derive("fill_constant", {}, **attrs)
        axis = shape.index(-1)
        like = {"Input": self}
        return self._derive("fill_constant_batch_size_like", like, input_dim_idx=axis, output_dim_idx=axis, **attrs)

    def _promoted(self, op_type: str, other: Any) -> Variable:
        """Paddle 2 divides whole numbers exactly, and computes in the wider of two types."""
        if self.dtype not in _FLOATS and (op_type == "elementwise_div" or isinstance(other, float)):
            return self.astype("float32")
        is_wider = isinstance(other, Variable) and other.dtype in _FLOATS and other.dtype > self.dtype
        return self.astype(other.dtype) if is_wider else self

    def _combine(self, op_type: str, other: Any, swapped: bool) -> Variable:
        if not self.block.program._is_fluid and (wider := self._promoted(op_type, other)) is not self:
            return wider._combine(op_type, other, swapped)
        if not isinstance(other, Variable):
            value = float(other)
            if op_type == "elementwise_add":
                return self._scaled(1.0, value)
            if op_type == "elementwise_sub":
                return self._scaled(-1.0, value) if swapped else self._scaled(1.0, -value)
            if op_type == "elementwise_mul":
                return self._scaled(value, 0.0)
            if op_type == "elementwise_div" and not swapped and self.dtype in _FLOATS and value != 0:
                return self._scaled(1 / value, 0.0)
            other = self._constant(value, has_my_shape=swapped)
        if other.dtype != self.dtype:
            other = other.astype(self.dtype)
        x, y = (other, self) if swapped else (self, other)
        return self._derive(op_type, {"X": x, "Y": y}, axis=-1)

    __add__ = __radd__ = _binary("elementwise_add")
    __mul__ = __rmul__ = _binary("elementwise_mul")
    __sub__, __rsub__ = _binary("elementwise_sub"), _binary("elementwise_sub", swapped=True)
    __truediv__, __rtruediv__ = _binary("elementwise_div"), _binary("elementwise_div", swapped=True)
    __pow__, __rpow__ = _binary("elementwise_pow"), _binary("elementwise_pow", swapped=True)
    __floordiv__, __mod__ = _binary("elementwise_floordiv"), _binary("elementwise_mod")
    __lt__, __le__ = _binary("less_than"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater_than"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __matmul__(self, other: Variable) -> Variable:
        return self._derive("matmul_v2", {"X": self, "Y": other}, trans_x=False, trans_y=False)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Paddle 2's functions of a tensor are its methods too."""
            if not name.startswith("_"):
                from .. import _tensor

                if name in _tensor.METHODS:
                    return functools.partial(getattr(_tensor, name), self)
            if name in ("backward", "item", "numpy"):
                raise AttributeError(needs_dygraph(f"Variable.{name}"))
            return super().__getattr__(name)

    def __neg__(self) -> Variable:
        return self._scaled(-1.0, 0.0)

    def __getitem__(self, index: Any) -> Variable:
        """Takes whole numbers, slices of them, and one `...`."""
        items = list(index) if isinstance(index, tuple) else [index]
        for position, item in enumerate(items):
            if item is Ellipsis:
                items[position : position + 1] = [slice(None)] * (len(self.shape) - len(items) + 1)
                break
        if len(items) > len(self.shape):
            raise IndexError(f"{self.name} has {len(self.shape)} dimensions, but was given {len(items)} indices")
        cuts = [(axis, *self._cut(axis, item)) for axis, item in enumerate(items) if not _is_everything(item)]
        if not cuts:
            return self
        axes, starts, ends, strides = (list(column) for column in zip(*cuts))
        dropped = [axis for axis, item in enumerate(items) if not isinstance(item, slice)]
        attrs = {"axes": axes, "starts": starts, "ends": ends, "decrease_axis": dropped, "infer_flags": [1] * len(axes)}
        if set(strides) == {1}:
            return self._derive("slice", {"Input": self}, **attrs)
        return self._derive("strided_slice", {"Input": self}, strides=strides, **attrs)

    def _cut(self, axis: int, item: Any) -> tuple[int, int, int]:
        beyond = 10**9
        parts = (item.start, item.stop, item.step) if isinstance(item, slice) else (item, 0, 0)
        if item is None or not all(part is None or isinstance(part, numbers.Integral) for part in parts):
            raise NotImplementedError(
                f"indexing {self.name} by {item!r} is not supported by scull; use layers.slice, gather or unsqueeze"
            )
        if not isinstance(item, slice):
            size = self.shape[axis]
            if size >= 0 and not -size <= item < size:
                raise IndexError(f"axis {axis} of {self.name} has the size {size}, so it has no index {item}")
            return item, item + 1 or beyond, 1
        step = 1 if item.step is None else item.step
        start, stop = (0, beyond) if step > 0 else (-1, -beyond)
        return start if item.start is None else item.start, stop if item.stop is None else item.stop, step

    def __iter__(self) -> Any:
        if not self.shape or self.shape[0] < 0:
            raise TypeError(f"the length of {self.name} is not known until it is fed, so it cannot be iterated")
        return (self[i] for i in range(self.shape[0]))


def _is_everything(item: Any) -> bool:
    return isinstance(item, slice) and item.start is None and item.stop is None and item.step is None


class Parameter(Variable):
    """A persistable variable that an optimizer may train."""

    def __init__(
        self,
        block: Block,
        name: str,
        shape: Sequence[int],
        dtype: Any,
        trainable: bool = True,
        learning_rate: Any = 1.0,
        regularizer: Any = None,
    ) -> None:
        super().__init__(block, name=name, shape=shape, dtype=dtype, persistable=True)
        if not self.shape or min(self.shape) < 0:
            raise ValueError(
                f"the parameter {name} would have the shape {self.shape}; declare the sizes that it follows from"
            )
        self.trainable = trainable
        self.optimize_attr = {"learning_rate": learning_rate}
        self.regularizer = regularizer
        self.gradient_clip_attr: Any = None
        self.need_clip = True


def name_of(variable: Variable | str) -> str:
    if isinstance(variable, Variable):
        return variable.name
    if not isinstance(variable, str):
        raise TypeError(f"a variable or its name is needed here, not {type(variable).__name__}")
    return variable


def as_list(value: Any) -> list[Any]:
    """None is no items, and anything but a list, a tuple or a set is one."""
    return [] if value is None else list(value) if isinstance(value, (list, tuple, set)) else [value]
