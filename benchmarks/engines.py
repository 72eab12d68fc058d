"""Times one model in scull, ONNX Runtime, OpenVINO and MNN, in turn and in float32. Run it with a Python that has them.

usage: python -m benchmarks.engines FOLDER THREADS ROUNDS [bfloat16]
FOLDER has the model, feed.npz and expect.npz, and FOLDER.onnx lies beside it. MNN runs if FOLDER.mnn does too. The last
line is JSON: how far each engine's first output is from Paddle's, and its median milliseconds in each round.
With bfloat16, the engines are scull in float32, and scull and OpenVINO in bfloat16.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

Step = Callable[[dict[str, Any]], Any]  # Gives the first output.

LEAST_STEPS = 3
ROUND_SECONDS = 0.5
SPINNING_SECONDS = 0.1  # An engine's threads go on spinning after its turn.


def in_scull(folder: Path, threads: int, feed: dict[str, Any], precision: str = "float32") -> Step:
    model = import_module("scull").load(folder, threads=threads, precision=precision)
    return lambda feed: next(iter(model.run(feed).values()))


def in_onnxruntime(folder: Path, threads: int, feed: dict[str, Any]) -> Step:
    runtime = import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = runtime.InferenceSession(folder.with_suffix(".onnx"), options)
    return lambda feed: session.run(None, feed)[0]


def in_openvino(
    folder: Path, threads: int, feed: dict[str, Any], change: Callable[[Any], Any] | None = None, precision: str = "f32"
) -> Step:
    core = import_module("openvino").Core()
    model = core.read_model(folder.with_suffix(".onnx"))
    model.reshape({name: list(array.shape) for name, array in feed.items()})  # It is fastest on fixed shapes.
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": precision, "ENABLE_HYPER_THREADING": True}
    settings["ENABLE_CPU_PINNING"] = False  # It would pin this thread, and so the other engines too.
    request = core.compile_model(change(model) if change else model, "CPU", settings).create_infer_request()
    return lambda feed: request.infer(feed, share_inputs=True, share_outputs=True)[0]


def in_mnn(folder: Path, threads: int, feed: dict[str, Any]) -> Step:
    mnn = import_module("MNN")
    runtime = mnn.nn.create_runtime_manager(({"backend": "CPU", "precision": "high", "numThread": threads},))
    module = mnn.nn.load_module_from_file(str(folder.with_suffix(".mnn")), list(feed), [], runtime_manager=runtime)

    def variable(array: Any) -> Any:
        if array.dtype == np.float32:
            return mnn.expr.const(array, array.shape, mnn.expr.NCHW)
        return mnn.expr.const(array.astype("int32"), array.shape, mnn.expr.NCHW, mnn.expr.int)

    def step(feed: dict[str, Any]) -> Any:
        output = mnn.expr.convert(module.forward([variable(array) for array in feed.values()])[0], mnn.expr.NCHW)
        return np.array(output.read())

    return step


def error_of(output: Any, expected: Any) -> float:
    if expected.ndim == 2 and expected.shape[1] == 6:  # Detections whose scores tie come in any order.
        output, expected = np.sort(output, axis=None), np.sort(expected, axis=None)
    return float(np.abs(output - expected).max() / np.abs(expected).max())


def median_ms(step: Step, feed: dict[str, Any]) -> float:
    time.sleep(SPINNING_SECONDS)
    times: list[float] = []
    while len(times) < LEAST_STEPS or sum(times) < ROUND_SECONDS:
        began = time.perf_counter()
        step(feed)
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def main() -> None:
    folder, threads, rounds = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    feed = dict(np.load(folder / "feed.npz"))
    expected = next(iter(np.load(folder / "expect.npz").values()))
    loaders: list[Callable[..., Any]] = [in_scull, in_onnxruntime, in_openvino]
    loaders += [in_mnn] if folder.with_suffix(".mnn").exists() else []
    if "bfloat16" in sys.argv[4:]:
        loaders = [in_scull, partial(in_scull, precision="bfloat16"), partial(in_openvino, precision="bf16")]
    steps = [load(folder, threads, feed) for load in loaders]
    errors = [error_of(np.asarray(step(feed)), expected) for step in steps]
    print(json.dumps({"errors": errors, "rounds": [[median_ms(step, feed) for step in steps] for _ in range(rounds)]}))


if __name__ == "__main__":
    main()
