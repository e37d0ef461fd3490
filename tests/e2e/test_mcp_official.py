"""Agents against the MCP project's own servers and conformance suite. scripts/test-mcp runs these."""

import os
import re
import socket
import subprocess
import sys

import pytest
from harness import BUILD, NEEDS_SOMEONE, PATIENCE, ROOT, script, wait_until

PACKAGES = ROOT / "tests/mcp/node_modules"
SUITE, NEXT_SUITE = "@modelcontextprotocol/conformance", "conformance-next"
SCENARIOS = ["initialize", "tools_call", "elicitation-sep1034-client-defaults", "sse-retry"]
STATELESS_SCENARIOS = [
    "tools_call",
    "request-metadata",
    "sep-2322-client-request-state",
    "http-standard-headers",
    "http-custom-headers",
    "http-invalid-tool-headers",
    "json-schema-ref-no-deref",
    "json-schema-2020-12-preservation",
]

# Their HTTP servers listen on every interface.
pytestmark = pytest.mark.skipif(
    "PAWL_MCP_TESTS" not in os.environ or [name for _, name in socket.if_nameindex()] != ["lo"],
    reason="these need a network with only loopback; run scripts/test-mcp",
)


def node(package, *arguments):
    return ["node", str(PACKAGES / package / "dist/index.js"), *arguments]


def test_an_agent_reads_freely_and_asks_before_it_writes_with_the_filesystem_server(pawl, folder):
    note, copy = folder / folder.write("data/note.txt", "Buy milk."), folder / "data/copy.txt"
    model = script(
        {"user": ".", "call": {"name": "read_text_file", "arguments": {"path": str(note)}}},
        {
            "tool": "read_text_file",
            "call": {"name": "write_file", "arguments": {"path": str(copy), "content": "{{result}}"}},
        },
        {"tool": "write_file", "call": {"name": "list_directory", "arguments": {"path": str(folder.path)}}},
        {"say": "{{result}}"},
    )
    agent = folder.agent(
        mcp={"files": {"command": node("@modelcontextprotocol/server-filesystem", "./data")}}, model=model
    )
    (waiting,) = pawl.json("run", agent, "go", "--id", "r", code=NEEDS_SOMEONE)["waiting"]
    assert waiting["name"] == "write_file" and not copy.exists()
    pawl("approve", waiting["id"])
    assert pawl("resume", "r").stdout.startswith("Error (tool): Access denied")
    assert copy.read_text() == "Buy milk."


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("transport", ["stdio", "streamableHttp"])
def test_an_agent_uses_the_everything_server(pawl, folder, transport):
    command = node("@modelcontextprotocol/server-everything", transport)
    env = os.environ | {"TOKEN": "made-up-0451", "PORT": "3001"}
    server = {"command": command, "pass_env": ["TOKEN"]}
    if transport != "stdio":
        folder.processes.append(
            subprocess.Popen(command, env={name: env[name] for name in ("PATH", "TOKEN", "PORT")})
        )
        wait_until(lambda: is_listening(3001))
        server = {"url": "http://127.0.0.1:3001/mcp", "bearer_env": "TOKEN"}
    calls = {
        "echo": ({"message": "héllo"}, "Echo: héllo"),
        "get-sum": ({"a": 2, "b": 3}, "is 5."),
        "get-tiny-image": ({}, "[image, image/png, not shown]"),
        "get-structured-content": ({"location": "Chicago"}, '"temperature":'),
        "get-resource-links": ({"count": 1}, "[resource_link, "),
        "get-env": ({}, '"TOKEN": "[secret TOKEN]"'),
        "trigger-long-running-operation": ({"duration": 0.2, "steps": 2}, "operation completed"),
    }
    asked = [{"name": name, "arguments": arguments} for name, (arguments, _) in calls.items()]
    agent = folder.agent(
        mcp={"all": server}, model=script({"user": ".", "call": asked}, {"say": "{{results}}"})
    )
    output = pawl("run", agent, "go", env=env).stdout
    assert [part for _, part in calls.values() if part not in output] == []


@pytest.mark.parametrize(
    ("suite", "version", "scenario"),
    [(SUITE, "2025-11-25", name) for name in SCENARIOS]
    + [(NEXT_SUITE, "2025-11-25", name) for name in [*SCENARIOS, "json-schema-2020-12-preservation"]]
    + [(NEXT_SUITE, "2026-07-28", name) for name in STATELESS_SCENARIOS],
)
def test_conformance(folder, suite, version, scenario):
    client = f"{sys.executable} -B {ROOT / 'tests/mcp/client.py'}"
    command = node(suite, "client", "--command", client, "--scenario", scenario, "--spec-version", version)
    env = os.environ | {"PAWL_BUILD": str(BUILD)}
    done = subprocess.run(
        command, cwd=folder.path, env=env, capture_output=True, text=True, timeout=PATIENCE, check=False
    )
    said = done.stdout + done.stderr
    assert done.returncode == 0 and re.search(r"Passed: ([1-9]\d*)/\1, 0 failed, 0 warnings", said), said
