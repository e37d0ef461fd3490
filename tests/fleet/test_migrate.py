"""Moving a store between a folder and PostgreSQL."""

import json
import signal
import subprocess

import pytest
from harness import BAD_INPUT, FAILED, NEEDS_SOMEONE, finish, plan, script, tool, wait_until


@pytest.fixture(params=["folder", "postgres"])
def new_store(request):
    """Makes the location of a store that does not exist yet."""
    if request.param == "postgres":
        return request.getfixturevalue("database").new_store
    names = (f"store-{n}" for n in range(9))
    return lambda: next(names)


def run(app, name, *actions, options=(), **how):
    return app("run", "plan", "--id", name, "--input", json.dumps(actions), *options, **how)


def move(app, target):
    counts = app.json("migrate", target)
    app.folder.store = target
    return counts


def everything(app):
    runs = app.json("ls")
    lists = {name: app.json(name) for name in ("approvals", "sessions", "schedules", "verify")}
    lists["audit"] = app.json("audit", "said")
    return runs, lists, [app.json("show", run["id"], "--full") for run in runs], app.json("sessions", "s")


def test_a_parked_run_is_approved_and_finished_in_postgres_and_another_back_in_a_folder(
    app, folder, database
):
    for name in ("r", "second"):
        run(
            app,
            name,
            {"once": f"{name}-before"},
            {"ask": name},
            {"once": f"{name}-after"},
            code=NEEDS_SOMEONE,
        )
    for name, target in [("r", database.new_store()), ("second", "back")]:
        move(app, target)
        app("approve", app.json("approvals", name)[0]["id"])
        assert app.json("resume", name)["output"] == [f"{name}-before", name, f"{name}-after"]
        app("verify")
    assert folder.ledger() == ["r-before", "second-before", "r-after", "second-after"]


def test_every_kind_of_state_moves_there_and_back_and_goes_on(app, folder, database):
    model = script({"user": "act", "call": {"name": "t", "arguments": {}}}, {"say": "Fine. " * 200})
    yearly = [{"name": "yearly", "cron": "@yearly"}]
    agent = folder.agent(
        tool("t", effect="destructive"), model=model, schedules=yearly, budget={"tokens": 99999}
    )
    in_queue = ("--queue", "{name: q, limit: 1}")
    for turn in ("gone", "said"):
        app("run", agent, "Hello.", "--session", "s", "--id", turn)
        app("gc", "--older-than", "0s")
    app("run", agent, "act", "--session", "s", "--id", "asks", code=NEEDS_SOMEONE)
    app("run", agent, "Hello.", "--session", "s", "--id", "next-turn", code=NEEDS_SOMEONE)
    run(app, "holder", {"child": [{"signal": "go"}]}, options=in_queue, code=NEEDS_SOMEONE)
    run(app, "in-line", {"step": "in-line"}, options=in_queue, code=NEEDS_SOMEONE)
    run(app, "long", *[{"step": "x"}] * 150)
    run(app, "sleeps", {"sleep": 86_400_000}, options=["--detach"])
    run(app, "mailed", {"signal": "go"}, code=NEEDS_SOMEONE)
    worker = app.start("work", agent)
    wait_until(lambda: app.status("sleeps") == "waiting")
    worker.terminate()
    finish(worker)
    app.kill_in("cut", *plan({"once": "cut"}))
    app("signal", "mailed", "go", '"unread"')
    before = everything(app)

    for target in (database.new_store(), "back", database.new_store()):
        assert move(app, target) | {"damage": []} == before[1]["verify"]
        assert everything(app) == before

    assert app.json("resume", "mailed")["output"] == ["unread"]
    assert app.json("resume", "r", code=NEEDS_SOMEONE)["status"] == "in_doubt"
    app("approve", app.json("approvals", "asks")[0]["id"])
    app("resume", "next-turn")
    assert app.json("sessions", "s")["turns"] == 4
    app("resume", "in-line", code=NEEDS_SOMEONE)
    app("cancel", "holder")
    app("resume", "in-line")
    assert app.status("sleeps") == "waiting"
    run(app, "newest", {"step": "newest"})
    assert app.json("ls")[0]["id"] == "newest"
    app("verify")


