"""Fixtures for a user who has Pawl under a scratch prefix, and a shell in a folder outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
sys.path[:0] = [str(HERE.parent / "e2e")]
pytest.register_assert_rewrite("harness", "building")

from building import LIB, install  # noqa: E402


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    install(folder)
    return folder


@pytest.fixture
def sh(prefix, tmp_path):
    """Runs a shell command in a folder that holds the users' sources, with nothing to help the loader."""
    for source in ("order.c", "embedded.cpp", "large_frame_plugin.c"):
        shutil.copy(HERE / source, tmp_path)
    environment = {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": f"{prefix}/{LIB}/pkgconfig",
    } | {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}

    def run(command, status=0):
        process = subprocess.run(
            ["bash", "-c", command],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert process.returncode == status, f"{command}\n{process.stdout}{process.stderr}"
        return process

    return run
