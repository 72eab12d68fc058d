"""What a service needs of a model: bytes, pickles, DLPack, its shapes, and a word about images."""

import copy
import multiprocessing
import pickle
import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scull
from scull import fluid, inference

DATA = Path(__file__).resolve().parents[1] / "data"
NET = DATA / "paddle-2.6/image_network"
PROGRAM, PARAMS = (NET / "inference.pdmodel").read_bytes(), (NET / "inference.pdiparams").read_bytes()
X = np.load(NET / "feed.npz")["x"]
PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)


def assert_agrees(model):
    expected = np.load(NET / "expect.npz").values()
    for result, want in zip(model.run({"x": X}).values(), expected, strict=True):
        np.testing.assert_allclose(result, want[0], atol=1e-5)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_loading_from_bytes(kind):
    assert_agrees(scull.load(kind(PROGRAM), params=kind(PARAMS)))
    assert_agrees(scull.load(kind(PROGRAM), params=NET / "inference.pdiparams"))
    assert_agrees(scull.load(NET / "inference.pdmodel", params=kind(PARAMS)))


def test_a_startup_program_and_pickled_parameters_as_bytes(root, executor):
    spirals = root / "examples/spirals"
    points = dict(np.load(spirals / "points.npz"))
    from_bytes = scull.load((spirals / "main.pbtxt").read_bytes(), startup=(spirals / "startup.pbtxt").read_bytes())
    assert from_bytes(**points) == scull.load(spirals)(**points)

    output = fluid.layers.fc(fluid.data("x", [None, 2]), 3)
    executor.run(fluid.default_startup_program())
    fluid.save(fluid.default_main_program(), "saved")
    model = scull.load(Path("saved.pdmodel").read_bytes(), params=Path("saved.pdparams").read_bytes())
    feed = {"x": np.ones((1, 2), "float32")}
    np.testing.assert_array_equal(model(**feed), executor.run(feed=feed, fetch_list=[output])[0])


