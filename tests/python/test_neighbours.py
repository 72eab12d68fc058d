"""scull shares a process with other libraries, which have a Protobuf and a glog of their own."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import scull
from commands import run

USES = {
    "scull": """
import scull
with scull.profile() as profile:
    answers.append(scull.load(NET)(x))
assert "conv2d" in str(profile)
try:
    scull.load(NET + "/feed.npz")
except scull.Error:
    pass
""",
    "paddle": """
import paddle
config = paddle.inference.Config(NET + "/inference.pdmodel", NET + "/inference.pdiparams")
config.disable_glog_info()
predictor = paddle.inference.create_predictor(config)
predictor.get_input_handle("x").copy_from_cpu(x)
predictor.run()
answers.append(predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu())
""",
    "onnxruntime": """
import onnxruntime, onnxruntime.datasets
session = onnxruntime.InferenceSession(onnxruntime.datasets.get_example("sigmoid.onnx"))
assert (session.run(None, {"x": np.zeros((3, 4, 5), "float32")})[0] == 0.5).all()
""",
}


@pytest.mark.parametrize("order", ["scull paddle onnxruntime", "onnxruntime paddle scull"])
@pytest.mark.parametrize("scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
@pytest.mark.parametrize("release", ["p26", "p3"])
def test_beside_paddle_and_onnx_runtime(root, paddle_python, release, scope, order):
    """Some packages make every later library's names global."""
    python = paddle_python(release)
    if scope == "RTLD_GLOBAL" and "libglog" in Path("/proc/self/maps").read_text():
        pytest.skip("this build uses the system's glog and gflags, whose names then meet Paddle's")
    theirs = run([python, "-c", "import sys; print(sys.version_info[:2])"]).stdout.strip()
    if theirs != str(sys.version_info[:2]):
        pytest.skip("the peers have another Python")
    names = [name for name in order.split() if name != "onnxruntime" or release == "p26"]
    script = f"""
import os, sys, numpy as np
NET, answers = "{root}/tests/data/paddle-2.6/image_network", []
x = np.load(NET + "/feed.npz")["x"]
sys.setdlopenflags(os.RTLD_NOW | os.{scope})
"""
    script += (
        "".join(USES[name] for name in names * 2) + "np.testing.assert_allclose(answers[:2], answers[:1:-1], atol=1e-4)"
    )
    Path("packages").mkdir()
    Path("packages/scull").symlink_to(Path(scull.__file__).parent)
    run([python, "-c", script], env={"PYTHONPATH": "packages"})


def test_the_library_exports_only_its_own_names():
    (library,) = set(re.findall(r"\S*/libscull\.so\S*", Path("/proc/self/maps").read_text()))
    listed = subprocess.check_output(["nm", "--dynamic", "--defined-only", "--portability", library], text=True)
    names = [line.split()[0] for line in listed.splitlines()]
    assert {"scull_model_run", "_ZN5scull13ResetProfilerEv"} <= set(names)
    assert [name for name in names if "scull" not in name or name.startswith(("_ZNSt", "_ZSt"))] == []
    assert "STATIC_TLS" not in subprocess.check_output(["readelf", "--dynamic", library], text=True)
    assert not any("AddConvOps" in name or "ThreadPool10WorkerLoop" in name for name in names)
