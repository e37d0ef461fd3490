"""Installs Pawl to a scratch prefix, and builds and runs users' programs against it outside the checkout."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
README = (HERE.parents[1] / "README.md").read_text()
BUILD = Path(os.environ["PAWL_BUILD"])
CACHE = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))
SANITIZE = f"-fsanitize={CACHE['PAWL_SANITIZE']}" if CACHE["PAWL_SANITIZE"] else ""
CC = f"{CACHE['CMAKE_C_COMPILER']} -Wall -Werror {SANITIZE}"
CXX = f"{CACHE['CMAKE_CXX_COMPILER']} -Wall -Werror {SANITIZE}"
LIB = CACHE["CMAKE_INSTALL_LIBDIR"]


def install(prefix, **environment):
    # Naming the component keeps the manifest of a real installation as it is.
    command = [CACHE["CMAKE_COMMAND"], "--install", BUILD, "--component", "Unspecified", "--prefix", prefix]
    subprocess.run(command, env=os.environ | environment, check=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    install(folder)
    return folder


@pytest.fixture
def sh(prefix, tmp_path):
    """Runs a shell command in a folder that holds the users' sources, with nothing to help the loader."""
    for source in ("order.c", "embedded.cpp", "large_frame_plugin.c"):
        shutil.copy(HERE / source, tmp_path)
    environment = {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": f"{prefix}/{LIB}/pkgconfig",
    } | {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}

    def run(command, status=0):
        process = subprocess.run(
            ["bash", "-c", command],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert process.returncode == status, f"{command}\n{process.stdout}{process.stderr}"
        return process

    return run


def deeds(process):
    return re.findall(r"^did: (.*)$", process.stderr, re.MULTILINE)


def check_order_waits_and_ships(sh, program):
    order = json.dumps({"cents": 1200, "items": ["teapot", "cup"], "to": "Leeds"})
    first = sh(f"{program} run order --id one --input '{order}' --json", status=3)
    (request,) = json.loads(first.stdout)["waiting"]
    assert (deeds(first), request["name"], request["payload"]) == (["charge 1200"], "shipment", 1200)

    sh(f"pawl approve {request['id']}")
    second = sh(f"{program} resume one --json")
    assert (deeds(second), json.loads(second.stdout)["output"]) == (["ship teapot"], "Leeds")


def needs_libpawl(sh, program):
    return "[libpawl.so.1]" in sh(f"readelf -d {program} | grep NEEDED").stdout


def global_symbols(sh, arguments):
    return set(sh(f"nm --defined-only --extern-only --format=just-symbols {arguments}").stdout.split())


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
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(pawl 1.0 REQUIRED)
        add_executable(shared order.c)
        target_link_libraries(shared pawl::pawl)
        add_executable(static order.c)
        target_link_libraries(static pawl::static)
    """)
    cmake = CACHE["CMAKE_COMMAND"]
    sh(f"CC='{CC}' {cmake} -B out -G '{CACHE['CMAKE_GENERATOR']}' -DCMAKE_PREFIX_PATH={prefix}")
    commands = sh(f"{cmake} --build out --verbose").stdout.splitlines()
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


def test_the_libraries_and_the_program_offer_just_what_the_headers_declare(sh, prefix):
    headers = "".join(header.read_text() for header in prefix.glob("include/pawl/*.h"))
    declared = set(re.findall(r"^PAWL_API [^(]*\b(\w+)\(", headers, re.MULTILINE)) - {"pawl_setup"}
    assert "pawl_step" in declared
    assert global_symbols(sh, f"--dynamic {prefix}/{LIB}/libpawl.so") == declared
    assert global_symbols(sh, f"{prefix}/{LIB}/libpawl.a") == declared
    assert global_symbols(sh, f"--dynamic {prefix}/bin/pawl") >= declared


def test_a_staged_installation_names_the_real_prefix_and_no_needless_run_path(sh, tmp_path):
    install("/usr", DESTDIR=str(tmp_path / "stage"))
    flags = sh(f"PKG_CONFIG_PATH=stage/usr/{LIB}/pkgconfig pkg-config --cflags --libs pawl").stdout
    assert flags.split() == ["-fstack-clash-protection", "-lpawl"]


def readme_example(language):
    """The README's block in this language, and the commands in the block after it."""
    text, commands = re.search(rf"```{language}\n(.*?)```\s*```sh\n(.*?)```", README, re.DOTALL).groups()
    return text, commands.splitlines()


def test_the_readmes_workflow_pays_only_after_approval(sh, tmp_path):
    source, (build, run) = readme_example("c")
    (tmp_path / "app.c").write_text(source)
    sh(build.replace("cc", CC, 1))
    assert "Paying" not in sh(run, status=3).stdout
    (request,) = json.loads(sh("pawl approvals --json").stdout)
    assert sh(f"pawl approve {request['id']} && ./app resume").stdout.count("Paying 70000 cents") == 1


def test_the_readmes_agent_clears_the_cache_only_after_approval(sh, tmp_path):
    agent, (run, *_) = readme_example("yaml")
    (tmp_path / "disk.yaml").write_text(agent)
    (tmp_path / "cache").mkdir()
    rules = [
        {"user": "room", "call": {"name": "usage"}},
        {"tool": "usage", "result": "cache", "call": {"name": "clear_cache"}},
        {"say": "Done."},
    ]
    sh(f"{run.partition('#')[0]} --model '{json.dumps({'provider': 'script', 'rules': rules})}'", status=3)
    assert (tmp_path / "cache").exists()
    (request,) = json.loads(sh("pawl approvals --json").stdout)
    sh(f"pawl approve {request['id']} && pawl resume")
    assert not (tmp_path / "cache").exists()
