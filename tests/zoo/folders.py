"""Where the exports are kept: a folder for each, with the model, feed.npz and Paddle's answers in expect.npz."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import NamedTuple

from ..differential.peers import PEERS
from ..differential.records import CACHE, ROOT

SHARED = ROOT.parent / "shared"
# PaddleX's environment has no Paddle, and lends its packages to Paddle 3's.
PADDLEX = next(PEERS.glob("ocr3/lib/python*/site-packages/paddlex"), PEERS / "ocr3/lib/python*/site-packages/paddlex")
RELEASES = ("2.6", "3.3")
DETECTIONS = "detections"  # An empty file, beside a model whose first output is rows in order of score.


class Script(NamedTuple):
    name: str
    releases: tuple[str, ...] = RELEASES
    needs: Path | None = None
    imports: tuple[str, ...] = ()  # The other modules here that decide what it exports.

    def can_run(self) -> bool:
        return self.needs is None or self.needs.exists()


SCRIPTS = (
    Script("exported"),
    Script("published", needs=SHARED),
    Script("paddlex_models", ("3.3",), PADDLEX, ("exported", "paddlex_graphs")),
    Script("pretrained", ("3.3",), PADDLEX, ("exported",)),
)


def folder_for(script: Script) -> Path:
    """Named after the text of the script that fills it, so that a change to the script makes new exports."""
    source = b"".join((Path(__file__).parent / f"{name}.py").read_bytes() for name in (script.name, *script.imports))
    return CACHE / "zoo" / f"{script.name}-{hashlib.sha256(source).hexdigest()[:8]}"
