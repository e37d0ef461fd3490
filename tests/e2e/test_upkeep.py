"""Removing, verifying, copying and moving what a store holds."""

import hashlib
import json
import os
import random
import shutil
import subprocess
import sys
import tarfile

import pytest
from harness import BAD_INPUT, FAILED, NEEDS_SOMEONE, ROOT, Program, finish, plan, script, wait_until

DATA = ".pawl/data.mdb"


def run(app, name, *actions, options=(), **how):
    return app("run", "plan", "--id", name, "--input", json.dumps(actions), *options, **how)


def ids(app, *arguments):
    return sorted(run["id"] for run in app.json("ls", "--limit", "100000", *arguments))


def damage(folder, word="FRAGILE"):
    data = (folder / DATA).read_bytes()
    assert word.encode() in data
    (folder / DATA).write_bytes(data.replace(word.encode(), word.lower().encode()))


def test_gc_goes_by_age_and_status_and_a_dry_run_removes_nothing(app):
    run(app, "done", {"child": [{"step": "a"}]})
    run(app, "stopped", {"ask": 1}, options=("--budget", "{cost: 1}"), code=NEEDS_SOMEONE)
    app("cancel", "stopped")
    app("resume", code=None)
    assert app.json("gc", "--older-than", "1h")["runs"] == 0
    assert app("gc", "--older-than", "1ms", "--dry-run").stdout.splitlines() == [
        "done  and 1 run under it",
        "stopped",
        "Would remove 3 runs.",
    ]
    assert app.json("verify")["rows"] > 0
    assert app.json("gc", "--older-than", "1ms", "--status", "completed")["runs"] == 2
    assert ids(app) == ["stopped"]
    app("gc", "--older-than", "0s")
    assert app.json("verify") == {"runs": 0, "records": 0, "rows": 0, "damage": []}


def test_gc_with_no_age_keeps_thirty_days(app, folder):
    """The runs of the released store are from 2020."""
    with tarfile.open(ROOT / "tests/release/format1/fixture.tar.xz") as archive:
        for entry in archive:
            folder.write(entry.name.replace("store/", ".pawl/"), archive.extractfile(entry).read())
    run(app, "today")
    old = app.json("gc", "--older-than", "30d", "--dry-run")["runs"]
    assert 0 < old < app.json("gc", "--older-than", "0s", "--dry-run")["runs"]
    said = app("gc").stdout
    assert f"Removed {old} runs." in said and "Runs of the last 30d stay" in said
    assert "today" in ids(app) and "cancelled" not in ids(app)


@pytest.mark.parametrize(
    "arguments",
    [("--older-than", "30"), ("--older-than", "6M"), ("--older-than", "0s", "--status", "waiting")],
)
def test_gc_does_not_guess(app, arguments):
    run(app, "r")
    assert len(app("gc", *arguments, code=BAD_INPUT).stderr.splitlines()) == 1
    assert ids(app) == ["r"]


def test_a_session_outlives_gc_and_goes_when_it_is_forgotten(pawl, folder):
    agent = folder.agent()
    for turn in ("one", "two", "three"):
        pawl("run", agent, f"Private {turn}.", "--session", "s", "--id", turn)
    pawl("run", agent, "Hello.", "--session", "s2", "--id", "other")
    assert pawl.json("gc", "--older-than", "0s") == {"families": 2, "runs": 2, "kept": 2, "damaged": 0}
    pawl("run", agent, "Private four.", "--session", "s")
    assert len(pawl.json("sessions", "s")["messages"]) == 8
    assert pawl.json("forget", "s")["runs"] == 2
    pawl("forget", "s", code=BAD_INPUT)
    assert ids(pawl) == ["other"]
    pawl("compact")
    assert b"Private" not in (folder / DATA).read_bytes()
    assert len(pawl.json("sessions", "s2")["messages"]) == 2


@pytest.fixture
def asking(folder):
    """An agent whose turn waits for a person if the message says "act"."""
    model = script({"user": "act", "call": {"name": "t", "arguments": {}}}, {"say": "Fine."})
    tool = {"name": "t", "command": ["cat"], "parameters": {"type": "object"}, "effect": "destructive"}
    return folder.agent(tool, model=model)


def test_a_session_in_use_is_not_forgotten(pawl, asking):
    pawl("run", asking, "act", "--session", "s", "--id", "r", code=NEEDS_SOMEONE)
    assert "in use by run r" in pawl("forget", "s", code=FAILED).stderr


