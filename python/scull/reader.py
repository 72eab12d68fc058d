"""Paddle's readers: functions that take nothing and give an iterable of samples."""

from __future__ import annotations

import collections
import itertools
import random
from typing import Any, Callable, Iterable, Iterator, Sequence, TypeVar

from ._prefetch import Prefetched
from ._unsupported import missing_names

__all__ = [
    "ComposeNotAligned",
    "batch",
    "buffered",
    "cache",
    "chain",
    "compose",
    "firstn",
    "map_readers",
    "multiprocess_reader",
    "shuffle",
    "xmap_readers",
]

_Sample = TypeVar("_Sample")
_Reader = Callable[[], Iterable[Any]]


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


def buffered(reader: _Reader, size: int) -> _Reader:
    """A thread reads up to `size` samples ahead."""
    return lambda: Prefetched(reader, size)


def cache(reader: _Reader) -> _Reader:
    """Reads all the samples now, and gives them from memory."""
    return list(reader()).__iter__


def chain(*readers: _Reader) -> _Reader:
    """One reader's samples after another's."""
    return lambda: itertools.chain.from_iterable(reader() for reader in readers)


def firstn(reader: _Reader, n: int) -> _Reader:
    return lambda: itertools.islice(reader(), n)


def map_readers(func: Callable[..., Any], *readers: _Reader) -> _Reader:
    """`func` of a sample from each reader."""
    return lambda: map(func, *(reader() for reader in readers))


class ComposeNotAligned(ValueError):
    pass


def compose(*readers: _Reader, **kwargs: bool) -> _Reader:
    """One flat tuple of a sample from each. With check_alignment=False it ends quietly with the shortest."""

    def composed() -> Iterator[tuple[Any, ...]]:
        ended = object()
        for samples in itertools.zip_longest(*(reader() for reader in readers), fillvalue=ended):
            if any(sample is ended for sample in samples):
                if kwargs.get("check_alignment", True):
                    raise ComposeNotAligned("the readers differ in length; even them, or give check_alignment=False")
                return
            yield tuple(item for sample in samples for item in (sample if isinstance(sample, tuple) else [sample]))

    return composed


def xmap_readers(
    mapper: Callable[[Any], Any], reader: _Reader, process_num: int, buffer_size: int, order: bool = False
) -> _Reader:
    """`mapper` of each sample, on `process_num` threads. The samples always keep their order."""

    def mapped() -> Iterator[Any]:
        from concurrent.futures import Future, ThreadPoolExecutor  # It would slow `import scull` down.

        pending: collections.deque[Future[Any]] = collections.deque()
        with ThreadPoolExecutor(process_num) as threads:
            try:
                for sample in reader():
                    pending.append(threads.submit(mapper, sample))
                    if len(pending) > max(buffer_size, process_num):
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                for unwanted in pending:
                    unwanted.cancel()

    return mapped


def multiprocess_reader(readers: Sequence[_Reader], use_pipe: bool = True, queue_size: int = 1000) -> _Reader:
    """A sample from each in turn, until all have ended. Each reads ahead on a thread, where Paddle forks a process."""

    def mingled() -> Iterator[Any]:
        ended = object()
        sources = (Prefetched(reader, max(queue_size // len(readers), 1)) for reader in readers)
        for samples in itertools.zip_longest(*sources, fillvalue=ended):
            yield from (sample for sample in samples if sample is not ended)

    return mingled


__getattr__ = missing_names(__name__)
