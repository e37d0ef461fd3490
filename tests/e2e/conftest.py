"""Fixtures for using the built programs as a person would, each test in an empty folder of its own."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent.parent / "servers"))
pytest.register_assert_rewrite("harness", "served")

from harness import BUILD, Folder, Program  # noqa: E402
from served import Server  # noqa: E402


@pytest.fixture
def folder(tmp_path):
    made = Folder(tmp_path)
    yield made
    made.end_processes()


@pytest.fixture
def pawl(folder):
    return Program(BUILD / "pawl", folder)


@pytest.fixture
def app(folder):
    """The program of app.c."""
    return Program(BUILD / "tests/e2e/app", folder)


@pytest.fixture
def serve(app):
    """Starts the server of app.c. It must stop cleanly, so that the sanitizers have their say."""
    servers = []

    def start(*arguments, **how):
        servers.append(Server(app, *arguments, **how))
        return servers[-1]

    yield start
    for server in servers:
        if server.process.returncode is None:
            assert "starts again" not in server.stop().stderr  # the supervisor would hide a crash