@pytest.mark.parametrize("shared", [("--session", "s"), ("--queue", "{name: q, limit: 1}")])
def test_discarding_a_damaged_run_frees_what_it_held(pawl, folder, asking, shared):
    pawl("run", asking, "act", "--id", "hurt", *shared, code=NEEDS_SOMEONE)
    pawl("run", asking, "Hello.", "--id", "next", "--detach", *shared)
    worker = pawl.start("work")
    wait_until(lambda: pawl.status("next") == "waiting")
    worker.terminate()
    finish(worker)
    assert "not damaged" in pawl("discard", "hurt", code=FAILED).stderr
    pawl("signal", "hurt", "x", '"FRAGILE"')
    damage(folder)
    pawl("resume", "hurt", code=None)
    assert "Damaged: run hurt" in pawl("verify", code=FAILED).stdout
    assert "left as it is" in pawl("compact", code=FAILED).stderr
    pawl("discard", "hurt")
    assert pawl("resume", "next").stdout == "Fine.\n"
    assert pawl.json("approvals") == []
    pawl("verify")


def test_a_damaged_run_stops_no_other_and_the_advice_for_it_works(app, folder):
    for name, step in (("first", "a"), ("hurt", "FRAGILE"), ("last", "b")):
        run(app, name, {"step": step}, options=("--detach",))
    damage(folder)
    said = app("resume", code=NEEDS_SOMEONE).stderr
    assert ids(app, "--status", "completed") == ["first", "last"]
    assert "is damaged" in app("ls").stdout
    app.follow(said, "discard")
    assert app.json("verify")["runs"] == 2


def test_discarding_a_child_fails_its_parent_and_cancels_its_own(app, folder):
    app(*plan({"child": [{"child": [{"signal": "never"}]}]}), code=NEEDS_SOMEONE)
    grandchild, child, _ = (run["id"] for run in app.json("ls"))
    app("signal", child, "x", '"FRAGILE"')
    damage(folder)
    app("discard", child)
    app("resume", code=FAILED)
    assert "has been discarded" in app.json("show", "r")["error"]["message"]
    assert app.status(grandchild) == "cancelled"
    assert app.json("gc", "--older-than", "0s")["runs"] == 2


def test_a_child_whose_head_is_damaged_is_discarded_by_its_id(app, folder):
    actions = [{"child": [{"ask": "x"}]}]
    run(app, "r", *actions, code=NEEDS_SOMEONE)
    child, request = app.json("ls")[0]["id"], app.request()
    data = (folder / DATA).read_bytes()
    head = child.encode() + b"\xc4\x04plan"
    assert head in data
    (folder / DATA).write_bytes(data.replace(head, head[:-1] + b"m"))
    assert [found["name"] for found in app.json("verify", code=FAILED)["damage"]] == [child]
    app("discard", child)
    app("approve", request, code=BAD_INPUT)
    assert "has been discarded" in app("resume", "r", code=FAILED).stderr
    app("verify")


@pytest.mark.parametrize("part", ["key", "number", "checksum"])
def test_a_run_whose_id_does_not_lead_to_it_is_discarded(app, folder, part):
    for name in ("first", "hurt", "last"):
        run(app, name, {"ask": name}, code=NEEDS_SOMEONE)
    app("compact")
    data, entry = bytearray((folder / DATA).read_bytes()), b"hurt" + (2).to_bytes(8, "big")
    stored = (4).to_bytes(2, sys.byteorder) + entry
    assert data.count(stored) == 1
    data[data.index(stored) + 2 + {"key": 3, "number": 11, "checksum": 12}[part]] ^= 1
    (folder / DATA).write_bytes(data)
    assert "Damaged: run hurt" in app("verify", code=FAILED).stdout
    app("discard", "hurt")
    assert app.json("verify")["runs"] == 2
    assert sorted(request["payload"] for request in app.json("approvals")) == ["first", "last"]
    run(app, "hurt")


@pytest.mark.parametrize(
    "command",
    [
        "verify",
        "backup copy",
        "restore copy",
        "compact",
        "gc --older-than 0s",
        "forget s",
        "discard r",
        "export r",
        "export r --unmasked copy",
        "import copy",
    ],
)
def test_a_store_that_is_not_there_is_bad_usage(pawl, folder, command):
    folder.write("papers/thesis", "mine")
    for store in ((), ("--store", "papers"), ("--store", "papers/thesis")):
        assert len(pawl(*command.split(), *store, code=BAD_INPUT).stderr.splitlines()) == 1
    assert sorted(file.name for file in folder.path.rglob("*")) == ["papers", "thesis"]


