"""The `scull` command of the package. It lies outside the package, so as not to wait for numpy's import."""

import os
import signal
import sys


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the binary would inherit that.
    binary = os.path.join(os.path.dirname(__file__), "scull", "scull")
    os.execv(binary, ["scull", *sys.argv[1:]])
