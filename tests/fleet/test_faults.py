"""Three workers, each in a network namespace, and a database in a fourth, while things go wrong.

Each job has a `once` step, which a test can hold. A fault comes only once the ledger shows such steps
in flight on its victim, and while other jobs are arriving. PAWL_FLEET_JOBS sets their number.
"""

import contextlib
import json
import os
from collections import Counter

import pytest
from crew import Crew
from harness import finish, start_postgres, wait_until
from network import HUB, Network, why_not

JOBS = int(os.environ.get("PAWL_FLEET_JOBS", 250 if os.environ.get("PAWL_SANITIZE") else 1000))
LEASE_MS = 3000
BAIT = 10  # jobs at a time, until the victim has some


class Fleet:
    def __init__(self, folder, network):
        self.folder, self.network, self.crew = folder, network, Crew(folder, network.hub.prefix)
        self.machines = [network.add_machine() for _ in range(3)]
        self.workers = [None] * 3
        self.started = 0

    def start_worker(self, index):
        self.workers[index] = Crew(self.folder, self.machines[index].prefix).work()
        self.await_listed(self.workers[index])

    def await_listed(self, worker):
        wait_until(lambda: worker.pid in self.crew.holdings(), pause=0.1)

    def start_jobs(self, count):
        """One at a time, so that they spread over the workers. Returns the process that does so."""
        names = [json.dumps(f"j{n}") for n in range(self.started, self.started + count)]
        file = self.folder.write(f"jobs-{self.started}.jsonl", "\n".join(names))
        self.started += count
        with (self.folder / f"{file}.out").open("w") as out:
            return self.crew.start("run", "job", "--each", file, "--detach", "--parallel", "1", stdout=out)

    def in_flight(self, worker):
        over = set(self.crew.noted("end") + self.crew.noted("stopped"))
        return {name for name, pid in set(self.crew.noted("begin")) - over if pid == worker.pid}

    @contextlib.contextmanager
    def pinned(self, candidates, more_jobs):
        """Gives the index of a worker, and the jobs whose `once` steps it is kept in."""

        def holding():
            return [i for i in candidates if self.in_flight(self.workers[i])]

        for i in candidates:
            self.folder.hold(self.workers[i].pid)
        while not holding():
            assert self.started < 10 * JOBS, "the victim never took a job"
            finish(self.start_jobs(BAIT))
        victim = holding()[0]
        for i in set(candidates) - {victim}:
            self.folder.release(self.workers[i].pid)
        worker = self.workers[victim]
        jobs = self.in_flight(worker)
        assert self.crew.holdings()[worker.pid]
        passes, feeder = len(self.crew.noted("pass")), self.start_jobs(more_jobs)
        wait_until(lambda: len(self.crew.noted("pass")) > passes)
        yield victim, jobs
        self.folder.release(worker.pid)
        finish(feeder)

    def await_takeover(self, worker, jobs):
        wait_until(
            lambda: jobs <= {name for name, pid in self.crew.noted("probe") if pid != worker.pid}, pause=0.05
        )

    def await_stop(self, worker, jobs):
        wait_until(
            lambda: {(name, worker.pid) for name in jobs} <= set(self.crew.noted("stopped")), pause=0.05
        )

    def check_the_end(self):
        def completed():
            return len(self.crew.json("ls", "--status", "completed")) == self.started

        names = {f"j{n}" for n in range(self.started)}
        wait_until(
            lambda: names == {name for name, _ in self.crew.noted("end") + self.crew.noted("probe")},
            pause=0.1,
        )
        wait_until(completed, pause=0.2)
        for worker in self.workers:
            worker.stop()
        report = self.crew.json("verify")
        assert (report["runs"], report["damage"]) == (self.started, [])
        begun = Counter(name for name, _ in self.crew.noted("begin"))
        assert [name for name, count in begun.items() if count > 1] == []
        passes = Counter(name for name, _ in self.crew.noted("pass"))
        assert all(passes[name] >= 2 for name in names)
        print(
            f"{self.started} jobs; {len(set(self.crew.noted('probe')))} probes; {sum(passes.values())} passes"
        )


@pytest.fixture
def network():
    if reason := why_not():
        pytest.skip(reason)
    with Network() as made:
        yield made


@pytest.fixture
def primary(network):
    with start_postgres(host=HUB, prefix=network.hub.prefix) as server:
        yield server


def start_fleet(folder, network, url):
    folder.store = url
    fleet = Fleet(folder, network)
    for index in range(3):
        fleet.start_worker(index)
    return fleet


def test_jobs_outlast_a_killed_a_frozen_and_a_cut_off_worker_and_a_restart(folder, network, primary):
    fleet = start_fleet(folder, network, primary.new_store(lease_ms=LEASE_MS, patience_ms=60_000))
    unharmed = {0, 1, 2}

    with fleet.pinned(unharmed, JOBS // 5) as (victim, jobs):
        fleet.workers[victim].kill()
        fleet.await_takeover(fleet.workers[victim], jobs)
        fleet.start_worker(victim)
    unharmed.remove(victim)

    with fleet.pinned(unharmed, JOBS // 5) as (victim, jobs):
        frozen = fleet.workers[victim]
        frozen.freeze()
        fleet.await_takeover(frozen, jobs)
        frozen.thaw()
        fleet.await_stop(frozen, jobs)
        fleet.await_listed(frozen)
    unharmed.remove(victim)

    with fleet.pinned(unharmed, JOBS // 5) as (victim, jobs):
        cut_off = fleet.workers[victim]
        network.cut(fleet.machines[victim])
        fleet.await_stop(cut_off, jobs)  # with no word from the database
        fleet.await_takeover(cut_off, jobs)
        network.mend(fleet.machines[victim])
        fleet.await_listed(cut_off)

    with fleet.pinned({0, 1, 2}, JOBS // 5) as (victim, jobs):
        primary.stop()
        assert not jobs & {name for name, _ in fleet.crew.noted("end")}
        primary.start()
        assert "automatic recovery in progress" in primary.log()

    finish(fleet.start_jobs(max(JOBS - fleet.started, 1)))
    fleet.check_the_end()
    assert "lost its lease" in frozen.said()
    assert "lost its lease" in cut_off.said()


def test_jobs_outlast_the_promotion_of_a_synchronous_standby(folder, network, primary):
    with primary.standby() as standby:
        fleet = start_fleet(
            folder, network, primary.new_store(standby, lease_ms=LEASE_MS, patience_ms=60_000)
        )
        finish(fleet.start_jobs(JOBS // 20))
        with fleet.pinned({0, 1, 2}, JOBS // 5) as (_, jobs):
            primary.stop()
            assert not jobs & {name for name, _ in fleet.crew.noted("end")}
            standby.promote()
        finish(fleet.start_jobs(JOBS // 20))
        fleet.check_the_end()
