"""The PostgreSQL server that DBOS and Pawl share: one at a given URL, or a private one with the defaults."""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

sys.path.insert(0, str(Path(__file__).parent.parent / "postgres"))

from cluster import MISSING, Cluster  # noqa: E402


def query(url: str, sql: str) -> str:
    """A failure does not repeat the URL, which may hold a password."""
    done = subprocess.run(["psql", "-XqAtw", "-c", sql, url], capture_output=True, text=True)
    if done.returncode != 0:
        raise OSError(done.stderr.strip())
    return done.stdout.strip()


class Server:
    """A private one starts when it is first used."""

    def __init__(self, url: str | None, parent: Path) -> None:
        self.url, self.parent, self.cluster, self.settings = url, parent, None, ""

    def start(self) -> None:
        if MISSING:
            raise OSError(MISSING)
        tempfile.tempdir = str(self.parent)
        self.cluster = Cluster(settings={})
        if self.cluster.folder.stat().st_dev != self.parent.stat().st_dev:
            self.stop()
            raise OSError(f"PostgreSQL would be on another disk, since its user cannot enter {self.parent}")
        self.cluster.sql("ALTER USER pawl CREATEDB")
        os.sync()  # so that its new files are not written during a measurement
        self.url = self.cluster.url()

    def stop(self) -> None:
        if self.cluster:
            self.cluster.close()

    def create_database(self) -> str:
        if not self.url:
            self.start()
        self.settings = self.settings or query(
            self.url,
            "select string_agg(name || '=' || split_part(setting, ' ', 1), ', ' order by name)"
            " from pg_settings"
            " where name in ('server_version', 'fsync', 'synchronous_commit', 'wal_sync_method')",
        )
        name = f"pawl_bench_{secrets.token_hex(6)}"
        query(self.url, f"create database {name}")
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}/{name}{'?' * bool(parts.query)}{parts.query}"

    def drop_database(self, url: str) -> None:
        """Not `with (force)`, which an ordinary user may not use while autovacuum is at work there."""
        name = urlsplit(url).path[1:]
        ours = f"datname = '{name}' and usename = current_user"
        query(self.url, f"select pg_terminate_backend(pid) from pg_stat_activity where {ours}")
        query(self.url, f"drop database {name}")

    def database_bytes(self, url: str) -> int:
        """Without the write-ahead log, whose segments have a fixed size and are used again."""
        return int(query(url, "select pg_database_size(current_database())"))

    def pids(self) -> list[int]:
        """Of a private server only."""
        if not self.cluster:
            return []
        first = self.cluster.process.pid
        return [first, *map(int, Path(f"/proc/{first}/task/{first}/children").read_text().split())]
