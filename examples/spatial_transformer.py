"""A recurrent spatial transformer: a GRU steers three glimpses at a picture, and a classifier reads each.

The pictures are made up: three patterns in a row, at a random height. It ends with a profile by op.
"""

from __future__ import annotations

import argparse
from typing import Any

import numpy as np
import scull
from scull import fluid
from scull.fluid import layers
from training import fused, train

BATCH, GLIMPSES, CLASSES, STATE = 32, 3, 4, 64
generator = np.random.default_rng(0)
PATTERNS = np.kron(generator.integers(0, 2, (CLASSES, 3, 3)), np.ones((4, 4)))


def draw() -> dict[str, Any]:
    labels = generator.integers(0, CLASSES, (GLIMPSES, BATCH))
    images = generator.normal(0, 0.1, (BATCH, 1, 40, 40)).astype("float32")
    for image, row, top in zip(images, labels.T, generator.integers(10, 19, BATCH)):
        image[0, top : top + 12, 2:38] += np.hstack(list(PATTERNS[row]))
    return {"image": images, "label": labels.reshape(-1, 1)}


def shared(name: str, **first_values: fluid.initializer.Initializer) -> dict[str, Any]:
    """The parameters of a layer that every glimpse uses."""
    return {
        "param_attr": fluid.ParamAttr(f"{name}.w", first_values.get("weights")),
        "bias_attr": fluid.ParamAttr(f"{name}.b", first_values.get("bias")),
    }


def network(image: fluid.Variable) -> fluid.Variable:
    with fluid.name_scope("locate"):
        features = fluid.nets.simple_img_conv_pool(layers.pool2d(image, 2, pool_stride=2), 16, 3, 2, 2, act="relu")
        gates = layers.fc(features, 3 * STATE)
    state = layers.zeros([BATCH, STATE], "float32")
    wide_view = fluid.initializer.NumpyArrayInitializer([0.8, 0, 0, 0, 0.6, 0])
    scores = []
    for _ in range(GLIMPSES):
        with fluid.name_scope("glimpse"):
            state = layers.gru_unit(gates, state, 3 * STATE, **shared("gru"))[0]
            theta = layers.fc(state, 6, **shared("theta", weights=fluid.initializer.Normal(0, 0.01), bias=wide_view))
            x = layers.grid_sampler(image, layers.affine_grid(layers.reshape(theta, [-1, 2, 3]), [BATCH, 1, 16, 16]))
        with fluid.name_scope("classify"):
            x = fluid.nets.simple_img_conv_pool(x, 16, 3, 2, 2, act="relu", **shared("conv"))
            scores.append(layers.fc(layers.fc(x, 64, act="relu", **shared("hidden")), CLASSES, **shared("scores")))
    return layers.concat(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    steps = parser.parse_args().steps

    fluid.default_startup_program().random_seed = 1
    scores = network(fluid.data("image", [BATCH, 1, 40, 40]))
    label = fluid.data("label", [GLIMPSES * BATCH, 1], "int64")
    loss = layers.mean(layers.softmax_with_cross_entropy(scores, label))
    fluid.optimizer.Adam(0.001, grad_clip=fluid.clip.GradientClipByGlobalNorm(5)).minimize(loss)
    fluid.Executor().run(fluid.default_startup_program())

    with scull.profile() as profile:
        losses = train(fused(fluid.default_main_program()), loss, (draw() for _ in range(steps)), steps, "training")
    print(profile.text("ops"))
    print(f"The loss went from {losses[0]:.3f} to {np.mean(losses[-10:]):.3f}.")


if __name__ == "__main__":
    main()
