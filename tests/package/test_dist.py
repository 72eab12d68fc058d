"""Uses each file that `tools/dev dist` makes: on each Python, on glibc 2.28, and for Arm64 under qemu."""

import os
import sys
from pathlib import Path

import pytest
from uses import LIMIT_BYTES, NETWORK, ROOT, install_and_use, run, use_from_c_go_and_cpp

DIST, PORTABLE = ROOT / "build/dist", ROOT / "build/portable"
PYTHONS = sorted({path.name[len("python") :] for path in PORTABLE.glob("x86_64/python*")})
SHARED = ROOT.parent / "shared"
# A real OCR model with Paddle's answers, or without those files a small one.
MODEL, CASE = (SHARED / kind / "ocr_cls_mobile_v2" if SHARED.is_dir() else NETWORK for kind in ("models", "cases"))
APPLICATION = f"""
import numpy as np, paddle.inference as inference
predictor = inference.create_predictor(inference.Config("{MODEL}"))
(result,) = predictor.run(list(np.load("{CASE}/feed.npz").values()))
(expected,) = np.load("{CASE}/expect.npz").values()
np.testing.assert_allclose(result, expected, atol=1e-3 * abs(expected).max())
print("agrees")
"""


def built(pattern):
    found = list(DIST.glob(pattern))
    if not found:
        pytest.skip(f"tools/dev dist was not asked for {pattern}")
    assert len(found) == 1 and found[0].stat().st_size < LIMIT_BYTES
    return found[0]


def wheel(version, arch):
    minor = int(version.partition(".")[2])
    return built(f"*-{'cp312-abi3' if minor >= 12 else f'cp3{minor}-cp3{minor}'}-manylinux_2_2[78]_{arch}.whl")


def unpacked_wheel(version, arch):
    """With numpy, in the folder `site`."""
    target = ["--target=site", f"--python-version={version}", "--only-binary=:all:"]
    platforms = [f"--platform=manylinux{glibc}_{arch}" for glibc in ("_2_28", "_2_27", "2014")]
    run(sys.executable, "-m", "pip", "install", *target, *platforms, wheel(version, arch))
    return Path("site").resolve()


@pytest.mark.parametrize("version", PYTHONS)
def test_the_wheel_for_each_python(version):
    install_and_use(wheel(version, "x86_64"), python=PORTABLE / f"x86_64/python{version}/bin/python")
    assert run("env/bin/scull", "exec", "--", "env/bin/python", "-c", APPLICATION) == "agrees\n"


def test_a_root_with_glibc_2_28_and_the_cpp_library_of_its_time():
    site, python = unpacked_wheel("3.12", "x86_64"), PORTABLE / "x86_64/python3.12"
    sysroot = PORTABLE / "toolchain/x86_64-conda-linux-gnu/sysroot"
    mounts = [part for path in (site, python, PORTABLE / "old", MODEL, CASE) for part in ("--ro-bind", path, path)]
    root = ["bwrap", "--ro-bind", sysroot / "lib64", "/lib64", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    root += [*mounts, "--setenv", "LD_LIBRARY_PATH", PORTABLE / "old/lib", "--setenv", "PYTHONPATH", site]
    assert "version 2.28" in run(*root, "/lib64/libc.so.6")
    command = [site / "scull/scull", "exec", "--profile=/tmp/app.timeline", "--", python / "bin/python", "-c"]
    assert run(*root, *command, APPLICATION) == "agrees\n"


@pytest.mark.parametrize("version", sorted(path.name[len("python") :] for path in PORTABLE.glob("aarch64/python*")))
def test_the_wheel_for_arm(version):
    site, python = unpacked_wheel(version, "aarch64"), PORTABLE / f"aarch64/python{version}"
    qemu = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", PORTABLE / "toolchain/aarch64-conda-linux-gnu/sysroot"]
    libraries = f"{python}/lib:{next(PORTABLE.glob('toolchain/lib/gcc/aarch64*/*'))}"
    qemu += ["-E", f"PYTHONPATH={site}", "-E", f"LD_LIBRARY_PATH={libraries}"]
    # qemu cannot follow one Arm program into another, which rules out `scull exec`.
    script = "import scull; scull.install_as_paddle()" + APPLICATION
    assert run(*qemu, python / "bin/python", "-c", script) == "agrees\n"
    run(*qemu, site / "scull/scull", "run", NETWORK, f"--feed={NETWORK}/feed.npz", "--profile=run.timeline")
    assert "on NEON" in run(*qemu, site / "scull/scull", "report", "run.timeline", "--view=ops")


def test_the_whole_python_suite_on_the_wheel():
    """Its binaries each have their own C++ library, which no other build tests."""
    run(PORTABLE / "x86_64/python3.11/bin/python", "-m", "venv", "env")  # That of the peers.
    run("env/bin/pip", "install", wheel("3.11", "x86_64"), "pytest", "prometheus-client")
    # One takes the build's folders apart. For the other, a launcher in Python cannot see that SIGXFSZ was ignored.
    chosen = "-k", "not test_a_command_without_the_package and not test_the_command_inherits_signals"
    run("env/bin/python", "-m", "pytest", "--quiet", *chosen, ROOT / "tests/python", path=Path("env/bin").resolve())


def test_the_tarball():
    run("tar", "-xzf", built("scull-*-linux-x86_64.tar.gz"))
    (prefix,) = Path().resolve().glob("scull-*")
    assert str(PORTABLE) not in run("readelf", "--dynamic", prefix / "bin/scull", *prefix.glob("lib/*.so"))
    use_from_c_go_and_cpp(prefix)


def test_the_sdist():
    install_and_use(*os.environ.get("PIP_SETTINGS", "").split(), built("scull_runtime-*.tar.gz"))
