"""Copies trained weights from Hugging Face into Paddle's own layers, and exports those.

Trained weights have outlying channels, which seeded ones lack. Those try Winograd's algorithm and attention harder.

usage: python -m tests.zoo.pretrained FOLDER
"""

from __future__ import annotations

import json
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import nn
from paddle.static import InputSpec
from paddle.vision import models

from ..differential.draw import Array
from .exported import pictures
from .folders import PADDLEX
from .predictor import record_answers

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
REVIEWS = (
    "the story is warm and funny , and every one of the actors seems to enjoy telling it "
    "as much as we enjoy watching .",
    "a long , loud and empty film that i would not see again .",
)


def download(repository: str, name: str) -> Path:
    return Path(import_module("huggingface_hub").hf_hub_download(repository, name))


def weights_of(repository: str) -> dict[str, Array]:
    """A safetensors file is the length of a JSON index, the index, and the arrays."""
    data = download(repository, "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: np.frombuffer(data, "<f4", int(np.prod(entry["shape"])), start + entry["data_offsets"][0]).reshape(
            entry["shape"]
        )
        for name, entry in json.loads(data[8:start]).items()
        if entry.get("dtype") == "F32"
    }


def fill(model: Any, weights: dict[str, Array], renames: dict[str, str]) -> None:
    linear = {f"{name}.weight" for name, layer in model.named_sublayers() if isinstance(layer, nn.Linear)}
    for name, parameter in model.state_dict().items():
        theirs = name
        for part, their_part in renames.items():
            theirs = theirs.replace(part, their_part)
        parameter.set_value(np.ascontiguousarray(weights[theirs].T if name in linear else weights[theirs]))


def resnet(name: str) -> tuple[Any, Array]:
    """The pictures are large enough for Winograd's algorithm in the last stage too."""
    model = getattr(models, name)()
    fill(model, weights_of(f"timm/{name}.a1_in1k"), {"._mean": ".running_mean", "._variance": ".running_var"})
    return model, pictures(3, 640, 2, np.random.default_rng(0))


class DistilBert(nn.Layer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.words, self.places, self.first = nn.Embedding(30522, 768), nn.Embedding(512, 768), nn.LayerNorm(768, 1e-12)
        layer = nn.TransformerEncoderLayer(768, 12, 3072, activation="gelu", layer_norm_eps=1e-12)
        self.encoder = nn.TransformerEncoder(layer, 6)
        self.pre_classifier, self.classifier = nn.Linear(768, 768), nn.Linear(768, 2)

    def forward(self, ids: Any) -> Any:
        mask = (ids == 0).astype("float32").unsqueeze([1, 2]) * -1e9
        hidden = self.encoder(self.first(self.words(ids) + self.places(paddle.arange(paddle.shape(ids)[1]))), mask)
        return self.classifier(nn.functional.relu(self.pre_classifier(hidden[:, 0]))), hidden


def distilbert() -> tuple[Any, Array]:
    renames = {
        "words": "distilbert.embeddings.word_embeddings",
        "places": "distilbert.embeddings.position_embeddings",
        "first": "distilbert.embeddings.LayerNorm",
        "encoder.layers": "distilbert.transformer.layer",
        "self_attn": "attention",
        "_proj": "_lin",
        "linear": "ffn.lin",
        "norm1": "sa_layer_norm",
        "norm2": "output_layer_norm",
    }
    model = DistilBert()
    fill(model, weights_of(SENTIMENT), renames)
    words = download(SENTIMENT, "vocab.txt").read_text().split("\n")
    ids = np.zeros((len(REVIEWS), 32), "int64")
    for row, review in zip(ids, REVIEWS):
        tokens = [words.index(word) for word in f"[CLS] {review} [SEP]".split()]
        row[: len(tokens)] = tokens
    return model, ids


MODELS = {
    "trained_resnet18": lambda: resnet("resnet18"),
    "trained_resnet50": lambda: resnet("resnet50"),
    "trained_distilbert": distilbert,
}


def main() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    sys.path.append(str(PADDLEX.parent))  # For huggingface_hub. Last, so that Paddle keeps its own numpy.
    for name, make in MODELS.items():
        folder = Path(sys.argv[1]) / name
        if (folder / "expect.npz").exists():
            continue
        print(f"Exporting {name} with Paddle {paddle.__version__}", file=sys.stderr)
        model, feed = make()
        model.eval()
        spec = InputSpec([None, *feed.shape[1:]], feed.dtype, "x")
        paddle.jit.save(paddle.jit.to_static(model, [spec], full_graph=True), str(folder / "inference"))
        record_answers(folder / "inference.json", [feed])


if __name__ == "__main__":
    main()
