"""The binary and a script under real mpirun, on this machine."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from scull import fluid

pytestmark = pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")

SCRIPT = [sys.executable, Path(__file__).with_name("rank_script.py")]


def launched(ranks, *command):
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "-n", ranks]
    return [str(part) for part in (launcher if ranks else []) + list(command)]


def run(ranks, *command, succeeds=True, **environment):
    command = launched(ranks, *command)
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env={**os.environ, **environment})
    assert (done.returncode == 0) == succeeds, done.stderr
    return done


def report(*files):
    return json.loads(run(0, "scull", "report", "--format=json", *files).stdout)


def assert_agree(got, expected, tolerance):
    assert expected and set(got) == set(expected)
    for name, array in expected.items():
        np.testing.assert_allclose(got[name], array, rtol=0, atol=tolerance * np.abs(array).max(), err_msg=name)


def trained(folder, feed, ranks, *flags, steps=20):
    out = f"out{ranks}{''.join(flags)}"
    arguments = [f"--feed={feed}", f"--steps={steps}", f"--save={out}", f"--history={out}.npz", *flags]
    run(ranks, "scull", "run", folder, "--overwrite", *arguments)
    state = fluid.io.load_program_state(f"{out}/checkpoint")
    return {name: array for name, array in state.items() if "@" not in name}, dict(np.load(f"{out}.npz"))


def cut_batch(feed, rows):
    np.savez("feed.npz", **{name: array[:rows] for name, array in np.load(feed).items()})


def check_ways_to_split(folder, tolerance, steps):
    state, losses = trained(folder, "feed.npz", 0, steps=steps)
    for ranks, *flags in ((0, "--places=2"), (0, "--places=3"), (2,), (3,), (2, "--places=2")):
        got, history = trained(folder, "feed.npz", ranks, *flags, steps=steps)
        assert_agree(got, state, tolerance)
        if not flags:
            assert_agree(history, losses, tolerance)


def test_the_example_trains_alike_on_places_and_ranks(root):
    cut_batch(root / "examples/spirals/points.npz", 101)
    check_ways_to_split(root / "examples/spirals", 1e-4, steps=20)


def test_mlp_trains_alike_on_places_and_ranks(shared):
    cut_batch(shared / "cases/mlp/feed.npz", 61)
    check_ways_to_split(shared / "cases/mlp", 1e-3, steps=20)


def test_embed_cnn_trains_alike_on_places_and_ranks(shared):
    """Its later weights hang on rounding, even between one thread and two: Adam magnifies each ReLU that tips over."""
    folder = shared / "cases/embed_cnn"
    cut_batch(folder / "feed.npz", 31)
    check_ways_to_split(folder, 1e-3, steps=1)
    for ranks in (2, 3):
        assert_agree(trained(folder, folder / "feed.npz", ranks)[1], dict(np.load(folder / "expect.npz")), 1e-3)


def test_a_paddle_3_program_trains_alike_on_ranks(root):
    folder = root / "tests/data/parameters/3.3/static"
    assert_agree(*(trained(folder / "main", folder / "feed.npz", ranks)[0] for ranks in (2, 0)), 1e-4)


def test_inference_is_split_and_joined(root):
    arguments = ["scull", "run", root / "tests/data/paddle-2.6/image_network", "--shape=x:5,3,16,16"]
    run(0, *arguments, "--out=one.npz")
    run(3, *arguments, "--out=three.npz")
    assert_agree(dict(np.load("three.npz")), dict(np.load("one.npz")), 1e-5)


@pytest.mark.parametrize(("model", "places"), [("sentiment_lstm", {}), ("word2vec", {"CPU_NUM": "2"})])
def test_a_script_needs_no_change(model, places):
    run(0, *SCRIPT, model, **places)
    alone = json.loads(Path("result0.json").read_text())
    shutil.rmtree("checkpoint")
    run(3, *SCRIPT, model, **places)
    results = [json.loads(Path(f"result{rank}.json").read_text()) for rank in range(3)]
    assert results[0] == results[1] == results[2]
    np.testing.assert_allclose(results[0]["losses"], alone["losses"], rtol=1e-4)
    assert_agree(results[0]["saved"], alone["saved"], 1e-3)


def test_mpi_is_loaded_only_under_mpirun(root):
    code = f"import scull; scull.load({str(root / 'examples/spirals')!r}); print(open('/proc/self/maps').read())"
    assert "libmpi" not in run(0, sys.executable, "-c", code).stdout
    assert "libmpi" not in run(1, sys.executable, "-c", code, SCULL_MPI="0").stdout
    assert "libmpi" in run(1, sys.executable, "-c", code).stdout


def test_rank_0_prints_one_report_of_all(root):
    spirals = root / "examples/spirals"
    done = run(2, "scull", "run", spirals, f"--feed={spirals}/points.npz", "--steps=5", "--profile=p")
    assert done.stdout.count("Summary:") == 1 and "summed over 2 ranks" in done.stdout
    assert sorted(os.listdir()) == ["p.rank0", "p.rank1"]
    assert (
        run(2, "scull", "bench", spirals, "--shape=point:8,2;label:8,1", "--steps=3").stdout.count("A step takes") == 1
    )


def test_a_slow_rank_is_the_first_finding_and_the_export_is_on_one_clock():
    run(3, *SCRIPT, "regression", "slow")
    files = [f"timeline.rank{rank}" for rank in range(3)]
    merged = report(*files)
    assert (merged["findings"][0]["kind"], merged["findings"][0]["subject"]) == ("straggler", "rank 1")
    assert [rank["waiting_us"] > 100e3 for rank in merged["ranks"]] == [True, False, True]

    traces = [json.loads(run(0, "scull", "export", file).stdout) for file in files]
    assert [trace["distributedInfo"]["rank"] for trace in traces] == [0, 1, 2]
    steps = [next(event for event in trace["traceEvents"] if event["name"] == "ProfilerStep#6") for trace in traces]
    error = sum(rank["clock_error_us"] for rank in merged["ranks"])
    assert max(step["ts"] for step in steps) < min(step["ts"] + step["dur"] for step in steps) + error


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("killed", "rank 1 with PID"),
        ("stopped", "set SCULL_MAX_RANK_WAIT_S"),
        ("ends_early", "rank 1 has ended while rank 0 goes on"),
        ("bad_label", "on rank 1 of 2, with 6 of the batch's 12 samples"),
        ("other_program", "ranks 0 and 1 have different programs"),
    ],
)
def test_a_fault_ends_the_job_and_leaves_its_files_readable(fault, message):
    limit = {"SCULL_MAX_RANK_WAIT_S": "3"} if fault == "stopped" else {}
    assert message in run(2, *SCRIPT, "word2vec", fault, succeeds=False, **limit).stderr
    steps = [report(f"timeline.rank{rank}")["steps"]["count"] for rank in range(2)]
    if fault != "other_program":
        assert min(steps) >= 5
        assert "shared" in fluid.io.load_program_state("checkpoint/model")


def start_job(folder, *flags):
    """Returns once rank 1 has recorded some steps. Each rank's process id is in a file."""
    noting = ["sh", "-c", 'echo $$ > pid$OMPI_COMM_WORLD_RANK; exec "$@"', "sh"]
    command = ["scull", "run", folder, "--steps=10000000", "--save=stopped", "--profile=t", *flags]
    job = subprocess.Popen(launched(2, *noting, *command), stdout=subprocess.DEVNULL)
    while job.poll() is None and not (Path("t.rank1").exists() and Path("t.rank1").stat().st_size > 20_000):
        time.sleep(0.01)
    return job


