"""Every block of code in the docs is compiled, checked or run, or else is listed here with a reason."""

import json
import re
import shlex

import pytest
from compiler import CACHE
from harness import NEEDS_SOMEONE, ROOT
from pages import BLOCKS, PAGES

CHECKED = {"c", "cpp", "yaml", "json", "js", "sh", "console"}
UNCHECKED = {
    ("docs/architecture.md", ""): "diagrams",
    ("docs/install.md", "cmake"): "it needs a URL; install_subproject builds a project with these lines",
    ("docs/server.md", "text"): "part of an event stream, whose form e2e_server_events checks",
    ("docs/server.md", "ini"): "it needs systemd; test_names.py checks its command",
    ("docs/server.md", "nginx"): "it needs nginx and a certificate",
    ("docs/turns.md", "text"): "a diagram",
}

# A shell block is run unless it has one of these. test_names.py checks the commands and options of all.
NOT_RUN = {
    r"\bsudo\b|\bDIR/|[\s=<>'\"]/|\.\./": "it reaches outside the reader's home",
    r"\bscripts/|\bcmake\b|\bctest\b|\bbuild/|\btests/": "it builds or tests Pawl itself",
    r"postgres://|\bpg_": "it needs a database server",
    r"\bcurl\b|https?://": "it needs a server",
    r"^\S+ (work|serve)\b": "it goes on until it is stopped",
}

FLAGS = "$(pkg-config --cflags --libs pawl)"
COMPILERS = {"c": "cc", "cpp": "c++"}
HEADERS = ("pawl/pawl.h", "stdio.h", "stdlib.h", "string.h")


def is_excerpt(block):
    """It is part of a file of its example, which the build compiles and the example's test runs."""

    def squeezed(text):
        return " ".join(text.split())

    files = (file for file in block.page.path.parent.rglob("*") if file.is_file() and file.suffix != ".md")
    return block.page.is_example and any(
        squeezed(block.text) in squeezed(file.read_text(errors="replace")) for file in files
    )


def is_program(block):
    return "int main(" in block.text


def is_run(block):
    """The commands of an example are for its own test to run."""
    commands = "\n".join(command for command, _ in block.commands)
    return not block.page.is_example and not any(re.search(bar, commands, re.MULTILINE) for bar in NOT_RUN)


def blocks(*kinds):
    return [block for block in BLOCKS if block.kind in kinds and not is_excerpt(block)]


def each(name, items):
    return pytest.mark.parametrize(name, items, ids=str)


def located(block):
    return f'#line {block.line + 1} "{block.page}"\n{block.text}'


def test_every_block_is_of_a_kind_that_is_checked_or_else_is_listed():
    others = {(str(block.page), block.kind) for block in BLOCKS if not is_excerpt(block)}
    assert {(page, kind) for page, kind in others if kind not in CHECKED} == set(UNCHECKED)


@each("block", [block for block in blocks(*COMPILERS) if is_program(block)])
def test_a_program_builds_and_runs(reader, block):
    source = reader.save(f"program.{block.kind}", located(block))
    reader.type(f"{COMPILERS[block.kind]} {source} {FLAGS} -o program")
    reader.type("./program help" if "pawl_main" in block.text else "./program")


FRAGMENTS = [block for block in blocks(*COMPILERS) if not is_program(block)]


@pytest.mark.parametrize(("page", "kind"), sorted({(str(block.page), block.kind) for block in FRAGMENTS}))
def test_the_fragments_of_a_page_compile_as_one_file_and_load_if_they_have_a_setup(reader, page, kind):
    text = "".join(located(block) for block in FRAGMENTS if (str(block.page), block.kind) == (page, kind))
    source = reader.save(f"fragments.{kind}", "".join(f"#include <{name}>\n" for name in HEADERS) + text)
    unused = "-Wno-unused-function -Wno-unused-const-variable"
    reader.type(f"{COMPILERS[kind]} -shared -fPIC {unused} {source} {FLAGS} -o fragments.so")
    if "pawl_setup" in text:
        reader.type("pawl handlers examples/triage/agent.yaml --plugin ./fragments.so")


