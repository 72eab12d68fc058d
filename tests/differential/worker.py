"""Runs in a peer's Python: draws one release's cases, and writes them with Paddle's answers to a file.

usage: python -m tests.differential.worker RELEASE SEED COUNT FILE [NAME...]
"""

from __future__ import annotations

import hashlib
import importlib
import inspect
import os
import re
import signal
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .case import Backward, Case
from .draw import Draw, Skipped
from .generators import Generator, find
from .network import Network
from .records import CACHE, Entry, pack, write_atomically

CACHE_FORMAT = b"1"  # Change it when oracle.py would answer a case differently.
SECONDS_A_CASE = 120


@dataclass
class Question:
    generator: Generator
    draw: Case | Network
    label: str
    answer: Path


def settings(draw: Draw) -> list[Entry]:
    return [Entry("steps", str(draw.steps)), Entry("relative" if draw.relative else "tolerance", repr(draw.tolerance))]


def draw_questions(generator: Generator, release: str, seed: str, count: int) -> Iterator[Question]:
    for label in ["fixed"] if generator.fixed else [f"{seed}.{index}" for index in range(count)]:
        draw: Case | Network
        if generator.op_type:
            draw = Case(generator.name, release, label, generator.op_type)
            draw.wants_gradient = generator.gradient
            try:
                generator.function(draw)
            except Skipped:
                continue
            if generator.gradient and not any(isinstance(step, Backward) for step in draw.program):
                draw.grad()
            content = draw.content() + pack(settings(draw))
        else:
            draw = Network(generator.name, release, label)
            family = Path(inspect.getfile(sys.modules[generator.function.__module__]))
            content = f"{generator.name} {label}".encode() + family.read_bytes()
        yield Question(
            generator, draw, label, CACHE / release / hashlib.sha256(CACHE_FORMAT + content).hexdigest()[:32]
        )


def gist(error: Exception) -> str:
    """Paddle's messages bury the cause between two tracebacks."""
    text = re.split(r"Error Message Summary:\s*-*|\n\s*(?=[A-Z]\w+Error: )", str(error))[-1]
    text = " ".join(text.split())
    return f"{type(error).__name__}: {text[-400:] if text.startswith('In user code') else text[:400]}"


def ask_in_turn(questions: list[Question]) -> None:
    from . import oracle

    for question in questions:
        signal.alarm(SECONDS_A_CASE)
        try:
            entries = oracle.answer(question.generator, question.draw) + settings(question.draw)
        except Skipped:
            entries = [Entry("skipped")]
        except Exception as error:
            entries = [Entry("refused", gist(error))]
        write_atomically(question.answer, pack(entries))


def ask(questions: list[Question]) -> None:
    """Paddle starts once. Forks of it do the work, so that a crash costs one case and no second start."""

    def unanswered() -> list[Question]:
        return [question for question in questions if not question.answer.exists()]

    while unanswered():
        importlib.import_module(f"{__package__}.oracle")
        batch = unanswered()[:200]
        child = os.fork()
        if child == 0:
            messages = os.dup(2)
            try:
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                for fatal in (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGBUS):
                    signal.signal(fatal, signal.SIG_DFL)  # Paddle's handlers are slow, and can hang.
                ask_in_turn(batch)
            except BaseException:
                os.write(messages, traceback.format_exc().encode())
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        # An earlier case may have done the damage, so only the first of a batch is blamed.
        if not batch[0].answer.exists():
            if not os.WIFSIGNALED(status) or os.WTERMSIG(status) in (signal.SIGINT, signal.SIGKILL):
                sys.exit(f"Paddle was stopped while on {batch[0].generator.name}")
            crash = Entry("refused", f"Paddle crashed with {signal.Signals(os.WTERMSIG(status)).name}")
            write_atomically(batch[0].answer, pack([crash]))


def main() -> None:
    release, seed, count, path, *words = sys.argv[1:]
    generators = [generator for generator in find(words) if release in generator.releases.split()]
    questions = [q for generator in generators for q in draw_questions(generator, release, seed, int(count))]
    ask(questions)
    with open(path, "wb") as out:
        for question in questions:
            generator = question.generator
            header = [Entry("case", generator.name), Entry("release", release), Entry("label", question.label)]
            header += [Entry("family", generator.family), Entry("stored", str(generator.stored))]
            if isinstance(question.draw, Case):
                header.append(Entry("text", "", question.draw.describe().encode()))
            out.write(pack(header) + question.answer.read_bytes())


if __name__ == "__main__":
    main()
