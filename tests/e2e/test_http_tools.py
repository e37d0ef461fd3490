"""HTTP requests as an agent's tools, and as steps of a C workflow."""

import json
import socket
import time

import pytest
from harness import BAD_INPUT, BUILD, CANCELLED, FAILED, NEEDS_SOMEONE, finish, script, wait_until
from loopback import Exchange, Loopback
from test_secrets import assert_nowhere

RUN = ("run", "agent.yaml", "go", "--id", "r")
PARAMETERS = {"type": "object", "properties": {name: {} for name in ("id", "a", "b")}, "required": ["id"]}


def agent(folder, http, arguments=None, **keys):
    model = script(
        {"user": ".", "call": {"name": "t", "arguments": arguments or {"id": 1}}}, {"say": "{{result}}"}
    )
    return folder.agent({"name": "t", "http": http, "parameters": PARAMETERS} | keys, model=model)


def status(code, body="", **headers):
    return lambda exchange: exchange.reply(body, code, {k.replace("_", "-"): v for k, v in headers.items()})


@pytest.mark.parametrize(
    ("http", "arguments", "target", "body"),
    [
        ({"url": "/n/{{id}}"}, {"id": "a/b?c#d%é @"}, "/n/a%2Fb%3Fc%23d%25%C3%A9%20%40", ""),
        ({"url": "/{{ id }}.json"}, {"id": "{v1.2}", "a": "x"}, "/%7Bv1.2%7D.json?a=x", ""),
        ({"url": "/?q={{id}}"}, {"id": "..&role=admin"}, "/?q=..%26role%3Dadmin", ""),
        (
            {"url": "/?role=guest"},
            {"id": [1, True], "a": None, "role": "admin"},
            "/?role=guest&id=1&id=true",
            "",
        ),
        (
            {"url": "/", "query": {"v": "1.0", "q": "is:{{id}}", "p": "{{a}}"}},
            {"id": 7},
            "/?v=1.0&q=is%3A7",
            "",
        ),
        ({"url": "/{{id}}", "method": "put"}, {"id": 1, "a": [2**62]}, "/1", f'{{"a":[{2**62}]}}'),
        (
            {"url": "/", "body": {"n": "{{id}}", "say": ["Re: {{a}}", "{{b}}"], "b": "{{b}}", "ok": True}},
            {"id": 1, "a": '","admin":"1'},
            "/",
            '{"n":1,"say":["Re: \\",\\"admin\\":\\"1"],"ok":true}',
        ),
        ({"url": "/", "body": "Deployed {{id}}"}, {"id": "v2"}, "/", "Deployed v2"),
        (
            {"url": "/", "method": "POST", "headers": {"content-type": "application/x-www-form-urlencoded"}},
            {"id": "a&b=c", "a": 2},
            "/",
            "id=a%26b%3Dc&a=2",
        ),
    ],
)
def test_arguments_stay_data(pawl, folder, http, arguments, target, body):
    with Loopback("Done.") as server:
        agent(folder, http | {"url": server.url + http["url"]}, arguments)
        assert pawl(*RUN).stdout == "Done.\n"
    assert [(seen.target, seen.body.decode()) for seen in server.seen] == [(target, body)]


@pytest.mark.parametrize(
    "arguments",
    [{"id": text} for text in ("..", ".", "", "../admin", "a/../../b", "..\\a", "..;x", None)]
    + [{"id": 1, "a": text} for text in ("x\r\nEvil: 1", "x\n", "x\0y")],
)
def test_an_argument_that_would_change_the_requests_shape_goes_back_to_the_model(pawl, folder, arguments):
    with Loopback("Done.") as server:
        agent(folder, {"url": server.url + "/notes/{{id}}/text", "headers": {"X-A": "{{a}}"}}, arguments)
        assert pawl(*RUN).stdout.startswith("Error (invalid): ")
    assert server.seen == []


def test_a_programs_arguments_reach_it_only_as_input(pawl, folder):
    arguments = {"id": "$(touch made); --help {{id}}"}
    model = script(
        {"user": ".", "call": {"name": "t", "arguments": {"id": "{{user}}"}}}, {"say": "{{result}}"}
    )
    folder.agent({"name": "t", "command": ["sh", "-c", 'echo "$0" $#; cat', "{{id}}"]}, model=model)
    words, given = pawl("run", "agent.yaml", arguments["id"]).stdout.splitlines()
    assert (words, json.loads(given)) == ("{{id}} 0", arguments) and not (folder / "made").exists()


