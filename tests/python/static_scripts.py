"""Scripts for Paddle 2's static mode, which take the package that they run on.

usage: PADDLE_PYTHON static_scripts.py    with Paddle 2.6.2, rewrites ../data/static_answers.json
"""

import json
from pathlib import Path

import numpy as np
from fluid_layers import INPUTS, digest
from fluid_scripts import floats, ids

ANSWERS = Path(__file__).resolve().parent.parent / "data/static_answers.json"

# Expressions in fluid_layers' inputs, with P for the package, F for its functions and N for static.nn.
CALLS = [
    *(f"P.{name}(x * 0.9)" for name in "abs acos asin atan ceil cos cosh erf exp floor round sin sinh".split()),
    *(f"P.{name}(positive)" for name in "log log10 log1p log2 reciprocal rsqrt sqrt square tan tanh".split()),
    *(f"P.{name}(x, positive)" for name in "add subtract multiply divide maximum minimum equal not_equal".split()),
    *(f"P.{name}(x, y)" for name in "less_than less_equal greater_than greater_equal".split()),
    *(
        f"P.{name}(cube{more})"
        for name in "sum mean max min argmax argmin".split()
        for more in ("", ", 1, keepdim=True")
    ),
    *(
        f"F.{name}(x * 4)"
        for name in "celu elu gelu hardsigmoid hardswish hardtanh leaky_relu log_sigmoid mish".split()
    ),
    *(f"F.{name}(x * 4)" for name in "log_softmax relu relu6 selu sigmoid silu softmax softplus softsign".split()),
    *(f"F.{name}(x, y{more})" for name in "mse_loss l1_loss smooth_l1_loss".split() for more in ("", ", 'none'")),
    *(
        f"parameter(P.nn.initializer.{call})"
        for call in "Constant(2) Normal(1,2) TruncatedNormal() Uniform(1,2)".split()
    ),
    *(f"parameter(P.nn.initializer.{kind}{law}())" for kind in ("Xavier", "Kaiming") for law in ("Normal", "Uniform")),
    *"""
    parameter(P.nn.initializer.Assign(floats(2, 3, 4, 4))); parameter(P.nn.initializer.Bilinear()); F.swish(x)
    F.tanh(x); x.sum(1).mean() ** 2; 1 / x.mean(); x[0, 1]; x[:, 1]; x @ fixed.transpose([1, 0]); whole / 2; whole * 0.5
    x.astype(P.float64) + y; x.reshape([-1, 2]).unsqueeze(0).squeeze(); P.mod(whole, whole + 2 - 1)
    P.floor_divide(whole * 3, whole); P.all(x < y, 1); P.any(x < y); P.logical_and(x < y, P.logical_not(x < 0))
    P.logical_or(x < y, x < 0); P.sum(x < y); P.sum(whole, dtype='float32'); P.add_n([x, y]); P.cumsum(x, 1)
    P.sign(whole * 1.0); P.pow(positive, 1.5); P.pow(positive, x); P.scale(x, 2, 1); P.clip(x, 0.1)
    P.matmul(x, y, transpose_y=True); P.bmm(cube, cube.transpose([0, 2, 1])); P.where(x < y, x, y)
    P.where(x < y, row, P.zeros([1])); P.topk(x, 2)[1]; P.argsort(x, 0); P.flatten(cube, 1); P.concat([x, y], 1)
    P.stack([x, y]); P.split(x, 2, 1)[1]; P.flip(x, 1); P.expand(row, [2, 4]); P.tile(x, [2, 1]); P.gather(x, index)
    P.index_select(x, index); P.shape(cube); P.slice(x, [1], [1], [3]); P.unstack(cube, 1); P.cast(x * 9, P.int32)
    P.assign(floats(2, 2)); P.full([2], 3, P.int64); P.ones([2, 1]); P.full_like(x, 2); P.zeros_like(x, P.bool)
    P.ones_like(whole); P.arange(4); P.arange(1, 2, 0.25); P.uniform([2, 3]); P.rand([4]); P.randn([2, 3])
    P.normal(1, 2, [3]); F.linear(x, fixed.transpose([1, 0]), one); F.embedding(label % 3, fixed, 1)
    F.one_hot(index, 3); F.normalize(x); F.conv2d(image[:, :3], parameter(None), row[:2], 1, 1); F.max_pool2d(image, 2)
    F.avg_pool2d(image, 3, 2, 1); F.adaptive_avg_pool2d(image, 1); F.cosine_similarity(x, y)
    F.interpolate(image, scale_factor=2); F.interpolate(image, [3, 7], mode='bilinear'); F.pad(image, [1, 0, 2, 1])
    F.pad(x, [0, 1, 2, 0], value=2.0); F.dropout(x, 0.3); F.dropout(x, 0.3, training=False, mode='downscale_in_infer')
    F.cross_entropy(x, label); F.cross_entropy(x, label[:, 0], reduction='none')
    F.cross_entropy(x, label, ignore_index=2); F.cross_entropy(x, label, P.assign(floats(4) + 2))
    F.cross_entropy(x, F.softmax(P.assign(floats(3, 4))), soft_label=True)
    F.cross_entropy(x, label[:, 0], label_smoothing=0.1); F.cross_entropy(F.softmax(x), label, use_softmax=False)
    F.binary_cross_entropy(positive, target); F.binary_cross_entropy_with_logits(x, target, reduction='sum')
    F.binary_cross_entropy_with_logits(x, target, pos_weight=P.ones([4])); F.kl_div(x, target, 'batchmean')
    F.nll_loss(F.log_softmax(x), label[:, 0]); F.log_loss(positive[:, :1], target[:, :1]); F.square_error_cost(x, y)
    F.softmax_with_cross_entropy(x, label); P.static.accuracy(x, label); P.metric.accuracy(x, label, 2)
    F.ctc_loss(cube, P.ones([2, 2], 'int32'), P.full([2], 3, 'int64'), P.assign(np.int64([1, 2])))
    P.static.auc(F.softmax(x[:, :2]), label % 2)[0]; N.fc(cube, 2, activation='relu'); N.embedding(whole, [10, 2])
    N.conv2d(image, 2, 3, act='tanh'); N.conv2d_transpose(image, 2, filter_size=2); N.batch_norm(image)
    N.layer_norm(cube); N.group_norm(image, 2, 0.1, 'w', 'b'); N.instance_norm(image); N.prelu(image, 'channel')
    N.sequence_pool(steps, 'max')
    """.replace("\n", ";").split(";"),
]
CALLS = [call.strip() for call in CALLS if call.strip()]

