import os
import pickle
import struct
import subprocess
import sys
from pathlib import Path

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


SAVES = {
    "files": lambda folder, out: fluid.io.save_persistables(None, folder),
    "combined": lambda folder, out: fluid.io.save_params(None, folder, filename="all"),
    "pickles": lambda folder, out: fluid.save(fluid.default_main_program(), f"{folder}/model"),
    "inference": lambda folder, out: fluid.io.save_inference_model(folder, ["x"], [out], None),
}


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
def test_state_that_has_stopped_being_finite_replaces_no_save(executor, save):
    out = fluid.layers.fc(fluid.data("x", [None, 1]), 2, param_attr="w", bias_attr="mask")
    executor.run(fluid.default_startup_program())

    def assign(name, values):
        fluid.global_scope().find_var(name).get_tensor().set(np.array(values, "float32"))

    assign("mask", [0, -np.inf])
    save("saved", out)
    assign("w", [[1, 2]])
    save("saved", out)
    before = contents("saved")
    for value, flaw in ((np.nan, "a NaN"), (np.inf, "an infinity")):
        assign("w", [[1, value]])
        with pytest.raises(scull.Error, match=f"'w' now holds {flaw}"):
            save("saved", out)
    assert contents("saved") == before
    save("for_debugging", out)
    assert contents("for_debugging").keys() == before.keys()


def test_a_saved_model_names_its_script_but_not_the_folder(executor):
    out = fluid.layers.fc(fluid.data("x", [None, 1]), 2)
    executor.run(fluid.default_startup_program())
    for way in ("pickles", "inference"):
        SAVES[way](way, out)
        saved = b"".join(contents(way).values())
        assert b'"test_saving.py"' in saved and os.path.dirname(__file__).encode() not in saved


def test_a_replaced_file_keeps_its_list_of_readers(executor):
    """Without the list, the same mode would let the whole group read it."""
    fluid.layers.create_parameter([1], "float32", name="w")
    executor.run(fluid.default_startup_program())
    fluid.io.save_params(executor, "saved")
    owner, user, group, mask, others = (1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)
    readers = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in (owner, user, group, mask, others))
    try:
        os.setxattr("saved/w", "system.posix_acl_access", readers)
    except OSError:
        pytest.skip("this file system has no access control lists")
    fluid.io.save_params(executor, "saved")
    assert os.getxattr("saved/w", "system.posix_acl_access") == readers


def test_the_program_is_not_saved_over_its_parameters(executor):
    out = fluid.layers.fc(fluid.data("x", [None, 1]), 2)
    executor.run(fluid.default_startup_program())
    with pytest.raises(ValueError, match="both be saved as saved/model"):
        fluid.io.save_inference_model("saved", ["x"], [out], executor, None, "model", "model")


def test_processes_that_save_to_one_folder_leave_the_files_of_one():
    script = """
import sys
from scull import fluid
for index in range(100):
    fluid.layers.create_global_var([1], float(sys.argv[1]), "float32", True, name=f"v{index}")
fluid.Executor().run(fluid.default_startup_program())
while sys.stdin.readline():
    fluid.io.save_persistables(None, "saved")
    print(flush=True)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with (
        subprocess.Popen([sys.executable, "-c", script, "1"], **pipes) as first,
        subprocess.Popen([sys.executable, "-c", script, "2"], **pipes) as second,
    ):
        for _ in range(20):
            first.stdin.write(b"\n")
            second.stdin.write(b"\n")
            assert first.stdout.readline() and second.stdout.readline()
            assert len(set(contents("saved").values())) == 1


def test_a_save_or_load_that_would_move_no_weight_is_an_error(executor):
    fluid.layers.create_global_var([1], 3, "float32", True, name="w")
    executor.run(fluid.default_startup_program())
    for call in (fluid.io.save_params, fluid.io.load_params):
        with pytest.raises(ValueError, match="use save_persistables"):
            call(executor, "saved")
    with pytest.raises(ValueError, match="such as 'other'"):
        fluid.set_program_state(fluid.default_main_program(), {"other": np.ones(1)})
    with pytest.warns(UserWarning, match="'other'"):
        fluid.set_program_state(fluid.default_main_program(), {"other": np.ones(1), "w": np.ones(1)})
    assert np.array(fluid.global_scope().find_var("w").get_tensor()) == 1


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
