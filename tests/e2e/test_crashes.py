"""What is and is not done again after a restart, a kill or a rebuild."""

import json

import pytest
from harness import BUILD, FAILED, NEEDS_SOMEONE, plan, tool
from replies import Reply
from strict import StrictServer

EDITED = ("--plugin", BUILD / "tests/e2e/edited_plugin.so")
SWAPPED = ("--plugin", BUILD / "tests/e2e/swapped_plugin.so")


def test_e1_three_rounds_with_restarts_repeat_no_effect_approval_or_model_call(pawl, folder):
    rounds = [Reply(calls=[(name, {"round": n})]) for n in range(3) for name in ("append", "gated")]
    with StrictServer(*rounds, Reply("Done.")) as server:
        model = {"provider": "openai", "name": "any", "base_url": server.url}
        agent = folder.agent(tool("append"), tool("gated", effect="destructive"), model=model)
        report = pawl.json("run", agent, "Go.", "--id", "r", code=NEEDS_SOMEONE)
        (folder / agent).unlink()
        asked = []
        for n in range(3):
            (request,) = report["waiting"]
            assert (request["kind"], request["name"], request["payload"]) == (
                "approval",
                "gated",
                {"round": n},
            )
            assert folder.ledger() == ["append", "gated"] * n + ["append"]
            assert pawl.json("resume", "r", code=NEEDS_SOMEONE)["waiting"] == [request]
            asked.append(request["id"])
            pawl("approve", request["id"])
            report = pawl.json("resume", "r", code=NEEDS_SOMEONE if n < 2 else 0)
    assert (report["output"], len(set(asked)), len(server.requests)) == ("Done.", 3, 7)
    assert folder.ledger() == ["append", "gated"] * 3


def test_e2_an_ordinary_step_runs_again_under_the_same_key(app, folder):
    app.kill_in("b", *plan({"step": "a"}, {"step": "b"}, {"step": "c"}))
    assert app.follow(app("show", "r").stdout, "resume").stdout == '["a","b","c"]\n'
    a, b, b_again, c = folder.entries()
    assert b == b_again
    assert len({a[1], b[1], c[1]}) == 3


@pytest.mark.parametrize(
    ("answer", "code", "output", "ledger"),
    [
        (("--done", '"by hand"'), 0, ["by hand", "b"], ["a", "b"]),
        (("--retry",), 0, ["a", "b"], ["a", "a", "b"]),
        (("--fail",), FAILED, None, ["a"]),
    ],
)
def test_e2_a_once_step_waits_in_doubt_for_a_person(app, folder, answer, code, output, ledger):
    app.kill_in("a", *plan({"once": "a"}, {"step": "b"}))
    assert "--done RESULT_JSON" in app("resume", "r", code=NEEDS_SOMEONE).stderr
    report = app.json("resume", "r", code=NEEDS_SOMEONE)
    assert (report["status"], report["waiting"][0]["payload"], folder.ledger()) == ("in_doubt", "a", ["a"])
    app("resolve", "r", *answer)
    app("resolve", report["waiting"][0]["id"], "--retry", code=FAILED)
    assert app.json("resume", "r", code=code)["output"] == output
    assert folder.ledger() == ledger


@pytest.mark.parametrize("keys", [{"effect": "read"}, {"idempotent": True}])
def test_e2_a_tool_that_may_repeat_runs_again_under_the_same_key(pawl, folder, keys):
    pawl.kill_in("t", "run", folder.agent(tool("t", **keys)), "Go.")
    assert pawl("resume").stdout == 'Result: {"n":1}\n'
    first, second = folder.entries()
    assert first == second


def test_e2_a_tool_that_writes_is_in_doubt_and_the_model_hears_the_resolution(pawl, folder):
    pawl.kill_in("t", "run", folder.agent(tool("t")), "Go.", "--id", "r")
    assert pawl.json("resume", "r", code=NEEDS_SOMEONE)["status"] == "in_doubt"
    assert "t was cut short" in pawl("ls").stdout
    for command in ["approvals"], ["show", "r"]:
        assert f"Its idempotency key: {folder.entries()[0][1]}" in pawl(*command).stdout
    resolved = pawl.json("resolve", "r", "--done", '"it went through"', "--reason", "seen", "--by", "ops")
    assert (resolved["reason"], resolved["by"], resolved["value"]) == ("seen", "ops", "it went through")
    assert resolved["idempotency_key"] == folder.entries()[0][1]
    assert pawl("resume", "r").stdout == "Result: it went through\n"
    assert folder.ledger() == ["t"]


def test_v1_a_parked_run_continues_after_a_rebuild_with_unrelated_edits(app, pawl, folder):
    app("run", "release", "--id", "r", code=NEEDS_SOMEONE)
    assert "matches" in pawl("replay", *EDITED).stdout
    pawl("approve", pawl.request())
    assert pawl("resume", "r", *EDITED).stdout == "announce\n"
    assert folder.ledger() == ["build", "test", "publish", "announce"]


def test_swapped_steps_are_found_by_replay_and_park_the_run_until_the_old_code_is_back(app, pawl, folder):
    app("run", "release", "--id", "r", code=NEEDS_SOMEONE)
    (verdict,) = pawl.json("replay", "r", *SWAPPED, code=FAILED)
    assert (verdict["error"]["code"], pawl.status()) == ("diverged", "waiting")
    pawl("approve", pawl.request())
    assert "Diverged: " in pawl("resume", "r", *SWAPPED, code=NEEDS_SOMEONE).stderr
    assert (pawl.status(), folder.ledger()) == ("diverged", ["build", "test"])
    assert app("resume", "r").stdout == "publish\n"


def test_retry_goes_on_from_the_step_that_failed(app, folder):
    folder.write("break-b")
    failed = app(*plan({"step": "a"}, {"step": "b"}), code=FAILED)
    assert "b is broken" in failed.stderr
    (folder / "break-b").unlink()
    assert app.follow(failed.stderr, "retry").stdout == '["a","b"]\n'
    assert folder.ledger() == ["a", "b", "b"]


def test_rerun_starts_a_new_run_at_a_position_and_repeats_a_once_step_only_if_asked(app, folder):
    app(*plan({"step": "a"}, {"step": "b"}, {"once": "c"}))
    (position,) = (str(e["position"]) for e in app.json("show", "r", "--full")["calls"] if e["input"] == "b")
    assert "--repeat-once" in app("rerun", "r", "--from", position, code=FAILED).stderr
    report = app.json("rerun", "r", "--from", position, "--result", '"B"', "--repeat-once", "--id", "new")
    assert (report["id"], report["output"]) == ("new", ["a", "B", "c"])
    assert folder.ledger() == ["a", "b", "c", "c"]
    assert json.loads(app("resume", "r").stdout) == ["a", "b", "c"]
