"""The demo, and the agent files in examples/."""

import json
import re
import shutil
import subprocess

import pytest
from harness import BUILD, NEEDS_SOMEONE, PATIENCE, ROOT
from replies import Reply
from strict import StrictServer


@pytest.fixture
def tidy(folder):
    shutil.copytree(ROOT / "examples/tidy", folder.path, dirs_exist_ok=True)
    folder.write("logs/web.log", "one request\n")


def test_the_demo_is_killed_resumed_and_approved():
    demo = subprocess.run(
        [ROOT / "examples/tidy/demo.sh", BUILD / "pawl"], capture_output=True, text=True, timeout=PATIENCE
    )
    assert demo.returncode == 0, demo.stdout
    counts = dict((log, int(n)) for n, log in re.findall(r"^  (\d)  (\w+)\.log", demo.stdout, re.MULTILINE))
    assert (len(counts), counts["api"], counts["billing"]) == (5, 1, 1)
    assert sum(counts.values()) <= 6
    assert "Needs approval: delete_logs" in demo.stdout
    assert "The folder is tidy. Deleted 5 logs" in demo.stdout


def test_the_tidy_agent_runs_unattended_under_its_policy(pawl, folder, tidy):
    assert "Deleted 1 logs" in pawl("run", "agent.yaml", "--policy", "policy.yaml").stdout
    assert not (folder / "logs/web.log").exists()


def test_the_same_file_runs_over_http(pawl, folder, tidy):
    replies = (
        Reply(calls=[("archive_log", {"file": "web.log"})]),
        Reply(calls=[("delete_logs", {"files": ["web.log"]})]),
        Reply("All done."),
    )
    with StrictServer(*replies) as server:
        model = json.dumps({"provider": "openai", "name": "any", "base_url": server.url})
        first = pawl("run", "agent.yaml", "Tidy up.", "--model", model, code=NEEDS_SOMEONE)
        pawl.follow(first.stderr, "approve")
        assert pawl.follow(first.stderr, "resume").stdout == "All done.\n"
    assert "script" not in first.stderr
    assert server.requests[0].body["messages"][-1]["content"] == "Tidy up."
    assert "Deleted 1 logs" in server.requests[2].results()[1]
    assert (folder / "archive/web.log.gz").exists()
