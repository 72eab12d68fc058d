"""`scull exec --keep_feeds`. tests/api/feed_sample_test.cc has the choice of batches."""

import os
import re
import stat
from pathlib import Path

import numpy as np
from commands import run

KEEP = "--keep_feeds=kept/feeds"


def batches():
    return [np.load(path)["x"] for path in Path("kept").rglob("*.npz")]


def test_they_are_the_real_inputs_and_replay(app):
    script = """
        os.umask(0)
        x = np.load(f"{NET}/feed.npz")["x"]
        np.save("answer", predict(x, steps=3))
        try:
            predict(x[:, :1])
        except RuntimeError:
            print("refused")
    """
    done = run(app(script, KEEP), umask=0)
    assert done.stdout == "refused\n"
    (kept,) = batches()
    np.testing.assert_array_equal(kept, np.load("net/feed.npz")["x"])
    for path in [Path("kept/feeds"), *Path("kept/feeds").rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path
    (replay,) = re.findall("To replay: (scull run net/inference.pdmodel --feed=kept/feeds/net-.*)", done.stderr)
    run([*replay.split(), "--out=again.npz"])
    np.testing.assert_array_equal(next(iter(np.load("again.npz").values())), np.load("answer.npy"))
    assert "has a folder of feeds for each model" in run(["scull", "run", "net", "--feed=kept/feeds"], 1).stderr


def test_processes_and_runs_add_to_one_bounded_sample(app):
    script = """
        loaded, x = predictor(), np.load(f"{NET}/feed.npz")["x"][:1]
        child = os.fork()
        for step in range(300):
            value = int(sys.argv[1]) + step + 300 * (child == 0)
            predict(np.full_like(x, value).repeat(9 if value == 77 else 1, axis=0), on=loaded)
        os.wait() if child else os._exit(0)
    """
    run([*app(script, KEEP), "0"])
    (folder,) = Path("kept/feeds").iterdir()
    np.savez(folder / "mine.npz", x=np.full(1, -1))
    run([*app(script, KEEP), "600"])
    values = sorted(int(batch.flat[0]) for batch in batches())
    assert len(set(values)) == len(values) == 33 and {-1, 77} <= set(values)
    assert {value // 400 for value in values[1:]} == {0, 1, 2}
    assert len(os.listdir(folder)) == 35  # With model.txt and parameters.txt.


def test_models_without_files_and_sequences(app):
    script = """
        import scull
        from paddle import fluid
        total = fluid.layers.sequence_pool(fluid.data("x", [None, 1], lod_level=1), "sum")
        rows = fluid.create_lod_tensor(np.ones((5, 1), "float32"), [[2, 3]], fluid.CPUPlace())
        fluid.Executor().run(feed={"x": rows}, fetch_list=[total])
        program, params = (open(f"{NET}/inference.{kind}", "rb").read() for kind in ("pdmodel", "pdiparams"))
        for weights in (params, params, params[:-1] + b"?"):
            scull.load(program, params=weights)(np.load(f"{NET}/feed.npz")["x"])
    """
    assert run(app(script, KEEP)).stderr.count("scull run MODEL --feed=kept/feeds/model-") == 3
    (sequences,) = Path("kept").rglob("5x1-*.npz")
    assert list(np.load(sequences)["x.lod0"]) == [0, 2, 5]


def test_a_link_in_the_place_of_a_models_folder_gets_nothing(app):
    run(app("predict()", KEEP))
    (folder,) = Path("kept/feeds").iterdir()
    folder.rename("elsewhere")
    folder.symlink_to(os.path.abspath("elsewhere"))
    before = os.listdir("elsewhere")
    done = run(app("predict(np.load('net/feed.npz')['x'] + 1, steps=2); print('on')", KEEP))
    assert done.stdout == "on\n" and done.stderr.count("is not a folder of your own") == 1
    assert os.listdir("elsewhere") == before
