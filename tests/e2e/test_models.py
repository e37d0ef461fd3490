"""The pawl program against model servers on loopback."""

import email.utils
import gzip
import json
import shutil
import socket
import time

import pytest
from aimock import aimock
from harness import CANCELLED, COMPLETED, FAILED, NEEDS_SOMEONE, ROOT, finish, wait_until
from replies import Error, Reply
from strict import StrictServer

RUN = "run", "agent.yaml", "Go.", "--id", "r"
KEY = "made-up-key-0123456789"

both_providers = pytest.mark.parametrize("provider", ["openai", "anthropic"])


class Agent:
    """A folder with an agent file and its one run, "r". Its tools note their arguments in a ledger."""

    def __init__(self, pawl):
        self.pawl, self.folder, self.environment = pawl, pawl.folder.path, {}

    def define(self, url, provider="openai", output=None, **settings):
        model = {"provider": provider, "name": "m", "base_url": url, "price": {"input": 1, "output": 2}}
        tool = {"command": ["sh", "-c", 'read -r line; echo "$line" | tee -a ledger']}
        numbered = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
        tools = [
            tool | {"name": "note", "parameters": numbered},
            tool | {"name": "tick"},
            tool | {"name": "gated", "parameters": numbered, "effect": "destructive"},
        ]
        agent = {"name": "a", "system": "Be brief.", "model": model | settings, "tools": tools}
        (self.folder / "agent.yaml").write_text(
            json.dumps(agent | ({"output_schema": output} if output else {}))
        )

    def run(self, *options, code=COMPLETED):
        return self.pawl.json(*RUN, *options, code=code, env=self.environment)

    def resume(self, code=COMPLETED):
        return self.pawl.json("resume", "r", code=code, env=self.environment)

    def approve(self, report):
        [request] = report["waiting"]
        self.pawl("approve", request["id"])

    def waiting(self):
        return self.pawl.json("show", "r")["waiting"]

    def ledger(self):
        path = self.folder / "ledger"
        return sorted(path.read_text().splitlines()) if path.exists() else []


@pytest.fixture
def agent(pawl):
    return Agent(pawl)


def note(number):
    return ("note", {"n": number})


# The demo's agent file


def tidy_over_http(agent, url, provider):
    shutil.copytree(ROOT / "examples/tidy", agent.folder, dirs_exist_ok=True)
    log = agent.folder / "logs/web.log"
    log.parent.mkdir()
    log.write_text("served\n")
    report = agent.run(
        "--model", json.dumps({"provider": provider, "name": "m", "base_url": url}), code=NEEDS_SOMEONE
    )
    assert report["waiting"][0]["payload"] == {"files": ["web.log"]}
    assert log.exists()
    agent.approve(report)
    assert agent.resume()["output"] == "Tidy 😀😀😀"
    assert not log.exists()
    assert gzip.decompress((agent.folder / "archive/web.log.gz").read_bytes()) == b"served\n"
    assert agent.ledger() == ["web.log"]


TIDY_CALLS = [
    ("list_logs", {}),
    ("archive_log", {"file": "web.log"}),
    ("delete_logs", {"files": ["web.log"]}),
]
TIDY_RESULTS = ["Not archived yet: web.log", "All are archived", "Deleted 1 logs"]


@both_providers
def test_the_demo_agent_runs_against_the_strict_server(agent, provider):
    with StrictServer(*(Reply(calls=[call]) for call in TIDY_CALLS), Reply("Tidy 😀😀😀")) as server:
        tidy_over_http(agent, server.url, provider)
    for result, expected in zip(server.requests[-1].results(), TIDY_RESULTS, strict=True):
        assert expected in result


@both_providers
def test_the_demo_agent_runs_against_aimock(agent, provider):
    answers = [{"toolCalls": [{"name": name, "arguments": json.dumps(given)}]} for name, given in TIDY_CALLS]
    matches = [{"hasToolResult": False}, *({"toolResultContains": result} for result in TIDY_RESULTS)]
    pairs = zip(matches, [*answers, {"content": "Tidy 😀😀😀"}], strict=True)
    with aimock(agent.folder, [{"match": match, "response": answer} for match, answer in pairs]) as url:
        tidy_over_http(agent, url, provider)


# Conversations


@both_providers
def test_a_typed_conversation_with_thinking_goes_on_in_a_new_process(agent, provider):
    schema = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}, "required": ["n"]}
    first = Reply("On it.", [note(1), ("gated", {"n": 2})], thinking="two things to do")
    with StrictServer(first, Reply('{"n": 0}'), Reply('{"n": 3}')) as server:
        agent.define(server.url, provider, output=schema)
        agent.approve(agent.run(code=NEEDS_SOMEONE))
        report = agent.resume()
    assert report["output"] == {"n": 3}
    assert report["cost"] == 3 * (100 + 2 * 20)
    assert agent.ledger() == ['{"n":1}', '{"n":2}']
    assert "two things to do" in json.dumps(server.requests[-1].body)


