"""Checks and times the pack that `tools/dev pack-gpu` made, on a machine with a GPU.

usage: check_gpu.py PACK [PART...]    (the parts are steps, tests, sanitizer and times; by default all)

A visit to such a machine should show all that is wrong, so it goes on after any failure, crash or hang.
"""

from __future__ import annotations

import glob
import importlib.util
import os
import re
import select
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SUITES = ("platform_test", "operators_test", "differential_test", "api_test")
# scull's cases, with PyTorch's names for them.
TRAINING = {"fluid_fc": "fc", "mlp": "mlp", "embed_cnn": "embed_cnn", "stn_gru": "stn_gru"}
INFERENCE = ("ocr_det_v3", "humanseg_v2_lite", "ocr_rec_crnn_en")
PROCESSES = min(8, os.cpu_count() or 1)
VERDICT = re.compile(r"^\[ +(OK|FAILED|SKIPPED) +\] (\S+?),? .*\(\d+ ms\)$", re.MULTILINE)


def output_of(command: list[str], patience: float, until: str | None = None) -> tuple[str, str | None]:
    """What it printed, and what went wrong if anything. It is ended after so many silent seconds, or at `until`."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True) as process:
        assert process.stdout is not None
        text = ""
        while select.select([process.stdout], [], [], patience)[0]:
            piece = os.read(process.stdout.fileno(), 1 << 16).decode(errors="replace")
            text += piece
            if not piece:
                return text, f"exit status {process.returncode}" if process.wait() != 0 else None
            if until is not None and re.search(until, text):
                os.killpg(process.pid, signal.SIGKILL)
                return text, "failed"
        os.killpg(process.pid, signal.SIGKILL)
        return text, f"silent for {patience:g} s"


def list_tests(program: Path, pattern: str) -> list[str]:
    listing = subprocess.check_output([program, "--gtest_list_tests", f"--gtest_filter={pattern}"], text=True)
    names, suite = [], ""
    for indent, name in re.findall(r"^( *)(\S+)", listing, re.MULTILINE):
        if indent:
            names.append(suite + name)
        else:
            suite = name
    return names


def run_tests(command: list[str], names: list[str], patience: float) -> list[str]:
    """Returns the failures. An error may spoil the GPU for its whole process, so after each the rest get a new one."""
    failures = []
    while names:
        text, fault = output_of([*command, "--gtest_filter=" + ":".join(names)], patience, until=r"FAILED  \].*ms\)\n")
        verdicts = {name: verdict for verdict, name in VERDICT.findall(text)}
        blamed = {name: verdict.lower() for name, verdict in verdicts.items() if verdict != "OK"}
        names = [name for name in names if name not in verdicts]
        if fault is None and names:
            fault = "never ran"
        if fault is not None and "FAILED" not in verdicts.values():
            blamed[names.pop(0) if names else f"the end of {command[-1]}"] = fault
        for name, why in blamed.items():
            own = text.rpartition(f"[ RUN      ] {name}\n")[2].partition("[ RUN      ]")[0]
            print(f"-- {name}: {why}\n{own[:2000]}", flush=True)
            failures.append(f"{name}: {why}")
    return failures


class Visit:
    def __init__(self, pack: Path) -> None:
        self.pack = pack
        self.failures: list[str] = []

    def suite(self, name: str, pattern: str, wrapper: tuple[str, ...] = (), patience: float = 60) -> None:
        program = self.pack / "bin" / name
        names = list_tests(program, pattern)
        with ThreadPoolExecutor(PROCESSES) as pool:
            shares = [names[first::PROCESSES] for first in range(PROCESSES)]
            found = pool.map(lambda share: run_tests([*wrapper, str(program)], share, patience), shares)
            failures = [failure for share in found for failure in share]
        print(f"{' '.join([*wrapper[:2], name])}: {len(names)} tests, {len(failures)} failures", flush=True)
        self.failures += failures if names else [f"{name}: no test matches {pattern}"]

    def command(self, label: str, *command: str | Path) -> str:
        text, fault = output_of([str(word) for word in command], 90)
        if fault is not None:
            self.failures.append(f"{label}: {fault}")
        return text.strip()

    def steps(self) -> None:
        program = self.pack / "bin/platform_test"
        for name in list_tests(program, "*SmallestSteps*Real"):
            failures = run_tests([str(program)], [name], 60)
            print(name, "FAILED" if failures else "works", flush=True)
            self.failures += failures

    def tests(self) -> None:
        for name in SUITES:
            self.suite(name, "*Real*-*SmallestSteps*")

    def sanitizer(self) -> None:
        if shutil.which("compute-sanitizer") is None:
            self.failures.append("compute-sanitizer is not on the PATH")
            return
        for tool, pattern in (
            ("memcheck", "*Real*"),
            ("racecheck", "*GpuKernels*Real"),
            ("synccheck", "*GpuKernels*Real"),
        ):
            # The libraries' own kernels are not ours to mend, and would take most of the time.
            wrapper = ("compute-sanitizer", f"--tool={tool}", "--kernel-name=kns=scull", "--error-exitcode=1")
            self.suite("operators_test", pattern, wrapper, patience=120)

    def step_time(self, name: str, *options: str) -> str:
        case = self.pack / "shared/cases" / name
        model = case if name in TRAINING else self.pack / "shared/models" / name
        return self.command(name, self.pack / "bin/step_benchmark", model, case, "1", "gpu", *options)

    def times(self) -> None:
        print(self.command("bandwidth", self.pack / "bin/bandwidth_benchmark"))
        if not (self.pack / "shared").exists():
            return
        print("Median microseconds a step, in float32, in TF32 as PyTorch's below, and in float32 while traced:")
        for name in (*TRAINING, *INFERENCE):
            print(name, self.step_time(name), self.step_time(name, "tf32"), self.step_time(name, "traced"), flush=True)
        print(self.command("PyTorch", sys.executable, self.pack / "shared/torch_steps.py", "cuda", *TRAINING.values()))


def main() -> int:
    visit = Visit(Path(sys.argv[1]).resolve())
    # The pack is not a wheel, so it has to be told where pip put NVIDIA's libraries.
    nvidia = importlib.util.find_spec("nvidia")
    folders = [
        lib for root in (nvidia and nvidia.submodule_search_locations) or [] for lib in glob.glob(f"{root}/*/lib")
    ]
    os.environ["LD_LIBRARY_PATH"] = ":".join([str(visit.pack / "lib"), *folders, os.environ.get("LD_LIBRARY_PATH", "")])
    os.environ["SCULL_SOURCE_DIR"] = str(visit.pack / "source")
    print(
        visit.command("nvidia-smi", "sh", "-c", "nvidia-smi --query-gpu=name,compute_cap,driver_version --format=csv")
    )
    parts = {"steps": visit.steps, "tests": visit.tests, "sanitizer": visit.sanitizer, "times": visit.times}
    for name in sys.argv[2:] or parts:
        print("==", name, flush=True)
        parts[name]()
    print("\n".join(["== Failures", *visit.failures]) if visit.failures else "== All is well")
    return 1 if visit.failures else 0


if __name__ == "__main__":
    sys.exit(main())
