"""Runs the benchmark small. Rates depend on the machine, so only its counts are checked."""

import os
import subprocess
from pathlib import Path

import pytest

BENCH = Path(os.environ["PAWL_BUILD"]) / "tests/bench/bench"


@pytest.fixture(scope="module")
def commits(tmp_path_factory):
    """Synced commits for each step, by workload."""
    folder = tmp_path_factory.mktemp("bench")
    table = subprocess.run([BENCH, "--quick", folder], stdout=subprocess.PIPE, text=True, check=True).stdout
    assert not list(folder.iterdir())
    return {cells[0]: float(cells[5]) for cells in map(str.split, table.splitlines()[1:-1])}


def test_every_commit_of_raw_lmdb_is_counted(commits):
    assert commits["raw-1"] == 1
    assert commits["raw-256"] == round(1 / 256, 4)


@pytest.mark.parametrize("workload", ["chain", "chain-once"])
def test_a_sequential_step_costs_one_synced_commit(commits, workload):
    assert 1 <= commits[workload] <= 1.05


@pytest.mark.parametrize("workload", ["swarm", "swarm-long"])
def test_runs_side_by_side_share_commits(commits, workload):
    assert 1 / 256 <= commits[workload] <= 1 / 4
