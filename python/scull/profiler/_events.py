"""Ranges that the user begins and ends, in any order."""

from __future__ import annotations

import contextlib
import enum
import threading

from .._profile import record
from .._unsupported import MissingNames

TracerEventType = enum.Enum(
    "TracerEventType",
    "Operator Dataloader ProfileStep CudaRuntime Kernel Memcpy Memset UserDefined OperatorInner Forward Backward "
    "Optimization Communication PythonOp PythonUserDefined",
    start=0,
)


class _Open(threading.local):
    def __init__(self) -> None:
        self.events: list[RecordEvent] = []


_open = _Open()


class RecordEvent(contextlib.ContextDecorator, MissingNames):
    """A range in the profile: a `with` block, a decorator, or all from `begin` to `end` on one thread."""

    def __init__(self, name: str, event_type: TracerEventType = TracerEventType.PythonUserDefined) -> None:
        self.name, self.event_type = name, event_type
        self._range = record(name)

    def begin(self) -> None:
        _open.events.append(self)
        self._range.__enter__()

    def end(self) -> None:
        """Ranges must nest, so any that began after this one and are still open are split here."""
        events = _open.events
        later: list[RecordEvent] = []
        while self in events:
            event = events.pop()
            event._range.__exit__()
            if event is self:
                break
            later.append(event)
        for event in reversed(later):
            event.begin()

    def __enter__(self) -> RecordEvent:
        self.begin()
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()
