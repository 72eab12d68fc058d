"""Teaches a PaddleOCR recogniser a font that it reads badly, and saves a model that PaddleOCR loads. It needs Pillow.

usage: fine_tune_recogniser.py MODEL_FOLDER KEYS.txt FONT.ttf OUT_FOLDER
KEYS.txt is the model's dictionary, with a character on each line.
"""

from __future__ import annotations

import argparse
import difflib
import itertools
import random
import shutil
import string
from pathlib import Path
from typing import Any

import numpy as np
import scull
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scull import static

HEIGHT, WIDTH, LONGEST = 48, 160, 7
FAMILIAR_FONT = "DejaVuSans.ttf"


def draw(text: str, font: str, rng: random.Random) -> NDArray[np.float32]:
    """A line as PaddleOCR feeds it: from -1 to 1, and padded with 0."""
    face = ImageFont.truetype(font, rng.randint(36, 48))
    left, top, right, bottom = face.getbbox(text)
    margin = rng.randint(3, 9)
    line = Image.new("L", (int(right - left) + 2 * margin, int(bottom - top) + 2 * margin), rng.randint(200, 255))
    ImageDraw.Draw(line).text((margin - left, margin - top), text, font=face, fill=rng.randint(0, 60))
    line = line.resize((min(WIDTH, line.width * HEIGHT // line.height), HEIGHT))
    image = np.zeros((3, HEIGHT, WIDTH), "float32")
    image[:, :, : line.width] = np.asarray(line) / 127.5 - 1
    return image


def samples(fonts: list[str], rng: random.Random) -> tuple[NDArray[np.float32], list[str]]:
    """Random words, one in each font, so that the letters' shapes are all there is to learn."""
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, LONGEST))) for _ in fonts]
    words = [word.capitalize() if rng.random() < 0.4 else word for word in words]
    return np.stack([draw(word, font, rng) for word, font in zip(words, fonts)]), words


def characters_right(folder: Path, keys: list[str], font: str) -> float:
    images, words = samples([font] * 200, random.Random("held out"))
    chances: Any = scull.load(folder)(images)
    read = ["".join(keys[key] for key, _ in itertools.groupby(row)) for row in chances.argmax(2)]
    return float(np.mean([difflib.SequenceMatcher(None, *pair).ratio() for pair in zip(read, words)]))


def add_ctc_loss(chances: static.Variable) -> static.Variable:
    """CTC wants the scores that the model's last softmax was given, frame by frame."""
    block = chances.block
    scores = block.var([op for op in block.ops if op.type == "softmax"][-1].input("X")[0])
    labels = static.data("labels", [None, LONGEST], "int32")
    frames, lengths = static.data("frames", [None], "int64"), static.data("lengths", [None], "int64")
    return scull.nn.functional.ctc_loss(scull.transpose(scores, [1, 0, 2]), labels, frames, lengths)


def fine_tune(model: Path, keys: list[str], font: str, out: Path, steps: int) -> None:
    scull.enable_static()
    executor, startup = static.Executor(), static.Program()
    program, feeds, results = static.load_inference_model(model / "inference", executor)
    rate = scull.optimizer.lr.LinearWarmup(scull.optimizer.lr.CosineAnnealingDecay(2e-4, steps), steps // 10, 0, 2e-4)
    with static.program_guard(program, startup):
        loss = add_ctc_loss(results[0])
        # Tensors of one number scale whole layers, and one step of Adam would move them too far.
        weights = [each for each in program.list_vars() if each.persistable and np.prod(each.shape) > 1]
        scull.optimizer.Adam(rate, parameters=weights, grad_clip=scull.nn.ClipGradByGlobalNorm(5)).minimize(loss)
    executor.run(startup)

    fused = static.CompiledProgram(program, static.BuildStrategy(enable_auto_fusion=True))
    rng = random.Random(0)
    for step in range(steps):
        images, words = samples([font] * 6 + [FAMILIAR_FONT] * 2, rng)  # Without the latter it would forget them.
        feed = {
            feeds[0]: images,
            "labels": np.array([[keys.index(each) for each in word.ljust(LONGEST)] for word in words], "int32"),
            "frames": [WIDTH // 8] * len(words),
            "lengths": [len(word) for word in words],
        }
        (value,) = executor.run(fused, feed, [loss])
        rate.step()
        if step % 50 == 0:
            print(f"step {step}: the loss is {value:.3f}")

    static.save_inference_model(out / "inference", feeds, results, executor, program=program)
    for settings in model.glob("*.yml"):
        shutil.copy(settings, out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "keys", "font", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=300)
    arguments = parser.parse_args()
    keys = ["", *arguments.keys.read_text("utf-8").splitlines(), " "]  # The first class is CTC's blank.
    fine_tune(arguments.model, keys, str(arguments.font), arguments.out, arguments.steps)
    for font in (str(arguments.font), FAMILIAR_FONT):
        before, after = (characters_right(folder, keys, font) for folder in (arguments.model, arguments.out))
        print(f"{Path(font).name}: {before:.1%} of characters right before, and {after:.1%} after")


if __name__ == "__main__":
    main()
