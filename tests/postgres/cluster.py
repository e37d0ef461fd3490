"""A real PostgreSQL for tests, in a scratch folder and on loopback.

    with Cluster() as server:
        url = server.new_store()      # postgres://…?schema=…, which nothing has used yet
        server.restart()              # as after a crash
        with server.standby() as second:
            url = server.new_store(second)
            server.stop()
            second.promote()

As a program it serves the C tests (cluster.h): it prints a URL, or `missing`, then answers each line of its
input, and removes everything when that ends.
"""

import contextlib
import ctypes
import glob
import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PASSWORD = "tulip-anvil-7391"
PATIENCE_S = 120
PR_SET_PDEATHSIG = 1
# For tests that lose no power. A benchmark passes settings={}, which leaves PostgreSQL's defaults.
QUICK = {"fsync": "off", "shared_buffers": "32MB", "deadlock_timeout": "50ms"}


def find_programs():
    """The folder of the newest server that is installed, or None."""
    found = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), key=lambda path: float(path.split("/")[4]))
    initdb = found[-1] if found else shutil.which("initdb")
    return Path(initdb).resolve().parent if initdb else None


PROGRAMS = find_programs()
MISSING = None if PROGRAMS else "PostgreSQL is not installed"


def account():
    """Arguments for subprocess, since PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    try:
        user = pwd.getpwnam("postgres")
    except KeyError:
        user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def scratch_folder():
    base = Path(tempfile.gettempdir())
    is_open = all(folder.stat().st_mode & 1 for folder in [base, *base.parents])
    folder = Path(tempfile.mkdtemp(prefix="pawl-postgres-", dir=base if is_open or not account() else "/tmp"))
    if user := account():
        os.chown(folder, user["user"], user["group"])
    return folder


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain until {what}")
        time.sleep(0.02)


class Cluster:
    """A running server with the database `pawl`, which the plain user `pawl` owns.

    `host` is the address that it listens on, and `prefix` a command that it is started through, such as
    nsenter, which must exec it. It ends with the thread that started it."""

    def __init__(self, settings=QUICK, host="127.0.0.1", prefix=(), copy_of=None):
        self.settings, self.host, self.prefix = dict(settings), host, list(prefix)
        self.folder = scratch_folder()
        self.data = self.folder / "data"
        self.port = free_port()
        self.process = None
        self.names = itertools.count(1)
        try:
            if copy_of:
                self.run("pg_basebackup", *copy_of.admin(), "-D", self.data, "-R", "-N", "-c", "fast")
                self.start()
            else:
                self.create()
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def create(self):
        """initdb takes most of a second, so what it makes is kept in the build's folder, if there is one."""
        if "PAWL_BUILD" not in os.environ:
            return self.initialize()
        made_by = [
            os.geteuid(),
            *(int(Path(file).stat().st_mtime) for file in (PROGRAMS / "initdb", __file__)),
        ]
        kept = Path(os.environ["PAWL_BUILD"], "tests", "postgres", "fresh-" + "-".join(map(str, made_by)))
        if kept.exists():
            subprocess.run(["cp", "-a", kept, self.data], check=True)
        else:
            self.initialize()
            self.stop(clean=True)
            with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=kept.parent) as folder:
                subprocess.run(["cp", "-a", self.data, folder], check=True)
                Path(folder, "data").rename(kept)  # unless another test was first
        return self.start()

    def initialize(self):
        self.run(
            "initdb", "-D", self.data, "-U", "postgres", "-N", "-A", "trust", "-E", "UTF8", "--no-locale"
        )
        rules = "local all all trust\nlocal replication all trust\nhost all all all md5\n"
        (self.data / "pg_hba.conf").write_text(rules)
        self.start()
        self.sql(
            "SET password_encryption = md5",  # SCRAM is slow by design, and tests connect often
            f"CREATE USER pawl PASSWORD '{PASSWORD}'",
            "CREATE DATABASE pawl OWNER pawl",
            database="postgres",
        )

    def admin(self):
        return ["-h", self.folder, "-p", self.port, "-U", "postgres"]

    def run(self, program, *args):
        command = [str(word) for word in (PROGRAMS / program, *args)]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd="/", env={}, timeout=PATIENCE_S, **account()
        )
        if done.returncode != 0:
            raise RuntimeError(f"{program} failed: {done.stderr}")
        return done.stdout.strip()

    def sql(self, *statements, database="pawl"):
        """Runs them as the superuser, and returns what they print."""
        commands = [word for statement in statements for word in ("-c", statement)]
        return self.run("psql", *self.admin(), "-XAtq", "-v", "ON_ERROR_STOP=1", "-d", database, *commands)

    def url(self, *others, **parameters):
        """With other servers, it names them all."""
        hosts = ",".join(f"{server.host}:{server.port}" for server in (self, *others))
        query = "&".join(f"{name}={value}" for name, value in parameters.items())
        return f"postgres://pawl:{PASSWORD}@{hosts}/pawl" + (f"?{query}" if query else "")

    def new_store(self, *others, **parameters):
        return self.url(*others, schema=f"store_{next(self.names)}", **parameters)

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def is_ready(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"PostgreSQL ended:\n{self.log()}")
        with contextlib.suppress(FileNotFoundError):
            lines = (self.data / "postmaster.pid").read_text().splitlines()
            return len(lines) > 7 and lines[0] == str(self.process.pid) and lines[7].strip() == "ready"
        return False

    def start(self):
        places = {"listen_addresses": self.host, "port": self.port, "unix_socket_directories": self.folder}
        options = [f"--{name}={value}" for name, value in {**self.settings, **places}.items()]
        command = [PROGRAMS / "postgres", "-D", self.data, *options]
        if user := account():  # after the prefix, which may need root
            ids = [f"--reuid={user['user']}", f"--regid={user['group']}"]
            command = ["setpriv", *ids, "--clear-groups", "--pdeathsig=QUIT", *command]
        prctl = ctypes.CDLL(None).prctl
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                [*self.prefix, *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGQUIT),
            )
        wait_until(self.is_ready, "PostgreSQL was ready")

    def stop(self, clean=False):
        """Unless it is clean, the next start recovers from the log as after a crash."""
        if self.process:
            self.process.send_signal(signal.SIGINT if clean else signal.SIGQUIT)
            self.process.wait(PATIENCE_S)
            self.process = None

    def restart(self, clean=False):
        self.stop(clean)
        self.start()

    def standby(self, **options):
        """Another server, for which this one's commits wait from now on."""
        second = Cluster(**{"settings": self.settings, "host": self.host, "prefix": self.prefix, **options},
                         copy_of=self)  # fmt: skip
        try:
            self.sql("ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()")
            state = "SELECT sync_state FROM pg_stat_replication WHERE state = 'streaming'"
            wait_until(lambda: self.sql(state) == "sync", "the standby was synchronous")
        except BaseException:
            second.close()
            raise
        return second

    def promote(self):
        assert self.sql(f"SELECT pg_promote(true, {PATIENCE_S})") == "t"

    def close(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


def serve():
    if MISSING:
        print("missing", flush=True)
        return
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(Cluster())]
        print(servers[0].url(), flush=True)
        for line in sys.stdin:
            order, _, rest = line.strip().partition(" ")
            answer = ""
            if order == "standby":
                servers.append(stack.enter_context(servers[0].standby()))
                answer = servers[0].url(*servers[1:])
            elif order == "promote":
                servers.pop(0).stop()
                servers[0].promote()
                answer = servers[0].url()
            elif order == "sql":
                answer = " ".join(servers[0].sql(rest).splitlines())
            else:
                {"stop": servers[0].stop, "start": servers[0].start, "restart": servers[0].restart}[order]()
            print(answer, flush=True)


if __name__ == "__main__":
    serve()