# The optimizers, with O for their module.
OPTIMIZERS = [
    "O.SGD(0.1, weight_decay=0.1)",
    "O.Momentum(0.1, use_nesterov=True, weight_decay=P.regularizer.L1Decay(0.01))",
    "O.Adam(0.05, epsilon=1e-3, grad_clip=P.nn.ClipGradByGlobalNorm(0.1))",
    "O.AdamW(0.05, weight_decay=0.5, apply_decay_param_fun=lambda name: '.w_' in name)",
    "O.Adagrad(0.05, grad_clip=P.nn.ClipGradByNorm(0.1))",
    "O.RMSProp(0.01, grad_clip=P.nn.ClipGradByValue(0.01))",
    *(
        f"O.SGD(O.lr.{schedule})"
        for schedule in (
            "CosineAnnealingDecay(0.3, 4, 0.01)",
            "ExponentialDecay(0.3, 0.5)",
            "InverseTimeDecay(0.3, 0.5)",
            "LambdaDecay(0.3, lambda epoch: epoch % 2)",
            "LinearWarmup(O.lr.StepDecay(0.3, 2), 2, 0.01, 0.3)",
            "MultiStepDecay(0.3, [1, 3])",
            "NaturalExpDecay(0.3, 0.5)",
            "NoamDecay(16, 3)",
            "PiecewiseDecay([1, 3], [0.3, 0.1, 0.2])",
            "PolynomialDecay(0.3, 2, 0.01, 2, True)",
        )
    ),
]


