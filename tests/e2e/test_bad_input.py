"""Bad input gets one line with its cause, exit code 2, and changes nothing."""

import socket

import pytest
from harness import BAD_INPUT, BUILD, FAILED, NEEDS_SOMEONE, plan
from replies import Reply
from strict import StrictServer

WITHOUT_A_STORE = [
    (("rnu",), 'unknown command "rnu" (did you mean run?)'),
    (("run",), "an argument is missing"),
    (("run", "agent.yaml", "two", "words"), "quote text that has spaces"),
    (("run", "agent.yaml", "--detahc"), "did you mean --detach?"),
    (("run", "agent.yaml", "--id"), "--id needs a value"),
    (("run", "agent.yaml", "--id", "a b"), "--id takes"),
    (("run", "agent.yaml", "--id=a", "--id=b"), "--id is given twice"),
    (("run", "agent.yaml", "--detach=no"), "--detach takes no value"),
    (("run", "agent.yaml", b"caf\xe9"), "UTF-8"),
    (("run", "agent.yaml", ""), "the message is empty"),
    (("run", "agent.yaml", "hi", "--input", "1"), "only one of"),
    (("run", "agent.yaml", "--parallel", "2"), "goes with --each"),
    (("run", "agent.yaml", "--budget", "5"), "write YAML such as"),
    (("run", "agent.yaml", "--budget", "{tokens:5}"), "with a space"),
    (("run", "agent.yaml", "--model", "{provider: nobody}"), "--model: provider"),
    (("run", "agent.yaml", "--policy", "[{action: maybe}]"), "--policy: rule 1"),
    (("run", "missing.yaml"), "missing.yaml: cannot read it: No such file"),
    (("run", "agent.yaml", "--each", "missing.jsonl"), "missing.jsonl: cannot read it"),
    (("run", "agent.yaml", "--each", "."), "Is a directory"),
    (("run", "agent.yaml", "--each", "indented.json"), "put each input on one"),
    (("run", "agent.yaml", "--each", "prose.jsonl"), "prose.jsonl:1: column 1"),
    (("run", "agent.yaml", "--each", "prose.jsonl", "--parallel", "0"), "from 1 up"),
    (("run", "pln"), "this program has: plan, release"),
    (("run", "plan", "hello"), "--input JSON"),
    (("run", "plan", "--input", '{"a": }'), "--input is not JSON: line 1, column 7"),
    (("run", "plan", "--input", "@missing.json"), "missing.json: cannot read it"),
    (("run", "plan", "--plugin", "missing.so"), "missing.so"),
    (("run", "plan", "--plugin", BUILD / "libpawl.so"), "is no plugin"),
    (("run", "plan", "--plugin", BUILD / "tests/e2e/edited_plugin.so"), "release"),
    (("run", "plan", "--store", "papers"), "papers"),
    (("run", "plan", "--store", "agent.yaml"), "agent.yaml"),
    (("ls", "--store", "papers"), "papers"),
    (("ls", "--store", "missing"), "missing"),
    (("ls", "--status", "wating"), "did you mean waiting?"),
    (("ls", "--limit", "-1"), "from 1 up"),
    (("show", "r"), ".pawl"),
]

WITH_A_WAITING_RUN = [
    *(
        ((verb, "nothing"), "nothing")
        for verb in ("show", "resume", "approve", "reject", "cancel", "retry", "replay")
    ),
    (("approvals", "nothing"), "nothing"),
    (("approve", ""), "id"),
    (("cancel", ""), "id"),
    (("signal", "nothing", "go"), "nothing"),
    (("signal", "r", "go", "hello"), "write text as"),
    (("signal", "r", ""), "name"),
    (("resolve", "r"), "one of --done JSON, --retry and --fail"),
    (("resolve", "r", "--retry", "--fail"), "one of --done JSON, --retry and --fail"),
    (("resolve", "r", "--done", "{"), "--done is not JSON"),
    (("rerun", "r"), "--from N"),
    (("rerun", "r", "--from", "99"), "99"),
]


def check_refusal(program, arguments, said):
    result = program(*arguments, code=BAD_INPUT)
    (line,) = result.stderr.splitlines()
    assert said in line
    assert result.stdout == ""


@pytest.mark.parametrize(("arguments", "said"), WITHOUT_A_STORE, ids=str)
def test_it_touches_no_file(app, folder, arguments, said):
    folder.agent()
    folder.write("indented.json", ["one", "two"])
    folder.write("prose.jsonl", "Summarise this.\n")
    folder.write("papers/thesis.txt", "Years of work.")

    def files():
        return {path: path.is_file() and path.read_bytes() for path in folder.path.rglob("*")}

    before = files()
    check_refusal(app, arguments, said)
    assert files() == before


@pytest.mark.parametrize(("arguments", "said"), WITH_A_WAITING_RUN, ids=str)
def test_it_changes_no_run(app, arguments, said):
    app(*plan({"ask": 1}), code=NEEDS_SOMEONE)
    before = app.json("ls"), app.json("approvals")
    check_refusal(app, arguments, said)
    assert (app.json("ls"), app.json("approvals")) == before


def test_a_program_that_lacks_the_workflow_says_so_and_leaves_the_run(app, pawl):
    app(*plan({"step": "a"}), "--detach")
    assert "plan" in pawl("resume", "r", code=BAD_INPUT).stderr.splitlines()[-1]
    assert app.status() == "queued"


def test_an_unreachable_model_server_is_named_and_retry_goes_on_once_it_is_up(pawl, folder):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        port = unheard.getsockname()[1]
        model = {
            "provider": "openai",
            "name": "any",
            "base_url": f"http://127.0.0.1:{port}/v1",
            "attempts": 1,
        }
        failed = pawl("run", folder.agent(model=model), "Go.", "--quiet", code=FAILED)
    assert f"127.0.0.1:{port}" in failed.stderr.splitlines()[0]
    with StrictServer(Reply("Here now."), port=port):
        assert pawl.follow(failed.stderr, "retry").stdout == "Here now.\n"


def test_output_that_cannot_be_written_is_an_error(app):
    with open("/dev/full", "w") as full:
        process = app.start(*plan(), stdout=full)
    assert "cannot write" in process.stderr.read()
    assert (process.wait(), app.status()) == (FAILED, "completed")
