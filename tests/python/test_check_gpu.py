"""check-gpu must get through all its tests, however they end."""

import runpy
import sys

# Each test does what its name says, and prints what GoogleTest would.
PROGRAM = """
import os, sys, time
for name in sys.argv[1].partition("=")[2].split(":"):
    print("[ RUN      ]", name, flush=True)
    if name == "T.Crashes":
        os.abort()
    if name == "T.Hangs":
        time.sleep(600)
    verdict = {"T.Fails": "  FAILED  ", "T.Skips": "  SKIPPED "}.get(name, "       OK ")
    print(f"[{verdict}] {name}" + ', where GetParam() = "Real"' * (name == "T.Fails"), "(1 ms)", flush=True)
"""


def test_it_goes_on_and_names_each_test_that_went_wrong(root):
    run_tests = runpy.run_path(root / "tools/check_gpu.py")["run_tests"]
    names = ["T.First", "T.Fails", "T.Crashes", "T.Skips", "T.Hangs", "T.Last"]
    assert run_tests([sys.executable, "-c", PROGRAM], names, patience=3) == [
        "T.Fails: failed",
        "T.Crashes: exit status -6",
        "T.Skips: skipped",
        "T.Hangs: silent for 3 s",
    ]
