"""The decorators that register generators, and the search for them."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, TypeVar

from .case import Case
from .network import Network

EVERY_RELEASE = "1.8 2.6 3.3"
WritesCase = TypeVar("WritesCase", bound=Callable[[Case], object])
BuildsNetwork = TypeVar("BuildsNetwork", bound=Callable[[Network], Any])


@dataclass
class Generator:
    name: str
    function: Callable[[Any], Any]
    releases: str
    op_type: str = ""  # Empty for a network.
    gradient: bool = False
    fixed: bool = False
    pir: bool = False
    stored: int = 5  # Cases for each release in the stored slice.

    @property
    def family(self) -> str:
        return self.function.__module__.rpartition(".")[2]


_registered: list[Generator] = []


def ops(types: str, releases: str = EVERY_RELEASE) -> Callable[[WritesCase], WritesCase]:
    """Draws cases for each of these ops. "relu+" also draws them as relu_grad, with Case.grad() at the end."""

    def register(function: WritesCase) -> WritesCase:
        for word in types.split():
            op_type = word.rstrip("+")
            _registered.append(Generator(op_type, function, releases, op_type))
            if word.endswith("+"):
                _registered.append(Generator(op_type + "_grad", function, releases, op_type, gradient=True))
        return function

    return register


def trap(types: str, releases: str = EVERY_RELEASE) -> Callable[[WritesCase], WritesCase]:
    """One fixed case for each of these ops, named OP.FUNCTION."""

    def register(function: WritesCase) -> WritesCase:
        for op_type in types.split():
            _registered.append(Generator(f"{op_type}.{function.__name__}", function, releases, op_type, fixed=True))
        return function

    return register


def network(
    releases: str = EVERY_RELEASE, pir: bool = False, fixed: bool = False, stored: int = 2
) -> Callable[[BuildsNetwork], BuildsNetwork]:
    """Programs built through Paddle's API, named after the function. With `pir`, Paddle 3 saves them as JSON."""

    def register(function: BuildsNetwork) -> BuildsNetwork:
        name = function.__name__ + ".pir" * pir
        _registered.append(Generator(name, function, "3.3" if pir else releases, fixed=fixed, pir=pir, stored=stored))
        return function

    return register


def find(words: Sequence[str]) -> list[Generator]:
    """Those of the named families, ops and generators, or all. An op's name brings its gradient and its traps."""
    if list(words) in (["sweep"], ["examples"]):
        importlib.import_module(f"{__package__}.{words[0]}")
        return _registered
    families = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "ops")])]
    for family in words if words and set(words) <= set(families) else families:
        importlib.import_module(f"{__package__}.ops.{family}")

    def names(generator: Generator) -> set[str]:
        return {generator.name, generator.name.partition(".")[0], generator.op_type, generator.family}

    for word in words:
        if not any(word in names(generator) for generator in _registered):
            sys.exit(f"No family, op or generator is named {word}; the families are {', '.join(families)}")
    return [generator for generator in _registered if not words or names(generator) & set(words)]
