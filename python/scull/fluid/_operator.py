"""The ops of a program."""

from __future__ import annotations

import enum
import os
import sys
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._unsupported import MissingNames

if TYPE_CHECKING:
    from .._core import OpData
    from ._program import Block

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


_PLAIN = {"use_mkldnn": False, "use_cudnn": False}
_ANY_LAYOUT = {**_PLAIN, "data_format": "AnyLayout"}
# Paddle 1.8 fills in missing attributes for forward ops only, and its gradient ops fail without these.
DEFAULT_ATTRIBUTES: dict[str, dict[str, Any]] = {
    **dict.fromkeys(["batch_norm", "conv2d", "conv2d_transpose", "depthwise_conv2d"], _PLAIN),
    **dict.fromkeys(["sequence_softmax", "transpose2"], _ANY_LAYOUT),
    **{f"elementwise_{name}": {**_PLAIN, "axis": -1} for name in ("add", "sub", "mul", "div", "max", "min", "pow")},
    **{f"reduce_{name}": {"in_dtype": -1} for name in ("sum", "mean", "max", "min")},
    **{f"{name}_interp": {"out_h": -1, "out_w": -1, "scale": 0.0} for name in ("bilinear", "nearest", "bicubic")},
    "depthwise_conv2d_transpose": _PLAIN,
    "gelu": {"approximate": False},
    "lookup_table": {"grad_inplace": False},
    "matmul": {"head_number": 1},
    "max_pool2d_with_index": {"global_pooling": False, "strides": [1, 1], "paddings": [0, 0]},
    "pool2d": {
        **_PLAIN,
        **{"adaptive": False, "exclusive": True, "global_pooling": False, "strides": [1, 1], "paddings": [0, 0]},
        **{"padding_algorithm": "EXPLICIT", "data_format": "NCHW"},
    },
    "selu": {"alpha": 1.6732632423543772, "scale": 1.0507009873554805},
    "sequence_conv": {"paddingTrainable": False},
    "slice": {"decrease_axis": []},
    "softmax": {**_ANY_LAYOUT, "axis": -1},
    "strided_slice": {"decrease_axis": []},
}


class Role(enum.IntFlag):
    """Values of the attribute op_role."""

    FORWARD = 0
    BACKWARD = 1
    OPTIMIZE = 2
    SCHEDULE = 16
    LOSS = 256


class Long(int):
    """An attribute that Paddle wants in 64 bits, however small it is."""

    is_long = True


def callers_line() -> str:
    """The innermost line outside this package, as a traceback would begin it.

    It is saved with the model, so it leaves out the script's folder.
    """
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    if frame is None:
        return ""
    line = f'  File "{os.path.basename(frame.f_code.co_filename)}", line {frame.f_lineno}, in {frame.f_code.co_name}\n'
    return line.encode(errors="backslashreplace").decode()


def plain(value: Any) -> Any:
    """An attribute in Python's own types. Arrays stay, since they may be large."""
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value.value if isinstance(value, enum.Enum) else value


class Operator(MissingNames):
    """One op: its type, the names of its variables by slot, and its attributes."""

    def __init__(self, block: Block, data: OpData) -> None:
        self.block = block
        # Those of a loaded program stay serialized, which keeps their exact types.
        self.type, self._inputs, self._outputs, self._attrs = data
        self._is_foreseeable = False  # Whether its outputs follow from constants and shapes alone.
        self._is_as_loaded = False

    def _data(self) -> OpData:
        return self.type, self._inputs, self._outputs, self._attrs

    @property
    def input_names(self) -> list[str]:
        return sorted(self._inputs)

    @property
    def output_names(self) -> list[str]:
        return sorted(self._outputs)

    @property
    def attr_names(self) -> list[str]:
        return list(self._attrs)

    @property
    def input_arg_names(self) -> list[str]:
        return [name for slot in self.input_names for name in self._inputs[slot]]

    @property
    def output_arg_names(self) -> list[str]:
        return [name for slot in self.output_names for name in self._outputs[slot]]

    def input(self, name: str) -> list[str]:
        return list(self._inputs.get(name, ()))

    def output(self, name: str) -> list[str]:
        return list(self._outputs.get(name, ()))

    def has_attr(self, name: str) -> bool:
        return name in self._attrs

    def attr(self, name: str) -> Any:
        if name not in self._attrs:
            raise KeyError(f"the op {self.type} has no attribute {name!r}; it has {', '.join(self._attrs)}")
        value = self._attrs[name]
        return _core.decode_attribute(value) if isinstance(value, bytes) else value

    def all_attrs(self) -> dict[str, Any]:
        return {name: self.attr(name) for name in self._attrs}

    def _set_attr(self, name: str, val: Any) -> None:
        self._is_as_loaded &= name == "op_role" or (self.has_attr(name) and np.array_equal(self.attr(name), val))
        self._attrs[name] = plain(val)
        self.block.program._revision += 1

    @property
    def _role(self) -> int:
        return int(self.attr("op_role")) if self.has_attr("op_role") else 0

    def to_string(self, throw_on_error: bool = True) -> str:
        return f"{self._outputs} = {self.type}({self._inputs})"

    def __repr__(self) -> str:
        return self.to_string()
