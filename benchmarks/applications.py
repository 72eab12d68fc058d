"""Times OCR packages under `scull exec`, beside Paddle, ONNX Runtime and OpenVINO; what `exec` adds to a start; and
how true the profile of such an application is.

usage: tools/dev bench-applications [pages] [start] [profile]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.cases import ROOT, print_header, print_row
from benchmarks.profiler import scull
from tests.applications.folders import SCULL_EXEC, SHARED, environment_for, ocr_folder, python_for

PAGE_ROUNDS = 3
PADDLE_ROUNDS = 1  # Each takes minutes.
START_ROUNDS = 41
PROFILE_ROUNDS = 7
ENGINES = {
    "paddleocr2": ("scull", "Paddle"),
    "paddleocr3": ("scull", "Paddle"),
    "rapidocr": ("scull", "scull, profiled", "OpenVINO", "ONNX Runtime", "Paddle"),
}


def read_pages(package: str, engine: str, scratch: str) -> dict[str, float]:
    prefix = {"scull": SCULL_EXEC, "scull, profiled": [*SCULL_EXEC, f"--profile={scratch}/run.timeline"]}
    name = {"ONNX Runtime": "rapidocr-onnxruntime", "OpenVINO": "rapidocr-openvino"}.get(engine, package)
    command = [*prefix.get(engine, []), python_for(package), SHARED / "peers/read_pages.py", name, ocr_folder()]
    environment = environment_for(package, with_paddle=engine == "Paddle")
    done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, check=True)
    return dict(json.loads(done.stdout.splitlines()[-1]))


def pages(scratch: str) -> None:
    print_header("Package", "Engine", "Seconds a page", "Range", "Over scull's", "Peak RSS, MiB", "Characters right")
    for package, engines in ENGINES.items():
        runs: dict[str, list[dict[str, float]]] = {engine: [] for engine in engines}
        for turn in range(PAGE_ROUNDS):
            for engine in engines:
                if engine != "Paddle" or turn < PADDLE_ROUNDS:
                    runs[engine].append(read_pages(package, engine, scratch))
        ours = statistics.median(run["seconds_a_page"] for run in runs["scull"])
        for engine, results in runs.items():
            seconds = [result["seconds_a_page"] for result in results]
            print_row(
                package,
                engine,
                f"{statistics.median(seconds):.3g}",
                f"{min(seconds):.3g} to {max(seconds):.3g}" if len(seconds) > 1 else "",
                f"{statistics.median(seconds) / ours:.2f}",
                round(statistics.median(result["peak_mib"] for result in results)),
                f"{min(result['characters_right'] for result in results):.2%}",
            )


def milliseconds_of(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return (time.perf_counter() - began) * 1000


def start(scratch: str) -> None:
    subprocess.run([sys.executable, "-m", "venv", f"{scratch}/env"], check=True)
    python = [f"{scratch}/env/bin/python", "-c", "pass"]
    (wheel,) = (ROOT / "build/wheels").glob("*.whl")
    subprocess.run([python[0], "-m", "pip", "--quiet", "--disable-pip-version-check", "install", wheel], check=True)
    installed = [str(Path(python[0]).with_name("scull")), "exec"]
    ways = {
        "None": [],
        "`scull exec`, from the build": SCULL_EXEC,
        "`scull exec`, from the wheel": installed,
        "`scull exec --profile`, from the wheel": [*installed, f"--profile={scratch}/run.timeline"],
    }
    rounds = [[milliseconds_of(prefix + python) for prefix in ways.values()] for _ in range(START_ROUNDS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print_header("Before `python -c pass`", "ms", "Added")
    for way, median in zip(ways, medians, strict=True):
        print_row(way, f"{median:.1f}", f"{median - medians[0]:.1f}")


# Runs the application with a timer of its own around each call of a model, and the models on so many threads.
TIMED = """
import json, os, runpy, sys, time
from paddle import inference
threads, seconds, create = int(sys.argv.pop(1)), {}, inference.create_predictor
class Timed:
    def __init__(self, config):
        config.set_cpu_math_library_num_threads(threads)
        self.path, self.predictor = str(config.prog_file()), create(config)
    def __getattr__(self, name):
        return getattr(self.predictor, name)
    def run(self):
        began = time.perf_counter()
        self.predictor.run()
        seconds[self.path] = seconds.get(self.path, 0) + time.perf_counter() - began
inference.create_predictor = Timed
runpy.run_path(sys.argv.pop(1))
print(json.dumps(seconds))
"""


def profile(scratch: str) -> None:
    def timed(threads: int) -> tuple[dict[str, Any], str]:
        timeline = f"{scratch}/{threads}.timeline"
        script = [TIMED, threads, SHARED / "peers/read_pages.py", "rapidocr", ocr_folder()]
        command = [*SCULL_EXEC, f"--profile={timeline}", python_for("rapidocr"), "-c", *script]
        environment = environment_for("rapidocr", with_paddle=False)
        done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, check=True)
        return json.loads(done.stdout.splitlines()[-1]), timeline

    errors: dict[int, list[tuple[float, float]]] = {1: [], 2: []}
    for _ in range(PROFILE_ROUNDS):
        runs = {threads: timed(threads) for threads in (1, 2)}
        for threads, (timers, timeline) in runs.items():
            total = sum(timers.values())
            shares = {str(Path(path).resolve()): seconds / total for path, seconds in timers.items()}
            models = scull("report", timeline)["models"]
            error = max(abs(model["share"] - shares[str(Path(model["path"]).resolve())]) for model in models)
            predicted = scull("whatif", timeline, f"--threads={3 - threads}")["predicted_wall_us"]
            real = scull("report", runs[3 - threads][1])["budget"]["wall_us"]
            errors[threads].append((error, predicted / real - 1))
    print_header("Recorded on", "A model's share, largest error", "whatif for the other, error", "Range")
    for threads, rounds in errors.items():
        off, whatifs = zip(*rounds, strict=True)
        spread = f"{min(whatifs):+.0%} to {max(whatifs):+.0%}"
        print_row(threads, f"{100 * max(off):.2f} points", f"{statistics.median(whatifs):+.0%}", spread)


def main() -> None:
    parts = {"pages": pages, "start": start, "profile": profile}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](scratch)


if __name__ == "__main__":
    main()
