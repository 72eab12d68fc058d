"""Small likenesses of the models in Paddle's "book" of fluid, trained for a few steps."""

from __future__ import annotations

from typing import Any

from ..generators import network
from ..network import Network

WORDS = 13


def ids(n: Network, rows: int, count: int = WORDS) -> Any:
    return n.feed(n.tensor([rows, 1], "int64", 0, count - 1), [-1, 1])


def sentences(n: Network, offsets: list[int], count: int = WORDS) -> Any:
    return n.feed(n.lod(n.tensor([offsets[-1], 1], "int64", 0, count - 1), offsets), [-1, 1])


def embed(n: Network, words: Any, width: int = 4, name: str | None = None) -> Any:
    return n.static.layers.embedding(words, [WORDS, width], is_sparse=True, param_attr=name)


def train(n: Network, loss: Any, optimizer: Any) -> Any:
    optimizer.minimize(loss)
    n.steps = 4
    return loss


def classify(n: Network, features: Any, rows: int, classes: int) -> Any:
    layers = n.static.layers
    return layers.mean(layers.cross_entropy(layers.fc(features, classes, act="softmax"), ids(n, rows, classes)))


def convolve(n: Network, x: Any, window: int, pool: str) -> Any:
    return n.static.nets.sequence_conv_pool(x, 3, window, act="tanh", pool_type=pool)


@network(releases="1.8", stored=1)
def word2vec(n: Network) -> Any:
    layers, rows = n.static.layers, n.integer(2, 6)
    context = layers.concat([embed(n, ids(n, rows), name="shared") for _ in range(4)], axis=1)
    loss = classify(n, layers.fc(context, 5, act="sigmoid"), rows, WORDS)
    decay = n.static.regularizer.L2Decay(0.01)
    return train(n, loss, n.static.optimizer.Adagrad(0.1, regularization=n.maybe(decay)))


@network(releases="1.8", stored=1)
def sentiment_by_convolution(n: Network) -> Any:
    offsets = n.offsets(longest=7)
    words = embed(n, sentences(n, offsets))
    loss = classify(n, [convolve(n, words, window, "sqrt") for window in (3, 4)], len(offsets) - 1, 2)
    return train(n, loss, n.static.optimizer.Adagrad(0.1))


@network(releases="1.8", stored=1)
def sentiment_by_stacked_lstm(n: Network) -> Any:
    layers, offsets = n.static.layers, n.offsets(longest=7)
    below = [embed(n, sentences(n, offsets))]
    for depth in range(3):
        projected = layers.fc(below, 8)
        below = [projected, layers.dynamic_lstm(projected, 8, is_reverse=depth % 2 == 1)[0]]
    loss = classify(n, [layers.sequence_pool(x, "max") for x in below], len(offsets) - 1, 2)
    return train(n, loss, n.static.optimizer.Adam(0.02, epsilon=1e-4))


@network(releases="1.8", stored=1)
def semantic_roles(n: Network) -> Any:
    layers, offsets, tags = n.static.layers, n.offsets(longest=7), 3
    mixed = layers.sums([layers.fc(embed(n, sentences(n, offsets), name="shared"), 8) for _ in range(2)])
    for depth, width in enumerate([8, tags]):
        activations = {"candidate_activation": "relu", "cell_activation": "sigmoid"}
        hidden = layers.dynamic_lstm(mixed, 8, is_reverse=depth == 1, **activations)[0]
        mixed = layers.sums([layers.fc(x, width, act="tanh") for x in (mixed, hidden)])
    transitions = n.static.ParamAttr(name="transitions", learning_rate=0.5)
    loss = layers.mean(layers.linear_chain_crf(mixed, sentences(n, offsets, tags), transitions))
    path = layers.crf_decoding(mixed, transitions)
    return [train(n, loss, n.static.optimizer.SGD(layers.exponential_decay(0.1, 2, 0.5, staircase=True))), path]


@network(releases="1.8", stored=1)
def recommender(n: Network) -> Any:
    layers, rows = n.static.layers, n.integer(2, 5)
    user = [layers.fc(embed(n, ids(n, rows)), 3) for _ in range(2)]
    categories, title = (embed(n, sentences(n, n.offsets(rows))) for _ in range(2))
    film = [layers.sequence_pool(categories, "sum"), convolve(n, title, 3, "sum")]
    likeness = layers.cos_sim(*[layers.fc(layers.concat(side, axis=1), 5, act="tanh") for side in (user, film)])
    errors = layers.square_error_cost(layers.scale(likeness, 5), n.feed(n.tensor([rows, 1], low=1, high=5), [-1, 1]))
    return train(n, layers.mean(errors), n.static.optimizer.SGD(0.002))


@network(releases="1.8", stored=1)
def clipped_gru(n: Network) -> Any:
    layers, offsets = n.static.layers, n.offsets(longest=7)
    hidden = layers.dynamic_gru(layers.fc(embed(n, sentences(n, offsets)), 9), 3)
    loss = classify(n, layers.sequence_last_step(hidden), len(offsets) - 1, 3)
    return train(n, loss, n.static.optimizer.SGD(0.5, grad_clip=n.static.clip.GradientClipByGlobalNorm(0.1)))
