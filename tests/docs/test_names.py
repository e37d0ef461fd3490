"""What the docs name exists: links, anchors, files, functions, commands and options. And the other way
round, they name every page, function, command and option."""

import re
import subprocess
from functools import cache

import pytest
from harness import BUILD, ROOT
from pages import PAGES

HEADERS = ROOT / "sdk/include/pawl"
LAYERS = ("journal", "engine", "sdk", "workers")
FOLDERS = (*LAYERS, "tests", "examples", "scripts", "cmake", "packaging", ".ci")
each_page = pytest.mark.parametrize("page", PAGES.values(), ids=str)


@cache
def source(*folders):
    files = [file for folder in folders for file in (ROOT / folder).rglob("*")] + [ROOT / "CMakeLists.txt"]
    return "\n".join(
        file.read_text(errors="replace")
        for file in files
        if file.is_file()
        and file.suffix != ".md"
        and not {"node_modules", "docs"} & set(file.relative_to(ROOT).parts)
    )


@cache
def help_for(*command):
    return subprocess.run(
        [BUILD / "pawl", "help", *command], capture_output=True, text=True, check=True
    ).stdout


def commands():
    return re.findall(r"^  ([a-z][a-z-]*) ", help_for(), re.MULTILINE)


def options(command):
    return re.findall(r"^  (--[a-z-]+)", help_for(command), re.MULTILINE)


@cache
def names():
    """Those of the headers, of metrics and tables, and of environment and CMake variables."""
    quoted = " ".join(re.findall(r'"(?:[^"\\\n]|\\.)*"', source(*LAYERS)))
    return {
        *re.findall(r"\b(?:pawl|PAWL)_\w+", source("sdk/include") + quoted),
        *re.findall(r"(?:\b|-D)(PAWL_\w+)", source(*FOLDERS)),
    }


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    assert len(set(page.anchors)) == len(page.anchors)
    for link in page.links:
        if "://" in link:
            continue
        path, _, anchor = link.partition("#")
        target = (page.path.parent / path).resolve() if path else page.path
        assert target.exists(), link
        assert not anchor or anchor in PAGES[str(target.relative_to(ROOT))].anchors, link


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\|.*\]\((docs/[\w-]+\.md)\)", PAGES["README.md"].text, re.MULTILINE)
    assert sorted(listed) == sorted(name for name in PAGES if name.startswith("docs/"))


def test_the_pages_that_the_source_names_exist():
    named = set(re.findall(r"\bdocs/[\w-]+\.md", source(*FOLDERS)))
    assert named and named <= set(PAGES)


@each_page
def test_the_source_files_that_a_page_names_exist(page):
    for span in page.spans:
        found = re.match(rf"(?:{'|'.join(FOLDERS)})/[\w./*-]*", span)
        if found and not re.search("NAME|FOLDER", found[0]):
            assert list(ROOT.glob(found[0].rstrip("/"))), span


@each_page
def test_the_names_in_prose_exist(page):
    for name, is_prefix in re.findall(r"\b((?:pawl|PAWL)_\w+)(\*?)", page.prose):
        assert any(known.startswith(name) for known in names()) if is_prefix else name in names(), name


@each_page
def test_the_commands_and_options_exist(page):
    spans = [span for span in page.spans if span != "pawl store"]  # that is a line of a store's marker
    lines = spans + [
        command for block in page.of_kind("sh", "console", "ini") for command, _ in block.commands
    ]
    for line in lines:
        line = re.sub(r"'[^']*'|\"[^\"]*\"| #.*", "", line)
        for command, rest in re.findall(
            r"(?:^|[&|;(] ?|/bin/)(?:\w+=\S+ )*(?:pawl|\./app) +([a-z][\w-]*)([^&|;)]*)", line
        ):
            assert command in commands(), line
            assert set(re.findall(r"(?<!\S)\[?(--[\w-]+)", rest)) <= set(options(command)), line


def test_the_page_on_commands_has_every_command_and_option():
    text = PAGES["docs/commands.md"].text
    assert "audit-verify" in commands()
    for command in commands():
        assert f"`{command}" in text
        assert set(options(command)) <= set(re.findall(r"--[a-z-]+", text))


def declared(*headers):
    text = "".join(header.read_text() for header in headers)
    return set(re.findall(r"^PAWL_API [^(;]*\b(pawl_\w+)\(", text, re.MULTILINE))


def described(page):
    return set(re.findall(r"`(pawl_\w+)\(", PAGES[page].text))


def test_the_reference_has_every_public_function_and_no_other():
    functions = declared(*(header for header in HEADERS.glob("*.h") if header.name != "test.h"))
    assert "pawl_step" in functions
    assert described("docs/reference.md") == functions


def test_the_page_on_testing_has_every_function_of_the_kit():
    assert described("docs/testing.md") == declared(HEADERS / "test.h")
