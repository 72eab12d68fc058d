"""Draws seeded random programs, runs them in real Paddle and in scull, and prints the smallest disagreements."""

from __future__ import annotations

import argparse
import gzip
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .peers import FOLDERS, run_in_peer
from .records import ROOT, Entry, pack, unpack

RUNNER = ROOT / "build/bin/differential_runner"
SLICE = ROOT / "tests/data/differential"


@dataclass
class Trial:
    entries: list[Entry] = field(default_factory=list)
    disagreement: str = ""

    def __getitem__(self, kind: str) -> str:
        return next((entry.name or entry.data.decode() for entry in self.entries if entry.kind == kind), "")

    def for_scull(self) -> bytes:
        return pack(entry for entry in self.entries if entry.kind not in ("family", "stored", "text"))


def grouped(trials: list[Trial], key: Callable[[Trial], str]) -> dict[str, list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[key(trial)].append(trial)
    return groups


def ask_paddle(release: str, options: argparse.Namespace, file: Path) -> list[Trial]:
    arguments = [release, str(options.seed), str(options.count), str(file), *options.names]
    run_in_peer(release, "-m", f"{__package__}.worker", *arguments)
    trials: list[Trial] = []
    for entry in unpack(file.read_bytes()):
        if entry.kind == "case":
            trials.append(Trial())
        trials[-1].entries.append(entry)
    return [trial for trial in trials if trial.entries[-1].kind != "skipped"]


def ask_scull(trials: list[Trial], file: Path) -> None:
    """The runner prints a verdict as it finishes each case, so a crash belongs to the next one."""
    file.write_bytes(b"".join(trial.for_scull() for trial in trials))
    done = 0
    while done < len(trials):
        run = subprocess.run([RUNNER, file, str(done)], capture_output=True, text=True, errors="replace")
        verdicts = run.stdout.split("\0")[:-1]
        if run.returncode != 0:
            cause = signal.Signals(-run.returncode).name if run.returncode < 0 else f"status {run.returncode}"
            verdicts.append(f"scull crashed or hung ({cause}) {run.stderr[:1500]}")
        for trial, verdict in zip(trials[done:], verdicts):
            trial.disagreement = verdict
        done += len(verdicts)


def write_reproduction(trial: Trial) -> Path:
    folder = ROOT / "build/differential" / trial["case"]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "case").write_bytes(trial.for_scull())
    for kind, name, data in trial.entries:
        if kind in ("program", "startup"):
            (folder / (kind + (".json" if data.startswith(b"{") else ".pdmodel"))).write_bytes(data)
        elif kind in ("feed", "state", "fetch", "final"):
            with zipfile.ZipFile(folder / f"{kind}.npz", "a") as archive:
                archive.writestr(name + ".npy", data)
    return folder.relative_to(ROOT)


def report(name: str, trials: list[Trial], show_refusals: bool) -> bool:
    """Returns whether all is well."""
    counts, refusals = [], []
    for release, drawn in grouped(trials, lambda trial: trial["release"]).items():
        refused = [trial for trial in drawn if trial["refused"]]
        agreeing = sum(not trial["refused"] and not trial.disagreement for trial in drawn)
        counts.append(
            f"{release}: {agreeing}/{len(drawn) - len(refused)}" + f" +{len(refused)} refused" * bool(refused)
        )
        if refused and (show_refusals or 2 * len(refused) > len(drawn)):
            for _, same in list(grouped(refused, lambda trial: trial["refused"][:40]).items())[:3]:
                text = textwrap.indent(same[0]["text"], "      ") + "\n" if show_refusals else ""
                refusals.append(f"    Paddle {release} refused {len(same)}: {same[0]['refused']}\n{text}")
    wrong = [trial for trial in trials if trial.disagreement]
    status = "DISAGREES" if wrong else "UNTESTED" if all(trial["refused"] for trial in trials) else "ok"
    print(f"{status:9} {name:34} {''.join(f'{count:24} ' for count in counts)}".rstrip())
    print("".join(refusals), end="")
    if wrong:
        smallest = min(wrong, key=lambda trial: len(trial.for_scull()))
        lines = [f"Paddle {smallest['release']}, case {smallest['label']}: {smallest.disagreement}", smallest["text"]]
        lines.append(f"again: {RUNNER.relative_to(ROOT)} {write_reproduction(smallest)}/case")
        print(textwrap.indent("\n".join(lines), "    "))
    return status == "ok"


def store(trials: list[Trial]) -> None:
    for family, members in grouped(trials, lambda trial: trial["family"]).items():
        taken: Counter[tuple[str, str]] = Counter()
        kept = []
        for trial in sorted(members, key=lambda trial: trial["case"]):  # Like next to like compresses best.
            taken[trial["case"], trial["release"]] += 1
            if taken[trial["case"], trial["release"]] <= int(trial["stored"]):
                kept.append(trial.for_scull())
        path = SLICE / f"{family}.cases.gz"
        with path.open("wb") as file, gzip.GzipFile("", "wb", fileobj=file, mtime=0) as compressed:
            compressed.write(b"".join(kept))
        print(f"Stored {len(kept)} cases in {path.relative_to(ROOT)}, {path.stat().st_size // 1000} kB")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev differential", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="families, ops or traps (default: all)")
    parser.add_argument("--release", default=",".join(FOLDERS), help="default: %(default)s")
    parser.add_argument("--count", type=int, default=20, help="cases for each op and release (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--refusals", action="store_true", help="show cases that Paddle refused, and why")
    parser.add_argument("--store", action="store_true", help="write these families' slice, which the tests replay")
    options = parser.parse_args()
    releases = set(options.release.split(","))
    if not releases <= set(FOLDERS):
        parser.error(f"the releases are {', '.join(FOLDERS)}")
    whole = all((Path(__file__).parent / "ops" / f"{name}.py").exists() for name in options.names)
    if options.store and not (whole and releases == set(FOLDERS)):
        parser.error("--store takes whole families, and every release")
    if not RUNNER.exists():
        parser.error(f"build the target {RUNNER.name} first")
    return options


def main() -> int:
    options = parse_options()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "cases"
        trials = [trial for release in options.release.split(",") for trial in ask_paddle(release, options, file)]
        answered = [trial for trial in trials if not trial["refused"]]
        ask_scull(answered, file)
    fine = [report(name, same, options.refusals) for name, same in grouped(trials, lambda t: t["case"]).items()]
    agreeing = sum(not trial.disagreement for trial in answered)
    print(f"{agreeing} of {len(answered)} cases agree, and Paddle refused {len(trials) - len(answered)} more.", end=" ")
    print(f"{sum(fine)} of {len(fine)} generators are ok.")
    if options.store:
        store(answered)
    return 0 if fine and all(fine) else 1


if __name__ == "__main__":
    sys.exit(main())
