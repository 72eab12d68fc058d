"""Paddle's readers: functions that take nothing and give an iterable of samples."""

from __future__ import annotations

import itertools
import random
from typing import Callable, Iterable, Iterator, TypeVar

from ._unsupported import missing_names

__all__ = ["batch", "shuffle"]

_Sample = TypeVar("_Sample")


def batch(
    reader: Callable[[], Iterable[_Sample]], batch_size: int, drop_last: bool = False
) -> Callable[[], Iterator[list[_Sample]]]:
    """A reader of lists of `batch_size` samples."""
    size = int(batch_size)
    if size <= 0:
        raise ValueError(f"a batch of {batch_size} samples is empty; give a size of 1 or more")

    def batches() -> Iterator[list[_Sample]]:
        samples = iter(reader())
        while (group := list(itertools.islice(samples, size))) and (len(group) == size or not drop_last):
            yield group

    return batches


def shuffle(reader: Callable[[], Iterable[_Sample]], buf_size: int) -> Callable[[], Iterator[_Sample]]:
    """A reader that shuffles each stretch of `buf_size` samples, with Python's `random`."""
    groups = batch(reader, buf_size)

    def shuffled() -> Iterator[_Sample]:
        for group in groups():
            random.shuffle(group)
            yield from group

    return shuffled


__getattr__ = missing_names(__name__)
