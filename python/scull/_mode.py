"""Paddle 2 starts in dygraph mode, where each call computes at once. scull has the static mode only."""

from __future__ import annotations

_is_static = False


def enable_static() -> None:
    """From now on functions such as `mean` and `nn.functional.relu` add ops to the default program."""
    global _is_static
    _is_static = True


def disable_static(place: object = None) -> None:
    global _is_static
    _is_static = False


def in_dynamic_mode() -> bool:
    return not _is_static


def needs_dygraph(name: str) -> str:
    return (
        f"{name} belongs to Paddle's dygraph mode, which scull does not have. Call enable_static() and build a "
        "program (docs/static.md), or export the model with paddle.jit.save on Paddle itself and load that"
    )
