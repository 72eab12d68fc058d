"""A service that keeps the profiler on, and gives its figures to Prometheus.

usage: python examples/async_service.py [--port=8000] [--profile=service.timeline]

    curl localhost:8000/classify?x=0.3,-0.2    runs the model
    curl localhost:8000/metrics                calls, latency and budget
    curl localhost:8000/report                 the summary so far
    scull top service.timeline                 the same from outside, as it happens
"""

import argparse
import asyncio
import contextlib
from functools import partial
from urllib.parse import parse_qs, urlsplit

import numpy as np
import scull
from scull import fluid


class Classifier:
    """A small network with random weights, so that the example needs no file."""

    def __init__(self) -> None:
        self.program, startup = fluid.Program(), fluid.Program()
        with fluid.program_guard(self.program, startup):
            hidden = fluid.layers.fc(fluid.data("point", [None, 2]), 256, act="relu")
            self.scores = fluid.layers.fc(hidden, 3, act="softmax")
        self.executor = fluid.Executor(fluid.CPUPlace())
        self.executor.run(startup)

    def __call__(self, point: list[float]) -> int:
        feed = {"point": np.array([point], np.float32)}
        return int(np.argmax(self.executor.run(self.program, feed, [self.scores])[0]))


@scull.record("request")  # Requests overlap, and each has a range of its own.
async def classify(model: Classifier, query: str) -> str:
    with scull.record("look up the user"):
        await asyncio.sleep(0.002)  # As a database would take.
    x, y = (float(number) for number in parse_qs(query)["x"][0].split(","))
    return f"{model([x, y])}\n"


async def answer(model: Classifier, profile: scull.Profile, target: str) -> tuple[str, str]:
    url = urlsplit(target)
    if url.path == "/classify":
        try:
            return "200 OK", await classify(model, url.query)
        except (KeyError, ValueError):
            return "400 Bad Request", "Give two numbers, as in /classify?x=0.3,-0.2\n"
    # These read the recording, which takes some milliseconds, so they leave the event loop free.
    if url.path == "/metrics":
        return "200 OK", await asyncio.to_thread(profile.metrics)
    if url.path == "/report":
        return "200 OK", await asyncio.to_thread(profile.text)
    return "404 Not Found", "There are /classify, /metrics and /report.\n"


async def serve_one(
    model: Classifier, profile: scull.Profile, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with contextlib.closing(writer), contextlib.suppress(EOFError, ConnectionError, asyncio.LimitOverrunError):
        words = (await reader.readuntil(b"\r\n\r\n")).decode(errors="replace").split()
        status, text = await answer(model, profile, words[1] if len(words) > 1 else "")
        writer.write(f"HTTP/1.0 {status}\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n{text}".encode())
        await writer.drain()


async def serve(port: int, path: str) -> None:
    model = Classifier()
    # With a ring, neither the memory nor the time to read the recording grows with the weeks.
    with scull.profile(path, ring_mib=1) as profile:
        server = await asyncio.start_server(partial(serve_one, model, profile), "127.0.0.1", port)
        print(f"Serving on port {server.sockets[0].getsockname()[1]}. Ctrl-C stops it.", flush=True)
        await server.serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--profile", default="service.timeline")
    options = parser.parse_args()
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve(options.port, options.profile))


if __name__ == "__main__":
    main()
