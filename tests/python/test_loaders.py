"""fluid's loaders, the readers' decorators, and ParallelExecutor."""

import itertools
import threading
import time

import numpy as np
import pytest
from scull import fluid, reader
from scull.fluid import layers


def samples():
    return (([number, number], [number]) for number in range(5))


def loaded_sum(**options):
    variables = [fluid.data("x", [None, 2]), fluid.data("label", [None, 1], "int64")]
    return fluid.io.DataLoader.from_generator(variables, capacity=2, **options), layers.reduce_sum(variables[0], 1)


def threads_end():
    for thread in threading.enumerate():
        if thread.name == "scull reader":
            thread.join(60)
    return all(thread.name != "scull reader" for thread in threading.enumerate())


@pytest.mark.parametrize(("drop_last", "last"), [(True, []), (False, [[8]])])
def test_a_loader_gives_each_epoch_in_order(executor, drop_last, last):
    loader, sums = loaded_sum()
    loader.set_sample_generator(samples, 2, drop_last, fluid.cpu_places(1))
    for _ in range(2):
        assert [executor.run(feed=feed, fetch_list=[sums])[0].tolist() for feed in loader()] == [[0, 2], [4, 6], *last]


def test_a_loader_gives_lists_for_each_place():
    loader, _ = loaded_sum(return_list=True)
    loader.set_sample_list_generator(reader.batch(samples, 1), fluid.cpu_places(2))
    assert [[np.array(label).item() for _, label in places] for places in loader] == [[0, 1], [2, 3]]


def test_a_batch_is_copied_before_its_array_is_used_again():
    def refilling():
        x = np.zeros((1, 2), "float32")
        for number in range(9):
            x[:] = number
            yield x, np.int32([[number]])

    feeds = [feed for (feed,) in loaded_sum()[0].set_batch_generator(refilling)]
    assert [np.array(feed["x"])[0, 0] for feed in feeds] == list(range(9))
    assert np.array(feeds[0]["label"]).dtype == "int64"


def test_a_started_loader_feeds_the_program_until_its_end(executor):
    loader, sums = loaded_sum(iterable=False)
    loader.set_sample_generator(samples, 2)
    with pytest.raises(RuntimeError, match="call its start"):
        executor.run(fetch_list=[sums])
    for program in (None, fluid.default_main_program().clone(for_test=True)):
        loader.start()
        assert [executor.run(program, fetch_list=[sums])[0].tolist() for _ in range(2)] == [[0, 2], [4, 6]]
        with pytest.raises(fluid.core.EOFException):
            executor.run(program, fetch_list=[sums])
        loader.reset()
    assert executor.run(feed={"x": np.ones((1, 2), "float32"), "label": [[0]]}, fetch_list=[sums])[0] == 2


def test_a_parallel_executor_takes_a_batch_for_each_place(executor, monkeypatch):
    monkeypatch.setenv("CPU_NUM", "2")
    x = fluid.data("x", [None, 2])
    loader = fluid.io.PyReader([x], capacity=1, iterable=False)
    loader.decorate_sample_generator(reader.map_readers(lambda sample: sample[:1], samples), 2)
    sums = layers.reduce_sum(x, 1)
    parallel = fluid.ParallelExecutor(use_cuda=False)
    loader.start()
    assert (parallel.device_count, parallel.run([sums.name])[0].tolist()) == (2, [0, 2, 4, 6])
    with pytest.raises(fluid.core.EOFException):
        parallel.run([sums.name])
    assert parallel.run([sums.name], {"x": np.ones((4, 2), "float32")})[0].tolist() == [2] * 4


def test_the_thread_reads_a_bounded_way_ahead_and_ends_with_the_loop():
    read = []
    ahead = reader.buffered(lambda: (read.append(number) or number for number in itertools.count()), 3)()
    deadline = time.monotonic() + 60
    while len(read) < 4 and time.monotonic() < deadline:
        time.sleep(0.001)
    del ahead
    assert threads_end()
    assert read == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "decorate",
    [
        lambda r: reader.buffered(r, 1),
        lambda r: reader.xmap_readers(abs, r, 2, 1),
        lambda r: reader.multiprocess_reader([r, r]),
    ],
)
def test_a_readers_error_reaches_the_loop(decorate):
    with pytest.raises(ZeroDivisionError):
        list(decorate(lambda: (1 / number for number in (2, 1, 0)))())
    assert threads_end()


def test_decorators():
    three, pairs = range(3).__iter__, [(5, 6), (7, 8)].__iter__
    assert list(reader.firstn(reader.chain(three, three), 4)()) == [0, 1, 2, 0]
    assert list(reader.xmap_readers(str, three, 2, 1)()) == ["0", "1", "2"]
    assert list(reader.multiprocess_reader([pairs, three])()) == [(5, 6), 0, (7, 8), 1, 2]
    cached = reader.cache(iter(range(3)).__iter__)
    assert [*cached(), *cached()] == [0, 1, 2] * 2
    assert list(reader.compose(three, pairs, check_alignment=False)()) == [(0, 5, 6), (1, 7, 8)]
    with pytest.raises(reader.ComposeNotAligned):
        list(reader.compose(three, pairs)())


def test_require_version():
    fluid.require_version("1.6")
    fluid.require_version("1.0", "1.8.5")
    for versions in (["1.8.6"], ["1.0", "1.8"]):
        with pytest.raises(RuntimeError, match=r"scull.fluid is 1\.8\.5"):
            fluid.require_version(*versions)
    with pytest.raises(ValueError, match="not a version"):
        fluid.require_version("latest")


def test_sequence_reshape_takes_rows_that_only_whole_sequences_fill(executor):
    out = layers.sequence_reshape(fluid.data("x", [None, 1], lod_level=1), 3)
    x = fluid.create_lod_tensor(np.arange(9, dtype="float32")[:, None], [[3, 6]], fluid.CPUPlace())
    assert executor.run(feed={"x": x}, fetch_list=[out], return_numpy=False)[0].lod() == [[0, 1, 3]]


def test_the_readers_among_the_layers(executor):
    first = fluid.layers.py_reader(2, [[-1, 2], [-1, 1]], ["float32", "int64"])
    x, label = fluid.layers.read_file(fluid.layers.double_buffer(first))
    second = fluid.layers.create_py_reader_by_data(2, [fluid.data("y", [-1, 2])])
    total = x + fluid.layers.read_file(second)
    first.decorate_paddle_reader(lambda: [[([1, 2], [7])]])
    second.decorate_tensor_provider(lambda: [[np.float32([[10, 20]])]])
    first.start()
    second.start()
    assert [value.tolist() for value in executor.run(fetch_list=[total, label])] == [[[11, 22]], [[7]]]
    with pytest.raises(fluid.core.EOFException):
        executor.run(fetch_list=[total])
