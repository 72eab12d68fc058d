"""scull.load and scull.inference."""

import json
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scull
from fluid_scripts import floats
from scull import fluid, inference

WEIGHTS = floats(4, 3)


@pytest.fixture
def saved(executor):
    """x times WEIGHTS, and the sums of the sequences in `steps`."""
    first = fluid.initializer.NumpyArrayInitializer(WEIGHTS)
    product = fluid.layers.fc(fluid.data("x", [None, 4]), 3, param_attr=first)
    sums = fluid.layers.sequence_pool(fluid.data("steps", [None, 1], lod_level=2), "sum")
    executor.run(fluid.default_startup_program())
    fluid.io.save_inference_model("one", ["x"], [product], executor, None, "a.pdmodel", "a.pdiparams")
    fluid.io.save_inference_model("two", ["x", "steps"], [product, sums], executor)


def test_calls(saved):
    model, x = scull.load("one", threads=1), floats(5, 4)
    assert model.input_names == ("x",)
    for result in (
        model(x=x),
        model(x),
        model(x.tolist()),
        *model.run({"x": x}).values(),
        model.run({"x": x}, "fc_0.tmp_0")["fc_0.tmp_0"],
    ):
        np.testing.assert_allclose(result, x @ WEIGHTS, atol=1e-6)
    assert model(x[:0]).shape == (0, 3)


def test_sequences_go_by_the_keys_of_npz_files(saved):
    model = scull.load("two")
    feeds = {"x": floats(1, 4), "steps": np.ones((5, 1)), "steps.lod0": [0, 2], "steps.lod1": np.array([0, 2, 5])}
    results, name = model.run(feeds), model.output_names[1]
    assert (results[name].tolist(), results[name + ".lod0"].tolist()) == ([[2], [3]], [0, 2])
    assert model(**feeds)[1].tolist() == [[2], [3]]
    with pytest.raises(scull.Error, match="feed .steps."):
        model.run({**feeds, "steps.lod1": [0, 2, 9]})
    with pytest.raises(scull.Error, match="feed .steps.*whole numbers"):
        model.run({**feeds, "steps.lod1": np.array([0.0, 2.0, 5.0])})


def test_a_model_says_how_it_is_made():
    with pytest.raises(TypeError, match="scull.load"):
        scull.Model("folder")


def test_errors(saved):
    with pytest.raises(scull.Error, match="nowhere"):
        scull.load("nowhere")
    with pytest.raises(scull.Error, match="is not a pass"):
        scull.load("one", passes="fast")
    model = scull.load("one")
    with pytest.raises(scull.Error, match="no input called .y.; its inputs are .x."):
        model(y=floats(1, 4))
    with pytest.raises(TypeError, match="2 inputs were given"):
        model(1, 2)


def test_a_feed_is_not_copied(saved):
    model, x = scull.load("one"), floats(100_000, 4)
    tracemalloc.start()
    model(x)
    direct = tracemalloc.get_traced_memory()[1]
    model(x[::-1])
    converted = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert direct < x.nbytes / 10 and converted >= x.nbytes


def test_many_threads_with_many_shapes(saved):
    model = scull.load("one")
    inputs = [floats(1 + i % 37, 4, seed=i) for i in range(2000)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model, inputs))
    assert all(np.array_equal(result, model(x)) for result, x in zip(results, inputs))


def test_importing_needs_only_numpy():
    script = "import sys, numpy; old = {*sys.modules}; import scull.fluid; print(*{*sys.modules} - old)"
    modules = {
        name.split(".")[0] for name in subprocess.check_output([sys.executable, "-c", script], text=True).split()
    }
    assert modules - {"numpy", *sys.stdlib_module_names} == {"scull"}


def test_a_predictor_as_ocr_code_makes_it(saved):
    config = inference.Config("one/a.pdmodel", "one/a.pdiparams")
    config.disable_gpu()
    config.set_mkldnn_cache_capacity(10)
    config.enable_mkldnn()
    config.set_cpu_math_library_num_threads(10)
    config.enable_memory_optim()
    config.disable_glog_info()
    config.delete_pass("conv_transpose_eltwiseadd_bn_fuse_pass")
    config.switch_use_feed_fetch_ops(False)
    config.switch_ir_optim(True)
    first = inference.create_predictor(config)
    second = first.clone()
    for predictor, rows in ((first, 2), (second, 5)):
        x = floats(rows, 4)
        predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(x)
        x[:] = 0
    for predictor, rows in ((first, 2), (second, 5)):
        output = predictor.get_output_handle(predictor.get_output_names()[0])
        assert predictor.run()
        predictor.try_shrink_memory()
        assert (output.shape(), output.type()) == ([rows, 3], inference.DataType.FLOAT32)
        np.testing.assert_allclose(output.copy_to_cpu(), floats(rows, 4) @ WEIGHTS, atol=1e-6)
    np.testing.assert_allclose(first.run([np.eye(4)])[0], WEIGHTS)


