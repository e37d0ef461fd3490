"""Installs Pawl to a scratch prefix, and builds and runs users' programs against it outside the checkout."""

import json
import re
import shutil
import signal
from pathlib import Path

import pytest
from building import (
    CMAKE,
    CONFIGURE,
    FINDING_PROJECT,
    LIB,
    check_order_waits_and_ships,
    deeds,
    install,
    needs_libpawl,
)
from compiler import CC, CXX, SANITIZE
from harness import ROOT


def test_a_program_built_with_pkg_config_just_runs(sh):
    sh(f"{CC} order.c $(pkg-config --cflags --libs pawl) -o app")
    assert needs_libpawl(sh, "app")
    check_order_waits_and_ships(sh, "./app")

    banned = sh("""./app run order --input '{"cents": 5, "items": ["cup", "ivory"]}' --json""", status=1)
    assert deeds(banned) == ["charge 5", "refund 5"]
    assert json.loads(banned.stdout)["error"]["message"] == "item 1 is banned"


def test_a_static_program_needs_no_libpawl_and_may_reuse_its_internal_names(sh, tmp_path):
    (tmp_path / "clash.c").write_text("int buf_add = 1, frame_current = 2;\n")
    sh(f"{CC} order.c clash.c $(pkg-config --static --cflags --libs pawl) -o app")
    assert not needs_libpawl(sh, "app")
    check_order_waits_and_ships(sh, "./app")


def test_a_cpp_program_embeds_it(sh):
    sh(f"{CXX} -std=c++17 -pedantic embedded.cpp $(pkg-config --cflags --libs pawl) -o app")
    assert sh("./app").stdout == "asked about 10\ncompleted with 20\n"


def test_find_package_gives_both_libraries(sh, prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(FINDING_PROJECT)
    sh(f"CC='{CC}' {CONFIGURE} -DCMAKE_PREFIX_PATH={prefix}")
    commands = sh(f"{CMAKE} --build out --verbose").stdout.splitlines()
    assert sum("-fstack-clash-protection" in line and " -c " in line for line in commands) == 2
    assert (needs_libpawl(sh, "out/shared"), needs_libpawl(sh, "out/static")) == (True, False)
    for program in ("out/shared", "out/static"):
        check_order_waits_and_ships(sh, program)
        shutil.rmtree(tmp_path / ".pawl")


@pytest.mark.parametrize("flags", ["--cflags", "--cflags --libs"])
def test_a_plugin_uses_the_programs_copy_of_the_library(sh, flags):
    sh(f"{CC} -shared -fPIC -DWITHOUT_MAIN order.c $(pkg-config {flags} pawl) -o order.so")
    check_order_waits_and_ships(sh, "pawl --plugin ./order.so")
    loaded = re.findall(
        r"calling init: (.*)", sh("LD_DEBUG=files pawl --plugin ./order.so resume one").stderr
    )
    assert [Path(file).name for file in loaded if re.search(r"/(order|libpawl)\.so", file)] == ["order.so"]


@pytest.mark.skipif(bool(SANITIZE), reason="a sanitizer handles the fault itself")
def test_an_array_larger_than_a_stack_and_its_guard_is_caught(sh):
    sh(f"{CC} -shared -fPIC large_frame_plugin.c $(pkg-config --cflags pawl) -o large.so")
    crashed = sh("ulimit -c 0; pawl --plugin ./large.so run large --id r; exit $?", 128 + signal.SIGSEGV)
    assert 'branch "each" of run r overflowed its stack' in crashed.stderr


def test_a_staged_installation_names_the_real_prefix_and_no_needless_run_path(sh, tmp_path):
    install("/usr", DESTDIR=str(tmp_path / "stage"))
    flags = sh(f"PKG_CONFIG_PATH=stage/usr/{LIB}/pkgconfig pkg-config --cflags --libs pawl").stdout
    assert flags.split() == ["-fstack-clash-protection", "-lpawl"]


def test_the_manual_and_the_examples_are_installed_whole(prefix):
    docs = prefix / "share/doc/pawl"
    for page in [docs / "README.md", *docs.glob("docs/*.md")]:
        for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name} links to {link}, which is not installed"
    scripts = [
        file for file in (ROOT / "examples").rglob("*") if file.is_file() and file.stat().st_mode & 0o100
    ]
    assert scripts
    for script in scripts:
        assert (docs / script.relative_to(ROOT)).stat().st_mode & 0o001, f"give {script} the suffix .sh"