@both_providers
def test_a_wrong_key_waits_for_a_person_and_is_stored_nowhere(agent, provider):
    with StrictServer(Reply("Yours is right-key-0123456789"), key="right-key-0123456789") as server:
        agent.define(server.url, provider, api_key_env="TEST_KEY")
        agent.environment["TEST_KEY"] = KEY
        report = agent.run(code=NEEDS_SOMEONE)
        assert "[secret TEST_KEY]; check the key in TEST_KEY" in agent.pawl("show", "r").stdout
        agent.environment["TEST_KEY"] = server.key
        agent.approve(report)
        assert agent.resume()["output"] == "Yours is [secret TEST_KEY]"
    stored = b"".join(path.read_bytes() for path in (agent.folder / ".pawl").rglob("*") if path.is_file())
    assert b"[secret TEST_KEY]" in stored
    assert b"key-0123456789" not in stored


def test_an_unreachable_server_is_named_once_however_often_it_is_retried(agent):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        agent.define(f"http://127.0.0.1:{held.getsockname()[1]}/v1", attempts=4)
        said = agent.pawl(*RUN, code=FAILED).stderr
    assert said.count("is retried") == 1 and said.count("cannot connect") == 2


def test_an_array_parameter_with_no_items_is_offered_as_one_of_anything(pawl, folder):
    bare, full = {"type": "array"}, {"type": "array", "items": {}}

    def schema(array):
        inner = {"type": "array", "items": {"anyOf": [array, {"$ref": "#/$defs/d"}]}, "default": [bare]}
        properties = {"a": array, "items": inner, "c": array | {"type": ["array", "null"]}}
        return {"type": "object", "properties": properties, "$defs": {"d": array}}

    with StrictServer(Reply("Done.")) as server:
        model = {"provider": "openai", "name": "m", "base_url": server.url}
        folder.agent({"name": "t", "command": ["cat"], "parameters": schema(bare)}, model=model)
        pawl(*RUN)
    assert server.requests[0].body["tools"][0]["function"]["parameters"] == schema(full)


def test_an_unreachable_server_fails_the_run_with_its_address_and_a_next_move(agent):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        port = held.getsockname()[1]
        agent.define(f"http://127.0.0.1:{port}/v1", attempts=2)
        report = agent.run(code=FAILED)
    assert report["error"]["message"].endswith(
        f"m at http://127.0.0.1:{port}/v1/chat/completions: cannot connect: connection refused; "
        "check that the server is running, and base_url"
    )
    assert report["cost"] == 0
    with StrictServer(Reply("Up."), port=port):
        agent.pawl("retry", "r")
        assert agent.resume()["output"] == "Up."


# Cancel


def cancel(agent, driver):
    """Returns when the cancel was on disk."""
    agent.pawl("cancel", "r")
    recorded = time.time()
    finish(driver, CANCELLED)
    assert agent.resume(code=CANCELLED)["status"] == "cancelled"
    return recorded


@both_providers
@pytest.mark.parametrize("before", ["", "three"], ids=["before_the_first_byte", "in_mid_stream"])
def test_c1_cancel_closes_the_socket_at_once(agent, provider, before):
    with StrictServer(Reply("one two three", fault="hang", before=before)) as server:
        agent.define(server.url, provider)
        driver = agent.pawl.start(*RUN)
        wait_until(lambda: server.requests and server.requests[0].stalled)
        recorded = cancel(agent, driver)
        assert wait_until(lambda: server.requests[0].hung_up) < recorded + 1
    assert len(server.requests) == 1


def test_c1_cancel_during_back_off_sends_no_further_request(agent):
    with StrictServer(Error(503, headers={"Retry-After": "3600"})) as server:
        agent.define(server.url)
        driver = agent.pawl.start(*RUN)
        wait_until(lambda: server.requests and agent.waiting())
        cancel(agent, driver)
    assert len(server.requests) == 1


# Servers that deviate


@pytest.mark.parametrize("index", ["zero", "absent"])
def test_m1_parallel_calls_without_their_own_index_stay_separate(agent, index):
    with StrictServer(Reply(calls=[note(1), note(2), note(3)], index=index), Reply("Done.")) as server:
        agent.define(server.url)
        agent.run()
    assert agent.ledger() == ['{"n":1}', '{"n":2}', '{"n":3}']
    assert [json.loads(result)["n"] for result in server.requests[1].results()] == [1, 2, 3]


def test_m2_arguments_as_an_object_are_accepted(agent):
    with StrictServer(Reply(calls=[note(1)], object_arguments=True), Reply("Done.")) as server:
        agent.define(server.url)
        agent.run()
    assert agent.ledger() == ['{"n":1}']