@pytest.mark.parametrize("share", [0, 0.01, 0.5])
def test_verify_reports_a_store_that_was_cut_short(app, folder, share):
    run(app, "r", {"step": "a"})
    app("compact")
    data = (folder / DATA).read_bytes()
    (folder / DATA).write_bytes(data[: int(len(data) * share)])
    assert [found["name"] for found in app.json("verify", code=FAILED)["damage"]] == ["its files"]
    app("restore", ".pawl", "--store", "new", code=FAILED)
    assert not (folder / "new").exists()


def test_verify_survives_flipped_bytes_and_passes_only_what_reads_back_right(app, folder):
    for name in "abc":
        run(app, name, {"step": name * 700}, {"child": [{"step": "x"}]}, code=None)
    app("compact")
    data, seeded, reported = (folder / DATA).read_bytes(), random.Random(1), []
    expected = app("export", "b").stdout, ids(app)
    headers = [page + offset for page in range(8192, len(data), 4096) for offset in (10, 13, 17)]
    for at in headers + seeded.sample([at for at in range(8192, len(data)) if data[at]], 60):
        (folder / DATA).write_bytes(data[:at] + bytes([data[at] ^ 0x41]) + data[at + 1 :])
        result = app("verify", "--json", code=None)
        assert result.returncode in (0, FAILED), (at, result.stderr)
        reported += json.loads(result.stdout)["damage"]
        if result.returncode == 0:
            assert (app("export", "b").stdout, ids(app)) == expected, at
    assert any("too damaged to read" in found["message"] for found in reported)
    assert {"a", "b", "c"} <= {found["name"] for found in reported}


def test_verify_reports_a_key_that_would_end_a_list_early(app, folder):
    run(app, "r", {"ask": 1}, code=NEEDS_SOMEONE)
    key = f"request/{app.request()}".encode()
    app("compact")
    data = (folder / DATA).read_bytes()
    stored = len(key).to_bytes(2, sys.byteorder) + key
    assert data.count(stored) == 1
    (folder / DATA).write_bytes(data.replace(stored, (600).to_bytes(2, sys.byteorder) + key))
    assert "table rows" in app("verify", code=FAILED).stdout


def test_a_backup_taken_under_load_restores(app, folder):
    jobs = "\n".join(json.dumps([{"step": f"s{n}"}, {"child": [{"step": "last"}]}]) for n in range(300))
    folder.hold("s299")
    batch = app.start("run", "plan", "--each", folder.write("jobs", jobs), "--parallel", "4", "--quiet")
    folder.await_entry("s5")
    for name in ("early", "late"):
        app("backup", name)
    assert "has it open" in app("compact", code=FAILED).stderr
    folder.release("s299")
    finish(batch)
    assert "a store here already" in app("restore", "early", code=FAILED).stderr
    assert "a store here already" in app("backup", "early", code=FAILED).stderr
    for name in ("early", "late"):
        shutil.rmtree(folder / ".pawl")
        app("restore", name)
        app("run", "plan", "--each", "jobs", "--quiet")
        assert len(ids(app, "--status", "completed")) == app.json("verify")["runs"] == 600
    assert (folder / DATA).stat().st_mode & 0o77 == (folder / ".pawl").stat().st_mode & 0o77 == 0


def read_only(app, store):
    """Makes `store` read-only. Returns the program as one who must obey that, which root need not."""
    for path in (*store.iterdir(), store):
        path.chmod(0o500)
    obedient = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
    return Program(app.path, app.folder, obedient)


@pytest.mark.parametrize("has_lock_file", [True, False])
def test_a_backup_that_cannot_be_written_is_verified_and_restored(app, folder, has_lock_file):
    run(app, "r", {"step": "a"}, {"ask": 1}, code=NEEDS_SOMEONE)
    app("backup", "copy")
    if not has_lock_file:
        (folder / "copy/lock.mdb").unlink()
    reader = read_only(app, folder / "copy")
    assert "Permission denied" in reader("ls", "--store", "copy", code=BAD_INPUT).stderr
    assert reader.json("verify", "--store", "copy")["runs"] == 1
    assert "a store here already" in reader("restore", "copy", "--store", "copy", code=FAILED).stderr
    shutil.rmtree(folder / ".pawl")
    reader("restore", "copy")
    app("approve", app.request())
    app("resume", "r")
    assert folder.ledger() == ["a"]


