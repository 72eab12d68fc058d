"""Finds a bottleneck with `scull report`, fixes it, and checks the fix with `scull diff`.

A click model has a large table, of which each batch touches few rows. As first written, every step updates them all.
"""

from __future__ import annotations

import argparse
import subprocess

import numpy as np
import scull
from scull import fluid
from scull.fluid import layers

ROWS = 200_000


def record(path: str, steps: int, is_fixed: bool) -> None:
    main, startup = fluid.Program(), fluid.Program()
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        vectors = fluid.embedding(fluid.data("ids", [None, 8], "int64"), [ROWS, 16], is_sparse=is_fixed)
        score = layers.fc(layers.fc(vectors, 64, act="relu"), 1)
        loss = layers.mean(layers.sigmoid_cross_entropy_with_logits(score, fluid.data("click", [None, 1])))
        fluid.optimizer.Adam(lazy_mode=is_fixed).minimize(loss)
    executor = fluid.Executor()
    with fluid.scope_guard(fluid.Scope()):
        executor.run(startup)
        batches = np.random.default_rng(0).integers(0, ROWS, (steps, 128, 8))
        feeds = [{"ids": ids, "click": (ids[:, :1] % 2).astype("float32")} for ids in batches]
        with scull.profile(path):
            for feed in feeds:
                executor.run(main, feed, [loss])


def run(*arguments: str) -> None:
    print("$ scull", *arguments, flush=True)
    subprocess.run(["scull", *arguments], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    steps = parser.parse_args().steps

    record("profile/before", steps, is_fixed=False)
    run("report", "profile/before")
    print("The table's update dominates. Now with is_sparse=True and lazy_mode=True:\n")
    record("profile/after", steps, is_fixed=True)
    run("diff", "profile/before", "profile/after")


if __name__ == "__main__":
    main()
