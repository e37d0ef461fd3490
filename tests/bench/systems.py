"""A system under measurement: its processes on fresh data, and the orders that its app takes."""

import json
import os
import select
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from databases import Server

PATIENCE = 600  # seconds, for any one order
Command = Sequence[str | Path | int]


class Failed(Exception):
    """A system did not do what was asked, so there is no figure."""


@dataclass(frozen=True)
class Setting:
    """What all measurements share."""

    build: Path
    peers: Path  # where they are installed
    postgres: Server
    quick: bool


def now_ms() -> float:
    return time.monotonic() * 1000


def end(process: subprocess.Popen[bytes], how: signal.Signals) -> None:
    process.send_signal(how)
    try:
        process.wait(20)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class App:
    """A process of app.c or peers/app.mjs."""

    def __init__(self, command: Command, environment: dict[str, str], log: Path) -> None:
        self.log, self.blocked = log, None
        reading, writing = os.pipe()
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[writing],
                env=os.environ | environment | {"BENCH_REPLIES": str(writing)},
                bufsize=0,
            )
        os.close(writing)
        self.replies, self.unread = open(reading, "rb", buffering=0), b""  # noqa: SIM115

    def hear(self) -> dict[str, Any]:
        while b"\n" not in self.unread:
            more = select.select([self.replies], [], [], PATIENCE)[0] and self.replies.read(4096)
            if not more:
                raise Failed(f"it ended or went quiet:\n{self.log.read_text(errors='replace')[-2000:]}")
            self.unread += more
        line, self.unread = self.unread.split(b"\n", 1)
        message = json.loads(line)
        if "blocked" in message:
            self.blocked = now_ms(), message["blocked"]
        return message

    def tell(self, *order: Any) -> None:
        with suppress(BrokenPipeError):  # which `hear` explains
            self.process.stdin.write(json.dumps(order).encode() + b"\n")

    def done(self) -> dict[str, float]:
        """When the order began and ended, by the app's clock."""
        while "done" not in (message := self.hear()):
            continue
        return message["done"]

    def ask(self, *order: Any) -> float:
        """Returns the milliseconds that it took."""
        self.tell(*order)
        times = self.done()
        return times["ended"] - times["began"]

    def await_block(self) -> tuple[float, int]:
        """When the blocking step began, and how many step bodies this process had run by then."""
        while not self.blocked:
            self.hear()
        return self.blocked

    def close(self) -> None:
        self.process.stdin.close()
        if self.process.wait(PATIENCE) != 0:
            raise Failed(f"it did not end well:\n{self.log.read_text(errors='replace')[-2000:]}")

    def kill(self) -> None:
        end(self.process, signal.SIGKILL)
        self.process.stdin.close()
        self.replies.close()


class System:
    """It keeps its data in `folder`/data. Nothing runs until `start`."""

    name: str
    title: str
    environment: dict[str, str] = {}

    def __init__(self, setting: Setting, folder: Path) -> None:
        self.setting, self.folder, self.data, self.log = setting, folder, folder / "data", folder / "log"
        self.apps: list[App] = []

    def command(self) -> Command:
        raise NotImplementedError

    def start(self, *arguments: str) -> App:
        self.apps.append(App([*self.command(), *arguments], self.environment, self.log))
        self.apps[-1].done()
        return self.apps[-1]

    def warm(self, *arguments: str) -> App:
        app = self.start(*arguments)
        app.ask("chains", "warm", 24, 2)
        return app

    def kill(self) -> None:
        while self.apps:
            self.apps.pop().kill()

    def stop(self) -> None:
        for app in self.apps:
            app.close()
        self.kill()

    def remove(self) -> None:
        self.kill()

    def pids(self) -> list[int]:
        return [app.process.pid for app in self.apps]

    def disk_bytes(self) -> int:
        """Once it has stopped."""
        return sum(file.stat().st_size for file in self.data.rglob("*") if file.is_file())

    @contextmanager
    def another(self, name: str) -> Iterator["System"]:
        """The same system, on other fresh data."""
        (self.folder / name).mkdir()
        other = type(self)(self.setting, self.folder / name)
        try:
            yield other
        finally:
            other.remove()


class OnPostgres(System):
    """Its data is in a database of its own."""

    def __init__(self, setting: Setting, folder: Path) -> None:
        super().__init__(setting, folder)
        self.url = setting.postgres.create_database()

    def remove(self) -> None:
        super().remove()
        self.setting.postgres.drop_database(self.url)

    def pids(self) -> list[int]:
        return super().pids() + self.setting.postgres.pids()

    def disk_bytes(self) -> int:
        return self.setting.postgres.database_bytes(self.url)


class Pawl(System):
    name, title = "pawl", "Pawl"

    @property
    def environment(self) -> dict[str, str]:
        return {"PAWL_STORE": str(self.data)}

    def command(self) -> Command:
        return [self.setting.build / "tests/bench/app"]

    def run(self, *arguments: str | Path | int) -> tuple[float, str]:
        """Runs the command line. Returns the whole process's milliseconds, and what it printed to a file."""
        command, printed = list(map(str, [*self.command(), *arguments])), self.folder / "printed"
        with printed.open("wb") as output:
            began = now_ms()
            ended = subprocess.run(
                command, stdout=output, stderr=subprocess.PIPE, text=True, env=os.environ | self.environment
            )
            taken = now_ms() - began
        if ended.returncode != 0:
            raise Failed(f"{' '.join(command)}: {ended.stderr}")
        return taken, printed.read_text()

    def disk_bytes(self) -> int:
        self.run("compact")
        return super().disk_bytes()


class PawlOnPostgres(OnPostgres, Pawl):
    name, title = "pawl-postgres", "Pawl on PostgreSQL"

    @property
    def environment(self) -> dict[str, str]:
        return {"PAWL_STORE": self.url}


class Raw(System):
    name, title = "lmdb", "Raw LMDB"

    def rate(self, workload: str) -> float:
        size = "--quick" if self.setting.quick else "--one-round"
        command = [self.setting.build / "tests/bench/bench", size, "--only", workload, self.folder]
        return float(subprocess.check_output(command).splitlines()[1].split()[1])
