"""What the server does by default to keep others out, and how it starts and stops."""

import json
import re
import resource
import select
import signal
import socket

import pytest
from harness import BAD_INPUT, PATIENCE, ROOT, finish, wait_until
from served import TOKEN

READER = "a-token-that-only-reads"
BEARER = f"Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"


def why_forbidden(reply):
    assert reply["error"]["code"] == "forbidden"
    return reply["error"]["message"]


def routes(server, run, request):
    """Every operation, aimed at things that exist, so that only the token stands in its way."""
    names = {"agents": "helper", "models": "helper", "workflows": "release", "sessions": "s", "runs": "go"}
    for pattern, item in server.spec["paths"].items():
        section = (pattern.split("/") + [""])[2]
        target = request if section == "requests" else run
        for method in item:
            yield method.upper(), pattern.format(id=target, name=names.get(section), position=1)


@pytest.fixture
def busy(serve, folder):
    """A server with a finished turn, a run that waits, and a read-only token."""
    tokens = folder.write("tokens.yaml", [{"name": "board", "token_env": "READER", "read_only": True}])
    server = serve(folder.agent(), "--tokens", tokens, env={"READER": READER})
    turn = server.turn("hi", session="s")
    server.reach("completed", turn)
    server.plan({"ask": 1})
    before = server.reach("waiting"), server.get("/api/runs")
    yield server, turn
    assert (server.get("/api/runs/r"), server.get("/api/runs")) == before


@pytest.mark.parametrize("token", [None, "wrong", TOKEN[:-1], TOKEN + "x"])
def test_every_route_refuses_a_request_without_a_valid_token(busy, token):
    server, _ = busy
    everything = list(routes(server, "r", server.request()["id"]))
    assert len(everything) >= 30
    for method, path in [*everything, ("GET", "/nowhere"), ("GET", f"/api/me?token={TOKEN}")]:
        assert server.ask(method, path, status=401, token=token)["error"]["code"] == "unauthorized"
    assert server.send("GET", "/api/me", token=token).headers["WWW-Authenticate"] == "Bearer"


def test_a_read_only_token_may_use_every_route_that_reads_and_no_other(busy):
    server, turn = busy
    request = server.request()["id"]
    for method, path in routes(server, turn, request):
        with server.send(method, path, token=READER) as response:
            assert response.status == (200 if method == "GET" else 403), path
    for method, path in routes(server, "r", request):
        if method != "GET":
            assert "read" in why_forbidden(server.ask(method, path, status=403, token=READER))
    me, main = server.get("/api/me", token=READER), server.get("/api/me")
    assert (me["name"], me["read_only"], main["name"], main["read_only"]) == ("board", True, "admin", False)


def test_a_start_only_token_may_post_a_webhook_and_do_nothing_else(serve, folder):
    sender = "a-token-that-only-starts"
    tokens = folder.write("tokens.yaml", [{"name": "monitor", "token": sender, "start_only": True}])
    server = serve(folder.agent(), "--tokens", tokens)
    server.plan({"ask": 1})
    request = server.request()
    webhooks = [("POST", "/api/agents/helper/runs"), ("POST", "/api/workflows/release/runs")]
    for method, path in set(routes(server, "r", request["id"])) - set(webhooks):
        assert "may only post" in why_forbidden(server.ask(method, path, status=403, token=sender))
    assert server.request() == request
    for _, path in webhooks:
        assert "choose an id" in why_forbidden(server.post(f"{path}?id=r", status=403, token=sender))
        server.post(path, status=201, token=sender)


def test_a_start_only_token_learns_nothing_of_what_a_run_holds_by_posting_again(serve, folder):
    sender = "a-token-that-only-starts"
    tokens = folder.write("tokens.yaml", [{"name": "monitor", "token": sender, "start_only": True}])
    server = serve(folder.agent(), "--tokens", tokens)
    for path, body, status, member in [
        ("/api/agents/helper/runs", "Hello.", "completed", "output"),
        ("/api/workflows/plan/runs", [{"ask": 1}], "waiting", "waiting"),
        ("/api/workflows/plan/runs", [{"llm": "with no model"}], "failed", "error"),
    ]:
        run = server.post(f"{path}?key_from=body", body, status=201, token=sender)["id"]
        server.reach(status, run)
        assert server.post(f"{path}?key_from=body", body)[member]
        told = server.post(f"{path}?key_from=body", body, token=sender)
        assert (told["id"], told["status"], told["withheld"]) == (run, status, True)
        assert (told["output"], told["error"], told["waiting"]) == (None, None, [])
        assert not {"input", "session"} & set(told)


