"""One small program for each public function and layer of Paddle, called with the first arguments that it accepts.

Importing this starts Paddle, so it is not among the families, and nothing of it is stored.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from itertools import product
from typing import Any, Callable

import numpy as np

from .draw import Skipped, f32
from .generators import network
from .network import Network
from .oracle import HAS_PIR, fresh_programs, paddle
from .pir_draw import Build, Pir
from .public_names import is_layer, public_names, real_tensors

# A function whose first parameter has another name does not work on a tensor, and may change Paddle's settings.
TENSOR_PARAMETERS = ("x", "input", "inputs", "logit", "logits", "input1", "x1", "a", "condition", "arr", "tensor")

ARGUMENTS: list[Build] = [
    lambda p: [p.positive(3, 4)],
    lambda p: [p.positive(3, 4), p.positive(3, 4)],
    lambda p: [p.feed(p.n.tensor([3, 3], low=0, high=0.5) + np.diag(f32([4, 5, 6])))],
    lambda p: [p.positive(3, 4), 1],
    lambda p: [p.positive(3, 3), p.positive(3, 3)],
    lambda p: [p.positive(4)],
    lambda p: [p.positive(4), p.positive(4)],
    lambda p: [p.ints(4, least=1, below=9)],
    lambda p: [p.ints(4, least=1, below=9), p.ints(4, least=1)],
    lambda p: [p.mask(3, 4)],
    lambda p: [p.positive(3, 4), p.ints(3)],
    lambda p: [p.positive(3, 4), p.ints(3, 4)],
    lambda p: [p.positive(3, 4), p.mask(3, 4)],
    lambda p: [p.positive(3, 4), [1, 0]],
    lambda p: [p.positive(3, 4), 1, 1],
    lambda p: [p.positive(3, 3), p.positive(3, 3), p.positive(3, 3)],
    lambda p: [[p.positive(3, 3), p.positive(3, 3)]],
    *[lambda p, rank=rank: [p.distinct(2, *[4] * rank)] for rank in (2, 3, 4)],  # type: ignore[misc]
    *[lambda p, rank=rank: [p.distinct(2, *[4] * rank), 2] for rank in (2, 3, 4)],  # type: ignore[misc]
    *[lambda p, rank=rank: [p.x(2, *[4] * rank), p.x(4, *[4] * rank)] for rank in (2, 3, 4)],  # type: ignore[misc]
]
LAYER_ARGUMENTS = [(), (2,), (4,), (4, 4), (4, 4, 3)]


def evaluating(layer: Any, arguments: tuple[int, ...]) -> Callable[..., Any]:
    def call(*inputs: Any) -> Any:
        built = layer(*arguments)
        built.eval()
        return built(*inputs)

    return call


def public() -> Iterator[tuple[str, list[Callable[..., Any]]]]:
    """Each name, and the ways to call it."""
    for module, name in public_names():
        value, full_name = getattr(module, name), f"{module.__name__}.{name}"
        if is_layer(value):
            yield full_name, [evaluating(value, arguments) for arguments in LAYER_ARGUMENTS]
            continue
        parameters = list(inspect.signature(value).parameters)
        if "training" in parameters:
            yield full_name, [lambda *inputs, call=value: call(*inputs, training=False)]
        elif parameters and parameters[0] in TENSOR_PARAMETERS:
            yield full_name, [value]


def results_of(n: Network, call: Callable[..., Any], arguments: Build) -> list[Any]:
    n.paddle, n.static = paddle, paddle.static
    return real_tensors(call(*arguments(Pir(n))))


def is_accepted(n: Network, call: Callable[..., Any], arguments: Build) -> bool:
    trial = Network(n.name, n.release, "trial")
    with fresh_programs(HAS_PIR):
        try:
            results = results_of(trial, call, arguments)
            executor = paddle.static.Executor(paddle.CPUPlace())
            executor.run(paddle.static.default_startup_program())
            return bool(results) and bool(executor.run(feed=trial.feeds, fetch_list=results))
        except Exception:
            return False


def add(name: str, calls: list[Callable[..., Any]]) -> None:
    def generate(n: Network) -> list[Any]:
        for call, arguments in product(calls, ARGUMENTS):
            if is_accepted(n, call, arguments):
                return results_of(n, call, arguments)
        raise Skipped

    generate.__name__ = name
    network(releases="2.6", pir=HAS_PIR, fixed=True)(generate)


for public_name, ways in public():
    add(public_name, ways)
