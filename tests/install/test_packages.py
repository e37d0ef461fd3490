"""The .deb and the tarball that CPack makes of this build. scripts/test-package tries them in a new root."""

import json
import os
import re
import shutil
import subprocess

import pytest
from building import CMAKE, CONFIGURE, FINDING_PROJECT, LIB, check_order_waits_and_ships, plain_build_only
from compiler import CACHE, CC
from harness import BUILD

pytestmark = plain_build_only


def pack(generator, folder):
    # Through a component, as `install` does and for its reason. The umask must not reach the package.
    (folder / "cmake_install.cmake").write_text(
        f'set(CMAKE_INSTALL_COMPONENT Unspecified)\ninclude("{BUILD}/cmake_install.cmake")\n'
    )
    (folder / "config.cmake").write_text(
        f'include("{BUILD}/CPackConfig.cmake")\nset(CPACK_CMAKE_GENERATOR Ninja)\n'
        f'set(CPACK_INSTALL_CMAKE_PROJECTS "{folder};pawl;ALL;/")\n'
    )
    command = [CACHE["CMAKE_CPACK_COMMAND"], "--config", "config.cmake", "-G", generator]
    subprocess.run(command, cwd=folder, umask=0o077, check=True)
    (package,) = folder.glob("pawl*")
    return package


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("dpkg-dev is not installed")
    return pack("DEB", tmp_path_factory.mktemp("deb"))


def check_example_runs(sh, prefix):
    agent = f"'{prefix}/share/pawl/examples/triage/agent.yaml'"
    report = json.loads(sh(f"'{prefix}/bin/pawl' run {agent} 'I was charged twice.' --json").stdout)
    assert report["output"]["team"] == "billing"


def test_the_deb_names_what_it_needs_and_leaves_ldconfig_to_the_trigger(sh, deb, tmp_path):
    def field(name):
        return {each.split()[0] for each in sh(f"dpkg-deb --field {deb} {name}").stdout.split(",")}

    assert field("Depends") >= {"libc6", "liblmdb0", "ca-certificates", "tzdata"}
    assert "nodejs" in field("Suggests") - field("Depends")
    sh(f"dpkg-deb --control {deb} control")
    assert sorted(os.listdir(tmp_path / "control")) == ["control", "md5sums", "shlibs", "triggers"]
    assert (tmp_path / "control/triggers").read_text() == "activate-noawait ldconfig\n"
    assert (tmp_path / "control/shlibs").read_text().startswith("libpawl 1 pawl ")


def test_the_debs_files_are_roots_and_anyone_may_read_them(sh, deb):
    entries = [line.split() for line in sh(f"dpkg-deb --contents {deb}").stdout.splitlines()]
    assert {entry[1] for entry in entries} == {"root/root"}
    assert {entry[0] for entry in entries} == {"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"}


def test_the_deb_holds_a_stripped_installation_for_usr(sh, deb, tmp_path):
    sh(f"dpkg-deb --extract {deb} system")
    usr = tmp_path / "system/usr"
    assert os.listdir(usr.parent) == ["usr"]
    for file in ("share/man/man1/pawl.1.gz", "share/bash-completion/completions/pawl", "include/pawl/pawl.h"):
        assert (usr / file).is_file()
    for binary in ("bin/pawl", f"{LIB}/libpawl.so.1"):
        assert not re.search(r"\.symtab|\.debug_|RUNPATH", sh(f"readelf -dSW {usr / binary}").stdout)
    asking = f"PKG_CONFIG_PATH={usr / LIB}/pkgconfig pkg-config pawl"
    assert sh(f"{asking} --variable=libdir").stdout == f"/usr/{LIB}\n"
    assert sh(f"{asking} --cflags --libs").stdout.split() == ["-fstack-clash-protection", "-lpawl"]
    check_example_runs(sh, usr)


def test_the_tarball_works_wherever_it_is_unpacked(sh, tmp_path, tmp_path_factory):
    made_in = tmp_path_factory.mktemp("tarball")
    sh(f"tar -xf {pack('TGZ', made_in)} && mv pawl-1.* 'some where'")
    shutil.rmtree(made_in)
    prefix = tmp_path / "some where"
    check_example_runs(sh, prefix)

    flags = sh(f"PKG_CONFIG_PATH='{prefix / LIB}/pkgconfig' pkg-config --cflags --libs pawl").stdout
    sh(f"{CC} order.c -o app {flags}")
    (tmp_path / "CMakeLists.txt").write_text(FINDING_PROJECT)
    sh(f"CC='{CC}' {CONFIGURE} '-DCMAKE_PREFIX_PATH={prefix}' && {CMAKE} --build out")
    for program in ("./app", "out/shared"):
        assert f"libpawl.so.1 => {prefix}/" in sh(f"ldd {program}").stdout
        shutil.rmtree(tmp_path / ".pawl")
        check_order_waits_and_ships(sh, program)
