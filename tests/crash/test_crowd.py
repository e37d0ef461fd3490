"""Kills a process that drives many runs at once, whose batches the store keeps as layers.

The ledger and its checks are those of test_kill.py. Nobody answers, so each run ends at its first request.
PAWL_SEED and PAWL_CROWD_KILLS choose other and more moments.
"""

import json
import os
import random
from collections import Counter

from test_kill import KILLED, NEEDS_SOMEONE, SEED, Batch, steps_of

KILLS = int(os.environ.get("PAWL_CROWD_KILLS", "20"))
JOBS = [f"job{number}" for number in range(40)]
# How LMDB stores the key of the first layer, after its length.
FIRST_LAYER = b"\x02\x00\x1f\x00"


def work_through(batch, pick, kills):
    (batch.folder / "jobs.jsonl").write_text("".join(json.dumps({"job": job}) + "\n" for job in JOBS))
    status = KILLED
    while status == KILLED:
        assert len(batch.moments) < 100, "the batch does not get any further"
        event = pick.choice([f"body {pick.randint(1, 400)}", f"sync {pick.randint(2, 14)}"])
        batch.moments.append(f"{event} {pick.choice([0, pick.randint(1, 500)])}")
        status = batch.victim(
            *("run", "job", "--each", "jobs.jsonl", "--parallel", str(len(JOBS))),
            kill_at=batch.moments[-1],
            statuses=(NEEDS_SOMEONE, KILLED),
        ).returncode
        in_body = batch.check_ledger()
        assert status == KILLED or not in_body, "a process that was not killed left a step half done"
        batch.check_store()
        kills["all"] += status == KILLED
    batch.victim("verify")
    kills["stores with layers"] += FIRST_LAYER in (batch.folder / "store/data.mdb").read_bytes()
    assert len(batch.reports) == len(JOBS)
    for report in batch.reports:
        assert report["waiting"] or report["error"]["code"] == "crashed"
        for request in report["waiting"]:
            kills[request["kind"]] += 1
            if request["kind"] == "approval":
                assert set(steps_of(request["payload"])[:6]) <= batch.recorded.keys()


def test_no_finished_work_is_lost_or_repeated_among_many_runs_at_once(tmp_path, capsys):
    pick = random.Random(SEED)
    kills = Counter()
    while kills["all"] < KILLS:
        kills["stores"] += 1
        assert kills["stores"] <= 5 * KILLS, "the kills do not come"
        batch = Batch(tmp_path / str(kills["stores"]))
        try:
            work_through(batch, pick, kills)
        except AssertionError as error:
            error.add_note(f"seed {SEED}, in {batch.folder}, after the moments {batch.moments}")
            raise

    with capsys.disabled():
        print(f"\nkills, seed {SEED}: {dict(kills)}")
    assert kills["stores with layers"] > 0
    assert kills["approval"] > 0
    assert kills["in_doubt"] > 0
