"""A bounded load on loopback. Run it with -s to see the figures of docs/performance.md."""

import io
import json
import os
import re
import resource
import selectors
import statistics
import time
from pathlib import Path

from harness import PATIENCE, wait_until
from replies import Reply
from served import TOKEN, Stream, text_of
from strict import StrictServer
from test_server_events import STORY, journaled, model

STREAMS, JOBS, WAVES, BURSTS, STEPS = 1000, 9, 5, 3, 10
SANITIZED = bool(os.environ.get("PAWL_SANITIZE"))  # which holds on to what is freed, and is slow


def heap_kib(server):
    """Without the store's pages, which are mapped and grow with the work."""
    (worker,) = Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children").read_text().split()
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{worker}/status").read_text())[1])


class Crowd:
    """Streams that one thread reads. They ask in HTTP/1.0, so that nothing is chunked."""

    def __init__(self, server, runs):
        self.selector, self.received = selectors.DefaultSelector(), []
        for number in range(STREAMS):
            client, run = server.connect(), runs[number % len(runs)]
            head = f"GET /api/runs/{run}/events HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}"
            client.sendall(f"{head}\r\n\r\n".encode())
            self.received.append((run, bytearray()))
            self.selector.register(client, selectors.EVENT_READ, self.received[-1])

    def read_until(self, reached):
        behind = {id(text) for run, text in self.received if not reached(run, text)}
        while behind:
            ready = self.selector.select(PATIENCE)
            assert ready, f"{len(behind)} streams have gone quiet"
            for key, _ in ready:
                run, text = key.data
                text += (more := key.fileobj.recv(1 << 16))
                if reached(run, text):
                    behind.discard(id(text))
                assert more or id(text) not in behind, text[-500:]
                if not more:
                    self.selector.unregister(key.fileobj).fileobj.close()

    def close(self):
        for key in self.selector.get_map().values():
            key.fileobj.close()
        self.selector.close()


def wave(server, number):
    """Runs jobs and a turn before a new crowd. Returns the heap's size after each burst of steps."""
    actions = [a for n in range(BURSTS) for a in [{"signal": f"go{n}"}] + [{"step": "a"}] * STEPS]
    jobs = [server.plan(*actions, {"signal": f"go{BURSTS}"}, id=f"job-{number}-{n}") for n in range(JOBS)]
    turn, sizes = server.turn("Tell a story."), []
    request = server.request()
    crowd = Crowd(server, [*jobs, turn])
    for burst in range(BURSTS + 1):
        wanted = b'"name":"go%d"' % burst
        crowd.read_until(lambda run, text, wanted=wanted: (b"status" if run == turn else wanted) in text)
        assert server.metrics()["pawl_http_streams"] == STREAMS
        sizes.append(heap_kib(server))
        for job in jobs:
            server.post(f"/api/runs/{job}/signals/go{burst}")
    server.post(f"/api/requests/{request['id']}/approve")
    crowd.read_until(lambda _, text: text.endswith(b"\n\n") and b"event: run.ended" in text[-2000:])
    crowd.close()
    expected = {run: journaled(server.stream(f"/api/runs/{run}/events").rest()) for run in [*jobs, turn]}
    assert len(expected[jobs[0]]) > 2 * BURSTS * STEPS
    for run, text in crowd.received:
        events = Stream(io.BytesIO(text.partition(b"\r\n\r\n")[2])).rest()
        assert journaled(events) == expected[run]
        assert text_of(events) == (STORY if run == turn else "")
    return sizes


def test_a_thousand_streams_beside_running_jobs_lose_nothing_and_leave_memory_flat(serve, folder):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4096), most))
    gate = {"name": "gate", "command": ["true"], "effect": "destructive"}
    with StrictServer(*[Reply(calls=[("gate", {})]), Reply(STORY, gap=0.002)] * WAVES) as provider:
        server = serve(folder.agent(model=model(provider), tools=[gate]))
        idle = heap_kib(server)
        sizes = [wave(server, number) for number in range(WAVES)]
    wait_until(lambda: server.metrics()["pawl_http_streams"] == 0)
    print(f"\n{heap_kib(server)} KiB once they have left")
    print(f"heap in KiB: {idle} idle; with {STREAMS} streams, after each burst of each wave: {sizes}")
    assert len(folder.ledger()) == WAVES * JOBS * BURSTS * STEPS
    assert sizes[0][0] > idle + STREAMS  # this is the process that holds them
    assert SANITIZED or max(sizes[-1]) - max(sizes[1]) < 2048


def median_ms(server, path):
    times = []
    for _ in range(5):
        began = time.perf_counter()
        with server.send("GET", path) as response:
            assert response.status == 200 and response.read()
        times.append((time.perf_counter() - began) * 1000)
    print(f"{statistics.median(times):7.1f} ms  {path}")
    return statistics.median(times)


def test_lists_and_history_stay_quick_in_a_large_store(serve, app, folder):
    runs, calls = (10_000, 1000) if SANITIZED else (100_000, 10_000)
    steps = [{"step": "a"}] * calls
    app(
        "run",
        "plan",
        "--id",
        "long",
        "--quiet",
        "--input",
        "@" + folder.write("long.json", json.dumps(steps)),
    )
    app("run", "plan", "--quiet", "--id", "bulk", "--each", folder.write("many.jsonl", "[]\n" * runs))
    server = serve()
    print()
    for path in ("runs", "runs?status=failed", "runs?before=long", "inbox"):
        assert median_ms(server, f"/api/{path}") < 250
    for path in ("runs/long", f"runs/long/history?offset={calls - 100}", "runs/long/events"):
        assert median_ms(server, f"/api/{path}") < 2000
    found, page, began = [], {"next": ""}, time.perf_counter()
    while page["next"] is not None:
        page = server.get(f"/api/runs?q=LONG&before={page['next']}")
        found += [run["id"] for run in page["runs"]]
    print(f"{(time.perf_counter() - began) * 1000:7.1f} ms  a search of all runs")
    assert found == ["long"]
    assert server.get("/api/runs/long/history")["total"] == calls
