"""Dependencies run one way. A file depends on what it includes, and on whichever file defines a symbol
that its object needs, so a call through a public header counts too. docs/architecture.md gives the design."""

import json
import os
import re
import shlex
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# From the bottom up: a folder may use only those before it. Folders joined by + use each other freely.
ORDER = {
    "journal": """base . kv kv/lmdb runs/txn runs/content runs/tables runs/write runs
                  postgres/link postgres/tables postgres/handle postgres/read postgres/write postgres""",
    # A scope makes calls, a call may open a scope, and both write to their run's batch.
    "engine": "value base tree shared run+scope+calls",
    "sdk": """include/pawl value schema screen model policy flow http app host agent/request agent/tools agent
              agent/turn audit notify schedule report pump control upkeep test""",
    # The server calls its routes and streams, and they answer through it.
    "workers": """base http process model/wire model mcp skills tools host yaml agentfile
                  server+server/live+server/api cli/print cli cli/view cli/drive cli/commands .""",
}

# The files that may reach up within their layer. Each puts together what lies above it.
UPWARD = {
    # It picks a back end.
    "journal/open.c": "kv kv/lmdb runs postgres",
    # A child's settings are checked as any run's are.
    "sdk/flow/settings.c": "notify",
    # Every app has the built-in workflows, and may declare schedules.
    "sdk/app/app.c": "agent agent/turn notify schedule",
    # A host holds its pump, and starts it.
    "sdk/host/host.h": "pump",
    "sdk/host/host.c": "pump schedule",
    # They find the command, and set up what it needs to drive runs.
    "workers/cli/arguments.c": "cli/commands",
    "workers/cli/cli.c": "cli/drive",
    "workers/cli/open.c": "cli/drive",
}

# For each library, what its headers and its symbols begin with, and the folders that use it.
LIBRARIES = {
    "LMDB": (r"lmdb\.h|mdb_", "journal/kv/lmdb"),
    "libpq": (r"libpq|PQ", "journal/postgres/link journal/postgres/handle"),
    "xxHash": (r"xxhash\.h|XXH", "journal/base"),
    "msgpack-c": (r"msgpack", "journal/runs/txn engine/value"),
    "cJSON": (r"cJSON", "engine/value"),
    "PCRE2": (r"pcre2", "sdk/schema sdk/screen sdk/model"),
    "utf8proc": (r"utf8proc", "sdk/screen workers/yaml workers/cli/print"),
    "libcurl": (r"curl[/_]", "workers/http"),
    "libyaml": (r"yaml(\.h|_)", "workers/yaml"),
    "libmicrohttpd": (r"microhttpd\.h|MHD_", "workers/server"),
    "libuv": (r"uv(\.h|_)", "workers/*"),
}

# All that the engine takes from outside Pawl. None of it touches a clock, a thread or a descriptor.
ENGINE_MAY_CALL = r"""(str|mem)[a-z]+ bcmp v?snprintf qsort(_r)? (m|c|re)alloc free fmin fmax errno_location
                      cJSON_\w+ msgpack_\w+ sodium_(bin2base64|base64_encoded_len)"""
ENGINE_EXCEPTIONS = {
    "engine/base/fiber.c": r"mmap(64)? mprotect munmap (get|make|swap|set)context cxa_get_globals",
    "engine/value/json_parse.c": r"pthread_mutex_(un)?lock",  # cJSON's parser writes to a global
}
FROM_THE_COMPILER = r"_GLOBAL_OFFSET_TABLE_|__(\w+san|sanitizer|gcov|llvm|stack_chk|tls|aarch64|start|stop)_"


def folder(file):
    return os.path.dirname(file)


def within(layer, names):
    return [os.path.normpath(f"{layer}/{name}") for name in names]


RANKS = {
    path: (height, rank)
    for height, (layer, groups) in enumerate(ORDER.items())
    for rank, group in enumerate(groups.split())
    for path in within(layer, group.split("+"))
}


def sources(*tops):
    found = (path for top in tops for path in (ROOT / top).rglob("*") if path.suffix in (".c", ".h", ".cpp"))
    return sorted(str(path.relative_to(ROOT)) for path in found)


