"""Kills real processes with SIGKILL at seeded moments, and holds the store to a ledger that the steps keep.

Most moments are counted in events (see victim.c), so they land in the same places on a slow machine.
PAWL_SEED and PAWL_KILLS choose other and more of them.
"""

import json
import os
import random
import signal
import subprocess
from collections import Counter
from pathlib import Path

VICTIM = Path(os.environ["PAWL_BUILD"]) / "tests/crash/victim"
SEED = int(os.environ.get("PAWL_SEED", "1"))
KILLS = int(os.environ.get("PAWL_KILLS", "200"))

JOBS = ("a", "b")
PLACES = ("first", "left", "right", "round0", "round1", "round2")
COMPLETED, NEEDS_SOMEONE, KILLED = 0, 3, -signal.SIGKILL


def steps_of(job):
    return [f"{job}.{place}.{kind}" for place in PLACES for kind in ("plain", "once")]


def steps_before(step):
    """Those whose results must be on disk before this one begins."""
    steps = steps_of(step.split(".")[0])
    earlier = steps[: steps.index(step)]
    return [other for other in earlier if not (".right." in step and ".left." in other)]


def seeded_moments():
    pick = random.Random(SEED)
    while True:
        yield pick.choices(
            [
                f"body {pick.randint(1, 14)} 0",
                f"body {pick.randint(1, 14)} {pick.randint(1, 1000)}",
                f"sync {pick.randint(1, 8)} 0",
                f"sync {pick.randint(1, 8)} {pick.randint(1, 500)}",
                f"start 1 {pick.randint(1, 6000)}",
            ],
            weights=[10, 3, 3, 3, 1],
        )[0]


