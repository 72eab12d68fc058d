"""Exports PaddleX's current models from the source in its wheel, on seeded weights.

usage: python -m tests.zoo.paddlex_models FOLDER
"""

from __future__ import annotations

import os
import sys
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Callable
from unittest import mock

import numpy as np
import paddle
from paddle.static import InputSpec

from ..differential.draw import Array
from .exported import draw_weights, pictures, set_statistics
from .folders import DETECTIONS, PADDLEX
from .paddlex_graphs import Formula, Layout, Table, Text, transpose_leading_axes
from .predictor import record_answers

Inputs = dict[str, tuple[list[Any], Array]]  # For each name, the declared shape and the feed.


def build(task: str, name: str, **options: Any) -> Any:
    kind = getattr(import_module(f"paddlex.inference.models.{task}.modeling"), name)
    return kind(kind.config_class(**options))


def scale(layer: Any, factor: float) -> None:
    layer.weight.set_value(layer.weight * factor)


def detector(name: str, rng: Any) -> tuple[Any, Inputs]:
    model, sample = Text(build("text_detection", name)), pictures(3, 320, 8, rng)[:, :, :224]
    draw_weights(model, rng)
    set_statistics(model, sample)
    return model, {"x": ([None, 3, None, None], sample[:2])}


def recogniser(name: str, rng: Any) -> tuple[Any, Inputs]:
    model, sample = Text(build("text_recognition", name)), pictures(3, 320, 8, rng)[:, :, 56:104]
    draw_weights(model, rng)
    set_statistics(model, sample)
    return model, {"x": ([None, 3, 48, None], sample[:2])}


def table(rng: Any) -> tuple[Any, Inputs]:
    model, sample = Table(build("table_structure_recognition", "SLANeXt")), pictures(3, 512, 2, rng)
    draw_weights(model, rng)
    cell = model.net.head.structure_attention_cell.rnn
    with paddle.no_grad():  # The last token must outweigh the picture, or it would hardly change the next.
        cell.weight_ih[:, -model.net.config.out_channels :] *= 60
    return model, {"x": ([None, 3, 512, 512], sample)}


def formula(rng: Any) -> tuple[Any, Inputs]:
    """Random weights never end a formula, so it stops after 63 tokens and not 2,559."""
    net = build("formula_recognition", "PPFormulaNet", text_config={"max_position_embeddings": 64})
    model, sample = Formula(net), pictures(3, 512, 2, rng)
    draw_weights(model, rng)
    words = net.model.decoder.embed_tokens
    scale(words, 1 / words.embed_scale)  # Or they would drown the positions.
    return model, {"x": ([None, 3, 512, 512], sample)}


def steady(model: Any) -> None:
    """Makes PP-DocLayoutV3 well-conditioned, as training does. Otherwise rounding alone moves every box."""
    # Activations that are mostly open amplify rounding less.
    for layer in model.sublayers():
        if isinstance(layer, paddle.nn.BatchNorm2D):
            layer.bias.set_value(layer.bias + 1.5)

    # A query reads where the last layer told it to. At full gain, each layer would multiply an error a hundredfold.
    for layer in model.decoder.layers:
        scale(layer.encoder_attn.sampling_offsets, 0.02)
    scale(model.enc_bbox_head.layers[-1], 0.02)

    # With keys at right angles to their queries, the reading order is the same however top-k orders near-ties.
    pointer = model.decoder_global_pointer.dense
    for parameter in (pointer.weight, pointer.bias):
        first, second, _, _ = parameter.split(4, axis=-1)
        parameter.set_value(paddle.concat([first, second, second, -first], axis=-1))


def layout(rng: Any) -> tuple[Any, Inputs]:
    net = build("object_detection", "PPDocLayoutV3", freeze_backbone_batch_norms=False)
    sample = pictures(3, 800, 2, rng)
    draw_weights(net, rng)
    steady(net.model)
    # One prototype is a constant that empties most of each mask. Otherwise each first box would be the whole page.
    prototypes, mix = net.model.encoder.encoder_mask_output.conv, net.model.mask_query_head.layers[-1]
    with paddle.no_grad():
        prototypes.weight[0], prototypes.bias[0], mix.weight[:, 0], mix.bias[0] = 0, 1, 0, -12
    set_statistics(net.model, sample)
    import_module(type(net).__module__).replace_batch_norm(net.model.backbone)  # Frozen once they have statistics.
    return Layout(net), {
        "image": ([None, 3, 800, 800], sample),
        "im_shape": ([None, 2], np.full((2, 2), 800, "float32")),
        "scale_factor": ([None, 2], np.array([[1.25, 1.6], [2, 1]], "float32")),
    }


MODELS: dict[str, Callable[[Any], tuple[Any, Inputs]]] = {
    "pp_ocrv6_small_det": partial(detector, "PPOCRV6SmallDet"),
    "pp_ocrv6_medium_det": partial(detector, "PPOCRV6MediumDet"),
    "pp_ocrv6_tiny_rec": partial(recogniser, "PPOCRV6TinyRec"),
    "pp_ocrv6_small_rec": partial(recogniser, "PPOCRV6SmallRec"),
    "slanext": table,
    "pp_formulanet": formula,
    "pp_doclayout_v3": layout,
}


def export(name: str, folder: Path) -> None:
    paddle.seed(0)
    model, inputs = MODELS[name](np.random.default_rng(0))
    model.eval()
    specs = [InputSpec(shape, "float32", feed) for feed, (shape, _) in inputs.items()]
    with mock.patch.object(paddle.pir.Value, "transpose", transpose_leading_axes):
        paddle.jit.save(paddle.jit.to_static(model, specs, full_graph=True), str(folder / "inference"))
    if isinstance(model, Layout):
        (folder / DETECTIONS).touch()
    record_answers(folder / "inference.json", [np.ascontiguousarray(array) for _, array in inputs.values()])


def main() -> None:
    sys.path.append(str(PADDLEX.parent))  # Last, so that Paddle keeps its own numpy.
    with tempfile.TemporaryDirectory() as scratch:
        # Importing PaddleX would otherwise ask its model hubs whether they answer, and make a cache in the home folder.
        os.environ.update(PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK="True", PADDLE_PDX_CACHE_HOME=scratch)
        for name in sys.argv[2:] or MODELS:
            folder = Path(sys.argv[1]) / name
            if not (folder / "expect.npz").exists():
                print(f"Exporting {name} with Paddle {paddle.__version__}", file=sys.stderr)
                export(name, folder)


if __name__ == "__main__":
    main()
