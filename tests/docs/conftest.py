"""Fixtures for following a page of the manual in a new folder."""

import sys
from pathlib import Path

import pytest

sys.path[:0] = [str(Path(__file__).parent.parent / "e2e")]
pytest.register_assert_rewrite("harness", "shell")

from harness import Folder  # noqa: E402
from reader import Reader  # noqa: E402


@pytest.fixture
def reader(tmp_path):
    with Reader(Folder(tmp_path)) as opened:
        yield opened
