"""Runs aimock, an independent stand-in for both providers that tests/package.json lists."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

# Its CommonJS build, because the other imports zlib.crc32, which Debian 12's Node 18 does not have.
PROGRAM = Path(__file__).parents[1] / "node_modules/@copilotkit/aimock/dist/cli.cjs"


@contextlib.contextmanager
def aimock(folder, fixtures):
    """Yields the base URL."""
    if not PROGRAM.exists():
        pytest.skip("aimock is not installed; run: npm ci --prefix tests")
    file = folder / "fixtures.json"
    file.write_text(json.dumps({"fixtures": fixtures}))
    command = ["node", PROGRAM, "--host", "127.0.0.1", "--port", "0", "--fixtures", file, "--chunk-size", "3"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env={"PATH": os.environ["PATH"]}
    ) as process:
        try:
            addresses = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in process.stdout)
            address = next(filter(None, addresses), None)
            assert address, "aimock ended before it listened"
            yield f"{address[0]}/v1"
        finally:
            process.kill()
