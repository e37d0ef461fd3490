"""Fallbacks, full context windows, repeated calls and odd conversations, against servers on loopback."""

import json
import ssl
import subprocess

import pytest
from aimock import aimock
from harness import BAD_INPUT, BUILD, FAILED, NEEDS_SOMEONE, script, wait_until
from replies import Error, Reply
from request_checks import need
from strict import StrictServer
from test_models import RUN, Agent, both_providers, note

GAP = "Left out here, to fit the context window"


@pytest.fixture
def agent(pawl):
    return Agent(pawl)


def model_at(url, provider="openai", **settings):
    price = {"input": 10, "output": 20}
    return {"provider": provider, "name": "spare", "base_url": url, "price": price} | settings


def amend(agent, **keys):
    file = agent.folder / "agent.yaml"
    file.write_text(json.dumps(json.loads(file.read_text()) | keys))


def sent(request):
    return json.dumps(request.body["messages"])


# Fallbacks


@pytest.mark.parametrize(
    "errors",
    [[Error(503), Error(503)], [Error(429, "No credit", "insufficient_quota")], [Error(401)]],
    ids=["attempts", "quota", "key"],
)
def test_the_fallback_takes_over_and_is_kept_after_a_restart(agent, errors):
    with (
        StrictServer(*errors) as first,
        StrictServer(Reply(calls=[("gated", {"n": 1})]), Reply("Done.")) as spare,
    ):
        agent.define(first.url, attempts=2, fallback=model_at(spare.url, "anthropic"))
        assert 'falling back to "spare", after: m at' in agent.pawl(*RUN, code=NEEDS_SOMEONE).stderr
        agent.pawl("approve", agent.pawl.request())
        report = agent.resume()
    assert (report["output"], report["cost"]) == ("Done.", 2 * (100 * 10 + 20 * 20))
    assert (len(first.requests), len(spare.requests)) == (len(errors), 2)


def test_a_kill_during_the_fallbacks_request_does_not_go_back_to_the_first_model(agent):
    with StrictServer(Error(503)) as first, StrictServer(Reply("a", fault="hang"), Reply("Done.")) as spare:
        agent.define(first.url, attempts=1, fallback=model_at(spare.url))
        driver = agent.pawl.start(*RUN)
        wait_until(lambda: spare.requests)
        driver.kill()
        driver.wait()
        assert agent.resume()["output"] == "Done."
    assert len(first.requests) == 1


@both_providers
@pytest.mark.parametrize("other", ["openai", "anthropic"])
def test_one_models_reasoning_and_key_never_reach_its_fallback(agent, provider, other):
    with (
        StrictServer(Reply(calls=[note(1)], thinking="private musing"), Error(500)) as first,
        StrictServer(Reply("Done.")) as spare,
    ):
        agent.environment["FIRST_KEY"] = "made-up-key-0123456789"
        agent.define(
            first.url, provider, attempts=1, api_key_env="FIRST_KEY", fallback=model_at(spare.url, other)
        )
        assert agent.run()["output"] == "Done."
    assert "private musing" in sent(first.requests[1])
    assert "musing" not in sent(spare.requests[0])
    assert "made-up-key" not in json.dumps(spare.requests[0].headers)
    assert spare.requests[0].results() == first.requests[1].results()


def test_a_refused_request_fails_and_leaves_the_fallback_alone(agent):
    with StrictServer(Error(404, "No such model")) as first, StrictServer() as spare:
        agent.define(first.url, fallback=model_at(spare.url))
        assert "No such model" in agent.run(code=FAILED)["error"]["message"]


@both_providers
def test_aimock_errors_lead_to_the_fallback(agent, provider):
    fixtures = [
        {"match": {"model": "spare"}, "response": {"content": "From the spare."}},
        {"match": {}, "response": {"error": {"message": "down", "type": "server_error"}, "status": 503}},
    ]
    with aimock(agent.folder, fixtures) as url:
        agent.define(url, provider, attempts=2, fallback=model_at(url, provider))
        assert agent.run()["output"] == "From the spare."


