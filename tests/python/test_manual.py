"""The manual's commands and Python snippets work as written, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scull

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

AS_ANY_USER = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_btl": "self,vader",
}


def blocks(page, language):
    return re.findall(f"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def lay_out_what_the_manual_assumes():
    """The examples, a stand-in for the reader's own model, and timelines. Returns the names that snippets use."""
    os.symlink(ROOT / "examples", "examples")
    shutil.copytree(ROOT / "tests/data/paddle-2.6/image_network", "ch_PP-OCRv3_det")
    os.mkdir("build")
    os.symlink(Path(shutil.which("scull")).parent, "build/bin")
    image = np.load("ch_PP-OCRv3_det/feed.npz")["x"]
    np.savez("image.npz", x=image)
    Path("app.py").write_text(
        "import numpy, paddle.inference as inference\n"
        "inference.create_predictor(inference.Config('ch_PP-OCRv3_det')).run([numpy.load('image.npz')['x']])"
    )
    for name in ("run", "before", "after"):
        command = ["scull", "run", "examples/spirals", "--steps=20", f"--profile={name}.timeline"]
        subprocess.run(command, check=True, capture_output=True)
    return {"np": np, "scull": scull, "image": image, "images": [image], "preprocess": np.copy, "ids": np.arange(5)}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name)
def test_commands(page, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    names = lay_out_what_the_manual_assumes()
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith(("tools/dev", "cmake", "pip")):
            continue  # These build, install and run the tests.
        if line.startswith("mpirun") and not shutil.which("mpirun"):
            pytest.skip("Open MPI is not installed")
        done = subprocess.run(line, shell=True, capture_output=True, text=True, env={**os.environ, **AS_ANY_USER})
        if "cannot use GPU" in done.stderr:
            pytest.skip("no GPU")
        assert done.returncode == 0, f"{line}\n{done.stderr}"
    for snippet in blocks(page, "python"):
        exec(snippet, names)


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_references(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    usage = subprocess.check_output([ROOT / "tools/dev", "--help"], text=True)
    assert [name for name in re.findall(r"tools/dev (\w[\w-]*)", page.read_text()) if f"  {name} " not in usage] == []


def test_the_op_in_the_manual_is_the_real_one():
    page = ROOT / "docs/operators.md"
    files = (
        "operators/loss/label_smooth.cc",
        "framework/program/io/pir/rule_table.cc",
        "tests/differential/ops/loss.py",
    )
    sources = "".join((ROOT / name).read_text() for name in files)
    excerpts = blocks(page, "(?:cpp|py)")
    assert len(excerpts) >= 6
    for excerpt in excerpts:
        assert excerpt in sources
