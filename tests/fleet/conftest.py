"""Fixtures for tests of many workers: one PostgreSQL for each file, and a new store in it for each test."""

import sys
from pathlib import Path

import pytest

sys.path[:0] = [str(Path(__file__).parent.parent / name) for name in ("e2e", "postgres", "servers")]
pytest.register_assert_rewrite("harness", "served", "crew")

from harness import BUILD, Folder, Program, start_postgres  # noqa: E402


@pytest.fixture(scope="session")
def database():
    with start_postgres() as server:
        yield server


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
    """The program of tests/e2e/app.c."""
    return Program(BUILD / "tests/e2e/app", folder)
