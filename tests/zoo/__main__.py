"""Exports whole models with Paddle 2.6 and 3.3, runs them in scull, and prints a Markdown table of the errors."""

import argparse
import subprocess
import sys

from ..differential.peers import python_of, run_in_peer
from ..differential.records import ROOT
from .folders import RELEASES, SCRIPTS, folder_for

parser = argparse.ArgumentParser(prog="tools/dev zoo", description=__doc__)
parser.add_argument("names", nargs="*", metavar="MODEL", help="rows of the table (default: all)")
names = parser.parse_args().names

for script in SCRIPTS:
    if not script.can_run():
        print(f"{script.needs} is absent, so its models are left out", file=sys.stderr)
        continue
    for release in script.releases:
        folder = folder_for(script) / release
        if not (folder / "complete").exists():
            run_in_peer(release, "-m", f"{__package__}.{script.name}", str(folder))
            (folder / "complete").touch()

# Any of the peers has numpy.
sys.exit(subprocess.run([python_of(RELEASES[0]), "-m", f"{__package__}.table", *names], cwd=ROOT).returncode)
