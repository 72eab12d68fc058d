"""A program of a few ops, written down without Paddle, so that its answer can be looked up in the cache."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .draw import Array, Draw, describe


@dataclass(frozen=True)
class Var:
    name: str


@dataclass
class Attr:
    """Makes a tensor, or a list of them, the value of an attribute (VAR or VARS) rather than an input."""

    value: Any


@dataclass
class Given:
    value: Array
    role: str  # "feed", "state" or "constant".


@dataclass
class Op:
    type: str
    inputs: dict[str, list[str]] = field(default_factory=dict)
    outputs: dict[str, list[str]] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)
    tensor_attrs: dict[str, str | list[str]] = field(default_factory=dict)


@dataclass
class Backward:
    targets: list[str]
    sources: list[str]


def plain(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [plain(element) for element in value]
    return value.item() if isinstance(value, np.generic) else value


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


class Case(Draw):
    def __init__(self, name: str, release: str, seed: str, op_type: str) -> None:
        super().__init__(name, release, seed)
        self.type = op_type
        self.strip_defaults = False  # Whether scull's file lacks the attributes that the generator did not give.
        self.given: dict[str, Given] = {}
        self.program: list[Op | Backward] = []
        self.compared: list[str] = []

    def op(self, op_type: str | None = None, out: str = "Out", **arguments: Any) -> list[Var]:
        """Appends an op, by default the generator's own, and returns the variables of `out` in order.

        Arrays, variables and lists of them are inputs, and all else is an attribute. In `out`, "Out*3" is a list,
        "-XShape" is not compared, and "ParamOut=Param" overwrites that input, which becomes persistable.
        """
        op = Op(op_type or self.type)
        for key, value in arguments.items():
            if isinstance(value, Attr):
                names = self._names(value.value, key)
                op.tensor_attrs[key] = names if isinstance(value.value, (list, tuple)) else names[0]
            elif any(isinstance(element, (np.ndarray, Var)) for element in as_list(value)):
                op.inputs[key] = self._names(value, key)
            elif value is not None:
                op.attrs[key] = plain(value)
        for word in out.split():
            slot, _, overwritten = word.lstrip("-").partition("=")
            slot, _, count = slot.partition("*")
            stem = f"op{len(self.program)}.{slot}"
            fresh = [f"{stem}{index}" for index in range(int(count))] if count else [stem]
            op.outputs[slot] = op.inputs[overwritten] if overwritten else fresh
            for name in op.outputs[slot]:
                if name in self.given:
                    self.given[name].role = "state"
                if not word.startswith("-") and name not in self.compared:
                    self.compared.append(name)
        self.program.append(op)
        return [Var(name) for names in op.outputs.values() for name in names]

    def grad(self, of: Any = None, wrt: Any = None) -> list[Var]:
        """Has Paddle append the gradient ops, with a random gradient for each variable in `of`.

        By default `of` is the first slot of the last op's `out`, and `wrt` the float inputs that are not overwritten,
        now and then less one. The gradients are returned and, unless sparse, compared.
        """
        ops = [op for op in self.program if isinstance(op, Op)]
        targets = next(iter(ops[-1].outputs.values())) if of is None else self._names(of, "")
        if wrt is None:
            written = {name for op in ops for names in op.outputs.values() for name in names}
            floats = [name for name, given in self.given.items() if given.value.dtype.kind == "f"]
            sources = [name for name in floats if name not in written and self.given[name].role != "constant"]
            if len(sources) > 1 and self.wants_gradient and self.flag(0.25):
                sources.remove(self.pick(*sources))
        else:
            sources = self._names(wrt, "")
        self.program.append(Backward(targets, sources))
        self.compared += [name + "@GRAD" for name in sources]
        return [Var(name + "@GRAD") for name in sources]

    def state(self, array: Array) -> Array:
        """Makes it a persistable variable, as weights are, rather than a feed."""
        self.given[self._name(array, "state")].role = "state"
        return array

    def constant(self, array: Array) -> Array:
        """Has an op of the program make it, so that scull knows it while planning. int32, int64 or float32."""
        self.given[self._name(array, "constant")].role = "constant"
        return array

    def describe(self) -> str:
        lines = [f"{name}: {role} {describe(value, self.lod_of(value))}" for name, value, role in self._givens()]
        for step in self.program:
            if isinstance(step, Backward):
                lines.append(f"gradients of {step.targets} by {step.sources}")
            else:
                lines.append(f"{step.type} {step.inputs} -> {step.outputs} {({**step.attrs, **step.tensor_attrs})}")
        return "\n".join(lines).replace("'", "")

    def content(self) -> bytes:
        """All that decides Paddle's answer."""
        draws = self.seed if any(isinstance(step, Backward) for step in self.program) else 0
        settings = self.program, self.compared, self.steps, self.strip_defaults, draws
        return (self.describe() + repr(settings)).encode() + b"".join(value.tobytes() for _, value, _ in self._givens())

    def _givens(self) -> list[tuple[str, Array, str]]:
        return [(name, given.value, given.role) for name, given in self.given.items()]

    def _names(self, values: Any, slot: str) -> list[str]:
        return [self._name(value, slot) for value in as_list(values)]

    def _name(self, value: Array | Var, slot: str) -> str:
        """The same array is the same variable wherever it is used."""
        if isinstance(value, Var):
            return value.name
        for name, given in self.given.items():
            if given.value is value:
                return name
        name = f"{slot}.{len(self.given)}"
        self.given[name] = Given(value, "feed")
        return name
