"""Convolutions over a grid of embedded ids, with a range of its own around making each batch.

The data is made up: the target is the share of ids in each quarter of the vocabulary. It ends with a profile's summary.
"""

from __future__ import annotations

import argparse
from typing import Any

import numpy as np
import scull
from scull import fluid
from scull.fluid import layers
from training import fused, train

BATCH, GRID, VOCABULARY = 32, (20, 80), 6000
generator = np.random.default_rng(0)


@scull.record("draw_batch")
def draw() -> dict[str, Any]:
    shares = generator.dirichlet(np.ones(4), BATCH)
    quarters = np.stack([generator.choice(4, GRID, p=row) for row in shares])
    ids = quarters * (VOCABULARY // 4) + generator.integers(0, VOCABULARY // 4, quarters.shape)
    return {"ids": ids, "target": shares}


def network(ids: fluid.Variable) -> fluid.Variable:
    x = layers.transpose(fluid.embedding(ids, [VOCABULARY, 32]), [0, 3, 1, 2])
    for channels in (16, 16, 8):
        x = layers.conv2d(x, channels, 3, padding=1, act="relu")
    return layers.fc(layers.pool2d(x, pool_type="avg", global_pooling=True), 4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    steps = parser.parse_args().steps

    fluid.default_startup_program().random_seed = 1
    loss = layers.mse_loss(network(fluid.data("ids", [None, *GRID], "int64")), fluid.data("target", [None, 4]))
    fluid.optimizer.Adam(0.005).minimize(loss)
    fluid.Executor().run(fluid.default_startup_program())

    with scull.profile() as profile:
        losses = train(fused(fluid.default_main_program()), loss, (draw() for _ in range(steps)), steps, "training")
    print(profile.text())
    print(f"The loss went from {losses[0]:.3f} to {np.mean(losses[-10:]):.3f}.")


if __name__ == "__main__":
    main()
