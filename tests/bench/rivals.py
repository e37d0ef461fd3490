"""Installs and starts the peers, whose apps are in peers/."""

import json
import os
import platform
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from systems import App, Command, Failed, OnPostgres, Setting, System, end

SOURCES = Path(__file__).parent / "peers"
VERSIONS = json.loads((SOURCES / "package.json").read_text())["dependencies"]
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "SCARF_ANALYTICS": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "RESTATE_DISABLE_TELEMETRY": "true",
}


def node(*arguments: str) -> str:
    return subprocess.check_output(["node", *arguments], text=True).strip()


def install(folder: Path) -> None:
    """Puts the apps beside their packages, so that their imports resolve."""
    if not shutil.which("node") or int(node("-p", "parseInt(process.versions.node)")) < 22:
        raise Failed("the peers need Node 22 or later as `node` in PATH")
    folder.mkdir(parents=True, exist_ok=True)
    for source in SOURCES.iterdir():
        shutil.copy(source, folder)
    stamp, wanted = folder / "installed", json.dumps([node("--version"), VERSIONS])
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing the peers in {folder}", file=sys.stderr)
    # With Node's own headers, SQLite is compiled and nothing more is downloaded.
    headers = {"npm_config_nodedir": node("-p", "path.resolve(process.execPath, '../..')")}
    options = {"check": True, "stdout": sys.stderr, "env": os.environ | NO_TELEMETRY | headers}
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
    subprocess.run(["npm", "install", *flags], cwd=folder, **options)
    sqlite = folder / "node_modules/better-sqlite3"
    subprocess.run(["npm", "run", "--no-update-notifier", "build-release"], cwd=sqlite, **options)
    stamp.write_text(wanted)


class LangGraph(System):
    name, title, version = "langgraph", "LangGraph", VERSIONS["@langchain/langgraph"]
    environment = NO_TELEMETRY

    def command(self) -> Command:
        self.data.mkdir(exist_ok=True)
        return ["node", self.setting.peers / "app.mjs", self.name, self.data]


class Dbos(OnPostgres):
    name, title, version = "dbos", "DBOS", VERSIONS["@dbos-inc/dbos-sdk"]
    environment = NO_TELEMETRY

    def command(self) -> Command:
        return ["node", self.setting.peers / "app.mjs", self.name, self.url]


class Restate(System):
    """Its server asks the internet for the latest release at every start, and no setting stops that. So it
    runs in a network namespace that has only loopback, or not at all."""

    name, title, version = "restate", "Restate", VERSIONS["@restatedev/restate-server"]
    INGRESS, ADMIN, SERVICE, FABRIC = range(21400, 21404)
    environment = NO_TELEMETRY | {
        "RESTATE_DEFAULT_NUM_PARTITIONS": "1",  # its fastest, on a small machine
        "RESTATE_LOG_FILTER": "warn",
        "RESTATE_LOGGING": "WARN",
        "RESTATE_INGRESS__BIND_ADDRESS": f"127.0.0.1:{INGRESS}",
        "RESTATE_ADMIN__BIND_ADDRESS": f"127.0.0.1:{ADMIN}",
    }

    def __init__(self, setting: Setting, folder: Path) -> None:
        super().__init__(setting, folder)
        self.server, root = None, os.geteuid() == 0
        hold = ["unshare", "-n" if root else "-rn", "sh", "-c", "ip link set lo up && echo && exec cat"]
        self.holder = subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not self.holder.stdout.readline():
            raise Failed("Restate needs a network namespace, from `unshare` and `ip`")
        self.enter = ["nsenter", "-t", self.holder.pid, "-n"]
        self.enter += [] if root else ["-U", "--preserve-credentials"]

    def command(self) -> Command:
        ports = f"{self.INGRESS},{self.ADMIN},{self.SERVICE}"
        return [*self.enter, "node", self.setting.peers / "app.mjs", self.name, ports]

    def start(self, *arguments: str) -> App:
        processor = "x64" if platform.machine() == "x86_64" else "arm64"
        package = self.setting.peers / f"node_modules/@restatedev/restate-server-linux-{processor}"
        command = [*self.enter, package / "bin/restate-server", "--no-logo", "--base-dir", self.data]
        command += ["--node-name", "bench", "--listen-mode", "tcp", "--bind-ip", "127.0.0.1"]
        command += ["--bind-port", self.FABRIC, "--advertised-host", "127.0.0.1"]
        with self.log.open("ab") as log:
            environment = os.environ | self.environment
            self.server = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment)
        return super().start(*arguments)

    def kill(self) -> None:
        super().kill()
        if self.server:
            end(self.server, signal.SIGKILL)

    def stop(self) -> None:
        for app in self.apps:
            app.close()
        end(self.server, signal.SIGINT)
        self.kill()

    def remove(self) -> None:
        super().remove()
        self.holder.communicate()

    def pids(self) -> list[int]:
        return [*super().pids(), self.server.pid]


PEERS = {peer.name: peer for peer in (Restate, Dbos, LangGraph)}
