"""The `scull` command of the package. It lies outside the package, so as not to wait for numpy's import."""

import os
import signal
import sys


def main() -> None:
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the binary would inherit that.
        signal.signal(ignored, signal.SIG_DFL)
    binary = os.path.join(os.path.dirname(__file__), "scull", "scull")
    os.execv(binary, ["scull", *sys.argv[1:]])