def test_a_fallback_and_its_rules_may_be_files(pawl, folder):
    folder.write("models/rules.yaml", "- say: From the files.\n")
    folder.write("models/spare.yaml", "provider: script\nrules: rules.yaml\n")
    folder.agent(model=script({"fail": "down", "fail_as": "quota"}) | {"fallback": "models/spare.yaml"})
    assert pawl.json(*RUN)["output"] == "From the files."


@pytest.mark.parametrize(
    ("fallback", "complaint"),
    [
        ("{provider: openai, name: b}", "agent.yaml:1: a limit on cost needs the fallback's price"),
        ("{provider: openai, nmae: b}", 'agent.yaml:6: unknown key "nmae" (did you mean "name"?)'),
        ("{provider: openai, name: b, api_key: x}", "agent.yaml:6: api_key: a key here would be stored"),
        ("circle.yaml", "circle.yaml:3: a model can have at most 8 fallbacks"),
    ],
)
def test_a_mistaken_fallback_is_refused_before_the_run(pawl, folder, fallback, complaint):
    folder.write("circle.yaml", "provider: openai\nname: c\nfallback: circle.yaml\n")
    first = "  provider: script\n  rules: {say: hi}\n  price: {input: 1, output: 1}"
    folder.write("agent.yaml", f"budget: {{cost: 1}}\nmodel:\n{first}\n  fallback: {fallback}\n")
    assert complaint in pawl(*RUN, code=BAD_INPUT).stderr


# A model that repeats itself


@both_providers
def test_m6_a_repeated_call_stops_with_its_reason(agent, provider):
    with StrictServer(*[Reply(calls=[note(1)])] * 5) as server:
        agent.define(server.url, provider)
        error = agent.run(code=FAILED)["error"]
    assert error["code"] == "repeating"
    assert len(agent.ledger()) == 4


@both_providers
@pytest.mark.parametrize(("polling", "code", "calls"), [(False, "repeating", 4), (True, "max_rounds", 7)])
def test_m6_on_aimock_only_a_polling_tool_may_be_repeated(agent, provider, polling, code, calls):
    fixtures = [{"match": {}, "response": {"toolCalls": [{"name": "poll", "arguments": "{}"}]}}]
    with aimock(agent.folder, fixtures) as url:
        agent.define(url, provider)
        poll = {"name": "poll", "command": ["sh", "-c", "echo x >>ledger"], "polling": polling}
        amend(agent, tools=[poll], max_rounds=8)
        assert agent.run(code=FAILED)["error"]["code"] == code
    assert len(agent.ledger()) == calls


# Full context windows

TOO_LONG = {
    "openai": Error(400, "This model's maximum context length is 8 tokens", "context_length_exceeded"),
    "anthropic": Error(400, "prompt is too long: 9 tokens > 8 maximum", "invalid_request_error"),
}


class Window(StrictServer):
    """Takes `limit` bytes of messages at most. A request that is longer uses up no reply."""

    def __init__(self, provider, limit, *replies):
        super().__init__(*replies)
        self.error, self.limit, self.refusals = TOO_LONG[provider], limit, 0

    def check(self, path, request):
        if len(sent(request)) > self.limit:
            self.refusals += 1
            self.replies.insert(0, self.error)
        super().check(path, request)


def with_pages(agent):
    """A tool that prints `n` thousand letters, between the words "top" and "bottom"."""
    program = 'n=$(tr -dc 0-9); printf "top$n "; yes a | head -n "${n}000" | tr -d "\\n"; printf " bottom$n"'
    amend(agent, tools=[{"name": "page", "command": ["sh", "-c", program], "parameters": {"type": "object"}}])


def page(*sizes):
    return Reply(calls=[("page", {"n": size}) for size in sizes], thinking="read on")


