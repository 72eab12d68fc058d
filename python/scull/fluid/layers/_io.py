"""Layers that read batches or print tensors."""

from __future__ import annotations

from typing import Any, Sequence

from .. import unique_name
from .._layer import Layer
from .._variable import Variable
from ..reader import PyReader
from ._creation import data


class _Reader(PyReader):
    decorate_paddle_reader = PyReader.decorate_sample_list_generator
    decorate_tensor_provider = PyReader.decorate_batch_generator


def py_reader(
    capacity: int,
    shapes: Sequence[Sequence[int]],
    dtypes: Sequence[Any],
    lod_levels: Sequence[int] | None = None,
    name: str | None = None,
    use_double_buffer: bool = True,
) -> PyReader:
    """A loader that is started, with variables of its own. read_file gives them."""
    prefix = name or unique_name.generate("py_reader")
    kinds = enumerate(zip(shapes, dtypes, lod_levels or [0] * len(shapes)))
    variables = [data(f"{prefix}_{i}", shape, False, dtype, level) for i, (shape, dtype, level) in kinds]
    return _Reader(variables, capacity, iterable=False)


def create_py_reader_by_data(
    capacity: int, feed_list: Sequence[Variable], name: str | None = None, use_double_buffer: bool = True
) -> PyReader:
    return _Reader(feed_list, capacity, iterable=False)


def double_buffer(reader: PyReader, place: Any = None, name: str | None = None) -> PyReader:
    """Each loader reads ahead as it is."""
    return reader


def read_file(reader: PyReader) -> Variable | list[Variable]:
    return reader._variables[0] if len(reader._variables) == 1 else list(reader._variables)


def Print(
    input: Variable,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
) -> Variable:
    """Prints `summarize` elements after each of the first `first_n` steps, and those of the result's gradient."""
    return Layer("print").op(
        "print",
        {"In": input},
        first_n=first_n,
        message=message or "",
        summarize=summarize,
        print_tensor_name=print_tensor_name,
        print_tensor_type=print_tensor_type,
        print_tensor_shape=print_tensor_shape,
        print_tensor_lod=print_tensor_lod,
        print_phase=print_phase.upper(),
    )