def test_only_known_hosts_and_origins_are_answered(serve):
    server = serve("--allow-host", "pawl.example.com")
    for host in ("localhost", "LOCALHOST:9", "[::1]:80", "pawl.example.com", "pawl.example.com:8443"):
        server.get("/api/me", headers={"Host": host})
    for host in ("example.com", "localhost.example.com", "127.0.0.1.example.com", "localhost:1@x", ""):
        for path in ("/api/me", "/"):
            assert "Host" in why_forbidden(server.get(path, headers={"Host": host}, status=403))
    for origin in (server.url, "https://pawl.example.com"):
        server.get("/api/me", headers={"Origin": origin})
    for origin in ("null", "http://127.0.0.1:1", f"{server.url}.example.com", "http://pawl.example.com"):
        refusal = server.post("/api/workflows/plan/runs", [], headers={"Origin": origin}, status=403)
        assert "origins" in why_forbidden(refusal)


def test_only_the_errors_of_the_chat_protocol_have_its_type(serve):
    server = serve()
    assert server.get("/api/runs/none", status=404)["error"].keys() == {"code", "message"}
    assert server.get("/v1/models/none", status=404)["error"]["type"] == "not_found"
    assert server.get("/v1/models", status=401, token="wrong")["error"]["type"] == "unauthorized"


def test_replies_and_the_consoles_files_come_with_a_strict_policy(serve):
    server, console = serve(), ROOT / "workers/server/console"
    headers = server.send("GET", "/api/me").headers
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert (headers["X-Content-Type-Options"], headers["Access-Control-Allow-Origin"]) == ("nosniff", None)
    for file in (file for file in console.rglob("*") if file.suffix in (".html", ".js", ".css", ".svg")):
        path = "/" if file.name == "index.html" else f"/console/{file.relative_to(console)}"
        with server.send("GET", path, token=None) as response:
            assert response.read() == file.read_bytes()
            assert response.headers["Content-Security-Policy"] == headers["Content-Security-Policy"]


def test_a_token_is_made_and_printed_unless_one_is_given(app):
    def greeting(token):
        process = app.start("serve", "--listen", "0", env={"PAWL_TOKEN": token})
        lines = process.stderr.readline() + process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        finish(process)
        return lines

    made = [re.search(r"http://127\.0\.0\.1:\d+/#token=(\w{32})\n", greeting(""))[1] for _ in range(2)]
    assert made[0] != made[1]
    assert TOKEN not in greeting(TOKEN)


def test_the_token_that_was_made_opens_the_api(app):
    process = app.start("serve", "--listen", "0", "--json", env={"PAWL_TOKEN": ""})
    told = json.loads(process.stdout.readline())
    with socket.create_connection(("127.0.0.1", int(told["url"].rsplit(":", 1)[1]))) as client:
        client.sendall(f"GET /health HTTP/1.1\r\n{BEARER.replace(TOKEN, told['token'])}\r\n".encode())
        assert client.recv(12) == b"HTTP/1.1 200"


def status_of(server, head, body=b""):
    with server.connect() as client:
        client.sendall(f"{head}\r\n".encode() + body)
        return int(client.recv(12).split()[1])


def test_bodies_and_headers_have_limits(serve):
    server, most = serve(), 8 << 20
    post = f"POST /api/workflows/plan/runs HTTP/1.1\r\n{BEARER}"
    assert status_of(server, f"{post}Content-Length: {most + 1}\r\n") == 413
    chunks = b"100000\r\n%s\r\n" % (b" " * (1 << 20)) * 8 + b"2\r\n[]\r\n0\r\n\r\n"
    assert status_of(server, f"{post}Transfer-Encoding: chunked\r\n", chunks) == 413
    assert status_of(server, f"{post}Padding: {'x' * 37000}\r\n") == 431
    assert server.get("/api/runs")["runs"] == []
    assert status_of(server, f"{post}Content-Length: {most}\r\n", b"[]".ljust(most)) == 201