@both_providers
def test_m7_old_exchanges_go_whole_and_the_journal_keeps_them(agent, provider):
    with Window(
        provider, 16000, page(1, 2), page(3), page(2, 4), page(5), page(1, 3), Reply("Done.")
    ) as server:
        agent.define(server.url, provider)
        with_pages(agent)
        assert agent.run("--session", "s")["output"] == "Done."
    last = server.requests[-1]
    assert server.refusals == 1
    assert all(part in json.dumps(last.body) for part in ("Be brief.", "Go.", GAP))
    assert [result[-7:] for result in last.results()][-2:] == ["bottom1", "bottom3"]
    assert len(last.results()) < 8
    with StrictServer(Reply("Again.")) as roomy:
        agent.define(roomy.url, provider)
        agent.pawl("run", "agent.yaml", "More.", "--session", "s")
    assert [len(result) // 1000 for result in roomy.requests[0].results()] == [1, 2, 3, 2, 4, 5, 1, 3]
    assert GAP not in sent(roomy.requests[0])


@both_providers
def test_m7_one_huge_result_is_cut_and_says_so(agent, provider):
    with Window(provider, 10000, page(90), Reply("Done.")) as server:
        agent.define(server.url, provider)
        with_pages(agent)
        agent.run()
    [result] = server.requests[-1].results()
    assert result.startswith("top90 " + "a" * 2000)
    assert result.endswith(" of 90015 characters.]")


@both_providers
def test_m7_attempts_are_bounded(agent, provider):
    with StrictServer(page(90), *[TOO_LONG[provider]] * 7) as server:
        agent.define(server.url, provider)
        with_pages(agent)
        assert "shorten the conversation" in agent.run(code=FAILED)["error"]["message"]
    sizes = [len(sent(request)) for request in server.requests[1:]]
    assert sizes == sorted(set(sizes), reverse=True)
    assert 2 < len(sizes) <= 7
    assert sizes[-1] < 1000


def test_m7_a_question_that_is_too_long_by_itself_is_asked_once(agent):
    with StrictServer(TOO_LONG["openai"]) as server:
        agent.define(server.url)
        assert agent.run(code=FAILED)["error"]["code"] == "model"


@both_providers
def test_m7_with_context_window_a_long_session_never_fails_first(agent, provider):
    with Window(provider, 8000, *[Reply("Noted.")] * 8) as server:
        agent.define(server.url, provider, context_window=2500, max_tokens=500)
        for turn in range(8):
            agent.pawl("run", "agent.yaml", f"turn{turn} " + "word " * 300, "--session", "s")
    assert server.refusals == 0
    last = sent(server.requests[-1])
    assert [part in last for part in (GAP, "turn0", "turn6", "turn7")] == [True, False, True, True]


@both_providers
def test_m7_aimock_refuses_the_whole_result_and_takes_the_cut_one(agent, provider):
    error = {"message": TOO_LONG[provider].message, "type": "invalid_request_error"}
    fixtures = [
        {"match": {"toolResultContains": "bottom9"}, "response": {"error": error, "status": 400}},
        {"match": {"toolResultContains": "[Cut: "}, "response": {"content": "Done."}},
        {"match": {}, "response": {"toolCalls": [{"name": "page", "arguments": '{"n": 9}'}]}},
    ]
    with aimock(agent.folder, fixtures) as url:
        agent.define(url, provider)
        with_pages(agent)
        assert agent.run()["output"] == "Done."


def test_max_result_chars_sets_the_excerpt(agent):
    with StrictServer(page(1), Reply("Done.")) as server:
        agent.define(server.url, max_result_chars=8)
        with_pages(agent)
        agent.run()
    assert server.requests[1].results() == ["top1 aaa\n[Cut: these are the first 8 of 1013 characters.]"]


# Cases that aimock can produce too


@both_providers
def test_m2_and_parallel_calls_on_aimock(agent, provider):
    calls = [{"name": "note", "arguments": '{"n": 1}'}, {"name": "note", "arguments": "{}"}]
    fixtures = [
        {"match": {"toolResultContains": "do not fit the tool"}, "response": {"content": "Done."}},
        {"match": {"hasToolResult": False}, "response": {"toolCalls": calls}},
    ]
    with aimock(agent.folder, fixtures) as url:
        agent.define(url, provider)
        assert agent.run()["output"] == "Done."
    assert agent.ledger() == ['{"n":1}']


@both_providers
def test_m4_aimocks_retry_after_is_waited_for(agent, provider):
    busy = {"error": {"message": "Slow down", "type": "rate_limit_error"}, "status": 429, "retryAfter": 3}
    fixtures = [
        {"match": {"sequenceIndex": 0}, "response": busy},
        {"match": {}, "response": {"content": "Done."}},
    ]
    with aimock(agent.folder, fixtures) as url:
        agent.define(url, provider)
        report = agent.run()
    assert report["output"] == "Done."
    assert report["updated"] - report["created"] >= 3000


@both_providers
def test_m5_aimocks_trickle_trips_the_total_timeout(agent, provider):
    with aimock(agent.folder, [{"match": {}, "response": {"content": "slow " * 300}, "latency": 50}]) as url:
        agent.define(url, provider, attempts=1, timeouts={"total": "1s"})
        assert "raise timeouts.total" in agent.run(code=FAILED)["error"]["message"]


@both_providers
def test_b4_an_answer_that_aimock_cuts_is_not_doubled_and_is_paid_for(agent, provider):
    text = " ".join(f"w{number}" for number in range(100))
    whole = {"match": {}, "response": {"content": text}}
    cut = whole | {"match": {"sequenceIndex": 0}, "truncateAfterChunks": 50, "latency": 2}
    with aimock(agent.folder, [cut, whole]) as url:
        agent.define(url, provider)
        report = agent.run()
        undisturbed = agent.pawl.json("run", "agent.yaml", "Go.")
    assert report["output"] == text
    assert report["cost"] > undisturbed["cost"]


# Conversations in an odd order


class Templated(StrictServer):
    """As particular as the chat templates of many local models."""

    def check(self, path, request):
        super().check(path, request)
        roles = [message["role"] for message in request.body["messages"]]
        roles = roles[1:] if roles[0] == "system" else roles
        need(roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], f"roles must alternate: {roles}")


