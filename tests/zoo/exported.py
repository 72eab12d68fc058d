"""Exports the architectures with the Paddle that runs this, on seeded weights.

usage: python -m tests.zoo.exported FOLDER
"""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import Any, Callable

import numpy as np
import paddle
from paddle import nn
from paddle.static import InputSpec
from paddle.vision import models

from ..differential.draw import Array
from .predictor import record_answers


class Encoder(nn.Layer):  # type: ignore[misc]
    """Tokens with the id 0 are padding."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(50, 32, padding_idx=0), nn.Embedding(20, 32)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64, activation="gelu"), 2)
        self.head = nn.Linear(32, 5)

    def forward(self, ids: Any) -> Any:
        mask = (ids == 0).astype("float32").unsqueeze([1, 2]) * -1e4
        hidden = self.encoder(self.words(ids) + self.places(paddle.arange(paddle.shape(ids)[1])), mask)
        return paddle.tanh(self.head(hidden[:, 0])), hidden


class Bidirectional(nn.Layer):  # type: ignore[misc]
    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.words, self.head = nn.Embedding(50, 12), nn.Linear(32, 5)
        self.recurrence = kind(12, 16, num_layers=2, direction="bidirect")

    def forward(self, ids: Any) -> Any:
        lengths = (ids != 0).astype("int64").sum(axis=1)
        return self.head(self.recurrence(self.words(ids), sequence_length=lengths)[0])


class CondAndWhileLoop(nn.Layer):  # type: ignore[misc]
    """The number of turns depends on the data, and the turns take the two branches alternately."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.even, self.odd = nn.Embedding(50, 8), nn.Linear(8, 8), nn.Linear(8, 8)

    def forward(self, ids: Any) -> Any:
        turns = (ids[1] != 0).astype("int64").sum()

        def turn(index: Any, state: Any) -> list[Any]:
            change = paddle.static.nn.cond(
                index % 2 == 0, lambda: paddle.tanh(self.even(state)), lambda: nn.functional.sigmoid(self.odd(state))
            )
            return [index + 1, 0.8 * state + change]

        start = [paddle.zeros([], "int64"), self.words(ids)]
        return paddle.static.nn.while_loop(lambda index, _: index < turns, turn, start)[1]


class GreedyDecoder(nn.Layer):  # type: ignore[misc]
    """Python's own loop and list, which Paddle turns into a while op and a tensor array."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.cell, self.head = nn.Embedding(50, 8), nn.GRUCell(8, 8), nn.Linear(8, 50)

    def forward(self, ids: Any) -> Any:
        state, word, scores = self.words(ids).mean(axis=1), ids[:, 0], []
        for _ in range(paddle.shape(ids)[1]):
            state = self.cell(self.words(word), state)[1]
            score = self.head(state)
            word = score.argmax(axis=1)
            scores.append(score)
        return paddle.stack(scores, axis=1)


def pictures(channels: int, size: int, count: int, rng: Any) -> Array:
    """Noise on a coarser pattern, each picture with a colour of its own."""
    coarse = rng.normal(size=(count, channels, 4, 4)).repeat(size // 4, 2).repeat(size // 4, 3)
    return np.asarray(coarse + rng.normal(size=coarse.shape) / 2 + rng.normal(size=(count, channels, 1, 1)), "float32")


def sentences(count: int, rng: Any) -> Array:
    ids = np.asarray(rng.integers(1, 50, (count, 9)), "int64")
    ids[1, 6:] = 0
    return ids


def vision(name: str, size: int = 64, **options: Any) -> tuple[Callable[[], Any], Callable[[int, Any], Array]]:
    return partial(getattr(models, name), num_classes=10, **options), partial(pictures, 3, size)


ARCHITECTURES: dict[str, tuple[Callable[[], Any], Callable[[int, Any], Array]]] = {
    "alexnet": vision("alexnet", 224),
    "densenet121": vision("densenet121"),
    "googlenet": vision("googlenet", 224),
    "inception_v3": vision("inception_v3", 108),
    "lenet": (models.LeNet, partial(pictures, 1, 28)),
    "mobilenet_v1": vision("mobilenet_v1", scale=0.5),
    "mobilenet_v2": vision("mobilenet_v2", scale=0.5),
    "mobilenet_v3_large": vision("mobilenet_v3_large"),
    "mobilenet_v3_small": vision("mobilenet_v3_small"),
    "resnet18": vision("resnet18"),
    "resnext50_32x4d": vision("resnext50_32x4d"),
    "shufflenet_v2_swish": vision("shufflenet_v2_swish"),
    "shufflenet_v2_x0_25": vision("shufflenet_v2_x0_25"),
    "squeezenet1_1": vision("squeezenet1_1"),
    "vgg11": vision("vgg11"),
    "wide_resnet50_2": vision("wide_resnet50_2"),
    "transformer_encoder": (Encoder, sentences),
    "bidirectional_gru": (partial(Bidirectional, nn.GRU), sentences),
    "bidirectional_lstm": (partial(Bidirectional, nn.LSTM), sentences),
    "bidirectional_rnn": (partial(Bidirectional, nn.SimpleRNN), sentences),
    "cond_and_while_loop": (CondAndWhileLoop, sentences),
    "greedy_decoder": (GreedyDecoder, sentences),
}


def draw_weights(model: Any, rng: Any) -> None:
    """Paddle's own initial weights let the signal die out. These keep its size, as trained ones do."""
    for layer in model.sublayers():
        is_norm = "Norm" in type(layer).__name__
        for name, weight in layer.named_parameters(include_sublayers=False):
            noise = rng.standard_normal(weight.shape, "float32")
            if noise.ndim == 1:
                noise = 0.1 * noise + (is_norm and name in ("weight", "_variance"))
            elif noise.ndim == 4:
                noise *= (2 / noise[0].size) ** 0.5
            elif not isinstance(layer, nn.Embedding):
                noise *= len(noise) ** -0.5
            weight.set_value(noise)


def set_statistics(model: Any, sample: Array) -> None:
    """One step in training mode sets the running statistics to the sample's."""
    norms = [layer for layer in model.sublayers() if hasattr(layer, "_momentum")]
    if norms:
        for norm in norms:
            norm._momentum = 0.0
        with paddle.no_grad():
            model(paddle.to_tensor(sample))


def export(name: str, folder: Path) -> None:
    make, draw_input = ARCHITECTURES[name]
    rng = np.random.default_rng(0)
    paddle.seed(0)
    model, sample = make(), draw_input(8, rng)
    draw_weights(model, rng)
    set_statistics(model, sample)
    model.eval()
    spec = InputSpec([None, *sample.shape[1:]] if sample.ndim == 4 else [None, None], sample.dtype, "x")
    paddle.jit.save(paddle.jit.to_static(model, [spec], full_graph=True), str(folder / "inference"))
    suffix = "pdmodel" if paddle.__version__.startswith("2.") else "json"
    record_answers(folder / f"inference.{suffix}", [sample[:2]])


def main() -> None:
    for name in ARCHITECTURES:
        folder = Path(sys.argv[1]) / name
        if not (folder / "expect.npz").exists():
            print(f"Exporting {name} with Paddle {paddle.__version__}", file=sys.stderr)
            export(name, folder)


if __name__ == "__main__":
    main()
