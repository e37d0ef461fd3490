"""Against a real llama-server. Opt in by naming the program in PAWL_LLAMA_SERVER and any GGUF model in
PAWL_LLAMA_MODEL. Random weights will do: nothing here depends on the sense of an answer."""

import json
import os
import socket
import subprocess
import urllib.request

import pytest
from harness import wait_until

PROGRAM, MODEL = os.environ.get("PAWL_LLAMA_SERVER"), os.environ.get("PAWL_LLAMA_MODEL")
WINDOW = 2048
SCHEMA = {
    "type": "object",
    "properties": {"team": {"enum": ["billing", "support"]}, "urgent": {"type": "boolean"}},
    "required": ["team", "urgent"],
    "additionalProperties": False,
}

pytestmark = pytest.mark.skipif(not (PROGRAM and MODEL), reason="set PAWL_LLAMA_SERVER and PAWL_LLAMA_MODEL")


@pytest.fixture(scope="module")
def url():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --offline --ctx-size {WINDOW} --parallel 1 --threads 1"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def is_ready():
        assert server.poll() is None, "llama-server ended before it listened"
        try:
            return json.load(direct.open(f"http://127.0.0.1:{port}/health", timeout=5))["status"] == "ok"
        except OSError:
            return False

    with subprocess.Popen([PROGRAM, "--model", MODEL, *options.split()]) as server:
        try:
            wait_until(is_ready)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def define(folder, url, output=SCHEMA, **settings):
    model = {"provider": "openai", "name": "m", "base_url": url, "max_tokens": 200, "body": {"seed": 1}}
    return folder.agent(system="Sort the ticket.", output_schema=output, model=model | settings)


def is_verdict(output):
    return output in [{"team": t, "urgent": u} for t in ("billing", "support") for u in (True, False)]


def test_an_agent_gets_a_typed_answer_and_real_token_counts(pawl, folder, url):
    report = pawl.json("run", define(folder, url, price={"input": 1, "output": 1}), "I was charged twice.")
    assert is_verdict(report["output"])
    assert report["cost"] == report["tokens"] > 0
    assert not report.get("estimated")


def test_a_schema_that_is_no_object_is_wrapped_and_unwrapped(pawl, folder, url):
    assert pawl.json("run", define(folder, url, {"enum": [3, 5]}), "Pick one.")["output"] in (3, 5)


def test_a_session_goes_on_past_the_servers_context(pawl, folder, url):
    agent = define(folder, url)
    turns = [pawl("run", agent, "qzx " * 90, "--session", "s", "--id", f"t{number}") for number in range(10)]
    assert any("does not fit" in turn.stderr for turn in turns)
    assert is_verdict(pawl.json("show", "t9")["output"])
