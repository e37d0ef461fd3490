"""What a person sees and types on a terminal."""

import json

import pytest
from harness import INTERRUPTED, NEEDS_SOMEONE, plan, script, tool
from replies import Reply
from strict import StrictServer

QUESTION = "[q]uit:"
CTRL_C, CTRL_D = "\x03", "\x04"


@pytest.fixture
def asking(pawl, folder):
    agent = folder.agent(tool("wipe", effect="destructive", parameters={"type": "object", "required": ["n"]}))
    terminal = pawl.on_terminal("run", agent, "Go.", "--id", "r")
    terminal.expect("Needs approval: wipe")
    terminal.expect('{"n":1}')
    return terminal


def test_yes_approves_in_place_and_nothing_else_does(asking, folder):
    for unclear in ("", "maybe", "yy"):
        asking.answer(QUESTION, unclear)
    asking.expect(QUESTION)
    assert folder.ledger() == []
    asking.type("Y\n")
    assert asking.finish().count('Result: {"n":1}') == 1


def test_no_asks_for_a_reason_that_the_model_hears(asking, folder):
    asking.answer(QUESTION, "n")
    asking.answer("Reason", "too risky")
    asking.expect("Result:")
    asking.expect("too risky")
    asking.finish()
    assert folder.ledger() == []


def test_an_edit_is_asked_for_again_until_it_is_good(asking):
    for edit in ("{broken", '{"m": 2}', '{"n": 2}'):
        asking.answer(QUESTION, "e")
        asking.answer("instead:", edit)
    assert 'Result: {"n":2}' in asking.finish()


@pytest.mark.parametrize(
    ("keys", "code"),
    [("l\n", NEEDS_SOMEONE), ("q\n", NEEDS_SOMEONE), (CTRL_D, NEEDS_SOMEONE), (CTRL_C, INTERRUPTED)],
)
def test_leaving_the_question_leaves_the_request_pending(asking, pawl, folder, keys, code):
    asking.expect(QUESTION)
    asking.type(keys)
    screen = asking.finish(code)
    assert folder.ledger() == []
    pawl("approve", pawl.request())
    assert pawl.follow(screen, "resume").stdout == 'Result: {"n":1}\n'


def test_an_answer_from_elsewhere_ends_the_question(asking, pawl):
    asking.expect(QUESTION)
    pawl("approve", pawl.request())
    assert 'Result: {"n":1}' in asking.finish()


def test_what_was_typed_before_the_question_is_no_answer(app, folder):
    folder.hold("a")
    terminal = app.on_terminal(*plan({"step": "a"}, {"ask": 1}, {"step": "b"}))
    folder.await_entry("a")
    terminal.type("yes\n")
    terminal.expect("yes")
    folder.release("a")
    terminal.answer(QUESTION, "later")
    terminal.finish(NEEDS_SOMEONE)
    assert folder.ledger() == ["a"]


def test_ctrl_c_lets_the_step_in_flight_finish_and_says_how_to_go_on(app, folder):
    folder.hold("a")
    terminal = app.on_terminal(*plan({"once": "a"}, {"step": "b"}))
    folder.await_entry("a")
    terminal.type(CTRL_C)
    terminal.expect("Ctrl-C again exits at once")
    folder.release("a")
    screen = terminal.finish(INTERRUPTED)
    assert folder.ledger() == ["a"]
    assert app.follow(screen, "resume").stdout == '["a","b"]\n'
    assert folder.ledger() == ["a", "b"]


def test_a_second_ctrl_c_exits_at_once(app, folder):
    folder.hold("a")
    terminal = app.on_terminal(*plan({"once": "a"}))
    folder.await_entry("a")
    terminal.type(CTRL_C)
    terminal.expect("Ctrl-C again exits at once")
    terminal.type(CTRL_C)
    terminal.finish(INTERRUPTED)
    assert app.json("resume", "r", code=NEEDS_SOMEONE)["status"] == "in_doubt"


def test_ctrl_c_stops_a_tool_that_may_run_again(pawl, folder):
    folder.hold("t")
    terminal = pawl.on_terminal("run", folder.agent(tool("t", effect="read")), "Go.")
    folder.await_entry("t")
    terminal.type(CTRL_C)
    screen = terminal.finish(INTERRUPTED)
    folder.release("t")
    assert pawl.follow(screen, "resume").stdout == 'Result: {"n":1}\n'


def test_a_batch_draws_a_bar_and_asks_about_each_line(app, folder):
    jobs = folder.write(
        "jobs.jsonl", "".join(json.dumps([{"ask": n}, {"step": f"s{n}"}]) + "\n" for n in range(3))
    )
    terminal = app.on_terminal("run", "plan", "--each", jobs)
    terminal.expect("] 3/3")
    for line, answer in enumerate("yly", 1):
        terminal.expect(f"jobs.jsonl:{line}")
        terminal.answer(QUESTION, answer)
    assert "3 runs: 2 completed, 1 waiting for someone." in terminal.finish(NEEDS_SOMEONE)
    assert sorted(folder.ledger()) == ["s0", "s2"]


def test_a_models_escape_sequences_reach_the_terminal_as_text(pawl, folder):
    text = "\x1b[2Jgone\u202e"
    model = script({"user": ".", "call": {"name": "t", "arguments": {"x": text}}}, {"say": text})
    agent = folder.agent(tool("t", effect="destructive"), model=model)
    terminal = pawl.on_terminal("run", agent, "Go.", "--id", "r")
    terminal.answer(QUESTION, "y")
    screen = terminal.finish() + pawl.on_terminal("show", "r", "--full").finish()
    assert "\x1b" not in screen
    assert "\u202e" not in screen
    assert r"\u001b[2Jgone\u202e" in screen
    assert pawl("resume", "r").stdout == text + "\n"


def test_text_appears_as_it_arrives_and_a_retried_answer_is_shown_whole_once(pawl, folder):
    cut = Reply("False start here", fault="cut", before="here")
    with StrictServer(cut, Reply("The real answer.")) as server:
        agent = folder.agent(model={"provider": "openai", "name": "any", "base_url": server.url})
        screen = pawl.on_terminal("run", agent, "Go.").finish()
    assert screen.index("False start") < screen.index("is retried") < screen.index("The real answer.\n")
    assert screen.count("The real answer.") == 1
