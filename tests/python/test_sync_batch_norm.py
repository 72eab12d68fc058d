"""A split batch must train as the whole one does, on which the op is batch_norm."""

import shutil

import numpy as np
import pytest
from scull import fluid
from scull.fluid import layers
from test_places import assert_same_weights, on, weights_after
from test_ranks import assert_agree, trained


def network(samples, layout="NCHW", is_synced=True):
    main, startup = fluid.default_main_program(), fluid.default_startup_program()
    startup.random_seed = 1
    x = layers.conv2d(fluid.data("x", [-1, 4, 4, 4]), 6, 3, bias_attr=False, data_format=layout)
    x = layers.fc(layers.batch_norm(x, "tanh", data_layout=layout), 5, bias_attr=False)
    x = layers.batch_norm(x, "tanh", epsilon=0.1)
    fluid.optimizer.SGD(0.1).minimize(layers.mean(layers.square(x - fluid.data("y", [-1, 5]))))
    for op in main.global_block().ops:
        if is_synced and op.type.startswith("batch_norm"):
            op.type = "sync_" + op.type
    random = np.random.default_rng(0)
    return main, startup, {"x": random.random((samples, 4, 4, 4), "f"), "y": random.random((samples, 5), "f")}


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("samples", [7, 3, 1])
def test_places_reach_the_weights_and_statistics_of_one(executor, samples, layout):
    main, startup, feed = network(samples, layout)
    expected = weights_after(executor, main, startup, feed, main)
    for places, fuses in ((2, True), (3, False), (5, True)):
        compiled = on(places, main, enable_auto_fusion=fuses)
        assert_same_weights(weights_after(executor, main, startup, feed, compiled), expected)


def test_the_build_strategy_syncs_plain_batch_norm(executor):
    main, startup, feed = network(7, is_synced=False)
    whole, split = (weights_after(executor, main, startup, feed, p) for p in (main, on(3, main, sync_batch_norm=True)))
    assert_same_weights(split, whole)


def test_plain_batch_norm_stays_by_place(executor):
    main, startup, feed = network(7, is_synced=False)
    whole, split = (weights_after(executor, main, startup, feed, each) for each in (main, on(2, main)))
    assert np.abs(whole["batch_norm_1.w_2"] - split["batch_norm_1.w_2"]).max() > 1e-3


@pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")
def test_ranks_reach_the_weights_and_statistics_of_one(executor):
    main, startup, feed = network(7)
    executor.run(startup)
    fluid.io.save(main, "start/model")
    np.savez("feed.npz", **feed)
    expected, _ = trained("start", "feed.npz", 0, steps=4)
    for ranks, flags in ((3, ()), (2, ("--places=2",))):
        assert_agree(trained("start", "feed.npz", ranks, *flags, steps=4)[0], expected, 1e-4)
