"""Times an encoder in float32 and int8 in scull, and in ONNX Runtime's and OpenVINO's int8. Its Python needs NNCF too.

usage: python -m benchmarks.int8_engines FOLDER THREADS ROUNDS
FOLDER.onnx lies beside FOLDER. The last line is JSON: for each engine its errors, and its milliseconds in each round.
"""

import json
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases import BIN
from benchmarks.engines import Step, in_onnxruntime, in_openvino, median_ms

Feeds = list[dict[str, Any]]


def feeds_in(folder: Path, part: str) -> Feeds:
    """A model with seeded weights has no real inputs, so its one feed is shuffled."""
    if (folder / part).is_dir():
        return [dict(np.load(path)) for path in sorted((folder / part).glob("*.npz"))]
    ids = np.load(folder / "feed.npz")["x"]
    return [{"x": np.random.default_rng([seed, len(part)]).permuted(ids, axis=1)} for seed in range(8)]


def in_scull(folder: Path, threads: int, **options: str) -> Step:
    model = import_module("scull").load(folder, threads=threads, **options)
    return lambda feed: next(iter(model.run(feed).values()))


def quantized_by_onnxruntime(folder: Path, threads: int, scratch: Path) -> Step:
    """Dynamically, as its manual advises for transformers. Without VNNI it needs 7-bit weights, or it saturates."""
    has_vnni = import_module("numpy._core._multiarray_umath").__cpu_features__["AVX512VNNI"]
    quantization = import_module("onnxruntime.quantization")
    # paddle2onnx leaves the weights as Constant nodes, which would not be quantized.
    quantization.quant_pre_process(folder.with_suffix(".onnx"), scratch / "plain.onnx", skip_symbolic_shape=True)
    quantization.quantize_dynamic(
        scratch / "plain.onnx", scratch / "dynamic.onnx", ["MatMul"], per_channel=True, reduce_range=not has_vnni
    )
    return in_onnxruntime(scratch / "dynamic", threads, {})


def quantized_by_nncf(folder: Path, threads: int, samples: Feeds) -> Step:
    """Calibrated on the samples, with NNCF's settings for transformers."""
    sys.path.append(str(BIN.parent / "nncf"))  # Last, so that the peers keep their own packages.
    nncf = import_module("nncf")
    return in_openvino(
        folder,
        threads,
        samples[0],
        lambda model: nncf.quantize(model, nncf.Dataset(samples), model_type=nncf.ModelType.TRANSFORMER),
    )


def main() -> None:
    folder, threads, rounds = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    trials = feeds_in(folder, "trials")
    with tempfile.TemporaryDirectory() as scratch:
        steps = {
            "scull, float32": in_scull(folder, threads),
            "scull, int8": in_scull(folder, threads, precision="int8"),
            "ONNX Runtime, int8": quantized_by_onnxruntime(folder, threads, Path(scratch)),
            "OpenVINO, int8": quantized_by_nncf(folder, threads, feeds_in(folder, "samples")),
        }
        if (folder / "samples").is_dir():
            tune = [BIN / "scull", "tune", folder, f"--feed={folder}/samples", f"--out={scratch}/tuning.json"]
            subprocess.run([*map(str, tune), f"--threads={threads}"], check=True, stdout=sys.stderr)
            steps["scull, tuned"] = in_scull(folder, threads, tuning=f"{scratch}/tuning.json")
    outputs = {name: np.concatenate([np.array(step(feed)) for feed in trials]) for name, step in steps.items()}
    exact = outputs["scull, float32"]
    times = [[median_ms(step, trials[0]) for step in steps.values()] for _ in range(rounds)]
    results = {
        name: {
            "error": float(np.linalg.norm(output - exact) / np.linalg.norm(exact)),
            "agreement": float(np.mean(output.argmax(-1) == exact.argmax(-1))),
            "ms": [own[index] for own in times],
        }
        for index, (name, output) in enumerate(outputs.items())
    }
    print(json.dumps(results))


if __name__ == "__main__":
    main()
