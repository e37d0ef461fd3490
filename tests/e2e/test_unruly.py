"""Users' code that crashes, exits, hangs or overflows its stack harms only its own run."""

import json
import os
import signal
from pathlib import Path

import pytest
from harness import BUILD, CANCELLED, FAILED, NEEDS_SOMEONE, Program, finish, wait_until
from served import Server

# A sanitizer's handler would turn the signal into an exit.
PLAIN_SIGNALS = {
    name: os.environ.get(name, "") + ":handle_segv=0" for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")
}


@pytest.fixture
def unruly(folder, monkeypatch):
    for name, value in PLAIN_SIGNALS.items():
        monkeypatch.setenv(name, value)
    return Program(BUILD / "tests/e2e/unruly", folder)


def queue(program, run, *steps):
    program("run", "steps", "--id", run, "--input", json.dumps(steps), "--detach")


def queue_healthy(program, count=50):
    lines = "".join(json.dumps([f"ok{i}-{k}" for k in range(3)]) + "\n" for i in range(count))
    program("run", "steps", "--each", program.folder.write("jobs.jsonl", lines), "--detach")


def statuses(program):
    return sorted(run["status"] for run in program.json("ls"))


def test_e4_resuming_quarantines_just_the_run_that_crashes_within_three_crashes(unruly):
    queue_healthy(unruly, 25)
    queue(unruly, "bad", "segfault")
    queue_healthy(unruly, 50)
    ends = [unruly("resume", code=None) for _ in range(4)]
    assert [end.returncode for end in ends] == [-signal.SIGSEGV] * 3 + [NEEDS_SOMEONE]
    assert 'step "act" of run bad crashed with SIGSEGV' in ends[0].stderr
    assert statuses(unruly) == ["completed"] * 50 + ["quarantined"]
    assert unruly.folder.ledger().count("segfault") == 3
    shown = unruly("show", "bad").stdout
    assert 'ended 3 times with no progress, the last while it ran alone, at step "act"' in shown
    unruly.folder.write("mended")
    unruly.follow(shown, "retry", code=None)
    assert unruly.json("resume", "bad")["output"] == "done"


@pytest.mark.parametrize("fault", ["segfault", "exit"])
def test_a_worker_starts_again_until_each_culprit_is_found(unruly, fault):
    queue(unruly, "bad", "fine", fault)
    queue(unruly, "worse", fault)
    queue_healthy(unruly)
    worker = unruly.start("work", "--quiet")
    wait_until(lambda: statuses(unruly) == ["completed"] * 50 + ["quarantined"] * 2)
    queue(unruly, "later", "fine")
    wait_until(lambda: unruly.status("later") == "completed")
    worker.terminate()
    assert "and starts again" in finish(worker).stderr


def test_a_server_starts_again_on_its_port_and_the_culprit_can_be_retried(unruly):
    server = Server(unruly)
    queue(unruly, "bad", "segfault")
    wait_until(lambda: unruly.status("bad") == "quarantined")
    assert server.get("/api/runs/bad")["status"] == "quarantined"
    unruly.folder.write("mended")
    unruly("retry", "bad", "--detach")
    assert server.reach("completed", "bad")["output"] == "done"
    assert server.stop().stderr.count("and starts again") == 3


def test_killing_the_supervisor_ends_the_worker(unruly):
    queue(unruly, "r", "hang")
    worker = unruly.start("work")
    unruly.folder.await_entry("hang")
    assert unruly.json("show", "r")["driven"]
    worker.kill()
    wait_until(lambda: not unruly.json("show", "r")["driven"])


def test_kills_with_progress_between_them_blame_nobody(unruly):
    steps = [f"s{i}" for i in range(6)]
    queue(unruly, "r", *steps)
    for step in steps[:5]:
        unruly.kill_in(step, "resume", "r")
    assert unruly.json("resume", "r")["status"] == "completed"


