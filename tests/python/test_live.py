"""Reading a profile while it is being recorded."""

import re
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scull
from commands import report_of, run
from prometheus_client.parser import text_string_to_metric_families
from scull import fluid


def saved_model(folder, width=8):
    main, startup = fluid.Program(), fluid.Program()
    with fluid.program_guard(main, startup):
        out = fluid.layers.fc(fluid.data("x", [None, 4]), width)
    executor = fluid.Executor(fluid.CPUPlace())
    executor.run(startup)
    fluid.io.save_inference_model(folder, ["x"], [out], executor, main)
    model = scull.load(folder)
    return lambda rows=1: model(x=np.ones((rows, 4), np.float32))


def samples_of(text):
    families = text_string_to_metric_families(text)
    return {(s.name, *sorted(s.labels.items())): s.value for family in families for s in family.samples}


def calls_by_model(data):
    return {model["name"]: model["calls"] for model in data["models"]}


@pytest.mark.parametrize("options", [{}, {"path": "t"}, {"ring_mib": 0}, {"ring_mib": 1, "path": "t"}])
def test_data_has_all_that_came_before(options):
    first, second = saved_model("first"), saved_model("second")
    with scull.profile(**options) as profile:
        assert profile.data()["models"] == []
        for count in range(1, 4):
            first(), second(), second()
            data = profile.data()
            assert calls_by_model(data) == {"first": count, "second": 2 * count}
        assert "still being recorded" in str(profile)
        profile.save("so-far.timeline")
        first()
    assert calls_by_model(profile.data()) == {"first": 4, "second": 6}
    assert calls_by_model(report_of("so-far.timeline")) == {"first": 3, "second": 6}


def test_a_profile_that_other_code_stopped_says_so():
    with scull.profile() as profile:
        fluid.profiler.stop_profiler("total", "other")
        with pytest.raises(RuntimeError, match="stopped by other code"):
            profile.data()


def test_metrics_agree_with_the_report_and_keep_a_name_as_text():
    name = 'a "b" \\ c{d="e"} 表'
    model = saved_model(name)
    with scull.profile("t") as profile:
        for _ in range(50):
            model()
        with pytest.raises(RuntimeError):
            scull.load(name)(x=np.ones((1, 5), np.float32))
    samples = samples_of(profile.metrics())
    label = ("model", name)
    (reported,) = profile.data()["models"]
    assert samples["scull_steps_total", ("kind", "steady"), label] == 49
    assert samples["scull_steps_total", ("kind", "cold"), label] == 1
    assert samples["scull_step_duration_seconds_count", label] == reported["calls"]
    assert samples["scull_step_duration_seconds_bucket", ("le", "+Inf"), label] == reported["calls"]
    seconds = samples["scull_step_duration_seconds_sum", label]
    assert seconds == pytest.approx(reported["total_us"] / 1e6, abs=1e-6)
    parts = sum(value for key, value in samples.items() if key[0] == "scull_step_budget_seconds_total")
    assert parts == pytest.approx(seconds, rel=0.1, abs=2e-5)
    buckets = {float(key[1][1]): value for key, value in samples.items() if key[0].endswith("_bucket")}
    assert all(count >= 25 for bound, count in buckets.items() if bound * 1e6 >= reported["p50_us"])
    assert run(["scull", "report", "t", "--format=prometheus"]).stdout == profile.metrics()


def test_no_count_goes_down_as_a_ring_moves_on():
    model = saved_model("model", width=64)
    stop = threading.Event()

    def serve():
        rows = np.random.default_rng(0)
        while not stop.is_set():
            model(int(rows.integers(1, 3000)))

    with scull.profile(ring_mib=0.02) as profile, ThreadPoolExecutor() as pool:
        served = pool.submit(serve)
        scrapes = []
        for _ in range(20):
            time.sleep(0.03)
            scrapes.append(samples_of(profile.metrics()))
        stop.set()
        served.result()
    assert profile.data()["health"]["summed"] > 0
    for before, after in zip(scrapes, scrapes[1:], strict=False):
        assert {key: (value, after.get(key)) for key, value in before.items() if after.get(key, 0) < value} == {}


@pytest.mark.parametrize("ring_mib", [None, 1])
def test_top_shows_what_happened_since_its_last_look(ring_mib):
    early, late = saved_model("early"), saved_model("late")
    with scull.profile("t", ring_mib=ring_mib):
        for _ in range(5):
            early()
        with subprocess.Popen(["scull", "top", "t", "--interval=0.1"], stdout=subprocess.PIPE, text=True) as top:
            seen = {"early": 0, "late": 0}

            def look_until(**wanted):
                deadline = time.monotonic() + 30
                while seen != wanted and time.monotonic() < deadline:
                    if row := re.match(r"  (early|late) +[\d.]+% +(\d+) ", top.stdout.readline()):
                        seen[row[1]] += int(row[2])
                assert seen == wanted

            try:
                look_until(early=5, late=0)
                for _ in range(7):
                    late()
                look_until(early=5, late=7)
            finally:
                top.kill()
    text = run(["scull", "top", "t"]).stdout  # It ends by itself, since the recording has.
    assert "stopped after" in text and "early" in text and "\x1b" not in text


def test_top_refuses_what_it_cannot_follow():
    Path("trace.json").write_text("[]")
    assert "is not a scull timeline" in run(["scull", "top", "trace.json"], status=1).stderr
    assert "missing" in run(["scull", "top", "missing"], status=1).stderr
    assert "--interval" in run(["scull", "top", "trace.json", "--interval=0"], status=2).stderr


def test_the_example_service(root):
    command = [sys.executable, root / "examples/async_service.py", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            port = service.stdout.readline().split()[3].rstrip(".")
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def get(path):
                return opener.open(f"http://127.0.0.1:{port}{path}", timeout=30).read().decode()

            with ThreadPoolExecutor(4) as pool:
                assert set(pool.map(get, ["/classify?x=0.3,-0.2"] * 20)) <= {"0\n", "1\n", "2\n"}
            assert (
                samples_of(get("/metrics"))["scull_step_duration_seconds_count", ("model", "inference program")] == 20
            )
            assert "Summary: 20 steps" in get("/report")
        finally:
            service.send_signal(signal.SIGINT)
            service.wait(30)
    rows = [row for row in report_of("service.timeline")["events"] if row["name"] == "request"]
    assert [(row["depth"], row["calls"]) for row in rows] == [(0, 20)]
