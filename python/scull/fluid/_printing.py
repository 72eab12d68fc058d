"""What the print ops of a program print. The executor fetches their tensors, so the text goes to sys.stdout."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .._feeds import Sequences
from ._program import Program


class Printer:
    """For one tensor: a print op's input, or the gradient of its output."""

    def __init__(self, name: str, attrs: dict[str, Any]) -> None:
        self.name = name
        self._attrs = attrs
        self._count = 0

    def show(self, value: Sequences) -> None:
        self._count += 1
        if 0 < self._attrs.get("first_n", -1) < self._count:
            return
        most = self._attrs.get("summarize", 20)
        fields = {
            "message": self._attrs.get("message"),
            "lod": self._attrs.get("print_tensor_lod") and value.lod,
            "shape": self._attrs.get("print_tensor_shape") and str(list(value.rows.shape)),
            "dtype": self._attrs.get("print_tensor_type") and value.rows.dtype.name,
            "data": np.array2string(value.rows.ravel()[: None if most < 0 else most], threshold=sys.maxsize),
        }
        heading = f"Variable: {self.name}" if self._attrs.get("print_tensor_name") else "Variable"
        print(heading, *(f"  - {key}: {text}" for key, text in fields.items() if text), sep="\n")


def printers_of(program: Program) -> list[Printer]:
    block, printers = program.global_block(), []
    for op in (op for op in block.ops if op.type == "print"):
        attrs, gradient = op.all_attrs(), op.output("Out")[0] + "@GRAD"
        if attrs.get("print_phase") != "BACKWARD":
            printers.append(Printer(op.input("In")[0], attrs))
        if attrs.get("print_phase") != "FORWARD" and block.has_var(gradient):
            printers.append(Printer(gradient, attrs))
    return printers
