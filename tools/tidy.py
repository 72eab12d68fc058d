"""Runs clang-tidy on every file of ours that the build compiles as C++, skipping those that passed as they are.

usage: tidy.py BUILD_DIR    (after a build, which records what each file includes)
"""

import functools
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(sys.argv[1]).resolve()
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "scull-tidy"
# From release 22 it leaves the system's headers alone, which halves its time.
CLANG_TIDY = shutil.which("clang-tidy-22") or "clang-tidy"
VERSION = subprocess.check_output([CLANG_TIDY, "--version"])
EXTRA_FLAGS = [
    "-DHWY_COMPILE_ONLY_STATIC",  # A kernel's file holds the same code once for each instruction set, so one will do.
    "-Wno-unknown-warning-option",
    "-Wno-unused-command-line-argument",
    "-Wno-deprecated-declarations",  # GCC 12's own std::stable_sort has one. The build still reports ours.
]


@functools.cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def check(entry: dict[str, str]) -> bool:
    flags = [*shlex.split(entry["command"])[1:], *EXTRA_FLAGS]
    target = flags[flags.index("-o") + 1]
    listing = subprocess.check_output(["ninja", "-C", BUILD, "-t", "deps", target], text=True).splitlines()
    inputs = [BUILD / line.strip() for line in listing if line.startswith(" ")]
    if not inputs:
        sys.exit(f"{target} has not been built")
    settings = [ROOT / ".clang-tidy", ROOT / "tests/.clang-tidy"]
    key = " ".join(flags).replace(str(ROOT), "").encode() + VERSION + b"".join(map(digest, inputs + settings))
    stamp = PASSED / hashlib.sha256(key).hexdigest()
    if stamp.exists():
        return True
    flags.remove(entry["file"])
    if "-include" in flags:  # Clang cannot read GCC's precompiled header. Without it, a missing #include shows too.
        del flags[flags.index("-include") : flags.index("-include") + 2]
    command = [CLANG_TIDY, "--quiet", "--header-filter=.*", entry["file"], "--"]
    if Path(entry["file"]).is_relative_to(BUILD / "unity/tests"):  # Not under tests/, where it would find these itself.
        command.insert(1, f"--config-file={settings[1]}")
    done = subprocess.run(command + flags, cwd=BUILD, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def is_ours(entry: dict[str, str]) -> bool:
    """Of what lies in the build's folder, only the files that include our sources are."""
    file = Path(entry["file"])
    is_source = not file.is_relative_to(BUILD) or file.is_relative_to(BUILD / "unity")
    return is_source and "nvcc" not in entry["command"].split()[0]


def main() -> int:
    entries = [entry for entry in json.loads((BUILD / "compile_commands.json").read_text()) if is_ours(entry)]
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(check, entries)).count(False)
    print(f"clang-tidy: {failures} of {len(entries)} files have findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
