"""Event streams: of one run, and of the whole store."""

import itertools
import json
import socket
import threading

from harness import NEEDS_SOMEONE, PATIENCE, plan, script, tool
from replies import Reply
from served import TOKEN, text_of
from strict import StrictServer

STORY = " ".join(f"wörd{number}" for number in range(60))


def model(server):
    return {"provider": "openai", "name": "m", "base_url": server.url, "price": {"input": 1, "output": 1}}


def between_resets(events):
    """The texts of the deltas, in one list for each stretch."""
    stretches = itertools.groupby(events, lambda event: event.type == "reset")
    return [[event.data["text"] for event in some if event.type == "delta"] for _, some in stretches]


def journaled(events):
    return [event.data for event in events if "sequence" in event.data]


def after(gate, reply):
    """A reply that waits until the test is listening."""
    return lambda _: gate.wait(PATIENCE) and reply


def test_b3_a_stream_dropped_at_every_event_and_across_a_restart_has_no_gap_and_the_same_text(serve, folder):
    events, restarted = [], False

    def pace():
        """Slow until the client has had some pieces, so that it cannot miss them all in a stall."""
        text = text_of(list(events))
        pieces = itertools.takewhile(lambda event: event.type != "reset", list(events)[::-1])
        return 0.02 if text.startswith("wörd0") and sum(e.type == "delta" for e in pieces) > 3 else 0.5

    replies = [
        Reply("Let me look.", calls=[("look", {})], gap=0.02),
        Reply(f"A false start, {STORY}", gap=0.02, fault="hang", before="rd50"),
        Reply(STORY, gap=pace),
    ]
    with StrictServer(*replies) as provider:
        server = serve(folder.agent(tool("look"), model=model(provider)))
        path = f"/api/runs/{server.turn('Tell a story.')}/events"
        while not events or events[-1].type != "run.ended":
            stream = server.stream(path, events[-1].id if events else None)
            events.append(next(iter(stream)))
            stream.close()
            if not restarted and "false start, wörd0 wörd1" in text_of(events):
                server.kill()
                server.start()
                restarted = True
    unbroken = server.stream(path).rest()
    assert restarted and journaled(events) == journaled(unbroken)
    assert text_of(events) == text_of(unbroken) == events[-1].data["output"] == STORY
    # It went on, piece by piece. A client that then falls behind may get the whole text anew.
    assert any(len(pieces) > 3 and "".join(pieces).startswith("wörd0") for pieces in between_resets(events))
    assert server.send("GET", path, headers={"Last-Event-ID": events[-1].id}).status == 204
    for at, event in enumerate(unbroken[:-1]):
        assert server.stream(path, event.id).rest() == unbroken[at + 1 :]


def test_b4_a_model_that_dies_in_mid_reply_gives_a_reset_and_no_doubled_text(serve, folder):
    gate = threading.Event()
    replies = [
        after(gate, Reply("First this.", calls=[("look", {})])),
        Reply(STORY, fault="cut", before="rd50"),
    ]
    with StrictServer(*replies, Reply(STORY)) as provider:
        server = serve(folder.agent(tool("look"), model=model(provider)))
        stream = server.stream(f"/api/runs/{server.turn('hi')}/events")
        stream.until("status")
        gate.set()
        events = stream.rest()
    resets = [(at, event.data["reason"]) for at, event in enumerate(events) if event.type == "reset"]
    assert [reason for _, reason in resets] == ["next", "void"]
    assert text_of(events[: resets[0][0]]) == "First this."
    assert STORY.startswith(text_of(events[: resets[1][0]]))
    assert text_of(events) == STORY
    assert {event.data.get("attempt") for event in events if event.type == "delta"} >= {1, 2}


def test_text_that_a_check_matches_never_leaves_and_the_refusal_replaces_the_rest(serve, folder):
    gate, checks = threading.Event(), [{"name": "codes", "hook": "pre_response", "match": r"code \d+"}]
    with StrictServer(after(gate, Reply(f"{STORY} code 4711x and more", gap=0.01))) as provider:
        server = serve(folder.agent(model=model(provider), checks=checks, refusal="No."))
        stream = server.stream(f"/api/runs/{server.turn('hi')}/events")
        stream.until("status")
        gate.set()
        events = stream.rest()
    sent = text_of(event for event in events if event.type == "delta")
    assert sent.startswith("wörd0 wörd1") and "4711x" not in sent + str(events)
    assert text_of(events) == "No."


