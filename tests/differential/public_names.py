"""The public functions and layers of Paddle that the sweeps go through. Importing this starts Paddle."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

from .oracle import paddle
from .pir_draw import flat

# Their answers are random, or are whatever the memory held.
UNCOMPARABLE = ("rand", "bernoulli", "poisson", "multinomial", "gumbel", "standard_gamma", "empty", "lowrank")


def is_layer(value: Any) -> bool:
    return inspect.isclass(value) and issubclass(value, paddle.nn.Layer)


def public_names() -> Iterator[tuple[Any, str]]:
    """Each with its module. Those that work in place are left out."""
    for module in (paddle, paddle.nn, paddle.nn.functional, paddle.linalg, paddle.fft, paddle.vision.ops):
        for name in sorted(set(module.__all__)):
            value = getattr(module, name, None)
            comparable = not name.endswith("_") and not any(word in name.lower() for word in UNCOMPARABLE)
            if comparable and (is_layer(value) or inspect.isfunction(value)):
                yield module, name


def real_tensors(results: Any) -> list[Any]:
    """Those among a call's results, with complex numbers as pairs, which is how the tester compares them."""
    tensors = [result for result in flat(results) if hasattr(result, "stop_gradient")]
    return [paddle.as_real(tensor) if "COMPLEX" in str(tensor.dtype).upper() else tensor for tensor in tensors]
