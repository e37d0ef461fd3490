"""run --each."""

import json

import pytest
from harness import BAD_INPUT, FAILED, INTERRUPTED, finish, wait_until
from replies import Error
from strict import StrictServer

EACH = ("run", "plan", "--each", "jobs.jsonl")


def lines(*names):
    return "".join(json.dumps([{"step": name}], ensure_ascii=False) + "\n" for name in names)


def outputs(result):
    return {row["line"]: row["output"][0] for row in map(json.loads, result.stdout.splitlines())}


def test_the_same_command_continues_after_a_kill_and_repeats_only_what_was_in_flight(app, folder):
    names = [f"job{n}" for n in range(30)]
    folder.write("jobs.jsonl", lines(*names))
    app.kill_in("job12", *EACH, "--parallel", "1")
    again = app(*EACH)
    assert list(outputs(again).items()) == list(enumerate(names, 1))
    assert sorted(folder.ledger()) == sorted([*names, "job12"])
    assert "12 had ended before" in again.stderr
    assert len(app.json("ls")) == 30


def test_resume_says_that_a_killed_batch_may_have_more_lines(app, folder):
    folder.write("jobs.jsonl", lines(*"abc"))
    app.kill_in("b", *EACH, "--parallel", "1")
    assert "repeat its `run --each`" in app("resume").stderr
    app.kill_in("x", "run", "plan", "--id", "order-17", "--input", lines("x"))
    assert "batch" not in app("resume").stderr


def test_no_more_runs_than_parallel_start_and_an_interrupt_keeps_their_results(app, folder):
    folder.write("jobs.jsonl", lines(*"abcde"))
    for name in "abcde":
        folder.hold(name)
    process = app.start(*EACH, "--parallel", "3")
    wait_until(lambda: len(folder.ledger()) >= 3)
    process.send_signal(2)
    assert any("the same command continues" in line for line in process.stderr)
    for name in "abcde":
        folder.release(name)
    finish(process, INTERRUPTED)
    assert sorted(folder.ledger()) == list("abc")
    app(*EACH)
    assert sorted(folder.ledger()) == list("abcde")


def test_a_bad_line_is_named_and_loses_no_other_and_mending_it_runs_only_it(app, folder):
    folder.write("jobs.jsonl", lines("a") + "\n[{oops\n" + lines("c"))
    result = app(*EACH, code=BAD_INPUT)
    assert "jobs.jsonl:3: column 3" in result.stderr
    assert outputs(result) == {1: "a", 4: "c"}
    folder.write("jobs.jsonl", lines("c", "b", "a"))
    assert outputs(app(*EACH)) == {1: "c", 2: "b", 3: "a"}
    assert sorted(folder.ledger()) == ["a", "b", "c"]


def test_equal_lines_are_separate_runs_and_a_new_id_runs_all_anew(app, folder):
    folder.write("jobs.jsonl", lines("a", "a"))
    app(*EACH)
    app(*EACH)
    assert folder.ledger() == ["a"] * 2
    assert all(report["id"].startswith("again-") for report in app.json(*EACH, "--id", "again"))
    assert folder.ledger() == ["a"] * 4


def test_only_a_different_value_is_a_different_job(pawl, folder):
    def ids(*texts):
        jobs = folder.write("jobs.jsonl", "\n".join(texts))
        return [report["id"] for report in pawl.json("run", folder.agent(), "--each", jobs)]

    assert ids('{"a": 1, "b": {"c": 2, "d": "é"}}') == ids('{"b": {"d": "\\u00e9", "c": 2.0}, "a": 1}')
    unlike = ['{"a": 1, "b": 2}', '{"a": 2, "b": 1}', "[1, 2]", "[2, 1]", "[]", "{}", "1", '"1"', "1.5"]
    unlike += [
        "[12]",
        "[[1], 2]",
        "[[1, 2]]",
        '{"a": {"b": 1}}',
        '{"a": {}, "b": 1}',
        '{"a1": 2}',
        '{"a": 12}',
    ]
    assert len({run.split("-")[0] for run in ids(*unlike)}) == len(unlike)


def test_one_failure_stops_no_other_line(app, folder):
    folder.write("jobs.jsonl", lines("a", "b", "c"))
    folder.write("break-b")
    reports = app.json(*EACH, code=FAILED)
    assert [(r["line"], r["status"]) for r in reports] == [(1, "completed"), (2, "failed"), (3, "completed")]
    assert "jobs.jsonl:2" in app(*EACH, code=FAILED).stderr


def test_retry_failed_continues_each_failed_run_from_its_failure(app, folder):
    folder.write("jobs.jsonl", lines("a") + json.dumps([{"step": "b"}, {"step": "c"}]))
    folder.write("break-c")
    assert "--retry-failed" in app(*EACH, code=FAILED).stderr
    (folder / "break-c").unlink()
    folder.write("jobs.jsonl", lines("a") + json.dumps([{"step": "b"}, {"step": "c"}]) + "\n" + lines("d"))
    assert outputs(app(*EACH, "--retry-failed")) == {1: "a", 2: "b", 3: "d"}
    assert sorted(folder.ledger()) == list("abccd")


def test_attempts_that_a_model_gives_hold_in_a_batch(pawl, folder):
    with StrictServer(Error(503)) as server:
        model = {"provider": "openai", "name": "m", "base_url": server.url, "attempts": 1}
        pawl("run", folder.agent(model=model), "--each", folder.write("jobs.jsonl", '"Hi."'), code=FAILED)
    assert len(server.requests) == 1


def test_detach_queues_every_line_from_standard_input(app, folder):
    app("run", "plan", "--each", "-", "--detach", stdin=lines("a", "b"))
    assert ([run["status"] for run in app.json("ls")], folder.ledger()) == (["queued"] * 2, [])
    app("resume")
    assert sorted(folder.ledger()) == ["a", "b"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(": ", ":").rstrip(),
    ],
)
def test_a_file_saved_another_way_is_the_same_batch(app, folder, save):
    folder.write("jobs.jsonl", lines("café", "b"))
    first = app(*EACH).stdout
    folder.write("jobs.jsonl", save(lines("café", "b")))
    assert app(*EACH).stdout == first
    assert sorted(folder.ledger()) == ["b", "café"]
