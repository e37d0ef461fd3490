"""Runs the same workloads on Pawl, on raw LMDB and on any peers asked for, and prints Markdown tables.
Pawl is taken from $PAWL_BUILD, or else build/. docs/performance.md gives the method."""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import rivals
from databases import Server
from rivals import PEERS
from systems import Failed, Pawl, PawlOnPostgres, Raw, Setting, System
from table import Samples, beside_best, every_system, number
from workloads import WORKLOADS

BUILD = Path(os.environ.get("PAWL_BUILD", Path(__file__).parents[2] / "build")).resolve()


def some_of(known: Iterable[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in known]:
            raise argparse.ArgumentTypeError(f'there is no "{unknown[0]}"; there are {", ".join(known)}')
        return text.split(",")

    return parse


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, workloads = parser.add_argument, {"type": some_of(WORKLOADS), "metavar": "WORKLOAD,..."}
    add("--only", default=list(WORKLOADS), help=f"of {', '.join(WORKLOADS)}", **workloads)
    add("--skip", default=[], **workloads)
    peers = {"type": some_of([*PEERS, "all", "best"]), "metavar": "PEER,..."}
    add("--peers", default=[], help=f"of {', '.join(PEERS)}; or all; or best for each workload", **peers)
    add("--peers-folder", type=Path, default=BUILD / "peers", help="where to install them")
    store = {"nargs": "?", "const": "", "metavar": "URL"}
    add("--store", help="also run chain and swarm on this PostgreSQL server, or on a private one", **store)
    add("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
    add("--folder", type=Path, default=Path(), help="where to work: on the disk in question")
    add("--quick", action="store_true", help="one round, at sizes that only show that it works")
    add("--json", action="store_true", help="print every sample, by figure and system")
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"there is no folder {options.folder}")
    if options.store and not re.match("postgres(ql)?://", options.store):
        parser.error("--store takes a URL that starts with postgresql://")
    if not all((BUILD / "tests/bench" / program).exists() for program in ("app", "bench")):
        parser.error(f"the benchmark is not built in {BUILD}; run: scripts/test -R bench")
    return options


def systems_for(name: str, options: argparse.Namespace) -> list[type[System]]:
    workload, asked = WORKLOADS[name], set(options.peers)
    on_postgres = workload.on_postgres and options.store is not None
    if "best" in asked:
        asked |= {*workload.leaders, *["dbos"] * on_postgres}
    peers = [peer for peer in PEERS.values() if workload.leaders and asked & {peer.name, "all"}]
    return [*[Raw] * workload.raw, Pawl, *peers, *[PawlOnPostgres] * on_postgres]


def schedule(options: argparse.Namespace) -> Iterator[tuple[str, type[System]]]:
    """The systems take turns, in an order that is reversed each round, so that drift falls on all of them."""
    names = [name for name in options.only if name not in options.skip]
    for round_number in range(1 if options.quick else options.rounds):
        for name in (name for name in names if WORKLOADS[name].repeated):
            yield from ((name, s) for s in systems_for(name, options)[:: -1 if round_number % 2 else 1])
    for name in (name for name in names if not WORKLOADS[name].repeated):
        yield from ((name, system) for system in systems_for(name, options))


def measure(name: str, kind: type[System], setting: Setting, parent: Path, samples: Samples) -> bool:
    began = time.monotonic()
    try:
        with tempfile.TemporaryDirectory(prefix="pawl-bench-", dir=parent) as folder:
            system = kind(setting, Path(folder))
            try:
                figures = WORKLOADS[name].measure(system)
            finally:
                system.remove()
    except (Failed, OSError, subprocess.SubprocessError) as failure:
        print(f"{name} on {kind.title} failed: {failure}", file=sys.stderr)
        return False
    for figure, value in figures.items():
        samples.setdefault(figure, {}).setdefault(kind.name, []).append(value)
    told = ", ".join(f"{figure} {number(value)}" for figure, value in figures.items())
    print(f"{kind.title}: {told} ({time.monotonic() - began:.1f} s)", file=sys.stderr)
    return True


def conditions(setting: Setting, folder: Path, samples: Samples) -> str:
    def output(*command: str | Path) -> str:
        return subprocess.check_output(command, text=True).splitlines()[-1].strip()

    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    parts = [f"{len(os.sched_getaffinity(0))} cores of {processor[1] if processor else os.uname().machine}"]
    parts += [f"Linux {os.uname().release}", output("df", "--output=fstype", folder)]
    parts.append(output(setting.build / "tests/bench/app", "version"))
    peers = [peer for peer in PEERS.values() if any(peer.name in figure for figure in samples.values())]
    parts += [f"{peer.title} {peer.version}" for peer in peers]
    parts += [f"Node {rivals.node('--version')}"] if peers else []
    parts += [f"PostgreSQL with {setting.postgres.settings}"] if setting.postgres.settings else []
    return "; ".join(parts) + "." + " The sizes were those of --quick." * setting.quick


def main() -> int:
    options, samples, whole = parse_options(), {}, True
    folder = options.folder.resolve()
    setting = Setting(BUILD, options.peers_folder.resolve(), Server(options.store, folder), options.quick)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if options.peers:
            rivals.install(setting.peers)
        for name, system in schedule(options):
            whole &= measure(name, system, setting, folder, samples)
    except (Failed, subprocess.CalledProcessError) as failure:
        sys.exit(f"compare: {failure}")
    except KeyboardInterrupt:
        print("Stopped. These are the figures so far.", file=sys.stderr)
        whole = False
    finally:
        setting.postgres.stop()
    if options.json:
        print(json.dumps(samples))
    else:
        tables = ["\n".join(table(samples)) for table in (beside_best, every_system)]
        print(*tables, conditions(setting, folder, samples), sep="\n\n")
    return 0 if whole else 1


if __name__ == "__main__":
    sys.exit(main())
