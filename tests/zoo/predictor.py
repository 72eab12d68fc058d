"""Paddle's answers for a model's files."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from paddle import inference

from ..differential.draw import Array


def require_telling(name: str, output: Array) -> None:
    """An output that is the same for two inputs would agree whatever scull did with them."""
    largest, change = np.abs(output).max(), np.abs(output[0] - output[1]).max()
    if not (1e-3 < largest < 1e6 and change > 0.05 * largest):
        raise ValueError(f"{name} shows too little: its outputs reach {largest}, and change by {change} with the input")


def record_answers(program: Path, inputs: list[Array]) -> None:
    """Runs the ops as they are written, and leaves feed.npz and expect.npz beside the program."""
    config = inference.Config(str(program), str(program.with_suffix(".pdiparams")))
    config.disable_glog_info()
    config.switch_ir_optim(False)
    config.disable_mkldnn()
    predictor = inference.create_predictor(config)
    feed = dict(zip(predictor.get_input_names(), inputs))
    for name, array in feed.items():
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()
    outputs = {name: predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()}
    require_telling(program.parent.name, next(iter(outputs.values())).reshape(len(inputs[0]), -1))
    np.savez(program.with_name("feed.npz"), **feed)
    np.savez(program.with_name("expect.npz"), **outputs)
