"""Records small traces with other profilers, and beside each what that profiler itself makes of it.

usage: python make_traces.py torch|paddle|onnxruntime

Run it with a Python that has that package. It writes into traces/. Each line of a .tsv is a name, its calls, its time
in microseconds and its FLOPs.
"""

import gzip
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).resolve().parent / "traces"


def keep(recorded, name):
    (FOLDER / (name + ".gz")).write_bytes(gzip.compress(Path(recorded).read_bytes(), mtime=0))


def write_figures(name, rows):
    (FOLDER / (name + ".tsv")).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


def record_torch():
    import torch
    from torch import nn, profiler

    class SlowSamples(torch.utils.data.Dataset):
        def __len__(self):
            return 8

        def __getitem__(self, index):
            time.sleep(0.002)
            return torch.ones(3, 32, 32)

    torch.set_num_threads(1)
    model = nn.Sequential(nn.Conv2d(3, 16, 3, stride=2, padding=1), nn.ReLU(), nn.Flatten(), nn.Linear(4096, 10))
    model(torch.ones(2, 3, 32, 32)).sum().backward()
    for name, options in {
        "torch_stacks": {
            "with_stack": True,
            "record_shapes": True,
            "with_flops": True,
            "schedule": profiler.schedule(wait=0, warmup=1, active=2, repeat=1),
        },
        "torch_no_steps": {},
    }.items():
        with profiler.profile(activities=[profiler.ProfilerActivity.CPU], **options) as profile:
            for images in torch.utils.data.DataLoader(SlowSamples(), batch_size=2):
                model(images).sum().backward()
                if options:
                    profile.step()
        profile.export_chrome_trace(name)
        keep(name, name + ".json")
        rows = []
        for row in profile.key_averages():
            if row.key.startswith("aten::"):
                rows.append((row.key, row.count, f"{row.self_cpu_time_total:.3f}", row.flops))
            elif "DataLoader" in row.key:
                rows.append(("DataLoader", row.count, f"{row.cpu_time_total:.3f}", 0))
        write_figures(name, rows)


def record_paddle():
    import paddle
    from paddle import nn, profiler
    from paddle.profiler.profiler_statistic import StatisticData, TracerEventType

    class SlowSamples(paddle.io.Dataset):
        def __len__(self):
            return 12

        def __getitem__(self, index):
            time.sleep(0.005)
            return np.ones(256, "float32")

    def record(mode, step, batches):
        name = f"paddle{paddle.__version__[0]}_{mode}"

        def export(profile):
            for suffix in ("json", "pb"):
                profile.export(name, suffix)
                keep(name, f"{name}.{suffix}")

        targets = [profiler.ProfilerTarget.CPU]
        with profiler.Profiler(targets=targets, scheduler=(2, 5), on_trace_ready=export) as profile:
            for batch in batches:
                step(batch)
                profile.step()
        result = profile.profiler_result
        overview = StatisticData(result.get_data(), result.get_extra_info()).time_range_summary
        kinds = {kind: getattr(TracerEventType, kind) for kind in ("ProfileStep", "Operator", "Dataloader")}
        write_figures(
            name,
            [(kind, overview.call_times[key], overview.get_cpu_range_sum(key) / 1e3, 0) for kind, key in kinds.items()],
        )

    model = nn.Sequential(nn.Linear(256, 256), nn.ReLU())
    record("eager", lambda batch: model(batch).mean().backward(), paddle.io.DataLoader(SlowSamples(), batch_size=2))

    paddle.enable_static()
    loss = paddle.mean(paddle.static.nn.fc(paddle.static.data("x", [None, 256]), 256))
    paddle.optimizer.SGD(0.01).minimize(loss)
    executor = paddle.static.Executor()
    executor.run(paddle.static.default_startup_program())
    record("static", lambda x: executor.run(feed={"x": x}, fetch_list=[loss]), [np.ones((64, 256), "float32")] * 6)


def record_onnxruntime():
    import json

    import onnxruntime
    from onnx import helper, numpy_helper

    shapes = {"w1": (16, 3, 3, 3), "w2": (16, 16, 3, 3), "w3": (16 * 14 * 14, 10)}
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["x", "w1"], ["a"], "/stem/Conv", strides=[2, 2], pads=[1] * 4),
            helper.make_node("Conv", ["a", "w2"], ["b"], "/body/Conv"),
            helper.make_node("Flatten", ["b"], ["c"], "/head/Flatten"),
            helper.make_node("MatMul", ["c", "w3"], ["y"], "/head/MatMul"),
        ],
        "classifier",
        [helper.make_tensor_value_info("x", 1, ["batch", 3, 32, 32])],
        [helper.make_tensor_value_info("y", 1, None)],
        [numpy_helper.from_array(np.ones(shape, "float32"), name) for name, shape in shapes.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    batches = [1, 1, 8, 1, 8]
    for batch in batches:
        session.run(None, {"x": np.ones((batch, 3, 32, 32), "float32")})
    recorded = session.end_profiling()
    keep(recorded, "onnxruntime.json")
    # It has no table of its own. Its tools sum the kernel times by type, as this does.
    times = {}
    for event in json.loads(Path(recorded).read_text()):
        if event["name"].endswith("_kernel_time"):
            times.setdefault(event["args"]["op_name"], []).append(event["dur"])
    flops = {"Conv": 2 * 16 * (16 * 16 * 27 + 14 * 14 * 144), "MatMul": 2 * 16 * 14 * 14 * 10}
    write_figures("onnxruntime", [(op, len(us), sum(us), sum(batches) * flops.get(op, 0)) for op, us in times.items()])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        {"torch": record_torch, "paddle": record_paddle, "onnxruntime": record_onnxruntime}[sys.argv[1]]()
