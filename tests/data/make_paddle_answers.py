"""Writes tests/data/paddle-VERSION: small programs of our own, with the answers that real Paddle gives.

usage: PYTHON_WITH_PADDLE tests/data/make_paddle_answers.py    (once with Paddle 1.8.5, once with 2.6.2)

Each program is many independent ops in the attribute forms where Paddle surprises, so that one small file checks them
all. Runs on Python 3.7, which Paddle 1.8 needs.
"""

from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence

import numpy as np
import paddle

OLD = paddle.__version__.startswith("1.")
if OLD:
    from paddle import fluid as static
else:
    from paddle import static

    paddle.enable_static()

FOLDER = Path(__file__).parent / ("paddle-1.8" if OLD else "paddle-2.6")
PLACE = static.CPUPlace() if OLD else paddle.CPUPlace()
rng = np.random.RandomState(0)


class Sheet:
    """A program of ops that are appended as they are, with none of the checks and rewrites of Paddle's layers."""

    def __init__(self) -> None:
        self.program = static.Program()
        self.block = self.program.global_block()
        self.feed: Dict[str, Any] = {}
        self.fetches: List[str] = []

    def given(self, value: Any) -> Any:
        name = f"in{len(self.feed)}"
        self.feed[name] = value
        return self.block.create_var(name=name, shape=value.shape, dtype=value.dtype, is_data=True)

    def random(self, *shape: int) -> Any:
        return self.given((rng.randint(-64, 64, shape) / 16).astype("float32"))  # Few levels keep the files small.

    def op(self, kind: str, inputs: Dict[str, Any], outputs: Sequence[str] = ("Out",), **attrs: Any) -> Any:
        names = {slot: f"{kind}_{len(self.block.ops)}.{slot}" for slot in outputs}
        made = {slot: self.block.create_var(name=name, dtype="float32") for slot, name in names.items()}
        self.block.append_op(type=kind, inputs=inputs, outputs=made, attrs=attrs)
        self.fetches += [name for slot, name in names.items() if slot != "XShape"]
        return made[outputs[0]]

    def write(self, name: str) -> None:
        answers = static.Executor(PLACE).run(self.program, feed=self.feed, fetch_list=self.fetches)
        write_case(name, self.program, None, self.feed, dict(zip(self.fetches, [a[None] for a in answers])))


def without_call_stacks(program: Any) -> bytes:
    """They hold the paths of the machine that built the program."""
    for op in program.global_block().ops:
        op.desc._set_attr("op_callstack", [""])
    return bytes(program.clone().desc.serialize_to_string())


def write_case(name: str, main: Any, startup: Optional[Any], feed: Dict[str, Any], history: Dict[str, Any]) -> None:
    folder = FOLDER / name
    folder.mkdir(parents=True, exist_ok=True)
    for file, program in (("main.pdmodel", main), ("startup.pdmodel", startup)):
        if program is not None:
            (folder / file).write_bytes(without_call_stacks(program))
    np.savez_compressed(folder / "feed.npz", **feed)
    np.savez_compressed(folder / "expect.npz", **history)