def check_tokens(reader, text):
    if CACHE["PAWL_SERVER"].upper() in ("OFF", "0", "NO", "FALSE"):
        pytest.skip("this build has no server")
    variables = "".join(f"{name}={name:x<16} " for name in re.findall(r"token_env: (\w+)", text))
    serve = f"pawl serve --json --listen 127.0.0.1:0 --tokens {reader.save('tokens.yaml', text)}"
    first = reader.type(
        f'exec 3< <({variables}exec {serve}); read -r line <&3; echo "$line"; kill $!; wait $!'
    )
    assert json.loads(first.splitlines()[0])["event"] == "listening"


@each("block", blocks("yaml"))
def test_yaml_passes_pawl_check(reader, block):
    """A mapping is an agent file or a part of one. A list is a policy, a script or the server's tokens."""
    text, is_list = block.text, re.search(r"^- ", block.text, re.MULTILINE)
    if is_list and re.search(r"^\W+token(_env)?:", text, re.MULTILINE):
        return check_tokens(reader, text)
    if not is_list and not re.search(r"^model:", text, re.MULTILINE):
        text += "model: model.yaml\n"
    said = reader.type(f"pawl check {reader.save('block.yaml', text)}")
    assert re.search("a good (policy|script)" if is_list else "a good agent", said)


def test_json_parses():
    for block in blocks("json"):
        json.loads(block.text)


@each("block", blocks("js"))
def test_javascript_parses(reader, block):
    reader.type(f"node --check {reader.save('block.mjs', block.text)}")


def test_shell_commands_parse(reader):
    for block in blocks("sh", "console"):
        text = "\n".join(command for command, _ in block.commands)
        assert text, f"{block} has no command"
        reader.type(f"bash -n -c {shlex.quote(text)} {block}")


def to_follow(page):
    return [block for block in page.blocks if block.file or block.kind in ("sh", "console") and is_run(block)]


@each("page", [page for page in PAGES.values() if any(not block.file for block in to_follow(page))])
def test_the_commands_of_a_page_work_in_order(reader, page):
    """The store starts with one finished turn, so that there is a RUN to look at."""
    reader.type("pawl run examples/triage/agent.yaml 'I was charged twice.'")
    if str(page) == "README.md":
        reader.use_model(*TIDIER)
        (reader.folder / "cache").mkdir()
    for block in to_follow(page):
        if block.file:
            reader.save(block.file, block.text)
        for command, shown in [] if block.file else block.commands:
            reader.follow(command, shown)


def test_a_test_follows_each_example_that_shows_commands():
    tests = "".join(file.read_text() for file in ROOT.glob("tests/*/test_*.py"))
    shown = {block.page.path.parent.name for block in blocks("console") if block.page.is_example}
    assert shown and shown <= set(re.findall(r'Readme\(\w+, "(\w+)"', tests))


TIDIER = (
    {"user": "room", "call": {"name": "usage"}},
    {"tool": "usage", "result": "cache", "call": {"name": "clear_cache"}},
    {"say": "Done."},
)


def readme_example(kind):
    """The README's block of this kind, and the commands in the block after it."""
    shown = PAGES["README.md"].blocks
    (at,) = (at for at, block in enumerate(shown) if block.kind == kind)
    return shown[at], [command for command, _ in shown[at + 1].commands]


def test_the_readmes_agent_clears_the_cache_only_after_approval(reader):
    agent, (run, *rest) = readme_example("yaml")
    reader.save(agent.file, agent.text)
    reader.use_model(*TIDIER)
    (reader.folder / "cache").mkdir()
    reader.follow(run)
    assert (reader.folder / "cache").exists()
    for command in rest:
        reader.follow(command)
    assert not (reader.folder / "cache").exists()


def test_the_readmes_workflow_pays_once_and_only_after_approval(reader):
    source, (build, run, *rest) = readme_example("c")
    reader.save(source.file, source.text)
    reader.type(build)
    assert "Paying" not in reader.type(run, codes=(NEEDS_SOMEONE,))
    assert "".join(map(reader.follow, rest)).count("Paying 70000 cents") == 1
