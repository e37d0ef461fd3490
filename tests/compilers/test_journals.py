"""V3: what a gcc build of Pawl wrote, a clang build replays and finishes, and the other way round."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, ROOT, cache_of

HERE = Path(__file__).parent
CACHE = cache_of(BUILD)


def call(*command, status=0):
    process = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=500)
    assert process.returncode == status, f"{command}\n{process.stdout}{process.stderr}"
    return process.stdout


def is_clang(cache):
    return "clang" in call(cache["CMAKE_C_COMPILER"], "--version")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """This build's program, and one for which the other compiler built the library too."""
    if emulated := os.environ.get("PAWL_OTHER_DICE"):  # scripts/test-arm64 gives another processor's
        return BUILD / "tests/compilers/dice", emulated
    other = "gcc" if is_clang(CACHE) else "clang"
    given = os.environ.get("PAWL_OTHER_BUILD")  # one that is there already saves building another
    if given and is_clang(cache_of(Path(given))) != is_clang(CACHE):
        return BUILD / "tests/compilers/dice", Path(given) / "tests/compilers/dice"
    if not shutil.which(other):
        pytest.skip(f"{other} is not installed")
    built = tmp_path_factory.mktemp(other)
    cmake = CACHE["CMAKE_COMMAND"]
    options = [f"-DCMAKE_C_COMPILER={other}", "-DPAWL_TESTS=OFF", "-DCMAKE_BUILD_TYPE=None"]
    call(cmake, "-S", ROOT, "-B", built, "-G", CACHE["CMAKE_GENERATOR"], *options)
    call(cmake, "--build", built, "--target", "pawl_shared", "--parallel", "2")
    linking = [f"-L{built}", f"-Wl,-rpath,{built}", "-lpawl"]
    call(other, "-O2", f"-I{ROOT}/sdk/include", HERE / "dice.c", "-o", built / "dice", *linking)
    return BUILD / "tests/compilers/dice", built / "dice"


@pytest.mark.parametrize("order", [1, -1], ids=["this-then-other", "other-then-this"])
def test_a_run_that_one_compiler_began_gives_the_same_results_under_the_other(programs, order, tmp_path):
    writer, reader = programs[::order]

    def pawl(program, *arguments, status=0):
        return json.loads(call(program, *arguments, "--store", tmp_path / "store", "--json", status=status))

    rounds = json.dumps([["a", "b", "c", "d"]] * 20)
    (request,) = pawl(writer, "run", "dice", "--id", "game", "--input", rounds, status=3)["waiting"]
    assert len({winner["roll"] for winner in request["payload"]["winners"]}) == 20

    replayed = pawl(reader, "replay", "game")
    assert replayed == pawl(writer, "replay", "game")
    pawl(reader, "approve", request["id"])
    assert pawl(reader, "resume", "game")["output"] == request["payload"]
    pawl(writer, "replay", "game")
