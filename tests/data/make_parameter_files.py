"""Writes tests/data/parameters/VERSION: one small layer's weights, in each form that real Paddle saves them.

usage: PYTHON_WITH_PADDLE tests/data/make_parameter_files.py SCULL    (with Paddle 1.8.5, 2.6.2 and 3.3.1)

It also checks that this Paddle goes on training from a checkpoint that the binary SCULL saved. Runs on Python 3.7.
"""

import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Dict, List, Tuple

import numpy as np
import paddle

VERSION = paddle.__version__[:3]
if VERSION == "1.8":
    from paddle import fluid as static
else:
    from paddle import static

FOLDER = Path(__file__).parent / "parameters" / VERSION
PLACE = static.CPUPlace() if VERSION == "1.8" else paddle.CPUPlace()
WEIGHT = np.arange(-2, 4, dtype="float32").reshape(3, 2) / 4
BIAS = np.array([7, -9], "float32")
FEED = {"x": np.arange(12, dtype="float32").reshape(4, 3) / 8, "y": np.array([[0], [1], [1], [0]], "int64")}


def save_program(program: Any, prefix: Path) -> None:
    if VERSION == "3.3":
        paddle.base.core.serialize_pir_program(program, f"{prefix}.json")
        return
    for op in program.global_block().ops:  # Call stacks hold the paths of this machine.
        op.desc._set_attr("op_callstack", [""])
    prefix.with_suffix(".pdmodel").write_bytes(program.clone().desc.serialize_to_string())


def linear_layer() -> Any:
    layer = paddle.nn.Sequential(paddle.nn.Linear(3, 2))
    layer.set_state_dict({"0.weight": WEIGHT, "0.bias": BIAS})
    return layer


def dynamic_graph() -> None:
    folder = FOLDER / "dynamic"
    layer = linear_layer()
    state = layer.state_dict()
    paddle.jit.save(layer, str(folder / "model"), input_spec=[static.InputSpec([None, 3], name="x")])
    for protocol in (2, 3, 4):
        paddle.save(state, str(folder / f"protocol{protocol}.pdparams"), protocol=protocol)
    paddle.save({"epoch": 3, "loss": np.float32(0.5), "model": state}, str(folder / "nested.pdparams"))
    dense = {parameter.name: parameter.value().get_tensor() for parameter in layer.parameters()}
    paddle.save({"epoch": 3, **dense}, str(folder / "eval.pdparams"), protocol=2)

    def dump(name: str, arrays: Dict[str, Any], protocol: int) -> None:
        table = {key: tensor.name for key, tensor in state.items()}
        (folder / name).write_bytes(pickle.dumps({**arrays, "StructuredToParameterName@@": table}, protocol))

    dump("fortran.pdparams", {"0.weight": np.asfortranarray(WEIGHT), "0.bias": BIAS.astype(">f4")}, 4)
    dump("protocol5.pdparams", {"0.weight": np.asfortranarray(WEIGHT), "0.bias": BIAS}, 5)
    # Paddle only cuts up arrays of a gigabyte, so this one is cut by hand, and Paddle puts it together again.
    pieces = {"0.weight@@.0": WEIGHT.ravel()[:4], "0.weight@@.1": WEIGHT.ravel()[4:]}
    description = {"0.weight": {"OriginShape": WEIGHT.shape, "slices": list(pieces)}}
    dump("split.pdparams", {"0.bias": BIAS, **pieces, "UnpackBigParamInfor@@": description}, 2)
    np.testing.assert_array_equal(paddle.load(str(folder / "split.pdparams"))["0.weight"], WEIGHT)
    if VERSION == "2.6":  # A later layer's variables have other names, and only the .info file tells which is which.
        paddle.save(linear_layer().state_dict(), str(folder / "renamed.pdparams"))
    paddle.enable_static()
    if VERSION == "2.6":
        save_program(static.Program.parse_from_string((folder / "model.pdmodel").read_bytes()), folder / "model")


def training_programs(dropout: bool) -> Tuple[Any, Any, Any]:
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup):
        x, y = static.data("x", [-1, 3], "float32"), static.data("y", [-1, 1], "int64")
        if VERSION == "1.8":
            loss = static.layers.mean(static.layers.softmax_with_cross_entropy(static.layers.fc(x, 2), y))
            static.optimizer.Adam(0.1).minimize(loss)
        else:
            x = paddle.nn.functional.dropout(x) if dropout else x
            loss = paddle.mean(paddle.nn.functional.softmax_with_cross_entropy(paddle.nn.Linear(3, 2)(x), y))
            paddle.optimizer.Adam(0.1).minimize(loss)
    return main, startup, loss


def static_graph() -> None:
    folder = FOLDER / "static"
    folder.mkdir(parents=True)
    main, startup, loss = training_programs(dropout=False)
    executor = static.Executor(PLACE)

    def train(steps: int) -> List[Any]:
        return [np.array(executor.run(main, feed=FEED, fetch_list=[loss])[0]) for _ in range(steps)]

    executor.run(startup)
    train(3)
    static.save(main, str(folder / "main"))
    save_program(main, folder / "main")
    save_program(startup, folder / "startup")
    losses = np.stack(train(6))
    np.savez(folder / "feed.npz", **FEED)
    np.savez(folder / "expect.npz", loss=losses)

    with tempfile.TemporaryDirectory() as saved:
        command = [sys.argv[1], "run", str(folder), f"--feed={folder}/feed.npz", "--steps=3", f"--save={saved}"]
        subprocess.run(command, check=True)
        executor.run(startup)
        static.load(main, f"{saved}/checkpoint", executor)
    np.testing.assert_allclose(np.stack(train(3)), losses[3:], rtol=1e-4)
    print(f"Paddle {paddle.__version__} goes on from scull's checkpoint")


def with_dropout() -> None:
    folder = FOLDER / "dropout"
    folder.mkdir()
    main, startup, _ = training_programs(dropout=True)
    save_program(main, folder / "main")
    save_program(startup, folder / "startup")


shutil.rmtree(FOLDER, ignore_errors=True)
if VERSION != "1.8":
    dynamic_graph()
static_graph()
if VERSION == "2.6":
    with_dropout()
