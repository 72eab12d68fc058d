"""Trains a small convolutional network on Fashion-MNIST, saves it, and tests the saved model.

The data is Zalando Research's (Xiao, Rasul and Vollgraf, 2017). On Debian: apt-get install dataset-fashion-mnist
"""

from __future__ import annotations

import argparse
import gzip
from pathlib import Path
from typing import Any

import numpy as np
import scull
from numpy.typing import NDArray
from scull import fluid
from scull.fluid import layers
from training import fused, train

BATCH = 64


def read(folder: Path, part: str) -> tuple[NDArray[Any], NDArray[Any]]:
    def values(name: str, header_bytes: int) -> NDArray[np.uint8]:
        return np.frombuffer(
            gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes()), "uint8", offset=header_bytes
        )

    images = values("images-idx3", 16).reshape(-1, 1, 28, 28).astype("float32") / 255
    return images, values("labels-idx1", 8).astype("int64")[:, None]


def network(x: fluid.Variable) -> fluid.Variable:
    for channels in (16, 32):
        with fluid.name_scope("block"):
            x = layers.batch_norm(layers.conv2d(x, channels, 3, padding=1, bias_attr=False), act="relu")
            x = layers.pool2d(x, 2, pool_stride=2)
    with fluid.name_scope("head"):
        return layers.fc(layers.fc(x, 128, act="relu"), 10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--out", default="fashion_model", help="the folder for the trained model")
    options = parser.parse_args()
    if not options.data.is_dir():
        parser.error(f"{options.data} is missing; install dataset-fashion-mnist, or name its folder with --data")
    images, labels = read(options.data, "train")
    steps = len(images) // BATCH

    fluid.default_startup_program().random_seed = 1
    scores = network(fluid.data("image", [None, 1, 28, 28]))
    loss = layers.mean(layers.softmax_with_cross_entropy(scores, fluid.data("label", [None, 1], "int64")))
    fluid.optimizer.Adam(layers.cosine_decay(0.002, 1, options.epochs * steps)).minimize(loss)
    executor = fluid.Executor()
    executor.run(fluid.default_startup_program())

    program, generator = fused(fluid.default_main_program()), np.random.default_rng(0)
    for epoch in range(options.epochs):
        batches = generator.permutation(len(images))[: steps * BATCH].reshape(steps, BATCH)
        feeds = ({"image": images[rows], "label": labels[rows]} for rows in batches)
        train(program, loss, feeds, steps, f"epoch {epoch + 1}")
    fluid.io.save_inference_model(options.out, ["image"], [scores], executor)

    model = scull.load(options.out)
    images, labels = read(options.data, "t10k")
    guesses = np.concatenate([model(image=batch).argmax(axis=1) for batch in np.split(images, 100)])
    print(f"Test accuracy: {(guesses == labels[:, 0]).mean():.2%}")


if __name__ == "__main__":
    main()
