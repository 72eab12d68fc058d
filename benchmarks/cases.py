"""The benchmarks' cases, and how scull and each peer are timed on them."""

import ast
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BIN = ROOT / "build/bin"
SHARED = ROOT.parent / "shared"
PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/scull-peers"))
WEIGHTS = ROOT / "build/benchmark-weights"  # For the models that come without any.


def output_of(command: list[object], threads: int = 1, given: str | None = None) -> str:
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    words = [str(part) for part in command]
    done = subprocess.run(words, env=environment, input=given, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return done.stdout


def numbers_from(command: list[object], threads: int = 1, given: str | None = None) -> list[float]:
    return [float(word) for word in output_of(command, threads, given).split()]


def cost_of_process(command: list[str]) -> tuple[float, float]:
    """Its milliseconds from start to end, and its peak resident MiB."""
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    milliseconds = 1000 * (time.perf_counter() - began)
    if status != 0:
        sys.exit(f"{command} failed")
    return milliseconds, usage.ru_maxrss / 1024


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*columns: str) -> None:
    print()
    print_row(*columns)
    print(f"{'|---' * len(columns)}|")


class Case:
    def __init__(self, name: str) -> None:
        described = json.loads((SHARED / "cases/cases.json").read_text())[name]
        self.name = name
        self.shapes: dict[str, list[int]] = described.get("shapes", {})
        self.folder = (WEIGHTS if "no_weights" in described else SHARED / "cases") / name
        self.model = self.folder if "no_weights" in described or "startup" in described else SHARED / described["model"]
        self.disagreeing: set[str] = set()
        if not self.folder.is_dir():
            output_of([PEERS / "p26/bin/python", SHARED / "peers/make_inference_cases.py", "--weights", WEIGHTS])

    def our_us(self, threads: int) -> float:
        return numbers_from([BIN / "step_benchmark", self.model, self.folder, threads])[0]

    def peer(self, engine: str, threads: int) -> dict[str, Any]:
        python = PEERS / ("p18" if engine == "paddle-1.8" else "p26") / "bin/python"
        arguments = [engine.removesuffix("-1.8"), self.name, "--threads", threads, "--weights", WEIGHTS]
        text = output_of([python, SHARED / "peers/time_peer.py", *arguments], threads)
        return dict(json.loads(text.splitlines()[-1]))

    def their_us(self, engine: str, threads: int) -> float:
        if engine.startswith("torch"):
            script = [SHARED / "peers/torch_steps.py", "cpu", self.name, *(["--compile"] * (engine == "torch.compile"))]
            text = output_of([PEERS / "torch/bin/python", *script], threads)
            return float(ast.literal_eval(text[text.index("{") :])["eager"])
        result = self.peer(engine, threads)
        if not result["agrees"]:
            self.disagreeing.add(engine)
        return float(result["median_us"])

    def onnx_file(self) -> Path:
        """Where time_peer.py leaves its conversion."""
        path = Path(tempfile.gettempdir()) / f"peer-{self.name}.onnx"
        if not path.exists():
            self.peer("onnxruntime", 1)
        return path

    def flops(self) -> int | None:
        """None where it depends on the data, or on a batch size that the program leaves open."""
        shapes = ";".join(f"{name}:{','.join(map(str, shape))}" for name, shape in self.shapes.items())
        if not shapes:
            return None
        found = json.loads(output_of([BIN / "scull", "inspect", self.model, "--format=json", f"--shape={shapes}"]))
        return int(found["flops"]) if found["flops_uncounted_ops"] == 0 else None
