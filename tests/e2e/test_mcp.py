"""Agents with the tools of MCP servers: our own strict one, in both eras and over both transports."""

import contextlib
import json
import signal
import sys
from pathlib import Path

import mcp_server
import pytest
from harness import BAD_INPUT, CANCELLED, FAILED, NEEDS_SOMEONE, finish, script, tool, wait_until
from loopback import Loopback
from mcp_server import HttpServer, listed, said
from replies import Reply
from strict import StrictServer
from test_secrets import assert_nowhere

RUN = ("run", "agent.yaml", "go", "--id", "r")
WRITER = [listed("act", destructiveHint=False)]
REPEAT = {"say": "{{results}}"}


class Servers:
    """Makes entries for `mcp:`, and reads what their servers were sent."""

    def __init__(self, folder, stack, era="handshake", transport="stdio"):
        self.folder, self.stack, self.era, self.transport, self.http = folder, stack, era, transport, None

    def __call__(self, **options):
        options = {"era": self.era, "log": str(self.folder / "mcp.log")} | options
        if self.transport == "stdio":
            return {"command": [sys.executable, "-B", mcp_server.__file__, json.dumps(options)]}
        self.http = self.stack.enter_context(HttpServer(**options))
        return {"url": f"{self.http.url}/mcp"}

    def sent(self, method=None):
        log = self.folder / "mcp.log"
        messages = map(json.loads, log.read_text().split("\n")[:-1] if log.exists() else [])
        return [message for message in messages if method in (None, message.get("method"))]

    def alive(self):
        return {message["pid"] for message in self.sent() if is_running(message["pid"])}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def servers_fixture(*ways):
    @pytest.fixture(params=ways)
    def make(request, folder):
        with contextlib.ExitStack() as stack:
            yield Servers(folder, stack, *request.param.split())

    return make


each = servers_fixture("handshake stdio", "handshake http", "stateless stdio", "stateless http")
stdio = servers_fixture("handshake stdio")
http = servers_fixture("handshake http")


def call(name="act", **arguments):
    return {"name": name, "arguments": arguments}


def agent(folder, server, *calls, **keys):
    model = script({"user": ".", "call": list(calls or [call()])}, REPEAT)
    return folder.agent(**{"mcp": {"s": server}, "model": model} | keys)


def offered(pawl, folder, *tools, **servers):
    """What a model is told of its tools."""
    with StrictServer(Reply("Done.")) as model:
        folder.agent(*tools, mcp=servers, model={"provider": "openai", "name": "m", "base_url": model.url})
        pawl(*RUN)
    return {each["function"]["name"]: each["function"] for each in model.requests[0].body["tools"]}


def test_tools_on_every_page_are_called_side_by_side(pawl, folder, each):
    tools = [listed(name, readOnlyHint=True) for name in ("a", "b", "c", "d", "é.e")]
    agent(folder, each(tools=tools), call("a", text="line\n✓"), call("___e", n=2**62))
    assert pawl(*RUN).stdout == f'a {{"text": "line\\n✓"}}\né.e {{"n": {2**62}}}\n'
    assert len(each.sent("tools/list")) == 3
    assert len(each.sent("initialize")) == (each.era == "handshake")
    assert len({sent["params"]["_meta"]["pawl/idempotencyKey"] for sent in each.sent("tools/call")}) == 2
    timeline = pawl("show", "r").stdout
    assert "mcp s (list tools)" in timeline and "mcp a (s)" in timeline


@pytest.mark.parametrize(
    "keys",
    [
        {"checks": [{"name": "mine", "hook": "pre_tool", "tools": ["acts"], "match": "."}]},
        {"handlers": [{"name": "mine", "match": "never", "tool": "acts"}]},
        {"openers": [{"name": "mine", "tool": "acts"}]},
    ],
)
def test_a_misspelt_tool_of_a_server_fails_the_run_before_any_call(pawl, folder, stdio, keys):
    agent(folder, stdio(), **keys)
    said_back = pawl(*RUN, code=FAILED).stderr
    assert 'mine names the tool "acts", but there is none (did you mean "act"?)' in said_back
    assert not stdio.sent("tools/call")


def test_a_check_can_name_a_tool_of_a_server(pawl, folder, stdio):
    agent(folder, stdio(), checks=[{"name": "mine", "hook": "pre_tool", "tools": ["act"], "match": "."}])
    assert 'check "mine" blocked the call' in pawl(*RUN).stdout
    assert not stdio.sent("tools/call")


