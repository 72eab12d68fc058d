"""Installs scull as users do, in fresh places outside the checkout. `tools/dev packages` builds what this needs."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LIMIT_BYTES = 10_000_000
# What every Linux with a C++ runtime has.
SYSTEM_LIBRARIES = r"linux-vdso|ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z)\.so"


def run(*command, path=None):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if path:
        environment["PATH"] = f"{path}:{environment['PATH']}"
    done = subprocess.run([str(part) for part in command], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")


def use_exec(scull, python):
    script = Path("examples/profile_one_step.py").read_text().replace("from scull", "from paddle")
    assert "mul_grad" in run(scull, "exec", "--profile=whole.timeline", "--", python, "-c", script)
    assert "1 step" in run(scull, "report", "whole.timeline")


def install_and_use(*pip_arguments):
    run(sys.executable, "-m", "venv", "env")
    tools = Path("env/bin").resolve()
    run(tools / "pip", "install", *pip_arguments)
    assert set(run(tools / "pip", "freeze").replace("==", " ").split()) >= {"numpy", "scull-runtime"}
    assert len(run(tools / "pip", "freeze").splitlines()) == 2
    assert "mul_grad" in run(tools / "python", "examples/profile_one_step.py")
    assert "mul_grad" in run(tools / "scull", "report", "profile/test", "--view=events")
    assert "adam" in run(tools / "python", "examples/find_bottleneck.py", "--steps=20", path=tools)
    use_exec(tools / "scull", tools / "python")
    return next(Path("env").resolve().glob("lib/*/site-packages"))


def test_the_repaired_wheel():
    (wheel,) = ROOT.glob("build/wheels/*.whl")
    assert wheel.stat().st_size < LIMIT_BYTES
    site = install_and_use(wheel)
    use_exec("env/bin/scull", ROOT / "build/venv/bin/python")  # That one has numpy, and no scull.
    run("env/bin/python", "-c", "import importlib.util, scull; assert not importlib.util.find_spec('paddle')")
    assert (site / "scull/py.typed").exists() and (site / "scull/_core.pyi").exists()
    for binary in [site / "scull/scull", *site.glob("scull/*.so")]:
        if binary.name == "libscull_mpi.so":  # It must use the library of the mpirun that starts it.
            assert not list(site.rglob("libmpi*"))
            assert f"{site}/scull/libscull.so" in run("ldd", binary)
            continue
        for line in run("ldd", binary).splitlines():
            assert str(site) in line or re.search(SYSTEM_LIBRARIES, line), f"{binary} needs {line}"


def test_a_git_url():
    install_and_use(*os.environ.get("PIP_SETTINGS", "").split(), f"git+{ROOT.as_uri()}")


def test_the_cpp_library():
    run("cmake", "--install", ROOT / "build", "--prefix", "first", "--strip")
    prefix = Path("first").rename("moved").resolve()
    assert next(prefix.glob("**/libscull.so")).stat().st_size < LIMIT_BYTES
    for header in prefix.glob("include/scull/*"):
        assert not re.search(r'#include (<.*[./].*>|"(?!scull/))', header.read_text()), f"{header} needs a library"
    assert run(prefix / "bin/scull", "exec", "sh", "-c", "ls $PYTHONPATH").split() == ["paddle.py", "scull.py"]
    run("cmake", "-S", "examples/service", "-B", "service", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "service")
    assert "profile/service.slow1" in run("service/service", "examples/spirals")
    assert "request" in run(prefix / "bin/scull", "report", "profile/service.slow1", "--view=events")
