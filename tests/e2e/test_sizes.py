"""Time and memory grow in step with size. Each shape of work is done at one size and at ten times it.

With PAWL_FULL_SIZES=1 the sizes are those of docs/performance.md, and `pytest -s` prints its table.
"""

import json
import os
import subprocess

import pytest
from harness import BUILD, Folder, Program, script, tool
from served import Server

FULL = bool(os.environ.get("PAWL_FULL_SIZES"))
SANITIZED = bool(os.environ.get("PAWL_SANITIZE"))
MOST_GROWTH = 30  # linear is 10, and quadratic 100
NOISE_S = 0.01
SHAPES = {}


class Bench(Program):
    """The program of sizes.c. `costs` has the CPU seconds and the peak MB of each thing that it did."""

    def __init__(self, path):
        super().__init__(BUILD / "tests/e2e/measured", Folder(path))
        path.mkdir()
        self.costs = {}

    def start(self, *arguments, **how):
        return super().start("used", BUILD / "tests/e2e/sizes", *arguments, **how)

    def note(self, name):
        seconds, kib = (self.folder / "used").read_text().split()
        self.costs[name] = float(seconds), int(kib) / 1024

    def measure(self, name, *arguments, stdin=""):
        process = self.start(*arguments, stdin=subprocess.PIPE)
        stdout, stderr = process.communicate(stdin, timeout=500)
        assert process.returncode == 0, stderr[-2000:]
        self.note(name)
        return stdout

    def run(self, *arguments):
        return self.measure("run", "run", *arguments, "--id", "r", "--quiet")

    def workflow(self, name, size):
        output = self.run(name, "--input", str(size))
        self.read()
        return output

    def read(self, run="r"):
        for command in ("show", "export", "audit", "replay") if FULL else ("show", "export"):
            self.measure(command, command, run)
        self.measure("verify", "verify")
        if FULL:
            self.measure("export --unmasked", "export", run, "--unmasked", "archive")
            self.measure("import", "import", "archive", "--store", "other")
            self.measure("gc", "gc", "--older-than", "0s", "--store", "other")

    def serve(self, name, use):
        server = Server(self)
        result = use(server)
        server.stop()
        self.note(name)
        return result


def shape(title, usual, quick=None):
    """`usual` is the smaller size of the table, and `quick` that of the usual test, if it has the shape."""
    return lambda work: SHAPES.setdefault(work.__name__, (title, usual if FULL else quick, work))


@shape("Bytes of a step's result", 2_000_000, 100_000)
def text(b, n):
    assert len(b.workflow("text", n)) == n


@shape("Items of a list, by `pawl_append`", 100_000, 5_000)
def items(b, n):
    assert json.loads(b.workflow("list", n)) == list(range(n))


@shape("Keys of an object, by `pawl_with`", 20_000, 1_000)
def keys(b, n):
    assert len(json.loads(b.workflow("object", n))) == n


