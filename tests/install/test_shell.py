"""The installed man page, and completion in an interactive bash."""

import re
import shlex
import shutil

import pytest
from building import plain_build_only
from compiler import CC
from harness import BUILD, Folder, Program, wait_until

pytestmark = plain_build_only

ALL = "\x1b*"  # readline's key for inserting every completion
SHOW = "\x14"  # Ctrl-T, which prints the line and clears it
ORDER = """--input '{"cents": 5, "items": ["cup"]}'"""


def entries(help_text, start):
    return re.findall(rf"^  ({start}[a-z-]*)", help_text, re.MULTILINE)


@pytest.fixture
def options_by_command(sh):
    commands = entries(sh("pawl help").stdout, "[a-z]")
    assert "approve" in commands
    return {
        command: entries(sh(f"pawl help {command}").stdout.partition("\nOptions")[2], "--")
        for command in commands
    }


@pytest.mark.skipif(not shutil.which("mandb"), reason="man-db is not installed")
def test_the_man_page_renders_without_warnings_and_has_each_command_with_its_options(
    sh, prefix, options_by_command
):
    page = sh(f"LC_ALL=C.UTF-8 MANWIDTH=80 man --warnings=w -l {prefix}/share/man/man1/pawl.1")
    assert page.stderr == ""
    assert sh("pawl version").stdout.strip().capitalize() in page.stdout

    def options(text, indent):
        return re.findall(rf"^ {{{indent}}}(--[a-z-]+)(?: [A-Z:]+$|$| +[a-z])", text, re.MULTILINE)

    # Wide enough for no paragraph to wrap, so that only a heading starts a line.
    wide = sh(f"LC_ALL=C.UTF-8 MANWIDTH=2000 man -l {prefix}/share/man/man1/pawl.1").stdout
    common, commands = re.search(r"^OPTIONS$(.*)^COMMANDS$(.*)^EXIT", wide, re.MULTILINE | re.DOTALL).groups()
    sections = re.split(r"^ {7}pawl ", commands, flags=re.MULTILINE)[1:]
    found = {section.split()[0]: options(section, 14) + options(common, 7) for section in sections}
    assert found == options_by_command


@pytest.fixture
def typed(prefix, tmp_path):
    """Types keys at bash's prompt, and gives the line that results."""
    (tmp_path / ".bashrc").write_text(f"""
        set -u
        PATH={prefix}/bin:$PATH
        source {prefix}/share/bash-completion/completions/pawl
        complete -F _pawl app
        bind -x '"\\C-t": printf "\\n<%s>\\n" "line:$READLINE_LINE:end"; READLINE_LINE='
        PS1=ready
    """)
    folder = Folder(tmp_path)
    terminal = Program("bash", folder, ["env", f"HOME={tmp_path}", "INPUTRC=/dev/null"]).on_terminal("-i")
    terminal.expect("ready")

    def type_keys(keys):
        terminal.type(keys + SHOW)
        terminal.expect(":end>")
        return re.findall(r"<line:(.*):end>", terminal.screen)[-1]

    yield type_keys
    folder.end_processes()


def offered(typed, line):
    return sorted(shlex.split(typed(line + ALL))[len(shlex.split(line + "x")) - 1 :])


@pytest.fixture
def runs(sh):
    """Starts runs that wait for approval."""

    def start(*names, options=""):
        for name in names:
            sh(f"{BUILD}/tests/install/order run order --id {name} {ORDER} {options}", status=3)

    return start


def test_it_offers_the_commands_and_options_that_help_lists(typed, options_by_command):
    assert offered(typed, "pawl ") == offered(typed, "pawl help ") == sorted(options_by_command)
    for command, options in options_by_command.items():
        assert offered(typed, f"pawl {command} --") == sorted(options)


