"""Runs the programs that were built under $PAWL_BUILD: to their end, in the background, or on a terminal."""

import fcntl
import json
import os
import re
import select
import shlex
import subprocess
import termios
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PAWL_BUILD", ROOT / "build")).resolve()
COMPLETED, FAILED, BAD_INPUT, NEEDS_SOMEONE, CANCELLED, INTERRUPTED = 0, 1, 2, 3, 4, 130
PATIENCE = 60  # seconds; only a failing test waits for so long

# The twin of ledger.h, as a tool. It is named by its argument, and prints the JSON that it was given.
NOTE_TOOL = """#!/bin/sh
echo $$ >"pid-$1"
echo "$1 $PAWL_IDEMPOTENCY_KEY" >>ledger
while [ -e "hold-$1" ]; do sleep 0.01; done
cat
"""


def cache_of(build):
    """The CMake variables of a build folder."""
    return dict(re.findall(r"^(\w+):\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.MULTILINE))


def wait_until(condition, pause=0.01):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
    return result


def start_postgres(**how):
    """A Cluster of tests/postgres. It skips the test if there can be none, or this build cannot use it."""
    import cluster

    command = [BUILD / "pawl", "ls", "--store", "postgres://[malformed"]
    if "built without" in subprocess.run(command, capture_output=True, text=True).stderr:
        pytest.skip("this build has no PostgreSQL back end")
    if cluster.MISSING:
        pytest.skip(cluster.MISSING)
    return cluster.Cluster(**how)


def tool(name, **keys):
    return {"name": name, "command": ["./note.sh", name], "parameters": {"type": "object"}} | keys


def script(*rules):
    return {"provider": "script", "rules": list(rules)}


def plan(*actions):
    """The arguments that make app.c do these things, as the run "r"."""
    return "run", "plan", "--id", "r", "--input", json.dumps(actions)


class Folder:
    """Its programs use the store at the URL `store`, or else ./.pawl."""

    def __init__(self, path, store=None):
        self.path, self.store = path, store
        self.processes = []

    def __truediv__(self, name):
        if str(name).startswith(".pawl"):
            self.need_its_files()
        return self.path / name

    def need_its_files(self):
        if self.store:
            pytest.skip("it is about a store in a folder")

    def write(self, name, content=""):
        """Text and bytes go as they are, and anything else as JSON, which is YAML too."""
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    def agent(self, *tools, **keys):
        """Writes agent.yaml. Unless it is given a model, it calls its first tool and repeats the result."""
        self.write("note.sh", NOTE_TOOL)
        (self.path / "note.sh").chmod(0o755)
        first = [{"user": ".", "call": {"name": t["name"], "arguments": {"n": 1}}} for t in tools[:1]]
        model = script(*first, {"say": "Result: {{result}}" if tools else "You said: {{user}}"})
        return self.write("agent.yaml", {"name": "helper", "model": model, "tools": list(tools)} | keys)

    def entries(self):
        """The ledger, as pairs of name and idempotency key."""
        ledger = self.path / "ledger"
        lines = ledger.read_text().split("\n")[:-1] if ledger.exists() else []
        return [tuple(line.split(" ", 1)) for line in lines]

    def ledger(self):
        return [name for name, _ in self.entries()]

    def hold(self, name):
        self.write(f"hold-{name}")

    def release(self, name):
        (self.path / f"hold-{name}").unlink()

    def await_entry(self, name):
        wait_until(lambda: name in self.ledger())

    def end_processes(self):
        for process in self.processes:
            process.kill()
            with process:  # closes its pipes
                pass


class Program:
    def __init__(self, path, folder, prefix=()):
        self.path, self.folder, self.prefix = path, folder, prefix

    def start(self, *arguments, env=None, **how):
        if any(word in ("backup", "compact") or str(word).startswith(".pawl") for word in arguments):
            self.folder.need_its_files()
        inherited = {name: value for name, value in os.environ.items() if name != "PAWL_STORE"}
        inherited |= {"PAWL_STORE": self.folder.store} if self.folder.store else {}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*self.prefix, self.path, *arguments],
            cwd=self.folder.path,
            env=inherited | {"NO_COLOR": "1", "TERM": "xterm"} | (env or {}),
            encoding="utf-8",
            **pipes | how,
        )
        self.folder.processes.append(process)
        return process

    def __call__(self, *arguments, code=COMPLETED, env=None, stdin=None):
        how = {} if stdin is None else {"stdin": subprocess.PIPE}
        return finish(self.start(*arguments, env=env, **how), code, stdin)

    def json(self, *arguments, **how):
        return json.loads(self(*arguments, "--json", **how).stdout)

    def status(self, run="r"):
        return self.json("show", run)["status"]

    def request(self):
        """The id of the only pending request."""
        (request,) = self.json("approvals")
        return request["id"]

    def kill_in(self, name, *arguments):
        """Starts the command, and kills it with SIGKILL in the middle of the step or tool `name`."""
        self.folder.hold(name)
        process = self.start(*arguments)
        self.folder.await_entry(name)
        process.kill()
        process.wait()
        self.folder.release(name)

    def follow(self, text, verb, **how):
        """Runs the first command with this verb that `text` suggests, exactly as it is written there."""
        found = re.search(rf"{re.escape(str(self.path))} ({verb}\b.*)", text)
        assert found, f"no `{verb}` is suggested in: {text}"
        return self(*shlex.split(found[1]), **how)

    def on_terminal(self, *arguments):
        return Terminal(self, arguments)


def finish(process, code=COMPLETED, stdin=None):
    """Waits for the process. `code` None accepts any exit code."""
    stdout, stderr = process.communicate(stdin, timeout=PATIENCE)
    assert code in (None, process.returncode), f"{process.args[1:]}\n{stdout}{stderr}"
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


class Terminal:
    """A program in the foreground of a pseudo-terminal."""

    def __init__(self, program, arguments):
        self.master, slave = os.openpty()
        termios.tcsetwinsize(slave, (50, 200))
        self.process = program.start(
            *arguments,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self.screen, self.seen = "", 0

    def read(self):
        assert select.select([self.master], [], [], PATIENCE)[0], f"it has gone quiet after: {self.screen}"
        try:
            text = os.read(self.master, 65536).decode(errors="replace")
        except OSError:  # how Linux says that the other side has closed
            return False
        self.screen += text
        return bool(text)

    def expect(self, text):
        while text not in self.screen[self.seen :]:
            assert self.read(), f"it ended without {text!r}: {self.screen}"
        self.seen = self.screen.index(text, self.seen) + len(text)

    def type(self, text):
        os.write(self.master, text.encode())

    def answer(self, question, text):
        self.expect(question)
        self.type(text + "\n")

    def finish(self, code=COMPLETED):
        while self.read():
            pass
        os.close(self.master)
        assert self.process.wait(PATIENCE) == code, self.screen
        return self.screen.replace("\r\n", "\n")
