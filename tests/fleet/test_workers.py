"""Workers that share a database: leases, handovers, outages, and what must hold between them."""

import os
import signal
import socket
from collections import Counter
from pathlib import Path

import pytest
from cluster import PASSWORD
from crew import Crew, Worker
from harness import BAD_INPUT, PATIENCE, finish, tool, wait_until
from loopback import Exchange, Loopback
from served import Server

SHORT_LEASE_MS = 1200
ENDLESS_LEASE_MS = 600_000  # whatever a test sees with it did not wait for a lease


@pytest.fixture
def crew(folder, database):
    folder.store = database.new_store(lease_ms=ENDLESS_LEASE_MS)
    return Crew(folder)


@pytest.fixture
def hasty(folder, database):
    folder.store = database.new_store(lease_ms=SHORT_LEASE_MS, patience_ms=500)
    return Crew(folder)


@pytest.fixture(params=["folder", "postgres"])
def anywhere(request, folder):
    return Crew(folder) if request.param == "folder" else request.getfixturevalue("crew")


def test_workers_shows_who_holds_what(anywhere, folder):
    a, b = anywhere.work(role="a"), anywhere.work(role="b")
    folder.hold("all")
    for workflow, name in [("step-a", "one"), ("step-b", "two"), ("step-b", "three")]:
        anywhere.queue(workflow, name)
        anywhere.await_note("begin", name)
    assert anywhere.holdings() == {a.pid: ["one"], b.pid: ["two", "three"]}
    for worker in anywhere.json("workers"):
        assert worker["host"] == socket.gethostname()
        assert 0 <= worker["seen"] - worker["since"] < 600_000
    row = anywhere("workers").stdout.splitlines()[2].split()
    assert (row[1], row[-3:]) == (str(b.pid), ["2:", "two", "three"])
    folder.release("all")
    a.stop()
    b.stop()
    assert "No worker" in anywhere("workers").stderr


def test_a_worker_takes_only_the_workflows_that_it_has(crew):
    a = crew.work(role="a")
    crew.queue("step-b", "older")
    crew.queue("step-a", "newer")
    crew.reach("completed", "newer")
    assert crew.status("older") == "queued"
    b = crew.work(role="b")
    crew.reach("completed", "older")
    assert crew.noted("begin") == [("newer", a.pid), ("older", b.pid)]


def test_a_step_that_is_longer_than_the_lease_is_not_taken_over(folder, database):
    lease_ms = 2000
    folder.store = database.new_store(lease_ms=lease_ms)
    crew = Crew(folder)
    crew.work(), crew.work()
    folder.hold("long")
    crew.queue("once", "long")
    pid = crew.await_note("begin", "long")

    def seen():
        return next(worker["seen"] for worker in crew.json("workers") if worker["pid"] == pid)

    start = seen()
    wait_until(lambda: seen() > start + 2 * lease_ms, pause=0.5)
    folder.release("long")
    crew.reach("completed", "long")
    assert crew.noted("begin") == crew.noted("end") == [("long", pid)]


def test_sigterm_hands_runs_over_without_waiting_for_the_lease_or_for_other_runs(crew, folder):
    first = crew.work()
    for name in ("quick", "slow"):
        folder.hold(name)
        crew.queue("two-steps", name)
        crew.await_note("begin", name)
    second = crew.work()
    first.ask_to_stop()
    wait_until(lambda: "Stopped" in first.said())
    folder.release("quick")
    assert crew.await_note("end", "after-quick") == second.pid
    assert crew.holdings()[first.pid] == ["slow"]
    folder.release("slow")
    first.await_exit()
    assert list(crew.holdings()) == [second.pid]
    crew.reach("completed", "quick", "slow")
    assert crew.noted("stopped") == []


def test_a_killed_workers_step_runs_again_and_its_once_step_does_not(hasty, folder):
    first = hasty.work()
    folder.hold(first.pid)
    for workflow in ("step", "once"):
        hasty.queue(workflow, workflow)
        hasty.await_note("begin", workflow)
    first.kill()
    wait_until(lambda: "for another to take over: 2 runs" in hasty("workers").stderr, pause=0.2)
    second = hasty.work()
    hasty.reach("completed", "step")
    hasty.reach("in_doubt", "once")
    assert hasty.noted("end") == [("step", second.pid)]
    assert [pid for name, pid in hasty.noted("begin") if name == "once"] == [first.pid]


