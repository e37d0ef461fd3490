"""Other tests count on the strict server to refuse a bad conversation, so that is tested here."""

import http.client
import json

import pytest
from replies import Reply, thinking_block
from strict import StrictServer

USER = {"role": "user", "content": "hi"}
CALL = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}
CALLS = {"role": "assistant", "content": None, "tool_calls": [CALL]}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "ok"}

TEXT = {"type": "text", "text": "hi"}
USE = {"type": "tool_use", "id": "id_1_0", "name": "f", "input": {}}
USED = {"type": "tool_result", "tool_use_id": "id_1_0"}
THOUGHTFUL = Reply(calls=[("f", {})], thinking="let me see")
THOUGHT = thinking_block(THOUGHTFUL)


def post(server, path, **body):
    connection = http.client.HTTPConnection("127.0.0.1", server.server_port, timeout=30)
    headers = {"Content-Type": "application/json", "anthropic-version": "2023-06-01"}
    connection.request("POST", f"/v1/{path}", json.dumps({"model": "m", "stream": True, **body}), headers)
    response = connection.getresponse()
    response.read()
    connection.close()
    return response.status


def turns(*contents):
    return [{"role": ("user", "assistant")[n % 2], "content": blocks} for n, blocks in enumerate(contents)]


@pytest.mark.parametrize(
    ("messages", "complaint"),
    [
        ([USER, CALLS], "have no result"),
        ([USER, CALLS, USER, RESULT], "have no result"),
        ([USER, RESULT], "answers no open call"),
        ([USER, CALLS, RESULT, RESULT], "answers no open call"),
        ([USER, CALLS, RESULT, CALLS, RESULT], "used twice"),
        ([USER | {"extra": 1}], "unknown members"),
        ([USER, CALLS | {"tool_calls": [CALL | {"function": {"name": "f", "arguments": "{"}}]}], "JSON text"),
    ],
)
def test_a_bad_chat_is_refused(messages, complaint):
    with pytest.raises(AssertionError, match=complaint), StrictServer(Reply("a"), Reply("b")) as server:
        statuses = [
            post(server, "chat/completions", messages=each) for each in ([USER, CALLS, RESULT], messages)
        ]
    assert statuses == [200, 400]


@pytest.mark.parametrize(
    ("messages", "complaint"),
    [
        (turns([TEXT], [THOUGHT, USE], [TEXT]), "have no result"),
        (turns([TEXT], [THOUGHT, USE], [TEXT, USED]), "have no result"),
        (turns([USED]), "answers no open call"),
        (turns([TEXT], [USE], [USED]), "thinking must come back"),
        (turns([TEXT], [THOUGHT | {"thinking": "edited"}, USE], [USED]), "thinking must come back"),
        (turns([TEXT]) * 2, "must alternate"),
    ],
)
def test_bad_messages_are_refused(messages, complaint):
    good = turns([TEXT], [THOUGHT, USE], [USED, TEXT])
    replies = THOUGHTFUL, Reply("a"), Reply("b")
    with pytest.raises(AssertionError, match=complaint), StrictServer(*replies) as server:
        statuses = [
            post(server, "messages", max_tokens=9, messages=each) for each in (good[:1], good, messages)
        ]
    assert statuses == [200, 200, 400]