@pytest.mark.parametrize("probe", ["ignore", "die"])
def test_a_server_that_cannot_bear_the_probe_is_initialized(pawl, folder, stdio, probe):
    agent(folder, stdio(probe=probe))
    assert pawl(*RUN).stdout == "act {}\n"


@pytest.mark.parametrize("era", ["handshake", "stateless"])
def test_a_server_that_is_slow_to_start_is_not_mistaken_for_the_other_era(pawl, folder, stdio, era):
    server = stdio(era=era)
    agent(
        folder, {"command": ["sh", "-c", 'sleep 3.2; exec "$@"', "sh", *server["command"]], "timeout": "3s"}
    )
    assert pawl(*RUN).stdout == "act {}\n"


@pytest.mark.parametrize(
    ("hints", "given", "asks", "in_doubt"),
    [
        ({}, {}, True, True),
        ({"title": "Act"}, {}, True, True),
        ({"readOnlyHint": "true"}, {}, True, True),
        ({"readOnlyHint": True}, {}, False, False),
        ({"readOnlyHint": True, "destructiveHint": True}, {}, True, True),
        ({"destructiveHint": False}, {}, False, True),
        ({"destructiveHint": False, "idempotentHint": True}, {}, False, False),
        ({"destructiveHint": False, "idempotentHint": True}, {"idempotent": False}, False, True),
        ({}, {"effect": "read"}, False, False),
        ({"readOnlyHint": True}, {"effect": "read", "tools": {"act": {"effect": "destructive"}}}, True, True),
    ],
)
def test_hints_set_the_effect_and_the_file_overrules_them(pawl, folder, stdio, hints, given, asks, in_doubt):
    agent(folder, stdio(tools=[listed("act", **hints)]) | given, call(do="die"))
    report = pawl.json(*RUN, code=None)
    assert [wait["kind"] for wait in report["waiting"] if wait["kind"] == "approval"] == ["approval"] * asks
    if asks:
        assert stdio.sent("tools/call") == []
        pawl("approve", pawl.request())
        report = pawl.json("resume", "r", code=None)
    assert report["status"] == ("in_doubt" if in_doubt else "completed")
    assert len(stdio.sent("tools/call")) == 1


def test_a_handler_calls_a_servers_tool_and_only_then_is_a_server_started(pawl, folder, stdio):
    handlers = [
        {"name": "hello", "match": "^hi", "reply": "Hello."},
        {"name": "direct", "match": "^(go)", "tool": "act", "arguments": {"word": "{{1}}"}},
    ]
    agent(folder, stdio(), handlers=handlers)
    assert pawl("run", "agent.yaml", "hi").stdout == "Hello.\n" and stdio.sent() == []
    assert pawl(*RUN).stdout == 'act {"word": "go"}\n'


def test_a_resumed_run_keeps_the_list_that_it_started_with(pawl, folder, each):
    agent(folder, each(tools=[listed("act")]))
    pawl(*RUN, code=NEEDS_SOMEONE)
    (folder / "agent.yaml").unlink()
    pawl("approve", pawl.request())
    assert pawl("resume", "r").stdout == "act {}\n"
    assert len(each.sent("tools/list")) == 1


def test_a_write_that_its_server_dies_in_is_in_doubt(pawl, folder, each):
    agent(folder, each(tools=WRITER) | {"attempts": 3}, call(do="die once"))
    assert pawl.json(*RUN, code=NEEDS_SOMEONE)["status"] == "in_doubt"
    assert len(each.sent("tools/call")) == 1
    pawl("resolve", "r", "--retry")
    assert pawl("resume", "r").stdout == 'act {"do": "die once"}\n'
    assert len({sent["params"]["_meta"]["pawl/idempotencyKey"] for sent in each.sent("tools/call")}) == 1


def test_a_read_that_its_server_dies_in_is_tried_again(pawl, folder, each):
    agent(folder, each() | {"attempts": 2}, call(do="die once"))
    assert pawl(*RUN).stdout == 'act {"do": "die once"}\n'


def heard_cancel(servers):
    if (servers.era, servers.transport) == ("stateless", "http"):
        return servers.http.seen[-1].hung_up and not servers.sent("notifications/cancelled")
    ids = [sent["params"]["requestId"] for sent in servers.sent("notifications/cancelled")]
    return ids == [servers.sent("tools/call")[0]["id"]]


