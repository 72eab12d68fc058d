"""Whole programs in Paddle 3's JSON: training, ops in place, branches, loops and arrays."""

from __future__ import annotations

from typing import Any

from ..draw import f32, i64
from ..generators import network
from ..network import Network
from ..pir_draw import Build, Pir, register


def train(p: Pir, optimizer: Any, sparse: bool = False) -> Any:
    """From the startup program on, with batch_norm's statistics and the optimizer's state compared too."""

    def seeded() -> Any:
        return p.nn.initializer.Assign(p.n.tensor([3, 3], low=-1, high=1))

    table = p.nn.Embedding(3, 3, sparse=sparse, weight_attr=seeded())
    norm, linear = p.nn.BatchNorm1D(3), p.nn.Linear(3, 3, seeded())
    hidden = norm(p.feed(p.n.tensor([5, 3]), [-1, 3])) + table(p.ints(5))
    loss = p.F.cross_entropy(linear(p.F.relu(hidden)), p.ints(5, 1))
    optimizer.minimize(loss)
    p.n.steps, p.n.runs_startup = 3, True
    return loss


def with_fed_betas(p: Pir) -> Any:
    betas = [p.n.feed(f32([value])) for value in (0.8, 0.9, 1e-3)]
    return train(p, p.paddle.optimizer.Adam(0.1, *betas))


TRAINING: dict[str, Build] = {
    "sgd": lambda p: train(p, p.paddle.optimizer.SGD(0.1, weight_decay=0.1)),
    "sgd_sparse": lambda p: train(p, p.paddle.optimizer.SGD(0.1), sparse=True),
    "rmsprop": lambda p: train(p, p.paddle.optimizer.RMSProp(0.01, 0.8, 1e-3, 0.5, p.n.flag())),
    "momentum": lambda p: train(p, p.paddle.optimizer.Momentum(0.1, 0.8, use_nesterov=True, weight_decay=0.1)),
    "adagrad": lambda p: train(p, p.paddle.optimizer.Adagrad(0.1, 1e-3)),
    "adam": lambda p: train(p, p.paddle.optimizer.Adam(0.1, 0.8, 0.9, 1e-3)),
    "adam_with_fed_betas": with_fed_betas,
    "adamw": lambda p: train(
        p, p.paddle.optimizer.AdamW(0.1, epsilon=1e-3, weight_decay=0.2, grad_clip=p.nn.ClipGradByGlobalNorm(0.5))
    ),
}
register(__name__, TRAINING)


@network(pir=True)
def in_place(n: Network) -> Any:
    """Later readers of an operand see what was written over it, even if it began as a constant."""
    p = Pir(n)
    x, y, count = p.x(2, 3) * 2, p.x(2, 3) * 2, p.paddle.full([1], 1, "int64")
    before = p.paddle.tile(x, count)
    p.paddle.increment(count)
    p.ops.relu_(x)  # Not through its result: Paddle does not order a write to that before the readers of x.
    p.ops.add_(x, y)
    p.ops.where_(p.mask(2, 3), y, x)
    p.ops.scale_(y, 3.0, 1.0, True)
    target = p.paddle.zeros([2, 3])
    p.paddle.assign(x, target)
    return [before, p.paddle.tile(x, count), y + 0, target + 0]


@network(pir=True)
def branches(n: Network) -> Any:
    p = Pir(n)
    x, cond = p.feed(n.tensor([3, 2]), [-1, 2]), n.static.nn.cond
    results = []
    for outer, inner in ((True, True), (True, False), (False, True)):
        first, second = p.feed(i64([outer])) > 0, p.feed(i64([inner])) > 0
        changed = x * 2

        def taken(second: Any = second, changed: Any = changed) -> Any:
            p.ops.relu_(changed)
            return cond(second, lambda: x[:1], lambda: p.paddle.tanh(x)), x

        results += [*cond(first, taken, lambda: (x, p.paddle.ones([3, 2]))), changed + 0]
    return results


@network(pir=True)
def loops(n: Network) -> Any:
    """Three values go round, one grows, and one loop is inside the other. It may not run at all."""
    p = Pir(n)
    loop, count = n.static.nn.while_loop, p.ints(1, below=5)

    def body(i: Any, a: Any, b: Any, c: Any, grown: Any) -> Any:
        _, a = loop(lambda j, _: j < i, lambda j, a: (j + 1, a * 0.5 + 1), [p.paddle.zeros([1], "int64"), a])
        return i + 1, b, c, a, p.paddle.concat([grown, c])

    start = [p.paddle.zeros([1], "int64"), p.x(2), p.x(2), p.x(2), p.feed(n.tensor([1]), [-1])]
    swapped = loop(lambda i, a, b: i < count, lambda i, a, b: (i + 1, b, a), start[:3])
    return [*loop(lambda i, *_: i < count, body, start), *swapped]


@network(pir=True)
def arrays(n: Network) -> Any:
    p = Pir(n)
    tensor, count = p.paddle.tensor, p.ints(1, least=2, below=5)
    zero = p.paddle.zeros([1], "int64")
    array = tensor.array_write(p.x(2, 3), zero)

    def body(i: Any, array: Any) -> Any:
        tensor.array_write(p.paddle.tanh(tensor.array_read(array, i)), i + 1, array)
        return i + 1, array

    _, array = n.static.nn.while_loop(lambda i, _: i < count, body, [zero, array])
    joined = [tensor.manipulation.tensor_array_to_tensor(array, 1, stacks)[0] for stacks in (True, False)]
    copy = p.paddle.assign(array)
    return [*joined, tensor.array_length(copy), array[-1], array[1], array[p.feed(i64(-2))]]


@network(pir=True)
def shortened_arrays(n: Network) -> Any:
    p = Pir(n)
    tensor = p.paddle.tensor
    array = tensor.create_array("float32", [p.x(2) for _ in range(5)])
    popped = p.paddle._C_ops.array_pop(array, n.pick(-1, 0, 2))
    return [popped, *(tensor.manipulation.tensor_array_to_tensor(part, 0)[0] for part in (array, array[1:3]))]


@network(pir=True)
def cell_in_a_loop(n: Network) -> Any:
    """This loop has no values of its own: it overwrites the counter, the condition and the arrays around it."""
    p = Pir(n)
    return p.nn.RNN(p.nn.GRUCell(3, 2), is_reverse=n.flag())(p.feed(n.tensor([2, 4, 3]), [-1, -1, 3]))


@network(pir=True)
def greedy_decoder(n: Network) -> Any:
    """Python's own loop, break and list, as Paddle converts them."""
    p = Pir(n)
    paddle, weight, table = p.paddle, p.x(3, 4), p.x(4, 3)

    def decode(hidden: Any, steps: Any) -> Any:
        tokens = paddle.zeros([hidden.shape[0], 6], "int64")
        states = []
        assert steps < 7
        for i in range(steps):
            token = paddle.matmul(hidden, weight).argmax(-1)
            tokens[:, i] = token
            hidden = paddle.tanh(hidden + table[token])
            states.append(hidden)
            if (tokens == 3).any(-1).all():
                break
        return tokens, paddle.stack(states), states[-1]

    converted = paddle.jit.dy2static.convert_to_static(decode)
    with paddle.base.dygraph.base.to_static_mode_guard(True):
        return converted(p.feed(n.tensor([2, 3]), [-1, 3]), p.feed(i64(5)))
