"""What the training examples share."""

from __future__ import annotations

import sys
import time
from typing import Any, Iterable

from scull import fluid


def fused(program: fluid.Program) -> fluid.CompiledProgram:
    """With all of scull's passes, where a plain program runs op by op."""
    return fluid.CompiledProgram(program, fluid.BuildStrategy(enable_auto_fusion=True))


def train(
    program: fluid.CompiledProgram, loss: fluid.Variable, feeds: Iterable[dict[str, Any]], steps: int, title: str
) -> list[float]:
    """Returns each step's loss, and shows a progress bar: in place on a terminal, and only when done elsewhere."""
    executor = fluid.Executor()
    losses: list[float] = []
    start = shown = time.monotonic()
    for feed in feeds:
        losses.append(executor.run(program, feed, [loss])[0].item())
        now, is_done = time.monotonic(), len(losses) == steps
        if is_done or (now - shown > 0.1 and sys.stderr.isatty()):
            shown, recent = now, losses[-20:]
            bar = f"{title} [{'#' * (30 * len(losses) // steps):<30}] {len(losses)}/{steps}"
            figures = f"loss {sum(recent) / len(recent):.4f}  {len(losses) / (now - start):.0f} steps/s "
            print(bar, figures, sep="  ", end="\n" if is_done else "\r", file=sys.stderr)
    return losses
