"""The models and pages that the real packages are run on, made once, and the environments to run them in."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

from ..differential.peers import PEERS
from ..differential.records import CACHE, ROOT

SHARED = ROOT.parent / "shared"
FOLDER = CACHE / "applications"
ENVIRONMENTS = {"paddleocr2": "ocr2", "paddleocr3": "ocr3", "rapidocr": "ocr3", "paddlex": "ocr3"}
SCULL_EXEC = [str(ROOT / "build/bin/scull"), "exec"]

# What PaddleX needs to know of the table model.
TABLE_SETTINGS = {
    "Global": {"model_name": "SLANeXt_wired"},
    "PreProcess": {
        "transform_ops": [
            {"DecodeImage": {}},
            {"TableLabelEncode": {"merge_no_span_structure": False}},
            {"ResizeTableImage": {"max_len": 512}},
            {"NormalizeImage": {}},
            {"PaddingTableImage": {"size": [512, 512]}},
            {"ToCHWImage": {}},
        ]
    },
    "PostProcess": {"character_dict": [f"<tag{token}>" for token in range(48)]},
}


def python_for(package: str) -> Path:
    return PEERS / ENVIRONMENTS[package] / "bin/python"


def environment_for(package: str, with_paddle: bool) -> dict[str, str]:
    """With no downloads. The package's own environment has no Paddle, so that of Paddle 3 is put behind it."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment.update(
        PATH=f"{python_for(package).parent}:{os.environ['PATH']}",
        PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK="True",
        PADDLE_PDX_CACHE_HOME=str(FOLDER / "cache"),
        NO_ALBUMENTATIONS_UPDATE="1",
    )
    if with_paddle:
        folders = [next((PEERS / name).glob("lib/*/site-packages")) for name in (ENVIRONMENTS[package], "p3")]
        environment["PYTHONPATH"] = os.pathsep.join(map(str, folders))
        environment["PADDLE_PDX_ENABLE_MKLDNN_BYDEFAULT"] = "False"  # With it, Paddle 3.3 fails on these models.
    return environment


def _made(last_file: Path, peer: str, script: str, *arguments: object) -> Path:
    if not last_file.exists():
        command = [PEERS / peer / "bin/python", SHARED / "peers" / script, *arguments]
        subprocess.run([str(word) for word in command], check=True, stdout=sys.stderr)
    return last_file.parent


def ocr_folder(seed: int = 0) -> Path:
    """PP-OCRv4 with its real weights, and four pages."""
    folder = FOLDER / (f"ocr{seed}" if seed else "ocr")
    return _made(folder / "truth.json", "p26", "make_ocr_folder.py", folder, seed)


def document_model(name: str) -> Path:
    """With seeded random weights, as is the table model."""
    return _made(FOLDER / name / "expect.npz", "p3", "make_document_cases.py", FOLDER, name)


def table_model() -> Path:
    """PaddleX's present default. Paddle 3 cannot run the older SLANet that ../shared has."""
    folder = FOLDER / "slanext"
    if not (folder / "expect.npz").exists():
        command = [str(PEERS / "p3/bin/python"), "-m", "tests.zoo.paddlex_models", str(FOLDER), folder.name]
        subprocess.run(command, check=True, stdout=sys.stderr, cwd=ROOT)
    (folder / "inference.yml").write_text(json.dumps(TABLE_SETTINGS))
    return folder
