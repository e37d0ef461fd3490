"""Custom model clients on the real host: client_plugin.c, and the example."""

import json

import pytest
from harness import BUILD, CANCELLED, NEEDS_SOMEONE, finish, tool, wait_until

PLUGIN = str(BUILD / "tests/e2e/client_plugin.so")
RUN = "run", "agent.yaml", "Go.", "--id", "r"
WITH_PLUGIN = "--plugin", PLUGIN
ATTEMPT_COST = 100 + 2 * 20


def playback(*replies, **settings):
    price = {"input": 1, "output": 2}
    return {"provider": "custom", "client": "playback", "options": replies, "price": price} | settings


def requests(folder):
    return [json.loads(line) for line in (folder / "requests").read_text().splitlines()]


def test_a_typed_conversation_with_tools_survives_a_kill_in_mid_request(pawl, folder):
    schema = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}, "required": ["n"]}
    calls = [{"name": "note", "arguments": {"n": 1}}, {"name": "note", "arguments": '{"n": 2}'}]
    model = playback(
        {"stream": ["On it."], "then": {"calls": calls, "extra": {"cache": 7}}},
        {"hold": "second", "then": '{"n": 0}'},
        {"stream": ['{"n":'], "then": '{"n": 3}'},
    )
    folder.agent(tool("note"), model=model, output_schema=schema)
    folder.hold("second")
    driver = pawl.start(*RUN, *WITH_PLUGIN)
    wait_until(lambda: (folder / "held").exists())
    driver.kill()
    driver.wait()
    folder.release("second")
    report = pawl.json("resume", "r", *WITH_PLUGIN)
    assert (report["output"], report["cost"]) == ({"n": 3}, 3 * ATTEMPT_COST)
    assert folder.ledger().count("note") == 2
    first, lost, again, last = requests(folder)
    assert (first["schema"], first["tools"][0]["name"], first["state"]) == (schema, "note", "the plugin's")
    assert lost == again
    _, asked, one, two, *_ = last["messages"]
    assert (asked["content"], asked["extra"]) == ("On it.", {"cache": 7})
    assert [(m["call"], json.loads(m["content"])["n"]) for m in (one, two)] == [("call_1", 1), ("call_2", 2)]


def test_bytes_reach_the_terminal_in_order_and_as_whole_characters_before_the_client_returns(pawl, folder):
    words = [f"é{number}€ " for number in range(300)]
    folder.agent(model=playback({"stream": words, "gap_ms": 1, "hold": "end"}))
    folder.hold("end")
    terminal = pawl.on_terminal(*RUN, *WITH_PLUGIN)
    terminal.expect("200")
    folder.release("end")
    shown = terminal.finish()
    assert [word for word in shown.split() if "€" in word][:300] == "".join(words).split()
    assert pawl.json("show", "r")["output"] == "".join(words)


@pytest.mark.parametrize("name", ["heedful", "deaf"])
def test_a_cancel_ends_the_run_at_once_and_counts_what_was_used(pawl, folder, name):
    folder.agent(model=playback({"stream": ["so far"], "hold": name}))
    folder.hold(name)
    driver = pawl.start(*RUN, *WITH_PLUGIN)
    wait_until(lambda: (folder / "held").exists())
    pawl("cancel", "r")
    wait_until(lambda: pawl.status() == "cancelled")
    if name == "deaf":
        folder.release(name)
    finish(driver, CANCELLED)
    assert (folder / "held").read_text().split() == [name, "stopped"]
    assert pawl.json("show", "r")["cost"] == ATTEMPT_COST


def test_max_concurrent_lets_one_request_into_the_client_at_a_time(pawl, folder):
    folder.agent(model=playback({"hold": "in", "then": "ok", "stream": ["o", "k"]}, max_concurrent=1))
    folder.write("lines.jsonl", "".join(f'"line {number}"\n' for number in range(4)))
    folder.hold("in")
    driver = pawl.start("run", "agent.yaml", "--each", "lines.jsonl", "--parallel", "4", *WITH_PLUGIN)
    wait_until(lambda: (folder / "held").exists() and len(pawl.json("ls", "--status", "running")) == 4)
    folder.release("in")
    finish(driver)
    assert (folder / "held").read_text().split() == ["in", "released"] * 4


def test_a_missing_client_waits_until_the_plugin_is_given(pawl, folder):
    folder.agent(model=playback({"then": "Here."}))
    pawl(*RUN, code=NEEDS_SOMEONE)
    assert '"playback": this program has none of that name; is a --plugin' in pawl("show", "r").stdout
    pawl("approve", pawl.request())
    assert pawl.json("resume", "r", *WITH_PLUGIN)["output"] == "Here."
