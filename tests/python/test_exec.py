"""`scull exec` starts a command, gets scull into its Pythons, and otherwise stays out of the way."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import scull
from commands import run

# Without a flag scull becomes the command, and with one it stays behind as its parent.
BOTH_WAYS = pytest.mark.parametrize("flags", [(), ("--profile=run.timeline",)], ids=["alone", "watched"])

CHECK_ANSWER = """
np.testing.assert_allclose(predict(), next(iter(np.load(f"{NET}/expect.npz").values()))[0], atol=1e-5)
print("agrees")
"""


def script(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    Path(name).chmod(0o755)


def test_paddle_is_not_shadowed_without_it():
    assert "No module named 'paddle'" in subprocess.getoutput(f"{sys.executable} -c 'import scull, paddle'")


def test_it_stands_in_before_an_installed_paddle_and_leaves_the_users_own_setup(app):
    script("site/paddle/__init__.py", "raise SystemExit('the real one')")
    script("site/sitecustomize.py", "import builtins; builtins.customised = True")
    command = app(CHECK_ANSWER + "print(customised)")
    assert run(command, env={"PYTHONPATH": os.path.abspath("site")}).stdout == "agrees\nTrue\n"


def test_children_get_it_too(app):
    command = app(CHECK_ANSWER)
    script("start.sh", f"#!/bin/sh\nexec {sys.executable} -c 'import os; os.system(\"{sys.executable} app.py\")'")
    assert run([*command[:3], "./start.sh"]).stdout == "agrees\n"


def test_a_process_that_does_not_import_paddle_loads_nothing_more():
    listing = [sys.executable, "-c", "import sys; print(sorted(sys.modules), len(sys.meta_path), sys.path[2:])"]
    alone = run(listing, env={"PYTHONPATH": "unused"}).stdout
    assert run(["scull", "exec", "--profile=run.timeline", "--", *listing]).stdout == alone
    assert os.listdir() == []


@BOTH_WAYS
def test_streams_arguments_and_status(flags):
    echo = "import sys; print(sys.stdin.read(), sys.argv[1:]); print('mine', file=sys.stderr); sys.exit(7)"
    for separator in (["--"], []):
        done = run(["scull", "exec", *flags, *separator, sys.executable, "-c", echo, "--help", "", "--"], 7, input="in")
        assert done.stdout == "in ['--help', '', '--']\n"
        assert done.stderr.startswith("mine\n") and (flags or done.stderr == "mine\n")


@BOTH_WAYS
def test_the_command_inherits_signals_and_files_as_from_a_shell(flags):
    look = ["sh", "-c", "exec grep -E '^Sig(Blk|Ign)' /proc/self/status"]
    files = ["ls", "/proc/self/fd"]
    for command in (look, files):
        for ignoring in ([], ["env", "--ignore-signal=HUP,CHLD,XFSZ"]):
            assert run([*ignoring, "scull", "exec", *flags, "--", *command]).stdout == run(ignoring + command).stdout


@BOTH_WAYS
def test_death_by_a_signal(flags):
    run(["scull", "exec", *flags, "--", "sh", "-c", "kill -USR1 $$"], -signal.SIGUSR1)


COUNT_SIGNALS = """
import signal, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
print(os.getpid(), flush=True)
while (number := signal.sigwait([signal.SIGINT, signal.SIGTERM])) == signal.SIGINT:
    print("interrupt", flush=True)
"""


@BOTH_WAYS
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once(app, flags, send):
    command = app(COUNT_SIGNALS, *flags)
    one_thread = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True, env=one_thread) as job:
        job.stdout.readline()
        for _ in range(3):
            send(job.pid, signal.SIGINT)
            assert job.stdout.readline() == "interrupt\n"
            time.sleep(0.1)
        job.terminate()
        assert job.stdout.read() == ""
    assert job.returncode == 0


def test_killing_scull_kills_the_command(app):
    with subprocess.Popen(app(COUNT_SIGNALS, "--profile=run.timeline"), stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        job.kill()
        assert job.communicate(timeout=30)[0] == b""


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "COMMAND is missing, as in: scull exec -- python app.py"),
        (["--", "no-such-command"], 127, 'there is no command "no-such-command" on the PATH'),
        (["--", "./no-such-file"], 127, "./no-such-file: cannot be run: No such file"),
        (["--", "app.py"], 126, "put its interpreter first"),
        (["--", "./net"], 126, "./net: cannot be run"),
        (["--", "./orphan"], 127, "the interpreter in its first line is missing"),
        (["--", "./isolated"], 1, "with -E or -I, Python ignores PYTHONPATH"),
        (["--", sys.executable, "-X", "dev", "-uI", "app.py"], 1, "with -E or -I"),
        (["--", sys.executable, "-S", "app.py"], 1, "cannot import numpy; run `"),
        (["--profile=app.py/run.timeline", "touch", "ran"], 1, "app.py/run.timeline: cannot be written"),
        (["--profile=net", "touch", "ran"], 1, "it names a folder"),
        (["--profile=net/inference.pdmodel", "touch", "ran"], 2, "--profile"),
        (["--profile=app.py", "touch", "ran", "app.py"], 2, 'would replace "app.py"'),
        (["--profile=", "touch", "ran"], 2, "--profile is empty"),
        (["--ring_mib=4", "touch", "ran"], 2, "--ring_mib is for a profile"),
        (["--keep_feeds=app.py", "touch", "ran"], 1, "app.py: is a file"),
        (["--keep_feeds=/proc/feeds", "touch", "ran"], 1, "/proc/feeds: cannot be written"),
    ],
)
def test_refusals_come_before_anything_starts(app, arguments, status, message):
    app("open('ran', 'w')")
    script("orphan", "#!/no/such/shell\ntouch ran")
    script("isolated", f"#!/usr/bin/env -S {sys.executable} -sE\nopen('ran', 'w')")
    done = run(["scull", "exec", *arguments], status)
    assert message in done.stderr and not done.stdout and not os.path.exists("ran")


def test_options_after_the_script_are_not_pythons(app):
    assert run([*app("print(sys.argv[1])"), "-E"]).stdout == "-E\n"


def test_a_command_without_the_package_uses_the_interpreters_own(app):
    """As after `cmake --install`, or when the package was built for another Python."""
    package, binary = Path(scull.__file__).parent, Path(shutil.which("scull"))
    shutil.copytree(package / "_hook", "prefix/share/scull/_hook")
    os.mkdir("prefix/bin")
    shutil.copy(binary, "prefix/bin")
    os.symlink(binary.parent.parent / "lib", "prefix/lib")
    command = ["prefix/bin/scull", *app(CHECK_ANSWER)[1:]]
    assert "cannot import scull, or only an older one; install scull-runtime" in run(command, 1).stderr
    assert run(command, env={"PYTHONPATH": str(package.parent)}).stdout == "agrees\n"
    # A shell is not checked, so the same words come with the import.
    assert "cannot import scull" in run([*command[:3], "sh", "-c", f"{sys.executable} app.py"], 1).stderr
