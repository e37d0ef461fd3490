"""Fixtures for the tests of what a release promises, each in an empty folder of its own."""

import sys
from pathlib import Path

import pytest

sys.path[:0] = [str(Path(__file__).parent.parent / "e2e")]
pytest.register_assert_rewrite("harness", "served")

from fixtures import pawl  # noqa: E402, F401
from harness import Folder  # noqa: E402


@pytest.fixture
def folder(tmp_path):
    made = Folder(tmp_path)
    yield made
    made.end_processes()
