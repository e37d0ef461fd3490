"""examples/assistant: built against an installed Pawl as its README says, then used as a person would."""

import os
import subprocess

import pytest
from compiler import CXX
from harness import BUILD, PATIENCE, ROOT, Folder, Program, wait_until
from readme import Readme

ENDLESS = "Count to 1000000000."


class Desk:
    """The assistant's folder."""

    def __init__(self, path):
        self.path, self.pawl, self.processes = path, Program(BUILD / "pawl", Folder(path)), []
        (path / "agent.yaml").write_text((ROOT / "examples/assistant/agent.yaml").read_text())

    def start(self):
        with (self.path / "screen").open("w") as screen:
            process = subprocess.Popen(
                [BUILD / "examples/assistant"],
                cwd=self.path,
                env=os.environ | {"PAWL_STORE": ".pawl"},
                stdin=subprocess.PIPE,
                stdout=screen,
                stderr=screen,
                bufsize=0,
            )
        self.processes.append(process)
        return process

    def screen(self):
        return (self.path / "screen").read_text()

    def finish(self, process, *lines):
        process.communicate("".join(f"{line}\n" for line in lines).encode(errors="surrogateescape"), PATIENCE)
        assert process.returncode == 0, self.screen()
        return self.screen().splitlines()

    def say(self, *lines):
        return self.finish(self.start(), *lines)

    def in_mid_answer(self, message):
        process = self.start()
        process.stdin.write(f"{message}\n".encode())
        wait_until(lambda: "1, 2, 3" in self.screen())
        return process


@pytest.fixture
def desk(tmp_path):
    made = Desk(tmp_path)
    yield made
    for process in made.processes:
        with process:
            process.kill()


def test_the_readme_works_with_find_package_and_no_warning(prefix, tmp_path):
    folder = Folder(tmp_path)
    with Readme(folder, "assistant") as readme:
        readme.type(f"export CMAKE_PREFIX_PATH={prefix} CXX='{CXX}'")
        readme.follow()


def test_a_turn_is_stopped_in_mid_answer_and_the_next_one_works(desk):
    assert desk.say("Hello.") == ["We have not spoken before."]
    counted, *rest = desk.finish(desk.in_mid_answer(ENDLESS), "/stop", "And now?")
    assert counted.startswith("1, 2, 3")
    assert rest == ["[stopped]", 'You have said: "Hello."']
    runs = desk.pawl.json("ls")
    assert [run["status"] for run in runs] == ["completed", "cancelled", "completed"]
    assert {run["name"] for run in runs} == {"assistant"}
    assert runs[1]["tokens"] >= len(counted)


def test_a_turn_that_was_killed_is_answered_anew_and_can_be_stopped(desk):
    killed = desk.in_mid_answer(ENDLESS)
    killed.kill()
    killed.wait()
    assert desk.finish(desk.in_mid_answer(""), "/stop", "Hello.")[1:] == [
        "[stopped]",
        "We have not spoken before.",
    ]


def test_messages_that_are_typed_ahead_keep_their_order(desk):
    desk.say(*(f"Note: {n}" for n in range(8)))
    assert (desk.path / "notes.txt").read_text().split() == list("01234567")


def test_an_exception_fails_only_its_tool_call_or_its_turn(desk):
    (desk.path / "notes.txt").mkdir()
    tool, model, broken, after = desk.say("/stop", "Note: x", "Count to x", "\udcff", "Count to 2")
    assert tool == "Error (exception): cannot write notes.txt"
    assert model.startswith('[failed: the model client "tiny": ')
    assert "UTF-8" in broken
    assert after == "1, 2."


def test_a_conversation_that_outgrows_the_model_is_trimmed(desk):
    *_, answer = desk.say("Note: " + "x" * 1300, "Note: " + "y" * 1300, "Count to 2")
    assert answer == "1, 2."
    last = desk.pawl.json("show", desk.pawl.json("ls")[0]["id"], "--full")
    assert any("the prompt is too long" in str(call.get("error")) for call in last["calls"])
