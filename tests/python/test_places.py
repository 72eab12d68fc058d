"""with_data_parallel in one process."""

import fluid_scripts
import numpy as np
import pytest
import scull
from fluid_scripts import floats, ids
from scull import fluid
from scull.fluid import layers

pytestmark = pytest.mark.filterwarnings("ignore:as in Paddle 1.8, set_gradient_clip")

# Batch normalisation is by place, as in Paddle, and stn_gru has its batch size built in.
SPLITTABLE = [name for name in fluid_scripts.MODELS if name not in ("digits", "resnet", "vgg", "stn_gru")]


def on(places, program=None, **settings):
    compiled = fluid.CompiledProgram(program or fluid.default_main_program(), fluid.BuildStrategy(**settings))
    return compiled.with_data_parallel(places=fluid.cpu_places(places))


def value(name):
    return np.array(fluid.global_scope().find_var(name).get_tensor())


def weights_after(executor, main, startup, feed, program):
    with fluid.scope_guard(fluid.Scope()):
        executor.run(startup)
        for _ in range(4):
            executor.run(program, feed)
        return {parameter.name: value(parameter.name) for parameter in main.all_parameters()}


def assert_same_weights(got, expected):
    assert expected
    for name in expected:
        np.testing.assert_allclose(got[name], expected[name], atol=1e-4 * np.abs(expected[name]).max(), err_msg=name)


@pytest.mark.parametrize("name", SPLITTABLE)
def test_places_reach_the_weights_of_one(executor, name):
    main, startup, _, feed = fluid_scripts.build(fluid, name)
    expected = weights_after(executor, main, startup, feed, main)
    for places, fuses in ((2, True), (3, False), (3, True), (5, False)):  # Five is more than some have samples.
        compiled = on(places, main, enable_auto_fusion=fuses)
        assert_same_weights(weights_after(executor, main, startup, feed, compiled), expected)


def test_a_mean_over_words_is_weighted_by_words(executor):
    words, feed = fluid_scripts.sentences(fluid)
    fluid.optimizer.SGD(0.5).minimize(layers.mean(layers.square(layers.fc(layers.embedding(words, [50, 8]), 3) - 1)))
    main, startup = fluid.default_main_program(), fluid.default_startup_program()
    startup.random_seed = 1
    with fluid.scope_guard(fluid.Scope()):
        executor.run(startup)
        start = {parameter.name: value(parameter.name) for parameter in main.all_parameters()}
    results = []
    for program in (main, on(3)):
        executor.run(startup)
        fluid.io.set_program_state(main, start)
        executor.run(program, {"words": feed["words"]})
        results.append({name: value(name) for name in start})
    assert_same_weights(*results)


def scaled_rows():
    x = fluid.data("x", [None, 2])
    return x * layers.create_parameter([2], "float32", "w", default_initializer=fluid.initializer.Constant(1))


@pytest.mark.parametrize(
    ("reduce", "strategy", "gradient"),
    [
        ("mean", "CoeffNumDevice", 0.5),
        ("mean", "One", 1),
        ("reduce_sum", "CoeffNumDevice", 2.5),
        ("reduce_sum", "One", 5),
    ],
)
def test_the_gradients_scale(executor, reduce, strategy, gradient):
    fluid.backward.append_backward(getattr(layers, reduce)(scaled_rows()))
    executor.run(fluid.default_startup_program())
    compiled = on(2, gradient_scale_strategy=fluid.BuildStrategy.GradientScaleStrategy[strategy])
    (result,) = executor.run(compiled, {"x": np.ones((5, 2))}, ["w@GRAD"])
    np.testing.assert_allclose(result, [gradient] * 4, rtol=1e-6)