def convolutions() -> None:
    sheet = Sheet()
    image, last = sheet.random(2, 4, 7, 6), sheet.random(1, 6, 7, 4)
    dense, grouped, depthwise = sheet.random(5, 4, 3, 2), sheet.random(6, 2, 3, 3), sheet.random(4, 1, 3, 3)

    def conv(kind: str, x: Any, weights: Any, **attrs: Any) -> None:
        settings = {"strides": [1, 1], "paddings": [0, 0], "dilations": [1, 1], "groups": 1, "use_cudnn": False}
        sheet.op(kind, {"Input": x, "Filter": weights}, ["Output"], **{**settings, **attrs})

    conv("conv2d", image, dense, paddings=[2, 0, 1, 3], strides=[2, 1])
    conv("conv2d", image, dense, padding_algorithm="SAME", strides=[2, 2], dilations=[2, 2])
    conv("conv2d", image, dense, padding_algorithm="VALID", paddings=[3, 3])
    conv("conv2d", image, grouped, groups=2, dilations=[2, 1], paddings=[1, 1])
    conv("conv2d", last, dense, data_format="NHWC", paddings=[1, 1])
    conv("depthwise_conv2d", image, depthwise, groups=4, paddings=[1, 1], strides=[2, 2])
    conv("depthwise_conv2d", image, sheet.random(8, 1, 3, 3), groups=4)
    transposed = sheet.random(4, 2, 3, 3)
    conv("conv2d_transpose", image, sheet.random(4, 1, 2, 2), strides=[2, 2])
    conv("conv2d_transpose", last, transposed, strides=[2, 1], paddings=[1, 0, 0, 2], data_format="NHWC")
    conv("conv2d_transpose", image, transposed, groups=2, dilations=[2, 1], paddings=[2, 1])
    conv("conv2d_transpose", image, transposed, strides=[2, 2], paddings=[1, 1], output_size=[14, 12])
    conv("conv2d_transpose", image, transposed, strides=[2, 2], padding_algorithm="SAME")
    if not OLD:
        conv("conv2d_transpose", image, transposed, strides=[2, 2], paddings=[1, 1], output_padding=[1, 0])
    sheet.write("convolutions")


def resampling() -> None:
    sheet = Sheet()
    image = sheet.random(2, 3, 7, 6)
    for kind in ("max", "avg"):
        forms: List[Dict[str, Any]] = [
            {"ksize": [3, 2], "strides": [2, 2], "paddings": [1, 1]},
            {"ksize": [3, 3], "strides": [2, 2], "paddings": [1, 1], "ceil_mode": True, "exclusive": False},
            {"ksize": [3, 3], "strides": [1, 2], "paddings": [0, 2, 1, 0], "exclusive": False},
            {"ksize": [2, 3], "strides": [2, 2], "padding_algorithm": "SAME"},
            {"ksize": [8, 7], "strides": [2, 2]},
            {"ksize": [3, 4], "adaptive": True},
            {"ksize": [2, 2], "adaptive": True, "global_pooling": True},
            {"ksize": [2, 2], "paddings": [1, 1], "global_pooling": True},
            {"ksize": [2, 2], "strides": [2, 1], "data_format": "NHWC"},
        ]
        for form in forms:
            sheet.op("pool2d", {"X": image}, pooling_type=kind, **{"strides": [1, 1], "paddings": [0, 0], **form})
    if not OLD:
        resizes: List[Dict[str, Any]] = [
            {"scale": [1.7, 0.6], "out_h": 3, "out_w": 3, "align_corners": False},
            {"scale": [1.7, 2.0], "align_corners": True},
            {"out_h": 10, "out_w": 1, "align_corners": False},
            {"scale": [1.1, 1.1], "align_corners": False},
            {"out_h": 4, "out_w": 9, "align_corners": True, "data_layout": "NHWC"},
        ]
        for form in resizes:
            sheet.op("nearest_interp_v2", {"X": image}, interp_method="nearest", **form)
    sheet.write("resampling")