def test_a_run_that_another_process_drives_is_followed_to_its_end(serve, app, folder):
    folder.hold("a")
    app.start(*plan({"step": "a"}, {"ask": 7}, {"signal": "go"}))
    folder.await_entry("a")
    server = serve()
    stream = server.stream("/api/runs/r/events")
    assert stream.until("status").data["driven"]
    folder.release("a")
    (wait,) = stream.until("status", status="waiting").data["waiting"]
    app("approve", wait["id"], "--by", "ana")
    app("signal", "r", "go", "1")
    events = journaled(stream.rest())
    assert [event["sequence"] for event in events] == sorted({event["sequence"] for event in events})
    calls = server.get("/api/runs/r/history")["calls"]
    for kind in ("call.started", "call.ended"):
        assert [e["position"] for e in events if e["event"] == kind] == [call["position"] for call in calls]
    (decided,) = (event for event in events if event["event"] == "request.decided")
    assert (decided["request"], decided["by"]) == (wait["id"], "ana")
    assert (events[0]["event"], events[-1]["output"][1:]) == ("run.started", [7, 1])


def test_replies_of_models_that_overlap_are_not_jumbled(serve, folder):
    with StrictServer(*[Reply(STORY, gap=0.005)] * 3) as provider:
        server = serve()
        actions = {"signal": "go"}, {"fork": [{"llm": "a"}, {"llm": "b"}]}, {"llm": "c"}
        server.program(*plan(*actions), "--model", json.dumps(model(provider)), "--detach")
        stream = server.stream("/api/runs/r/events")
        stream.until("status", status="waiting")
        server.post("/api/runs/r/signals/go")
        events = stream.rest()
    assert all(STORY.startswith(text_of(events[:at])) for at in range(len(events)))
    assert text_of(events) == STORY


def test_a_stream_can_start_where_a_report_leaves_off_but_not_from_an_id_never_given(serve):
    server = serve()
    server.plan({"step": "a"}, {"signal": "go"})
    sequence = server.reach("waiting")["sequence"]
    stream = server.stream(f"/api/runs/r/events?after={sequence}")
    server.post("/api/runs/r/signals/go")
    assert journaled(stream.rest())[0]["sequence"] == sequence + 1
    for wrong in ("9999", "x", "-1", "1.x.1", "1.2", "9" * 30):
        server.get("/api/runs/r/events", headers={"Last-Event-ID": wrong}, status=400)


def test_a_quiet_stream_sends_comments_so_that_proxies_keep_it(serve):
    stream = serve().stream("/api/changes")
    stream.until("ready")
    assert stream.response.readline() == b":\n"


def test_a_client_that_does_not_read_holds_nothing_up_and_misses_nothing(serve, folder):
    answer = "word " * 400_000
    server = serve(folder.agent(model=script({"say": answer, "delay": "500ms"})))
    run = server.turn("hi")
    slow = server.stream(f"/api/runs/{run}/events")
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", server.port))
        head = f"GET /api/runs/{run}/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}"
        stalled.sendall(f"{head}\r\n\r\n".encode())
        quick = server.stream(f"/api/runs/{run}/events").rest()
    assert text_of(quick) == text_of(slow.rest()) == answer
    assert journaled(quick) == journaled(slow.seen)


def test_changes_tell_of_runs_and_requests_whichever_process_made_them(serve, app, pawl, folder):
    app("run", "release", "--id", "old", code=NEEDS_SOMEONE)
    server = serve()
    changes = server.stream("/api/changes")
    assert changes.until("ready").data == {"inbox": 1}

    def hear(run, status):
        next(e for e in changes if e.type == "runs" and {"id": run, "status": status} in e.data["runs"])

    pawl("run", folder.agent(), "hi", "--id", "elsewhere")
    hear("elsewhere", "completed")
    server.plan({"ask": 1})
    changes.until("inbox", inbox=2)
    app("cancel", "old")
    hear("old", "cancelled")
    app("run", "plan", "--each", folder.write("many.jsonl", "[]\n" * 3000), "--detach")
    assert len(changes.until("runs", overflow=True).data["runs"]) == 100
