"""Fixtures for tests of many workers: one PostgreSQL for each file, and a new store in it for each test."""

import sys
from pathlib import Path

import pytest

sys.path[:0] = [str(Path(__file__).parent.parent / name) for name in ("e2e", "postgres", "servers")]
pytest.register_assert_rewrite("harness", "served", "crew")

from fixtures import app, database, pawl  # noqa: E402, F401
from harness import Folder  # noqa: E402


@pytest.fixture
def folder(tmp_path):
    made = Folder(tmp_path)
    yield made
    made.end_processes()
