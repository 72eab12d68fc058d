"""fluid's executor, feeds and scopes."""

import os
import signal
import subprocess
import sys
import threading
import time

import fluid_scripts
import numpy as np
import pytest
import scull
from fluid_scripts import floats
from scull import fluid
from scull.fluid import layers

VALUES = np.arange(12, dtype="float32").reshape(3, 4)


def misaligned(array, offset):
    view = np.frombuffer(bytearray(array.nbytes + offset), array.dtype, offset=offset).reshape(array.shape)
    view[...] = array
    return view


def read_only(array):
    return np.broadcast_to(array, array.shape)


@pytest.mark.parametrize(
    "feed",
    [
        np.asfortranarray(VALUES),
        np.repeat(VALUES, 2, axis=1)[:, ::2],
        VALUES.astype(">f4"),
        VALUES.astype("float64"),
        VALUES.astype(int).tolist(),
        misaligned(VALUES, 1),
        misaligned(VALUES, 4),
        read_only(VALUES),
    ],
)
def test_feeds_in_any_layout(executor, feed):
    result = executor.run(feed={"x": feed}, fetch_list=[layers.relu(fluid.data("x", [None, 4]) - 5)])[0]
    np.testing.assert_array_equal(result, np.maximum(VALUES - 5, 0))
    np.testing.assert_array_equal(feed, VALUES)


@pytest.mark.parametrize("dtype", "bool int8 uint8 int16 int32 int64 float16 float32 float64".split())
def test_every_type_passes_through(executor, dtype):
    (result,) = executor.run(feed={"x": VALUES.astype(dtype)}, fetch_list=[fluid.data("x", [None, 4], dtype)])
    assert result.dtype == dtype
    np.testing.assert_array_equal(result, VALUES.astype(dtype))


@pytest.mark.parametrize(
    ("error", "message", "feed", "fetch"),
    [
        (scull.Error, "no feed for .x.", {}, "tmp_0"),
        (scull.Error, r"is int64\[3, 4\] but the program declares float32", {"x": VALUES.astype(int)}, "tmp_0"),
        (scull.Error, "number of dimensions", {"x": VALUES[0]}, "tmp_0"),
        (scull.Error, "feed .x.: it is an array of uint32", {"x": VALUES.astype("uint32")}, "tmp_0"),
        (scull.Error, "no variable called .nothing.", {"x": VALUES}, "nothing"),
        (TypeError, "feed an array of numbers", {"x": "text"}, "tmp_0"),
        (TypeError, "named by strings", {"x": VALUES}, 3),
        (TypeError, "named by strings", {3: VALUES}, "tmp_0"),
        (scull.Error, "a list of 2 for 1 place", [{"x": VALUES}] * 2, "tmp_0"),
    ],
)
def test_a_bad_step_is_refused_and_the_next_works(executor, error, message, feed, fetch):
    out = fluid.data("x", [None, 4]) + 1
    with pytest.raises(error, match=message):
        executor.run(feed=feed, fetch_list=[fetch])
    np.testing.assert_array_equal(executor.run(feed=[{"x": VALUES}], fetch_list=out)[0], VALUES + 1)


def test_a_failing_op_names_the_line_that_made_it(executor):
    out = layers.embedding(fluid.data("ids", [None, 1], "int64"), [3, 2])
    executor.run(fluid.default_startup_program())
    with pytest.raises(scull.Error, match=r"(?s)lookup_table.*made at .*test_running.py"):
        executor.run(feed={"ids": [[7]]}, fetch_list=[out])


def test_feeds_that_paddle_lets_pass(executor):
    out = layers.fc(layers.data("x", [2, 2]), 1, param_attr="w", bias_attr=False)
    layers.data("unused", [1])
    with pytest.warns(UserWarning, match="stray"):
        feed = {"x": VALUES, "unused": floats(1, 1), "stray": 1, "w": np.ones((4, 1), "float32")}
        np.testing.assert_array_equal(executor.run(feed=feed, fetch_list=[out])[0][:, 0], VALUES.sum(1))


def test_results_are_not_reused(executor):
    out = fluid.data("x", [None, 4]) * 2
    first, second = (executor.run(feed={"x": VALUES + step}, fetch_list=[out])[0] for step in range(2))
    second += 1
    np.testing.assert_array_equal([first, second], [VALUES * 2, VALUES * 2 + 3])


