"""Starting, watching, signalling and cancelling runs, and what the commands print."""

import json
import re
import signal
from pathlib import Path

import pytest
from harness import BAD_INPUT, CANCELLED, FAILED, NEEDS_SOMEONE, finish, plan, script, tool, wait_until


def test_the_answer_alone_is_on_standard_output_and_a_script_says_that_it_is_one(pawl, folder):
    result = pawl("run", folder.agent(), "-", "--id", "r", stdin="héllo")
    assert result.stdout == "You said: héllo\n"
    assert "a script is answering" in result.stderr
    assert "(scripted)" in pawl("show", "r").stdout


def test_run_resume_and_show_print_the_same_object(app):
    report = app.json(*plan({"step": "a"}))
    fixed = {"id": "r", "status": "completed", "output": ["a"], "error": None, "waiting": []}
    assert report.items() >= fixed.items()
    assert report == app.json("resume", "r") == app.json("show", "r")


def test_an_id_that_exists_is_continued_or_reported_and_never_started_again(app, folder):
    command = plan({"step": "a"}, {"step": "b"})
    app.kill_in("b", *command)
    assert app(*command).stdout == app(*command).stdout == app("run", "plan", "--id", "r").stdout
    app(*plan({"step": "other"}), code=BAD_INPUT)
    assert "that it started with" in app(*command, "--budget", "{tokens: 5}").stderr
    assert folder.ledger() == ["a", "b", "b"]


def test_an_id_may_be_shortened_while_that_is_unique(app):
    for name in ("report-1", "report-10", "review"):
        app("run", "plan", "--input", "[]", "--id", name)
    assert [app.json("show", short)["id"] for short in ("rev", "report-1")] == ["review", "report-1"]
    app("show", "rep", code=BAD_INPUT)


def test_detach_only_queues_and_a_worker_does_the_rest(app, folder):
    assert app(*plan({"step": "a"}, {"ask": 1}), "--detach").stdout == "r\n"
    assert (app.status(), folder.ledger()) == ("queued", [])
    worker = app.start("work")
    wait_until(lambda: app.status() == "waiting")
    app("approve", app.request())
    wait_until(lambda: app.status() == "completed")
    worker.terminate()
    assert re.search(
        r"r  plan  waiting  gate needs approval.*r  plan  completed", finish(worker).stdout, re.DOTALL
    )


def test_a_worker_logs_json_a_line_an_event(app):
    app(*plan({"step": "a"}), "--detach")
    worker = app.start("work", "--json")
    started, ended = (json.loads(worker.stdout.readline()) for _ in range(2))
    assert (started["event"], ended["event"], ended["report"]["output"]) == (
        "run.started",
        "run.ended",
        ["a"],
    )
    assert started["run"] == ended["run"] == ended["report"]["id"]


def test_resuming_all_gives_the_lowest_code_but_0(app, folder):
    folder.write("break-bad")
    for name, action in {"good": {"step": "good"}, "bad": {"step": "bad"}, "asks": {"ask": 1}}.items():
        app("run", "plan", "--id", name, "--input", json.dumps([action]), "--detach")
    statuses = {report["id"]: report["status"] for report in app.json("resume", code=FAILED)}
    assert statuses == {"good": "completed", "bad": "failed", "asks": "waiting"}
    app("resume", code=NEEDS_SOMEONE)
    assert [run["id"] for run in app.json("ls", "--status", "failed")] == ["bad"]
    assert [run["id"] for run in app.json("ls", "--limit", "2")] == ["asks", "bad"]


def test_with_no_store_there_is_nothing_to_list_and_none_is_made(pawl, folder):
    assert [pawl.json(command) for command in ("ls", "approvals", "resume", "replay")] == [[]] * 4
    assert list(folder.path.iterdir()) == []


def test_a_cancel_says_who_gave_it(app):
    app(*plan({"ask": 1}), code=NEEDS_SOMEONE)
    assert app.json("cancel", "r", "--reason", "late", "--by", "ops")["error"]["message"] == "late (by ops)"


def test_an_option_has_two_dashes(app):
    assert "unknown option -json (did you mean --json?)" in app("ls", "-json", code=BAD_INPUT).stderr
    assert app("ls", "-h").stdout == app("help", "ls").stdout


def test_the_full_json_of_a_run_is_its_report_with_its_calls(app):
    app(*plan({"step": "a"}, {"step": "b"}))
    full = app.json("show", "r", "--full")
    assert [call["input"] for call in full.pop("calls")] == ["a", "b"]
    assert full == app.json("show", "r")


def test_the_store_option_beats_the_variable(app, folder):
    app(*plan(), env={"PAWL_STORE": "one"})
    app(*plan(), "--store", "two", env={"PAWL_STORE": "three"})
    assert sorted(path.name for path in folder.path.iterdir()) == ["one", "two"]


def test_a_run_that_waits_for_a_signal_says_so_and_goes_on_when_it_comes(app):
    assert " signal r go" in app(*plan({"signal": "go"}), code=NEEDS_SOMEONE).stderr
    assert " signal r go" in app("show", "r").stdout
    assert " signal r go" in app("ls").stdout
    assert app.follow(app("signal", "r", "go", "-5").stdout, "resume").stdout == "[-5]\n"
    app("signal", "r", "go", code=FAILED)
    assert "no step in doubt" in app("resolve", "r", "--retry", code=FAILED).stderr


