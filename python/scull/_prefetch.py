"""Reads ahead on a thread."""

from __future__ import annotations

import contextlib
import queue
import threading
import weakref
from typing import Any, Callable, Iterable, Iterator, TypeVar

from ._profile import record

_Item = TypeVar("_Item")


def _produce(reader: Callable[[], Iterable[Any]], ready: queue.Queue[Any], stopped: threading.Event) -> None:
    ending: BaseException = StopIteration()
    try:
        for item in reader():
            if not stopped.is_set():
                ready.put((item, None))
            if stopped.is_set():
                return
    except BaseException as error:
        ending = error
    if not stopped.is_set():
        ready.put((None, ending))


def _stop(ready: queue.Queue[Any], stopped: threading.Event) -> None:
    stopped.set()
    with contextlib.suppress(queue.Empty):
        ready.get_nowait()  # This makes room for the one item that the thread may be waiting to put.


class Prefetched(Iterator[_Item]):
    """The reader's items, and then its error if it raises one. The thread ends once nothing refers to this."""

    def __init__(self, reader: Callable[[], Iterable[_Item]], capacity: int) -> None:
        if capacity < 1:
            raise ValueError(f"a buffer of {capacity} holds nothing; give a size of 1 or more")
        self._ready: queue.Queue[tuple[_Item, BaseException | None]] = queue.Queue(capacity)
        self._has_ended = False
        shared = self._ready, threading.Event()
        weakref.finalize(self, _stop, *shared)
        threading.Thread(target=_produce, args=(reader, *shared), name="scull reader", daemon=True).start()

    def __next__(self) -> _Item:
        if self._has_ended:
            raise StopIteration
        if self._ready.empty():
            with record("DataLoader"):
                item, ending = self._ready.get()
        else:
            item, ending = self._ready.get()
        self._has_ended = ending is not None
        if ending is not None:
            raise ending
        return item