def assert_is_the_checkpoint_of_its_history(folder, feed):
    (losses,) = np.load("stopped.npz").values()
    state, history = trained(folder, feed, 2, steps=len(losses))
    saved = fluid.io.load_program_state("stopped/checkpoint")
    assert_agree({name: saved[name] for name in state}, state, 0)
    np.testing.assert_array_equal(losses, history["loss"])
    return len(losses)


@pytest.mark.parametrize("victim", ["mpirun", "rank 1"])
def test_a_stopped_job_keeps_its_last_whole_step(root, victim):
    spirals = root / "examples/spirals"
    cut_batch(spirals / "points.npz", 8)
    job = start_job(spirals, "--feed=feed.npz", "--history=stopped.npz")
    os.kill(job.pid if victim == "mpirun" else int(Path("pid1").read_text()), signal.SIGTERM)
    assert job.wait(timeout=50) != 0
    assert_is_the_checkpoint_of_its_history(spirals, "feed.npz")


def test_rank_0_saves_when_another_is_killed(root):
    spirals = root / "examples/spirals"
    job = start_job(spirals, f"--feed={spirals}/points.npz")
    os.kill(int(Path("pid1").read_text()), signal.SIGKILL)
    assert job.wait(timeout=50) != 0
    assert np.isfinite(fluid.io.load_program_state("stopped/checkpoint")["w1"]).all()