def test_a_cancel_reaches_the_server(pawl, folder, each):
    agent(folder, each(tools=WRITER), call(do="stall"))
    running = pawl.start(*RUN)
    wait_until(lambda: each.sent("tools/call"))
    pawl("cancel", "r")
    finish(running, CANCELLED)
    wait_until(lambda: heard_cancel(each))


def test_a_call_that_takes_too_long_is_withdrawn(pawl, folder, each):
    agent(folder, each() | {"timeout": "300ms"}, call(do="stall"))
    assert (
        '(timeout): the MCP server "s": it did not answer within its timeout of 300 ms' in pawl(*RUN).stdout
    )
    wait_until(lambda: heard_cancel(each))


@pytest.mark.parametrize(
    ("arguments", "seen"),
    [
        ({"result": said("No such file.") | {"isError": True}}, "Error (tool): No such file."),
        ({"result": {"content": [], "structuredContent": {"n": 1}}}, '{"n":1}'),
        ({"result": said("one") | {"structuredContent": {"n": 1}}}, "one"),
        (
            {
                "result": {
                    "content": [
                        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
                        {"type": "resource", "resource": {"uri": "note:1", "text": "A note."}},
                        {"type": "resource_link", "name": "more", "uri": "note:2"},
                    ]
                }
            },
            "[image, image/png, not shown]\nA note.\n[resource_link, more, note:2]",
        ),
        ({"result": 5}, "is not the result of a tool"),
        ({"result": {"resultType": "input_required"}}, "asked for more input over 8 times"),
        ({"do": "refuse"}, 'Error (mcp): the MCP server "s": No: unset (error -32603)'),
        ({"do": "flood", "bytes": 2**25 + 1}, "a message that is too large"),
    ],
)
def test_what_the_model_sees_of_a_result(pawl, folder, stdio, arguments, seen):
    agent(folder, stdio(), call(**{"do": "return"} | arguments))
    output = pawl.json(*RUN)["output"]
    assert output == seen or (output.startswith("Error (") and seen in output)


def test_a_result_past_the_servers_own_limit_is_refused(pawl, folder, stdio):
    agent(folder, stdio() | {"max_output_bytes": 1000}, call(do="flood", bytes=1001))
    assert "the call succeeded, with more than 1000 bytes" in pawl.json(*RUN)["output"]


def test_large_arguments_and_results_pass_whole(pawl, folder, each):
    agent(folder, each(), call(text="é" * 400_000))
    assert pawl.json(*RUN)["output"].endswith(f"of {400_000 + 16} characters.]")


@pytest.mark.parametrize(
    ("given", "answer"),
    [
        ({}, {"action": "decline"}),
        ({"elicitation": "defaults"}, {"action": "accept", "content": {"size": 3}}),
    ],
)
def test_a_servers_question_is_declined_unless_the_file_says_otherwise(pawl, folder, each, given, answer):
    agent(folder, each() | given, call(do="ask"))
    assert json.loads(pawl(*RUN).stdout) == answer


def test_a_server_gets_a_pong_and_no_sampling(pawl, folder, stdio):
    agent(
        folder, stdio(), *[call(do="ask", question={"method": m}) for m in ("ping", "sampling/createMessage")]
    )
    assert set(pawl(*RUN).stdout.splitlines()) == {"{}", '{"code": -32601, "message": "Method not found"}'}


def test_a_schema_that_pawl_cannot_read_reaches_the_model_whole_and_its_tool_works(pawl, folder, stdio):
    odd = {"type": "object", "properties": {"n": {"type": "integer", "nullable": True, "$anchor": "n"}}}
    plain = {"type": "object", "properties": {"n": {"type": "integer"}}}
    server = stdio(tools=[listed("odd", odd), listed("plain", plain), {"name": "bare"}])
    schemas = {name: each["parameters"] for name, each in offered(pawl, folder, s=server).items()}
    assert schemas == {"odd": odd, "plain": plain, "bare": {"type": "object", "properties": {}}}
    agent(folder, server, call("odd", n=None), call("plain", n=None))
    pawl("run", "agent.yaml", "go", "--id", "second", code=NEEDS_SOMEONE)
    pawl("approve", pawl.request())
    first, second = pawl("resume", "second").stdout.splitlines()
    assert first == 'odd {"n": null}' and "do not fit" in second