def test_the_store_that_was_left_can_be_read_and_not_worked_on(app, folder, new_store):
    move_from = folder.store = new_store()
    app(*plan({"ask": "x"}), code=NEEDS_SOMEONE)
    app("migrate", "new")
    assert app.status() == "waiting"
    for command in [("work",), ("resume",), ("approve", app.request()), ("migrate", "third")]:
        done = app(*command, code=None)
        assert done.returncode in (FAILED, BAD_INPUT)
        assert f"was moved to {folder / 'new'}" in done.stderr
    assert "--force" in app("migrate", "--unseal", code=BAD_INPUT).stderr
    assert "not empty" in app("migrate", move_from, "--store", "new", code=BAD_INPUT).stderr
    app("migrate", "--unseal", "--force")
    app("approve", app.request())


def test_a_refusal_changes_nothing(app, folder, new_store):
    used, empty = new_store(), new_store()
    run(app, "there", options=["--store", used])
    run(app, "here")
    assert "not empty" in app("migrate", used, code=BAD_INPUT).stderr
    assert "not empty" in app("migrate", ".pawl", code=BAD_INPUT).stderr
    for place in (".pawl", empty):
        worker = app.start("work", "--store", place)
        worker.stderr.readline()
        wait_until(lambda place=place: app.json("workers", "--store", place))
        assert "in use by process" in app("migrate", empty, code=BAD_INPUT).stderr
        worker.terminate()
        finish(worker)
    for arguments in [(), ("memory:",), ("x", "--unseal"), ("x", "--force"), ("--unseal",), ("ledger/x://",)]:
        app("migrate", *arguments, code=BAD_INPUT)
    run(app, "still-here")
    run(app, "still-there", options=["--store", used])
    assert move(app, empty)["runs"] == 2


def test_a_damaged_store_is_not_moved(app, folder):
    run(app, "r", {"step": "FRAGILE"})
    data = folder / ".pawl/data.mdb"
    data.write_bytes(data.read_bytes().replace(b"FRAGILE", b"fragile"))
    assert "damaged" in app("migrate", "new", code=FAILED).stderr
    assert not (folder / "new").exists()


def killed_at_sync(app, number, *arguments):
    """False if the command ends before that sync of a folder."""
    inject = [
        "strace",
        "-o",
        "/dev/null",
        "-e",
        "trace=fdatasync",
        "-e",
        f"inject=fdatasync:signal=KILL:when={number}",
    ]
    done = subprocess.run(
        [*inject, app.path, *arguments],
        cwd=app.folder.path,
        capture_output=True,
        env={"ASAN_OPTIONS": "detect_leaks=0"},
    )
    assert done.returncode in (0, -signal.SIGKILL, 128 + signal.SIGKILL), done.stderr
    return done.returncode != 0


def is_writable(app, store):
    done = app("signal", "asks", "poke", "--store", store, code=None)
    assert done.returncode == 0 or "move" in done.stderr or "no " in done.stderr, done.stderr
    return done.returncode == 0


def test_wherever_a_move_is_killed_one_copy_at_most_is_writable_and_it_can_be_finished(app, folder):
    run(app, "asks", {"ask": "x"}, code=NEEDS_SOMEONE)
    app("run", "plan", "--each", folder.write("jobs.jsonl", "[]\n" * 254))
    run(app, "long", *[{"step": "x"}] * 150)  # the first batch ends in the middle of it
    run(app, "last")
    whole, states = app.json("verify"), set()
    for number in range(1, 99):
        source, target = f"from-{number}", f"to-{number}"
        app("backup", source)
        if not killed_at_sync(app, number, "migrate", target, "--store", source):
            break
        state = is_writable(app, source), is_writable(app, target)
        states.add(state)
        if not state[1]:
            app("migrate", target, "--store", source)
        assert app.json("verify", "--store", target) == whole
        assert (is_writable(app, source), is_writable(app, target)) == (False, True)
    assert number > 5
    assert {(True, False), (False, False)} <= states <= {(True, False), (False, False), (False, True)}


def test_a_move_into_postgres_goes_on_after_a_kill_or_is_given_up(app, folder, database):
    run(app, "asks", {"ask": "x"}, code=NEEDS_SOMEONE)
    abandoned, target = database.new_store(), database.new_store()
    assert killed_at_sync(app, 2, "migrate", abandoned)
    assert "being moved" in app("work", code=BAD_INPUT).stderr
    assert "unfinished copy" in app("work", "--store", abandoned, code=BAD_INPUT).stderr
    assert (
        "unfinished copy"
        in app("migrate", "--unseal", "--force", "--store", abandoned, code=BAD_INPUT).stderr
    )
    app("migrate", "--unseal")
    run(app, "later")
    app("migrate", abandoned, code=BAD_INPUT)
    assert killed_at_sync(app, 2, "migrate", target)
    assert move(app, target)["runs"] == 2
    app("approve", app.request())
    app("resume", "asks")
