"""FetchContent from a git URL, in a project that has only C++. To spare a second build, that project asks for
the smallest one: no server, YAML or PostgreSQL."""

import json
import os
import re
import shutil
import subprocess

import pytest
from building import CMAKE, plain_build_only
from compiler import CACHE
from harness import BUILD, ROOT, cache_of

pytestmark = plain_build_only

PARENT = """
    cmake_minimum_required(VERSION 3.21)
    project(parent CXX)
    enable_testing()
    set(CMAKE_C_EXTENSIONS OFF)
    set(CMAKE_UNITY_BUILD ON)

    include(FetchContent)
    if(URL)
      set(PAWL_YAML OFF)
      set(PAWL_POSTGRES OFF)
      FetchContent_Declare(pawl GIT_REPOSITORY ${URL} GIT_TAG main)
      FetchContent_MakeAvailable(pawl)
      add_executable(shared embedded.cpp)
      target_link_libraries(shared pawl::pawl)
      add_executable(static embedded.cpp)
      target_link_libraries(static pawl::static)

      function(list_targets folder)
        get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
        file(APPEND ${CMAKE_BINARY_DIR}/targets "${targets};")
        get_directory_property(below DIRECTORY ${folder} SUBDIRECTORIES)
        foreach(each IN LISTS below)
          list_targets(${each})
        endforeach()
      endfunction()
      list_targets(${pawl_SOURCE_DIR})
    endif()
    install(FILES embedded.cpp DESTINATION .)
"""


def call(*command, cwd):
    # Neither the user's git settings nor their compiler flags are wanted.
    environment = {
        "PATH": os.environ["PATH"],
        "CC": CACHE["CMAKE_C_COMPILER"],
        "CXX": CACHE["CMAKE_CXX_COMPILER"],
    }
    process = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, f"{command}\n{process.stdout}{process.stderr}"
    return process.stdout


def publish(repository):
    """Commits the sources as they now are, whether or not they are in a checkout."""
    builds = {cache.parent.name for cache in ROOT.glob("*/CMakeCache.txt")}
    entries = [entry.name for entry in ROOT.iterdir() if not entry.name.startswith((".", "build", *builds))]
    git = [
        "git",
        f"--git-dir={repository}",
        f"--work-tree={ROOT}",
        "-c",
        "user.name=test",
        "-c",
        "user.email=",
    ]
    call("git", "init", "--bare", "--initial-branch=main", repository, cwd=ROOT)
    call(*git, "add", "--", *entries, cwd=ROOT)
    call(*git, "commit", "--message=Sources", cwd=ROOT)
    return repository.as_uri()


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    """The parent's folder. It is built with Pawl in out/, and configured without it in alone/."""
    folder = tmp_path_factory.mktemp("parent")
    (folder / "CMakeLists.txt").write_text(PARENT)
    shutil.copy(ROOT / "tests/install/embedded.cpp", folder)
    configure = [CMAKE, "-G", CACHE["CMAKE_GENERATOR"]]
    call(*configure, "-B", "alone", cwd=folder)
    call(*configure, "-B", "out", f"-DURL={publish(folder / 'pawl.git')}", cwd=folder)
    (folder / "log").write_text(call(CMAKE, "--build", "out", "--verbose", "--parallel", "2", cwd=folder))
    return folder


@pytest.mark.parametrize("program", ["shared", "static"])
def test_the_parents_program_runs_and_needs_none_of_what_was_left_out(parent, sh, program):
    assert sh(f"{parent}/out/{program}").stdout == "asked about 10\ncompleted with 20\n"
    loaded = sh(f"ldd {parent}/out/{program}").stdout
    assert ("libpawl.so.1" in loaded) == (program == "shared")
    assert not re.search("yaml|microhttpd|libpq", loaded)


def test_only_the_library_is_built_and_every_target_bears_our_name(parent):
    targets = re.findall(r"[^;]+", (parent / "out/targets").read_text())
    assert "pawl_shared" in targets
    assert [name for name in targets if not re.fullmatch(r"pawl(_\w+)?", name)] == []
    compiled = set(re.findall(r" -c \S*/pawl-src/(\w+)/", (parent / "log").read_text()))
    assert compiled == {"journal", "engine", "sdk", "workers"}
    assert "main.c" not in (parent / "log").read_text()
    assert "Total Tests: 0" in call(CACHE["CMAKE_CTEST_COMMAND"], "-N", cwd=parent / "out")


def test_the_parent_gets_one_flag_and_keeps_its_settings(parent):
    lines = [
        line for line in (parent / "log").read_text().splitlines() if re.search(r" -c \S*\.(cpp|cxx)$", line)
    ]
    assert [re.findall(r" (-[DOWfg]\S*|-std\S*)", line) for line in lines] == [
        ["-fstack-clash-protection"]
    ] * 2

    alone, both = cache_of(parent / "alone"), cache_of(parent / "out")
    changed = {name for name in alone if both[name] != alone[name] and "/alone" not in alone[name]}
    assert changed == {"CMAKE_NUMBER_OF_MAKEFILES"}
    # What finding a C compiler, threads, pkg-config and git leaves behind is the same for any subproject.
    expected = "(?i)pawl|^CMAKE_(C|HAVE)_|PKG_CONFIG|^FIND_PACKAGE_|^GIT_|^URL$|^prefix_result$"
    assert [name for name in both.keys() - alone.keys() if not re.search(expected, name)] == []
    assert not (parent / "out/compile_commands.json").exists()


def test_the_parent_installs_nothing_of_ours(parent, tmp_path):
    call(CMAKE, "--install", "out", "--prefix", tmp_path, cwd=parent)
    assert os.listdir(tmp_path) == ["embedded.cpp"]


def test_the_smallest_library_exports_the_same_symbols(parent, sh):
    symbols = "nm --dynamic --defined-only --format=just-symbols"
    smallest = sh(f"{symbols} {parent}/out/_deps/pawl-build/libpawl.so").stdout
    assert "pawl_step\n" in smallest
    assert smallest == sh(f"{symbols} {BUILD}/libpawl.so").stdout


def test_the_smallest_program_runs_workflows_and_says_what_it_lacks(parent, sh):
    call(CMAKE, "--build", "out", "--target", "pawl", cwd=parent)
    pawl, agent = parent / "out/_deps/pawl-build/pawl", ROOT / "examples/triage/agent.yaml"
    sh(f"{CACHE['CMAKE_C_COMPILER']} -shared -fPIC -DWITHOUT_MAIN order.c -I{ROOT}/sdk/include -o order.so")
    order = f"""run order --plugin ./order.so --input '{json.dumps({"cents": 5, "items": ["cup"]})}'"""
    assert "did: charge 5" in sh(f"{pawl} {order}", status=3).stderr

    for arguments, lack in {
        f"run {agent} Hello": "agent.yaml: this build cannot read YAML; build with -DPAWL_YAML=ON",
        f"check {agent}": "agent.yaml: this build cannot read YAML",
        f"{order} --budget '{{cost: 1}}'": "--budget: this build cannot read YAML",
        "serve": "this build has no server",
        "ls --store postgres:///pawl": "built without",
    }.items():
        assert lack in sh(f"{pawl} {arguments}", status=2).stderr