def includes(file):
    return re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', (ROOT / file).read_text(), re.MULTILINE)


def resolve(file, header):
    """The file of ours that an #include names, or None."""
    places = (os.path.normpath(os.path.join(base, header)) for base in (folder(file), "", "sdk/include"))
    return next((place for place in places if (ROOT / place).is_file()), None)


def symbols(files):
    """Which file defines each symbol, and the symbols that each file needs."""
    objects = {}
    for entry in json.loads((Path(os.environ["PAWL_BUILD"]) / "compile_commands.json").read_text()):
        source = os.path.relpath(os.path.realpath(entry["file"]), ROOT)
        output = (words := shlex.split(entry["command"]))[words.index("-o") + 1]
        if source in files and re.search(rf"\bpawl(_{source.split('/')[0]})?\.dir/", output):
            objects[os.path.join(entry["directory"], output)] = source
    assert {source.split("/")[0] for source in objects.values()} == set(ORDER)
    listing = subprocess.run(["nm", "-APg", *objects], capture_output=True, text=True, check=True).stdout
    defined, needed = {}, defaultdict(set)
    for path, name, kind in re.findall(r"^(.+): (\S+) (\w)", listing, re.MULTILINE):
        if kind in "Uwv":
            needed[objects[path]].add(name)
        else:
            defined[name] = objects[path]
    return defined, needed


@pytest.fixture(scope="module")
def uses():
    """(file, the header or symbol that it uses, the file of ours that this is in or else None)"""
    files = sources(*ORDER)
    defined, needed = symbols(set(files))
    return [(file, header, resolve(file, header)) for file in files for header in includes(file)] + [
        (file, name, defined.get(name)) for file in files for name in sorted(needed[file])
    ]


def upward(uses):
    return [use for use in uses if use[2] and RANKS.get(folder(use[2]), (9,)) > RANKS[folder(use[0])]]


def allowed_above(file):
    return within(file.split("/")[0], UPWARD.get(file, "").split())


def test_every_folder_has_its_place_in_the_order():
    assert {folder(file) for file in sources(*ORDER)} == set(RANKS)


def test_files_use_only_what_lies_below_them(uses):
    assert [use for use in upward(uses) if folder(use[2]) not in allowed_above(use[0])] == []


def test_no_file_may_reach_up_without_need(uses):
    found = {(file, folder(place)) for file, _, place in upward(uses)}
    assert {(file, above) for file in UPWARD for above in allowed_above(file)} - found == set()


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_library_is_used_where_it_belongs_and_nowhere_else(uses, library):
    pattern, expected = LIBRARIES[library]
    users = {folder(file) for file, name, place in uses if not place and re.match(pattern, name)}
    if expected.endswith("/*"):
        users = {user.split("/")[0] + "/*" for user in users}
    assert users == set(expected.split())


def test_the_engine_touches_no_clock_thread_socket_or_file(uses):
    def is_pure(file, name, place):
        if place:  # the store is reached through the `world` alone
            is_base = folder(place) == "journal/base" and "descriptor" not in place
            return place.startswith("engine/") or is_base or name in ("store_chain", "store_blob_id")
        plain = re.sub(r"^__(isoc\d+_)?|_chk$", "", name)
        allowed = f"{ENGINE_MAY_CALL} {ENGINE_EXCEPTIONS.get(file, '')}".split()
        return re.match(FROM_THE_COMPILER, name) or re.fullmatch("|".join(allowed), plain)

    calls = [use for use in uses if use[0].startswith("engine/") and not use[1].endswith(".h")]
    assert calls and [use for use in calls if not is_pure(*use)] == []


def test_examples_include_only_the_public_headers():
    found = {resolve(file, header) for file in sources("examples") for header in includes(file)}
    ours = {place for place in found if place and not place.startswith("examples/")}
    assert ours and ours <= {"sdk/include/pawl/pawl.h", "sdk/include/pawl/test.h"}


def test_the_architecture_page_names_files_that_exist():
    page = (ROOT / "docs/architecture.md").read_text()
    paths = re.findall(rf"`((?:{'|'.join(ORDER)}|tests)/[\w./]*)`", page)
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []
