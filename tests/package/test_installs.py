"""Installs scull as users do, in fresh places outside the checkout. `tools/dev packages` builds what this needs."""

import os
import re
import subprocess
import sys
from pathlib import Path

from uses import LIMIT_BYTES, ROOT, install_and_use, run, use_exec, use_from_c_go_and_cpp

# What every Linux with a C++ runtime has.
SYSTEM_LIBRARIES = r"linux-vdso|ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z)\.so"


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
    use_from_c_go_and_cpp(prefix)


def test_a_build_without_its_libraries_says_which_to_install():
    hidden = [f"--config-settings=cmake.define.CMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("hwy", "simdjson")]
    done = subprocess.run([sys.executable, "-m", "pip", "wheel", *hidden, ROOT], capture_output=True, text=True)
    assert done.returncode != 0 and "sudo apt-get install libhwy-dev libsimdjson-dev\n" in done.stderr
