"""scull.profiler."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scull
from commands import run
from scull import profiler
from scull.profiler import Profiler, RecordEvent

NET = Path(__file__).resolve().parents[1] / "data/paddle-2.6/image_network"

SCHEDULES = """
from paddle.profiler import make_scheduler, Profiler
schedulers = [Profiler(scheduler=pair).scheduler for pair in [(0, 3), (1, 2), (3, 6)]]
for closed, ready, record, repeat, skip in [(1, 1, 2, 0, 0), (0, 1, 1, 2, 3), (2, 0, 3, 1, 1)]:
    schedulers.append(make_scheduler(closed=closed, ready=ready, record=record, repeat=repeat, skip_first=skip))
print(*("".join(str(scheduler(step).value) for step in range(10)) for scheduler in schedulers))
"""
STATES = "2230000000 1300000000 0012230000 0123012301 0001313000 0002230000\n"


@pytest.fixture
def step():
    model, x = scull.load(NET), np.load(NET / "feed.npz")["x"]
    return lambda: model(x)


def slices(path):
    return [event for event in json.loads(Path(path).read_text())["traceEvents"] if event["ph"] == "X"]


def names(path, start):
    return [event["name"] for event in slices(path) if event["name"].startswith(start)]


def test_schedules(app):
    assert run(app(SCHEDULES)).stdout == STATES


def test_schedules_are_paddles(paddle_python):
    assert run([paddle_python("p3"), "-c", SCHEDULES]).stdout == STATES


def test_a_trace_for_each_cycle(step):
    scheduler = profiler.make_scheduler(closed=1, ready=1, record=2)
    with Profiler(scheduler=scheduler, on_trace_ready=profiler.export_chrome_tracing("log", "me")) as recording:
        for _ in range(10):
            with RecordEvent('read "it"'):
                step()
            recording.step()
    traces = sorted(Path("log").iterdir())
    assert all(re.fullmatch(r"me_time_[\d_]+\.paddle_trace\.json", path.name) for path in traces)
    numbers = [[name[len("ProfileStep#") :] for name in names(path, "ProfileStep#")] for path in traces]
    assert numbers == [["2", "3"], ["6", "7"], ["10"]]
    assert names(traces[0], "read") == ['read "it"'] * 2
    assert "Summary: 2 steps" in subprocess.check_output(["scull", "report", traces[0]], text=True)


def test_the_defaults_the_summary_and_exports(step, capsys):
    @RecordEvent("request")
    def request():
        step()

    recording = Profiler(targets=[profiler.ProfilerTarget.CPU], record_shapes=True, with_flops=True)
    with pytest.warns(UserWarning, match="no cycle has been recorded"):
        recording.summary()
    recording.start()
    for _ in range(3):
        request()
        recording.step()
    recording.stop()
    assert len(os.listdir("profiler_log")) == 1
    recording.summary(sorted_by=profiler.SortedKeys.CPUMax)
    text = capsys.readouterr().out
    assert "Summary: 3 steps" in text and re.search(r"ProfileStep/request +3 ", text) and "#" not in text
    for key, view in zip([*profiler.SortedKeys] * 2, profiler.SummaryView):
        recording.summary(key, views=view)
        assert capsys.readouterr().out
    recording.export("again.json")
    recording.export("again.pb", format="pb")
    assert names("again.json", "request") == ["request"] * 3
    assert "Summary: 3 steps" in str(profiler.load_profiler_result("again.pb"))


def test_ranges_that_overlap_keep_their_own_ends(step):
    with Profiler(on_trace_ready=lambda done: done.export("trace.json")) as recording:
        first, second = RecordEvent("first"), RecordEvent("second")
        first.begin()
        second.begin()
        first.end()
        first.end()
        step()
        recording.step()
        step()
        second.end()
        step()

    def steps_within(name):
        ranges = [(event["ts"], event["ts"] + event["dur"]) for event in slices("trace.json") if event["name"] == name]
        starts = [event["ts"] for event in slices("trace.json") if event["name"].startswith("ProfilerStep#")]
        return sum(begin <= start <= end for begin, end in ranges for start in starts)

    assert [steps_within(name) for name in ("first", "second", "ProfileStep#0", "ProfileStep#1")] == [0, 2, 1, 2]


def test_the_timer_alone(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr("time.perf_counter", lambda: now[0])
    with Profiler(timer_only=True) as timer, scull.profile():
        for seconds in [1.0] * 10 + [0.25, 0.75]:
            now[0] += seconds
            timer.step(num_samples=8)
            if now[0] == 10:
                assert timer.step_info("images") == " batch_cost: 1.00000 s ips: 8.000 images/s"
        assert timer.step_info() == " batch_cost: 0.50000 s ips: 16.000 samples/s"
    assert "avg 0.50000 s, max 0.75000 s, min 0.25000 s" in capsys.readouterr().out
    assert os.listdir() == []


def test_mistakes():
    with pytest.raises(ValueError, match="`record` to be 1 or more"):
        profiler.make_scheduler(closed=1, ready=1, record=0)
    with pytest.raises(ValueError, match="END above FIRST"):
        Profiler(scheduler=(3, 3))
    with scull.profile(), pytest.raises(RuntimeError, match="running already"):
        Profiler().start()
    with pytest.raises(scull.Error):
        profiler.load_profiler_result(__file__)
