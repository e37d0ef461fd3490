"""Runs the benchmark small. Rates depend on the machine, so only its counts are checked."""

import os
import subprocess
from pathlib import Path

import pytest

BENCH = Path(os.environ["PAWL_BUILD"]) / "tests/bench/bench"
FLUSHES_IN_A_COMMIT = 2  # LMDB flushes its data, then writes its root page synchronously


@pytest.fixture(scope="module")
def flushes(tmp_path_factory):
    """Flushes for each step, by workload."""
    folder = tmp_path_factory.mktemp("bench")
    table = subprocess.run([BENCH, "--quick", folder], stdout=subprocess.PIPE, text=True, check=True).stdout
    assert not list(folder.iterdir())
    return {cells[0]: float(cells[5]) for cells in map(str.split, table.splitlines()[1:-1])}


def test_every_flush_of_raw_lmdb_is_counted(flushes):
    assert flushes["raw-1"] == FLUSHES_IN_A_COMMIT
    assert flushes["raw-256"] == round(FLUSHES_IN_A_COMMIT / 256, 3)


@pytest.mark.parametrize("workload", ["chain", "chain-once"])
def test_a_sequential_step_costs_one_synced_commit(flushes, workload):
    assert FLUSHES_IN_A_COMMIT <= flushes[workload] <= FLUSHES_IN_A_COMMIT * 1.05


@pytest.mark.parametrize("workload", ["swarm", "swarm-long"])
def test_runs_side_by_side_share_commits(flushes, workload):
    assert FLUSHES_IN_A_COMMIT / 256 <= flushes[workload] <= FLUSHES_IN_A_COMMIT / 4