class Batch:
    """A new store in which JOBS run side by side, and all that must hold each time their process ends."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        (folder / "jobs.jsonl").write_text("".join(json.dumps({"job": job}) + "\n" for job in JOBS))
        (folder / "ledger").touch()
        self.moments = []
        self.reports = []
        self.recorded = {}  # step: the result that the store has shown
        self.passed = set()  # steps after which a later one has begun
        self.keys = {}
        self.effects = {}  # step: the result of its latest effect
        self.spent = set()  # once steps that have begun, and that nobody has said to retry
        self.cut_short = {}  # once step: the number of the process that left it open
        self.approved = set()
        self.kills = Counter()
        self.left_doubt = set()  # numbers of processes

    def victim(self, *arguments, kill_at="", statuses=(COMPLETED,)):
        environment = {"PAWL_STORE": "store", "LEDGER": "ledger", "KILL_AT": kill_at}
        process = subprocess.run(
            [VICTIM, *arguments],
            cwd=self.folder,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert process.returncode in statuses, f"{arguments}: {process.stdout}{process.stderr}"
        return process

    def finish(self, moments):
        """Runs the same command again and again, as a user would, until one process sees the batch end."""
        status = None
        while status != COMPLETED:
            assert len(self.moments) < 300, "the batch does not get any further"
            self.moments.append(next(moments))
            status = self.victim(
                *("run", "job", "--each", "jobs.jsonl"),
                kill_at=self.moments[-1],
                statuses=(COMPLETED, NEEDS_SOMEONE, KILLED),
            ).returncode
            in_body = self.check_ledger()
            self.check_store()
            if status == KILLED:
                in_commit = self.moments[-1].startswith("sync") and self.moments[-1].endswith(" 0")
                self.kills.update({"all": 1, "in a step body": in_body, "in a commit": in_commit})
            else:
                assert not in_body, "a process that was not killed left a step half done"
            self.release_quarantined()
            self.answer_requests()
        self.kills["left a run in doubt"] = len(self.left_doubt)
        outputs = sorted(report["output"] for report in self.reports)
        assert outputs == [[self.effects[step] for step in steps_of(job)] for job in JOBS]

    def check_ledger(self):
        """Checks what the last process did. Returns whether it ended inside a step's body."""
        # What follows the last newline is the start of a line whose write the kill cut at a page's end.
        *lines, torn = (self.folder / "ledger").read_text().split("\n")
        (self.folder / "ledger").write_text("")
        running = set()
        for line in map(json.loads, lines):
            step = line["step"]
            if line["event"] == "begin":
                self.check_begin(step, line)
                running.add(step)
            elif line["event"] == "effect":
                assert not (step.endswith(".once") and step in self.effects), f"{step} took effect twice"
                self.effects[step] = line["result"]
            else:
                running.remove(step)
        return bool(running or torn)

    def check_begin(self, step, line):
        assert step not in self.recorded, f"{step} ran again after its result was recorded"
        assert step not in self.passed, f"{step} ran again after a step that depends on it"
        assert step not in self.spent, f"{step} ran twice"
        assert self.keys.setdefault(step, line["key"]) == line["key"], f"{step} changed its key"
        assert len(set(self.keys.values())) == len(self.keys), f"{step} has another step's key"
        assert ".round" not in step or step.split(".")[0] in self.approved, f"{step} ran without approval"
        assert set(line["after"]) <= set(self.effects.values()), f"{step} was given a stale result"
        self.passed.update(steps_before(step))
        if step.endswith(".once"):
            self.spent.add(step)

    def check_store(self):
        lines = [json.loads(line) for line in self.victim("inspect").stdout.splitlines()]
        self.reports = [line for line in lines if "status" in line]
        steps = {line["input"]["step"]: line for line in lines if "status" not in line}
        recorded = {step: entry["output"] for step, entry in steps.items() if entry["state"] == "done"}
        assert self.recorded.items() <= recorded.items(), "a recorded result was lost or changed"
        assert self.passed <= recorded.keys(), "a step began before the results that it needs were on disk"
        assert recorded.items() <= self.effects.items(), "a result is not that of the step's last execution"
        self.recorded = recorded
        for step in steps.keys() - recorded.keys():
            self.cut_short.setdefault(step, len(self.moments))

    def release_quarantined(self):
        """Three kills with no progress between them look like a run that crashes its process."""
        for report in self.reports:
            if report["status"] == "quarantined":
                assert report["error"]["code"] == "crashed"
                self.victim("retry", report["id"], "--detach")
                self.kills["quarantined a run"] += 1

    def answer_requests(self):
        for request in (request for report in self.reports for request in report["waiting"]):
            if request["kind"] == "approval":
                assert request["payload"] not in self.approved, "an approval was asked for twice"
                self.victim("approve", request["id"])
                self.approved.add(request["payload"])
            else:
                assert (request["kind"], request["name"]) == ("in_doubt", "once")
                self.resolve(request["id"], request["payload"]["step"])

    def resolve(self, request, step):
        self.left_doubt.add(self.cut_short.pop(step))
        if step in self.effects:
            self.victim("resolve", request, "--done", json.dumps(self.effects[step]))
        else:
            self.victim("resolve", request, "--retry")
            self.spent.discard(step)


def test_no_finished_work_is_lost_or_repeated_whenever_the_process_dies(tmp_path, capsys):
    moments = seeded_moments()
    kills = Counter()
    batches = 0
    while kills["all"] < KILLS:
        batch = Batch(tmp_path / str(batches))
        try:
            batch.finish(moments)
        except AssertionError as error:
            error.add_note(f"seed {SEED}, in {batch.folder}, after the moments {batch.moments}")
            raise
        assert batch.kills["all"], "no kill came in a whole batch"
        kills += batch.kills
        batches += 1

    with capsys.disabled():
        print(f"\nkills in {batches * len(JOBS)} runs, seed {SEED}: {dict(kills)}")
    assert kills["in a step body"] >= 50
    assert kills["left a run in doubt"] >= 20
    assert kills["in a commit"] >= 10
