"""Finds and starts the Pythons that have real Paddle."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from .records import ROOT

PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/scull-peers"))
FOLDERS = {"1.8": "p18", "2.6": "p26", "3.3": "p3"}


def python_of(release: str) -> Path:
    python = PEERS / FOLDERS[release] / "bin/python"
    if not python.exists():
        sys.exit(f"{python} is missing; make a virtual environment there with Paddle {release}, or set PEERS")
    return python


def run_in_peer(release: str, *arguments: str) -> None:
    quiet = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "GLOG_minloglevel": "2", "PYTHONWARNINGS": "ignore"}
    environment = {**os.environ, **quiet, "PYTHONHASHSEED": "0"}
    if subprocess.run([python_of(release), *arguments], cwd=ROOT, env=environment).returncode != 0:
        sys.exit(f"Stopped by the failure above, with Paddle {release}")
