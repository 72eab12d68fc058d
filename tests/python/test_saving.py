import os
import pickle

import fluid_scripts
import numpy as np
import pytest
import scull
from scull import fluid


@pytest.fixture
def trained(executor):
    main, startup, loss, feed = fluid_scripts.build(fluid, "digits")
    executor.run(startup)
    executor.run(main, feed)
    return main, lambda: [executor.run(main, feed, [loss])[0].item() for _ in range(2)]


@pytest.mark.parametrize("way", ["files", "combined", "pickles", "state"])
def test_training_goes_on_exactly(executor, trained, way):
    main, go_on = trained
    filename = "all" if way == "combined" else None
    fluid.io.save_persistables(executor, "new/folder", main, filename)
    fluid.save(main, "new/prefix")
    expected = go_on()
    with fluid.scope_guard(fluid.Scope()):
        if way == "pickles":
            fluid.load(main, "new/prefix", executor)
        elif way == "state":
            fluid.set_program_state(main, fluid.load_program_state("new/prefix"))
        else:
            fluid.io.load_persistables(executor, "new/folder", main, filename)
        assert go_on() == expected


def test_parameters_leave_out_the_optimizer(executor, trained):
    fluid.io.save_params(executor, "folder", trained[0])
    assert sorted(os.listdir("folder")) == sorted(parameter.name for parameter in trained[0].all_parameters())
    with pytest.raises(scull.Error, match="folder: has no file for .*beta1_pow_acc"):
        fluid.io.load_persistables(executor, "folder", trained[0])


def test_a_failed_load_changes_nothing(executor, trained):
    main, go_on = trained
    fluid.io.save_persistables(executor, "old", main, "all")
    go_on()
    fluid.save(main, "now")
    os.truncate("old/all", os.path.getsize("old/all") - 1)
    with pytest.raises(scull.Error, match="old/all, variable"):
        fluid.io.load_persistables(executor, "old", main, "all")
    for name, array in fluid.load_program_state("now").items():
        np.testing.assert_array_equal(fluid.global_scope().find_var(name).get_tensor(), array)


def test_bad_saves_write_nothing(executor):
    x = fluid.data("x", [None, 2])
    out = fluid.layers.fc(x, 2, param_attr="../escape")
    with pytest.raises(scull.Error, match="run the startup program"):
        fluid.io.save_params(executor, "a", filename="all")
    executor.run(fluid.default_startup_program())
    with pytest.raises(ValueError, match="would lie outside"):
        fluid.io.save_params(executor, "a")
    with pytest.raises(ValueError, match=r"depend on \['x'\]"):
        fluid.io.save_inference_model("a", [], [out], executor)
    assert os.listdir() == []


def test_a_pickle_is_never_run(trained):
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    with open("bad.pdparams", "wb") as file:
        pickle.dump({"fc_0.w_0": Payload()}, file)
    for load in (lambda: fluid.load(trained[0], "bad"), lambda: fluid.load_program_state("bad")):
        with pytest.raises(scull.Error, match="bad.pdparams"):
            load()
    assert not os.path.exists("ran")


def test_an_inference_model_may_start_at_any_variable(executor):
    hidden = fluid.layers.fc(fluid.data("x", [None, 2]), 3)
    out = fluid.layers.dropout(hidden, 0.25)
    before = str(fluid.default_main_program())
    names = fluid.io.save_inference_model("model", [hidden.name], out, executor)
    assert str(fluid.default_main_program()) == before
    program, feeds, results = fluid.io.load_inference_model("model", executor)
    assert (os.listdir("model"), feeds, [result.name for result in results]) == (["__model__"], [hidden.name], names)
    assert executor.run(program, {hidden.name: np.ones((1, 3), "float32")}, results)[0].tolist() == [[0.75] * 3]


def test_the_first_releases_files_still_open(executor, root):
    folder = root / "tests/data/fluid_saved/v1"
    main, _, loss, feed = fluid_scripts.build(fluid, "regression")
    expected = float((folder / "loss.txt").read_text())
    assert scull.load(folder / "inference")(**feed).item() == pytest.approx(expected, rel=1e-6)
    for load in (
        lambda: fluid.load(main, folder / "all"),
        lambda: fluid.io.load_persistables(executor, folder, main, "persistables"),
    ):
        with fluid.scope_guard(fluid.Scope()):
            load()
            assert executor.run(main, feed, [loss])[0].item() == pytest.approx(expected, rel=1e-6)