def test_leases_that_are_lost_again_and_again_do_not_quarantine_a_run(hasty, folder):
    workers = {worker.pid: worker for worker in (hasty.work(), hasty.work())}
    folder.hold("r")
    hasty.queue("step", "r")
    for loss in range(1, 5):
        frozen = workers[hasty.await_note("begin", "r", loss)]
        frozen.freeze()
        hasty.await_note("begin", "r", loss + 1)
        frozen.thaw()
        hasty.await_note("stopped", "r", loss)
        wait_until(lambda: len(hasty.holdings()) == 2, pause=0.1)
    folder.release("r")
    hasty.reach("completed", "r")
    for worker in workers.values():
        assert "lost its lease" in worker.said()
        worker.stop()


def test_an_outage_stops_steps_tools_and_model_calls_and_fails_nothing(hasty, folder, pawl, database):
    answer = '{"choices": [{"message": {"role": "assistant", "content": "Hi."}, "finish_reason": "stop"}]}'
    with Loopback(Exchange.stall, answer) as model:
        server = Server(hasty)
        folder.hold("step"), folder.hold("slow")
        hasty.queue("step", "step")
        pawl("run", folder.agent(tool("slow", effect="read")), "Go.", "--id", "tool", "--detach")
        remote = {"provider": "openai", "name": "any", "base_url": model.url}
        pawl(
            "run",
            folder.write("remote.yaml", {"name": "remote", "model": remote}),
            "Go.",
            "--id",
            "model",
            "--detach",
        )
        hasty.await_note("begin", "step")
        folder.await_entry("slow")
        wait_until(lambda: model.seen)
        waiter = hasty.start("resume", "step")
        wait_until(lambda: waiter.pid in hasty.holdings(), pause=0.1)
        tool_process = Path("/proc", (folder / "pid-slow").read_text().strip())
        events = server.stream("/api/runs/model/events")

        database.stop()
        try:
            hasty.await_note("stopped", "step")
            wait_until(lambda: model.seen[0].hung_up and not tool_process.exists())
            server.get("/api/runs", status=503)
            folder.release("step"), folder.release("slow")
        finally:
            database.start()
        assert finish(waiter).stdout == "done\n"
        assert [event.data["output"] for event in events.rest() if event.type == "run.ended"] == ["Hi."]
        hasty.reach("completed", "step", "model", "tool")
        assert len(server.get("/api/runs")["runs"]) == 3
        said = server.stop().stderr
    assert "lost its lease" in said
    assert "starts again" not in said


def test_a_restart_within_the_lease_disturbs_no_step(crew, folder, database):
    worker = crew.work()
    folder.hold("r")
    crew.queue("two-steps", "r", "--budget", "{time: 1h}")  # so that it reads the store between its steps
    crew.await_note("begin", "r")
    database.stop()
    try:
        folder.release("r")
        crew.await_note("end", "r")
    finally:
        database.start()
    crew.reach("completed", "r")
    assert crew.noted("begin") == crew.noted("end") == [("r", worker.pid), ("after-r", worker.pid)]
    worker.stop()


