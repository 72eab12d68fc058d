"""What the generators of Paddle 3's JSON programs have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

import numpy as np

from .draw import Array
from .generators import network
from .network import Network


class Pir:
    """Paddle's modules under short names, and inputs for them."""

    def __init__(self, n: Network) -> None:
        self.n = n
        self.paddle = n.paddle
        self.nn = n.paddle.nn
        self.F = n.paddle.nn.functional
        self.computes_operands = False
        self.has_operands = False
        self.sources: list[Any] = []

    @property
    def ops(self) -> Any:
        return self.paddle.base.core.pir.ops

    @property
    def api(self) -> Any:
        """The public function that the case is named after."""
        name = self.n.name.partition(".")[0]
        name = name[: -len("_grad")] if self.n.wants_gradient else name
        paddle = self.paddle
        modules = self.F, paddle.linalg, paddle, paddle.signal, paddle.geometric, paddle.vision.ops, paddle.text
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    @property
    def own(self) -> Any:
        name = self.n.name.partition(".")[0]
        return getattr(self.ops, name[: -len("_grad")] if self.n.wants_gradient else name)

    def feed(self, array: Array, declared: Sequence[int] | None = None) -> Any:
        value = self.n.feed(array, declared)
        if self.n.wants_gradient and array.dtype.kind == "f":
            value.stop_gradient = False
            self.sources.append(value)
        return value

    def x(self, *shape: int, low: float = -2, high: float = 2) -> Any:
        return self.feed(self.n.tensor(shape, "float32", low, high))

    def positive(self, *shape: int) -> Any:
        return self.x(*shape, low=0.125, high=0.875)

    def distinct(self, *shape: int) -> Any:
        return self.feed(self.n.distinct(shape))

    def fixed(self, *shape: int, low: float = -2, high: float = 2) -> Any:
        """Floats whose gradient is not asked for."""
        return self.n.feed(self.n.tensor(shape, "float32", low, high))

    def ints(self, *shape: int, below: int = 3, least: int = 0, dtype: str = "int64") -> Any:
        return self.feed(self.n.tensor(shape, dtype, least, below - 1))

    def mask(self, *shape: int) -> Any:
        return self.feed(self.n.tensor(shape, "bool"))

    def rows(self, width: int, below: int = 0) -> Any:
        """Sequences of 2, 1 and 3 rows: of floats, or of integers below `below`."""
        array = self.n.tensor([6, width], "int64", 0, below - 1) if below else self.n.tensor([6, width], low=-1, high=1)
        return self.feed(self.n.lod(array, [0, 2, 3, 6]), [-1, width])

    def operand(self, value: Any, dtype: str = "") -> Any:
        """A number or a list: as it is the first time that a case is built, and as a fed tensor the second."""
        self.has_operands = True
        if not self.computes_operands:
            return value
        return self.n.feed(np.array(value, dtype or ("float32" if isinstance(value, float) else "int64")))

    def pieces(self, values: Sequence[int], dtype: str = "int64") -> list[Any]:
        """A list whose first element is an operand."""
        return [self.operand(values[0], dtype), *values[1:]]

    def legacy(self, op_type: str, inputs: dict[str, Array], **attrs: Any) -> Any:
        """Replaces the program by Paddle's own translation of one ProgramDesc op, and returns its result."""
        with self.paddle.pir_utils.OldIrGuard():
            program = self.paddle.static.Program()
            block = program.global_block()
            for slot, array in inputs.items():
                self.n.feeds[slot] = array
                var = block.create_var(name=slot, shape=array.shape, dtype=array.dtype)
                data = {"name": slot, "shape": array.shape, "dtype": var.dtype, "place": 0}
                block.append_op(type="data", outputs={"out": var}, attrs=data)
            proto = self.paddle.base.framework.OpProtoHolder.instance().get_op_proto(op_type)
            outputs = {slot.name: block.create_var(name=slot.name, dtype="float32") for slot in proto.outputs}
            block.append_op(type=op_type, inputs={s: block.var(s) for s in inputs}, outputs=outputs, attrs=attrs)
        translated = self.paddle.pir.translate_to_pir(program.desc)
        self.paddle.pir.core.switch_main_program(translated)
        return translated.global_block().ops[-1].result(0)


Build = Callable[[Pir], Any]


def flat(values: Any) -> list[Any]:
    return [leaf for value in values for leaf in flat(value)] if isinstance(values, (list, tuple)) else [values]


def build_case(n: Network, build: Build, gradient: bool) -> list[Any]:
    n.wants_gradient = gradient
    p = Pir(n)
    results = flat(build(p))
    if p.has_operands:
        p.computes_operands = True
        results += flat(build(p))
    if not gradient:
        return results
    loss = n.paddle.add_n([n.paddle.square(result).sum() for result in results])
    gradients = [value for value in n.static.gradients(loss, p.sources) if value is not None]
    # Some of Paddle 3's gradients have lost the LoD that they had in Paddle 2.
    return [value.flatten() for value in gradients] if any(map(n.lod_of, n.feeds.values())) else gradients


def register(module: str, cases: dict[str, Build], releases: str = "") -> None:
    """A key is a list of names, and `p.own` is the op of that name. "relu+" also makes relu_grad.

    `releases` also build each case, as a ProgramDesc.
    """

    def add(name: str, build: Build, gradient: bool) -> None:
        def generate(n: Network) -> list[Any]:
            return build_case(n, build, gradient)

        generate.__name__, generate.__module__ = name, module
        network(pir=True, stored=1)(generate)
        if releases:
            network(releases, stored=2)(generate)

    for names, build in cases.items():
        for word in names.split():
            add(word.rstrip("+"), build, False)
            if word.endswith("+"):
                add(word.rstrip("+") + "_grad", build, True)
