"""Times data-parallel training on two ranks and two places, and holds whatif's prediction against it.

`tools/dev bench-ranks` runs it. It needs two cores and nothing else running.
"""

from __future__ import annotations

import json
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np
from scull import fluid
from scull.fluid import layers

from benchmarks.cases import BIN, output_of, print_header, print_row

ROUNDS = 15
BATCH = 32
NETWORKS = {"10 Gbit/s, 20 µs": (10, 20), "100 Gbit/s, 2 µs": (100, 2)}

Feed = Callable[[int], dict[str, Any]]


def spatial_transformer(batch: int) -> tuple[Any, Feed]:
    """Of the size of the case stn_gru: 2.4 million parameters, and 2.1 GFLOP for 32 samples."""

    def conv_pool(x: Any, filters: int, name: str) -> Any:
        return layers.pool2d(
            layers.conv2d(x, filters, 3, param_attr=name, bias_attr=name + "b", act="relu"), 2, "max", 2
        )

    def dense(x: Any, size: int, name: str, act: str | None = None) -> Any:
        return layers.fc(x, size, 1, name, name + "b", act)

    image, label = fluid.data("image", [None, 1, 100, 100]), fluid.data("label", [None, 1], "int64")
    gates = dense(conv_pool(conv_pool(layers.pool2d(image, 2, "max", 2), 20, "l1"), 20, "l2"), 768, "l3")
    state, losses = layers.fill_constant_batch_size_like(image, [-1, 256], "float32", 0), []
    for _ in range(3):
        state = layers.gru_unit(gates, state, 768, fluid.ParamAttr("gru"), fluid.ParamAttr("grub"))[0]
        grid = layers.affine_grid(layers.reshape(dense(state, 6, "theta"), [-1, 2, 3]), [batch, 1, 32, 32])
        features = conv_pool(conv_pool(layers.grid_sampler(image, grid), 32, "c1"), 32, "c2")
        scores = dense(dense(features, 256, "c3", "relu"), 10, "c4")
        losses.append(layers.mean(layers.softmax_with_cross_entropy(scores, label)))
    random = np.random.default_rng(0)
    return layers.sums(losses), lambda rows: {
        "image": random.random((rows, 1, 100, 100), np.float32),
        "label": random.integers(0, 10, (rows, 1)),
    }


def one_wide_layer(_: int) -> tuple[Any, Feed]:
    """All communication, for measuring the link."""
    return layers.mean(layers.fc(fluid.data("x", [None, 2048]), 1024)), lambda rows: {"x": np.ones((rows, 2048), "f")}


def save(build: Callable[[int], tuple[Any, Feed]], piece: int, batch: int, folder: Path) -> list[object]:
    """Returns the arguments that run it on `batch` samples, in pieces of `piece`."""
    main, startup = fluid.Program(), fluid.Program()
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        loss, feed = build(piece)
        fluid.optimizer.Momentum(0.001, 0.9).minimize(loss)
    folder.mkdir()
    (folder / "main.pdmodel").write_bytes(main.desc.serialize_to_string())
    (folder / "startup.pdmodel").write_bytes(startup.desc.serialize_to_string())
    np.savez(folder / "feed.npz", **feed(batch))
    return [folder, f"--feed={folder / 'feed.npz'}"]


def scull(*arguments: object) -> dict[str, Any]:
    return dict(json.loads(output_of([BIN / "scull", *arguments, "--format=json"])))


def record(ranks: int, arguments: Sequence[object], path: Path) -> dict[str, Any]:
    launcher = ["mpirun", "--allow-run-as-root", "-n", ranks] if ranks > 1 else []
    output_of([*launcher, BIN / "scull", "run", *arguments, "--steps=30", f"--profile={path}"])
    return scull("report", *([f"{path}.rank{rank}" for rank in range(ranks)] if ranks > 1 else [str(path)]))


def slower_of_two(arguments: Sequence[object], folder: Path) -> float:
    """The step of two processes that run at once and exchange nothing, which ranks cannot beat."""
    with ThreadPoolExecutor(2) as pool:
        return float(max(pool.map(lambda name: record(1, arguments, folder / name)["steps"]["p50_us"], "ab")))


def spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def main(folder: Path) -> None:
    one = [*save(spatial_transformer, BATCH, BATCH, folder / "one"), "--threads=1"]
    doubled = save(spatial_transformer, BATCH, 2 * BATCH, folder / "doubled")
    halved = save(spatial_transformer, BATCH // 2, BATCH, folder / "halved")
    ways = {
        "2 ranks, each with the batch": (2, 2, [*doubled, "--threads=1"]),
        "2 ranks, each with half of it": (2, 1, [*halved, "--threads=1"]),
        "2 places, each with the batch": (1, 2, [*doubled, "--threads=2", "--places=2"]),
        "2 places, each with half of it": (1, 1, [*halved, "--threads=2", "--places=2"]),
    }
    link = record(2, [*save(one_wide_layer, 1, 2, folder / "wide"), "--threads=1"], folder / "t")["ranks"][0]
    gigabits = 2048 * 1024 * 32 / (link["hidden_us"] + link["exposed_us"]) / 1e3
    print(f"Shared memory carries {gigabits:.0f} Gbit/s\n")

    steps: dict[str, list[float]] = {name: [] for name in ("one", "apart", "predicted", *ways)}
    for index in range(ROUNDS):
        steps["one"].append(record(1, one, folder / f"one{index}")["steps"]["p50_us"])
        steps["apart"].append(slower_of_two(one, folder))
        network = ["--ranks=2", f"--bandwidth={gigabits}", "--latency=1"]
        steps["predicted"].append(scull("whatif", folder / f"one{index}", *network)["predicted_p50_us"])
        for name, (ranks, _, arguments) in ways.items():
            steps[name].append(record(ranks, arguments, folder / "t")["steps"]["p50_us"])

    print_header("Way", "Step, ms", "Samples a second, over one thread's", "Range")
    rows = [("1 thread", 1, "one"), ("2 processes that exchange nothing", 2, "apart")]
    for title, batches, name in rows + [(name, batches, name) for name, (_, batches, _) in ways.items()]:
        gains = [batches * alone / split for alone, split in zip(steps["one"], steps[name])]
        step = statistics.median(steps[name])
        gain = batches * statistics.median(steps["one"]) / step
        print_row(title, f"{step / 1e3:.1f}", f"{gain:.2f}", f"{min(gains):.2f} to {max(gains):.2f}")
    errors = [predicted / real - 1 for predicted, real in zip(steps["predicted"], steps[next(iter(ways))])]
    print(f"\nwhatif's error at 2 ranks: {spread(errors, '+.0%')}\n")

    typical = folder / f"one{steps['one'].index(statistics.median(steps['one']))}"
    counts = (2, 4, 8, 16, 32, 64)
    print_header("Predicted, on ranks", *map(str, counts))
    for name, (bandwidth, latency) in NETWORKS.items():
        flags = [f"--bandwidth={bandwidth}", f"--latency={latency}"]
        print_row(name, *(f"{scull('whatif', typical, f'--ranks={n}', *flags)['samples_speedup']:.1f}" for n in counts))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