def test_each_servers_tool_in_a_clash_takes_its_servers_name(pawl, folder, stdio):
    one = stdio(tools=[listed("find"), listed("own"), listed("alone"), listed("x" * 70)])
    two = stdio(tools=[listed("find"), listed("hidden")]) | {"only": ["find"]}
    three = stdio(tools=[listed("find"), listed("b")]) | {"prefix": "t-", "tools": {"b": {"name": "bee"}}}
    names = list(offered(pawl, folder, tool("own"), one=one, two=two, three=three))
    assert names == ["own", "one_find", "one_own", "alone", "x" * 64, "two_find", "t-find", "bee"]


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({}, {"tools": {"acts": {"effect": "read"}}}, 'has no tool "acts" (did you mean "act"?)'),
        ({}, {"only": ["nothing"]}, 'has no tool "nothing"; remove it'),
        ({"tools": [listed("a.b"), listed("a/b")]}, {}, 'would both be called "s_a_b"; give it a `name`'),
        ({"endless": True}, {}, "more than 1024 tools or 1024 pages"),
        ({"version": "1999-01-01"}, {}, 'it speaks the versions ["1999-01-01"]'),
        ({"era": "stateless", "versions": ["2099-01-01"]}, {}, 'it speaks the versions ["2099-01-01"]'),
        ({}, {"command": ["no-such-server"]}, "cannot run no-such-server: no such program in PATH"),
        ({}, {"command": ["sh", "-c", "echo No folder. >&2; exit 2"]}, "sh exited with status 2: No folder."),
        (
            {},
            {"command": ["sh", "-c", "echo Log in first. >&2; cat >/dev/null"], "start_timeout": "1s"},
            "within its start_timeout of 1000 ms: Log in first.",
        ),
    ],
)
def test_a_server_that_cannot_be_used_fails_the_run_and_says_why(
    pawl, folder, stdio, options, given, message
):
    agent(folder, stdio(**options) | given)
    error = pawl.json(*RUN, code=FAILED)["error"]["message"]
    assert error.startswith('the MCP server "s"') and message in error


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("<html>", "its reply held no answer; check that this is an MCP endpoint"),
        (lambda x: x.reply("Who are you?", 401), "HTTP 401: Who are you?"),
        (
            lambda x: x.reply("", 307, {"Location": "/mcp/"}),
            "a redirect to /mcp/, which Pawl does not follow",
        ),
    ],
)
def test_an_address_that_is_no_server_says_so(pawl, folder, answer, message):
    with Loopback(answer) as server:
        agent(folder, {"url": server.url})
        assert message in pawl.json(*RUN, code=FAILED)["error"]["message"]
    assert {seen.target for seen in server.seen} == {"/"}


def test_a_forgotten_session_is_opened_again_and_the_last_one_is_ended(pawl, folder, http):
    model = script(
        {"user": ".", "call": call("pause")}, {"tool": "pause", "call": [call(), call(n=1)]}, REPEAT
    )
    folder.agent(tool("pause"), mcp={"s": http(tools=WRITER)}, model=model)
    folder.hold("pause")
    running = pawl.start(*RUN)
    folder.await_entry("pause")
    http.http.session = None
    folder.release("pause")
    assert finish(running).stdout == 'act {}\nact {"n": 1}\n'
    assert len(http.sent("initialize")) == len(http.sent("tools/call")) == 2
    last = http.http.seen[-1]
    assert (last.method, last.headers["mcp-session-id"]) == ("DELETE", http.http.session)


def test_a_stream_that_is_cut_is_resumed_after_its_last_whole_event(pawl, folder, http):
    agent(folder, http(tools=WRITER, cuts=True))
    assert pawl(*RUN).stdout == "act {}\n"
    assert len(http.sent("tools/call")) == 1


def test_marked_arguments_are_repeated_in_headers_as_data(pawl, folder, http):
    def marked(**types):
        return {"properties": {name: {"type": kind, "x-mcp-header": name} for name, kind in types.items()}}

    schema = marked(a="string", b="string", c="integer", d="string", e=["boolean", "null"])
    tools = [listed("act", schema, readOnlyHint=True), listed("bad", marked(a="object"), readOnlyHint=True)]
    agent(folder, http(era="stateless", tools=tools), call(a="x\r\nEvil: 1", b="", c=7, e=None), call("bad"))
    assert 'there is no tool "bad"' in pawl(*RUN).stdout
    headers = http.http.seen[-1].headers
    mirrored = {name: value for name, value in headers.items() if name.startswith(("mcp-param", "evil"))}
    assert mirrored == {"mcp-param-a": "=?base64?eA0KRXZpbDogMQ==?=", "mcp-param-b": "", "mcp-param-c": "7"}


