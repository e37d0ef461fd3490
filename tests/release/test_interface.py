"""The product offers exactly what the records in interface/ say. docs/compatibility.md has the rules."""

import os
import re
import shutil
from pathlib import Path

import abi
import file_keys
import pytest
import routes
from harness import BUILD, ROOT
from served import Server
from toolchain import CACHE, CC, CXX, HEADERS, output_of

RECORDS = Path(__file__).parent / "interface"
UPDATE = "PAWL_RECORD=1 scripts/test -R release_interface"


def recorded_in(name):
    return set((RECORDS / f"{name}.txt").read_text().splitlines())


def check(name, facts):
    """Recording only ever adds, and only if nothing is gone."""
    __tracebackhide__ = True
    file = RECORDS / f"{name}.txt"
    recorded, facts = recorded_in(name), set(facts)
    gone, new = (
        "".join(f"\n  {fact}" for fact in sorted(each)) for each in (recorded - facts, facts - recorded)
    )
    if gone:
        pytest.fail(
            f"A release promised these, in {file.relative_to(ROOT)}, and they have gone or changed:{gone}\n"
            f"Put them back, and add what you need beside them.{new and f' These are new:{new}'}"
        )
    if new and os.environ.get("PAWL_RECORD"):
        file.write_text("".join(f"{fact}\n" for fact in sorted(facts)))
    elif new:
        pytest.fail(f"These are new:{new}\nOnce released, they stay for ever. If they should, run: {UPDATE}")


def exports(*arguments):
    return set(output_of("nm", "--defined-only", "--extern-only", "--just-symbols", *arguments).split())


def soname(file):
    return re.search(r"\(SONAME\).*\[(.*)\]", output_of("readelf", "--dynamic", file))[1]


def test_the_libraries_and_the_program_export_the_recorded_symbols_which_the_headers_declare():
    shared = exports("--dynamic", BUILD / "libpawl.so")
    assert [name for name in shared if not name.startswith("pawl_")] == []
    check("symbols", {*shared, f"soname {soname(BUILD / 'libpawl.so')}"})
    assert set(abi.declared(HEADERS).functions) - {"pawl_setup"} == shared
    assert exports(BUILD / "libpawl.a") == shared
    assert soname(BUILD / "pawl") == soname(BUILD / "libpawl.so")
    program = exports("--dynamic", BUILD / "pawl")
    if CACHE["PAWL_SANITIZE"]:  # clang links the sanitizer into it
        program = {name for name in program if name.startswith("pawl")}
    assert {name for name in program if "@" not in name} == shared  # the others are copies of libc's data


def test_the_headers_declare_the_recorded_abi(tmp_path):
    check("abi", abi.facts(HEADERS, tmp_path))


def facts_after_growing(members, words, folder, compiler):
    """The ABI once every struct has these members in place of so many reserved words."""
    (reserved,) = re.findall(r"define PAWL_RESERVED .*\[(\d+)\]", (HEADERS / "pawl/base.h").read_text())
    headers = shutil.copytree(HEADERS, folder / "include")
    for header in headers.glob("pawl/*.h"):
        grown = f"{members} uint64_t reserved_[{reserved} - {words}];"
        header.write_text(header.read_text().replace("PAWL_RESERVED;", grown))
    return set(abi.facts(headers, folder, compiler))


@pytest.mark.parametrize("compiler", [CC, CXX], ids=["c", "c++"])
def test_every_struct_can_take_members_in_its_reserved_space_and_nothing_moves(tmp_path, compiler):
    members = "bool flag __attribute__((aligned(8))); const char *text;"
    recorded, grown = recorded_in("abi"), facts_after_growing(members, 2, tmp_path, compiler)
    assert recorded - grown == set()
    assert any(fact.endswith(": flag: bool") for fact in grown - recorded)


def test_a_member_that_slips_into_padding_counts_as_a_change(tmp_path):
    gone = recorded_in("abi") - facts_after_growing("bool flag;", 0, tmp_path, CC)
    assert "struct pawl_wait_opts +009: padding up to 16" in gone


def test_each_function_that_takes_a_struct_is_tried_with_its_reserved_space_in_use():
    found = abi.declared(HEADERS)
    takers = {
        name
        for name, kind in found.functions.items()
        if set(re.findall(r"const (\w+) \*", kind)) & (set(found.structs) - {"pawl_event"})
    }
    tried = set(re.findall(r"pawl_\w+", (ROOT / "tests/workflow/test_reserved.c").read_text()))
    assert takers and takers - tried == set(), "use RESERVED_FLAW in these, and add them to test_reserved.c"


def options_in(text):
    return {
        f"--{name}" + (" VALUE" if value else "")
        for name, value in re.findall(r"^  --(\S+)( \S)?", text, re.M)
    }


def command_facts(pawl):
    """From the help, which is printed from the tables that the parser reads."""
    overview = pawl("help").stdout
    everywhere = options_in(overview)
    yield from (f"(every command) {option}" for option in everywhere)
    names = re.findall(r"^  ([a-z][\w-]*) ", overview, re.MULTILINE)
    for name in names:
        text = pawl("help", name).stdout
        yield from (f"{name} {option}" for option in options_in(text) - everywhere)
        operands = re.search(rf"^Usage: \S+ {name} (.*)\[OPTION", text)[1]
        operands, _, needed = operands.partition("--")
        suffix = [f"--{needed.split()[0]}"] if needed else []
        least = len(re.sub(r"\[.*\]", "", operands).split())
        for count in range(least, len(operands.split()) + 1):
            yield " ".join([name, *["OPERAND"] * count, *suffix])
        if "..." in operands:
            yield f"{name} OPERAND..."


needs_everything = pytest.mark.skipif(
    CACHE["PAWL_SERVER"].upper() in ("OFF", "0", "NO", "FALSE"), reason="this build has no server"
)


@needs_everything
def test_the_program_has_the_recorded_commands_and_flags(pawl):
    check("commands", command_facts(pawl))


@needs_everything
def test_files_take_the_recorded_keys_and_words(pawl):
    check("keys", [*file_keys.facts(pawl), *(f"tokens: {key}" for key in file_keys.token_facts(pawl))])


@needs_everything
def test_the_server_has_the_recorded_routes(pawl):
    server = Server(pawl)
    server.stop()
    check("routes", routes.facts(server.spec))
