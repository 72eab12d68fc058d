"""Starts and stops scull's recording as a scheduler says, and hands on each cycle's profile."""

from __future__ import annotations

import enum
import os
import sys
import warnings
from typing import Callable, Iterable, Sequence

from .. import _core
from .._profile import Profile, stop_recording
from .._unsupported import MissingNames, refuse
from ._events import RecordEvent
from ._scheduler import ProfilerState, Scheduler, as_scheduler
from ._timer import StepTimer

ProfilerTarget = enum.Enum("ProfilerTarget", "CPU GPU XPU CUSTOM_DEVICE", start=0)
SortedKeys = enum.Enum("SortedKeys", "CPUTotal CPUAvg CPUMax CPUMin GPUTotal GPUAvg GPUMax GPUMin", start=0)
SummaryView = enum.Enum(
    "SummaryView",
    "DeviceView OverView ModelView DistributedView KernelView OperatorView MemoryView MemoryManipulationView UDFView",
    start=0,
)

_RECORDING = (ProfilerState.RECORD, ProfilerState.RECORD_AND_RETURN)

# scull's nearest to each of Paddle's. A view that is not here is part of the summary.
_SORT_KEYS = {"CPUTotal": "cpu", "GPUTotal": "gpu", "Avg": "ave", "Max": "max", "Min": "min"}
_VIEWS = {
    SummaryView.KernelView: "gpu",
    SummaryView.MemoryManipulationView: "gpu",
    SummaryView.OperatorView: "events",
    SummaryView.UDFView: "events",
    SummaryView.MemoryView: "memory",
}


