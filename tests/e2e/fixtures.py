"""The fixtures that tests/e2e and tests/fleet share. Each has a `folder` of its own."""

import pytest
from harness import BUILD, Program, start_postgres


@pytest.fixture(scope="session")
def database():
    with start_postgres() as server:
        yield server


@pytest.fixture
def pawl(folder):
    return Program(BUILD / "pawl", folder)


@pytest.fixture
def app(folder):
    """The program of app.c."""
    return Program(BUILD / "tests/e2e/app", folder)