def test_a_post_that_a_reused_connection_swallows_is_sent_once_and_is_in_doubt(pawl, folder):
    with Loopback("Ready.", Exchange.hang_up, "Charged.") as server:
        folder.agent(
            {"name": "look", "http": {"url": server.url}, "effect": "read"},
            {"name": "pay", "http": {"url": server.url, "method": "POST"}, "attempts": 3},
            model=script(
                {"user": ".", "call": {"name": "look"}},
                {"tool": "look", "call": {"name": "pay"}},
                {"say": "{{result}}"},
            ),
        )
        assert pawl.json(*RUN, code=NEEDS_SOMEONE)["status"] == "in_doubt"
        look, pay = server.seen
        assert (pay.method, pay.connection) == ("POST", look.connection)
        assert f"http pay (POST {server.url})" in pawl("show", "r").stdout
        pawl("resolve", "r", "--retry")
        assert pawl("resume", "r").stdout == "Charged.\n"
    first, second, third = (seen.headers["idempotency-key"] for seen in server.seen)
    assert first != second == third


@pytest.mark.parametrize(
    ("answer", "keys", "requests", "result"),
    [
        (status(404, "No such note.\n"), {}, 1, "HTTP 404: No such note."),
        (status(500), {}, 1, "HTTP 500"),
        (status(500), {"effect": "read"}, 2, "Done."),
        (status(503), {}, 2, "Done."),
        (status(504), {}, 1, None),
        (status(504), {"idempotent": True}, 2, "Done."),
        (Exchange.hang_up, {"idempotent": True}, 2, "Done."),
        (Exchange.stall, {"timeout": "300ms"}, 1, None),
        (Exchange.stall, {"timeout": "300ms", "effect": "read", "attempts": 1}, 1, "within 300 ms"),
        (status(204), {}, 1, "HTTP 204"),
        (status(303, Location="/made"), {}, 1, "HTTP 303"),
        (status(307, Location="/other"), {}, 1, "a redirect to /other, which Pawl does not follow"),
        (status(200, b"caf\xe9"), {}, 1, "caf\ufffd"),
        (status(200, b"\x89PNG\0"), {}, 1, "HTTP 200, with 5 bytes that are not text"),
        (status(200, "x" * 11), {"max_output_bytes": 10}, 1, "or raise max_output_bytes"),
        (status(200, "x" * 10), {"max_output_bytes": 10}, 1, "x" * 10),
    ],
)
def test_how_a_request_ends(pawl, folder, answer, keys, requests, result):
    """A result of None means in doubt."""
    with Loopback(answer, "Done.") as server:
        agent(folder, {"url": server.url, "method": "POST"}, **{"attempts": 2} | keys)
        report = pawl.json(*RUN, code=None)
    assert report["output"].endswith(result) if result else report["status"] == "in_doubt"
    assert len(server.seen) == requests


def test_a_write_that_never_reached_its_server_is_not_in_doubt(pawl, folder):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        agent(folder, {"url": f"http://127.0.0.1:{held.getsockname()[1]}", "method": "POST"})
        assert pawl(*RUN).stdout.endswith(": connection refused\n")


def test_a_head_request_waits_for_no_body(pawl, folder):
    with Loopback("Unsent.") as server:
        agent(folder, {"url": server.url, "method": "HEAD"}, timeout="20s")
        assert pawl(*RUN).stdout == "HTTP 200\n"


def test_the_wait_that_a_server_asks_for_is_kept(pawl, folder):
    with Loopback(status(429, Retry_After="1"), "Done.") as server:
        agent(folder, {"url": server.url, "idempotency_header": "X-Request"}, attempts=2)
        started = time.monotonic()
        pawl(*RUN)
    assert time.monotonic() - started >= 1
    assert server.seen[0].headers["x-request"] == server.seen[1].headers["x-request"]


def test_a_cancel_closes_the_connection(pawl, folder):
    with Loopback(Exchange.stall) as server:
        agent(folder, {"url": server.url, "method": "POST"})
        running = pawl.start(*RUN)
        wait_until(lambda: server.seen)
        pawl("cancel", "r")
        finish(running, CANCELLED)
        wait_until(lambda: server.seen[0].hung_up)


