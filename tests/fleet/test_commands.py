"""Every command and the main routes on PostgreSQL, with the password on the command line and nowhere else."""

import json
import re
from pathlib import Path

import pytest
from cluster import PASSWORD
from harness import BAD_INPUT, BUILD, FAILED, NEEDS_SOMEONE, Program, finish, plan, tool, wait_until
from served import Server


class Watched(Program):
    """Gives each command the store, and remembers which there were."""

    def __init__(self, folder, url):
        super().__init__(BUILD / "tests/e2e/app", folder)
        self.url, self.used = url, set()

    def start(self, *arguments, **how):
        self.used.add(arguments[0])
        return super().start(*arguments, *([] if "--store" in arguments else ["--store", self.url]), **how)

    def __call__(self, *arguments, **how):
        done = super().__call__(*arguments, **how)
        assert PASSWORD not in done.stdout + done.stderr
        return done


@pytest.fixture
def app(folder, database):
    return Watched(folder, database.new_store(lease_ms=1500))


def titles(process):
    """Its own, and its children's."""
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [Path(f"/proc/{pid}/cmdline").read_text() for pid in [process.pid, *children]]


def steer(app, folder):
    said = app(*plan({"ask": "a"}, {"ask": "b"}), code=NEEDS_SOMEONE).stderr
    app.follow(said, "approve", env={"PGPASSWORD": PASSWORD})
    app("resume", "r", code=NEEDS_SOMEONE)
    app("reject", app.request())
    app("resume", code=FAILED)
    app("rerun", "r", "--from", "2", "--result", '"given"', "--id", "again")
    app("retry", "r", code=NEEDS_SOMEONE)
    app("cancel", "r")
    app.kill_in("pay", "run", "plan", "--id", "doubt", "--input", '[{"once": "pay"}, {"signal": "go"}]')
    app("resume", "doubt", code=NEEDS_SOMEONE)
    app("resolve", "doubt", "--done", '"paid"')
    app("signal", "doubt", "go", "7")
    assert app.json("resume", "doubt")["output"] == ["paid", 7]
    assert [run["status"] for run in app.json("ls")] == ["completed", "completed", "cancelled"]
    assert "paid" in app("show", "doubt", "--full").stdout
    assert folder.ledger() == ["pay"]
    app("replay", "--all")


def talk(app, folder):
    agent = folder.agent(schedules=[{"name": "yearly", "cron": "@yearly"}])
    app("check", agent), app("handlers", agent)
    app("run", agent, "One.", "--session", "s", "--id", "turn")
    assert "You said: Two." in app("chat", agent, "--session", "s", stdin="Two.\n").stdout
    assert app.json("sessions")[0]["turns"] == 2
    assert app.json("trace", "turn") and app.json("audit", "turn")
    app("audit-keygen", "key")
    app("audit-verify", "-", "--key", "key.pub", stdin=app("audit-export", "turn", "--key", "key").stdout)
    worker = app.start("work", agent)
    wait_until(lambda: app.json("schedules") and app.json("workers"))
    assert [PASSWORD in title for title in titles(worker)] == [False, False]
    worker.terminate()
    assert PASSWORD not in finish(worker).stderr
    app("unschedule", "helper.yearly")


def keep_up(app):
    app("export", "doubt", "--unmasked", "doubt.run")
    assert app.json("forget", "s")["runs"] == 2
    assert app.json("gc", "--older-than", "0s")["runs"] == 3
    app("import", "doubt.run")
    assert "1 run" in app("verify").stdout
    assert "not damaged" in app("discard", "doubt", code=FAILED).stderr
    assert "pg_dump" in app("backup", "copy", code=FAILED).stderr
    assert "VACUUM" in app("compact", code=BAD_INPUT).stderr
    assert "Moved 1 run" in app("migrate", "moved").stdout
    assert "`migrate`" in app("restore", "moved", code=BAD_INPUT).stderr


def test_every_command(app, folder):
    steer(app, folder)
    talk(app, folder)
    keep_up(app)
    app("version")
    listed = re.findall(r"^  ([a-z][a-z-]+) ", app("help").stdout, re.MULTILINE)
    assert set(listed) - app.used == {"serve"}


def test_the_main_routes(app, folder):
    if "has no server" in app("serve", "--listen", "nowhere", code=BAD_INPUT).stderr:
        pytest.skip("this build has no server")
    server = Server(app, folder.agent(tool("t", effect="destructive")))
    changes = server.stream("/api/changes")
    turn = server.turn("Go.", session="s")
    events = server.stream(f"/api/runs/{turn}/events")
    server.post(f"/api/requests/{server.request()['id']}/approve")
    assert events.until("run.ended").data["status"] == "completed"
    app(*plan({"signal": "go"}, {"signal": "never"}), "--detach")
    assert any("r" in json.dumps(event.data).split('"') for event in changes)
    server.post("/api/runs/r/signals/go", 1)
    server.post("/api/runs/r/cancel")
    server.reach("cancelled")
    parts = ["", "/history", "/audit", "/trace"]
    paths = ["catalog", "me", "runs", "inbox", "sessions", "sessions/s", "schedules"]
    for path in ["/", "/health", "/metrics", "/v1/models"] + [
        f"/api/{path}" for path in paths + [f"runs/{turn}{part}" for part in parts]
    ]:
        with server.send("GET", path) as response:
            assert (response.status, PASSWORD.encode() in response.read()) == (200, False), path
    changes.close(), events.close()
    said = server.stop().stderr
    assert PASSWORD not in said
    assert "starts again" not in said


def test_no_mistake_shows_the_password(app, database):
    place = f"{database.host}:{database.port}"
    mistyped = [
        f"postgres:/pawl:{PASSWORD}@{place}/pawl",
        f"postgresql:pawl:{PASSWORD}@{place}",
        f"host={database.host} port={database.port} user=pawl password={PASSWORD}",
        f"port={database.port} host={database.host} dbname=pawl",
    ]
    for url in [
        f"postgres://pawl:{PASSWORD}@{place}/missing",
        f"postgres://nobody:{PASSWORD}@{place}/pawl",
        f"postgres://pawl:{PASSWORD}%zz@{place}/pawl",
        f"postgres://pawl:x@{PASSWORD}@/pawl?host={database.folder}&port={database.port}&oops=1",
        f"postgres://pawl:{PASSWORD}@[{place}/pawl",
        f"postgres://pawl@{place}/pawl?password={PASSWORD}&lease_ms=soon",
        f"postgres://pawl:{PASSWORD}@{place}/pawl?schema=unmade",
        f"postgre://pawl:{PASSWORD}@{place}/pawl",
        *mistyped,
    ]:
        for command in ("ls", "verify"):
            assert len(app(command, "--store", url, code=BAD_INPUT).stderr.splitlines()) == 1
    app(*plan())
    for location in mistyped:  # none may become a folder
        assert "postgres://" in app(*plan(), "--store", location, code=BAD_INPUT).stderr
        assert "postgres://" in app("migrate", location, code=BAD_INPUT).stderr
    for words in [
        (app.url,),
        ("ls", app.url),
        ("show", app.url),
        (f"--stor={app.url}",),
        ("migrate", app.url),
    ]:
        app(*words, code=BAD_INPUT)
