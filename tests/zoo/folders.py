"""Where the exports are kept: a folder for each, with the model, feed.npz and Paddle's answers in expect.npz."""

import hashlib
from pathlib import Path

from ..differential.records import CACHE, ROOT

SHARED = ROOT.parent / "shared"
RELEASES = ("2.6", "3.3")
SCRIPTS = ("exported", "published")


def folder_for(script: str) -> Path:
    """Named after the text of the script that fills it, so that a change to the script makes new exports."""
    source = (Path(__file__).parent / f"{script}.py").read_bytes()
    return CACHE / "zoo" / f"{script}-{hashlib.sha256(source).hexdigest()[:8]}"
