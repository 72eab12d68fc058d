"""Times a 3-D convolution and an FFT beside Paddle 2.6, for docs/performance.md. Each side has two threads."""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any, Callable

import numpy as np

from tests.differential.peers import PEERS

SHAPES = {"conv3d": (1, 32, 16, 56, 56), "rfft": (64, 16000), "stft": (16, 16000)}
ROUNDS = 5


def on_paddle(name: str, folder: str, x: Any) -> Callable[[], object]:
    """Also exports the model."""
    import paddle

    def rfft(x: Any) -> Any:
        return paddle.fft.rfft(x).abs()

    def stft(x: Any) -> Any:
        return paddle.signal.stft(x, 400, 160).abs()

    layer = {"conv3d": paddle.nn.Conv3D(32, 32, 3, padding=1), "rfft": rfft, "stft": stft}[name]
    function = paddle.jit.to_static(layer, input_spec=[paddle.static.InputSpec(x.shape, "float32", "x")])
    paddle.jit.save(function, f"{folder}/{name}")
    config = paddle.inference.Config(f"{folder}/{name}.pdmodel", f"{folder}/{name}.pdiparams" * (name == "conv3d"))
    config.disable_glog_info()
    config.enable_mkldnn()
    config.set_cpu_math_library_num_threads(2)
    predictor = paddle.inference.create_predictor(config)
    predictor.get_input_handle("x").copy_from_cpu(x)
    return lambda: predictor.run()


def on_scull(name: str, folder: str, x: Any) -> Callable[[], object]:
    import scull

    model = scull.load(f"{folder}/{name}.pdmodel", threads=2)
    return lambda: model(x)


def print_times(side: str, folder: str) -> None:
    for name, shape in SHAPES.items():
        x = np.random.default_rng(0).random(shape, "float32")
        run = (on_paddle if side == "paddle" else on_scull)(name, folder, x)
        times = []
        for _ in range(20):
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        print(1e3 * statistics.median(times))


def main() -> None:
    pythons = {"paddle": str(PEERS / "p26/bin/python"), "scull": sys.executable}
    times: dict[str, list[list[float]]] = {side: [] for side in pythons}
    with tempfile.TemporaryDirectory() as folder:
        for side in list(pythons) * ROUNDS:
            command = [pythons[side], "-m", "benchmarks.signals", side, folder]
            times[side].append([float(line) for line in subprocess.check_output(command, text=True).split()])
    print("| Model | Paddle, ms | scull, ms |\n|---|---|---|")
    for name, theirs, ours in zip(SHAPES, *(np.median(rounds, 0) for rounds in times.values())):
        print(f"| {name} | {theirs:.1f} | {ours:.1f} |")


if __name__ == "__main__":
    print_times(*sys.argv[1:]) if sys.argv[1:] else main()
