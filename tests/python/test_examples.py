"""The examples, shortened."""

import os
import re
import subprocess
import sys

import pytest


@pytest.fixture
def run(root):
    def run_example(name, *arguments):
        done = subprocess.run([sys.executable, root / "examples" / name, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    return run_example


def loss_ratio(text):
    first, last = re.search(r"loss went from ([\d.]+) to ([\d.]+\d)", text).groups()
    return float(last) / float(first)


def test_fashion_mnist(run):
    if not os.path.isdir("/usr/share/datasets/fashion-mnist"):
        pytest.skip("dataset-fashion-mnist is not installed")
    text = run("fashion_mnist.py", "--epochs=1")
    assert f"[{'#' * 30}] 937/937" in text
    assert float(re.search(r"Test accuracy: ([\d.]+)%", text)[1]) > 88


def test_spatial_transformer(run):
    text = run("spatial_transformer.py", "--steps=300")
    assert "grid_sampler_grad" in text
    assert loss_ratio(text) < 0.7


def test_embedding_cnn(run):
    assert loss_ratio(run("embedding_cnn.py", "--steps=60")) < 0.2


def test_find_bottleneck(run):
    report, diff = run("find_bottleneck.py", "--steps=100").split("$ scull diff")
    # On a busy machine, cpu_contention rightly comes before it.
    rank = 2 if "1. cpu_contention" in report else 1
    finding = rf"{rank}\. dominant_op.*adam.*find_bottleneck.py.*Remedy: Each step updates every row"
    assert re.search(finding, report, re.S)
    # There the update's own time also swings, as its second thread comes and goes, so diff may withhold its star.
    star = r"\*?" if "Waiting for a CPU" in diff else r"\*"
    assert re.search(rf"Source\n[^\n]* -[\d.]+ .s [^\n]*{star} +adam ", diff)
    assert "No significant change" not in diff
