"""A runtime for PaddlePaddle programs, with a profiler that can stay on.

    model = scull.load("ch_PP-OCRv3_det")
    with scull.profile() as p:
        result = model(x=image)
    print(p)

`scull.fluid`, `scull.static`, `scull.inference` and `scull.profiler` stand in for Paddle's modules of those names, and
after `scull.install_as_paddle()` they are what `import paddle` gives.
"""

from typing import TYPE_CHECKING

from . import reader
from ._core import Error, __version__
from ._mode import disable_static, enable_static, in_dynamic_mode
from ._model import Model, load
from ._paddle.modules import install_as_paddle
from ._profile import Profile, profile, record
from .reader import batch

__all__ = [
    "Error",
    "Model",
    "Profile",
    "__version__",
    "batch",
    "disable_static",
    "enable_static",
    "in_dynamic_mode",
    "install_as_paddle",
    "load",
    "profile",
    "reader",
    "record",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        from ._paddle.names import ALIASES, at_top_level

        # As in Paddle, these are there without an import of their own.
        return import_module(f"scull.{name}") if name in ALIASES else at_top_level("scull", name)

else:
    from ._tensor import *  # noqa: F403