def test_fetches_are_joined_in_order(executor, monkeypatch):
    rows = scaled_rows()
    mean = layers.mean(rows)
    executor.run(fluid.default_startup_program())
    monkeypatch.setenv("CPU_NUM", "3")
    compiled = fluid.CompiledProgram(fluid.default_main_program()).with_data_parallel()
    x = floats(7, 2)
    joined, means, weights = executor.run(compiled, {"x": x}, [rows, mean, "w"])
    np.testing.assert_array_equal(joined, x)
    np.testing.assert_allclose(means, [x[:3].mean(), x[3:6].mean(), x[6:].mean()], rtol=1e-5)
    assert weights.shape == (6,)
    for batch, sizes in ((7, [3, 3, 1]), (4, [2, 1, 1]), (2, [1, 1]), (0, [0, 0, 0])):
        (apart,) = executor.run(compiled, {"x": x[:batch]}, [rows], return_merged=False)
        assert [len(piece) for piece in apart] == sizes
    (listed,) = executor.run(compiled, [{"x": x[:1]}, {"x": x[1:6]}, {"x": x[6:]}], [rows])
    np.testing.assert_array_equal(listed, x)


def test_sequences_stay_whole(executor):
    doubled = fluid.data("x", [None, 1], lod_level=2) * 2
    lengths = [[2, 1, 2], [1, 2, 3, 1, 2]]
    feed = {"x": fluid.create_lod_tensor(floats(9, 1), lengths, fluid.CPUPlace())}
    (joined,) = executor.run(on(2), feed, [doubled], return_numpy=False)
    assert joined.recursive_sequence_lengths() == lengths
    np.testing.assert_array_equal(np.array(joined), 2 * floats(9, 1))


def test_all_places_see_what_was_set_between_steps(executor):
    fluid.optimizer.SGD(0.1).minimize(layers.mean(scaled_rows()))
    executor.run(fluid.default_startup_program())
    feed = {"x": floats(6, 2)}
    two, three = on(2), on(3)
    for program, places in ((two, 2), (three, 3), (fluid.default_main_program(), 1), (three, 3), (two, 2)):
        (weights,) = executor.run(program, feed, ["w"])
        np.testing.assert_array_equal(weights, np.tile(value("w"), places))
    fluid.global_scope().find_var("w").get_tensor().set(np.full(2, 9, "float32"), fluid.CPUPlace())
    assert (executor.run(two, feed, ["w"])[0] > 8).all()


def test_a_failure_on_one_place_is_its_error_and_changes_nothing(executor):
    loss = fluid_scripts.classified(fluid, layers.fc(fluid.data("x", [None, 2]), 3, act="softmax"))
    fluid.optimizer.SGD(0.1).minimize(loss)
    executor.run(fluid.default_startup_program())
    compiled, before, labels = on(3), value("fc_0.w_0"), ids(3, 6, 1)
    with pytest.raises(scull.Error, match="(?s)cross_entropy.*on place 2 of 3, with 2 of the batch's 6 samples"):
        executor.run(compiled, {"x": floats(6, 2), "label": np.vstack([labels[:5], [[99]]])})
    np.testing.assert_array_equal(value("fc_0.w_0"), before)
    with pytest.raises(scull.Error, match='"label" has 5 samples and "x" has 6'):
        executor.run(compiled, {"x": floats(6, 2), "label": labels[:5]})
    assert executor.run(compiled, {"x": floats(6, 2), "label": labels}, [loss])[0].shape == (3,)


def test_a_reader_gives_a_batch_to_each_place():
    feeder = fluid.DataFeeder([fluid.data("x", [None, 1])], fluid.CPUPlace())
    feeds = list(feeder.decorate_reader(lambda: ([([i],)] for i in range(5)), multi_devices=True, num_places=2)())
    assert [[np.array(feed["x"]).item() for feed in group] for group in feeds] == [[0, 1], [2, 3]]


def test_the_profile_has_one_step_for_all_places(executor):
    main, startup, _, feed = fluid_scripts.build(fluid, "regression")
    executor.run(startup)
    compiled = on(2, main)
    with scull.profile() as profile:
        for _ in range(5):
            executor.run(compiled, feed)
    report = profile.data()
    calls = {event["name"]: event["calls"] for event in report["events"]}
    assert (report["steps"]["count"], calls["Scale LossGrad"], calls["all_reduce"]) == (5, 10, 10)
    assert report["budget"]["parts"]["communication"] > 0


def test_a_gpu_plans_memory_and_replays_unless_told_not_to():
    strategy = fluid.BuildStrategy()
    assert strategy._passes(("cpu",)) == "none"
    assert strategy._passes(("gpu:0",)) == "replay_steps,plan_memory"
    strategy.memory_optimize = False
    assert strategy._passes(("gpu:0",)) == "none"
