"""Says which of the user's steps are recorded."""

from __future__ import annotations

import enum
from typing import Callable, Sequence


class ProfilerState(enum.Enum):
    """READY is a warm-up in Paddle. scull needs none, and records nothing then."""

    CLOSED = 0
    READY = 1
    RECORD = 2
    RECORD_AND_RETURN = 3


Scheduler = Callable[[int], ProfilerState]


def make_scheduler(*, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0) -> Scheduler:
    """After `skip_first` steps come `repeat` cycles (0 for no end), each of so many steps in each state."""
    if record <= 0 or min(closed, ready, repeat, skip_first) < 0:
        raise ValueError("make_scheduler needs `record` to be 1 or more, and the other numbers 0 or more")
    period = closed + ready + record

    def state_at(step: int) -> ProfilerState:
        cycle, within = divmod(step - skip_first, period)
        if cycle < 0 or 0 < repeat <= cycle or within < closed:
            return ProfilerState.CLOSED
        if within < closed + ready:
            return ProfilerState.READY
        return ProfilerState.RECORD_AND_RETURN if within == period - 1 else ProfilerState.RECORD

    return state_at


def as_scheduler(given: Scheduler | Sequence[int] | None) -> Scheduler:
    if given is None:
        return lambda step: ProfilerState.RECORD
    if callable(given):
        return given
    if len(given) != 2 or given[1] <= max(given[0], 0):
        raise ValueError(f"the scheduler is {given!r}; give (FIRST, END) with END above FIRST, or use make_scheduler")
    first = max(given[0], 0)
    return make_scheduler(closed=max(first - 1, 0), ready=min(first, 1), record=given[1] - first, repeat=1)
