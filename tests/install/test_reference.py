"""The manual of the C API matches the public headers, and the test kit's example works."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PAWL_BUILD", ROOT / "build")).resolve()
HEADERS = ROOT / "sdk/include/pawl"


def declared(*headers):
    text = "".join(header.read_text() for header in headers)
    return set(re.findall(r"^PAWL_API [^(;]*\b(pawl_\w+)\(", text, re.MULTILINE))


def described(page):
    return set(re.findall(r"`(pawl_\w+)\(", (ROOT / "docs" / page).read_text()))


def test_the_reference_has_every_public_function_and_no_other():
    functions = declared(*(header for header in HEADERS.glob("*.h") if header.name != "test.h"))
    assert "pawl_step" in functions
    assert described("reference.md") == functions


def test_the_page_on_testing_has_every_function_of_the_kit():
    assert described("testing.md") == declared(HEADERS / "test.h")


def test_the_example_of_a_sweep_passes(tmp_path):
    (code,) = re.findall(r"```c\n(.*?)```", (ROOT / "docs/testing.md").read_text(), re.DOTALL)
    (tmp_path / "sweep.c").write_text(code)
    compiler = re.search(r"^CMAKE_C_COMPILER:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[
        1
    ]
    flags = [f"-I{HEADERS.parent}", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lpawl"]
    if sanitizers := os.environ.get("PAWL_SANITIZE"):
        flags.append(f"-fsanitize={sanitizers}")
    subprocess.run([compiler, "sweep.c", "-o", "sweep", *flags], cwd=tmp_path, check=True)
    swept = subprocess.run([tmp_path / "sweep"], capture_output=True, text=True, timeout=60)
    assert (swept.returncode, swept.stdout) == (0, "The rent is due.\n")