def in_fresh_programs(paddle, script, *arguments):
    static = paddle.static
    names = paddle.utils.unique_name if paddle.__name__ == "paddle" else paddle.fluid.unique_name
    paddle.enable_static()
    with static.program_guard(static.Program(), static.Program()), names.guard(), static.scope_guard(static.Scope()):
        paddle.seed(7)
        return script(paddle, *arguments)


def evaluate(paddle, call):
    """The call's results, and the gradients of its inputs."""
    static = paddle.static
    given = {**INPUTS, "target": ([-1, 4], floats(3, 4, seed=6) * 0.5 + 0.5, None)}
    given = {name: value for name, value in given.items() if name in compile(call, "", "eval").co_names}
    inputs = {n: static.data(n, shape, value.dtype.name, len(lod or [])) for n, (shape, value, lod) in given.items()}
    sources = [variable for name, variable in inputs.items() if given[name][1].dtype == "float32" and name != "target"]
    for source in sources:
        source.stop_gradient = False

    def parameter(initializer):
        return paddle.create_parameter([2, 3, 4, 4], "float32", default_initializer=initializer) * 1

    modules = {"P": paddle, "F": paddle.nn.functional, "N": static.nn}
    result = eval(call, {**modules, "np": np, "floats": floats, "parameter": parameter, **inputs})
    results = list(result) if isinstance(result, (list, tuple)) else [result]
    if sources and results[0].dtype == paddle.float32 and not any(word in call for word in ("accuracy", "_like")):
        gradients = static.gradients(paddle.sum(paddle.sin(results[0] * 0.7 + 0.2)), sources)
        results += [gradient for gradient in gradients if gradient is not None]
    fluid = paddle.base if paddle.__name__ == "paddle" else paddle.fluid
    place = paddle.CPUPlace()
    feed = {n: fluid.create_lod_tensor(value, lod, place) if lod else value for n, (_, value, lod) in given.items()}
    executor = static.Executor(place)
    executor.run(static.default_startup_program())
    return [digest(value, False) for value in executor.run(feed=feed, fetch_list=results, return_numpy=False)]


def classifier(paddle):
    """Its input, its logits, its loss and a feed."""
    image, label = paddle.static.data("image", [None, 1, 6, 6]), paddle.static.data("label", [None, 1], "int64")
    hidden = paddle.static.nn.batch_norm(paddle.static.nn.conv2d(image, 3, 3, bias_attr=False), "relu")
    unclipped = paddle.ParamAttr(learning_rate=0.5, need_clip=False)
    logits = paddle.static.nn.fc(paddle.nn.functional.max_pool2d(hidden, 2), 4, bias_attr=unclipped)
    feed = {"image": floats(8, 1, 6, 6), "label": ids(4, 8, 1)}
    return image, logits, paddle.nn.functional.cross_entropy(logits, label), feed


def train(paddle, call):
    _, _, loss, feed = classifier(paddle)
    optimizer = eval(call, {"P": paddle, "O": paddle.optimizer})
    optimizer.minimize(loss)
    executor = paddle.static.Executor(paddle.CPUPlace())
    executor.run(paddle.static.default_startup_program())
    schedule = paddle.static.default_main_program().lr_scheduler if "lr." in call else None
    losses = []
    for _ in range(7):
        losses.append(float(executor.run(feed=feed, fetch_list=[loss])[0]))
        if schedule:
            schedule.step()
    return losses


if __name__ == "__main__":
    import paddle

    answers = {call: in_fresh_programs(paddle, evaluate, call) for call in CALLS}
    answers.update({call: in_fresh_programs(paddle, train, call) for call in OPTIMIZERS})
    ANSWERS.write_text("{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in answers.items()) + "\n}\n")