@both_providers
def test_m2_empty_arguments_are_checked_and_broken_ones_go_back_as_an_error(agent, provider):
    with StrictServer(
        Reply(calls=[("tick", ""), ("note", ""), ("tick", '{"n": ')]), Reply("Done.")
    ) as server:
        agent.define(server.url, provider)
        agent.run()
    assert agent.ledger() == ["{}"]
    _, unfit, broken = server.requests[1].results()
    assert '"n"' in unfit
    assert "not valid JSON" in broken


@both_providers
@pytest.mark.parametrize(
    "fault",
    [
        Error(200),
        Reply(calls=[note(1), note(77777777)], fault="error", before='7777"'),
        Reply(calls=[note(1), note(77777777)], fault="cut", before='7777"'),
    ],
    ids=["error_under_200", "error_in_mid_arguments", "cut_in_mid_arguments"],
)
def test_m3_a_broken_reply_is_retried_and_runs_no_tool(agent, provider, fault):
    with StrictServer(fault, Reply(calls=[note(2)]), Reply("Done.")) as server:
        agent.define(server.url, provider)
        assert agent.run()["output"] == "Done."
    assert agent.ledger() == ['{"n":2}']
    assert server.requests[1].body == server.requests[0].body


@both_providers
def test_m3_a_stream_that_aimock_cuts_runs_no_tool(agent, provider):
    call = {"toolCalls": [{"name": "note", "arguments": json.dumps({"n": 10**17})}]}
    fixtures = [
        {"match": {"sequenceIndex": 0}, "response": call, "truncateAfterChunks": 5, "latency": 10},
        {"match": {}, "response": {"content": "Done."}},
    ]
    with aimock(agent.folder, fixtures) as url:
        agent.define(url, provider)
        said = agent.pawl(*RUN)
    assert "is retried" in said.stderr
    assert "Done." in said.stdout
    assert agent.ledger() == []


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_m4_retry_after_is_visible_and_survives_a_kill(agent, form):
    def busy(request):
        date = email.utils.formatdate(request.arrived + 5, usegmt=True)
        return Error(
            429, "Slow down", "rate_limit_exceeded", {"Retry-After": 4 if form == "seconds" else date}
        )

    with StrictServer(busy, Reply("Done.")) as server:
        agent.define(server.url)
        driver = agent.pawl.start(*RUN)
        [wait] = wait_until(lambda: server.requests and agent.waiting())
        driver.kill()
        driver.wait()
        assert wait["kind"] == "retry"
        assert "HTTP 429: Slow down" in agent.pawl("show", "r").stdout
        assert agent.resume()["output"] == "Done."
    first, second = server.requests
    assert first.arrived + 3.99 <= wait["until"] / 1000 <= second.arrived + 0.01


def test_m4_a_spent_quota_waits_for_a_person(agent):
    with StrictServer(Error(429, "No credit", "insufficient_quota"), Reply("Done.")) as server:
        agent.define(server.url)
        assert agent.run(code=NEEDS_SOMEONE)["waiting"][0]["kind"] == "blocked"
        report = agent.resume(code=NEEDS_SOMEONE)
        assert len(server.requests) == 1
        agent.approve(report)
        assert agent.resume()["output"] == "Done."


def test_m5_long_silence_and_then_a_trickle_trips_no_shorter_timeout(agent):
    text = " ".join(["slow"] * 20)
    with StrictServer(Reply(text, silence=2, gap=0.1)) as server:
        agent.define(
            server.url, attempts=1, timeouts={"connect": "1s", "first_byte": "3500ms", "idle": "1500ms"}
        )
        assert agent.run()["output"] == text


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("first_byte", Reply("a", fault="hang")),
        ("idle", Reply("one two", fault="hang", before="two")),
        ("total", Reply("word " * 2000, gap=0.02)),
    ],
)
def test_m5_each_timeout_names_its_setting(agent, name, reply):
    with StrictServer(reply) as server:
        agent.define(server.url, attempts=1, timeouts={name: "500ms"})
        assert f"raise timeouts.{name}" in agent.run(code=FAILED)["error"]["message"]


@both_providers
def test_b4_a_model_that_dies_in_mid_answer_doubles_no_text_and_both_attempts_count(agent, provider):
    text = " ".join(f"w{number}" for number in range(100))
    with StrictServer(Reply(text, fault="cut", before=" w50"), Reply(text)) as server:
        agent.define(server.url, provider)
        void, marker, good = agent.pawl.on_terminal(*RUN).finish().partition("is retried")
    assert marker
    assert (void.count("w49"), void.count("w50")) == (1, 0)
    assert (good.count("w49"), good.count("w99")) == (1, 1)
    report = agent.pawl.json("show", "r")
    assert report["output"] == text
    assert report["cost"] > 100 + 2 * 20 + 100
