"""The table of limits is true, large results pass whole, and what is past a limit is refused at once."""

import json
import math
import os
import re

import pytest
from harness import BAD_INPUT, BUILD, FAILED, ROOT, Program, script, tool
from served import Server

MIB, LARGE = 1 << 20, 20_000_000
UNITS = {"KiB": 1 << 10, "MiB": MIB, "GiB": 1 << 30, "s": 1000, "day": 86_400_000}


@pytest.fixture
def sizes(folder):
    return Program(BUILD / "tests/e2e/sizes", folder)


def limits_of_header():
    text = (ROOT / "journal/base/limits.h").read_text().replace("\\\n", "")
    limits = {}
    for name, expression in re.findall(r"#define LIMIT_(\w+) +([^/\n]+)", text):
        product, _, shift = re.sub(r"[L()]", "", expression).partition("<<")
        value = math.prod(map(int, product.split("*"))) << int(shift or 0)
        limits[name] = value * 1024 if name.endswith("_KIB") else value
    return limits


def test_the_table_gives_every_limit_of_the_header_with_its_value():
    limits, listed = limits_of_header(), set()
    rows = re.findall(
        r"^\|[^|]+\|([^|]+)\|[^|]+\| ((?:`[A-Z_]+`,? )+)\|$", (ROOT / "docs/limits.md").read_text(), re.M
    )
    for cell, names in rows:
        figures = re.findall(rf"(\d[\d,]*) ?({'|'.join(UNITS)})?", cell.replace("a second", "1 s"))
        values = {int(digits.replace(",", "")) * UNITS.get(unit, 1) for digits, unit in figures}
        for name in re.findall(r"\w+", names):
            assert limits[name] in values, name
            listed.add(name)
    assert "VALUE_BYTES" in listed and listed == set(limits)


def test_the_code_uses_every_limit():
    sources = (
        file for layer in ("journal", "engine", "sdk", "workers") for file in (ROOT / layer).rglob("*.[ch]")
    )
    used = {
        name
        for file in sources
        if file.name != "limits.h"
        for name in re.findall(r"\bLIMIT_(\w+)", file.read_text())
    }
    assert used == set(limits_of_header())


def test_a_steps_result_of_20_mb_reads_back_whole_in_every_way(sizes):
    text = "".join(f'line {at:010} of a "long" log\n' for at in range(0, LARGE, 32))
    same = {"run": sizes("run", "text", "--input", str(LARGE), "--id", "r").stdout == text}
    assert sizes("show", "r").stdout[-32:] == text[-32:]
    same["export"] = [json.loads(line)["output"] for line in sizes("export", "r").stdout.splitlines()] == [
        text
    ] * 2
    sizes("export", "r", "--unmasked", "archive")
    sizes("import", "archive", "--store", "other")
    same["import and show"] = sizes.json("show", "r", "--store", "other")["output"] == text
    server = Server(sizes)
    (call,) = server.get("/api/runs/r/history")["calls"]
    assert call["clipped"] == ["output"]
    same["report"] = server.get("/api/runs/r")["output"] == text
    same["call"] = server.get(f"/api/runs/r/history/{call['position']}")["output"] == text
    same["events"] = server.stream("/api/runs/r/events").until("run.ended").data["output"] == text
    server.stop()
    assert all(same.values()), same  # a comparison that pytest explains would take minutes


def test_a_tool_may_print_20_mb_of_which_its_model_is_shown_the_start(pawl, folder):
    printer = tool("print", command=["sh", "-c", f"yes a line | head -c {LARGE}"], effect="read")
    shown = pawl("run", folder.agent(printer), "Go.", "--id", "r", "--quiet").stdout
    assert shown.startswith("Result: a line\n") and 90_000 < len(shown) < 110_000
    (command,) = (call for call in pawl.json("show", "r", "--full")["calls"] if call["kind"] == "command")
    assert len(command["output"]) == LARGE


@pytest.mark.parametrize(
    ("workflow", "size", "cause"),
    [
        ("text", 64 * MIB + 1, "the limit of 64 MiB"),
        ("program", 1 << 40, "more than 33554432 bytes"),
        ("nesting", 10**9, "the limit of 256 levels"),
        ("scopes", 10**9, "200"),
        ("descendants", 10**9, "200"),
    ],
)
def test_a_run_that_passes_a_limit_fails_and_says_which(sizes, workflow, size, cause):
    error = sizes.json("run", workflow, "--input", str(size), code=FAILED)["error"]
    assert error["code"] == "limit" and cause in error["message"]


@pytest.mark.parametrize(
    ("name", "size", "cause"), [("big.yaml", 16 * MIB, "16 MiB"), ("big.jsonl", 1 << 30, "1024 MiB")]
)
def test_a_file_that_is_too_large_is_refused(pawl, folder, name, size, cause):
    os.truncate(folder / folder.write(name), size + 1)
    assert cause in pawl("check", name, code=BAD_INPUT).stderr


def test_a_line_past_a_limit_is_named_and_loses_no_other(sizes, folder):
    folder.write("jobs.jsonl", f'1\n"{"x" * 64 * MIB}"\n{"[" * 10**6}\n4\n')
    result = sizes("run", "one-step", "--each", "jobs.jsonl", code=BAD_INPUT)
    assert [json.loads(row)["output"] for row in result.stdout.splitlines()] == [1, 4]
    assert re.search(r"jobs.jsonl:2: .*64 MiB.*\n.*jobs.jsonl:3: .*256", result.stderr)


def test_an_agent_file_that_is_too_deep_is_refused(pawl, folder):
    folder.write("deep.yaml", f"model: {json.dumps(script({'say': 'Hi.'}))}\noutput: {'[' * 10**6}")
    assert re.search(r"deep.yaml:2: .*deep", pawl("check", "deep.yaml", code=BAD_INPUT).stderr)