@pytest.mark.parametrize(
    ("program", "params", "message"),
    [
        (PROGRAM, "", "the program needs parameters"),
        (PROGRAM[:-9], PARAMS, "<the bytes of the program>: starts as a Paddle program but is truncated"),
        (PARAMS, PROGRAM, "<the bytes of the program>: is a parameter file"),
        (b"", "", "<the bytes of the program>: is empty"),
        (PROGRAM, PARAMS[:-1], "<the bytes of the parameters>, variable .* truncated"),
        (PROGRAM, b"", "the file is empty"),
        (PROGRAM, PNG, "the file is a PNG image"),
        (PROGRAM.decode("latin-1"), "", "the path of the program has .* give its contents as bytes"),
        ("{" * 300_000, "", "the path of the program has 300000 characters"),
        (NET, "a\0b", "the path of the parameters has a null character"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " in value[:20] and value.isprintable() else "",
)
def test_bad_bytes_get_a_short_error(program, params, message):
    with pytest.raises(scull.Error, match=message) as raised:
        scull.load(program, params=params)
    assert len(str(raised.value)) < 400


def test_damaged_bytes_do_what_a_damaged_file_does():
    def outcome(params):
        try:
            return [value.tobytes() for value in scull.load(PROGRAM, params=params).run({"x": X}).values()]
        except scull.Error as error:
            return str(error).replace("<the bytes of the parameters>", "damaged")

    draw = random.Random(0)
    for _ in range(60):
        at = draw.choice([draw.randrange(40), draw.randrange(len(PARAMS))])
        damaged = PARAMS[:at] + draw.choice([b"", draw.randbytes(1) + PARAMS[at + 1 :]])
        Path("damaged").write_bytes(damaged)
        assert outcome(damaged) == outcome("damaged")


def test_set_model_buffer():
    config = inference.Config("elsewhere")
    config.set_model_buffer(PROGRAM + b"slack", len(PROGRAM), PARAMS, len(PARAMS))
    assert config.model_from_memory() and len(config.summary()) < 300
    predictor = pickle.loads(pickle.dumps(inference.create_predictor(inference.Config(config))))
    np.testing.assert_array_equal(predictor.run([X])[0], next(iter(scull.load(NET).run({"x": X}).values())))
    with pytest.raises(ValueError, match=f"the buffer of the parameters has {len(PARAMS)} bytes"):
        config.set_model_buffer(PROGRAM, len(PROGRAM), PARAMS, len(PARAMS) + 1)


def test_a_spawned_pool_gets_a_model_whose_files_have_gone():
    shutil.copytree(NET, "net")
    model = scull.load("net", threads=1)
    shutil.rmtree("net")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(assert_agrees, [model])


def test_a_copy_goes_on_from_the_trained_state_and_apart(root):
    points = dict(np.load(root / "examples/spirals/points.npz"))
    model = scull.load(root / "examples/spirals", passes="none")
    first = [model(**points) for _ in range(5)][0]
    copied = copy.deepcopy(model)
    losses = [model(**points) for _ in range(3)]
    assert [copied(**points) for _ in range(3)] == losses and losses[0] != first


def test_shapes_and_types():
    model = scull.load(NET)
    ((name, dtype, shape),) = model.inputs
    assert (name, dtype, shape[:2]) == ("x", np.float32, (None, 3))
    results = model.run({"x": X})
    assert [output.name for output in model.outputs] == list(results)
    for output in model.outputs:
        assert output.dtype == results[output.name].dtype
        assert all(size in (None, real) for size, real in zip(output.shape, results[output.name].shape, strict=True))
    assert "x: float32[?, 3, " in repr(model)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def __dlpack__(self, **options):
        return vars(self)["__dlpack__"](**options)


def test_dlpack_feeds():
    model, x = scull.load(NET), X.copy()
    predictor = inference.create_predictor(inference.Config(str(NET)))
    want = predictor.run([X])[0]
    for array in (x, np.asfortranarray(x), x.astype("float64")):
        np.testing.assert_array_equal(next(iter(model.run({"x": OnlyDlpack(array)}).values())), want)
    handle, output = predictor.get_input_handle("x"), predictor.get_output_handle(predictor.get_output_names()[0])
    for give, is_copied in ((handle.copy_from_cpu, True), (handle.share_external_data, False)):
        x[:] = X
        give(OnlyDlpack(x))
        x += 1
        predictor.run()
        assert handle.shape() == list(X.shape) and np.array_equal(output.copy_to_cpu(), want) == is_copied
    with pytest.raises(TypeError, match="the feed 'x' cannot be read through DLPack"):
        model(OnlyDlpack(X.astype(">f4")))


def test_an_image_as_a_feed():
    class Picture:
        filename, getpixel = "page.png", None

        def __array__(self, dtype=None, copy=None):
            return np.zeros((8, 8), "uint8")

    model = scull.load(NET)
    Path("pages").mkdir()
    Path("pages/page.png").write_bytes(PNG)
    for image, words in [
        ("pages/page.png", "names pages/page.png, which is a PNG image"),
        ([Path("pages/page.png")], "names pages/page.png, which is a PNG image"),
        (b"\xff\xd8\xff\xe0", "is a JPEG image"),
        (np.zeros((8, 8, 3), "uint8"), r"is an image \(uint8\[8, 8, 3\]\)"),
        (Picture(), "is an image .from 'page.png'"),
    ]:
        with pytest.raises(scull.Error, match=f"the feed 'x' {words}.*scull exec -- python app.py"):
            model(image)
    for feed in ("pages/page.png", "x=pages/page.png", "pages"):
        done = subprocess.run(["scull", "run", NET, f"--feed={feed}"], capture_output=True, text=True)
        assert done.returncode == 1 and "pages/page.png: is a PNG image" in done.stderr and "scull exec" in done.stderr
