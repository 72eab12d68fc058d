"""Runs commands for the tests of `scull exec`."""

import json
import os
import subprocess


def run(command, status=0, env=None, **options):
    """Without the tests' own PYTHONPATH, so that scull has to bring its package along."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    words = [str(word) for word in command]
    done = subprocess.run(
        words, env={**inherited, **(env or {})}, capture_output=True, text=True, timeout=60, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def report_of(*timelines):
    return json.loads(run(["scull", "report", *timelines, "--format=json"]).stdout)