def arithmetic() -> None:
    sheet = Sheet()
    cube, matrix, vector = sheet.random(2, 3, 4), sheet.random(4, 3), sheet.random(4)
    sheet.op("elementwise_add", {"X": cube, "Y": sheet.random(3)}, axis=1)
    sheet.op("elementwise_add", {"X": vector, "Y": cube}, axis=-1)
    sheet.op("elementwise_mul", {"X": cube, "Y": sheet.random(2, 1, 4)}, axis=-1)
    sheet.op("mul", {"X": cube, "Y": matrix}, x_num_col_dims=2)
    sheet.op("matmul", {"X": cube, "Y": cube}, transpose_X=True, alpha=0.5)
    sheet.op("matmul", {"X": cube, "Y": vector})
    sheet.op("matmul", {"X": vector, "Y": matrix})
    sheet.op("matmul", {"X": vector, "Y": vector})
    if not OLD:
        sheet.op("matmul_v2", {"X": sheet.random(2, 1, 4, 3), "Y": sheet.random(3, 4, 2)}, trans_x=True)
        sheet.op("matmul_v2", {"X": vector, "Y": vector})
        sheet.op("matmul_v2", {"X": vector, "Y": cube}, trans_x=True, trans_y=True)
    sheet.op("mean", {"X": cube})
    sheet.op("reduce_mean", {"X": cube}, dim=[0, -1], keep_dim=True)
    sheet.op("reduce_mean", {"X": cube}, dim=[1], reduce_all=True)
    sheet.op("scale", {"X": cube}, scale=1.5, bias=2.0, bias_after_scale=False)
    sheet.op("relu6", {"X": cube}, threshold=2.0)
    sheet.op("hard_swish", {"X": cube}, threshold=4.0, scale=5.0, offset=1.0)
    sheet.op("hard_sigmoid", {"X": cube})
    sheet.op("sigmoid", {"X": cube})
    sheet.op("softmax", {"X": cube}, axis=1)
    sheet.op("slice", {"Input": cube}, axes=[0, 2], starts=[-1, 1], ends=[2**31 - 1, -1], decrease_axis=[0])
    sheet.op("slice", {"Input": vector}, axes=[0], starts=[1], ends=[2], decrease_axis=[0])
    sheet.op("reshape2", {"X": cube}, ["Out", "XShape"], shape=[0, -1])
    sheet.op("concat", {"X": [cube, sheet.random(2, 1, 4)]}, axis=-2)
    sheet.op("fill_constant", {}, shape=[2], dtype=3, value=1e17, str_value="100000000000000003")
    sheet.op("fill_constant", {}, shape=[2], dtype=5, value=float("-inf"), str_value="-inf")
    sheet.op("fill_constant", {}, shape=[2], dtype=5, value=float("inf"), str_value="inf")
    sheet.op("uniform_random", {}, shape=[3, 3], seed=7, min=-2.0, max=1.0, diag_num=2, diag_step=3, diag_val=5.0)
    sheet.op("gaussian_random", {}, shape=[7], seed=7, mean=1.0, std=2.0)
    loss_outputs = ["Loss", "Softmax"]
    labels = sheet.given(np.array([[[0, 2, 1, 1]], [[1, 0, 2, 0]]], "int64"))
    sheet.op("softmax_with_cross_entropy", {"Logits": cube, "Label": labels}, loss_outputs, axis=1, ignore_index=2)
    soft = sheet.given(np.full((2, 3, 4), 0.25, "float32"))
    sheet.op("softmax_with_cross_entropy", {"Logits": cube, "Label": soft}, loss_outputs, soft_label=True)
    far = {"Logits": sheet.given(np.array([[0, 100]], "float32")), "Label": sheet.given(np.array([[0]], "int64"))}
    sheet.op("softmax_with_cross_entropy", far, loss_outputs)
    sheet.write("arithmetic")


def training() -> None:
    main, startup = static.Program(), static.Program()
    main.random_seed = startup.random_seed = 3
    with static.program_guard(main, startup):
        x, label = static.data("x", [-1, 6], "float32"), static.data("label", [-1, 1], "int64")
        # A large epsilon tells the two releases' Adam apart.
        if OLD:
            logits = static.layers.fc(static.layers.fc(x, 9, act="relu"), 3)
            loss = static.layers.mean(static.layers.softmax_with_cross_entropy(logits, label))
            static.optimizer.Adam(0.05, epsilon=0.01).minimize(loss)
        else:
            net = paddle.nn.Sequential(paddle.nn.Linear(6, 9), paddle.nn.ReLU(), paddle.nn.Linear(9, 3))
            loss = paddle.nn.functional.cross_entropy(net(x), label)
            paddle.optimizer.Adam(0.05, epsilon=0.01).minimize(loss)
    feed = {"x": rng.randn(11, 6).astype("float32"), "label": rng.randint(0, 3, (11, 1)).astype("int64")}
    names = [loss.name, main.all_parameters()[0].name, main.all_parameters()[0].name + "@GRAD"]
    executor = static.Executor(PLACE)
    executor.run(startup)
    steps = [[np.array(value) for value in executor.run(main, feed=feed, fetch_list=names)] for _ in range(8)]
    write_case("training", main, startup, feed, {name: np.stack(values) for name, values in zip(names, zip(*steps))})


