"""requestToolApproval, with the skill's process alive and gone; and the skills in examples/."""

import json
import os
import re
import shutil
import signal
import subprocess

import pytest
from harness import BAD_INPUT, NEEDS_SOMEONE, ROOT, script, wait_until
from skill_kit import answer, is_gone, skill, skill_pid, value

ASKS = """note('top');
const decision = await this.requestToolApproval({payload: {id: 7}, description: 'Drop 7?'});
if (decision.approved) { note('acted'); await held('acted'); }
return decision;"""
APPROVED = {"approved": True, "message": "approved"}
APPROVE_ALL = {"policy": [{"request": "demo", "action": "approve"}]}


def pending(pawl):
    (request,) = wait_until(lambda: pawl.json("approvals"))
    return request


def under_worker(pawl, run):
    pawl(*run, "--detach")
    return pawl.start("work")


def outcome(pawl):
    wait_until(lambda: pawl.status() == "completed")
    return value(pawl, "show", "r")


def test_while_its_process_lives_the_skill_simply_continues(pawl, folder):
    under_worker(pawl, skill(folder, ASKS))
    request = pending(pawl)
    assert (request["name"], request["payload"]) == ("demo", {"id": 7})
    assert request["message"].startswith("Drop 7?\nThe skill is kept waiting for 2m")
    assert "runs it again from the top" in request["message"]
    assert request.get("deadline") is None
    pawl("approve", request["id"])
    assert (outcome(pawl), folder.ledger()) == (APPROVED, ["top", "acted"])


@pytest.mark.parametrize("lost", ["Pawl is killed", "the skill is killed", "its time is up"])
def test_once_its_process_is_gone_the_decision_runs_it_again_from_the_top(pawl, folder, lost):
    worker = under_worker(pawl, skill(folder, ASKS, keep_alive="50ms" if lost == "its time is up" else "1h"))
    request = pending(pawl)
    if lost == "Pawl is killed":
        worker.kill()
        pawl.start("work")
    elif lost == "the skill is killed":
        os.kill(skill_pid(folder), signal.SIGKILL)
    wait_until(lambda: is_gone(skill_pid(folder)))
    assert pending(pawl) == request
    pawl("approve", request["id"])
    assert (outcome(pawl), folder.ledger()) == (APPROVED, ["top", "top", "acted"])
    assert len({key for _, key in folder.entries()}) == 1


def test_an_unattended_run_waits_and_a_rejection_reaches_the_skill_with_its_reason(pawl, folder):
    pawl(*skill(folder, ASKS), code=NEEDS_SOMEONE)
    assert is_gone(skill_pid(folder))
    pawl("reject", pawl.request(), "--by", "ops", "--reason", "keep it")
    assert value(pawl, "resume", "r") == {"approved": False, "message": '"demo" was rejected by ops: keep it'}
    assert "acted" not in folder.ledger()


@pytest.mark.parametrize(("glob", "ledger"), [("7", ["top", "acted"]), ("8", ["top"])])
def test_a_policy_answers_by_the_hub_id_and_the_payload(pawl, folder, glob, ledger):
    policy = [{"request": "demo", "match": {"id": glob}, "action": "approve"}, {"action": "reject"}]
    assert value(pawl, *skill(folder, ASKS, agent={"policy": policy}))["approved"] == (glob == "7")
    assert folder.ledger() == ledger


def test_a_request_that_expires_is_a_refusal_that_the_living_skill_hears(pawl, folder):
    under_worker(pawl, skill(folder, ASKS, approval_timeout="300ms", keep_alive="300ms"))
    assert outcome(pawl) == {"approved": False, "message": 'nobody decided "demo" before its deadline'}
    assert folder.ledger() == ["top"]


def test_the_payload_cannot_be_edited_since_the_skill_would_not_know(pawl, folder):
    pawl(*skill(folder, ASKS), code=NEEDS_SOMEONE)
    pawl("approve", pawl.request(), "--value", '{"id": 8}', code=BAD_INPUT)
    assert pawl.status() == "waiting"


def decide_each(pawl, *verbs):
    """Each decision meets a new process. Returns the payloads that were asked about."""
    asked = []
    for verb in verbs:
        (request,) = pawl.json("resume", "r", code=NEEDS_SOMEONE)["waiting"]
        asked.append(request["payload"])
        pawl(verb, request["id"])
    return asked


@pytest.mark.parametrize(
    "body",
    [
        "return [await ask('a'), await ask('a'), await ask('b')];",
        "return Promise.all([ask('a'), ask('a'), ask('b')]);",
    ],
)
def test_each_recorded_answer_serves_one_question(pawl, folder, body):
    ask = "const ask = async (id) => (await this.requestToolApproval({payload: {id}})).approved;"
    pawl(*skill(folder, ask + body), "--detach")
    assert decide_each(pawl, "approve", "reject", "approve") == [{"id": "a"}, {"id": "a"}, {"id": "b"}]
    assert value(pawl, "resume", "r") == [True, False, True]


@pytest.mark.parametrize("part", ["payload: {amount}", "description: amount"])
def test_a_different_question_is_a_new_request(pawl, folder, part):
    body = f"""const amount = fs.readFileSync(beside('amount'), 'utf8');
    return [amount, (await this.requestToolApproval({{{part}}})).approved];"""
    folder.write("amount", "10")
    pawl(*skill(folder, body), "--detach")
    decide_each(pawl, "approve")
    folder.write("amount", "1000")
    decide_each(pawl, "reject")
    assert value(pawl, "resume", "r") == ["1000", False]


