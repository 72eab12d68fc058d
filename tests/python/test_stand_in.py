"""What `import paddle` gives under `scull exec`, and after install_as_paddle."""

import os
import sys
from pathlib import Path

import pytest
import scull
from commands import run

WITH_SCULL = {"PYTHONPATH": str(Path(scull.__file__).parent.parent)}


def test_the_names_that_packages_use(app):
    script = """
        import importlib.util, pickle
        assert importlib.util.find_spec("paddle") and "paddle" not in sys.modules
        import paddle, paddle.distributed as dist, paddle.fluid.compiler, scull
        from paddle.fluid import *
        from paddle.fluid.layers import fc
        from paddle.nn import functional
        from paddle.utils import try_import
        assert fc is scull.fluid.layers.fc and layers.fc is fc and Executor is scull.fluid.Executor
        from paddle.base import core
        assert paddle.base.ParamAttr is ParamAttr and core.Scope is Scope
        assert paddle.profiler.Profiler is scull.profiler.Profiler and paddle.batch is scull.batch
        assert list(map(int, paddle.__version__.split(".")))[0] == int(paddle.version.major) == 3
        assert paddle.is_compiled_with_cuda() == (paddle.device.cuda.device_count() > 0)
        assert not paddle.is_compiled_with_rocm() and not paddle.device.is_compiled_with_custom_device("npu")
        with paddle.utils.unique_name.guard("my_"):
            assert paddle.utils.unique_name.generate("fc") == "my_fc_0"
        paddle.set_device("cpu")
        assert paddle.device.get_device() == "cpu" and dist.get_rank() == 0 and try_import("os") is os
        assert not isinstance(np.ones(1), paddle.Tensor) and not hasattr(paddle, "to_tensor")
        config = paddle.inference.Config("net")
        config.exp_disable_mixed_precision_ops({"feed", "fetch"})
        assert pickle.loads(pickle.dumps(config)).model_dir() == "net"
        print(paddle)
    """
    assert "scull" in run(app(script)).stdout


@pytest.mark.parametrize(
    ("line", "error", "name"),
    [
        ("import paddle; paddle.to_tensor(1)", "AttributeError", "paddle.to_tensor"),
        ("from paddle import to_tensor", "ImportError", "paddle.to_tensor"),
        ("import paddle.audio.features", "ImportError", "paddle.audio"),
        ("from paddle.nn import Conv2D", "ImportError", "paddle.nn.Conv2D"),
        ("import paddle.nn.functional as F; F.npair_loss", "AttributeError", "paddle.nn.functional.npair_loss"),
        ("from paddle.fluid import dygraph", "ImportError", "paddle.fluid.dygraph"),
        ("from paddle import fluid; fluid.layers.While", "AttributeError", "paddle.fluid.layers.While"),
        ("from paddle.inference import XpuConfig", "ImportError", "paddle.inference.XpuConfig"),
        ("import paddle; paddle.inference.Config().enable_xpu()", "AttributeError", "Config.enable_xpu"),
        ("import paddle; paddle._C_ops", "AttributeError", "paddle._C_ops"),
        ("import paddle; paddle.Tensor()", "NotImplementedError", "paddle.Tensor"),
        ("import paddle; paddle.io.Sampler.from_generator", "AttributeError", "paddle.io.Sampler.from_generator"),
        ("from paddle.io import Sampler; type('Mine', (Sampler,), {})()", "NotImplementedError", "paddle.io.Sampler"),
    ],
)
def test_any_other_name_says_that_scull_is_standing_in(app, line, error, name):
    said = run(app(f"try:\n    {line}\nexcept {error} as error:\n    print(error)")).stdout
    assert said.startswith(f"{name} is not supported by scull, which is standing in for Paddle")
    assert "without `scull exec`" in said


def test_threads_that_import_it_at_once(app):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        import time
        def work(turn):
            time.sleep(turn / 1000)
            if turn % 2:
                import scull
                return scull.load.__name__
            import paddle
            return paddle.inference.Config.__name__
        print(*sorted(set(ThreadPoolExecutor(16).map(work, range(16)))))
    """
    assert run(app(script)).stdout == "Config load\n"


def test_installing_from_inside_a_program(app):
    script = """
        import multiprocessing, subprocess
        def answer(_):
            return predict().sum()
        if __name__ == "__main__":
            import scull
            scull.install_as_paddle()
            assert "paddle" not in sys.modules
            own = answer(0)
            scull.install_as_paddle()
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.map(answer, [0]) == [own]
            subprocess.run([sys.executable, "-c", "import paddle; print(paddle.inference.get_version())"])
    """
    app(script)
    assert run([sys.executable, "app.py"], env=WITH_SCULL).stdout.startswith("scull ")


def test_installing_too_late():
    os.mkdir("paddle")
    Path("paddle/__init__.py").touch()
    done = run([sys.executable, "-c", "import paddle, scull; scull.install_as_paddle()"], 1, env=WITH_SCULL)
    assert "Paddle has been imported already" in done.stderr
