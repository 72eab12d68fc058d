"""Runs scull on the exports, and prints how far it is from Paddle as a Markdown table.

usage: python -m tests.zoo.table [NAME...]
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from ..differential.draw import Array
from ..differential.records import ROOT
from .folders import DETECTIONS, RELEASES, SCRIPTS, folder_for

TOLERANCE = 1e-3  # Of an output's largest magnitude.


def error_in_any_order(got: Array, want: Array) -> float:
    """Scores tie, so rows are paired, and one in a hundred may have no match. Each column has a scale of its own."""
    if not np.isfinite(got).all():
        return np.nan
    distances = (np.abs(want[:, None].astype("float64") - got) / np.abs(want).max(axis=0)).max(axis=2)
    errors = []
    for _ in range(len(want) - len(want) // 100):
        theirs, ours = np.unravel_index(distances.argmin(), distances.shape)
        errors.append(distances[theirs, ours])
        distances[theirs] = distances[:, ours] = np.inf
    return float(max(errors))


def largest_error(folder: Path, passes: str) -> float:
    """Raises ValueError if there is nothing to measure."""
    expected = np.load(folder / "expect.npz")
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "out.npz"
        flags = [f"--feed={folder}/feed.npz", f"--passes={passes}", f"--out={out}", "--fetch=" + ",".join(expected)]
        run = subprocess.run([ROOT / "build/bin/scull", "run", folder, *flags], capture_output=True, text=True)
        if run.returncode != 0:
            raise ValueError(run.stderr.strip() or f"scull ended with status {run.returncode}")
        results = dict(np.load(out))
    errors = []
    for name, want in expected.items():
        got = results[name]
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            raise ValueError(f"{name} is {got.dtype}{got.shape}, and Paddle's is {want.dtype}{want.shape}")
        if want.dtype.kind != "f" and not np.array_equal(got, want):
            raise ValueError(f"the integers of {name} differ")
        if name == expected.files[0] and (folder / DETECTIONS).exists():
            errors.append(error_in_any_order(got, want))
        else:
            errors.append(np.abs(got.astype("float64") - want).max() / np.abs(want).max())
    return float(np.max(errors))


def cell(folder: Path, passes: str) -> str:
    if not (folder / "expect.npz").exists():
        return ""
    try:
        error = largest_error(folder, passes)
    except ValueError as failure:
        print(f"{folder}, --passes={passes}: {failure}", file=sys.stderr)
        return "**fails**"
    return f"{error:.0e}" if error <= TOLERANCE else f"**{error:.0e}**"


def main() -> int:
    columns = [(release, passes) for release in RELEASES for passes in ("all", "none")]
    print("| Model |", " | ".join(f"Paddle {release}, passes {passes}" for release, passes in columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    cells: list[str] = []
    for script in (script for script in SCRIPTS if script.can_run()):
        names = {path.parent.name for path in folder_for(script).glob("*/*/expect.npz")}
        for name in sorted(name for name in names if name.partition(",")[0] in sys.argv or len(sys.argv) == 1):
            row = [cell(folder_for(script) / release / name, passes) for release, passes in columns]
            print(f"| {name} | {' | '.join(row)} |", flush=True)
            cells += filter(None, row)
    agreeing = sum("*" not in text for text in cells)
    print(f"\n{agreeing} of {len(cells)} runs agree.")
    return 0 if cells and agreeing == len(cells) else 1


if __name__ == "__main__":
    sys.exit(main())
