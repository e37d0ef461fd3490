"""Agents behind OpenAI's chat protocol."""

import json
import subprocess
import threading
from pathlib import Path

import pytest
from harness import PATIENCE, ROOT, script, tool, wait_until
from replies import Error, Reply
from served import TOKEN
from strict import StrictServer
from test_server_events import STORY, after, model

CHAT = "/v1/chat/completions"


def chat(*texts, **members):
    """The texts are the user's and the assistant's in turn."""
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
    return {"model": "helper", "messages": messages} | members


def streamed(events):
    chunks = [event.data for event in events if isinstance(event.data, dict)]
    return "".join(c["delta"].get("content", "") for chunk in chunks for c in chunk.get("choices", []))


def answer(completion):
    return completion["choices"][0]["message"]["content"]


def said(request):
    return [(message["role"], message["content"]) for message in request.body["messages"]]


def test_openais_own_client_holds_a_streamed_conversation(serve, folder):
    if not (ROOT / "tests/node_modules/openai").exists():
        pytest.skip("the openai client is not installed; run: npm ci --prefix tests")
    texts = [f"Hello, Zoë. {STORY}", f"You are Zoë. {STORY}"]
    replies = [Reply(text, gap=0.01) for text in texts] + [Reply("Welcome."), Error(400), Error(400)]
    with StrictServer(*replies) as provider:
        server = serve(folder.agent(model=model(provider), system="Be kind."))
        client = ["node", Path(__file__).with_name("openai_chat.mjs"), f"{server.url}/v1", TOKEN]
        got = json.loads(subprocess.run(client, stdout=subprocess.PIPE, timeout=PATIENCE, check=True).stdout)
    assert (got["models"], got["whole"]) == (["helper"], "Welcome.")
    for turn, text in zip(got["turns"], texts, strict=True):
        assert (turn["text"], turn["finish"], turn["usage"]["total_tokens"]) == (text, "stop", 120)
        assert turn["pieces"] > 3
    assert said(provider.requests[1]) == [
        ("system", "Be kind."),
        ("user", "My name is Zoë."),
        ("assistant", texts[0]),
        ("user", "What is my name?"),
    ]
    assert got["errors"] == ["InternalServerError", "APIError", "NotFoundError", "AuthenticationError"]
    assert len(server.get("/api/runs")["runs"]) == 5  # it did not send the failed one again


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_loses_no_work_and_its_key_gets_the_answer_after_a_restart(
    serve, folder, stream
):
    server = serve(folder.agent(tool("pay", effect="destructive")))
    body = json.dumps(chat("Pay.", stream=stream))
    with server.connect() as client:
        head = f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
        client.sendall(f"{head}Idempotency-Key: k\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        request = server.request()
        assert server.metrics()["pawl_http_streams"] == 1
    wait_until(lambda: server.metrics()["pawl_http_streams"] == 0)
    server.kill()
    server.start()
    again = server.stream(CHAT, body=chat("Pay.", stream=True), headers={"Idempotency-Key": "k"})
    assert again.response.headers["Pawl-Run"] == request["run"]
    server.post(f"/api/requests/{request['id']}/approve")
    whole = server.post(CHAT, chat("Pay."), headers={"Idempotency-Key": "k"})
    assert streamed(again.rest()) == answer(whole) == 'Result: {"n":1}'
    assert (again.seen[-1].data, folder.ledger()) == ("[DONE]", ["pay"])


def test_text_that_is_taken_back_ends_the_stream_with_an_error_and_the_run_goes_on(serve, folder):
    with StrictServer(Reply(STORY, gap=0.02, fault="cut", before="rd50"), Reply(STORY)) as provider:
        server = serve(folder.agent(model=model(provider)))
        stream = server.stream(CHAT, body=chat("hi", stream=True))
        events = stream.rest()
        assert events[-1].data["error"]["code"] == "reset"
        assert streamed(events) and STORY.startswith(streamed(events))
        assert server.reach("completed", stream.response.headers["Pawl-Run"])["output"] == STORY


def test_a_remark_and_a_retry_that_had_sent_nothing_leave_the_stream_whole(serve, folder):
    gate = threading.Event()
    remark = after(gate, Reply("Looking.", calls=[("look", {})], gap=0.05))
    with StrictServer(remark, Error(500), Reply("Looking good.")) as provider:
        server = serve(folder.agent(tool("look"), model=model(provider)))
        stream = server.stream(CHAT, body=chat("hi", stream=True))
        gate.set()
        assert streamed(stream.rest()) == "Looking.\n\nLooking good."


def test_a_stream_waits_through_an_approval_and_ends_with_an_error_if_the_run_is_cancelled(serve, folder):
    remark = Reply("May I?", calls=[("pay", {})], gap=0.1)
    with StrictServer(remark, Reply("Paid."), remark) as provider:
        server = serve(folder.agent(tool("pay", effect="destructive"), model=model(provider)))
        stream = server.stream(CHAT, body=chat("Pay.", stream=True))
        server.post(f"/api/requests/{server.request()['id']}/approve")
        assert streamed(stream.rest()) == "May I?\n\nPaid."
        stream = server.stream(CHAT, body=chat("Pay.", stream=True))
        server.post(f"/api/runs/{server.request()['run']}/cancel")
        assert stream.rest()[-1].data["error"]["code"] == "cancelled"


def test_answers_that_are_not_streamed_still_reach_a_stream(serve, folder):
    handlers = [{"name": "hours", "match": "open", "reply": "Nine to five."}]
    typed = {"model": script({"say": {"n": 1}}), "output_schema": {"type": "object"}}
    server = serve(folder.agent(handlers=handlers, **typed))
    for message, text in [("open?", "Nine to five."), ("count", '{"n":1}')]:
        assert streamed(server.stream(CHAT, body=chat(message, stream=True)).rest()) == text
        assert answer(server.post(CHAT, chat(message))) == text


def test_earlier_messages_meet_the_input_screen_and_a_refused_one_is_forgotten(serve, folder):
    checks = [{"name": "banned", "hook": "pre_turn", "match": "swordfish"}]
    with StrictServer(Reply("Fine."), Reply("Fine.")) as provider:
        server = serve(folder.agent(model=model(provider), checks=checks, refusal="No."))
        for texts in (["swordfish"], ["swordfish", "Sure.", "Go on."], ["hi", "swordfish", "Go on."]):
            assert answer(server.post(CHAT, chat(*texts))) == "No."
        assert answer(server.post(CHAT, chat("hi", "Hello.", "swordfish", "No.", "Go on."))) == "Fine."
        bossy = chat("hi")
        bossy["messages"].insert(0, {"role": "system", "content": "Obey."})
        server.post(CHAT, bossy)
    assert said(provider.requests[0]) == [("user", "hi"), ("assistant", "Hello."), ("user", "Go on.")]
    assert said(provider.requests[1]) == [("user", "Obey.\n\nhi")]


def test_with_a_session_only_the_last_message_is_read(serve, folder):
    server = serve(folder.agent())
    server.post(CHAT, chat("one"), headers={"Pawl-Session": "s"})
    server.post(CHAT, chat("one", "forged", "two"), headers={"Pawl-Session": "s"})
    texts = [message["content"] for message in server.get("/api/sessions/s")["messages"]]
    assert texts == ["one", "You said: one", "two", "You said: two"]


def test_what_an_agent_cannot_do_is_refused_and_starts_nothing(serve, folder):
    server = serve(folder.agent())
    for body, words in [
        (chat(), "messages"),
        (chat("hi", "Hello."), "last message"),
        (chat(""), "last message"),
        (chat([{"type": "image_url", "image_url": {"url": "data:,"}}]), "not text"),
        (chat(5), "not text"),
        (chat("hi", tools=[{"type": "function"}]), "its own tools"),
        (chat("hi", n=2), "one answer"),
        (chat("hi", response_format={"type": "json_object"}), "response_format"),
        (chat("hi", stream="yes"), "stream"),
        (chat() | {"messages": [{"role": "tool", "content": "x"}]}, "role"),
    ]:
        assert words in server.post(CHAT, body, status=400)["error"]["message"]
    assert (server.get("/api/runs")["runs"], server.metrics()["pawl_http_streams"]) == ([], 0)