SYSTEM, USER, ASSISTANT = range(3)


@both_providers
@pytest.mark.parametrize(
    "roles",
    [
        [ASSISTANT, USER],
        [USER, USER],
        [USER, ASSISTANT, SYSTEM, USER],
        [USER, ASSISTANT, ASSISTANT],
        [SYSTEM],
    ],
    ids=["opener", "two_users", "system_in_the_middle", "assistant_last", "no_user"],
)
def test_messages_in_any_order_are_accepted_and_all_arrive(pawl, provider, roles):
    lines = [(role, f"line {number}") for number, role in enumerate(roles)]
    with Templated(Reply("Fine.")) as server:
        options = "--input", json.dumps(lines), "--model", json.dumps(model_at(server.url, provider))
        report = pawl.json("run", "talk", *options, "--plugin", str(BUILD / "tests/e2e/talk_plugin.so"))
    assert report["output"] == "Fine."
    body = json.dumps(server.requests[0].body)
    assert [body.count(text) for text in ("Be brief.", *(text for _, text in lines))] == [1] * (
        len(lines) + 1
    )


# HTTPS


def make_certificates(folder, address):
    def openssl(*arguments):
        key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-days", "2"
        subprocess.run(
            ["openssl", "req", "-x509", *key, *arguments], cwd=folder, check=True, capture_output=True
        )

    openssl("-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.pem")
    signed = "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", f"subjectAltName={address}"
    openssl("-subj", "/CN=server", "-keyout", "server.key", "-out", "server.pem", *signed)


@pytest.mark.parametrize(
    ("address", "trusted", "works"),
    [("IP:127.0.0.1", True, True), ("IP:127.0.0.1", False, False), ("DNS:other.invalid", True, False)],
    ids=["trusted", "unknown_authority", "wrong_name"],
)
def test_https_needs_a_trusted_certificate_for_the_address(agent, address, trusted, works):
    make_certificates(agent.folder, address)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(agent.folder / "server.pem", agent.folder / "server.key")
    server = StrictServer(Reply("Private."))
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with server:
        agent.define(server.url.replace("http:", "https:"))
        if trusted:
            agent.environment["SSL_CERT_FILE"] = str(agent.folder / "ca.pem")
        if works:
            assert agent.run()["output"] == "Private."
        else:
            assert "SSL_CERT_FILE" in agent.run(code=FAILED)["error"]["message"]
    assert len(server.requests) == int(works)