def test_a_program_that_grows_is_planned_again(executor):
    x = fluid.data("x", [None, 4])
    for step in range(1, 4):
        x = x + 1
        np.testing.assert_array_equal(executor.run(feed={"x": VALUES}, fetch_list=[x])[0], VALUES + step)


def test_scopes_are_apart_and_their_tensors_can_be_set(executor):
    total = layers.increment(layers.create_global_var([1], 0, "float32", True, name="total"))
    other = fluid.Scope()
    assert other.find_var("total") is None
    executor.run(fluid.default_startup_program())
    other.var("total").get_tensor().set(np.float32([10]), fluid.CPUPlace())
    results = [executor.run(fetch_list=[total], scope=scope)[0].item() for scope in (None, other, None, other)]
    assert results == [1, 11, 2, 12]
    assert np.array(fluid.global_scope().find_var("total").get_tensor()).tolist() == [2]


def test_pruning_skips_the_updates(executor):
    main, startup, loss, feed = fluid_scripts.build(fluid, "regression")
    executor.run(startup)
    pruned = [executor.run(main, feed, [loss], use_prune=True)[0].item() for _ in range(2)]
    trained = [executor.run(main, feed, [loss])[0].item() for _ in range(2)]
    assert pruned == [trained[0]] * 2
    assert trained[1] < trained[0]


def test_a_feeder_nests_sequences_and_names_a_bad_sample():
    feeder = fluid.DataFeeder([fluid.data("text", [None, 1], "int64", lod_level=2)], fluid.CPUPlace())
    tensor = feeder.feed([([[1, 2], [3]],), ([[4]],)])["text"]
    assert (tensor.lod(), np.array(tensor).tolist()) == ([[0, 2, 3], [0, 2, 3, 4]], [[1], [2], [3], [4]])
    with pytest.raises(ValueError, match="sample 1 has 2 items"):
        feeder.feed([([[1]],), ([[1]], 2)])
    with pytest.raises(ValueError, match="do not add up"):
        fluid.create_lod_tensor(VALUES, [[1, 1]], fluid.CPUPlace())


def test_readers():
    batches = list(scull.batch(scull.reader.shuffle(lambda: range(7), 4), 3)())
    assert [len(batch) for batch in batches] == [3, 3, 1]
    assert sorted(sum(batches, [])[:4]) == [0, 1, 2, 3]
    assert list(fluid.io.batch(lambda: range(3), 2, drop_last=True)()) == [[0, 1]]


def long_program(products):
    x = y = fluid.data("x", [None, None])
    for _ in range(products):
        y = layers.matmul(y, x)
    return {"feed": {"x": np.eye(1024, dtype="float32")}, "fetch_list": [y]}


def interrupt_soon():
    """From a thread, which can do so only if the run has released the GIL."""
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()


@pytest.fixture
def sigint():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_ends_a_step(executor, sigint):
    step = long_program(2000)
    ran = layers.increment(layers.create_global_var([1], 0, "float32", True, name="ran"))
    executor.run(fluid.default_startup_program())
    interrupt_soon()
    with pytest.raises(KeyboardInterrupt):
        executor.run(**step)
    assert executor.run(feed={"x": np.eye(2, dtype="float32")}, fetch_list=[ran])[0].item() == 1


def test_another_handler_finds_the_step_whole(executor, sigint):
    step = long_program(150)
    layers.increment(layers.create_global_var([1], 0, "float32", True, name="ran"))
    executor.run(fluid.default_startup_program())
    seen = []
    signal.signal(signal.SIGINT, lambda *_: seen.append(np.array(fluid.global_scope().find_var("ran").get_tensor())))
    interrupt_soon()
    np.testing.assert_array_equal(executor.run(**step)[0], step["feed"]["x"])
    while not seen:
        time.sleep(0.01)
    assert seen == [1]


def test_python_exits_while_a_daemon_thread_runs(root):
    script = """
import sys, threading, time, numpy, scull
model, feed = scull.load(sys.argv[1]), dict(numpy.load(sys.argv[1] + "/points.npz"))
def serve():
    while True:
        model(**feed)
threading.Thread(target=serve, daemon=True).start()
time.sleep(0.1)
"""
    done = subprocess.run([sys.executable, "-c", script, root / "examples/spirals"], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
