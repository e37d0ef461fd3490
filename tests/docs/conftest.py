"""Fixtures for a reader who has installed Pawl, and follows a page in an empty folder."""

import sys
from pathlib import Path

import pytest

sys.path[:0] = [str(Path(__file__).parent.parent / name) for name in ("e2e", "install")]
pytest.register_assert_rewrite("harness", "reader")

from building import install  # noqa: E402
from reader import Reader  # noqa: E402


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    install(folder)
    return folder


@pytest.fixture
def reader(prefix, tmp_path):
    return Reader(prefix, tmp_path)
