"""How a store grows with long sessions and under retention, and what happens when its disk is full."""

import json
import random
import string
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, NEEDS_SOMEONE, Folder, Program, finish, script

DATA = ".pawl/data.mdb"


def test_a_session_grows_in_step_with_its_transcript(pawl, folder):
    """A turn is 2 KB: a message of 1 KB, and an answer of 1 KB that no other turn has."""
    agent, seeded, sizes = folder.agent(model=script({"say": "Re: {{user}}"})), random.Random(1), []
    for _ in range(2):
        lines = (
            " ".join("".join(seeded.choices(string.ascii_lowercase, k=7)) for _ in range(128))
            for _ in range(500)
        )
        chat = pawl.start("chat", agent, "--session", "s", "--quiet", stdin=subprocess.PIPE)
        chat.communicate("\n".join(lines) + "\n", timeout=500)
        assert chat.returncode == 0
        sizes.append((folder / DATA).stat().st_size)
    session = pawl.json("sessions", "s", "--limit", "1")
    transcript = sum(len(message["content"]) for message in session["messages"])
    print(f"{sizes}: {sizes[1] / sizes[0]:.2f} times as much, {sizes[1] / transcript:.2f} times the text")
    assert session["turns"] == 1000
    assert sizes[1] <= 2.2 * sizes[0]
    assert sizes[1] <= 3 * transcript


def test_short_retention_stops_the_growth_and_leaves_live_runs_whole(app, folder):
    actions = [{"llm": "x" * 900}, {"child": [{"step": "child"}]}, {"ask": "go"}, {"llm": "again"}]
    model = ("--model", json.dumps(script({"say": "Heard {{user}}"})))
    for name in ("live", "old"):
        app("run", "plan", "--id", name, "--input", json.dumps(actions), *model, code=NEEDS_SOMEONE)
    app("cancel", "old")
    app("resume", "old", code=None)
    calls = [json.loads(line) for line in app("export", "old").stdout.splitlines()[1:]]
    (asked,) = (call["position"] for call in calls if call["kind"] == "approval")
    app("rerun", "old", "--from", str(asked), "--id", "copy", code=NEEDS_SOMEONE)
    sizes = []
    for cycle in range(5):
        jobs = "\n".join(json.dumps([{"step": f"{cycle}-{n}"}]) for n in range(10000))
        app("run", "plan", "--each", folder.write("jobs", jobs), "--quiet")
        assert app.json("gc", "--older-than", "1ms")["runs"] == (10000 if cycle else 10002)
        sizes.append((folder / DATA).stat().st_size)
    print(sizes)
    assert sizes[4] <= 1.1 * sizes[1]
    assert app.json("verify")["runs"] == 3
    for request in app.json("approvals"):
        app("approve", request["id"])
    assert app("resume", "live").stdout == app("resume", "copy").stdout
    assert folder.ledger().count("child") == 2
    assert app.json("compact")["bytes_after"] < sizes[4] / 20


def work_on_a_disk_that_fills(folder):
    """Runs in a mount namespace of its own."""
    app = Program(BUILD / "tests/e2e/app", folder)
    (folder / ".pawl").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "none", folder / ".pawl"], check=True)
    (folder / ".pawl/disk").mkdir()
    store = ("--store", ".pawl/disk")
    folder.hold("first")
    # The store's free pages cannot take the model's answer, so it cannot be recorded on a full disk.
    actions = [{"step": "first"}, {"llm": "x" * 50000}, {"once": "second"}]
    process = app.start(
        "run",
        "plan",
        "--input",
        json.dumps(actions),
        "--model",
        json.dumps(script({"say": "{{user}}!"})),
        *store,
    )
    folder.await_entry("first")
    with pytest.raises(OSError, match="No space"):
        folder.write(".pawl/filler", bytes(4 << 20))
    folder.release("first")
    assert any("the disk is full" in line for line in process.stderr)
    assert (
        "the disk is full"
        in app("run", "plan", "--input", json.dumps([{"step": "y" * 90000}]), *store, code=None).stderr
    )
    assert "No space" in app("backup", ".pawl/copy", *store, code=1).stderr
    assert folder.ledger() == ["first"]
    (folder / ".pawl/filler").unlink()
    finish(process)
    assert folder.ledger() == ["first", "second"]
    assert app.json("verify", *store)["runs"] == 1


def test_a_full_disk_holds_work_back_until_there_is_room(folder):
    apart = ["unshare", "--user", "--map-root-user", "--mount"]
    if subprocess.run([*apart, "mount", "-t", "tmpfs", "none", folder.path], check=False).returncode != 0:
        pytest.skip("a mount namespace is not allowed here")
    subprocess.run([*apart, sys.executable, __file__, folder.path], check=True, timeout=180)


if __name__ == "__main__":
    scratch = Folder(Path(sys.argv[1]))
    try:
        work_on_a_disk_that_fills(scratch)
    finally:
        scratch.end_processes()
