"""How this build was made, for making users' programs in the same way, and what those programs must do."""

import json
import os
import re
import subprocess

import pytest
from compiler import CACHE, SANITIZE
from harness import BUILD

CMAKE = CACHE["CMAKE_COMMAND"]
CONFIGURE = f"{CMAKE} -B out -G '{CACHE['CMAKE_GENERATOR']}'"
LIB = CACHE["CMAKE_INSTALL_LIBDIR"]

FINDING_PROJECT = """
    cmake_minimum_required(VERSION 3.16)
    project(user C)
    find_package(pawl 1.0 REQUIRED)
    add_executable(shared order.c)
    target_link_libraries(shared pawl::pawl)
    add_executable(static order.c)
    target_link_libraries(static pawl::static)
"""

plain_build_only = pytest.mark.skipif(bool(SANITIZE), reason="it runs in the build without a sanitizer")


def install(prefix, **environment):
    # Naming the component keeps the manifest of a real installation as it is.
    command = [CMAKE, "--install", BUILD, "--component", "Unspecified", "--prefix", prefix]
    subprocess.run(command, env=os.environ | environment, check=True)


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
