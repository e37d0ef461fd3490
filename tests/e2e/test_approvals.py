"""Deciding from the command line: approvals, policies and budgets."""

import json

from harness import BAD_INPUT, FAILED, NEEDS_SOMEONE, finish, plan, script, tool, wait_until

COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def gated(folder, **keys):
    return folder.agent(tool("wipe", effect="destructive", parameters=COUNT), **keys)


def test_a2_one_of_twenty_decisions_counts_and_the_others_are_told_whose(app, folder):
    app(*plan({"ask": 10}, {"step": "after"}), code=NEEDS_SOMEONE)
    request = app.request()
    deciders = {f"person{n:02}": "approve" if n % 2 else "reject" for n in range(20)}
    processes = {name: app.start(verb, request, "--by", name) for name, verb in deciders.items()}
    results = {name: finish(process, None) for name, process in processes.items()}
    (winner,) = (name for name, result in results.items() if result.returncode == 0)
    approved = deciders[winner] == "approve"
    for result in (result for name, result in results.items() if name != winner):
        assert result.returncode == FAILED
        assert winner in result.stderr
        assert ("approved" if approved else "rejected") in result.stderr
    app("resume", "r", code=0 if approved else FAILED)
    assert folder.ledger() == ["after"] * approved


def test_the_suggested_commands_work_as_printed_with_another_store(pawl, folder):
    waiting = pawl("run", gated(folder), "Go.", "--store", "my störe", code=NEEDS_SOMEONE)
    assert (waiting.stdout, folder.ledger()) == ("", [])
    approved = pawl.follow(waiting.stderr, "approve")
    assert pawl.follow(approved.stdout, "resume").stdout == 'Result: {"n":1}\n'
    assert not (folder / ".pawl").exists()


def test_edited_arguments_must_fit_the_schema_and_are_what_runs_and_is_shown(pawl, folder):
    pawl("run", gated(folder), "Go.", "--id", "r", code=NEEDS_SOMEONE)
    request = pawl.request()
    assert "integer" in pawl("approve", request, "--value", '{"n": "many"}', code=BAD_INPUT).stderr
    decided = pawl.json("approve", request, "--value", "@" + folder.write("v.json", {"n": 7}), "--by", "ops")
    assert (decided["state"], decided["by"], decided["value"]) == ("approved", "ops", {"n": 7})
    assert pawl("resume", "r").stdout == 'Result: {"n":7}\n'
    assert 'approval wipe {"n":1} -> {"n":7}' in pawl("show", "r").stdout


def test_a_rejection_reaches_the_model_with_its_reason_and_the_tool_never_runs(pawl, folder):
    pawl("run", gated(folder), "Go.", code=NEEDS_SOMEONE)
    pawl("reject", pawl.request(), "--reason", "not on a Friday")
    assert "not on a Friday" in pawl("resume").stdout
    assert folder.ledger() == []


def test_an_approval_that_nobody_gives_in_time_expires(pawl, folder):
    agent = folder.agent(tool("wipe", effect="destructive", approval_timeout="1ms"))
    pawl("run", agent, "Go.", "--id", "r", code=None)
    wait_until(lambda: pawl("resume", "r", code=None).returncode == 0)
    assert "expired" in pawl("resume", "r").stdout
    assert folder.ledger() == []


def test_requests_of_branches_and_children_are_listed_together_and_answered_alone(app):
    report = app.json(*plan({"fork": [{"ask": 1}, {"child": [{"ask": 2}]}]}), code=NEEDS_SOMEONE)
    requests = {request["payload"]: request["id"] for request in app.json("approvals", "r")}
    assert set(requests.values()) <= {entry["id"] for entry in report["waiting"]}
    assert len(app.json("approvals", "--limit", "1")) == 1
    said = app("approve", requests[2]).stdout
    assert "Another request still waits" in said
    assert " resume r\n" in said
    app("approve", requests[1], "--value", "5")
    assert json.loads(app("resume").stdout) == [[5, [2]]]


def test_the_policy_option_is_tried_before_the_files_policy(pawl, folder):
    folder.write("rules.yaml", "- {request: wipe, action: reject, reason: the file forbids it}")
    agent = gated(folder, policy="rules.yaml")
    assert (
        "the file forbids it"
        in pawl("run", agent, "Go.", "--policy", "[{request: x, action: approve}]").stdout
    )
    assert folder.ledger() == []
    pawl("run", agent, "Go.", "--policy", "[{request: wipe, action: approve}]")
    assert folder.ledger() == ["wipe"]


def test_a_tripped_budget_asks_and_approving_continues(pawl, folder):
    model = script({"say": "Dear.", "usage": {"input": 1000, "output": 1000}})
    agent = folder.agent(model=model | {"price": {"input": 100, "output": 100}}, budget={"time": "1h"})
    report = pawl.json("run", agent, "Go.", "--id", "r", "--budget", "{cost: $0.01}", code=NEEDS_SOMEONE)
    request = report["waiting"][0]
    assert (request["name"], request["payload"]["limit"]) == ("budget", 10_000)
    assert "$0.01" in pawl("approvals").stdout
    pawl("approve", request["id"])
    report = pawl.json("resume", "r")
    assert (report["output"], report["cost"]) == ("Dear.", 200_000)


def test_an_answer_that_comes_at_once_is_heard_under_a_budget(pawl, folder):
    assert pawl("run", folder.agent(budget={"tokens": 100_000}), "Go.").stdout == "You said: Go.\n"
