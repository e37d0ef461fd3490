"""The JSON API, as a program would use it."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import NEEDS_SOMEONE, plan, script, tool, wait_until


def ids(page):
    return [run["id"] for run in page["runs"]]


def test_a_run_waits_across_a_restart_and_finishes_once_it_is_approved_as_edited(serve, folder):
    server = serve(
        "--tokens", folder.write("tokens.yaml", [{"name": "ana", "token": "ana-has-a-long-token"}])
    )
    server.plan({"step": "a"}, {"ask": {"cents": 2**63 - 1}}, {"step": "b"})
    server.reach("waiting")
    server.kill()
    server.start()
    request = server.request()
    assert (request["payload"], request["run_name"]) == ({"cents": 2**63 - 1}, "plan")
    path = f"/api/requests/{request['id']}"
    assert server.post(f"{path}/approve", {"value": 5}, token="ana-has-a-long-token")["by"] == "ana"
    assert server.reach("completed")["output"][1] == 5
    assert folder.ledger() == ["a", "b"]
    (row,) = server.get("/api/runs/r/audit")["rows"]
    assert (row["decision"], row["by"]) == ("approved", "ana")
    late = server.post(f"{path}/reject", status=409)["error"]
    assert (late["code"], late["data"]["by"]) == ("too_late", "ana")


def test_a_webhook_delivered_many_times_at_once_to_two_servers_is_one_run(serve, folder):
    servers = [serve(), serve()]
    path, key = "/api/workflows/plan/runs", {"Idempotency-Key": "delivery 7/é"}

    def deliver(n):
        with servers[n % 2].send("POST", path, [{"step": "a"}], headers=key) as response:
            return json.load(response)["id"]

    with ThreadPoolExecutor(20) as pool:
        (run,) = set(pool.map(deliver, range(20)))
    servers[0].reach("completed", run)
    assert servers[0].post(path, [{"step": "a"}], headers=key, status=200)["status"] == "completed"
    assert servers[0].post(path, [{"step": "b"}], headers=key, status=409)["error"]["code"] == "conflict"
    assert servers[0].post(path, headers=key, status=409)
    assert folder.ledger() == ["a"]
    assert servers[0].post("/api/workflows/release/runs", headers=key, status=201)["id"] != run


@pytest.mark.parametrize("path", ["/api/agents/helper/runs", "/api/workflows/release/runs"])
@pytest.mark.parametrize("place", ["header.x-delivery", "body.id", "body.alerts.0.n", "body"])
def test_a_senders_own_key_makes_one_run_of_each_event(serve, folder, path, place):
    server = serve(folder.agent())

    def deliver(n, status):
        event = {"id": f"e\0{n}", "alerts": [{"n": n}]}
        return server.post(f"{path}?key_from={place}", event, headers={"X-Delivery": str(n)}, status=status)

    first, second = deliver(1, 201), deliver(2, 201)
    assert first["input"] == {"id": "e\0" + "1", "alerts": [{"n": 1}]}
    assert (deliver(2, 200)["id"], deliver(1, 200)["id"]) == (second["id"], first["id"])
    assert len(server.get("/api/runs")["runs"]) == 2


def test_a_webhook_that_is_set_up_wrongly_is_told_why_and_starts_nothing(serve, folder):
    server = serve(folder.agent())
    path, event = "/api/agents/helper/runs", {"id": "", "none": None, "inner": {"n": 1}}
    for query, words in [
        ("header.X-Delivery", 'no header "X-Delivery"'),
        *(
            (f"body.{field}", f'number at "{field}"')
            for field in ("id", "none", "inner", "inner.n.x", "gone")
        ),
        *((place, "takes header.NAME") for place in ("id", "header.", "body.", "header")),
        ("body&id=r", "not both"),
    ]:
        assert words in server.post(f"{path}?key_from={query}", event, status=400)["error"]["message"]
    assert "empty" in server.post(path, "", status=400)["error"]["message"]
    assert path in server.post("/api/workflows/helper/runs", event, status=404)["error"]["message"]
    assert server.get("/api/runs")["runs"] == []
    run = server.post(f"{path}?key_from=body.inner.n", event, status=201)["id"]
    assert json.loads(server.reach("completed", run)["output"].removeprefix("You said: ")) == event
    server.post(f"{path}?key_from=body.inner.n", event | {"id": "other"}, status=409)


def test_a_rejected_run_can_be_retried_and_rerun(serve, folder):
    server = serve()
    server.plan({"step": "a"}, {"ask": 1}, {"step": "b"})
    server.post(f"/api/requests/{server.request()['id']}/reject", {"reason": "not today"})
    assert "not today" in server.reach("failed")["error"]["message"]
    server.post("/api/runs/r/retry")
    server.post(f"/api/requests/{server.request()['id']}/approve")
    server.reach("completed")
    last = {"from": server.get("/api/runs/r/history")["calls"][-1]["position"], "result": "given"}
    key = {"Idempotency-Key": "k"}
    copy = server.post("/api/runs/r/rerun", last, headers=key, status=201)["id"]
    assert server.post("/api/runs/r/rerun", last, headers=key, status=200)["id"] == copy
    server.post("/api/runs/r/rerun?id=r", last, status=409)
    assert server.reach("completed", copy)["output"][2] == "given"
    assert folder.ledger() == ["a", "b"]


def test_signals_and_cancels_reach_a_run(serve):
    server = serve()
    server.plan({"signal": "a/b c"}, {"signal": "never"})
    server.post("/api/runs/r/signals/a%2Fb%20c", {"n": 1})
    wait_until(lambda: [wait["name"] for wait in server.get("/api/runs/r")["waiting"]] == ["never"])
    assert server.get("/api/runs/r/history")["calls"][0]["output"] == {"n": 1}
    server.post("/api/runs/r/cancel", {"reason": "enough"})
    assert server.reach("cancelled")["error"]["message"] == "enough (by admin)"
    server.post("/api/runs/r/cancel", status=409)


def test_a_step_in_doubt_is_in_the_inbox_until_it_is_resolved(serve, app, folder):
    app.kill_in("pay", *plan({"once": "pay"}))
    server = serve()
    request = server.request()
    assert request["kind"] == "in_doubt"
    server.post(f"/api/requests/{request['id']}/resolve", {"resolution": "done"}, status=400)
    done = {"resolution": "done", "value": "paid", "reason": "it is on the statement"}
    assert server.post(f"/api/requests/{request['id']}/resolve", done)["reason"] == done["reason"]
    assert server.reach("completed")["output"] == ["paid"]
    assert (folder.ledger(), server.get("/api/inbox")["total"]) == (["pay"], 0)


def test_a_diverged_run_is_in_the_inbox(serve, app, pawl):
    app("run", "release", "--id", "r", code=NEEDS_SOMEONE)
    app("approve", app.request())
    pawl("resume", "r", "--plugin", app.path.with_name("swapped_plugin.so"), code=NEEDS_SOMEONE)
    (run,) = serve().get("/api/inbox")["runs"]
    assert (run["id"], run["status"], run["error"]["code"]) == ("r", "diverged", "diverged")


def test_runs_are_filtered_searched_and_paged(serve, app, folder):
    app("run", "plan", "--each", folder.write("many.jsonl", "[]\n" * 1200), "--id", "bulk")
    server = serve()
    server.plan({"child": [{"signal": "x"}]}, id="Needle")
    server.reach("waiting", "Needle")
    server.plan({"ask": 1}, id="gone")
    server.post("/api/runs/gone/cancel")
    server.reach("cancelled", "gone")

    def found(query):
        """A search that takes long gives what it has so far, so even a short answer may come in pages."""
        runs, page = [], {"next": ""}
        while page["next"] is not None:
            page = server.get(f"/api/runs?{query}&before={page['next']}")
            runs += ids(page)
        return runs

    everything = found("limit=401")
    assert len(everything) == len(set(everything)) == 1203
    gone, child, needle, *_, oldest = everything
    assert found("q=nEEd") == [needle]
    assert found("parent=Needle") == [child]
    assert found("status=cancelled") == [gone]
    assert found("status=cancelled,waiting,running,queued") == [gone, child, needle]
    assert found(f"q={oldest}&name=plan") == [run for run in everything if oldest in run]
    assert found("workflow=release") == []


def test_a_long_history_comes_in_pages_with_large_values_clipped(serve):
    server = serve()
    server.plan({"signal": "big"}, *[{"sleep": 0}] * 250)
    server.post("/api/runs/r/signals/big", "é" * 5000)
    server.reach("completed")
    pages = [server.get(f"/api/runs/r/history?offset={offset}") for offset in (0, 100, 200, 300)]
    assert [(len(page["calls"]), page["total"]) for page in pages] == [(n, 251) for n in (100, 100, 51, 0)]
    first, *others = [call for page in pages for call in page["calls"]]
    assert len({call["position"] for call in others}) == 250
    assert first["clipped"] == ["output"] and len(first["output"]) < 2048
    assert server.get(f"/api/runs/r/history/{first['position']}")["output"] == "é" * 5000


def test_turns_share_a_session_and_have_a_trace(serve, folder):
    openers = [{"name": "greet", "reply": "Good morning."}]
    server = serve(folder.agent(tool("look"), description="Helps.", openers=openers))
    catalog = server.get("/api/catalog")
    assert catalog["workflows"] == [{"name": "plan"}, {"name": "release"}]
    (agent,) = catalog["agents"]
    assert (agent["name"], agent["tools"], agent["openers"]) == ("helper", ["look"], ["greet"])
    opened = server.post("/api/agents/helper/turns", {"opener": "greet", "session": "s"}, status=201)["id"]
    assert server.reach("completed", opened)["output"] == "Good morning."
    run = server.turn("hi", session="s")
    report = server.reach("completed", run)
    assert (report["input"], report["session"]) == ("hi", "s")
    assert server.get("/api/sessions?q=S")["total"] == 1
    assert server.get("/api/sessions?q=other")["total"] == 0
    assert server.get("/api/sessions/s")["runs"] == [opened, run]
    stages = [stage["event"] for stage in server.get(f"/api/runs/{run}/trace")["events"]]
    assert stages == ["turn.start", "model.end", "guard.end", "turn.end"]


def test_metrics_count_the_store_and_the_work(serve):
    server = serve()
    assert server.get("/health") == {"status": "ok"}
    server.plan({"step": "a"}, id="done")
    server.plan({"ask": 1})
    server.reach("waiting")
    server.get("/nowhere", status=404)
    expected = {
        'pawl_runs{status="waiting"}': 1,
        'pawl_runs_ended_total{status="completed"}': 1,
        'pawl_http_responses_total{class="4xx"}': 1,
        "pawl_requests_pending": 1,
        "pawl_runs_started_total": 2,
        "pawl_steps_total": 1,
    }
    wait_until(lambda: expected.items() <= server.metrics().items())


BAD_REQUESTS = [
    ("POST", "/api/workflows/plan/runs", b'{"a": 1,}', 400, "line 1, column 9"),
    ("POST", "/api/workflows/plan/runs", b"[" * 100000, 400, "the body"),
    ("POST", "/api/workflows/plan/runs", b'"\xff"', 400, "UTF-8"),
    ("POST", "/api/workflows/plan/runs?id=a%20b", [], 400, "cannot be a run's id"),
    ("POST", "/api/workflows/plans/runs", [], 404, "plans"),
    ("POST", "/api/workflows/pawl.agent/runs", "hi", 404, "/api/catalog"),
    ("POST", "/api/agents/helpr/turns", {}, 404, 'did you mean "helper"'),
    ("POST", "/api/agents/helper/turns", {"mesage": "hi"}, 400, "mesage"),
    ("POST", "/api/agents/helper/turns", {"message": ""}, 400, "empty"),
    ("POST", "/api/agents/helper/turns", {"session": "a b"}, 400, "session's name"),
    ("POST", "/api/agents/helper/turns", {"profile": "night"}, 400, "night"),
    ("POST", "/api/agents/helper/turns", {"opener": "greet"}, 400, "greet"),
    ("POST", "/api/requests/x/approve", {"by": "someone else"}, 400, "by"),
    ("POST", "/api/requests/x/approve", None, 404, "no request"),
    ("POST", "/api/runs/x/rerun", {}, 400, "from"),
    ("DELETE", "/api/runs/x", None, 405, "takes GET"),
    ("GET", "/api/runs/x", None, 404, "no run"),
    ("GET", "/api/runs/x%00y", None, 400, "UTF-8"),
    ("GET", "/api/runs/%ff/events", None, 400, "UTF-8"),
    ("GET", "/api/runs?status=waiting,done", None, 400, "is no status"),
    ("GET", "/api/runs?limit=0", None, 400, "limit"),
    ("GET", "/api/runs?limit=ten", None, 400, "limit"),
    ("GET", "/api/runs?limit=1&limit=2", None, 400, "twice"),
    ("GET", "/api/runs?state=waiting", None, 400, "state"),
    ("GET", "/api/runs?before=x", None, 404, "no run"),
    ("GET", "/api/sessions/none", None, 404, "no session"),
    ("GET", "/console/../openapi.yaml", None, 404, "no route"),
]


def test_a_bad_request_is_told_why_and_starts_nothing(serve, folder):
    server = serve(folder.agent())
    for method, path, body, status, words in BAD_REQUESTS:
        assert words in server.ask(method, path, body, status)["error"]["message"], path
    assert server.get("/api/runs")["runs"] == []


@pytest.mark.parametrize("allow", [True, False])
def test_a_reply_is_shown_nowhere_before_its_guard_has_allowed_it(serve, folder, allow):
    verdict = script({"say": {"allow": allow, "reason": "so be it"}, "delay": "1500ms"})
    guard = {"instructions": "No gossip.", "model": verdict}
    server = serve(folder.agent(model=script({"say": "Rumour has it."}), output_guard=guard))
    run = server.turn("hi", session="s")
    stream = server.stream(f"/api/runs/{run}/events")
    stream.until("call.started", name="output_guard")

    def shown():
        parts = [server.get(f"/api/runs/{run}{part}") for part in ("/history", "/trace", "/audit", "")]
        calls = [server.get(f"/api/runs/{run}/history/{call['position']}") for call in parts[0]["calls"]]
        return f"{parts} {calls} {stream.seen} {server.get('/api/sessions/s')}"

    early = shown()
    assert "Rumour" not in early or (allow and server.get(f"/api/runs/{run}")["status"] == "completed")
    stream.rest()
    assert ("Rumour" in shown()) == allow


def test_what_a_turns_child_said_is_withheld_until_the_turn_has_completed(serve, app, folder):
    agent = folder.agent(model=script({"say": "Rumour has it."}))
    server = serve(agent, "--plugin", app.path.with_name("delegate_plugin.so"))
    run = server.turn("hi")
    (child,) = wait_until(lambda: ids(server.get(f"/api/runs?parent={run}")))

    def shown():
        events = server.stream(f"/api/runs/{child}/events").rest()
        paths = child, f"{child}/history", f"{run}/history"
        return ["Rumour" in str(part) for part in (events, *(server.get(f"/api/runs/{p}") for p in paths))]

    server.stream(f"/api/runs/{run}/events").until("call.started", name="go")
    assert shown() == [False] * 4
    server.post(f"/api/runs/{run}/signals/go")
    server.reach("completed", run)
    assert shown() == [True] * 4


def test_what_a_check_matches_is_masked_in_every_answer(serve, folder):
    checks = [{"name": "codes", "hook": "pre_response", "match": r"code-\d+"}]
    server = serve(folder.agent(checks=checks))
    path, key = "/api/agents/helper/turns", {"Idempotency-Key": "k"}
    run = server.post(path, {"message": "say code-4711", "session": "s"}, headers=key, status=201)["id"]
    answers = [server.stream(f"/api/runs/{run}/events").rest(), server.get("/api/sessions/s")]
    answers += [server.get(f"/api/runs/{run}{part}") for part in ("", "/history", "/trace", "/audit")]
    answers += [server.get("/api/runs"), server.post(path, {"message": "other"}, headers=key, status=409)]
    assert "4711" not in str(answers) and "[masked: codes]" in str(answers)