GIVING_BACK = """
import numpy as np
from scull import inference

def resident_mib():
    return int(open("/proc/self/statm").read().split()[1]) / 256

predictor = inference.create_predictor(inference.Config("wide"))
small, large = np.ones((1, 8), "float32"), np.ones((8192, 8), "float32")
for x, calls in ((small, 1), (large, 4), (small, 40), (large, 1)):
    for _ in range(calls):
        predictor.run([x])
    print(resident_mib())
predictor.try_shrink_memory()
print(resident_mib())
"""


def test_the_memory_of_large_inputs_goes_back_to_the_system(executor):
    wide = fluid.layers.fc(fluid.data("x", [None, 8]), 4096)  # 128 MiB for the large input.
    total = fluid.layers.reduce_sum(fluid.layers.cumsum(wide, 1), 0)
    executor.run(fluid.default_startup_program())
    fluid.io.save_inference_model("wide", ["x"], [total], executor)
    printed = subprocess.check_output([sys.executable, "-c", GIVING_BACK], text=True)
    at_first, large, after_small_calls, large_again, shrunk = map(float, printed.split())
    assert min(large, large_again) > at_first + 100
    assert max(after_small_calls, shrunk) < at_first + 20


def test_a_predictors_sequences_and_errors(saved):
    predictor = inference.PredictorPool(inference.Config("two"), 2).retrieve(1)
    steps, sums = predictor.get_input_handle("steps"), predictor.get_output_handle(predictor.get_output_names()[1])
    assert steps.shape() == [-1, 1]
    steps.copy_from_cpu(np.ones((3, 1)))
    steps.set_lod([[0, 1], [0, 3]])
    with pytest.raises(scull.Error, match="no feed for .x."):
        predictor.run()
    with pytest.raises(scull.Error, match="has no data"):
        sums.copy_to_cpu()
    predictor.get_input_handle("x").copy_from_cpu(floats(1, 4))
    predictor.run()
    assert (sums.copy_to_cpu().tolist(), sums.lod()) == ([[3]], [[0, 1]])
    with pytest.raises(AttributeError, match="Config.enable_xpu is not supported"):
        inference.Config().enable_xpu()


def test_a_predictor_prints_its_profile_when_it_goes(saved, capsys):
    config = inference.Config("one", "a")
    config.enable_profile()
    predictor = inference.create_predictor(config)
    predictor.run([floats(1, 4)])
    del predictor
    assert "Profiling Report" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["ocr_cls_mobile_v2", "ocr_rec_crnn_en", "ocr_det_v3", "lstm_rumor"])
def test_real_models(shared, executor, name):
    folder = shared / json.loads((shared / "cases/cases.json").read_text())[name]["model"]
    feed, expected = (np.load(shared / "cases" / name / file) for file in ("feed.npz", "expect.npz"))
    found = [scull.load(folder).run(feed)]
    if folder.suffix == ".pdmodel" or list(folder.glob("*.pdmodel")):
        file = folder if folder.suffix else next(folder.glob("*.pdmodel"))
        program, _, results = fluid.io.load_inference_model(file.parent, executor, file.name, file.stem + ".pdiparams")
        values = executor.run(program.clone(for_test=True), dict(feed), results)
        found.append({result.name: value for result, value in zip(results, values)})
    for results in found:
        for key, array in expected.items():
            np.testing.assert_allclose(results[key], array, atol=1e-3 * abs(array).max())


@pytest.mark.parametrize("order", "<>")
def test_complex_numbers_are_fed_and_fetched(order):
    Path("conj.pbtxt").write_text(
        """blocks { idx: 0 parent_idx: -1
          vars { name: "z" type { type: LOD_TENSOR lod_tensor { tensor { data_type: COMPLEX64 dims: 2 } } } }
          vars { name: "out" type { type: LOD_TENSOR lod_tensor { tensor { data_type: COMPLEX64 dims: 2 } } } }
          ops { type: "conj" inputs { parameter: "X" arguments: "z" }
                outputs { parameter: "Out" arguments: "out" } } }"""
    )
    z = np.array([1 + 2j, 3 - 4j], f"{order}c8")
    np.testing.assert_array_equal(scull.load("conj.pbtxt")(z=z), z.conj())
    np.savez("feed.npz", z=z)
    subprocess.run(["scull", "run", "conj.pbtxt", "--feed=feed.npz", "--out=out.npz"], check=True)
    np.testing.assert_array_equal(np.load("out.npz")["out"], z.conj())
    subprocess.run(["scull", "run", "conj.pbtxt"], check=True)
