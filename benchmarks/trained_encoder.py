"""Exports DistilBERT with its trained weights for any length of text, with made-up reviews. It needs paddle2onnx.

usage: python -m benchmarks.trained_encoder FOLDER
FOLDER/samples has batches for calibrating and tuning, and FOLDER/trials has others, for judging.
"""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import paddle
from paddle.static import InputSpec

from benchmarks.exports import convert_to_onnx

pretrained = import_module("tests.zoo.pretrained")

TOKENS = 128
BATCHES = {"samples": 32, "trials": 200}
SUBJECTS = "story,acting,music,ending,script,camera work,first hour,dialogue,cast,director,hero,pace,plot,humor"
VERBS = "is,was,seems,feels,turns out,is not,is never,is hardly,is often,is at times,could have been"
JUDGEMENTS = (
    "warm,funny,dull,loud,empty,moving,clever,slow,fresh,tired,beautiful,confused,honest,cheap,thrilling,flat,"
    "a delight,a mess,worth the ticket,hard to sit through,better than i feared,worse than the book,fine"
)
JOINTS = ".,.,and,but,although,while,yet,because"


def main() -> None:
    folder = Path(sys.argv[1])
    sys.path.append(str(pretrained.PADDLEX.parent))  # For huggingface_hub.
    model, _ = pretrained.distilbert()
    model.eval()
    static = paddle.jit.to_static(model, [InputSpec([None, None], "int64", "x")], full_graph=True)
    paddle.jit.save(static, str(folder / "inference"))
    words = pretrained.download(pretrained.SENTIMENT, "vocab.txt").read_text().split("\n")
    numbers = {word: number for number, word in enumerate(words)}
    rng = np.random.default_rng(0)
    for part, count in BATCHES.items():
        (folder / part).mkdir(exist_ok=True)
        for batch in range(count):
            text = ["[CLS]"]
            while len(text) < TOKENS:
                for choices in ("the", SUBJECTS, VERBS, JUDGEMENTS, JOINTS):
                    text += rng.choice(choices.split(",")).split()
            ids = [numbers[word] for word in [*text[: TOKENS - 1], "[SEP]"]]
            np.savez(folder / part / f"{batch:03}.npz", x=np.array([ids]))
    convert_to_onnx(folder)


if __name__ == "__main__":
    main()