def test_idle_and_trickling_clients_are_cut_off_and_a_quiet_stream_is_not(serve):
    server = serve("--idle-timeout", "1s")
    server.plan({"signal": "go"})
    stream = server.stream("/api/runs/r/events")
    stream.until("status", status="waiting")
    with server.connect() as idle, server.connect() as slow:
        slow.sendall(b"GET /health HTTP/1.1\r\nPadding: ")
        wait_until(lambda: select.select([slow], [], [], 0.1)[0] or not slow.send(b"x"))
        assert idle.recv(1) == b""
    with server.connect() as later:
        assert later.recv(1) == b""
    server.post("/api/runs/r/signals/go")
    assert stream.rest()[-1].data["status"] == "completed"


def test_streams_cannot_take_every_connection(serve, folder):
    server = serve(folder.agent(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)))
    streams = [server.stream("/api/changes") for _ in range(56)]
    assert server.get("/api/changes", status=503)["error"]["code"] == "busy"
    chat = {"model": "helper", "messages": [{"role": "user", "content": "hi"}]}
    server.post("/v1/chat/completions", chat, status=503)
    assert server.get("/api/runs")["runs"] == []
    for stream in streams:
        stream.close()
    wait_until(lambda: server.metrics()["pawl_http_streams"] == 0)


def test_sigterm_ends_streams_and_lets_the_step_in_flight_finish(serve, folder):
    server = serve()
    folder.hold("pay")
    server.plan({"once": "pay"}, {"step": "next"})
    folder.await_entry("pay")
    streams = [server.stream("/api/runs/r/events"), server.stream("/api/changes")]
    server.process.send_signal(signal.SIGTERM)
    assert [stream.rest()[-1].data["code"] for stream in streams] == ["stopped"] * 2
    with pytest.raises(ConnectionRefusedError):
        server.connect()
    assert server.process.poll() is None
    folder.release("pay")
    finish(server.process)
    assert folder.ledger() == ["pay"]
    server.start()
    server.reach("completed")
    assert folder.ledger() == ["pay", "next"]


def test_a_client_that_never_finishes_its_request_cannot_keep_the_server_from_stopping(serve):
    server = serve("--idle-timeout", f"{PATIENCE * 2}s")
    with server.connect() as client:
        head = (
            f"POST /api/runs/r/cancel HTTP/1.1\r\n{BEARER}Content-Length: 9\r\nExpect: 100-continue\r\n\r\n"
        )
        client.sendall(head.encode())
        assert client.recv(12) == b"HTTP/1.1 100"
        server.stop()


@pytest.mark.parametrize(
    ("arguments", "tokens", "words"),
    [
        (["--listen", "0.0.0.0:0"], None, "--allow-host"),
        (["--listen", "localhost"], None, "--listen takes"),
        (["--listen", "127.0.0.1:70000"], None, "--listen takes"),
        (["--allow-host", "https://pawl.example.com"], None, "one name"),
        (["--allow-host", "pawl.example.com"], "- {name: ana, token: hush}", "could be guessed"),
        (["--idle-timeout", "30"], None, "such as 30s"),
        (["missing.yaml"], None, "missing.yaml"),
        (["agent.yaml", "./agent.yaml"], None, "another file"),
        ([], "ana: hush", "t.yaml:1: tokens must be a list"),
        ([], "- hush", "t.yaml:1: a token must be a mapping"),
        ([], "- {name: ana}", 't.yaml:1: a token needs one of "token"'),
        ([], "- {name: ana, token_env: NOT_SET_ANYWHERE}", "NOT_SET_ANYWHERE is not set"),
        ([], "- {name: ana, token: hush, readonly: true}", 'did you mean "read_only"'),
        ([], "- {name: a, token: hush}\n- {name: b, token: hush}", 't.yaml:2: "a" has this token'),
        ([], "- {name: ana, token: hush, read_only: true, start_only: true}", "cannot be both"),
        ([], "- {name: ana, token: hush, read_only: null}", "must be true or false"),
        ([], "- {name: ana, token: hush, start_only: null}", "must be true or false"),
        ([], "- {name: ana, token: hush hush}", "no spaces"),
    ],
)
def test_a_bad_option_gets_one_line_and_makes_no_store(app, folder, arguments, tokens, words):
    folder.agent()
    more = ["--tokens", folder.write("t.yaml", tokens)] if tokens else []
    (line,) = app("serve", *arguments, *more, code=BAD_INPUT).stderr.splitlines()
    assert words in line and "hush" not in line
    assert not (folder / ".pawl").exists()


def test_a_port_that_is_taken_is_named(serve, app):
    port = serve().port
    assert f"cannot listen on 127.0.0.1:{port}" in app("serve", "--listen", str(port), code=BAD_INPUT).stderr