def test_a_sleeping_run_says_until_when_and_sigterm_leaves_it_resumable(app):
    process = app.start(*plan({"sleep": 3_600_000}), "--json")
    assert any("Sleeping until" in line for line in process.stderr)
    process.terminate()
    assert json.loads(finish(process, 128 + signal.SIGTERM).stdout)["waiting"][0]["kind"] == "sleep"
    assert re.search(r"Sleeping until .* \(in 59m.*\n.* resume r\n", app("show", "r").stdout)


@pytest.mark.parametrize("again", [("resume",), ("run", "plan", "--each", "naps.jsonl")])
def test_continuing_many_runs_says_which_were_asleep_already(app, folder, again):
    folder.write("naps.jsonl", '[{"sleep": 3600000}]\n[{"sleep": 7200000}]\n')
    for command in ("run", "plan", "--each", "naps.jsonl"), again:
        with (folder / "said").open("w") as said:
            process = app.start(*command, stderr=said)
        wait_until(lambda: (folder / "said").read_text().count("Sleeping until") >= 2)
        process.terminate()
        finish(process, 128 + signal.SIGTERM)


def test_a_second_process_watches_a_run_and_repeats_nothing(app, folder):
    folder.hold("a")
    owner = app.start(*plan({"step": "a"}))
    folder.await_entry("a")
    watcher = app.start("resume", "r")
    assert "another process" in watcher.stderr.readline()
    folder.release("a")
    assert finish(owner).stdout == finish(watcher).stdout == '["a"]\n'
    assert folder.ledger() == ["a"]


def test_a_reader_that_goes_away_does_not_cut_the_run_short(pawl, folder):
    process = pawl.start("run", folder.agent(tool("t")), "Go.", "--id", "r")
    process.stderr.close()
    assert process.stdout.read() == 'Result: {"n":1}\n'


def test_cancel_from_another_process_stops_the_tool_and_is_permanent(pawl, folder):
    folder.hold("t")
    process = pawl.start("run", folder.agent(tool("t")), "Go.", "--id", "r", "--json")
    folder.await_entry("t")
    pawl("cancel", "r", "--reason", "wrong folder", "--by", "ops")
    report = json.loads(finish(process, CANCELLED).stdout)
    assert (report["status"], report["error"]["message"]) == ("cancelled", "wrong folder (by ops)")
    assert not Path("/proc", (folder / "pid-t").read_text().strip()).exists()
    assert "wrong folder" in pawl("resume", "r", code=CANCELLED).stderr
    pawl("cancel", "r", code=FAILED)
    pawl("retry", "r", code=FAILED)
    assert (pawl.status(), folder.ledger()) == ("cancelled", ["t"])


def test_cancelling_a_parked_run_undoes_it_and_withdraws_its_request(app, folder):
    app(*plan({"undoable": "a"}, {"ask": 1}), code=NEEDS_SOMEONE)
    request = app.request()
    assert app.json("cancel", "r")["status"] == "cancelled"
    assert (folder.ledger(), app.json("approvals")) == (["a", "undo-a"], [])
    app("approve", request, code=FAILED)


def test_a_program_without_the_workflow_records_a_cancel_and_says_what_is_left(app, pawl, folder):
    app(*plan({"undoable": "a"}, {"ask": 1}), code=NEEDS_SOMEONE)
    assert 'the workflow "plan"' in pawl("cancel", "r").stdout
    app("resume", "r", code=CANCELLED)
    assert folder.ledger() == ["a", "undo-a"]


def test_the_model_option_gives_a_workflow_its_model(app, folder):
    model = folder.write("model.yaml", script({"say": "Heard {{user}}"}))
    assert app.json(*plan({"llm": "this"}), "--model", model)["output"] == ["Heard this"]


def test_the_timeline_nests_calls_and_notes_what_happened_to_them(app):
    app.kill_in("b", *plan({"step": "a"}, {"fork": [{"step": "b"}]}, {"ask": {"n": 1}}))
    app("resume", "r", code=NEEDS_SOMEONE)
    app("approve", app.request(), "--by", "operator")
    app("resume", "r")
    shown = app("show", "r").stdout
    assert shown.startswith("Run r (plan): completed\n")
    columns = {
        call: shown.index(call) - shown.rindex("\n", 0, shown.index(call))
        for call in ("step note a", "fork together", "step note b", 'approval gate {"n":1}')
    }
    first, fork, nested, gate = columns.values()
    assert first == fork == gate < nested
    assert "operator" in shown


def test_the_middle_of_a_long_timeline_is_left_out_unless_asked_for(app):
    app(*plan(*({"step": f"s{n}"} for n in range(150))))
    brief = app("show", "r").stdout
    assert (brief.count("step note"), "30 more calls" in brief) == (120, True)
    assert app("show", "r", "--full").stdout.count("step note") == 150


def test_a_secret_is_not_stored_and_is_read_anew_on_resume(pawl, folder):
    command = ["sh", "-c", 'echo "$TOKEN" >seen; echo "$TOKEN"']
    agent = folder.agent(tool("t", command=command, effect="destructive", pass_env=["TOKEN"]))
    pawl("run", agent, "Go.", env={"TOKEN": "made-up-one"}, code=NEEDS_SOMEONE)
    pawl("approve", pawl.request())
    assert pawl("resume", env={"TOKEN": "made-up-two"}).stdout == "Result: [secret TOKEN]\n"
    assert (folder / "seen").read_text() == "made-up-two\n"
    assert not any(
        b"made-up" in file.read_bytes() for file in (folder / ".pawl").rglob("*") if file.is_file()
    )
