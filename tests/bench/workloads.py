"""The workloads, each defined once for Pawl and the peers. One gets a system on fresh data, fails unless the
work was done right, and returns its figures. docs/performance.md gives the method."""

import json
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from gauges import count_flushes, cpu_ms, field, heap_mb, total, written_bytes
from model import Model
from systems import App, Failed, Pawl, Raw, System, now_ms

Figures = dict[str, float]


def size(system: System, quick: int, ours: int, theirs: int = 0) -> int:
    """A peer may get less work than Pawl, where it would otherwise take minutes."""
    return quick if system.setting.quick else ours if isinstance(system, Pawl) or not theirs else theirs


def expect(truth: object, what: str) -> None:
    if not truth:
        raise Failed(f"expected {what}")


def rate(app: App, prefix: str, runs: int, steps: int) -> float:
    return runs * steps * 1000 / app.ask("chains", prefix, runs, steps)


def chain(system: System) -> Figures:
    if isinstance(system, Raw):
        return {"chain": system.rate("raw-1")}
    return {"chain": rate(system.warm(), "chain", 1, size(system, 20, 4000, 1000))}


def swarm(system: System) -> Figures:
    if isinstance(system, Raw):
        return {"swarm": system.rate("raw-256")}
    return {"swarm": rate(system.warm(), "swarm", size(system, 50, 10_000, 1000), 10)}


def swarm_long(system: System) -> Figures:
    return {"swarm-long": rate(system.warm(), "swarm", 256, size(system, 2, 1000, 50))}


def each(system: Pawl) -> Figures:
    runs, file = size(system, 50, 10_000), system.folder / "runs.jsonl"
    file.write_text("".join(f'{{"steps": 10, "number": {number}}}\n' for number in range(runs)))
    taken, printed = system.run("run", "chain", "--each", file)
    results = [(r["line"], r["status"], r["output"]) for r in map(json.loads, printed.splitlines())]
    expect(
        results == [(line + 1, "completed", 1000) for line in range(runs)], "every line's output, in order"
    )
    return {"each": runs * 10 * 1000 / taken}


def recover(system: System) -> Figures:
    app = system.warm()
    app.ask("block", size(system, 20, 1000))
    app.await_block()
    system.kill()
    began = now_ms()
    app = system.start()
    app.ask("resume")
    reached, run_again = app.await_block()
    expect(run_again == 0, f"no finished step to run again, but {run_again} did")
    return {"recover": reached - began}


def first_result(system: System, prefix: str) -> float:
    began = now_ms()
    system.start().ask("chains", prefix, 1, 1)
    return now_ms() - began


def cold(system: System) -> Figures:
    return {"cold": first_result(system, "first")}


def decide(system: System) -> Figures:
    app, samples = system.warm(), size(system, 3, 50)
    app.ask("park", 2 * samples)
    figures = {"decide": median(app.ask("signal", run) for run in range(samples))}
    if isinstance(system, Pawl):
        guest, taken = system.start("guest"), []
        for run in range(samples, 2 * samples):
            app.tell("result", run)
            time.sleep(0.005)  # so that the worker is asleep
            guest.tell("decide", run)
            taken.append(-guest.done()["began"] + app.done()["ended"])
        figures |= {"decide-apart": median(taken), "decide-apart-slowest": max(taken)}
    return figures


def parked(system: System) -> Figures:
    app, runs = system.warm(), size(system, 100, 100_000, 5000)
    # Restate puts a run aside after a second, and the slowest poll among the peers takes ten.
    settling, seconds = (0, 0.1) if system.setting.quick else (2, 10)
    heap = total(system.pids(), heap_mb)
    app.ask("park", runs)
    time.sleep(settling)
    pids = system.pids()
    cpu, written = total(pids, cpu_ms), total(pids, written_bytes)
    time.sleep(seconds)
    figures = {
        "parked-cpu": (total(pids, cpu_ms) - cpu) / seconds,
        "parked-writes": (total(pids, written_bytes) - written) / seconds,
        "parked-heap": total(system.pids(), heap_mb) - heap,
    }
    for run in (0, runs - 1):
        app.ask("signal", run)
    return figures


def growth(system: System) -> Figures:
    def bytes_after(rounds: int) -> int:
        with system.another(f"steps-{rounds}") as fresh:
            fresh.start().ask("agent", rounds)
            fresh.stop()
            return fresh.disk_bytes()

    def bytes_after_turn(rounds: int) -> tuple[int, int]:
        model = Model(rounds, 1024, aside_bytes=1024, piece_bytes=1024)
        with system.another(f"turn-{rounds}") as fresh, model.serving(fresh.folder) as agent:
            fresh.start("observed").ask("turns", agent | {"turns": 1, "parallel": 1})
            fresh.stop()
            return fresh.disk_bytes(), model.transcript_bytes()

    half = size(system, 20, 200)
    base, short, long = map(bytes_after, (1, half, 2 * half))
    figures = {
        "growth": (long - base) / 1e6,
        "growth-doubled": (long - base) / (short - base),
        "growth-transcript": (long - base) / (2 * half * 1024),
    }
    if isinstance(system, Pawl):
        (base, _), (short, _), (long, said) = map(bytes_after_turn, (1, half, 2 * half))
        figures["growth-turn-doubled"] = (long - base) / (short - base)
        figures["growth-turn-transcript"] = (long - base) / said
    return figures


