"""Ranges that are held across `await` or `yield`."""

import asyncio
import gc
import time

import fluid_scripts
import pytest
import scull
from scull import fluid, profiler


def rows(profile):
    return [(row["depth"], row["name"].rpartition("/")[2], row["calls"]) for row in profile.data()["events"]]


def total_ms(profile, name):
    return sum(row["total_us"] for row in profile.data()["events"] if row["name"].endswith(name)) / 1000


def together(*coroutines):
    async def gather():
        await asyncio.gather(*coroutines)

    asyncio.run(gather())


@pytest.mark.parametrize("ring_mib", [None, 0])
@pytest.mark.parametrize("make_range", [scull.record, profiler.RecordEvent])
def test_each_task_has_its_own_ranges_and_steps(executor, make_range, ring_mib):
    main, startup, loss, feed = fluid_scripts.build(fluid, "one_layer")
    executor.run(startup)
    measured = {}

    async def request(name, seconds, steps):
        with make_range(name):
            began = time.perf_counter()
            await asyncio.sleep(seconds)
            for _ in range(steps):
                executor.run(main, feed, [loss])
                await asyncio.sleep(0)
            measured[name] = (time.perf_counter() - began) * 1000

    with scull.profile(ring_mib=ring_mib) as profile:
        began = time.perf_counter()
        together(*(request(f"request {i}", 0.02 * (i + 1), steps=i + 1) for i in range(4)))
        wall_ms = (time.perf_counter() - began) * 1000
    found = rows(profile)
    assert {row for row in found if row[0] == 0} == {(0, f"request {i}", 1) for i in range(4)}
    for i in range(4):
        within = found[found.index((0, f"request {i}", 1)) :]
        assert next(row for row in within if row[1] == "mean") == (1, "mean", i + 1)
        assert measured[f"request {i}"] <= total_ms(profile, f"request {i}") + 0.1 <= wall_ms + 0.2
    # The tasks shared one thread, whose time they cannot add to.
    data = profile.data()
    assert sum(data["budget"]["parts"].values()) == pytest.approx(data["wall_us"], rel=1e-3)
    assert data["budget"]["parts"]["ops"] == pytest.approx(
        sum(op["total_us"] for op in data["ops"]["by_class"] if op["name"] != "Fetch"), rel=0.5
    )


def test_a_decorated_coroutine_is_timed_until_it_returns():
    @scull.record("request")
    async def request():
        with scull.record("database"):
            await asyncio.sleep(0.02)

    with scull.profile() as profile, scull.record("serving"):
        together(*(request() for _ in range(4)))
    assert sorted(rows(profile)) == [(0, "request", 4), (0, "serving", 1), (1, "database", 4)]
    assert total_ms(profile, "request") >= 4 * 19


def test_a_lane_serves_one_task_after_another():
    async def serve():
        for _ in range(50):
            await asyncio.gather(request(), request())

    @scull.record("request")
    async def request():
        await asyncio.sleep(0)

    with scull.profile() as profile:
        asyncio.run(serve())
    assert rows(profile) == [(0, "request", 100)]
    assert len(profile.data()["threads"]) <= 2


def test_too_many_tasks_are_left_out_with_a_notice():
    @scull.record("request")
    async def request():
        await asyncio.sleep(0)

    with scull.profile() as profile:
        together(*(request() for _ in range(1100)))
    assert rows(profile) == [(0, "request", 1024)]
    assert "Over 1024 tasks" in profile.data()["health"]["notices"][0]


def test_a_task_that_is_cancelled_or_abandoned_ends_its_range():
    async def wait(name):
        with scull.record(name):
            await asyncio.get_running_loop().create_future()

    async def serve():
        cancelled = asyncio.create_task(wait("cancelled"))
        asyncio.create_task(wait("abandoned"))._log_destroy_pending = False
        await asyncio.sleep(0)
        cancelled.cancel()
        with scull.record("collecting"):
            gc.collect()
        await asyncio.wait([cancelled])

    with scull.profile() as profile:
        asyncio.run(serve())
    assert sorted(rows(profile)) == [(0, "abandoned", 1), (0, "cancelled", 1), (0, "collecting", 1)]
    assert profile.data()["health"]["unfinished"] == 0


def test_a_range_that_ends_within_a_later_one_splits_that():
    def produce():
        with scull.record("generator"):
            yield

    with scull.profile() as profile:
        generator = produce()
        next(generator)
        with scull.record("consumer"):
            generator.close()
            time.sleep(0.02)
    assert rows(profile) == [(0, "consumer", 1), (0, "generator", 1), (1, "consumer", 1)]
    assert total_ms(profile, "consumer") >= 20
