"""Notifications to commands and webhooks, from real processes."""

import base64
import hmac
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import BAD_INPUT, NEEDS_SOMEONE, finish, tool, wait_until

KEY = b"a made-up key for signing"
SECRET = "whsec_" + base64.b64encode(KEY).decode()
TO_FILE = {"command": ["sh", "-c", "cat >>heard; echo >>heard"]}


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.may_answer.wait()
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    """It has its port, but refuses connections until `start` is called."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hook, bind_and_activate=False)
    server.server_bind()
    server.posts, server.status, server.may_answer = [], 200, threading.Event()
    server.may_answer.set()
    server.target = {
        "url": f"http://127.0.0.1:{server.server_port}/hook",
        "signing_secret_env": "HOOK_SECRET",
    }
    thread = threading.Thread(target=server.serve_forever, args=(0.02,))
    server.start = lambda: (server.server_activate(), thread.start())
    yield server
    server.may_answer.set()
    if thread.is_alive():
        server.shutdown()
    server.server_close()


def verified(post, key=KEY):
    headers, body = post
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert (
        headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    )
    assert abs(time.time() - int(headers["webhook-timestamp"])) < 300
    return json.loads(body)


def heard(folder):
    file = folder / "heard"
    return [json.loads(line) for line in file.read_text().split("\n")[:-1] if line] if file.exists() else []


def test_run_delivers_its_own_notifications_and_ls_leaves_them_out(pawl, folder):
    agent = folder.agent(tool("wipe", effect="destructive"), notify=TO_FILE)
    pawl("run", agent, "Go", "--id", "r", code=NEEDS_SOMEONE)
    (asked,) = heard(folder)
    assert (asked["event"], asked["request"]["payload"]) == ("request", {"n": 1})
    pawl("approve", asked["request"]["id"])
    pawl("resume")
    assert [(told["event"], told.get("output")) for told in heard(folder)[1:]] == [
        ("completed", 'Result: {"n":1}')
    ]
    assert [run["id"] for run in pawl.json("ls")] == ["r"]


def test_a_batch_tells_of_each_line_before_the_last_has_ended(pawl, folder):
    folder.write("lines.jsonl", '"quick"\n"slow"\n')
    rules = [{"user": "slow", "call": {"name": "job", "arguments": {}}}, {"say": "Done"}]
    agent = folder.agent(tool("job"), model={"provider": "script", "rules": rules})
    folder.hold("job")
    batch = pawl.start("run", agent, "--each", "lines.jsonl", "--notify", json.dumps(TO_FILE))
    wait_until(lambda: len(heard(folder)) == 1)
    folder.release("job")
    finish(batch)
    assert len(heard(folder)) == 2


def test_a_webhook_arrives_after_its_receiver_was_down_and_its_sender_was_killed(pawl, folder, hook):
    said = pawl("run", folder.agent(notify=hook.target), "Hi", env={"HOOK_SECRET": "an older secret"}).stderr
    assert "1 notification not delivered" in said
    assert "Still queued" in said
    hook.may_answer.clear()
    hook.start()
    worker = pawl.start("work", env={"HOOK_SECRET": "an older secret"})
    wait_until(lambda: hook.posts)
    worker.kill()
    worker.wait()
    hook.may_answer.set()
    assert "not delivered" not in pawl("resume", env={"HOOK_SECRET": SECRET}).stderr
    lost, last = hook.posts
    assert verified(lost, b"an older secret") == verified(last)
    assert lost[0]["webhook-id"] == last[0]["webhook-id"]
    assert verified(last)["output"] == "You said: Hi"
    assert len(pawl.json("ls")) == 1
    stored = (folder / ".pawl/data.mdb").read_bytes()
    assert SECRET.encode() not in stored
    assert b"an older secret" not in stored


def test_a_webhook_is_never_sent_unsigned_and_a_refusal_can_be_retried(pawl, folder, hook):
    hook.start()
    said = pawl("run", folder.agent(notify=hook.target), "Hi").stderr
    assert hook.posts == []
    assert "HOOK_SECRET" in said
    pawl.follow(said, "approve")
    hook.status = 404
    said = pawl("resume", env={"HOOK_SECRET": SECRET}).stderr
    assert "404" in said
    hook.status = 200
    pawl.follow(said, "retry", env={"HOOK_SECRET": SECRET})
    assert [verified(post)["event"] for post in hook.posts] == ["completed"] * 2


def test_a_run_whose_records_are_damaged_tells_of_its_quarantine(pawl, folder):
    speak = {"name": "speak", "command": ["printf", "%s%s", "only in ", "a result"]}
    rules = [{"user": ".", "call": {"name": "speak"}}, {"call": {"name": "wipe"}}]
    model = {"provider": "script", "rules": rules}
    agent = folder.agent(speak, tool("wipe", effect="destructive"), model=model, notify=TO_FILE)
    pawl("run", agent, "Go", "--id", "r", code=NEEDS_SOMEONE)
    pawl("approve", pawl.request())
    data = folder / ".pawl/data.mdb"
    data.write_bytes(data.read_bytes().replace(b"only in a result", b"ONLY IN A RESULT"))
    worker = pawl.start("work", "--quiet")
    wait_until(lambda: len(heard(folder)) == 2)
    worker.terminate()
    finish(worker)
    assert [(told["event"], told["run"]) for told in heard(folder)] == [
        ("request", "r"),
        ("quarantined", "r"),
    ]


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("{events: failed}", 'needs "command", "url" or "url_env"'),
        ("{command: [cat], events: [faild]}", "failed"),
        ("{command: [cat], signing_secret_env: X}", 'a command has no "signing_secret_env"'),
        ("{command: ./missing.sh}", "cannot run"),
        ("{url: 'http://127.0.0.1', secret: x}", 'unknown key "secret"'),
    ],
)
def test_a_bad_target_is_refused_before_the_run_starts(pawl, folder, target, said):
    assert said in pawl("run", folder.agent(), "--notify", target, code=BAD_INPUT).stderr
    assert not (folder / ".pawl").exists()
