"""Real packages, unedited, under `scull exec` and on Paddle. `tools/dev applications` installs what this needs."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.applications import folders
from tests.applications.folders import SCULL_EXEC, SHARED, environment_for, python_for

MANUAL = (folders.ROOT / "docs/applications.md").read_text()
HEADINGS = {"paddleocr3": "PaddleOCR 3", "paddleocr2": "PaddleOCR 2", "rapidocr": "RapidOCR", "paddlex": "PaddleX"}
READERS = ["paddleocr2", "paddleocr3", "rapidocr"]
TOLERANCE = 1e-3  # Of an output's largest magnitude.


@pytest.fixture(autouse=True)
def as_the_manual_assumes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("models").mkdir()
    for name in ("det", "rec", "cls", "keys.txt"):
        Path("models", name).symlink_to(folders.ocr_folder() / name)
    Path("page.png").symlink_to(folders.ocr_folder() / "pages/receipt.png")


def run(package, command, with_paddle=False):
    environment = environment_for(package, with_paddle)
    done = subprocess.run([str(word) for word in command], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def recipe(package, language):
    section = MANUAL.partition(f"### {HEADINGS[package]}\n")[2].partition("\n##")[0]
    (block,) = re.findall(f"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
    return block


@pytest.mark.parametrize("package", READERS)
def test_reading_pages(package):
    command = [python_for(package), SHARED / "peers/read_pages.py", package, folders.ocr_folder()]
    assert subprocess.run([command[0], "-c", "import paddle"], capture_output=True).returncode != 0
    stored = folders.ocr_folder() / f"{package}-on-paddle.json"
    if not stored.exists():
        stored.write_text(run(package, command, with_paddle=True).stdout.splitlines()[-1])
    done = run(package, [*SCULL_EXEC, "--profile=app.timeline", "--keep_feeds=feeds", "--", *command])
    read = json.loads(done.stdout.splitlines()[-1])
    assert read["texts"] == json.loads(stored.read_text())["texts"]
    assert read["characters_right"] > 0.99
    assert re.search(r"Summary: \d+ steps", done.stderr)
    replays = re.findall("To replay: scull (.*)", done.stderr)
    assert len(replays) == (2 if package == "paddleocr3" else 3)
    for replay in replays:
        run(package, [SCULL_EXEC[0], *replay.split()])


@pytest.mark.parametrize("package", READERS)
def test_the_recipe(package):
    Path("app.py").write_text(recipe(package, "py"))
    on_paddle = run(package, ["python", "app.py"], with_paddle=True).stdout.splitlines()[-1]
    assert "2026" in on_paddle
    # Paddle is on the path in the second, and must not be used.
    for with_paddle in (False, True):
        done = run(package, [*SCULL_EXEC, "--profile=app.timeline", "--", "python", "app.py"], with_paddle)
        assert done.stdout.splitlines()[-1] == on_paddle
        assert "Summary: " in done.stderr


@pytest.mark.parametrize("package", ["paddleocr2", "paddleocr3"])
def test_the_paddleocr_command(package):
    words = recipe(package, "console").replace("\\\n", " ").split()
    assert words[:4] == ["scull", "exec", "--", "paddleocr"]

    def texts(done):
        if package == "paddleocr2":
            return re.findall(r"\]\], \('(.*)', ", done.stdout)
        result = Path("results/page_res.json")
        read = json.loads(result.read_text())["rec_texts"]
        result.unlink()
        return read

    without_onednn = ["--enable_mkldnn", "False"]
    on_paddle = texts(run(package, words[3:] + without_onednn, with_paddle=True))
    assert len(on_paddle) >= 14
    assert texts(run(package, [*SCULL_EXEC, *words[2:]])) == on_paddle


# Random weights make nothing of a white page. Unwarping magnifies rounding at a sharp edge, so this has none.
DRAW_PICTURE = """
import cv2, numpy
waves = cv2.resize(numpy.random.default_rng(0).random((12, 12, 3)), (640, 640), interpolation=cv2.INTER_CUBIC)
fading = numpy.sin(numpy.linspace(0, numpy.pi, 640)).clip(0, 0.5) * 2
cv2.imwrite("picture.png", (255 * waves.clip(0, 1) * numpy.outer(fading, fading)[..., None]).astype("uint8"))
"""
SAVE_RESULTS = """
import sys
boxes = [[box["cls_id"], box["score"], *box["coordinate"]] for box in layout["boxes"]]
numpy.savez(sys.argv[1], boxes=boxes, page=flattened["doctr_img"], tags=table["structure"])
"""


@pytest.mark.parametrize(
    ("layout", "model_name"), [("layout_picodet_m", "PP-DocLayout-M"), ("layout_rtdetr_l", "PP-DocLayout_plus-L")]
)
def test_paddlex_modules(layout, model_name):
    Path("models/layout").symlink_to(folders.document_model(layout))
    Path("models/unwarp").symlink_to(folders.document_model("unwarp_uvdoc"))
    Path("models/table").symlink_to(folders.table_model())
    script = recipe("paddlex", "py").replace("PP-DocLayout-M", model_name).replace("page.png", "picture.png")
    Path("app.py").write_text(DRAW_PICTURE + script + SAVE_RESULTS)
    run("paddlex", ["python", "app.py", "paddle.npz"], with_paddle=True)
    run("paddlex", [*SCULL_EXEC, "--", "python", "app.py", "scull.npz"])
    want, got = np.load("paddle.npz"), np.load("scull.npz")
    for name in want:
        assert want[name].size > 0 and got[name].shape == want[name].shape, name
    assert list(got["tags"]) == list(want["tags"]) and sum(tag.startswith("<tag") for tag in want["tags"]) >= 10
    assert np.abs(got["page"].astype(float) - want["page"]).max() <= 1  # PaddleX rounds it down to whole levels.
    # Boxes whose scores tie come in any order.
    errors = np.abs(got["boxes"][:, None] - want["boxes"]) / np.abs(want["boxes"]).max(axis=0).clip(1)
    assert errors.max(axis=2).min(axis=0).max() <= TOLERANCE


def test_paddleocr_reads_a_new_font_after_fine_tuning():
    font = "/usr/share/fonts/truetype/blankenburg/Blankenburg_UNZ1A.ttf"
    example = [folders.ROOT / "examples/fine_tune_recogniser.py", "models/rec", "models/keys.txt", font, "tuned"]
    said = run("paddleocr3", [*SCULL_EXEC, "--", "python", *example, "--steps=100"]).stdout
    (before, after), (_, familiar) = (map(float, pair) for pair in re.findall(r"([\d.]+)% of.*?([\d.]+)% after", said))
    assert 100 - after < (100 - before) / 2 and familiar > 95
    script = f"""
from paddleocr import TextRecognition
from PIL import Image, ImageDraw, ImageFont
line = Image.new("RGB", (330, 60), "white")
ImageDraw.Draw(line).text((8, 4), "Kaufhaus Bayern", font=ImageFont.truetype("{font}", 44), fill="black")
line.save("line.png")
for folder in ("models/rec", "tuned"):
    print(TextRecognition(model_name="PP-OCRv4_mobile_rec", model_dir=folder).predict("line.png")[0]["rec_text"])
"""
    before, after = run("paddleocr3", ["python", "-c", script], with_paddle=True).stdout.replace(" ", "").split()[-2:]
    assert before != after == "KaufhausBayern"
