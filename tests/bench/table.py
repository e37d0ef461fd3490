"""The figures as Markdown: Pawl's beside the best peer's and its target, and then every system's."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor, log10
from statistics import median

from rivals import PEERS
from systems import Pawl, PawlOnPostgres, Raw

Samples = dict[str, dict[str, list[float]]]  # by figure, then by system
SYSTEMS = {system.name: system for system in (Pawl, PawlOnPostgres, Raw, *PEERS.values())}


@dataclass(frozen=True)
class Row:
    figure: str
    what: str
    unit: str
    target: str = ""
    peer_figure: str = ""  # where the peers' is another
    raw_figure: str = ""
    on_postgres: bool = False


RATE = "steps/s"
ROWS = [
    Row("chain", "One run of sequential steps", RATE, "4×, and 80% of raw", raw_figure="chain"),
    Row("swarm", "Runs of 10 steps, 256 at once", RATE, "25×, and 20% of raw", raw_figure="swarm"),
    Row("each", "The same by `run --each`, as a whole process", RATE, "The same", "swarm", "swarm"),
    Row("swarm-long", "Long runs, 256 at once", RATE, "The same", raw_figure="swarm"),
    Row("chain", "One run, on PostgreSQL", RATE, on_postgres=True),
    Row("swarm", "Runs of 10 steps, on PostgreSQL", RATE, on_postgres=True),
    Row("recover", "Restart after `kill -9` at step 1,001", "ms", "20×"),
    Row("cold", "Process start to first result", "ms", "10×"),
    Row("decide", "Decision to result, in process", "ms", "2×"),
    Row("decide-apart", "The same from another process", "ms", "No poll"),
    Row("decide-apart-slowest", "The slowest of those", "ms"),
    Row("parked-heap", "More heap while 100,000 runs wait (a peer: 5,000)", "MB", "Under 10 MB"),
    Row("parked-cpu", "CPU meanwhile", "ms/s", "Next to none"),
    Row("parked-writes", "Disk writes meanwhile", "bytes/s", "Next to none"),
    Row("growth", "Disk for 400 steps of 1 KB in one run", "MB"),
    Row("growth-doubled", "That, over the disk for 200", "", "2"),
    Row("growth-transcript", "That, over the transcript", "", "Under 2"),
    Row("growth-turn-doubled", "Disk for a turn of 400 rounds of 1 KB, over that for 200", "", "2"),
    Row("growth-turn-transcript", "That, over the transcript", "", "Under 2"),
    Row("turn-1", "CPU for a turn of one round", "ms", "Under 1 ms"),
    Row("turn-5", "CPU for a round, in turns of five", "ms", "Under 1 ms"),
    Row("streams-cpu", "CPU for a turn, with 1,000 streams at once", "ms", "Under 1 ms"),
    Row("streams-memory", "More memory at their peak", "MB"),
    Row("million-chain", "With a million finished runs: one run's rate, against an empty store", "%", "80%"),
    Row("million-swarm", "The rate of runs of 10 steps, likewise", "%", "80%"),
    Row("million-cold", "Process start to first result, there", "ms", "Instant"),
    Row("million-ls", "`ls --limit 20`, there", "ms", "Instant"),
    Row("million-show", "`show`, there", "ms", "Instant"),
    Row("million-approvals", "`approvals`, there", "ms", "Instant"),
    Row("flushes", "Flushes and synchronous writes for a sequential step", "", "2, which is one commit"),
    Row("flushes-once", "The same for a `once` step", "", "The same"),
]


def number(value: float) -> str:
    """To three figures."""
    if value == 0:
        return "0"
    places = 2 - floor(log10(abs(value)))
    return f"{round(value, places):,.{min(max(places, 0), 3)}f}"


def amount(value: float, unit: str) -> str:
    return f"{number(value)}{'' if unit in ('', '%') else ' '}{unit}"


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def beside_best(samples: Samples) -> Iterator[str]:
    yield line("Workload", "Pawl", "Best peer", "Pawl is better by", "Of raw LMDB", "Target")
    yield "|---|--:|--:|--:|--:|---|"
    for row in ROWS:
        ours = samples.get(row.figure, {}).get((PawlOnPostgres if row.on_postgres else Pawl).name)
        if not ours:
            continue
        value, is_rate, best, ratio = median(ours), row.unit == RATE, "", ""
        theirs = samples.get(row.peer_figure or row.figure, {})
        peers = [(median(theirs[p]), p) for p in (["dbos"] if row.on_postgres else PEERS) if p in theirs]
        if peers:
            figure, peer = max(peers) if is_rate else min(peers)
            best = f"{number(figure)} ({PEERS[peer].title})"
            if min(figure, value) > 0 and not row.figure.endswith("-doubled"):
                ratio = f"{number(value / figure if is_rate else figure / value)}×"
        raw = samples.get(row.raw_figure, {}).get(Raw.name)
        share = f"{value / median(raw):.0%} of {number(median(raw))}" if raw else ""
        yield line(row.what, amount(value, row.unit), best, ratio, share, row.target)


def spread(values: list[float]) -> str:
    if len(values) < 2:
        return "".join(map(number, values))
    return f"{number(median(values))} ({number(min(values))} to {number(max(values))})"


def every_system(samples: Samples) -> Iterator[str]:
    names = [name for name in SYSTEMS if any(name in figure for figure in samples.values())]
    yield line("Median (least to most)", *(SYSTEMS[name].title for name in names))
    yield "|---|" + "--:|" * len(names)
    for row in ROWS:
        figure = samples.get(row.figure, {})
        if not row.on_postgres and sum(map(len, figure.values())) > 1:
            what = f"`{row.figure}`{', ' * bool(row.unit)}{row.unit}"
            yield line(what, *(spread(figure.get(name, [])) for name in names))
