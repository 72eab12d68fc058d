"""Times the user's steps, whether or not they are recorded."""

from __future__ import annotations

import math
import time

# The first steps pay for one-off costs, so the summary leaves them out.
_WARM_UP_STEPS = 10


class _Totals:
    def __init__(self) -> None:
        self.steps = self.samples = 0
        self.seconds = self.longest = 0.0
        self.shortest = math.inf

    def add(self, seconds: float, samples: int) -> None:
        self.steps += 1
        self.samples += samples
        self.seconds += seconds
        self.shortest, self.longest = min(self.shortest, seconds), max(self.longest, seconds)


class StepTimer:
    def __init__(self) -> None:
        self._recent, self._steady = _Totals(), _Totals()
        self._steps = 0
        self._counts_samples = True
        self.begin_step()

    def begin_step(self) -> None:
        self._began = time.perf_counter()

    def end_step(self, samples: int | None) -> None:
        seconds = time.perf_counter() - self._began
        self._steps += 1
        self._counts_samples &= samples is not None
        self._recent.add(seconds, samples or 0)
        if self._steps > _WARM_UP_STEPS:
            self._steady.add(seconds, samples or 0)

    def _rate(self, totals: _Totals, unit: str) -> str:
        count = totals.samples if self._counts_samples else totals.steps
        return f"{count / totals.seconds:.3f} {unit if self._counts_samples else 'steps'}/s"

    def take_recent(self, unit: str) -> str:
        """In Paddle's words, which people's log parsers look for."""
        recent, self._recent = self._recent, _Totals()
        if recent.steps == 0:
            return ""
        return f" batch_cost: {recent.seconds / recent.steps:.5f} s ips: {self._rate(recent, unit)}"

    def summary(self) -> str:
        steady = self._steady
        if steady.steps == 0:
            return ""
        return (
            f"Perf Summary, of the {steady.steps} steps after the first {_WARM_UP_STEPS}\n"
            f"  batch_cost: avg {steady.seconds / steady.steps:.5f} s, max {steady.longest:.5f} s, "
            f"min {steady.shortest:.5f} s\n"
            f"  ips: {self._rate(steady, 'samples')}\n"
        )
