"""Conversations across processes, and `chat`."""

import json
import shutil
import signal

import pytest
from harness import BAD_INPUT, BUILD, CANCELLED, FAILED, NEEDS_SOMEONE, ROOT, finish, script, tool, wait_until
from replies import Reply
from strict import StrictServer

CTRL_C, CTRL_D, QUESTION = "\x03", "\x04", "[q]uit:"
REFUSAL = "I can't help with that."
TAIL = "Q3ZK7W2MXN5RT6YB"  # of a made-up key
both_providers = pytest.mark.parametrize("provider", ["openai", "anthropic"])


def served(server, provider="openai"):
    return {"provider": provider, "name": "any", "base_url": server.url}


def conversation(pawl, name="s"):
    return [(message["role"], message["content"]) for message in pawl.json("sessions", name)["messages"]]


def prompted(terminal, text):
    terminal.answer("\n> ", text)


@both_providers
def test_a_session_continues_across_processes_without_what_was_blocked(pawl, folder, provider):
    with StrictServer(Reply("Hello, Ada."), Reply(f"It is AKIA{TAIL}."), Reply("Ada.")) as server:
        agent = folder.agent(model=served(server, provider), openers=[{"name": "hi", "reply": "Welcome."}])
        assert pawl("run", agent, "--opener", "hi", "--session", "s").stdout == "Welcome.\n"
        said = [pawl("run", agent, text, "--session", "s").stdout for text in ("I am Ada.", "Key?", "Who?")]
    assert said == ["Hello, Ada.\n", REFUSAL + "\n", "Ada.\n"]
    sent = json.dumps(server.requests[-1].body["messages"])
    assert all(part in sent for part in ("Welcome.", "I am Ada.", "Hello, Ada.", REFUSAL))
    assert TAIL not in sent
    assert [(s["name"], s["turns"]) for s in pawl.json("sessions")] == [("s", 4)]


@both_providers
def test_a_conversation_goes_on_after_a_cancel_in_mid_tool(pawl, folder, provider):
    """Case C3. The server refuses a call that has no result, or two."""
    with StrictServer(Reply(calls=[("slow", {}), ("ask", {})]), Reply("Still here.")) as server:
        agent = folder.agent(tool("slow"), tool("ask", effect="destructive"), model=served(server, provider))
        folder.hold("slow")
        first = pawl.start("run", agent, "Go.", "--session", "s", "--id", "r")
        folder.await_entry("slow")
        pawl("cancel", "r")
        finish(first, CANCELLED)
        assert pawl("run", agent, "And now?", "--session", "s").stdout == "Still here.\n"
    assert len(server.requests[1].results()) == 2
    assert folder.ledger() == ["slow"]


def test_two_processes_on_one_session_take_turns(pawl, folder):
    model = script({"user": "^slow", "call": {"name": "t", "arguments": {}}}, {"say": "After {{user}}"})
    agent = folder.agent(tool("t"), model=model)
    folder.hold("t")
    first = pawl.start("run", agent, "slow", "--session", "s", "--id", "a")
    folder.await_entry("t")
    second = pawl.start("run", agent, "quick", "--session", "s", "--id", "b")
    wait_until(lambda: [run["status"] for run in pawl.json("ls") if run["id"] == "b"] == ["waiting"])
    assert conversation(pawl) == []
    folder.release("t")
    assert finish(first).stdout == "After slow\n"
    waited = finish(second)
    assert waited.stdout == "After quick\n"
    assert "Waiting for run a to end its turn in session s" in waited.stderr
    assert [text for role, text in conversation(pawl) if role == "user"] == ["slow", "quick"]


def test_turns_that_start_at_once_lose_no_message(pawl, folder):
    agent = folder.agent()
    pawl("run", agent, "first", "--session", "s")
    for process in [pawl.start("run", agent, str(n), "--session", "s") for n in range(8)]:
        finish(process)
    texts = [text for _, text in conversation(pawl)[2:]]
    assert sorted(texts[::2]) == [str(n) for n in range(8)]
    assert texts[1::2] == [f"You said: {text}" for text in texts[::2]]


def test_a_turn_that_waits_for_its_session_says_what_frees_it(pawl, folder):
    model = script({"user": "^wipe", "call": {"name": "t", "arguments": {}}}, {"say": "Fine."})
    agent = folder.agent(tool("t", effect="destructive"), model=model)
    pawl("run", agent, "wipe", "--session", "s", "--id", "a", code=NEEDS_SOMEONE)
    said = pawl("run", agent, "hello", "--session", "s", "--id", "b", code=NEEDS_SOMEONE).stderr
    assert "Needs approval: t" in pawl.follow(said, "show").stdout
    assert "pawl show a" in pawl("ls").stdout
    assert "held by run a" in pawl("sessions").stdout
    pawl.follow(said, "cancel")
    assert pawl.follow(said, "resume").stdout == "Fine.\n"


