"""A family to copy."""

from __future__ import annotations

from ..case import Case
from ..draw import f32
from ..generators import ops, trap


@ops("relu+")
def unary(c: Case) -> None:
    c.op(X=c.tensor(c.shape()))


@trap("relu")
def passes_no_gradient_at_zero(c: Case) -> None:
    c.op(X=f32([-1, 0, 1]))
    c.grad()
