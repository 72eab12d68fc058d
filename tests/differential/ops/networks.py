"""Small random networks, built from Paddle's layers. They reach what single ops cannot: fusion, layouts, views and
the memory plan, and the programs that Paddle's optimizers, regularizers and schedules write."""

from __future__ import annotations

from typing import Any, Callable

from ..case import Case
from ..draw import CODES
from ..generators import network, ops
from ..network import Network

ACTIVATIONS = ("relu", "relu", "relu6", "sigmoid", "tanh", "hard_swish", "hard_sigmoid", "leaky_relu", "swish", "gelu")


def layers(n: Network) -> Any:
    """Where concat, reshape, mean and their like are."""
    return n.static.layers if n.old else n.paddle


def activate(n: Network, x: Any, name: str = "") -> Any:
    name = name or n.pick(*ACTIVATIONS)
    if n.old:
        return getattr(n.static.layers, name)(x)
    return getattr(n.paddle.nn.functional, name.replace("hard_", "hard"))(x)


def dense(n: Network, x: Any, width: int) -> Any:
    return n.static.layers.fc(x, width) if n.old else n.paddle.nn.Linear(x.shape[-1], width)(x)


def convolve(n: Network, x: Any, channels: int, size: int, bias: bool = True, **options: Any) -> Any:
    options.update(padding=size // 2, bias_attr=None if bias else False)
    if n.old:
        return n.static.layers.conv2d(x, channels, size, use_cudnn=False, **options)
    return n.paddle.nn.Conv2D(x.shape[1], channels, size, **options)(x)


def normalize(n: Network, x: Any, training: bool) -> Any:
    if n.old:
        return n.static.layers.batch_norm(x, is_test=not training)
    norm = n.paddle.nn.BatchNorm2D(x.shape[1])
    norm.training = training
    return norm(x)


def pool(n: Network, x: Any, kind: str) -> Any:
    if n.old:
        return n.static.layers.pool2d(x, 3, kind, 2, 1)
    return getattr(n.paddle.nn.functional, kind + "_pool2d")(x, 3, 2, 1)


def average(n: Network, x: Any) -> Any:
    if n.old:
        return n.static.layers.pool2d(x, pool_type="avg", global_pooling=True)
    return n.paddle.nn.functional.adaptive_avg_pool2d(x, 1)


def enlarge(n: Network, x: Any, training: bool) -> Any:
    # The gradients of 1.8's interpolations are not among scull's ops.
    if n.flag() or (n.old and training):
        if n.old:
            return n.static.layers.conv2d_transpose(x, 3, filter_size=2, stride=2)
        return n.paddle.nn.Conv2DTranspose(x.shape[1], 3, 2, 2)(x)
    mode = n.pick("nearest", "bilinear")
    if n.old:
        return n.static.layers.image_resize(x, scale=2.0, resample=mode.upper())
    return n.paddle.nn.functional.interpolate(x, scale_factor=2, mode=mode)


def image_block(n: Network, x: Any, training: bool) -> Any:
    channels = x.shape[1]

    def unit(width: int, **options: Any) -> Any:
        # A bias before a batch's own statistics has a gradient of pure rounding noise.
        normalized = n.flag()
        y = convolve(n, x, width, n.pick(1, 3, 3, 5), n.flag() and not (normalized and training), **options)
        return normalize(n, y, training) if normalized else y

    kind = n.pick("plain", "plain", "depthwise", "residual", "excite", "branches", "pool", "enlarge")
    if kind == "plain":
        return activate(n, unit(n.integer(2, 9), stride=n.pick(1, 1, 2)))
    if kind == "depthwise":
        return activate(n, unit(channels, groups=channels, stride=n.pick(1, 2)))
    if kind == "residual":
        return activate(n, x + unit(channels) if n.flag() else unit(channels) + x)
    if kind == "excite":
        return x * activate(n, convolve(n, average(n, x), channels, 1), n.pick("sigmoid", "hard_sigmoid"))
    if kind == "branches":
        return layers(n).concat([activate(n, unit(2)), x], axis=1)
    return pool(n, x, n.pick("max", "avg")) if kind == "pool" else enlarge(n, x, training)


def image_blocks(n: Network, training: bool) -> list[Any]:
    shape = [3 if training else n.integer(1, 2), n.integer(1, 4), n.integer(6, 11), n.integer(6, 11)]
    maps = [convolve(n, n.feed(n.tensor(shape, low=-2, high=2), [-1, *shape[1:]]), n.integer(2, 6), 3, not training)]
    for _ in range(n.integer(2, 5)):
        maps.append(image_block(n, maps[-1], training))
    return maps


def classify(n: Network, features: Any, rows: int) -> Any:
    logits, label = dense(n, features, 4), n.feed(n.tensor([rows, 1], "int64", 0, 3), [-1, 1])
    if not n.old:
        return n.paddle.nn.functional.cross_entropy(logits, label)
    fluid = n.static.layers
    if n.flag():
        return fluid.mean(fluid.softmax_with_cross_entropy(logits, label))
    return fluid.mean(fluid.cross_entropy(fluid.softmax(logits), label))


def train(n: Network, loss: Any, rate: Any = 0.05, plain: bool = False) -> Any:
    """A large epsilon keeps the adaptive optimizers from blowing rounding noise up into whole steps."""
    kind = n.pick("SGD", "Momentum", "Adam", "Adam" if n.old else "AdamW", "Adagrad" if n.release < "3" else "SGD")
    options: dict[str, Any] = {"epsilon": 0.01} if kind.startswith("Ada") else {}
    if kind == "Momentum":
        options.update(momentum=0.9, use_nesterov=n.flag())
    if not plain and n.flag(0.3):
        if n.old:
            options["regularization"] = n.static.regularizer.L2Decay(0.1)
        else:
            options["weight_decay"] = 0.1
    if not plain and n.flag(0.3):
        clip = n.pick("GlobalNorm", "Value") if n.release < "3" else "GlobalNorm"  # PIR cannot clip by value.
        make = getattr(n.static.clip, "GradientClipBy" + clip) if n.old else getattr(n.paddle.nn, "ClipGradBy" + clip)
        options["grad_clip"] = make(0.3)
    getattr((n.static if n.old else n.paddle).optimizer, kind)(rate, **options).minimize(loss)
    n.steps = 3
    return loss


@network(pir=True)
@network(releases="1.8 2.6")
def image_inference(n: Network) -> Any:
    n.shakes_vectors = True
    maps = image_blocks(n, training=False)
    return [maps[-1], n.pick(*maps[:-1])] if n.flag(0.3) else maps[-1]


@network(pir=True)
@network(releases="1.8 2.6")
def image_training(n: Network) -> Any:
    n.shakes_vectors = True
    last = image_blocks(n, training=True)[-1]
    return train(n, classify(n, layers(n).reshape(average(n, last), [-1, last.shape[1]]), 3))


@network(pir=True)
@network(releases="1.8 2.6")
def dense_training(n: Network) -> Any:
    rows, width = n.integer(1, 6), n.integer(3, 7)
    seen = [dense(n, n.feed(n.tensor([rows, 5], low=-2, high=2), [-1, 5]), width)]
    for _ in range(n.integer(1, 4)):
        x, other, kind = seen[-1], n.pick(*seen), n.pick("plain", "sum", "difference", "gate", "join", "norm")
        if kind == "norm":
            x = n.static.layers.layer_norm(x) if n.old else n.paddle.nn.LayerNorm(width)(x)
        elif kind == "join":
            x = layers(n).concat([x, other], axis=1)
        elif kind != "plain":
            x = x + other if kind == "sum" else 0.5 * x - other if kind == "difference" else x * other
        seen.append(activate(n, dense(n, x, width)))
    return train(n, classify(n, seen[-1], rows))


@network(pir=True)
@network(releases="1.8 2.6")
def rearranging(n: Network) -> Any:
    """Views and in-place ops, some of them on values that are read again later, with sizes computed from shapes."""
    api = layers(n)
    seen = [n.feed(n.tensor([n.integer(1, 3), 4, 6]), [-1, 4, 6])]
    for _ in range(n.integer(3, 8)):
        x, other = n.pick(*seen), n.pick(*seen)
        moves: list[Callable[[Any, Any], Any]] = [
            lambda x, _: api.reshape(api.transpose(x, [0, 2, 1]), [api.shape(x)[0], 4, 6]),
            lambda x, _: api.reshape(activate(n, api.reshape(x, [-1, 24])), [-1, 4, 6]),
            lambda x, _: api.squeeze(api.scale(api.unsqueeze(x, [1]), 0.5, 1.0), [1]),
            lambda x, y: api.concat([x[:, 2:], y[:, :2]], axis=1),
            lambda x, y: api.stack([x, y], axis=1)[:, n.integer(0, 1)],
            lambda x, y: x + y[:, :1],
            lambda x, y: x * activate(n, y, "tanh"),
            lambda x, _: activate(n, x, "softmax"),
            lambda x, _: api.concat(api.split(x, 2, 2)[::-1], axis=2),
            lambda x, _: api.assign(x),
        ]
        seen.append(n.pick(*moves)(x, other))
    return [seen[-1], n.pick(*seen[1:-1])]


@network(pir=True, stored=1)
@network(releases="2.6", stored=1)
def attention_training(n: Network) -> Any:
    nn = n.paddle.nn
    words = nn.Embedding(9, 8)(n.feed(n.tensor([2, n.integer(2, 5)], "int64", 0, 8), [-1, -1]))
    activation = n.pick("relu", "gelu")
    encoder = nn.TransformerEncoderLayer(8, n.pick(1, 2), 6, 0.0, activation, normalize_before=n.flag())
    hidden = encoder(words)
    return train(n, classify(n, hidden[:, 0] if n.flag() else hidden.mean(axis=1), 2))


@network(pir=True)
@network(releases="2.6")
def recurrent_training(n: Network) -> Any:
    nn = n.paddle.nn
    words = nn.Embedding(9, 3)(n.feed(n.tensor([2, 4], "int64", 0, 8), [-1, 4]))
    lengths = n.feed(n.tensor([2], "int64", 1, 4), [-1]) if n.flag() else None
    recurrence = n.pick(nn.LSTM, nn.GRU, nn.SimpleRNN)(3, 3, n.integer(1, 2), n.pick("forward", "bidirect"))
    return train(n, classify(n, recurrence(words, sequence_length=lengths)[0].mean(axis=1), 2))


@network(releases="2.6", fixed=True)
def recurrent_startup(n: Network) -> Any:
    """It ends with coalesce_tensor."""
    n.runs_startup = True
    constant = n.paddle.ParamAttr(initializer=n.paddle.nn.initializer.Constant(0.1))
    weights = {f"{kind}_{side}_attr": constant for kind in ("weight", "bias") for side in ("ih", "hh")}
    return n.paddle.nn.LSTM(2, 3, **weights)(n.feed(n.tensor([2, 4, 2])))[0]


@ops("coalesce_tensor", releases="2.6 3.3")
def coalesce(c: Case) -> None:
    parts = [c.tensor(c.shape(1)) for _ in range(c.integer(1, 3))]
    c.op(Input=parts, out="Output=Input FusedOutput", copy_data=True, use_align=False, dtype=CODES["float32"])


@network(releases="1.8", stored=6)
def sequence_training(n: Network) -> Any:
    """The sentiment, recommendation and labelling models of Paddle's book."""
    fluid, rows, sparse = n.static.layers, n.offsets(), n.flag()
    n.shakes_vectors = True  # Or the cosines are of vectors so short that rounding turns them.

    def ids(largest: int) -> Any:
        return n.feed(n.lod(n.tensor([rows[-1], 1], "int64", 0, largest), rows), [-1, 1])

    x = fluid.embedding(ids(8), [9, 3], is_sparse=sparse)
    for _ in range(n.integer(1, 2)):
        kind = n.pick("lstm", "gru", "conv")
        if kind == "lstm":
            x = fluid.dynamic_lstm(fluid.fc(x, 12), 12, use_peepholes=n.flag(), is_reverse=n.flag())[0]
        elif kind == "gru":
            x = fluid.dynamic_gru(fluid.fc(x, 9), 3, is_reverse=n.flag())
        else:
            x = fluid.sequence_conv(x, 3, n.integer(2, 3), act="tanh")
    pooled = fluid.sequence_pool(x, n.pick("max", "average", "sqrt", "last"))
    head = n.pick("class", "tags", "rating")
    if head == "class":
        loss = classify(n, pooled, len(rows) - 1)
    elif head == "tags":
        loss = fluid.mean(fluid.linear_chain_crf(fluid.fc(x, 3), ids(2), n.static.ParamAttr("transitions")))
    else:
        rating = fluid.scale(fluid.cos_sim(fluid.fc(pooled, 4), fluid.fc(fluid.fc(pooled, 5), 4)), 5.0)
        loss = fluid.mean(fluid.square_error_cost(rating, n.feed(n.tensor([len(rows) - 1, 1]), [-1, 1])))
    return train(n, loss, plain=sparse)


@network(releases="1.8", stored=8)
def scheduled_training(n: Network) -> Any:
    """In 1.8 a learning rate's schedule is ops in the program. Its random streams are reproduced too."""
    fluid = n.static.layers
    schedules: list[Callable[[], Any]] = [
        lambda: fluid.piecewise_decay([1, 3], [0.1, 0.05, 0.01]),
        lambda: fluid.exponential_decay(0.1, 2, 0.5, n.flag()),
        lambda: fluid.natural_exp_decay(0.1, 2, 0.5, n.flag()),
        lambda: fluid.inverse_time_decay(0.1, 2, 0.5, n.flag()),
        lambda: fluid.polynomial_decay(0.1, 3, cycle=n.flag()),
        lambda: fluid.cosine_decay(0.1, 2, 4),
        lambda: fluid.noam_decay(64, 2),
        lambda: fluid.linear_lr_warmup(fluid.piecewise_decay([3], [0.1, 0.01]), 2, 0.0, 0.1),
    ]
    hidden = activate(n, dense(n, n.feed(n.tensor([4, 3]), [-1, 3]), 4))
    loss = train(n, classify(n, hidden, 4), n.pick(*schedules)())
    n.steps, n.runs_startup = 5, True
    return loss
