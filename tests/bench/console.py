"""Times the console with 100,000 runs and a run of 10,000 steps, using the tests under $PAWL_BUILD."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "e2e"))

from browser import Browser  # noqa: E402
from harness import BUILD, Folder, Program  # noqa: E402
from served import TOKEN, Server  # noqa: E402

RUNS, STEPS, REPEATS = 100_000, 10_000, 5


def fill(app):
    """Returns the id of the long run, which is the oldest."""
    (long,) = app.json(
        "run", "plan", "--each", app.folder.write("long.jsonl", json.dumps([{"step": "s"}] * STEPS))
    )
    batch = app.folder.write("short.jsonl", "[]\n" * RUNS)
    process = app.start("run", "plan", "--each", batch, "--parallel", "256", "--quiet")
    assert len(process.communicate()[0].splitlines()) == RUNS
    return long["id"]


def measure(page, url, long):
    def visit(place):
        return lambda: page.open(f"{url}/#/{place}")

    def go_to_end():
        page.value("document.querySelector('.calls').focus()")
        page.press("End")

    actions = [
        ("Newest runs", visit("runs"), "Older", ".pager"),
        ("Inbox", visit("inbox"), "Nothing needs you", "main"),
        ("Search for the oldest run", visit(f"runs?q={long}"), long, "table"),
        ("Open the long run", visit(f"runs/{long}"), "note", ".call"),
        ("Go to its last step", go_to_end, f"#{STEPS}", ".detail"),
    ]
    times = {name: [] for name, *_ in actions}
    page.open(f"{url}/#token={TOKEN}")
    page.see("Nothing needs you")
    for name, act, text, within in actions * REPEATS:
        began = time.monotonic()
        act()
        page.see(text, within)
        times[name].append(1000 * (time.monotonic() - began))
    for name, taken in times.items():
        print(f"{name}: median {statistics.median(taken):.0f} ms, slowest {max(taken):.0f} ms")


with tempfile.TemporaryDirectory() as scratch:
    app = Program(BUILD / "tests/e2e/app", Folder(Path(scratch)))
    long = fill(app)
    server, page = Server(app), Browser(app.folder / "profile")
    try:
        page.new_tab()
        measure(page, server.url, long)
    finally:
        page.close()
        app.folder.end_processes()