@pytest.mark.parametrize(
    ("keys", "line"),
    [
        ("pawl canc\t", "pawl cancel "),
        ("pawl --json --store x canc\t", "pawl --json --store x cancel "),
        ("pawl ls --sta\t", "pawl ls --status "),
        ("pawl ls --status in\t", "pawl ls --status in_doubt "),
        ("pawl gc --status f\t", "pawl gc --status failed "),
        ("pawl ls --status=in\t", "pawl ls --status=in_doubt "),
        ("true; pawl ls --status canc\t", "true; pawl ls --status cancelled "),
        ("pawl ls --sta --json" + "\x02" * 7 + "\t", "pawl ls --status --json"),
        ("pawl run my\t", r"pawl run my\ agent.yaml "),
        ("pawl check a.yaml b.yaml my\t", r"pawl check a.yaml b.yaml my\ agent.yaml "),
        ("pawl ls --plugin=my\t", r"pawl ls --plugin=my\ agent.yaml "),
        ("pawl ls --store m\t", "pawl ls --store more/"),
        # Nothing fits these.
        ("pawl run a.yaml my\t", "pawl run a.yaml my"),
        ("pawl ls my\t", "pawl ls my"),
        ("pawl gc --status wai\t", "pawl gc --status wai"),
        ("pawl ls -- --sta\t", "pawl ls -- --sta"),
        ("pawl ls --json=\t", "pawl ls --json="),
        ("pawl nonsense canc\t", "pawl nonsense canc"),
        ("pawl __\t", "pawl __"),
    ],
)
def test_tab_finishes_what_fits_the_place(typed, tmp_path, keys, line):
    (tmp_path / "my agent.yaml").touch()
    (tmp_path / "more").mkdir()
    assert typed(keys) == line


def test_it_finds_runs_and_requests_in_the_store_that_the_line_names(typed, runs, sh, tmp_path):
    assert typed("pawl show \t") == "pawl show "
    assert not (tmp_path / ".pawl").exists()

    runs("first", "second")
    runs("third", options="--store 'an other'")
    assert offered(typed, "pawl show ") == offered(typed, "pawl replay first ") == ["first", "second"]
    assert typed("pawl signal first \t") == "pawl signal first "
    for store in ("--store 'an other'", r"--store=an\ other", r"--store ~/an\ other"):
        assert typed(f"pawl {store} cancel \t") == f"pawl {store} cancel third "
    sh(typed("pawl approve --store 'an other' \t"))
    assert typed("pawl approve --store 'an other' \t") == "pawl approve --store 'an other' "


@pytest.mark.parametrize("start", ["a", "'a", '"a', "a:", "a:b=", "a:b=c@", "a:b=c@d"])
def test_an_id_may_be_quoted_or_hold_what_bash_splits_words_at(typed, runs, start):
    runs("a:b=c@d.e")
    assert shlex.split(typed(f"pawl show {start}\t")) == ["pawl", "show", "a:b=c@d.e"]


def test_every_kind_of_value_that_help_names_is_completed_or_is_free_text(typed, runs, sh, prefix, tmp_path):
    folder = Folder(tmp_path)
    pawl = Program(prefix / "bin/pawl", folder)
    agent = folder.agent(schedules=[{"name": "yearly", "cron": "0 0 1 1 *", "message": "Hello"}])
    pawl("run", agent, "Hello", "--session", "lobby")
    runs("first")
    pawl.start("work", agent)
    (schedule,) = wait_until(lambda: pawl.json("schedules"))
    folder.end_processes()
    assert typed("pawl forget \t") == "pawl forget lobby "
    assert typed("pawl unschedule \t") == f"pawl unschedule {schedule['name']} "

    places = {}
    for command in entries(pawl("help").stdout, "[a-z]"):
        text = pawl("help", command).stdout
        places |= {name: command for name in re.findall(rf"^Usage: pawl {command} \[?([A-Z]+)", text)}
        for option, name in re.findall(r"^  (--[a-z-]+) ([A-Z]+)\b", text, re.MULTILINE):
            places[name] = f"{command} {option}"
    unserved = {name for name, place in places.items() if not offered(typed, f"pawl {place} ")}
    assert unserved == {"HOST", "ID", "JSON", "N", "NAME", "OPTION", "TEXT", "TIME"}


def test_it_serves_a_users_program_too(typed, sh):
    sh(f"{CC} order.c $(pkg-config --cflags --libs pawl) -o app")
    assert typed("./app canc\t") == "./app cancel "
