"""Models written once, for Paddle 1.8 and for scull. Each takes `fluid`, and returns its loss and a feed."""

import numpy as np

MODELS = {}


def model(build):
    MODELS[build.__name__] = build
    return build


def floats(*shape, seed=0):
    return np.random.RandomState(seed).uniform(-1, 1, shape).astype("float32")


def ids(limit, *shape, seed=0):
    return np.random.RandomState(seed).randint(0, limit, shape).astype("int64")


def classified(fluid, probabilities):
    label = fluid.data("label", [None, 1], "int64")
    fluid.layers.accuracy(probabilities, label)
    return fluid.layers.mean(fluid.layers.cross_entropy(probabilities, label))


def sentences(fluid):
    words = fluid.data("words", [None, 1], "int64", lod_level=1)
    feed = fluid.create_lod_tensor(ids(50, 17, 1), [[5, 1, 8, 3]], fluid.CPUPlace())
    return words, {"words": feed, "label": ids(2, 4, 1)}


@model
def one_layer(fluid):
    loss = fluid.layers.mean(fluid.layers.fc(fluid.layers.data("X", [1]), 10))
    fluid.optimizer.SGD(0.01).minimize(loss)
    return loss, {"X": floats(10, 1)}


@model
def conv_mean(fluid):
    loss = fluid.layers.mean(fluid.layers.conv2d(fluid.layers.data("x", [3, 10, 10]), 5, 2))
    fluid.optimizer.SGD(0.1).minimize(loss)
    return loss, {"x": floats(10, 3, 10, 10)}


@model
def regression(fluid):
    x, y = fluid.data("x", [None, 13]), fluid.data("y", [None, 1])
    loss = fluid.layers.mean(fluid.layers.square_error_cost(fluid.layers.fc(x, 1), y))
    fluid.optimizer.SGD(learning_rate=0.05).minimize(loss)
    samples = [(floats(13, seed=i), [float(i % 3)]) for i in range(20)]
    return loss, fluid.DataFeeder([x, y], fluid.CPUPlace()).feed(samples)


@model
def digits(fluid):
    image = fluid.data("image", [None, 1, 28, 28])
    x = fluid.layers.batch_norm(fluid.nets.simple_img_conv_pool(image, 20, 5, 2, 2, act="relu"))
    x = fluid.nets.simple_img_conv_pool(x, 50, 5, 2, 2, act="relu")
    loss = classified(fluid, fluid.layers.fc(x, 10, act="softmax"))
    fluid.optimizer.Adam(0.001).minimize(loss)
    samples = [(floats(784, seed=i), i % 10) for i in range(8)]
    return loss, fluid.DataFeeder(["image", "label"], fluid.CPUPlace()).feed(samples)


