"""Workers of the program in worker.c, and its ledger."""

import json
import os
import signal
from pathlib import Path

from harness import BUILD, PATIENCE, Program, wait_until


class Worker:
    """A `work` process. Its `pid` is that of the supervisor's child, which drives the runs."""

    def __init__(self, program, *arguments, env=None):
        self.log = program.folder / f"log-{len(program.folder.processes)}"
        with self.log.open("w") as log:
            self.process = program.start("work", "--quiet", *arguments, env=env, stdout=log, stderr=log)
        wait_until(lambda: "Driving" in self.said() or self.process.poll() is not None)
        assert self.process.poll() is None, self.said()
        self.pid = int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text())

    def said(self):
        return self.log.read_text()

    def freeze(self):
        os.kill(self.pid, signal.SIGSTOP)

    def thaw(self):
        os.kill(self.pid, signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def ask_to_stop(self):
        self.process.send_signal(signal.SIGTERM)

    def stop(self):
        """It must never have crashed, and must stop cleanly, so that the sanitizers have their say."""
        self.ask_to_stop()
        self.await_exit()

    def await_exit(self):
        assert self.process.wait(PATIENCE) == 0, self.said()
        assert "starts again" not in self.said()


class Crew(Program):
    """The program. `prefix` is a command that it is started through."""

    def __init__(self, folder, prefix=()):
        super().__init__(BUILD / "tests/fleet/worker", folder, prefix)

    def work(self, *arguments, role=""):
        return Worker(self, *arguments, env={"ROLE": role})

    def queue(self, workflow, name, *arguments):
        self(
            "run",
            workflow,
            "--id",
            name,
            "--input",
            json.dumps(name),
            "--detach",
            *arguments,
            env={"ROLE": "ab"},
        )

    def reach(self, status, *runs):
        for run in runs:
            wait_until(lambda run=run: self.status(run) == status, pause=0.1)

    def holdings(self):
        return {worker["pid"]: worker["runs"] for worker in self.json("workers")}

    def noted(self, what):
        """The ledger's lines of this kind, as pairs of name and process id."""
        pairs = [rest.split() for kind, rest in self.folder.entries() if kind == what]
        return [(name, int(pid)) for name, pid in pairs]

    def await_note(self, what, name, count=1):
        """Returns the process id in the line."""

        def pids():
            return [pid for noted, pid in self.noted(what) if noted == name][count - 1 :]

        return wait_until(pids)[0]
