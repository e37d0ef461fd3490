"""What Pawl 1.0.0 stored opens, whole, and its runs go on. format1/make.py says what the fixture holds.

Every later version must pass this as it stands. If it fails, the change has broken the stores of users:
see "Changing the format" in docs/store.md.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import tarfile
from collections import Counter

import pytest
from harness import BUILD, ROOT, Program, finish, script, start_postgres, wait_until

sys.path[:0] = [str(ROOT / "tests" / name) for name in ("postgres", "servers")]

import cluster  # noqa: E402
from loopback import Loopback  # noqa: E402

PROGRAM = BUILD / "tests/release/format1_app"
FIXTURE = ROOT / "tests/release/format1/fixture.tar.xz"
FIXTURE_SHA256 = "28883628691d2033c208545ba010143aec4685a932549d624b25da7981077f27"

ENDED = ("completed", "failed", "cancelled")
SCHEDULED = "yearly@2021-01-01T00:00:00Z"
LONG = " ".join(f"word{n}" for n in range(200))
# Each run's output if it completes, and else the code of its error.
ENDINGS = {
    "signal": ["given late", "sent by a run"],
    "failed": ["before-failed", "failed", "failed"],
    "retried": ["before-retried", "retried", "retried"],
    "rerun": ["given", "cancelled"],
    "decided": ["edited"],
    "expiring": "expired",
    "budget": [[None, None, "funded"]],
    "parent": [None, [["child", "child's"]]],
    "fork": [[["left"], ["middle"], ["given right"]]],
    "loop": [400],
    "diverged": ["before-edit", "went"],
    "queue-1": ["holder"],
    "queue-2": ["next-in-line"],
    "cancelling": "cancelled",
    "sleep": [None, "woken"],
    "long-sleep": "cancelled",
    "backing-off": ["second-attempt"],
    "queued": ["queued"],
    "in-doubt": ["resolved"],
    "killed": ["before-kill", "cut-short"],
    "killed-once": ["resolved"],
    "killed-in-undo": "broken",
    "quarantined": ["crashing"],
    SCHEDULED: [True, "scheduled"],
    "talk-3": 'Result: {"service":"web"}',
    "talk-4": "Heard: And then?",
    "turn-http": "Result: ok",
    "turn-mcp": "Result: erase {}",
    "turn-skill": "Result: cleared",
    "turn-handler": "Opened: {}",
    "turn-c-handler": "Hello to you.",
    "turn-killed-in-tool": "Result: {}",
    "turn-in-doubt": "Result: resolved",
    "turn-killed-in-model": "Heard: Think.",
    "turn-guarded": {"n": 2},
}
# Steps and tools by their names in the ledger. Any other that runs has run twice.
CUT_SHORT = ["second-attempt", "cut-short", "undo-undone", "notified", "crashing", "dig", *["job"] * 10]
RETRIED = ["before-failed", "failed"]
NEW = [
    *("funded", "iteration-400", "next-in-line", "woken", "undo-before-sleep", "undo-before-cancel"),
    *("queued", "scheduled", "restart", "restart"),
]


def offer_mcp_server(folder):
    """As the program that the stored definitions start."""
    find = {"name": "find", "inputSchema": {}, "annotations": {"readOnlyHint": True}}
    options = json.dumps({"tools": [find, {"name": "erase", "inputSchema": {}}]})
    command = [sys.executable, "-B", str(ROOT / "tests/servers/mcp_server.py"), options]
    folder.write("mcp-server", f"exec {shlex.join(command)}")


def cut_to(shape, value):
    """The value without the members that `shape` lacks, since a later version may show more."""
    if isinstance(shape, dict) and isinstance(value, dict):
        return {key: cut_to(shape[key], member) for key, member in value.items() if key in shape}
    if isinstance(shape, list) and isinstance(value, list) and len(shape) == len(value):
        return list(map(cut_to, shape, value))
    return value


@pytest.fixture
def app(folder):
    """In a folder that has the fixture's files."""
    with tarfile.open(FIXTURE) as archive:
        for entry in archive:
            folder.write(entry.name.replace("store/", ".pawl/"), archive.extractfile(entry).read())
    offer_mcp_server(folder)
    return Program(PROGRAM, folder)


@pytest.fixture
def seen(app, folder):
    """What the commands showed when the fixture was made."""
    return json.loads((folder / "seen.json").read_text())


@pytest.fixture(params=["folder", "postgres"])
def in_each_store(request, app, folder):
    if request.param == "folder":
        if sys.byteorder != "little" or sys.maxsize < 2**32:
            pytest.skip("data.mdb is of a little-endian machine of 64 bits")
        yield
        return
    if os.environ.get("PAWL_SANITIZE"):
        pytest.skip("it is slow, and the plain build reads the same bytes")
    with start_postgres() as server:
        load = [cluster.PROGRAMS / "psql", server.url(), "-Xq1", "-v", "ON_ERROR_STOP=1", "-f", "store.sql"]
        subprocess.run(load, cwd=folder.path, check=True, stdout=subprocess.DEVNULL)
        folder.store = server.url()
        yield