def test_workers_that_start_or_start_again_in_an_outage_wait_for_its_end(hasty, folder, database):
    def start(*command):
        log = folder / f"log-{len(folder.processes)}"
        with log.open("w") as file:
            process = hasty.start(*command, env={"ROLE": "b"}, stdout=file, stderr=file)
        wait_until(lambda: "Waiting for the store" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        assert PASSWORD not in log.read_text()
        return process

    commands = [("work",)]
    if "has no server" not in hasty("serve", "--listen", "nowhere", code=BAD_INPUT).stderr:
        commands.append(("serve", "--listen", "127.0.0.1:0"))
    crashed = hasty.work(role="a")
    database.stop()
    try:
        os.kill(crashed.pid, signal.SIGKILL)
        wait_until(lambda: "Waiting for the store" in crashed.said() or crashed.process.poll() is not None)
        for command in commands:
            impatient = start(*command)
            impatient.terminate()
            assert impatient.wait(PATIENCE) == 0
        start(*commands[-1])
        hasty("ls", code=BAD_INPUT)
    finally:
        database.start()
    hasty.queue("step-a", "one"), hasty.queue("step-b", "two")
    hasty.reach("completed", "one", "two")


def test_a_worker_does_not_wait_for_a_server_that_refuses_it(folder, database):
    url = database.url()
    for wrong, said in [
        (url.replace(PASSWORD, "wrong"), "password authentication failed"),
        (url.replace(f":{PASSWORD}", ""), "no password"),
        (url + "_missing", "does not exist"),
        (url + "?sslmode=sometimes", "sslmode"),
    ]:
        assert said in Crew(folder)("work", "--store", wrong, code=BAD_INPUT).stderr


def test_a_worker_piles_up_no_sessions_while_the_standby_is_missing(hasty, database):
    def waiting():
        return set(database.sql("SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'").split())

    def name_standby(name):
        database.sql(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        database.restart(clean=True)

    hasty.queue("step", "r")
    name_standby("missing")
    try:
        hasty.work()
        first = wait_until(waiting, pause=0.1)
        later = wait_until(lambda: (now := waiting()) - first and now, pause=0.1)
        wait_until(lambda: not first & waiting() or len(waiting()) > len(later), pause=0.1)
        assert not first & waiting()
    finally:
        name_standby("")
    hasty.reach("completed", "r")


def test_a_cancel_reaches_the_worker_that_holds_the_run(crew, folder):
    crew.work()
    folder.hold("r")
    crew.queue("step", "r")
    crew.await_note("begin", "r")
    crew("cancel", "r")
    crew.await_note("stopped", "r")
    crew.reach("cancelled", "r")


@pytest.mark.parametrize(
    ("kind", "options", "limit"), [("session", [], 1), ("step", ["--queue", "{name: q, limit: 2}"], 2)]
)
def test_a_session_and_a_queue_keep_their_order_and_limit_across_workers(crew, folder, kind, options, limit):
    pids = {role: crew.work(role=role).pid for role in "ab"}
    names = [f"{role}{i}" for i, role in enumerate("ababba")]
    for i, name in enumerate(names):
        folder.hold(name)
        crew.queue(f"{kind}-{name[0]}", name, *options)
        crew.await_note("begin", name) if i < limit else crew.reach("waiting", name)
    for i, name in enumerate(names):
        wait_until(lambda i=i: len(crew.noted("begin")) >= min(i + limit, len(names)))
        assert crew.noted("begin") == [(begun, pids[begun[0]]) for begun in names[: i + limit]]
        folder.release(name)
    crew.reach("completed", *names)


def test_a_budget_is_shared_by_children_on_different_workers(crew, folder):
    first = crew.work()
    crew("run", "spenders", "--id", "top", "--input", "[1, 2, 3]", "--budget", "{tokens: 250}", "--detach")

    def children():
        ids = [run["id"] for run in crew.json("ls", "--status", "waiting") if run["id"] != "top"]
        return len(ids) == 3 and ids

    one, two, three = wait_until(children, pause=0.1)
    folder.hold("one")
    crew("signal", one, "go", '"one"')
    crew.await_note("begin", "one")
    first.ask_to_stop()  # it keeps that child, and takes no other
    wait_until(lambda: "Stopped" in first.said())
    second = crew.work()
    crew("signal", two, "go", '"two"')
    crew.await_note("end", "two")
    crew("signal", three, "go", '"three"')
    (request,) = wait_until(lambda: crew.json("approvals"), pause=0.1)
    assert (request["name"], request["payload"]["spent"]) == ("budget", 300)
    assert crew.noted("begin") == [("one", first.pid), ("two", second.pid)]
    folder.release("one")
    crew("approve", request["id"])
    crew.reach("completed", "top")


def test_each_time_of_a_schedule_is_run_once_by_three_workers(crew, pawl, folder):
    agent = folder.agent(tool("tick"), schedules=[{"name": "often", "every": "1s", "message": "Go."}])
    workers = [Worker(pawl, agent) for _ in range(3)]
    wait_until(lambda: len(folder.ledger()) >= 3)
    pawl("unschedule", "helper.often")
    wait_until(lambda: all(run["status"] == "completed" for run in pawl.json("ls")), pause=0.1)
    for worker in workers:
        worker.stop()
    keys = Counter(key for _, key in folder.entries())
    assert (len(keys), max(keys.values())) == (len(pawl.json("ls")), 1)
