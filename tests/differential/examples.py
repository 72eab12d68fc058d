"""A sweep with other arguments: the calls in the examples of each public function's and layer's own docstring.

The examples run eagerly, in the peer, while the calls are noted. Each is then made again in a static program, whose
feeds are the call's tensors. Importing this starts Paddle, so it is not among the families, and none of it is stored.
"""

from __future__ import annotations

import contextlib
import doctest
import inspect
import os
import pickle
import re
import signal
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Callable

import numpy as np

from .draw import Array, Skipped
from .generators import network
from .network import Network
from .oracle import HAS_PIR, paddle
from .public_names import is_layer, public_names, real_tensors

MOST_CALLS = 6
MOST_ELEMENTS = 1 << 20
SECONDS_A_NAME = 20
# Such examples would reach for the network, or start other processes.
OUTSIDE = re.compile(r"http|download|datasets|distributed|hub|pretrained")
# Random too, though no part of their names says so.
RANDOM = ("normal", "log_normal", "standard_normal", "uniform", "binomial", "class_center_sample")


@dataclass
class Fed:
    """A tensor among the arguments, as opposed to an array that the example passed as it is."""

    array: Array


@dataclass
class TypeName:
    """Paddle has one class of types for eager code and another for JSON programs."""

    name: str


Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(mapped(change, element) for element in value)
    if isinstance(value, dict):
        return {key: mapped(change, element) for key, element in value.items()}
    return change(value)


def noted(value: Any) -> Any:
    if isinstance(value, paddle.Tensor):
        if value.size > MOST_ELEMENTS or value.dtype == paddle.bfloat16:
            raise Skipped
        return Fed(value.numpy())
    return TypeName(str(value).rpartition(".")[2]) if isinstance(value, paddle.dtype) else value


def note_calls(module: Any, name: str) -> list[bytes]:
    """Runs the examples. A function's call is a pickle of one Arguments, and a layer's of two."""
    value, calls, built = getattr(module, name), [], {}

    def note(result: Any, *arguments: Arguments) -> None:
        with contextlib.suppress(Exception):  # A lambda, a layer or a large tensor.
            if real_tensors(result):  # Any other call may change Paddle's settings, or write a file.
                calls.append(pickle.dumps(mapped(noted, arguments)))

    def watch(owner: Any, attribute: str, after: Callable[[Any, Arguments], None]) -> None:
        original = getattr(owner, attribute)

        def watched(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            after(result, (args, kwargs))
            return result

        setattr(owner, attribute, watched)

    def without_self(call: Arguments) -> Arguments:
        return call[0][1:], call[1]

    if is_layer(value):
        watch(value, "__init__", lambda _, call: built.update({id(call[0][0]): without_self(call)}))
        watch(value, "forward", lambda result, call: note(result, built[id(call[0][0])], without_self(call)))
    else:
        watch(module, name, note)
    examples = doctest.DocTestParser().get_examples(value.__doc__ or "")
    if any(OUTSIDE.search(example.source) for example in examples):
        return []
    paddle.disable_static()
    paddle.seed(1)
    np.random.seed(1)
    names: dict[str, Any] = {}
    for example in examples:
        with contextlib.suppress(Exception):  # Some want a GPU.
            exec(example.source, names)
    return list(dict.fromkeys(calls))


def calls_of(module: Any, name: str) -> list[list[Arguments]]:
    """In a process and a folder of their own, since examples change Paddle's settings and write files."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as file:
        if (child := os.fork()) == 0:
            try:
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                signal.alarm(SECONDS_A_NAME)
                os.chdir(folder)
                pickle.dump(note_calls(module, name), file)
                file.flush()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        file.seek(0)
        if not (pickled := file.read()):
            print(f"The examples of {module.__name__}.{name} did not finish, and are passed over")
        return [pickle.loads(call) for call in pickle.loads(pickled)] if pickled else []


def other_values(name: str, value: Any, docstring: str) -> list[Any]:
    """What else to try for a parameter. Paddle refuses those that make no sense."""
    if name in ("name", "training") or name.endswith("_attr"):
        return []
    if isinstance(value, bool):
        return [not value]
    if name in ("axis", "dim"):
        return [0, 1, -1, None]
    if isinstance(value, (int, float)):
        return [value + 1 if isinstance(value, int) else 0.5 * value + 0.25]
    described = re.search(rf"^( +){name} ?\(.*(\n\1 .*)*", docstring, re.MULTILINE)
    return re.findall(r"[\"'`](\w+)[\"'`]", described[0]) if isinstance(value, str) and described else []


def variants_of(value: Any, call: list[Arguments]) -> Iterator[list[Arguments]]:
    """The call with its tensors in the other width, and then with one argument changed at a time."""

    def rewidened(argument: Any) -> Any:
        other = {"float32": "float64", "float64": "float32", "int32": "int64", "int64": "int32"}
        if not isinstance(argument, Fed):
            return argument
        return Fed(argument.array.astype(other.get(argument.array.dtype.name, argument.array.dtype)))

    yield mapped(rewidened, call)
    (args, kwargs), *rest = call
    try:
        bound = inspect.signature(value).bind(*args, **kwargs)
    except TypeError:  # Paddle 3 also takes PyTorch's names for some parameters.
        return
    bound.apply_defaults()
    for name, given in dict(bound.arguments).items():
        for other in dict.fromkeys(other_values(name, given, value.__doc__)):
            if isinstance(given, Fed) or other == given:
                continue
            bound.arguments[name] = other
            yield [(bound.args, bound.kwargs), *rest]
        bound.arguments[name] = given


def add(name: str, function: Any, call: list[Arguments], has_open_batch: bool = False) -> None:
    def generate(n: Network) -> list[Any]:
        def given(value: Any) -> Any:
            if isinstance(value, Fed):
                shape = value.array.shape
                return n.feed(value.array, [-1, *shape[1:]] if has_open_batch and shape else shape)
            return value.name if isinstance(value, TypeName) else value

        *construction, (args, kwargs) = mapped(given, call)
        run = function
        if construction:
            run = function(*construction[0][0], **construction[0][1])
            run.eval()
        elif "training" in inspect.signature(function).parameters:
            bound = inspect.signature(function).bind(*args, **kwargs)
            bound.arguments["training"] = False
            args, kwargs = bound.args, bound.kwargs
        results = real_tensors(run(*args, **kwargs))
        if not results or (has_open_batch and not n.feeds):
            raise Skipped
        return results

    generate.__name__ = name
    network(releases="2.6", pir=HAS_PIR, fixed=True)(generate)


def add_cases(module: Any, name: str) -> None:
    function, stem = getattr(module, name), f"{module.__name__}.{name}"
    calls = calls_of(module, name)[:MOST_CALLS]
    for index, call in enumerate(calls):
        add(f"{stem}.call{index}", function, call)
        add(f"{stem}.open_batch{index}", function, call, has_open_batch=True)
    for index, call in enumerate(variants_of(function, calls[0]) if calls else []):
        add(f"{stem}.variant{index}", function, call)


# All the examples run now, because a fork is unsafe once Paddle has run a program and started its threads.
for public_module, public_name in public_names():
    if public_name not in RANDOM:
        add_cases(public_module, public_name)