@pytest.mark.parametrize("code", [200, 401, 302])
def test_secrets_are_read_at_the_call_and_hidden_when_echoed(pawl, folder, code):
    def echo(exchange):
        text = f"{exchange.seen.target} {exchange.seen.headers} {exchange.seen.headers['x-key'].split()[1]}"
        exchange.reply(text, code, {"Location": text, "Set-Cookie": "s=cookie-0451"})

    with Loopback(echo) as server:
        named = {
            "url_env": "URL",
            "bearer_env": "A",
            "headers_env": {"X-Key": "B"},
            "query_env": {"key": "C"},
        }
        agent(folder, named)
        env = {"URL": server.url + "/hook", "A": "a-0451\n", "B": "Basic made-up-0451", "C": "c/+ -0451"}
        blocked = pawl(*RUN, env=env | {"C": ""}, code=NEEDS_SOMEONE)
        assert "the variable C is not set" in blocked.stderr and server.seen == []
        pawl("approve", pawl.request())
        done = pawl("resume", "r", env=env)
    (seen,) = server.seen
    assert seen.target == "/hook?id=1&key=c%2F%2B%20-0451"
    assert (seen.headers["authorization"], seen.headers["x-key"]) == ("Bearer a-0451", "Basic made-up-0451")
    assert_nowhere(pawl, folder, [blocked, done], "-0451", server.url)


@pytest.mark.parametrize(
    ("http", "message"),
    [
        ("{url: 'file:///notes.txt'}", "it must start with http:// or https://"),
        ("{url: 'http://{{id}}.h/'}", "only after the host"),
        ("{url: 'http://h{{id}}'}", "only after the host"),
        ("{url: 'http://me:pw@h/'}", "use bearer_env or headers_env"),
        ("{url: 'http://h/{id}'}", "write a placeholder as {{name}}"),
        ("{url: 'http://h/?k=${KEY}'}", "${...} is not expanded"),
        ("{url: 'http://h/{{other}}'}", "{{other}} is not among the tool's parameters"),
        ("{url: 'http://h/{{a}}'}", 'list it under "required"'),
        ("{method: GET}", 'needs either "url" or "url_env"'),
        ("{url: 'http://h', method: 'GET /'}", "a word such as GET"),
        ("{url: 'http://h', headers: {Host: '{{id}}'}}", "the model may not choose the host"),
        ("{url: 'http://h', headers: {X-Api-Key: abc}}", "would be stored with every run"),
        ("{url: 'http://h', headers: {Content-Length: 1}}", "Pawl sets this header itself"),
        ("{url: 'http://h', bearer_env: sk-abc}", "takes names of variables"),
        ("""{url: 'http://h', body: '{"n": "{{id}}"}'}""", "write it as a mapping"),
        ("{url: 'http://h'}, command: [cat]", "not both"),
        ("{url: 'http://h'}, pass_env: [A]", '"pass_env" is only for a tool with a "command"'),
    ],
)
def test_a_broken_request_is_refused_with_its_line(pawl, folder, http, message):
    entry = f"{{name: t, parameters: {json.dumps(PARAMETERS)}, http: {http}}}"
    folder.write("a.yaml", f"model: {{provider: script, rules: [{{say: hi}}]}}\ntools: [{entry}]\n")
    said = pawl("check", "a.yaml", code=BAD_INPUT).stderr
    assert said.startswith("pawl: a.yaml:2: ") and message in said


def fetch(pawl, code=0, **request):
    plugin = BUILD / "tests/e2e/http_plugin.so"
    return pawl.json("--plugin", plugin, "run", "fetch", "--input", json.dumps(request), code=code)


def test_pawl_http_tries_again_under_one_key_and_returns_the_reply(pawl):
    with Loopback(Exchange.hang_up, status(201, "Made.", X_Id="7")) as server:
        reply = fetch(pawl, url=server.url + "/{{n}}", values={"n": "a b"}, body={"cents": 5})["output"]
    assert (reply["status"], reply["headers"]["x-id"], reply["body"]) == (201, "7", "Made.")
    first, second = server.seen
    assert (first.method, first.target, first.body) == ("POST", "/a%20b", b'{"cents":5}')
    assert first.headers["content-type"] == "application/json"
    assert first.headers["idempotency-key"] == second.headers["idempotency-key"]


def test_pawl_http_with_once_waits_in_doubt(pawl):
    with Loopback(Exchange.hang_up) as server:
        assert fetch(pawl, NEEDS_SOMEONE, url=server.url, body="x", once=True)["status"] == "in_doubt"
    assert len(server.seen) == 1


def test_pawl_http_fails_with_the_reply_as_data(pawl):
    with Loopback(status(404, "Gone.")) as server:
        assert fetch(pawl, FAILED, url=server.url)["error"]["message"] == f"GET {server.url}: HTTP 404: Gone."
        assert fetch(pawl, url=server.url, catch=True)["output"]["body"] == "Gone."


def test_pawl_http_refuses_other_schemes(pawl, folder):
    error = fetch(pawl, FAILED, url=f"file://{folder / folder.write('note', 'A note.')}")["error"]
    assert error["code"] == "invalid" and "must start with http://" in error["message"]
