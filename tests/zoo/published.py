"""Gives seeded weights, a feed and Paddle's answers to the models of ../shared that are stored without weights.

usage: python -m tests.zoo.published FOLDER
"""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import static

from ..differential.draw import Array
from .folders import SHARED
from .predictor import record_answers

rng = np.random.default_rng(0)


def weight(name: str, shape: list[int]) -> Array:
    """Paddle names a norm's scale w_0, its mean w_1 and its variance w_2, and any layer's bias b_0."""
    noise = rng.standard_normal(shape, "float32")
    if len(shape) == 1:
        return np.asarray(0.05 * noise + name.endswith(("w_0", "w_2")), "float32")
    return np.asarray(noise * (1.7 / (shape[0] if len(shape) == 2 else noise[0].size)) ** 0.5, "float32")


def set_variable(name: str, value: Array) -> Any:
    tensor = static.global_scope().var(name).get_tensor()
    tensor.set(value, paddle.CPUPlace())
    return tensor


def pir_ocr_rec_v5(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    program = Path(shutil.copyfile(SHARED / "models/pir_ocr_rec_v5/inference.json", folder / "inference.json"))
    main = static.Program()
    paddle.base.core.deserialize_pir_program(str(program), main)
    *ops, fetch = main.global_block().ops
    main.global_block().remove_op(fetch)
    tensors = {}
    for value in (op.result(0) for op in ops if op.name() == "builtin.parameter"):
        tensors[value.name] = set_variable(value.name, weight(value.name, value.shape))
    coarse = rng.normal(size=(2, 3, 6, 20)).repeat(8, 2).repeat(8, 3) + rng.normal(size=(2, 3, 1, 1))
    image = coarse.astype("float32")

    # No one gain gets a signal through its hard swishes, so each convolution is scaled to what reaches it.
    executor = static.Executor(paddle.CPUPlace())
    for op in ops:
        if op.name().endswith("conv2d"):
            name = op.operand_source(1).name
            output = executor.run(main, feed={"x": image}, fetch_list=[op.result(0)])[0]
            set_variable(name, np.array(tensors[name]) * np.float32(1.5 / output.std()))
    stored = (paddle.base.core.save_dense_tensor_to_memory(tensors[name]) for name in sorted(tensors))
    program.with_suffix(".pdiparams").write_bytes(b"".join(stored))
    record_answers(program, [image])


def train_ctr_dnn(folder: Path) -> None:
    """One training step of the binary form. The text form is then held to the same answers."""
    source = SHARED / "models/train_ctr_dnn"
    main = static.Program.parse_from_string((source / "main_program").read_bytes())
    for op in main.global_block().ops:
        if op.type == "elementwise_add_grad":  # Paddle 2.6 wants an input that this older file leaves out.
            op.desc.set_input("X", [op.output("X@GRAD")[0].partition("@")[0]])
    parameters = [var for var in main.list_vars() if var.persistable and var.name.startswith("fc_")]
    feed: dict[str, Any] = {
        "cvm_input": rng.standard_normal((16, 3672), "float32"),
        "label_ctr": rng.integers(0, 2, (16, 1)).astype("float32"),
        "ins_weight": rng.random((16, 1), "float32"),
    }
    for var in parameters:
        set_variable(var.name, weight(var.name, var.shape))
    names = ["loss_ctr", *(var.name + "@GRAD" for var in parameters)]
    executor = static.Executor(paddle.CPUPlace())
    answers = executor.run(main, feed=dict(feed), fetch_list=names)
    for form, file in (("binary", "main_program"), ("text", "main_program.pbtxt")):
        copy = folder / f"train_ctr_dnn, {form}"
        static.save_vars(executor, str(copy), vars=parameters)
        shutil.copyfile(source / file, copy / "__model__")
        np.savez(copy / "feed.npz", **feed)
        np.savez(copy / "expect.npz", **dict(zip(names, answers)))


def main() -> None:
    folder = Path(sys.argv[1])
    paddle.enable_static()
    if paddle.__version__.startswith("3."):
        pir_ocr_rec_v5(folder / "pir_ocr_rec_v5")
    else:
        shutil.rmtree(folder, ignore_errors=True)  # The copies of the programs are read-only.
        script = SHARED / "peers/make_inference_cases.py"
        subprocess.run([sys.executable, script, "--weights", folder], stdout=sys.stderr, check=True)
        train_ctr_dnn(folder)


if __name__ == "__main__":
    main()
