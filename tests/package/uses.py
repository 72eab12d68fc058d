"""What users do with each kind of package."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIMIT_BYTES = 10_000_000
NETWORK = ROOT / "tests/data/paddle-2.6/image_network"


def run(*command, path=None):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if path:
        environment["PATH"] = f"{path}:{environment['PATH']}"
    done = subprocess.run([str(part) for part in command], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def use_exec(scull, python):
    script = Path("examples/profile_one_step.py").read_text().replace("from scull", "from paddle")
    assert "mul_grad" in run(scull, "exec", "--profile=whole.timeline", "--", python, "-c", script)
    assert "1 step" in run(scull, "report", "whole.timeline")


def install_and_use(*pip_arguments, python=sys.executable):
    run(python, "-m", "venv", "env")
    tools = Path("env/bin").resolve()
    run(tools / "pip", "install", *pip_arguments)
    assert set(run(tools / "pip", "freeze").replace("==", " ").split()) >= {"numpy", "scull-runtime"}
    assert len(run(tools / "pip", "freeze").splitlines()) == 2
    assert "mul_grad" in run(tools / "python", "examples/profile_one_step.py")
    assert "mul_grad" in run(tools / "scull", "report", "profile/test", "--view=events")
    assert "adam" in run(tools / "python", "examples/find_bottleneck.py", "--steps=20", path=tools)
    use_exec(tools / "scull", tools / "python")
    ignored = "grep", "SigIgn", "/proc/self/status"
    assert run(tools / "scull", "exec", "--", *ignored) == run(*ignored)
    return next(Path("env").resolve().glob("lib/*/site-packages"))


def use_from_c_go_and_cpp(prefix):
    for header in prefix.glob("include/scull/*"):
        others = re.findall(r'#include (<.*[./].*>|"(?!scull/))', header.read_text())
        assert set(others) <= {"<stddef.h>", "<stdint.h>"}, f"{header} needs a library"
    assert run(prefix / "bin/scull", "exec", "sh", "-c", "ls $PYTHONPATH").split() == ["paddle.py", "scull.py"]
    run("cmake", "-S", "examples/service", "-B", "service", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "service")
    assert "profile/service.slow1" in run("service/service", "examples/spirals")
    assert "request" in run(prefix / "bin/scull", "report", "profile/service.slow1", "--view=events")

    finding = "env", f"PKG_CONFIG_PATH={next(prefix.glob('**/pkgconfig'))}"
    flags = run(*finding, "pkg-config", "--cflags", "--libs", "scull").split()
    run("cc", "-std=c99", "examples/c/classify.c", *flags, "-o", "classify")
    first, _, report = run("./classify", NETWORK).partition("\n")
    assert re.search(r"request +10 ", report)
    in_go = run(*finding, "GOFLAGS=-buildvcs=false", "sh", "-c", f"cd examples/go && go run . {NETWORK}")
    assert in_go.splitlines() == [f"[{first.partition(': ')[2]}]"] * 4