def test_a_store_in_use_is_not_read_by_one_who_cannot_take_its_lock(app, folder):
    folder.hold("a")
    running = app.start(*plan({"step": "a"}))
    folder.await_entry("a")
    refusal = read_only(app, folder / ".pawl")("verify", code=BAD_INPUT).stderr
    assert f"process {running.pid} has it open" in refusal


def test_compaction_loses_nothing_of_processes_that_come_and_go(app):
    run(app, "first")
    compacted = 0
    for round_ in range(15):
        others = [app.start("run", "plan", "--id", f"r{round_}-{n}", "--input", "[]") for n in range(2)]
        while any(other.poll() is None for other in others) or compacted <= round_:
            result = app("compact", code=None)
            assert result.returncode == 0 or "has it open" in result.stderr, result.stderr
            compacted += result.returncode == 0
        for other in others:
            finish(other)
    assert len(ids(app, "--status", "completed")) == app.json("verify")["runs"] == 31


def test_a_backup_leaves_other_files_alone(app, folder):
    run(app, "r")
    folder.write("papers/thesis", "mine")
    assert "holds other files" in app("backup", "papers", code=FAILED).stderr
    assert [file.name for file in (folder / "papers").iterdir()] == ["thesis"]


def test_an_imported_family_is_the_same_and_can_be_rerun(app, folder):
    model = ("--model", json.dumps(script({"say": "Heard {{user}}"})))
    run(app, "r", {"llm": "x" * 900}, {"child": [{"llm": "two"}]}, {"llm": "three"}, options=model)
    assert app.json("export", "r", "--unmasked", "r.pawl") == {"id": "r", "runs": 2}
    assert (folder / "r.pawl").stat().st_mode & 0o77 == 0
    app("export", "r", "--unmasked", "r.pawl", code=BAD_INPUT)
    before = app("export", "r").stdout, app.json("audit", "r"), app.json("ls")
    shutil.rmtree(folder / ".pawl")
    app("import", "r.pawl")
    assert (app("export", "r").stdout, app.json("audit", "r"), app.json("ls")) == before
    assert "already" in app("import", "r.pawl", code=FAILED).stderr
    app("verify")
    app("replay", "--all")
    calls = [json.loads(line) for line in before[0].splitlines()[1:]]
    last = max(call["position"] for call in calls if call["kind"] == "llm")
    assert "Heard three" in app("rerun", "r", "--from", str(last)).stdout


def test_a_dash_is_standard_input_to_import_and_names_no_file(app, folder):
    run(app, "r", {"step": "a"})
    app("export", "r", "--unmasked", "-", code=BAD_INPUT)
    assert not (folder / "-").exists()
    app("export", "r", "--unmasked", "f")
    with (folder / "f").open() as file:
        finish(app.start("import", "-", "--store", "redirected", stdin=file))
    with subprocess.Popen(["cat", folder / "f"], stdout=subprocess.PIPE) as cat:
        finish(app.start("import", "-", "--store", "piped", stdin=cat.stdout))
    for store in ("redirected", "piped"):
        assert app("export", "r", "--store", store).stdout == app("export", "r").stdout


def test_an_export_hides_what_checks_matched_unless_it_is_asked_not_to(pawl, folder):
    key = "AKIA" + "MADEUP7Q" * 2
    pawl("run", folder.agent(model=script({"say": f"Use {key} now."})), "Hi.", "--id", "r", code=None)
    masked = pawl("export", "r").stdout
    assert "Use " in masked and key not in masked
    assert "masked export" in pawl("import", folder.write("masked", masked), code=BAD_INPUT).stderr
    pawl("export", "r", "--unmasked", "whole")
    assert key.encode() in (folder / "whole").read_bytes()
    pawl("import", "whole", "--store", "other")
    assert pawl("export", "r", "--store", "other").stdout == masked


def test_a_live_run_is_not_exported_and_a_changed_file_is_not_imported(app, folder):
    run(app, "live", {"ask": 1}, code=NEEDS_SOMEONE)
    assert "has not ended" in app("export", "live", "--unmasked", "f", code=FAILED).stderr
    run(app, "r", {"step": "a"})
    app("export", "r", "--unmasked", "f")
    data = (folder / "f").read_bytes()
    resealed = [
        data[:n] + hashlib.blake2b(data[:n], digest_size=32).digest() for n in range(15, len(data) - 32, 17)
    ]
    for bad in (b"", data[:14], data[:-1], data.replace(b"plan", b"plam"), *resealed):
        app("import", folder.write("bad", bad), "--store", "other", code=BAD_INPUT)
    assert not (folder / "other").exists()
