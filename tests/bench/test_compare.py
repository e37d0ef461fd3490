"""Runs the comparison small and with no peers. Its workloads check their own outputs; no time is checked."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from table import ROWS, beside_best

COMPARE = [sys.executable, Path(__file__).parent / "compare.py", "--quick"]
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
MAY_TRACE = os.geteuid() == 0 or not YAMA.exists() or YAMA.read_text() == "0\n"


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    command = [*COMPARE, "--json", "--folder", folder, *([] if MAY_TRACE else ["--skip", "flushes"])]
    samples = json.loads(subprocess.check_output(command))
    assert not list(folder.iterdir())
    return {figure: by_system["pawl"][0] for figure, by_system in samples.items()}


def test_every_row_has_its_figure(figures):
    assert set(figures) == {row.figure for row in ROWS if MAY_TRACE or "flushes" not in row.figure}


@pytest.mark.skipif(not MAY_TRACE, reason="strace may not attach")
@pytest.mark.parametrize("figure", ["flushes", "flushes-once"])
def test_strace_sees_one_commit_for_a_sequential_step(figures, figure):
    assert 2 <= figures[figure] <= 2.1


def test_the_disk_grows_with_the_rounds_and_no_faster(figures):
    assert 1.5 < figures["growth-doubled"] < 2.5
    assert 1.5 < figures["growth-turn-doubled"] < 2.5
    assert 1 <= figures["growth-transcript"] < 2


@pytest.mark.skipif(bool(os.environ.get("PAWL_SANITIZE")), reason="the bytes are those of the plain build")
def test_a_turn_of_400_rounds_takes_no_more_disk_than_is_published(tmp_path):
    """In full, since at a tenth of the size one page would hide a change."""
    command = [word for word in COMPARE if word != "--quick"]
    samples = subprocess.check_output([*command, "--json", "--only", "growth", "--folder", tmp_path])
    assert json.loads(samples)["growth-turn-transcript"]["pawl"][0] < 2.7


def test_the_best_peer_has_the_highest_rate_or_the_least_time():
    rates = {
        "pawl": [9000, 1, 8000],
        "lmdb": [10_000],
        "restate": [400],
        "dbos": [100],
        "pawl-postgres": [150],
    }
    times = {"pawl": [10], "restate": [330], "langgraph": [640]}
    rows = [line.split(" | ")[1:5] for line in beside_best({"chain": rates, "cold": times})][2:]
    assert rows == [
        ["8,000 steps/s", "400 (Restate)", "20.0×", "80% of 10,000"],
        ["150 steps/s", "100 (DBOS)", "1.50×", ""],
        ["10.0 ms", "330 (Restate)", "33.0×", ""],
    ]


def test_a_system_that_fails_gives_no_figure_and_fails_the_command(tmp_path):
    (tmp_path / "tests/bench").mkdir(parents=True)
    for program in ("app", "bench"):
        (tmp_path / "tests/bench" / program).symlink_to("/bin/false")
    command = [*COMPARE, "--json", "--only", "cold", "--folder", tmp_path]
    ended = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PAWL_BUILD": tmp_path})
    assert (ended.returncode, ended.stdout) == (1, "{}\n")
    assert "cold on Pawl failed" in ended.stderr
