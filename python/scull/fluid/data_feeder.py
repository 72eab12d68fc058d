"""Turns samples into feeds."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Iterator, Sequence

import numpy as np

from .._feeds import Array, Sequences, require_unmasked
from .._unsupported import MissingNames, missing_names
from ._program import Program
from ._variable import Variable
from .core import LoDTensor, Place, _numpy_name
from .framework import _default_places, default_main_program

__all__ = ["DataFeeder", "create_lod_tensor", "create_random_int_lodtensor"]


def _tensor(rows: Array, lengths: Sequence[Sequence[int]]) -> LoDTensor:
    tensor = LoDTensor()
    tensor._write(Sequences(rows, []))
    tensor.set_recursive_sequence_lengths(lengths)
    if not tensor.has_valid_recursive_sequence_lengths():
        raise ValueError(f"the sequence lengths {lengths} do not add up to the {len(rows)} rows; correct either")
    return tensor


def _column(variable: Variable, items: Sequence[Any]) -> LoDTensor:
    require_unmasked(f"a sample of {variable.name!r}", items)
    lengths = []
    for _ in range(variable.lod_level):
        lengths.append([len(sequence) for sequence in items])
        items = [item for sequence in items for item in sequence]
    try:
        rows = np.array(items, _numpy_name(variable.dtype))
        if rows.ndim != len(variable.shape):
            rows = rows.reshape((len(items), *variable.shape[1:]))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"the samples of {variable.name!r} do not make an array of {_numpy_name(variable.dtype)} "
            f"{list(variable.shape)} ({error}); correct them, or declare it with the lod_level that they have"
        ) from None
    return _tensor(rows, lengths)


class DataFeeder(MissingNames):
    """Makes a feed of a batch, in which each sample has one item for each variable of `feed_list`."""

    def __init__(self, feed_list: Sequence[Variable | str], place: Place, program: Program | None = None) -> None:
        block = (program or default_main_program()).global_block()
        self._variables = [item if isinstance(item, Variable) else block.var(item) for item in feed_list]
        self.feed_names = [variable.name for variable in self._variables]
        self.place = place

    def feed(self, iterable: Iterable[Sequence[Any]]) -> dict[str, LoDTensor]:
        samples = list(iterable)
        for index, sample in enumerate(samples):
            if len(sample) != len(self._variables):
                raise ValueError(f"sample {index} has {len(sample)} items; it needs one for each of {self.feed_names}")
        return {var.name: _column(var, [sample[i] for sample in samples]) for i, var in enumerate(self._variables)}

    def decorate_reader(
        self,
        reader: Callable[[], Iterable[Any]],
        multi_devices: bool,
        num_places: int | None = None,
        drop_last: bool = True,
    ) -> Callable[[], Iterator[Any]]:
        """A reader of feeds, from one of batches. With `multi_devices`, a feed is a list of a batch for each place."""

        def feeds_by_place() -> Iterator[list[dict[str, LoDTensor]]]:
            count = num_places or len(_default_places(self.place))
            group = []
            for batch in reader():
                group.append(self.feed(batch))
                if len(group) == count:
                    yield group
                    group = []
            if group and not drop_last:
                raise ValueError(f"the last {len(group)} batches are too few for {count} places; give drop_last=True")

        if multi_devices:
            return feeds_by_place
        return lambda: map(self.feed, reader())

    def feed_parallel(
        self, iterable: Iterable[Iterable[Sequence[Any]]], num_places: int | None = None
    ) -> Iterator[dict[str, LoDTensor]]:
        """A feed of each batch, for a place each."""
        return map(self.feed, iterable)


def create_lod_tensor(data: Any, recursive_seq_lens: Sequence[Sequence[int]], place: Place) -> LoDTensor:
    """Of an array of rows, another tensor, or a list of sequences."""
    require_unmasked("the data of create_lod_tensor", data)
    if not isinstance(data, list):
        return _tensor(np.array(data), recursive_seq_lens)
    if [[len(sequence) for sequence in data]] != [list(level) for level in recursive_seq_lens]:
        raise ValueError(f"the sequences do not have the lengths {recursive_seq_lens}; give one level, of their own")
    return _tensor(np.array([item for sequence in data for item in sequence])[..., None], recursive_seq_lens)


def create_random_int_lodtensor(
    recursive_seq_lens: Sequence[Sequence[int]], base_shape: Sequence[int], place: Place, low: int, high: int
) -> LoDTensor:
    """From `low` to `high`, both included, by numpy's global generator."""
    shape = [sum(recursive_seq_lens[-1]), *base_shape]
    return _tensor(np.random.randint(low, high + 1, shape, "int64"), recursive_seq_lens)


__getattr__ = missing_names(__name__)
