"""Paddle 2 and 3's profiler interface: `from scull import profiler` stands in for `from paddle import profiler`."""

from .._unsupported import missing_names
from ._events import RecordEvent, TracerEventType
from ._profiler import (
    Profiler,
    ProfilerTarget,
    SortedKeys,
    SummaryView,
    export_chrome_tracing,
    export_protobuf,
    load_profiler_result,
)
from ._scheduler import ProfilerState, make_scheduler

__all__ = [
    "Profiler",
    "ProfilerState",
    "ProfilerTarget",
    "RecordEvent",
    "SortedKeys",
    "SummaryView",
    "TracerEventType",
    "export_chrome_tracing",
    "export_protobuf",
    "load_profiler_result",
    "make_scheduler",
]

__getattr__ = missing_names(__name__)
