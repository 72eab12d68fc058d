"""All that the stand-in has: what PaddleOCR, PaddleX, RapidOCR and static scripts need."""

from __future__ import annotations

import importlib
import os
from types import ModuleType
from typing import Any, Callable, NoReturn

from .. import _mode, reader
from .._unsupported import lacks, no_such_name
from . import device

# paddle.NAME is scull.NAME, with all that is under it.
ALIASES = ("fluid", "inference", "io", "metric", "nn", "optimizer", "profiler", "reader", "regularizer", "static")

# The newest release whose answers scull is held to. Packages choose their code by it.
_VERSION = "3.3.1"


class _OnlyToImport(type):
    """Makes classes that can be imported, derived from and given to isinstance, and that fail at any other use."""

    _name: str

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(lacks(cls._name))

    def __getattr__(cls, attribute: str) -> NoReturn:
        raise AttributeError(lacks(f"{cls._name}.{attribute}"))


def _only_to_import(module: str, names: str) -> dict[str, Any]:
    return {
        name: _OnlyToImport(name, (), {"_name": f"{module}.{name}", "__module__": module}) for name in names.split()
    }


def at_top_level(package: str, name: str) -> Any:
    """The functions of tensors, which are imported at their first use."""
    tensor = None if name.startswith("_") else importlib.import_module("scull._tensor")
    if tensor is None or name not in tensor.__all__:
        raise no_such_name(package, name)
    return getattr(tensor, name)


def _of_unique_name(name: str) -> Callable[..., Any]:
    """fluid's function, which is imported at its first use."""
    return lambda *args, **kwargs: getattr(importlib.import_module("scull.fluid.unique_name"), name)(*args, **kwargs)


def _no(*args: object) -> bool:
    return False


def _nothing_to_do() -> None:
    """scull is that way already."""


def _try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise ImportError(err_msg or f"{module_name} is needed here, and cannot be imported; install it") from error


_DEVICE = {
    "get_device": device.get_device,
    "set_device": device.set_device,
    "is_compiled_with_cuda": device.is_compiled_with_cuda,
    **{f"is_compiled_with_{other}": _no for other in ("cinn", "custom_device", "ipu", "rocm", "xpu")},
}

MODULES: dict[str, dict[str, Any]] = {
    "paddle": {
        **_DEVICE,
        **_only_to_import("paddle", "Tensor"),
        "__version__": _VERSION,
        "batch": reader.batch,
        "disable_signal_handler": _nothing_to_do,
        **{name: getattr(_mode, name) for name in ("disable_static", "enable_static", "in_dynamic_mode")},
    },
    "paddle.device": _DEVICE,
    "paddle.device.cuda": {"device_count": device.gpu_count},
    "paddle.distributed": {  # As Paddle's launcher sets them.
        "get_rank": lambda: int(os.environ.get("PADDLE_TRAINER_ID", "0")),
        "get_world_size": lambda: int(os.environ.get("PADDLE_TRAINERS_NUM", "1")),
    },
    "paddle.io": _only_to_import("paddle.io", "BatchSampler DistributedBatchSampler Sampler"),
    "paddle.jit": _only_to_import("paddle.jit", "to_static"),
    "paddle.nn": _only_to_import("paddle.nn", "Layer"),
    "paddle.utils": {"try_import": _try_import},
    "paddle.utils.unique_name": {name: _of_unique_name(name) for name in ("generate", "guard", "switch")},
    "paddle.version": {
        "full_version": _VERSION,
        **dict(zip(("major", "minor", "patch"), _VERSION.split("."))),
        # Paddle's way to say none. Packages use these to pick plug-ins that were built against Paddle.
        "cuda": lambda: "False",
        "cudnn": lambda: "False",
    },
    "paddle.vision": {},
    "paddle.vision.transforms": _only_to_import("paddle.vision.transforms", "ColorJitter Compose"),
}
