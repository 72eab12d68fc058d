import os
import shutil
import signal
import sys
import textwrap
from pathlib import Path

import pytest
from scull import fluid

ROOT = Path(__file__).resolve().parents[2]

# A shell's background job ignores SIGINT, and nohup SIGHUP. The programs that the tests stop would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

# How a package uses Paddle.
PREDICT = """
import os, sys, numpy as np
NET = os.path.abspath("net")
def predictor():
    from paddle import inference
    return inference.create_predictor(inference.Config(f"{NET}/inference.pdmodel", f"{NET}/inference.pdiparams"))
def predict(x=None, steps=1, on=None):
    on = on or predictor()
    on.get_input_handle("x").copy_from_cpu(np.load(f"{NET}/feed.npz")["x"] if x is None else x)
    for _ in range(steps):
        on.run()
    return on.get_output_handle(on.get_output_names()[0]).copy_to_cpu()
"""


@pytest.fixture(autouse=True)
def fresh_state(tmp_path, monkeypatch):
    """Each test has its own programs, names, scope and working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CPU_NUM", raising=False)
    with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.unique_name.guard():  # noqa: SIM117
        with fluid.scope_guard(fluid.Scope()):
            yield


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def shared():
    if not (ROOT.parent / "shared/cases").is_dir():
        pytest.skip("../shared is absent")
    return ROOT.parent / "shared"


@pytest.fixture
def paddle_python():
    def find(release):
        python = Path(os.environ.get("PEERS", Path.home() / ".cache/scull-peers")) / release / "bin/python"
        if not python.exists():
            pytest.skip(f"{release} is not installed; see ../shared/peers/install")
        return python

    return find


@pytest.fixture
def app():
    """Saves a script as app.py, with a model beside it, and gives the command line that runs it under scull exec."""
    shutil.copytree(ROOT / "tests/data/paddle-2.6/image_network", "net")

    def command(script, *flags):
        Path("app.py").write_text(PREDICT + textwrap.dedent(script))
        return ["scull", "exec", *flags, "--", sys.executable, "app.py"]

    return command


@pytest.fixture
def executor():
    return fluid.Executor(fluid.CPUPlace())
