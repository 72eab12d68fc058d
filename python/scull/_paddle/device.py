"""What packages ask Paddle in order to choose a device."""

from __future__ import annotations

import re

from .. import _core

_chosen: str | None = None


def gpu_count() -> int:
    try:
        return _core.count_gpus()
    except _core.Error:
        return 0


def is_compiled_with_cuda() -> bool:
    """Whether a GPU can be used, which is what packages ask this for."""
    return gpu_count() > 0


def get_device() -> str:
    return _chosen or ("gpu:0" if is_compiled_with_cuda() else "cpu")


def set_device(device: str) -> None:
    """Only get_device sees it: a predictor and an executor are each given their own device, as in Paddle."""
    global _chosen
    gpu = re.fullmatch(r"gpu(?::(\d+))?", device.lower())
    if gpu:
        _core.require_gpu(int(gpu[1] or 0))
    elif device.lower() != "cpu":
        raise ValueError(f"scull is standing in for Paddle, and has no device {device!r}; use cpu, gpu or gpu:N")
    _chosen = f"gpu:{int(gpu[1] or 0)}" if gpu else "cpu"
