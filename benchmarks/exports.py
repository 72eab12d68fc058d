"""Exports a model on seeded weights, with a feed and Paddle's answer, and converts it to ONNX. It needs paddle2onnx.

usage: python -m benchmarks.exports FOLDER
The folder's name is the model's.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle.static import InputSpec
from paddle.vision import models

from benchmarks.architectures import Encoder, VisionTransformer, Yolo, convnext_tiny

zoo = import_module("tests.zoo.exported")


def from_paddlex(task: str, name: str) -> Any:
    paddlex = import_module("tests.zoo.paddlex_models")
    sys.path.append(str(paddlex.PADDLEX.parent))
    return paddlex.Text(paddlex.build(task, name))


PICTURE = (1, 3, 224, 224)
MODELS: dict[str, tuple[Callable[[], Any], tuple[int, ...]]] = {
    "pp_ocrv6_small_det": (partial(from_paddlex, "text_detection", "PPOCRV6SmallDet"), (1, 3, 960, 736)),
    "pp_ocrv6_small_rec": (partial(from_paddlex, "text_recognition", "PPOCRV6SmallRec"), (6, 3, 48, 320)),
    "encoder_768_x16": (partial(Encoder, 768, 6), (1, 16)),
    "encoder_768_x128": (partial(Encoder, 768, 6), (1, 128)),
    "encoder_768_x512": (partial(Encoder, 768, 6), (1, 512)),
    "encoder_384_8x64": (partial(Encoder, 384, 6), (8, 64)),
    "vit_small": (VisionTransformer, PICTURE),
    "yolov8n": (Yolo, (1, 3, 640, 640)),
    "convnext_tiny": (convnext_tiny, PICTURE),
    "shufflenet_v2": (models.shufflenet_v2_x1_0, PICTURE),
    "densenet121": (models.densenet121, PICTURE),
    "resnext50": (models.resnext50_32x4d, PICTURE),
}


def draw_input(shape: tuple[int, ...], rng: Any) -> Any:
    if len(shape) == 2:
        return rng.integers(1, 8000, shape)
    return np.ascontiguousarray(zoo.pictures(3, max(shape), shape[0], rng)[:, :, : shape[2], : shape[3]])


def export(folder: Path) -> None:
    make, shape = MODELS[folder.name]
    rng = np.random.default_rng(0)
    model, feed = make(), draw_input(shape, rng)
    zoo.draw_weights(model, rng)
    zoo.set_statistics(model, draw_input((4, *shape[1:]), rng))
    model.eval()
    np.savez(folder / "expect.npz", model(paddle.to_tensor(feed)).numpy())
    np.savez(folder / "feed.npz", x=feed)
    declared = [None, *shape[1:]] if shape == PICTURE else [None, 3, None, None] if len(shape) == 4 else [None, None]
    static = paddle.jit.to_static(model, [InputSpec(declared, feed.dtype, "x")], full_graph=True)
    paddle.jit.save(static, str(folder / "inference"))


def convert_to_onnx(folder: Path) -> None:
    files = [f"--model_dir={folder}", "--model_filename=inference.json", "--params_filename=inference.pdiparams"]
    options = ["--opset_version=17", "--optimize_tool=None", f"--save_file={folder}.onnx"]
    subprocess.run([str(Path(sys.executable).with_name("paddle2onnx")), *files, *options], check=True)


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        # Importing PaddleX would otherwise ask its model hubs whether they answer, and make a cache in the home folder.
        os.environ.update(PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK="True", PADDLE_PDX_CACHE_HOME=scratch)
        export(folder)
    convert_to_onnx(folder)


if __name__ == "__main__":
    main()
