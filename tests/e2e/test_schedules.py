"""Schedules and queues, from agent files and the command line."""

import signal

import pytest
from harness import BAD_INPUT, NEEDS_SOMEONE, finish, script, tool, wait_until

HELLO = [{"name": "hello", "reply": "Good morning."}]


def stop(worker):
    worker.send_signal(signal.SIGTERM)
    finish(worker)


def completed(pawl):
    return [run["id"] for run in pawl.json("ls", "--status", "completed")]


@pytest.mark.parametrize("command", [["work"], ["serve", "--listen", "127.0.0.1:0"]])
def test_a_worker_starts_the_turns_and_openers_of_its_agents(pawl, folder, command):
    schedules = [
        {"name": "ping", "every": "1s", "message": "Ping", "session": "pings"},
        {"name": "greet", "every": "1s", "opener": "hello"},
        {"name": "yearly", "cron": "@yearly", "zone": "Europe/Paris"},
    ]
    worker = pawl.start(*command, folder.agent(schedules=schedules, openers=HELLO))
    worker.stderr.readline()
    wait_until(lambda: {run.split("@")[0] for run in completed(pawl)} >= {"helper.ping", "helper.greet"})
    stop(worker)
    outputs = {run.split("@")[0]: pawl.json("show", run)["output"] for run in completed(pawl)}
    assert outputs == {"helper.ping": "You said: Ping", "helper.greet": "Good morning."}
    listed = pawl.json("schedules")
    assert [schedule["name"] for schedule in listed] == ["helper.greet", "helper.ping", "helper.yearly"]
    assert listed[2]["next"] % 86_400_000 == 23 * 3_600_000
    assert 'helper.yearly runs helper at "@yearly" in Europe/Paris' in pawl("schedules").stdout


def test_a_schedule_stays_until_it_leaves_its_file_or_is_removed(pawl, folder):
    def names_after_work(*files):
        worker = pawl.start("work", *files)
        worker.stderr.readline()
        stop(worker)
        return [schedule["name"] for schedule in pawl.json("schedules")]

    a, b = ({"name": name, "cron": "@yearly"} for name in "ab")
    assert names_after_work(folder.agent(schedules=[a, b])) == ["helper.a", "helper.b"]
    assert names_after_work() == ["helper.a", "helper.b"]
    assert names_after_work(folder.agent(schedules=[b])) == ["helper.b"]
    (other,) = set(names_after_work(folder.agent(name="Büro Hilfe", schedules=[b]))) - {"helper.b"}
    pawl("unschedule", other)
    assert "no schedule" in pawl("unschedule", other, code=BAD_INPUT).stderr
    assert names_after_work(folder.agent()) == []


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("cron: 0 25 * * *", ':6: cron: "25" is no hour'),
        ("cron: '@daily'\n    zone: Paris", ':7: zone: there is no time zone "Paris"'),
        ("every: 15", ':6: "every" must be a time with its unit'),
        ("message: Hi", ":5: a schedule needs either"),
        ("every: 1h\n    catch_up: all", ":7: to catch up with all times"),
        ("every: 1h\n    opener: helo", "helo"),
        ("every: 1h\n    opener: hello\n    message: Hi", ':8: "message" is only for'),
    ],
)
def test_a_bad_schedule_is_named_with_its_line_and_changes_nothing(pawl, folder, keys, said):
    text = "name: a\nmodel: {provider: script, rules: [{say: hi}]}\nopeners: [{name: hello, reply: hi}]\n"
    folder.write("a.yaml", f"{text}schedules:\n  - name: s\n    {keys}\n")
    for command in ("check", "work"):
        message = pawl(command, "a.yaml", code=BAD_INPUT).stderr
        assert message.startswith("pawl: a.yaml:")
        assert said in message
    assert not (folder / ".pawl").exists()


def test_the_limit_of_a_queue_holds_across_two_workers_and_a_kill(pawl, folder):
    def waiting():
        return [run for run in pawl.json("ls") if [entry["kind"] for entry in run["waiting"]] == ["queue"]]

    agent = folder.agent(tool("job", idempotent=True), queue={"name": "q", "limit": 2})
    folder.write("lines.jsonl", "".join(f'"line {n}"\n' for n in range(8)))
    folder.hold("job")
    first, second = pawl.start("work", "--quiet"), pawl.start("work", "--quiet")
    pawl("run", agent, "--each", "lines.jsonl", "--detach")
    wait_until(lambda: len(waiting()) == 6 and len(folder.entries()) == 2)
    assert "Waiting for a place in the queue q (2 at once)" in pawl("ls").stdout
    first.kill()
    second.kill()
    workers = [pawl.start("work", "--quiet") for _ in range(2)]
    wait_until(lambda: len(folder.entries()) == 4)
    assert (len(waiting()), len(set(folder.entries()))) == (6, 2)
    folder.release("job")
    wait_until(lambda: len(completed(pawl)) == 8)
    for worker in workers:
        stop(worker)


def test_a_batch_goes_through_a_queue_and_stops_when_its_holders_need_someone(pawl, folder):
    folder.write("lines.jsonl", "".join(f'"line {n}"\n' for n in range(5)))
    batch = ("--each", "lines.jsonl", "--queue", "{name: q, limit: 1}")
    assert "5 completed" in pawl("run", folder.agent(), *batch).stderr
    gated = folder.agent(tool("job", effect="destructive"))
    results = pawl.json("run", gated, *batch, "--id", "gated", code=NEEDS_SOMEONE)
    assert [result["waiting"][0]["kind"] for result in results] == ["approval"] + ["queue"] * 4


def test_a_served_schedule_waits_in_its_queue_notifies_and_is_listed_and_removed_by_route(serve, folder):
    model = script({"user": "Wipe", "call": {"name": "wipe"}}, {"say": "Done."})
    agent = folder.agent(
        tool("wipe", effect="destructive"),
        model=model,
        schedules=[
            {"name": "often", "every": "1s", "message": "Wipe"},
            {"name": "yearly", "cron": "@yearly"},
        ],
        queue={"name": "one", "limit": 1},
        notify=[{"command": ["sh", "-c", "cat >> heard"], "events": ["completed"]}],
    )
    server = serve(agent)
    request = server.request()
    listed = server.get("/api/schedules?limit=1")
    assert (listed["total"], [one["last_run"] for one in listed["schedules"]]) == (2, [request["run"]])
    behind = server.turn("Hello")
    assert server.reach("waiting", behind)["waiting"][0]["kind"] == "queue"
    assert server.post("/api/schedules/helper.often/unschedule") == {"name": "helper.often"}
    assert server.post("/api/schedules/helper.often/unschedule", status=404)["error"]["code"] == "not_found"
    assert [one["name"] for one in server.get("/api/schedules")["schedules"]] == ["helper.yearly"]
    server.post(f"/api/requests/{request['id']}/approve")
    heard = folder / "heard"
    wait_until(lambda: heard.exists() and request["run"] in heard.read_text() and behind in heard.read_text())
