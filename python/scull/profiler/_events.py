"""Ranges that the user begins and ends, in any order."""

from __future__ import annotations

import enum

from .._profile import record
from .._unsupported import MissingNames

TracerEventType = enum.Enum(
    "TracerEventType",
    "Operator Dataloader ProfileStep CudaRuntime Kernel Memcpy Memset UserDefined OperatorInner Forward Backward "
    "Optimization Communication PythonOp PythonUserDefined",
    start=0,
)


class RecordEvent(record, MissingNames):
    """A range in the profile: a `with` block, a decorator, or all from `begin` to `end` on one thread."""

    def __init__(self, name: str, event_type: TracerEventType = TracerEventType.PythonUserDefined) -> None:
        super().__init__(name)
        self.name, self.event_type = name, event_type

    def begin(self) -> None:
        self._range.begin()

    def end(self) -> None:
        self._range.end()

    def __enter__(self) -> RecordEvent:  # type: ignore[override]
        self.begin()
        return self
