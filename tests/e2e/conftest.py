"""Fixtures for using the built programs as a person would, each test in an empty folder of its own."""

import os
import sys
from pathlib import Path

import pytest

sys.path[:0] = [str(Path(__file__).parent.parent / name) for name in ("postgres", "servers")]
pytest.register_assert_rewrite("harness", "served")

from fixtures import app, database, pawl  # noqa: E402, F401
from harness import Folder  # noqa: E402
from served import Server  # noqa: E402

# Parts of the names of tests that hold only for a store in a folder, beyond those that the harness notices.
FOLDER_ONLY = [
    "-.pawl]",
    "test_with_no_store_there_is_nothing_to_list",
    "is_stored_nowhere",  # it searches the store's files
    "stay_quick_in_a_large_store",  # its 100,000 runs take about a minute to make
    "test_e2_an_ordinary_step_runs_again",  # it expects a killed owner's runs to be free at once
]


@pytest.fixture
def folder(tmp_path, request):
    """With PAWL_TEST_POSTGRES set, its programs use a new store in PostgreSQL."""
    made = Folder(tmp_path)
    if os.environ.get("PAWL_TEST_POSTGRES"):
        made.store = request.getfixturevalue("database").new_store(lease_ms=3000)
    if any(part in request.node.name for part in FOLDER_ONLY):
        made.need_its_files()
    yield made
    made.end_processes()


@pytest.fixture
def serve(app):  # noqa: F811
    """Starts the server of app.c. It must stop cleanly, so that the sanitizers have their say."""
    servers = []

    def start(*arguments, **how):
        servers.append(Server(app, *arguments, **how))
        return servers[-1]

    yield start
    for server in servers:
        if server.process.returncode is None:
            assert "starts again" not in server.stop().stderr  # the supervisor would hide a crash