@pytest.mark.parametrize("do", ["leak", "refuse", "die"])
def test_a_secret_that_a_server_echoes_is_hidden(pawl, folder, each, do):
    named = {"pass_env": ["TOKEN"]} if each.transport == "stdio" else {"bearer_env": "TOKEN"}
    agent(folder, each() | named, call(do="leak"), call(do=do))
    done = pawl(*RUN, env={"TOKEN": "made-up-0451"})
    assert_nowhere(pawl, folder, [done], "-0451")


def test_a_server_gets_only_the_variables_that_are_named(pawl, folder, stdio):
    agent(folder, stdio(), call(do="leak"))
    assert pawl(*RUN, env={"TOKEN": "made-up-0451"}).stdout == "unset\n"


@pytest.mark.parametrize("stubborn", [False, True])
def test_a_server_ends_before_pawl_does(pawl, folder, stdio, stubborn):
    agent(folder, stdio(stubborn=stubborn))
    pawl(*RUN)
    assert len(stdio.sent("(end of input)")) == 1 and not stdio.alive()


def test_a_server_dies_with_pawl_and_its_write_is_in_doubt(pawl, folder, stdio):
    agent(folder, stdio(tools=WRITER, stubborn=True), call(do="stall"))
    running = pawl.start(*RUN)
    wait_until(lambda: stdio.sent("tools/call"))
    running.kill()
    wait_until(lambda: not stdio.alive())
    assert pawl.json("resume", "r", code=NEEDS_SOMEONE)["status"] == "in_doubt"


def test_a_run_keeps_its_own_server_over_a_short_wait_and_no_longer_than_it_lasts(pawl, folder, stdio):
    count = call(do="count")
    model = script({"user": ".", "call": count}, {"result": "call 1", "call": count}, REPEAT)
    folder.agent(mcp={"s": stdio(tools=[listed("act")]) | {"keep_alive": "1h"}}, model=model)
    worker = pawl.start("work")
    for run in ("first", "second"):
        pawl("run", "agent.yaml", "go", "--id", run, "--detach")
        for _ in range(2):
            pawl("approve", wait_until(lambda: pawl.json("approvals"))[0]["id"])
        assert wait_until(lambda run=run: pawl.json("show", run)["output"]) == "call 2"
        wait_until(lambda: not stdio.alive())
    assert worker.poll() is None
    worker.send_signal(signal.SIGINT)
    finish(worker, None)


@pytest.mark.parametrize(("runs", "keep_alive", "left"), [(1, "50ms", 0), (18, "1h", 16)])
def test_waiting_runs_hold_few_servers_and_not_for_long(pawl, folder, stdio, runs, keep_alive, left):
    agent(folder, stdio(tools=[listed("act")]) | {"keep_alive": keep_alive})
    pawl(
        "run",
        "agent.yaml",
        "--each",
        folder.write("all.jsonl", "".join(f"{n}\n" for n in range(runs))),
        "--detach",
    )
    worker = pawl.start("work")
    wait_until(lambda: len(pawl.json("approvals")) == runs and len(stdio.alive()) == left)
    assert worker.poll() is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mcp: [a]", '"mcp" must be a mapping of names to servers'),
        ("mcp: {a b: {url: 'http://h'}}", "up to 64 ASCII letters"),
        ("mcp: {s: {only: [a]}}", 'needs one of "command", "url" and "url_env"'),
        ("mcp: {s: {command: npx, args: [x]}}", "write command: [PROGRAM, ARGUMENT...]"),
        ("mcp: {s: {command: ./missing}}", "cannot run"),
        ("mcp: {s: {command: x, bearer_env: T}}", '"bearer_env" is only for a server with a "url"'),
        ("mcp: {s: {url: 'http://h', pass_env: [T]}}", '"pass_env" is only for a server with a "command"'),
        ("mcp: {s: {url: 'http://h/{{a}}'}}", "take no placeholders"),
        ("mcp: {s: {url: 'http://h', headers: {Authorization: abc}}}", "use bearer_env or headers_env"),
        ("mcp: {s: {command: x, tools: [a]}}", 'to choose tools, use "only"'),
        ("mcp: {s: {command: x, tools: {a: {efect: read}}}}", '(did you mean "effect"?)'),
    ],
)
def test_a_broken_entry_is_refused_with_its_line(pawl, folder, text, message):
    folder.write("a.yaml", f"model: {{provider: script, rules: [{{say: hi}}]}}\n{text}\n")
    said_back = pawl("check", "a.yaml", code=BAD_INPUT).stderr
    assert said_back.startswith("pawl: a.yaml:2: ") and message in said_back
