"""The examples triage, ops and brief, by the commands of their READMEs."""

import json
import shutil
import struct
import time

import pytest
from harness import BAD_INPUT, BUILD, ROOT, wait_until
from readme import Readme

DAY = 86_400


def test_a_killed_batch_is_continued_and_no_finished_ticket_is_asked_about_again(pawl, folder):
    with Readme(folder, "triage") as readme:
        readme.follow(until="tickets.jsonl >results")
        assert readme.type("wait $!; echo $?").endswith("137\n")
        finished = pawl.json("ls", "--status", "completed")
        assert 0 < len(finished) < 12
        assert (folder / "results.jsonl").read_text() == ""
        readme.follow()
    results = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
    assert [result["output"]["team"] for result in results] == ["billing", "operations", "support"] * 4
    runs = pawl.json("ls")
    assert len(runs) == 12
    assert all(run in runs for run in finished)


def test_an_alert_that_comes_twice_is_one_run_which_is_approved_after_a_restart_and_a_rebuild(pawl, folder):
    with Readme(folder, "ops") as readme:
        readme.follow(until="sed")
        request = pawl.request()
        readme.follow(until="pawl approve")
        readme.type("kill -0 $(<mailer.pid)")
        assert pawl.request() == request
        readme.follow(until="kill")
        assert readme.type("wait $(<mailer.pid); echo $?").endswith("137\n")
        post = """curl -s -H "Authorization: Bearer $MONITOR_TOKEN" -d @alert.json "$hook" """
        wait_until(lambda: "Serving" in (folder / "serve.log").read_text())
        assert json.loads(readme.type(post))["status"] == "completed"
        readme.follow()
    (run,) = pawl.json("ls")
    calls = pawl.json("show", run["id"], "--full")["calls"]
    assert [call["kind"] for call in calls if call["kind"] in ("model", "step")] == ["model", "step", "model"]


def move_lisbon(folder, seven):
    """Writes a zone of one offset, in which the Unix time `seven` is 07:00."""
    offset = (7 * 3600 - seven + DAY // 2) % DAY - DAY // 2
    block = b"TZif2" + bytes(15) + struct.pack(">6ii2B4s", 0, 0, 0, 0, 1, 4, offset, 0, 0, b"LMT")
    folder.write("zones/Europe/Lisbon", block * 2 + b"\n\n")


def test_a_brief_is_set_with_no_model_and_arrives_and_is_changed_and_stopped(pawl, folder):
    with Readme(folder, "brief") as readme:
        readme.type("export TZDIR=$PWD/zones")
        move_lisbon(folder, int(time.time()) + DAY // 2)
        readme.follow(until="pawl work")
        for margin in 2, 4, 8, 16, 32:  # a slow machine may miss the time
            seven = int(time.time()) + margin
            move_lisbon(folder, seven)
            readme.type("pawl run agent.yaml 'Stop my brief.' --session ana")
            readme.type("pawl run agent.yaml 'Brief me at 7.' --session ana")
            if pawl.json("schedules")[0]["next"] == seven * 1000:
                break
        readme.follow()
    (delivered,) = map(json.loads, (folder / "inbox.jsonl").read_text().splitlines())
    assert delivered["run"] == time.strftime("brief.ana@%Y-%m-%dT%H:%M:%SZ", time.gmtime(seven))
    assert [run["id"] for run in pawl.json("ls") if run["tokens"]] == [delivered["run"]]
    assert delivered["output"] in [message["content"] for message in pawl.json("sessions", "ana")["messages"]]
    assert pawl.json("schedules") == []


@pytest.fixture
def desk(pawl, folder):
    shutil.copytree(ROOT / "examples/brief", folder.path, dirs_exist_ok=True)
    shutil.copy(BUILD / "examples/brief_plugin.so", folder / "plugin.so")
    return lambda *arguments: pawl("run", "agent.yaml", *arguments).stdout


def test_each_session_has_its_own_brief(pawl, desk):
    assert "08:05" in desk("brief me at 08:05", "--session", "ana")
    assert "00:00" in desk("Brief me at 0!", "--session", "ben")
    assert desk("stop my brief", "--session", "cy") == "You have no daily brief.\n"
    assert [(s["name"], s["cron"]) for s in pawl.json("schedules")] == [
        ("brief.ana", "5 8 * * *"),
        ("brief.ben", "0 0 * * *"),
    ]


def test_no_brief_is_set_outside_a_session_or_by_words_that_are_not_understood(pawl, desk):
    assert "--session" in desk("brief me at 7")
    for said in "brief me at 7 pm", "don't brief me at 7", "brief me at 24", "brief me at 7:5":
        assert desk(said, "--session", "ana").startswith("I can give")
    assert pawl.json("schedules") == []


def test_check_does_not_take_tokens_for_a_policy(pawl):
    said = pawl("check", ROOT / "examples/ops/tokens.yaml", code=BAD_INPUT).stderr
    assert "tokens.yaml:2: these are a server's tokens" in said


def test_check_counts_the_tools_of_a_plugin(pawl, desk):
    assert "with 3 tools" in pawl("check", "agent.yaml").stdout