def test_the_session_log_says_who_answered_and_what_the_checks_decided(pawl, folder):
    handlers = [{"name": "key", "match": "key", "reply": f"AKIA{TAIL}", "trace": "a leak"}]
    pawl("run", folder.agent(handlers=handlers), "key", "--session", "s")
    (turn,) = pawl.json("sessions", "s")["log"]
    assert [event["event"] for event in turn["events"]] == [
        "turn.start",
        "handler.end",
        "guard.end",
        "turn.end",
    ]
    shown = pawl("sessions", "s").stdout
    assert "handler.end    key: a leak" in shown
    assert "guard.end      block by credentials" in shown
    assert TAIL not in shown + json.dumps(turn)
    assert 'no session "t"' in pawl("sessions", "t", code=BAD_INPUT).stderr


@both_providers
def test_a_secret_that_is_split_across_chunks_never_reaches_the_terminal(pawl, folder, monkeypatch, provider):
    monkeypatch.setattr("replies.words", lambda text: [text[at : at + 3] for at in range(0, len(text), 3)])
    with StrictServer(Reply(f"Here it comes: AKIA{TAIL} and more.", gap=0.002)) as server:
        screen = pawl.on_terminal(
            "run", folder.agent(model=served(server, provider)), "Go.", "--id", "r"
        ).finish()
    assert "Here it comes: \n  The text above is withdrawn.\n" in screen
    assert screen.endswith(REFUSAL + "\n")
    for command in ["show", "r", "--full"], ["trace", "r"], ["audit", "r"]:
        assert TAIL[-8:] not in pawl(*command).stdout + pawl(*command, "--json").stdout
    assert "[masked: credentials]" in pawl("trace", "r").stdout


def test_the_first_chat_has_a_welcome_and_a_later_one_has_none(pawl, folder):
    shutil.copytree(ROOT / "examples/brief", folder.path, dirs_exist_ok=True)
    shutil.copy(BUILD / "examples/brief_plugin.so", folder / "plugin.so")
    terminal = pawl.on_terminal("chat", "agent.yaml")
    terminal.expect("Welcome to the library.")
    for hour in 7, 7, 8:
        prompted(terminal, f"brief me at {hour}")
        terminal.expect(f"Your daily brief is set for 0{hour}:00")
    prompted(terminal, "/exit")
    again = pawl.follow(terminal.finish(), "chat", stdin="\nIs the library open?\r\nwhat?")
    assert [line[:10] for line in again.stdout.splitlines()] == ["The librar", "I can give"]
    assert [session["turns"] for session in pawl.json("sessions")] == [6]


def test_ctrl_c_cancels_a_streaming_turn_and_the_chat_goes_on(pawl, folder):
    with StrictServer(Reply("Once upon a time never", fault="hang", before="never"), Reply("Yes.")) as server:
        terminal = pawl.on_terminal("chat", folder.agent(model=served(server)), "--session", "s")
        prompted(terminal, "A story.")
        terminal.expect("Once upon")
        terminal.type(CTRL_C)
        terminal.expect("Cancelled: interrupted with Ctrl-C")
        wait_until(lambda: server.requests[0].hung_up)
        terminal.expect("\n> ")
        terminal.type("half a line" + CTRL_C)
        terminal.expect("Ctrl-D or /exit leaves")
        prompted(terminal, "There?")
        terminal.expect("Yes.")
        terminal.expect("\n> ")
        terminal.type(CTRL_D)
        assert terminal.finish().count("Yes.") == 1
    assert conversation(pawl) == [("user", "There?"), ("assistant", "Yes.")]


def test_a_chat_asks_in_place_and_ctrl_c_at_the_question_cancels_the_turn(pawl, folder):
    terminal = pawl.on_terminal("chat", folder.agent(tool("wipe", effect="destructive")))
    prompted(terminal, "One.")
    terminal.expect(QUESTION)
    terminal.type(CTRL_C)
    terminal.expect("Cancelled")
    prompted(terminal, "Two.")
    terminal.answer(QUESTION, "y")
    terminal.expect('Result: {"n":1}')
    prompted(terminal, "/exit")
    terminal.finish()
    assert folder.ledger() == ["wipe"]


def test_a_chat_first_finishes_the_turn_that_the_last_one_left(pawl, folder):
    agent = folder.agent(tool("wipe", effect="destructive"))
    pawl("chat", agent, "--session", "s", stdin="One.\nTwo.\n", code=NEEDS_SOMEONE)
    terminal = pawl.on_terminal("chat", agent, "--session", "s")
    terminal.answer(QUESTION, "y")
    terminal.expect('Result: {"n":1}')
    terminal.expect("\n> ")
    terminal.process.terminate()
    terminal.finish(128 + signal.SIGTERM)
    assert len(pawl.json("ls")) == 1


def test_a_piped_chat_goes_on_after_a_failure_and_reports_it(pawl, folder):
    model = script({"user": "break", "fail": "no luck", "fail_as": "final"}, {"say": "Fine."})
    lines = pawl("chat", folder.agent(model=model), "--json", stdin="break\nhi\n", code=FAILED).stdout
    assert [json.loads(line)["status"] for line in lines.splitlines()] == ["failed", "completed"]