def test_two_kills_in_one_step_blame_nobody(unruly):
    queue(unruly, "r", "slow", "next")
    for count in (1, 2):
        unruly.folder.hold("slow")
        process = unruly.start("resume", "r")
        wait_until(lambda count=count: unruly.folder.ledger().count("slow") == count)
        process.kill()
        process.wait()
    unruly.folder.release("slow")
    assert unruly.json("resume", "r")["status"] == "completed"


def test_a_quarantined_run_can_be_cancelled_and_is_undone(unruly):
    queue(unruly, "r", "prepare", "segfault")
    while unruly("resume", code=None).returncode < 0:
        pass
    assert unruly.status() == "quarantined"
    crashes = unruly.folder.ledger().count("segfault")
    unruly("cancel", "r")
    unruly("resume", "r", code=CANCELLED)
    assert unruly.folder.ledger() == ["prepare", *["segfault"] * crashes, "undone"]


def test_an_overflowing_scope_is_named_and_quarantined(unruly):
    unruly("run", "deep", "--id", "r", "--detach")
    ends = [unruly("resume", code=None) for _ in range(4)]
    assert 'scope "recurse" of run r overflowed its stack' in ends[0].stderr
    assert ends[3].returncode == NEEDS_SOMEONE
    assert unruly.status() == "quarantined"


def test_an_overflowing_step_is_named(unruly):
    queue(unruly, "r", "overflow")
    assert 'step "act" of run r crashed with SIGSEGV' in unruly("resume", code=-signal.SIGSEGV).stderr


def test_a_workflow_that_never_yields_is_named(unruly):
    process = unruly.start("run", "spin", "--id", "r")
    while "without a durable call" not in (line := process.stderr.readline()):
        assert line
    assert 'r: "spin" has run for 5 s' in line
    unruly.folder.write("mended")
    finish(process)


def run_apart(program, what, workflow="isolated", code=FAILED):
    return program.json("run", workflow, "--input", json.dumps(what), code=code)


def test_an_isolated_step_gives_back_its_result_bill_and_verdict(unruly):
    report = run_apart(unruly, "fine", code=0)
    assert (report["output"], report["cost"]) == ("fine", 7)
    assert run_apart(unruly, "large", code=0)["output"] == 20 << 20
    assert run_apart(unruly, "decline")["error"]["code"] == "declined"
    assert unruly.folder.ledger() == ["fine", "large", "decline"]


@pytest.mark.parametrize(
    ("fault", "told"), [("segfault", "was ended by SIGSEGV"), ("exit", "exited with status 0")]
)
def test_an_isolated_crash_is_a_failed_attempt_or_a_doubt(unruly, fault, told):
    error = run_apart(unruly, fault)["error"]
    assert (error["code"], error["message"]) == ("crashed", f'step "apart" {told}')
    assert unruly.folder.ledger() == [fault, fault]
    assert run_apart(unruly, fault, "isolated_once", NEEDS_SOMEONE)["status"] == "in_doubt"


def is_alive(pid):
    stat = Path("/proc", pid, "stat")
    return stat.exists() and stat.read_text().split(") ")[1][0] != "Z"


def test_an_isolated_step_is_killed_by_its_timeout(unruly):
    assert run_apart(unruly, "hang")["error"]["code"] == "timeout"
    assert unruly.folder.ledger() == ["hang", "hang"]


def test_an_isolated_step_hears_a_cancel_and_dies_with_its_host(unruly):
    process = unruly.start("run", "isolated_once", "--id", "a", "--input", '"patient"')
    unruly.folder.await_entry("patient")
    unruly("cancel", "a")
    finish(process, CANCELLED)
    process = unruly.start("run", "isolated_once", "--id", "b", "--input", '"hang"')
    unruly.folder.await_entry("hang")
    tasks = Path("/proc", str(process.pid), "task").glob("*/children")
    (child,) = " ".join(task.read_text() for task in tasks).split()
    process.kill()
    wait_until(lambda: not is_alive(child))
    assert unruly.json("resume", "b", code=NEEDS_SOMEONE)["status"] == "in_doubt"