def test_a_question_that_holds_a_secret_still_finds_its_answer(pawl, folder):
    body = "return this.requestToolApproval({payload: {token: process.env.TOKEN}});"
    env = {"TOKEN": "open-sesame"}
    waiting = pawl.json(*skill(folder, body, pass_env=["TOKEN"]), env=env, code=NEEDS_SOMEONE)["waiting"]
    assert waiting[0]["payload"] == {"token": "[secret TOKEN]"}
    pawl("approve", pawl.request())
    assert value(pawl, "resume", "r", env=env) == APPROVED


def test_a_crash_after_the_answer_is_in_doubt_and_a_retry_asks_nothing_again(pawl, folder):
    pawl(*skill(folder, ASKS), code=NEEDS_SOMEONE)
    pawl("approve", pawl.request())
    pawl.kill_in("acted", "resume", "r")
    assert pawl.json("resume", "r", code=NEEDS_SOMEONE)["status"] == "in_doubt"
    pawl("resolve", "r", "--retry")
    assert value(pawl, "resume", "r") == APPROVED


def test_waiting_for_a_person_uses_none_of_the_timeout(pawl, folder):
    under_worker(pawl, skill(folder, f"setTimeout(() => note('late'), 3200); {ASKS}", timeout="3s"))
    folder.await_entry("late")
    pawl("approve", pawl.request())
    assert (outcome(pawl), folder.ledger()) == (APPROVED, ["top", "late", "acted"])


def test_a_skill_that_returns_without_waiting_for_its_answer_is_not_run_again(pawl, folder):
    under_worker(pawl, skill(folder, "this.requestToolApproval(); note('top'); return 1;"))
    pawl("approve", pending(pawl)["id"])
    assert (outcome(pawl), folder.ledger()) == (1, ["top"])


def test_a_cancel_withdraws_the_request_and_aborts_the_waiting_skill(pawl, folder, serve):
    """Through the process that keeps the skill, since `pawl cancel` may wind the run down itself."""
    run = skill(folder, f"this.super.abortController.signal.onabort = () => note('aborted'); {ASKS}")
    pawl(*run, "--detach")
    server = serve()
    pending(pawl)
    server.post("/api/runs/r/cancel")
    wait_until(lambda: pawl.status() == "cancelled")
    assert (pawl.json("approvals"), folder.ledger()) == ([], ["top", "aborted"])
    assert is_gone(skill_pid(folder))


def test_two_calls_that_ask_the_same_each_get_their_own_answer(pawl, folder):
    body = "note('top'); return (await this.requestToolApproval()).approved && note(`acted${args.n}`);"
    calls = [{"name": "demo", "arguments": {"n": n}} for n in (1, 2)]
    under_worker(
        pawl, skill(folder, body, agent={"model": script({"user": ".", "call": calls}, {"say": "1"})})
    )
    wait_until(lambda: len(pawl.json("approvals")) == 2)
    first, second = pawl.json("approvals")
    pawl("reject", first["id"])
    pawl("approve", second["id"])
    outcome(pawl)
    assert sorted(folder.ledger()) in (["acted1", "top", "top"], ["acted2", "top", "top"])


def test_past_32_waiting_processes_the_oldest_is_run_again(pawl, folder):
    calls = [{"name": "demo", "arguments": {"n": n}} for n in range(33)]
    model = script({"user": ".", "call": calls}, {"say": "1"})
    under_worker(pawl, skill(folder, ASKS, agent={"model": model}))
    wait_until(lambda: len(pawl.json("approvals")) == 33)
    for request in pawl.json("approvals"):
        pawl("approve", request["id"])
    outcome(pawl)
    assert (folder.ledger().count("top"), folder.ledger().count("acted")) == (34, 33)


def test_a_skill_that_asks_for_ever_is_stopped(pawl, folder):
    run = skill(folder, "for (;;) await this.requestToolApproval();", agent=APPROVE_ALL)
    assert "asked for approval more than 1000 times" in answer(pawl, *run)


def test_a_destructive_skill_does_not_start_before_it_is_approved(pawl, folder):
    pawl(*skill(folder, "note('top'); return 'ok';", effect="destructive"), code=NEEDS_SOMEONE)
    assert folder.ledger() == []
    pawl("approve", pawl.request())
    assert answer(pawl, "resume", "r") == "ok"


def test_the_weather_example_answers_from_its_loopback_server(pawl, folder):
    shutil.copytree(ROOT / "examples/weather", folder.path, dirs_exist_ok=True)
    server = subprocess.Popen(["node", folder / "server.mjs", "0"], stdout=subprocess.PIPE, text=True)
    folder.processes.append(server)
    setting = "settings: " + json.dumps({"SERVICE_URL": server.stdout.readline().split()[-1]})
    agent = folder.write("agent.yaml", re.sub("# settings: .*", setting, (folder / "agent.yaml").read_text()))
    assert answer(pawl, "run", agent, "How is it at 60, 13.4?") == "Expect 5 to 15 °C, with 1.5 mm of rain."
    assert answer(pawl, "run", agent, "And at 91, 0?") == "The service refused: lat must be from -90 to 90"


def test_the_drafts_example_survives_kill_9_between_question_and_answer(pawl, folder):
    for name in ("notes/a.draft", "notes/b.draft", "notes/c.txt"):
        folder.write(name)
    agent = ROOT / "examples/drafts/agent.yaml"
    terminal = pawl.on_terminal("run", agent, f"Clear the drafts in {folder / 'notes'}", "--id", "r")
    terminal.expect("Delete 2 drafts for good?")
    terminal.process.kill()
    terminal.finish(-signal.SIGKILL)
    assert len(os.listdir(folder / "notes")) == 3
    pawl("approve", pawl.request())
    assert answer(pawl, "resume", "r") == "Deleted a.draft, b.draft."
    assert os.listdir(folder / "notes") == ["c.txt"]