def turn(system: Pawl) -> Figures:
    app, figures = system.warm("observed"), {}
    for rounds in (1, 5):
        turns = size(system, 2, 1000 // rounds)
        with Model(rounds, 400).serving(system.folder) as agent:
            app.ask("turns", agent | {"turns": 1, "parallel": 1})
            before = cpu_ms(app.process.pid)
            app.ask("turns", agent | {"turns": turns, "parallel": 1})
            figures[f"turn-{rounds}"] = (cpu_ms(app.process.pid) - before) / turns / rounds
    return figures


def streams(system: Pawl) -> Figures:
    turns, (_, most) = size(system, 20, 1000), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    app = system.warm("observed")
    pid = app.process.pid
    with Model(1, 400, crowd=turns).serving(system.folder) as agent:
        cpu, resident = cpu_ms(pid), field(pid, "status", "VmRSS")
        app.ask("turns", agent | {"turns": turns, "parallel": turns})
        return {
            "streams-cpu": (cpu_ms(pid) - cpu) / turns,
            "streams-memory": (field(pid, "status", "VmHWM") - resident) * 1024 / 1e6,
        }


def million(system: Pawl) -> Figures:
    runs, batch, repeats = size(system, 300, 1_000_000), size(system, 20, 10_000), size(system, 1, 3)
    app = system.start()
    app.ask("park", 10)
    app.ask("chains", "old", runs, 1)
    system.stop()

    def time_of(count: int, *arguments: str | int) -> float:
        times, printed = zip(*(system.run(*arguments, "--json") for _ in range(repeats)), strict=True)
        answer = json.loads(printed[0])
        expect(len(answer) == count if count else answer["output"] == 100, f"another answer to {arguments}")
        return median(times)

    def start_up(number: int) -> float:
        taken = first_result(system, f"first{number}")
        system.stop()
        return taken

    figures = {
        "million-ls": time_of(20, "ls", "--limit", 20),
        "million-show": time_of(0, "show", f"old-{runs // 2}"),
        "million-approvals": time_of(10, "approvals"),
        "million-cold": median(map(start_up, range(repeats))),
    }
    app, shares = system.warm(), {"chain": [], "swarm": []}
    for number in range(repeats):
        with system.another(f"empty-{number}") as empty:
            other = empty.warm()
            for name, shape in (("chain", (1, batch // 5)), ("swarm", (batch, 10))):
                prefix = f"{name}{number}"
                shares[name].append(100 * rate(app, prefix, *shape) / rate(other, prefix, *shape))
    return figures | {f"million-{name}": median(values) for name, values in shares.items()}


def flushes(system: System) -> Figures:
    app, steps = system.warm(), size(system, 100, 500, 100)

    def per_step(*order: str | int) -> float:
        trace = system.folder / "trace"
        return count_flushes(system.pids(), trace, lambda: app.ask("chains", *order)) / steps

    figures = {"flushes": per_step("plain", 1, steps)}
    if isinstance(system, Pawl):
        figures["flushes-once"] = per_step("once", 1, steps, "once")
    return figures


@dataclass(frozen=True)
class Workload:
    measure: Callable[[System], Figures]
    leaders: tuple[str, ...] = ()  # the peers of `--peers best`; with none, it is for Pawl alone
    repeated: bool = True  # in every round, since its figures depend on the machine's speed
    raw: bool = False
    on_postgres: bool = False


WORKLOADS = {
    "chain": Workload(chain, ("restate", "langgraph"), raw=True, on_postgres=True),
    "swarm": Workload(swarm, ("restate",), raw=True, on_postgres=True),
    "each": Workload(each),
    "swarm-long": Workload(swarm_long, ("restate",)),
    "recover": Workload(recover, ("restate", "langgraph")),
    "cold": Workload(cold, ("restate",)),
    "decide": Workload(decide, ("dbos", "langgraph")),
    "turn": Workload(turn),
    "streams": Workload(streams, repeated=False),
    "parked": Workload(parked, ("langgraph",), repeated=False),
    "growth": Workload(growth, ("dbos",), repeated=False),
    "flushes": Workload(flushes, ("dbos",), repeated=False),
    "million": Workload(million, repeated=False),
}
