"""Runs the compilers of the build, and other tools, outside CMake."""

import subprocess

from harness import BUILD, ROOT, cache_of

HEADERS = ROOT / "sdk/include"
CACHE = cache_of(BUILD)
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
CC = [CACHE["CMAKE_C_COMPILER"], "-std=c11", *WARNINGS]
CXX = [CACHE["CMAKE_CXX_COMPILER"], "-std=c++17", "-xc++", *WARNINGS]


def output_of(*command, stdin=""):
    process = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=240)
    assert process.returncode == 0, f"{command}\n{process.stdout}{process.stderr}"
    return process.stdout