def test_a_step_that_would_outlast_mpiruns_patience_is_given_up():
    x = product = fluid.data("x", [None, 1024])
    square = fluid.layers.matmul(x, x, transpose_x=True)
    for _ in range(400):
        product = fluid.layers.matmul(product, square)
    product.stop_gradient = True
    fluid.optimizer.SGD(0.1).minimize(fluid.layers.mean(fluid.layers.fc(product + x, 1)))
    os.mkdir("batches")
    for name, program in (("main", fluid.default_main_program()), ("startup", fluid.default_startup_program())):
        Path(name).write_bytes(program.desc.serialize_to_string())
    for name, rows in enumerate((2, 8192)):
        np.savez(f"batches/{name}.npz", x=np.zeros((rows, 1024), "float32"))
    job = start_job("main", "--startup=startup", "--feed=batches", "--threads=1")
    while job.poll() is None and report("t.rank0")["steps"]["count"] < 2:
        time.sleep(0.1)
    job.terminate()
    assert job.wait(timeout=50) != 0
    assert bytes(fluid.io.load_program_state("stopped/checkpoint")["@NEXT_BATCH@"]) == b"1.npz/"


def test_a_bad_label_on_another_rank_keeps_the_steps_before_it(root):
    os.mkdir("batches")
    for batch in range(4):
        np.savez(f"batches/{batch}.npz", point=np.eye(2, dtype="float32"), label=[[0], [7 if batch == 3 else 1]])
    flags = ["--feed=batches", "--steps=9", "--save=stopped", "--history=stopped.npz"]
    start = time.monotonic()
    assert "label 0 is 7" in run(2, "scull", "run", root / "examples/spirals", *flags, succeeds=False).stderr
    assert time.monotonic() - start < 50, "rank 1 waits only until rank 0 has saved"
    assert assert_is_the_checkpoint_of_its_history(root / "examples/spirals", "batches") == 3


@pytest.mark.parametrize("size", ["", "SLURM_PROCID=$PMIX_RANK SLURM_STEP_NUM_TASKS=2"])
def test_under_another_pmix_launcher_training_joins_and_inference_stays_apart(root, size):
    """Without its own variables, mpirun is such a launcher."""
    hidden = "unset OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE OMPI_COMM_WORLD_LOCAL_RANK OMPI_COMM_WORLD_LOCAL_SIZE"
    spirals, image = root / "examples/spirals", root / "tests/data/paddle-2.6/image_network"
    cut_batch(spirals / "points.npz", 8)
    train = f"scull run {spirals} --feed=feed.npz --steps=5 --save=stopped --history=stopped.npz --profile=p"
    assert "summed over 2 ranks" in run(2, "sh", "-c", f"{hidden}; {size} {train}").stdout
    assert assert_is_the_checkpoint_of_its_history(spirals, "feed.npz") == 5

    infer = f"scull run {image} --shape=x:$((PMIX_RANK + 1)),3,4,4 --out=own$PMIX_RANK.npz --profile=q"
    run(2, "sh", "-c", f"{hidden}; {size} {infer}")
    assert [len(next(iter(np.load(f"own{rank}.npz").values()))) for rank in range(2)] == [1, 2]
    assert report("q.rank0")["steps"]["count"] == report("q.rank1")["steps"]["count"] == 1


def test_a_rank_keeps_to_one_core_only_if_that_was_asked_for():
    cpus = [sys.executable, "-c", "import os, scull; print(sorted(os.sched_getaffinity(0)))"]
    bare = [sys.executable, "-c", "import os; print(sorted(os.sched_getaffinity(0)))"]
    assert json.loads(run(1, *cpus).stdout) == sorted(os.sched_getaffinity(0))
    assert run(1, "--bind-to", "core", *cpus).stdout == run(1, "--bind-to", "core", *bare).stdout
