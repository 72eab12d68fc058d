"""Real Paddle opens what scull saves, and the other way round. These need the peers."""

import os
import pickle
import subprocess
from pathlib import Path

import fluid_layers
import fluid_scripts
import numpy as np
import paddle_side
import pytest
from scull import fluid

MODELS = [name for name in fluid_scripts.MODELS if name not in ("one_layer", "conv_mean")][:10]


def in_paddle(python, command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run([python, paddle_side.__file__, command, "."], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("release", ["p18", "p26", "p3"])
def test_paddles_predictor_runs_saved_models(executor, paddle_python, release):
    python = paddle_python(release)
    expected = {}
    for name in MODELS:
        main, startup, loss, feed = fluid_scripts.build(fluid, name)
        if release == "p3" and any(getattr(value, "lod", list)() for value in feed.values()):
            continue  # It has dropped the sequence ops.
        executor.run(startup)
        executor.run(main, feed)
        fluid.io.save_inference_model(name, list(feed), [loss], executor, main, "model.pdmodel", "model.pdiparams")
        lods = {f"{key}.lod0": value.lod()[0] for key, value in feed.items() if getattr(value, "lod", list)()}
        np.savez(f"{name}/feed.npz", **{key: np.array(value) for key, value in feed.items()}, **lods)
        expected[name] = executor.run(main.clone(for_test=True), feed, [loss])[0].item()
    in_paddle(python, "predict")
    for name, loss in expected.items():
        np.testing.assert_allclose(np.load(f"{name}/paddle.npy"), loss, rtol=1e-3, err_msg=name)


def test_training_moves_to_paddle_and_back(executor, paddle_python):
    python = paddle_python("p18")
    runs = {}
    for name in [*MODELS, "clip_by_global_norm", "warmup"]:
        main, startup, loss, feed = fluid_scripts.build(fluid, name)
        executor.run(startup)
        executor.run(main, feed)
        fluid.save(main, f"{name}/all")
        for filename in (None, "combined"):
            fluid.io.save_persistables(executor, f"{name}/files", main, filename)
        runs[name] = main, loss, feed, [executor.run(main, feed, [loss])[0].item() for _ in range(3)]
    in_paddle(python, "resume")
    for name, (main, loss, feed, losses) in runs.items():
        for theirs in np.load(f"{name}/paddle.npy"):
            np.testing.assert_allclose(theirs, losses[:2], rtol=1e-3, err_msg=name)
        for path in ("paddle", "paddle_files"):
            fluid.load(main, Path(name, path))
            assert executor.run(main, feed, [loss])[0].item() == pytest.approx(losses[2], rel=1e-3), name


def test_paddle_runs_every_layer_and_its_gradient(paddle_python):
    python = paddle_python("p18")
    for index, call in enumerate(fluid_layers.CALLS):
        main, startup, _, results, gradients = fluid_layers.build(fluid, call)
        programs = [program.desc.serialize_to_string() for program in (main, startup)]
        Path(str(index)).write_bytes(pickle.dumps([*programs, [result.name for result in results], gradients], 2))
    in_paddle(python, "layers")
