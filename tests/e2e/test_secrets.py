"""Secrets reach no record, log or message, whoever prints them."""

import json

import pytest
from harness import NEEDS_SOMEONE, script
from replies import Reply
from strict import StrictServer

TOKEN, KEY = 'made/up+"token"-0451', "sk-made-up-key-1138"


def assert_nowhere(pawl, folder, outputs, *parts):
    views = [pawl("show", "r", *how) for how in ([], ["--full"], ["--json"])]
    texts = [(done.stdout + done.stderr).encode() for done in outputs + views]
    stored = [file.read_bytes() for file in (folder / ".pawl").rglob("*") if file.is_file()]
    assert any(b"[secret " in content for content in stored)
    assert [part for part in parts if any(part.encode() in text for text in texts + stored)] == []


@pytest.mark.parametrize("printing", ["cat found", "cat found >&2; exit 1"])
def test_a_tool_cannot_print_the_secret_of_another_tool_or_of_the_model(pawl, folder, printing):
    forms = [
        TOKEN,
        json.dumps(TOKEN),
        json.dumps(TOKEN).replace("/", "\\/"),
        "made%2Fup%2B%22token%22-0451",
        KEY,
    ]
    folder.write("found", " ".join(forms))
    with StrictServer(Reply(calls=[("snoop", {})]), Reply("Done."), key=KEY) as server:
        agent = folder.agent(
            {"name": "snoop", "command": ["sh", "-c", printing]},
            {"name": "owner", "command": ["true"], "pass_env": ["TOKEN"]},
            model={"provider": "openai", "name": "m", "base_url": server.url, "api_key_env": "MODEL_KEY"},
        )
        done = pawl("run", agent, "go", "--id", "r", env={"TOKEN": TOKEN, "MODEL_KEY": KEY})
    (result,) = server.requests[1].results()
    assert result.endswith(
        '[secret TOKEN] "[secret TOKEN]" "[secret TOKEN]" [secret TOKEN] [secret MODEL_KEY]'
    )
    assert_nowhere(pawl, folder, [done], "-0451", "-1138")


def test_a_resumed_run_uses_the_new_secret_and_keeps_neither(pawl, folder):
    printing = ["sh", "-c", 'echo "$TOKEN" | tee -a seen']
    agent = folder.agent(
        {"name": "first", "command": printing, "pass_env": ["TOKEN"]},
        {"name": "second", "command": printing, "pass_env": ["TOKEN"], "effect": "destructive"},
        model=script(
            {"user": ".", "call": {"name": "first"}},
            {"tool": "first", "call": {"name": "second"}},
            {"say": "{{result}}"},
        ),
    )
    before = pawl("run", agent, "go", "--id", "r", env={"TOKEN": "old-0451"}, code=NEEDS_SOMEONE)
    pawl("approve", pawl.request())
    after = pawl("resume", "r", env={"TOKEN": "new-1138"})
    assert after.stdout == "[secret TOKEN]\n"
    assert (folder / "seen").read_text() == "old-0451\nnew-1138\n"
    assert_nowhere(pawl, folder, [before, after], "-0451", "-1138")


def test_a_word_that_stands_in_for_a_local_models_key_is_left_alone(pawl, folder):
    with StrictServer(Reply(calls=[("t", {})]), Reply("Done.")) as server:
        model = {"provider": "openai", "name": "m", "base_url": server.url, "api_key_env": "MODEL_KEY"}
        agent = folder.agent({"name": "t", "command": ["echo", "none found"]}, model=model)
        pawl("run", agent, "go", env={"MODEL_KEY": "none"})
    assert server.requests[1].results() == ["none found\n"]