@model
def resnet(fluid):
    layers = fluid.layers

    def conv_bn(x, channels, size, stride, act="relu"):
        return layers.batch_norm(layers.conv2d(x, channels, size, stride, size // 2, bias_attr=False), act)

    x = conv_bn(fluid.data("image", [None, 3, 16, 16]), 8, 3, 1)
    for channels, stride in ((8, 1), (16, 2), (16, 1)):
        with fluid.name_scope("block"):
            branch = conv_bn(conv_bn(x, channels, 3, stride), channels, 3, 1, None)
            shortcut = x if x.shape[1] == channels else conv_bn(x, channels, 1, stride, None)
            x = layers.elementwise_add(branch, shortcut, act="relu")
    loss = classified(fluid, layers.fc(layers.pool2d(x, 8, "avg"), 10, act="softmax"))
    decay = fluid.regularizer.L2Decay(1e-4)
    fluid.optimizer.Momentum(0.01, 0.9, regularization=decay).minimize(loss)
    return loss, {"image": floats(6, 3, 16, 16), "label": ids(10, 6, 1)}


@model
def vgg(fluid):
    x = fluid.data("image", [None, 3, 8, 8])
    x = fluid.nets.img_conv_group(
        x, [8, 8], 2, conv_act="relu", conv_with_batchnorm=True, conv_batchnorm_drop_rate=[0.3, 0], pool_stride=2
    )
    x = fluid.layers.batch_norm(fluid.layers.fc(fluid.layers.dropout(x, 0.5), 16), act="relu")
    loss = classified(fluid, fluid.layers.fc(x, 10, act="softmax"))
    fluid.optimizer.Momentum(0.01, 0.9, use_nesterov=True).minimize(loss)
    return loss, {"image": floats(6, 3, 8, 8), "label": ids(10, 6, 1)}


@model
def word2vec(fluid):
    words = [fluid.data(f"word{i}", [None, 1], "int64") for i in range(4)]
    vectors = [fluid.embedding(word, [40, 8], is_sparse=True, param_attr="shared") for word in words]
    hidden = fluid.layers.fc(fluid.layers.concat(vectors, 1), 16, act="sigmoid")
    loss = classified(fluid, fluid.layers.fc(hidden, 40, act="softmax"))
    fluid.optimizer.Adagrad(0.05, regularization=fluid.regularizer.L2DecayRegularizer(8e-4)).minimize(loss)
    return loss, {"label": ids(40, 12, 1), **{f"word{i}": ids(40, 12, 1, seed=i + 1) for i in range(4)}}


@model
def sentiment_conv(fluid):
    words, feed = sentences(fluid)
    vectors = fluid.layers.embedding(words, [50, 8], is_sparse=True)
    pooled = [fluid.nets.sequence_conv_pool(vectors, 6, size, act="tanh", pool_type="sqrt") for size in (3, 4)]
    loss = classified(fluid, fluid.layers.fc(pooled, 2, act="softmax"))
    fluid.optimizer.Adagrad(0.02).minimize(loss)
    return loss, feed


@model
def sentiment_lstm(fluid):
    layers = fluid.layers
    words, feed = sentences(fluid)
    inputs = layers.embedding(words, [50, 8], is_sparse=True)
    for depth in range(3):
        gates = layers.fc(inputs, 16)
        inputs = [gates, layers.dynamic_lstm(gates, 16, is_reverse=depth % 2 == 1)[0]]
    loss = classified(fluid, layers.fc([layers.sequence_pool(x, "max") for x in inputs], 2, act="softmax"))
    fluid.optimizer.Adam(0.01, lazy_mode=True).minimize(loss)
    return loss, feed


@model
def embed_cnn(fluid):
    layers = fluid.layers
    x = layers.transpose(fluid.embedding(fluid.data("ids", [None, 4, 6], "int64"), [30, 8]), [0, 3, 1, 2])
    x = layers.conv2d(layers.conv2d(x, 4, 3, padding=1, act="relu"), 4, 3, padding="SAME", act="relu")
    loss = layers.mse_loss(layers.fc(layers.pool2d(x, 2, pool_stride=2), 5), fluid.data("target", [None, 5]))
    fluid.optimizer.Adam().minimize(loss)
    return loss, {"ids": ids(30, 3, 4, 6), "target": floats(3, 5)}


@model
def stn_gru(fluid):
    layers, named = fluid.layers, fluid.ParamAttr
    image = fluid.data("image", [3, 1, 12, 12])
    image.stop_gradient = False  # Or Paddle's grid_sampler_grad crashes.
    gates = layers.fc(layers.conv2d(image, 4, 3, act="tanh"), 18)
    state, scores = layers.fill_constant_batch_size_like(image, [-1, 6], "float32", 0), []
    start = fluid.initializer.NumpyArrayInitializer(np.array([0.6, 0.1, 0, -0.1, 0.6, 0], "float32"))
    for _ in range(2):
        state = layers.gru_unit(gates, state, 18, named("gru.w"), named("gru.b"))[0]
        theta = layers.fc(state, 6, 1, named("theta.w", fluid.initializer.Normal(0, 0.02)), named("theta.b", start))
        glimpse = layers.grid_sampler(image, layers.affine_grid(layers.reshape(theta, [-1, 2, 3]), [3, 1, 12, 12]))
        scores.append(layers.fc(glimpse, 10, 1, "digit.w", "digit.b"))
    label = fluid.data("label", [6, 1], "int64")
    loss = layers.mean(layers.softmax_with_cross_entropy(layers.concat(scores), label))
    fluid.optimizer.Momentum(0.01, 0.9).minimize(loss)
    return loss, {"image": floats(3, 1, 12, 12), "label": ids(10, 6, 1)}


@model
def tagger(fluid):
    layers = fluid.layers
    words, feed = sentences(fluid)
    tags = fluid.data("tags", [None, 1], "int64", lod_level=1)
    scores = layers.fc(layers.dynamic_gru(layers.fc(layers.embedding(words, [50, 8]), 12), 4), 3)
    transitions = fluid.ParamAttr("transitions", learning_rate=0.1)
    loss = layers.mean(layers.linear_chain_crf(scores, tags, transitions))
    layers.crf_decoding(scores, transitions)
    fluid.optimizer.RMSProp(0.01, momentum=0.5, centered=True).minimize(loss)
    lengths = feed["words"].recursive_sequence_lengths()
    return loss, {"words": feed["words"], "tags": fluid.create_lod_tensor(ids(3, 17, 1), lengths, fluid.CPUPlace())}


def trained_by(name, optimize):
    """Adds a small model with a sparse table, a frozen bias and a parameter's own regularizer."""

    def build(fluid):
        words, feed = sentences(fluid)
        x = fluid.layers.sequence_pool(fluid.layers.embedding(words, [50, 8], is_sparse=True), "sum")
        own = fluid.ParamAttr(learning_rate=0.5, regularizer=fluid.regularizer.L1Decay(0.01))
        x = fluid.layers.fc(x, 6, 1, own, fluid.ParamAttr(trainable=False), "tanh")
        loss = classified(fluid, fluid.layers.fc(x, 2, act="softmax"))
        optimize(fluid, loss)
        return loss, feed

    MODELS[name] = build


def with_marked_clip(parameters):
    def optimize(fluid, loss):
        fluid.clip.set_gradient_clip(fluid.clip.GradientClipByGlobalNorm(0.1), parameters)
        fluid.optimizer.SGD(1.0).minimize(loss)

    return optimize


def with_clip(make):
    return lambda fluid, loss: fluid.optimizer.SGD(1.0, grad_clip=make(fluid.clip)).minimize(loss)


def with_rate(make):
    return lambda fluid, loss: fluid.optimizer.SGD(make(fluid.layers)).minimize(loss)


for name, optimize in {
    "clip_by_value": with_clip(lambda clip: clip.GradientClipByValue(0.02, -0.01)),
    "clip_by_norm": with_clip(lambda clip: clip.GradientClipByNorm(0.05, lambda p: p.name != "fc_1.b_0")),
    "clip_by_global_norm": with_clip(lambda clip: clip.GradientClipByGlobalNorm(0.1)),
    "clip_as_marked": with_marked_clip(None),
    "clip_partly_marked": with_marked_clip(["fc_0.w_0"]),
    "some_parameters": lambda fluid, loss: fluid.optimizer.Adam(0.1, name="a").minimize(
        loss, None, ["embedding_0.w_0"]
    ),
    "no_grad_set": lambda fluid, loss: fluid.optimizer.SGD(1.0).minimize(loss, no_grad_set={"fc_0.w_0"}),
    "exponential_decay": with_rate(lambda layers: layers.exponential_decay(1.0, 2, 0.5, staircase=True)),
    "natural_exp_decay": with_rate(lambda layers: layers.natural_exp_decay(1.0, 2, 0.5)),
    "inverse_time_decay": with_rate(lambda layers: layers.inverse_time_decay(1.0, 2, 0.5)),
    "polynomial_decay": with_rate(lambda layers: layers.polynomial_decay(1.0, 3, 0.1, 2.0)),
    "polynomial_cycles": with_rate(lambda layers: layers.polynomial_decay(1.0, 2, 0.1, cycle=True)),
    "piecewise_decay": with_rate(lambda layers: layers.piecewise_decay([1, 3], [1.0, 0.3, 0.05])),
    "noam_decay": with_rate(lambda layers: layers.noam_decay(2, 3)),
    "cosine_decay": with_rate(lambda layers: layers.cosine_decay(1.0, 2, 4)),
    "warmup": with_rate(lambda layers: layers.linear_lr_warmup(layers.piecewise_decay([4], [0.8, 0.1]), 2, 0.1, 0.5)),
}.items():
    trained_by(name, optimize)


def build(fluid, name):
    main, startup = fluid.Program(), fluid.Program()
    main.random_seed = startup.random_seed = 7
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        loss, feed = MODELS[name](fluid)
    return main, startup, loss, feed


def train(fluid, name):
    main, startup, loss, feed = build(fluid, name)
    test = main.clone(for_test=True)
    executor = fluid.Executor(fluid.CPUPlace())
    with fluid.scope_guard(fluid.Scope()):
        executor.run(startup)
        losses = [executor.run(program, feed, [loss])[0].item() for program in [main] * 6 + [test] * 2]
    ops = main.global_block().ops
    return {
        "losses": losses,
        "network": " ".join(op.type for op in ops if op.attr("op_role") in (0, 1, 256, 257)),
        "persistables": {v.name: list(v.shape) for v in main.list_vars() if v.persistable},
    }


ON_PLACES = ("regression", "digits", "resnet", "word2vec", "sentiment_lstm", "clip_by_global_norm")


def train_on_places(fluid, name):
    """Each place's loss in each step, on two places that get as many samples."""
    main, startup, loss, feed = build(fluid, name)
    executor = fluid.Executor(fluid.CPUPlace())
    compiled = fluid.CompiledProgram(main).with_data_parallel(loss.name, places=fluid.cpu_places(2))
    with fluid.scope_guard(fluid.Scope()):
        executor.run(startup)
        return [executor.run(compiled, feed, [loss])[0].tolist() for _ in range(6)]