@shape("Changes to an object with a tenth as many keys", 10_000)
def changes(b, n):
    assert list(json.loads(b.workflow("tally", n)).values()) == [10] * (n // 10)


@shape("Depth of 1,000 values", 24)
def nesting(b, n):
    assert b.workflow("nesting", n) == "1000\n"


@shape("Scopes inside one another, of 10 steps each", 19)
def scopes(b, n):
    assert b.workflow("scopes", n) == "0\n"


@shape("Child runs inside one another", 19)
def descendants(b, n):
    assert b.workflow("descendants", n) == "0\n"


@shape("Branches of a fork", 5_000, 200)
def branches(b, n):
    assert b.workflow("branches", n) == f"{n}\n"


@shape("Children of a run", 1_000, 50)
def children(b, n):
    assert b.workflow("children", n) == f"{n}\n"


def all_pages(server):
    calls = []
    while page := json.load(server.send("GET", f"/api/runs/r/history?offset={len(calls)}"))["calls"]:
        calls += [call["input"] for call in page]
    return calls


def all_events(server):
    with server.send("GET", "/api/runs/r/events") as response:
        return response.read().count(b"event: call.ended")


@shape("Steps of a run", 10_000, 1_000)
def steps(b, n):
    assert b.workflow("steps", n) == f"{n}\n"
    assert b.serve("history, page by page", all_pages) == list(range(n))
    assert b.serve("events", all_events) == n


@shape("Iterations of a loop", 10_000)
def iterations(b, n):
    assert b.workflow("loop", n) == "0\n"


@shape("Signals that wait to be read", 5_000, 3_000)
def signals(b, n):
    assert b.workflow("signals", n) == f"{n}\n"


@shape("Turns of a session", 100, 10)
def turns(b, n):
    lines = "".join(f"This is message {i}, {'of some length, ' * 10}\n" for i in range(n))
    said = b.measure("run", "chat", b.folder.agent(), "--session", "s", "--quiet", stdin=lines)
    assert said.count("You said") == n
    b.measure("sessions", "sessions", "s")
    b.measure("a further turn", "run", "agent.yaml", "More.", "--session", "s", "--id", "r")
    b.read()


CAT = tool("cat", command=["cat"], effect="read")


@shape("Rounds of a turn", 50)
def rounds(b, n):
    again = {"call": {"name": "cat", "arguments": {"tally": "{{1}}x"}}}
    model = script(
        {"result": f"x{{{n}}}", "say": "Done."}, {"result": '"(x+)"'} | again, {"user": "()"} | again
    )
    assert b.run(b.folder.agent(CAT, model=model, max_rounds=n + 1)) == "Done.\n"
    b.measure("trace", "trace", "r")
    b.read()


@shape("Tool calls of one reply", 100)
def tool_calls(b, n):
    calls = [{"name": "cat", "arguments": {"n": i}} for i in range(n)]
    model = script({"user": ".", "call": calls}, {"say": "{{result}}"})
    assert json.loads(b.run(b.folder.agent(CAT, model=model))) == {"n": n - 1}
    b.measure("trace", "trace", "r")
    b.read()


@shape("Tools in an agent file", 500, 400)
def tools(b, n):
    parameters = {"type": "object", "properties": {f"p{i}": {"type": "string"} for i in range(5)}}
    many = [
        CAT | {"name": f"tool-{i}", "description": f"Does thing {i}.", "parameters": parameters}
        for i in range(n)
    ]
    b.measure("check", "check", b.folder.agent(*many))
    assert b.run("agent.yaml").startswith("Result:")
    b.read()


def prose(size):
    return " ".join(f"word{i:05x}" for i in range(size // 10))


@shape("Bytes of a system prompt", 100_000)
def prompt(b, n):
    b.measure("check", "check", b.folder.agent(system=prose(n)))
    assert b.run("agent.yaml", "Hello.") == "You said: Hello.\n"
    b.read()


@shape("Lines of a batch", 5_000, 100)
def lines(b, n):
    batch = ("run", "one-step", "--each", b.folder.write("jobs.jsonl", "\n".join(map(str, range(n)))))
    b.measure("check", "check", "jobs.jsonl")
    for name in ("run", "run again"):
        assert [json.loads(row)["output"] for row in b.measure(name, *batch).splitlines()] == list(range(n))
    b.measure("ls", "ls", "--limit", str(n))
    b.measure("verify", "verify")
    b.measure("gc", "gc", "--older-than", "0s")


@shape("Bytes of a batch's line, which an agent repeats", 1_000_000)
def line(b, n):
    b.folder.write("jobs.jsonl", json.dumps(prose(n)))
    row = json.loads(b.measure("run", "run", b.folder.agent(), "--each", "jobs.jsonl"))
    assert row["output"] == f"You said: {prose(n)}"
    b.read(row["id"])


def print_row(title, size, small, large):
    def growth(name):
        return large[name][0] / small[name][0]

    def times(name):
        return f"{small[name][0] * 1000:,.0f} → {large[name][0] * 1000:,.0f}"

    worst = max(set(small) - {"run"}, key=growth)
    memory = f"{small['run'][1]:,.0f} → {large['run'][1]:,.0f}"
    print(f"\n| {title} | {size:,} | {times('run')} | {memory} | `{worst}`: {times(worst)} |")


@pytest.mark.skipif(SANITIZED, reason="it would measure the sanitizers")
@pytest.mark.parametrize("name", [name for name, (_, size, _) in SHAPES.items() if size])
def test_ten_times_the_size_costs_about_ten_times_as_much(tmp_path, name):
    title, size, work = SHAPES[name]
    benches = Bench(tmp_path / "small"), Bench(tmp_path / "large")
    try:
        work(benches[0], size)
        work(benches[1], size * 10)
    finally:
        for bench in benches:
            bench.folder.end_processes()
    small, large = (bench.costs for bench in benches)
    print_row(title, size, small, large)
    for key, (seconds, megabytes) in small.items():
        assert large[key][0] <= MOST_GROWTH * max(seconds, NOISE_S), key
        assert large[key][1] <= MOST_GROWTH * megabytes, key
