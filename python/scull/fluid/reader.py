"""Loaders, whose thread makes the next feeds while a step runs."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Iterator, Sequence

import numpy as np

from .._feeds import as_feed
from .._prefetch import Prefetched
from .._unsupported import MissingNames, missing_names
from ..reader import batch
from ._variable import Variable, as_list
from .core import CPUPlace, EOFException, LoDTensor, Place, _numpy_name
from .data_feeder import DataFeeder
from .framework import default_main_program

__all__ = ["DataLoader", "PyReader"]

_Reader = Callable[[], Iterable[Any]]
_Feed = dict[str, LoDTensor]
_Places = Any  # One, or a list.


def _copied(variable: Variable, value: Any) -> LoDTensor:
    """A generator may fill the same array again while this batch waits."""
    rows, lod = as_feed(variable.name, value)
    dtype = np.dtype(_numpy_name(variable.dtype))
    tensor = LoDTensor()
    tensor.set(rows.astype(dtype if np.can_cast(rows.dtype, dtype, "same_kind") else rows.dtype), zero_copy=True)
    tensor.set_lod(lod)
    return tensor


class _Loader(MissingNames):
    def __init__(
        self,
        feed_list: Sequence[Variable] | None,
        capacity: int | None,
        iterable: bool,
        return_list: bool,
        drop_last: bool,
    ) -> None:
        if not feed_list or capacity is None:
            raise ValueError("a loader needs feed_list, the variables to feed, and capacity, the batches to read ahead")
        self._variables = list(feed_list)
        self._capacity, self._return_list, self._drop_last = capacity, return_list, drop_last
        self.iterable = iterable
        self._reader: Callable[[], Iterable[_Feed]] | None = None
        self._places: list[Place] = []
        self._started: Prefetched[_Feed] | None = None
        if not iterable:
            default_main_program()._loaders += (self,)

    def set_sample_generator(
        self, reader: _Reader, batch_size: int, drop_last: bool = True, places: _Places = None
    ) -> _Loader:
        """The reader gives samples, each with an item for each variable."""
        return self.set_sample_list_generator(batch(reader, batch_size, drop_last), places)

    def set_sample_list_generator(self, reader: _Reader, places: _Places = None) -> _Loader:
        """The reader gives lists of samples."""
        self._reader, self._places = (
            DataFeeder(self._variables, CPUPlace()).decorate_reader(reader, False),
            as_list(places),
        )
        return self

    def set_batch_generator(self, reader: _Reader, places: _Places = None) -> _Loader:
        """The reader gives an array or a tensor for each variable."""
        self._reader, self._places = lambda: map(self._as_feed, reader()), as_list(places)
        return self

    def _as_feed(self, arrays: Sequence[Any]) -> _Feed:
        if len(arrays) != len(self._variables):
            names = [variable.name for variable in self._variables]
            raise ValueError(f"the reader gave {len(arrays)} arrays; it must give one for each of {names}")
        return {variable.name: _copied(variable, array) for variable, array in zip(self._variables, arrays)}

    def _read_ahead(self, iterable: bool) -> Prefetched[_Feed]:
        if iterable != self.iterable:
            raise RuntimeError("loop over a loader that was made with iterable=True, and start() one that was not")
        if self._reader is None:
            raise RuntimeError("the loader has no data; call set_sample_generator or its like first")
        return Prefetched(self._reader, self._capacity)

    def __iter__(self) -> Iterator[list[Any]]:
        """Each item has a feed for each place."""
        feeds = self._read_ahead(iterable=True)
        groups = batch(lambda: feeds, max(len(self._places), 1), self._drop_last)()
        return ([list(feed.values()) for feed in group] for group in groups) if self._return_list else groups

    __call__ = __iter__

    def start(self) -> None:
        """From now on each run of the program takes the next batch, and at the end raises core.EOFException."""
        self._started = self._read_ahead(iterable=False)

    def reset(self) -> None:
        self._started = None

    def _add_to(self, feeds: list[dict[str, Any]], places: int) -> list[dict[str, Any]]:
        """The executor's feeds, with a batch for each place, unless the caller has fed the variables."""
        if all(variable.name in feeds[0] for variable in self._variables):
            return feeds
        if self._started is None:
            raise RuntimeError(f"the loader of {self._variables[0].name!r} is not running; call its start() first")
        if feeds[0] and len(feeds) != places:
            raise ValueError(f"beside a loader, feed is a list with a dict for each of the {places} places")
        batches = [next(self._started, None) for _ in range(places)]
        if batches[-1] is None:
            if batches[0] is not None and not self._drop_last:
                raise ValueError(f"the last batches are too few for {places} places; give drop_last=True")
            raise EOFException("the loader has no more batches; call reset(), and start() for the next epoch")
        return [{**(loaded or {}), **feeds[place % len(feeds)]} for place, loaded in enumerate(batches)]


class DataLoader(MissingNames):
    @staticmethod
    def from_generator(
        feed_list: Sequence[Variable] | None = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
        use_multiprocess: bool = False,
        drop_last: bool = True,
    ) -> _Loader:
        """A loader, to be given its data by set_sample_generator, set_sample_list_generator or set_batch_generator."""
        return _Loader(feed_list, capacity, iterable, return_list, drop_last)


class PyReader(_Loader):
    """The same loader, under the names that fluid first had."""

    def __init__(
        self,
        feed_list: Sequence[Variable] | None = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
    ) -> None:
        super().__init__(feed_list, capacity, iterable, return_list, drop_last=True)

    def decorate_sample_generator(
        self, sample_generator: _Reader, batch_size: int, drop_last: bool = True, places: _Places = None
    ) -> None:
        self.set_sample_generator(sample_generator, batch_size, drop_last, places)

    decorate_sample_list_generator = _Loader.set_sample_list_generator
    decorate_batch_generator = _Loader.set_batch_generator


__getattr__ = missing_names(__name__)