def assert_whole(app, run_count, delivered=0):
    """Notifications that were delivered are runs too, but are not listed."""
    assert app.json("verify")["runs"] == run_count + delivered
    replays = app.json("replay", "--all")
    assert len(replays) == run_count
    assert [replay for replay in replays if replay["error"] or replay.get("warnings")] == []


def answer_what_waits(app, requests):
    """By the ids that the requests had then."""
    for request in requests:
        if request["kind"] == "in_doubt":
            app("resolve", request["run"], "--done", '"resolved"')
        elif request["run"] != "cancelling":  # its cancel is in its inbox
            app("approve", request["id"])
    app("signal", "signal", "late", '"given late"')
    app("signal", "fork", "right", '"given right"')
    app("retry", "failed", "--detach")
    app("retry", "quarantined", "--detach")


def work_until_all_have_ended(app, folder, hook):
    """Returns the last report of each run that had not ended."""

    def is_left_with(*unended):
        statuses = {run["id"]: run["status"] for run in app.json("ls", "--limit", "1000")}
        assert not [run for run, status in statuses.items() if status in ("diverged", "quarantined")]
        left = {run: status for run, status in statuses.items() if status not in ENDED}
        return SCHEDULED in statuses and left == dict(unended)

    app("cancel", "long-sleep")
    reports = {run: app.json("resume", run, code=None) for run in ("long-sleep", "diverged")}
    with (folder / "events").open("w") as events:
        worker = app.start("work", "--json", env={"HOOK": hook.url, "HOOK_SECRET": "s"}, stdout=events)
    wait_until(lambda: is_left_with(("killed-once", "in_doubt"), ("failed", "waiting")), pause=0.1)
    app("resolve", "killed-once", "--done", '"resolved"')
    app("approve", app.request())
    wait_until(is_left_with, pause=0.1)
    worker.terminate()
    finish(worker)
    lines = (folder / "events").read_text().splitlines()
    return reports | {event["run"]: event["report"] for event in map(json.loads, lines)}


def test_the_fixture_is_the_one_that_was_released():
    assert hashlib.sha256(FIXTURE.read_bytes()).hexdigest() == FIXTURE_SHA256


@pytest.mark.usefixtures("in_each_store")
def test_the_store_reads_as_it_did_and_its_runs_finish(app, folder, seen):
    for command, shown in seen.items():
        assert cut_to(shown, app.json(*command.split())) == shown, command
    runs, before = seen["ls --limit 1000"], folder.entries()
    assert_whole(app, len(runs), delivered=1)

    answer_what_waits(app, seen["approvals"])
    with Loopback("ok") as hook:
        reports = work_until_all_have_ended(app, folder, hook)
    endings = {run: r["error"]["code"] if r["error"] else r["output"] for run, r in reports.items()}
    assert {run: endings[run] for run in ENDINGS} == ENDINGS
    now, random, uuid = (call["output"] for call in seen["show approval --full"]["calls"][:3])
    assert endings["approval"] == [{"now": now, "random": random, "id": uuid, "patched": True}, LONG, "asked"]
    posted = [json.loads(request.body) for request in hook.seen]
    assert {"text": "news"} in posted
    assert sorted(body.get("event", "") for body in posted) == ["", "completed"]

    batch = app.json("run", "plan", "--each", "jobs.jsonl")
    assert [line["output"] for line in batch] == [[n, "job"] for n in range(10)]
    assert {line["id"] for line in batch} <= {run["id"] for run in runs}

    after = folder.entries()[len(before) :]
    assert Counter(name for name, _ in after) == Counter(CUT_SHORT + RETRIED + NEW)
    assert sorted(name for name, key in after if (name, key) in before) == sorted(CUT_SHORT)

    app("run", folder.agent(model=script({"say": "Goodbye."})), "Bye.", "--session", "talk")
    assert [message["content"] for message in app.json("sessions", "talk")["messages"]] == [
        *("Begin.", "Welcome.", "Leak it.", "I can't help with that."),
        *("Restart it.", "One moment.", '{"service":"web"}', ENDINGS["talk-3"]),
        *("And then?", ENDINGS["talk-4"], "Bye.", "Goodbye."),
    ]
    # A scheduled run and that turn have come, and a notification has left the list.
    assert_whole(app, len(runs) + 1, delivered=3)


def test_the_export_imports_whole(app, folder, seen):
    shown = seen["show completed --full"]
    folder.store = "imported"
    app("import", "family.export")
    assert cut_to(shown, app.json("show", "completed", "--full")) == shown
    assert_whole(app, 2)


def test_the_signed_audit_verifies(app, folder):
    verify = ("audit-verify", "turn.audit", "--key", "audit.key.pub")
    assert app.json(*verify)["run"] == "talk-2"
    folder.write("turn.audit", (folder / "turn.audit").read_text().replace('"block"', '"allow"'))
    app(*verify, code=1)