def transformer() -> None:
    """An encoder as people train it: with a padding mask, dropout, clipped gradients and AdamW."""
    if OLD:
        return
    paddle.seed(3)
    main, startup = static.Program(), static.Program()
    main.random_seed = startup.random_seed = 3
    with static.program_guard(main, startup):
        ids, label = static.data("ids", [-1, 6], "int64"), static.data("label", [-1, 1], "int64")
        is_word = paddle.unsqueeze(paddle.not_equal(ids, paddle.zeros_like(ids)), [1, 2])
        layer = paddle.nn.TransformerEncoderLayer(8, 2, 16, dropout=0.1, activation="gelu")
        states = paddle.nn.TransformerEncoder(layer, 2)(paddle.nn.Embedding(20, 8)(ids), is_word)
        by_position = paddle.transpose(states, [1, 0, 2])
        first = paddle.gather(by_position, paddle.zeros([1], "int64"))
        pooled = paddle.where(first > 0, first, paddle.max(by_position, axis=0, keepdim=True))
        loss = paddle.nn.functional.cross_entropy(paddle.nn.Linear(8, 3)(paddle.squeeze(pooled, 0)), label)
        paddle.optimizer.AdamW(0.02, epsilon=1e-4, grad_clip=paddle.nn.ClipGradByGlobalNorm(1.0)).minimize(loss)
    own = np.random.RandomState(1)
    feed = {"ids": own.randint(0, 20, (11, 6)).astype("int64"), "label": own.randint(0, 3, (11, 1)).astype("int64")}
    executor = static.Executor(PLACE)
    executor.run(startup)
    losses = [np.array(executor.run(main, feed=feed, fetch_list=[loss])[0]) for _ in range(4)]
    write_case("transformer", main, startup, feed, {loss.name: np.stack(losses)})


def image_network() -> None:
    """Saved as users save models: a file for each parameter by Paddle 1.8, and a combined file by 2.6."""
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup):
        x = static.data("x", [-1, 3, -1, -1], "float32")
        nn = static.layers if OLD else static.nn
        stem = nn.batch_norm(nn.conv2d(x, 10, 3, padding=1), act="relu6", is_test=True)
        spatial = nn.batch_norm(nn.conv2d(stem, 10, 3, padding=1, groups=10), act="relu", is_test=True)
        out = nn.batch_norm(nn.conv2d(spatial, 10, 1, bias_attr=False), is_test=True) + stem
        out = nn.conv2d_transpose(out, 2, filter_size=2, stride=2, act="sigmoid")
    executor = static.Executor(PLACE)
    executor.run(startup)
    for var in main.list_vars():
        if var.persistable:
            weights = rng.uniform(0.2, 1, var.shape) if len(var.shape) == 1 else rng.uniform(-0.4, 0.4, var.shape)
            static.global_scope().find_var(var.name).get_tensor().set(weights.astype("float32"), PLACE)
    folder = FOLDER / "image_network"
    feed = {"x": (rng.randint(-64, 64, (2, 3, 5, 9)) / 32).astype("float32")}
    (answer,) = executor.run(main, feed=feed, fetch_list=[out])
    if OLD:
        static.io.save_inference_model(str(folder), ["x"], [out], executor, main)
    else:
        static.save_inference_model(str(folder / "inference"), [x], [out], executor, program=main)
    saved = folder / ("__model__" if OLD else "inference.pdmodel")
    saved.write_bytes(without_call_stacks(static.Program.parse_from_string(saved.read_bytes())))
    write_case("image_network", None, None, feed, {out.name: answer[None]})


for make in (convolutions, resampling, arithmetic, training, image_network, transformer):
    make()
