"""Loops, branches and tensor arrays."""

from __future__ import annotations

from typing import Any

from ..case import Case
from ..draw import ALL_TYPES, NUMBERS, i32
from ..generators import network, ops
from ..network import Network


@ops("assign")
def assign(c: Case) -> None:
    c.op(X=c.tensor(c.shape(empty=0.1), c.dtype((*NUMBERS, "bool"))))


@ops("increment")
def increment(c: Case) -> None:
    c.op(X=c.tensor([1] if c.old else c.pick([1], []), c.dtype(NUMBERS)), step=c.maybe(c.pick(2.0, -1.5)))


@ops("select_input", releases="1.8 2.6")
def select_input(c: Case) -> None:
    dtype = c.dtype(ALL_TYPES)
    c.op(X=[c.tensor(None, dtype) for _ in range(3)], Mask=i32([c.integer(0, 2)]))


@ops("select_output", releases="1.8 2.6")
def select_output(c: Case) -> None:
    c.op(X=c.tensor(None, c.dtype(ALL_TYPES)), Mask=i32([0]), out="Out*1")


class Api:
    """What Paddle 1.8 keeps in fluid.layers, and later releases in several places."""

    def __init__(self, n: Network) -> None:
        paddle = n.paddle
        self._modules = [paddle.fluid.layers] if n.old else [paddle.static.nn, paddle.tensor, paddle]
        self.mean = paddle.fluid.layers.reduce_mean if n.old else paddle.mean

    def __getattr__(self, name: str) -> Any:
        return next(getattr(module, name) for module in self._modules if hasattr(module, name))

    def count(self, value: int) -> Any:
        return self.fill_constant([1], "int64", value)


@network(releases="1.8 2.6")
def branches(n: Network) -> Any:
    api, x = Api(n), n.feed(n.tensor([2, 3]))

    def positive() -> Any:
        return api.cond(api.mean(x) > 0.5, lambda: api.fc(x, 3), lambda: api.tanh(x))

    return api.cond(api.mean(x) > 0, positive, lambda: x * 2) + 1


@network(releases="1.8 2.6")
def nested_loops(n: Network) -> Any:
    api, x, limit = Api(n), n.feed(n.tensor([2, 3])), n.feed(n.tensor([1], "int64", 0, 4))

    def outer(i: Any, h: Any) -> Any:
        _, h = api.while_loop(lambda j, _: j < i, lambda j, g: [j + 1, api.tanh(api.fc(g, 3))], [api.count(0), h])
        return [i + 1, api.cond(api.mean(h) > 0, lambda: h - x, lambda: h + 1)]

    return api.while_loop(lambda i, _: i < limit, outer, [api.count(0), x * 1.5])


@network(releases="1.8 2.6")
def arrays(n: Network) -> Any:
    api, x, limit = Api(n), n.feed(n.tensor([2, 3])), n.feed(n.tensor([1], "int64", 0, 4))
    array = api.array_write(x, api.count(0))

    def body(i: Any) -> Any:
        api.array_write(api.array_read(array, i) * 0.5 + x, i + 1, array)
        return [i + 1]

    api.while_loop(lambda i: i < limit, body, [api.count(0)])
    join = api.tensor_array_to_tensor if n.old else n.paddle.tensor.manipulation.tensor_array_to_tensor
    joined, sizes = join(array, axis=n.integer(0, 1), use_stack=n.flag())
    return [joined, api.array_length(array), *([sizes] if n.old else [])]  # Paddle 2.6 leaves the sizes unset.


@network(releases="1.8 2.6")
def printing(n: Network) -> Any:
    return (n.paddle.fluid.layers if n.old else n.paddle.static).Print(n.feed(n.tensor([2])), first_n=1) * 2


@network(releases="1.8")
def learning_rate_schedule(n: Network) -> Any:
    fluid = n.paddle.fluid
    loss = fluid.layers.mean(fluid.layers.square(fluid.layers.fc(n.feed(n.tensor([4, 3])), 2)))
    rate = fluid.layers.linear_lr_warmup(fluid.layers.piecewise_decay([3, 5], [0.1, 0.05, 0.01]), 2, 0.0, 0.1)
    fluid.optimizer.SGD(rate).minimize(loss)
    n.steps = n.integer(1, 7)
    return [loss, rate]