class Profiler(MissingNames):
    """Records from `start` to `stop`, or in a `with` block. Call `step` at the end of each step of your own.

    Shapes, memory and FLOPs are always recorded, so the switches for them change nothing.
    """

    def __init__(
        self,
        *,
        targets: Iterable[ProfilerTarget] | None = None,
        scheduler: Scheduler | Sequence[int] | None = None,
        on_trace_ready: Callable[[Profiler], None] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        timer_only: bool = False,
        emit_nvtx: bool = False,
        custom_device_types: Sequence[str] = (),
        with_flops: bool = False,
    ) -> None:
        refuse("Profiler", emit_nvtx=emit_nvtx, custom_device_types=custom_device_types or None)
        self._state = "All" if targets is None or ProfilerTarget.GPU in list(targets) else "CPU"
        self.scheduler = as_scheduler(scheduler)
        self.on_trace_ready = on_trace_ready or _exporter("./profiler_log/", None, "json")
        self.timer_only = timer_only
        self.step_num = 0
        self.current_state = ProfilerState.CLOSED
        self.profiler_result: Profile | None = None
        self._timer: StepTimer | None = None  # From start to stop.
        self._step_event: RecordEvent | None = None
        self._is_recording = False

    def start(self) -> None:
        if self._timer is None:
            self._begin_step()
            self._timer = StepTimer()

    def step(self, num_samples: int | None = None) -> None:
        """Ends a step and begins the next. At the end of a cycle it calls `on_trace_ready`."""
        if self._timer is None:
            return
        self._timer.end_step(num_samples)
        ends_cycle = self.current_state == ProfilerState.RECORD_AND_RETURN
        self._end_step(ends_cycle or self.scheduler(self.step_num + 1) not in _RECORDING)
        self.step_num += 1
        self._begin_step()
        self._timer.begin_step()

    def stop(self) -> None:
        timer, self._timer = self._timer, None
        if timer is not None:
            sys.stdout.write(timer.summary())
            self._end_step(ends_cycle=True)
            self.current_state = ProfilerState.CLOSED

    def _begin_step(self) -> None:
        self.current_state = ProfilerState.CLOSED if self.timer_only else self.scheduler(self.step_num)
        if self.current_state not in _RECORDING:
            return
        if not self._is_recording and not _core.start_profiler(self._state, "OpDetail", b"", (0, 0, 0), None, 0):
            raise RuntimeError("the profiler is running already; stop that one first, or use RecordEvent for a part")
        self._is_recording = True
        self._step_event = RecordEvent(f"ProfileStep#{self.step_num}")
        self._step_event.begin()

    def _end_step(self, ends_cycle: bool) -> None:
        if self._step_event is not None:
            self._step_event.end()
            self._step_event = None
        if ends_cycle and self._is_recording:
            self._is_recording = False
            self.profiler_result = stop_recording("total", "")
            if self.profiler_result is not None:
                self.on_trace_ready(self)

    def __enter__(self) -> Profiler:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def step_info(self, unit: str | None = None) -> str:
        """The mean time and rate of the steps since the last call."""
        return "" if self._timer is None else self._timer.take_recent(unit or "samples")

    def _last_cycle(self) -> Profile | None:
        if self.profiler_result is None and not self.timer_only:
            warnings.warn("no cycle has been recorded yet; call stop first, or check the scheduler", stacklevel=3)
        return self.profiler_result

    def export(self, path: str | os.PathLike[str] = "", format: str = "json") -> None:
        """Writes the last cycle: as a Chrome trace, or for "pb" as a timeline for `scull report`."""
        if format not in ("json", "pb"):
            raise ValueError(f"the format is {format!r}; use json or pb")
        if (result := self._last_cycle()) is None:
            return
        if format == "pb":
            result.save(path)
        else:
            _core.export_chrome_trace(result._file(), os.fsencode(_worker_name()), os.fsencode(path))

    def summary(
        self,
        sorted_by: SortedKeys = SortedKeys.CPUTotal,
        op_detail: bool = True,
        thread_sep: bool = False,
        time_unit: str = "ms",
        views: SummaryView | Sequence[SummaryView] | None = None,
    ) -> None:
        """Prints scull's report of the last cycle. Its layout is scull's own, whatever the middle three say."""
        if (result := self._last_cycle()) is None:
            return
        chosen = [views] if isinstance(views, SummaryView) else views or [SummaryView.OverView, SummaryView.UDFView]
        key = next(key for ending, key in _SORT_KEYS.items() if sorted_by.name.endswith(ending))
        analysis = _core.Analysis(result._file(), key)
        for view in dict.fromkeys(_VIEWS.get(view, "summary") for view in chosen):
            sys.stdout.write(analysis.text(view))


def _worker_name() -> str:
    return f"host_{os.uname().nodename}pid_{os.getpid()}"


def _exporter(folder: str | os.PathLike[str], worker: str | None, format: str) -> Callable[[Profiler], None]:
    def export(profiler: Profiler) -> None:
        from datetime import datetime

        name = f"{worker or _worker_name()}_time_{datetime.now():%Y_%m_%d_%H_%M_%S_%f}.paddle_trace.{format}"
        profiler.export(os.path.join(folder, name), format)

    return export


def export_chrome_tracing(
    dir_name: str | os.PathLike[str], worker_name: str | None = None
) -> Callable[[Profiler], None]:
    """An `on_trace_ready` that writes each cycle to a file of its own in that folder, which is made now."""
    os.makedirs(dir_name, exist_ok=True)
    return _exporter(dir_name, worker_name, "json")


def export_protobuf(dir_name: str | os.PathLike[str], worker_name: str | None = None) -> Callable[[Profiler], None]:
    """The same with timelines, which `scull report` and `load_profiler_result` read."""
    os.makedirs(dir_name, exist_ok=True)
    return _exporter(dir_name, worker_name, "pb")


def load_profiler_result(filename: str | os.PathLike[str]) -> Profile:
    """Reads any profile that `scull report` does."""
    result = Profile()
    result._take(os.open(filename, os.O_RDONLY), "")
    result._analysed()  # So that a bad file fails here.
    return result
