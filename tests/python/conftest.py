import os
from pathlib import Path

import pytest
from scull import fluid

ROOT = Path(__file__).resolve().parents[2]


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
def executor():
    return fluid.Executor(fluid.CPUPlace())
