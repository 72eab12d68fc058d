"""Of paddle.io, datasets and a loader that gives a static program's feeds."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Sequence

import numpy as np

from . import _mode
from ._prefetch import Prefetched
from ._unsupported import MissingNames, missing_names, refuse
from .reader import batch

__all__ = ["DataLoader", "Dataset", "IterableDataset"]


class Dataset:
    """A subclass has __getitem__ and __len__."""


class IterableDataset(Dataset):
    """A subclass has __iter__."""


def _stacked(samples: list[Any]) -> list[Any]:
    if isinstance(samples[0], dict):
        samples = [list(sample.values()) for sample in samples]
    fields = zip(*samples) if isinstance(samples[0], (list, tuple)) else [samples]
    return [np.stack(field) for field in fields]


class DataLoader(MissingNames):
    """Reads ahead on one thread, whatever `num_workers` says. Each item has the batch of one place."""

    def __init__(
        self,
        dataset: Any,
        feed_list: Sequence[Any] | None = None,
        places: Any = None,
        return_list: bool = True,
        batch_sampler: Any = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[[list[Any]], Sequence[Any]] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: int = 0,
        worker_init_fn: None = None,
        persistent_workers: bool = False,
    ) -> None:
        if _mode.in_dynamic_mode():
            raise NotImplementedError(_mode.needs_dygraph("a DataLoader of tensors"))
        several = isinstance(places, (list, tuple)) and len(places) > 1
        refuse("DataLoader", places=several, worker_init_fn=worker_init_fn, batch_size=batch_size is None)
        refuse("DataLoader of an IterableDataset", shuffle=shuffle and isinstance(dataset, IterableDataset))
        if not return_list and not feed_list:
            raise ValueError("with return_list=False, a DataLoader needs feed_list, the variables to feed")
        self.dataset, self.batch_sampler, self.batch_size = dataset, batch_sampler, batch_size or 1
        self._names = None if return_list else [variable.name for variable in feed_list or ()]
        self._shuffles, self._drops_last, self._collate = shuffle, drop_last, collate_fn or _stacked
        self._capacity = prefetch_factor

    @staticmethod
    def from_generator(*args: Any, **kwargs: Any) -> Any:
        """fluid's loader, which Paddle had here too until 2.5."""
        from .fluid.reader import DataLoader

        return DataLoader.from_generator(*args, **kwargs)

    def __len__(self) -> int:
        if self.batch_sampler is not None:
            return len(self.batch_sampler)
        return (len(self.dataset) + (0 if self._drops_last else self.batch_size - 1)) // self.batch_size

    def _item(self, samples: list[Any]) -> list[Any]:
        arrays = list(self._collate(samples))
        if self._names is not None and len(arrays) != len(self._names):
            raise ValueError(f"a sample has {len(arrays)} fields; it must have one for each of {self._names}")
        return [arrays if self._names is None else dict(zip(self._names, arrays))]

    def __iter__(self) -> Iterator[list[Any]]:
        if isinstance(self.dataset, IterableDataset):
            groups = batch(lambda: self.dataset, self.batch_size, self._drops_last)()
        else:
            order = np.random.permutation(len(self.dataset)).tolist() if self._shuffles else range(len(self.dataset))
            indices = self.batch_sampler or batch(lambda: order, self.batch_size, self._drops_last)()
            groups = ([self.dataset[index] for index in group] for group in indices)
        return Prefetched(lambda: map(self._item, groups), self._capacity)

    __call__ = __iter__


__getattr__ = missing_names(__name__)
