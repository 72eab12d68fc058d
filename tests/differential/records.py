"""The files of cases, which tests/differential/replay.cc reads: entries of "KIND SIZE NAME\\n" and bytes."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "scull-differential"


class Entry(NamedTuple):
    kind: str
    name: str = ""
    data: bytes = b""


def pack(entries: Iterable[Entry]) -> bytes:
    return b"".join(f"{kind} {len(data)} {name}\n".encode() + data for kind, name, data in entries)


def unpack(packed: bytes) -> list[Entry]:
    entries, start = [], 0
    while start < len(packed):
        body = packed.index(b"\n", start) + 1
        kind, size, name = packed[start : body - 1].decode().split(" ", 2)
        start = body + int(size)
        entries.append(Entry(kind, name, packed[body:start]))
    return entries


def write_atomically(path: Path, data: bytes) -> None:
    """Several runs may share the cache."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staging = path.with_suffix(f".{os.getpid()}")
    staging.write_bytes(data)
    staging.replace(path)
