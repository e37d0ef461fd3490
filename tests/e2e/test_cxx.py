"""Workflows in C++: catching.cpp as a program, and as a plugin of a program that has no C++."""

import os

import pytest
from harness import BUILD, Program

RUN = "run", "catching", "--input", "[10, 60, 30]"


def test_each_branch_of_a_program_keeps_its_own_exception(folder):
    assert Program(BUILD / "tests/e2e/catching", folder).json(*RUN)["output"] == [10, 60, 30]


@pytest.mark.skipif(bool(os.environ.get("PAWL_SANITIZE")), reason="a sanitizer needs C++ from the start")
def test_each_branch_of_a_plugin_keeps_its_own_exception(pawl):
    assert pawl.json(*RUN, "--plugin", BUILD / "tests/e2e/catching_plugin.so")["output"] == [10, 60, 30]
