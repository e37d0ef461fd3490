"""A night's batch with default settings: 2,000 files, three kills, and a model server that goes away."""

import json
import time
from collections import Counter

from harness import finish, wait_until
from loopback import Loopback
from replies import Reply, chat_events

FILES, AT_ONCE = 2000, 8
SLOW = "notes/300.txt"  # its summary is in flight at every kill, which makes its run a suspect
EACH = ("run", "agent.yaml", "--each", "files.jsonl")
READ = {
    "name": "read",
    "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
    "command": [
        "sh",
        "-c",
        """IFS='"' read -r _ _ _ path _; echo $path >>reads; read -r text <$path; echo $text""",
    ],
    "effect": "read",
}


class Model:
    """Asks for the file, and then sums it up. A call is a path and a round, and `log` has each that came."""

    def __init__(self):
        self.log, self.held = [], []
        self.gate = None  # calls after so many are held, and never answered
        self.slow = True

    def __call__(self, exchange):
        if exchange.server.closing:  # a connection that was idle when the server stopped
            return exchange.hang_up()
        body = json.loads(exchange.seen.body)
        (path,) = (message["content"] for message in body["messages"] if message["role"] == "user")
        last = body["messages"][-1]
        call = path, 2 if last["role"] == "tool" else 1
        self.log.append(call)
        if (self.slow and call == (SLOW, 2)) or (self.gate and len(self.log) > self.gate):
            self.held.append(call)
            return exchange.stall()
        reply = Reply(summary(last["content"])) if call[1] == 2 else Reply(calls=[("read", {"path": path})])
        return exchange.reply(
            "".join(chat_events(reply, ["1"], body)), 200, {"Content-Type": "text/event-stream"}
        )

    def hold_all_after(self, calls):
        """Returns the calls that are in flight, once every run that is at work has one."""
        self.gate = calls
        await_progress(self, lambda: len(self.held) == AT_ONCE)
        held, self.held = self.held, []
        return held


def await_progress(model, condition):
    while not condition():
        calls = len(model.log)
        wait_until(lambda calls=calls: condition() or len(model.log) > calls + 100)


def summary(text):
    return f"About {text.split()[-1]}."


def kill(process):
    process.kill()
    process.wait()


def most_failures(pawl):
    time.sleep(0.5)  # each look starts two processes
    waiting = pawl.json("ls", "--status", "waiting")
    notes = [call["notes"] for run in waiting[:1] for call in pawl.json("show", run["id"], "--full")["calls"]]
    return max((sum("failed" in note["text"] for note in each) for each in notes), default=0)


def test_a_batch_outlives_kills_and_its_server_and_repeats_only_the_calls_in_flight(pawl, folder):
    texts = {f"notes/{n}.txt": f"The minutes of a meeting on topic-{n * 7919}\n" for n in range(FILES)}
    for path, text in texts.items():
        folder.write(path, text)
    folder.write("files.jsonl", "".join(json.dumps(path) + "\n" for path in texts))
    model, lost = Model(), []

    with Loopback(model) as server:
        settings = {"provider": "openai", "name": "m", "base_url": server.url}
        folder.write("agent.yaml", {"system": "Sum up the file.", "model": settings, "tools": [READ]})
        for calls in (1000, 1500):
            batch = pawl.start(*EACH, "--quiet")
            lost += model.hold_all_after(calls)
            kill(batch)
        # The third kill comes at no chosen moment. Only the last call of an unfinished run can be in flight.
        model.gate = None
        batch = pawl.start(*EACH, "--quiet")
        await_progress(model, lambda: len(model.log) > 2500 and model.held)
        kill(batch)
        lost.append(model.held.pop())
        unfinished = {run["id"] for run in pawl.json("ls", "--limit", "9999") if run["status"] != "completed"}
        assert len(unfinished) <= AT_ONCE
        last_calls = {call[0]: call for call in model.log}

        model.slow = False
        with (folder / "results.jsonl").open("w") as results:
            batch = pawl.start(*EACH, "--quiet", stdout=results)
        lost += model.hold_all_after(3300)
    model.gate = None
    wait_until(lambda: most_failures(pawl) >= 5)  # at which a run by itself gives up
    with Loopback(model, port=server.server_port):
        await_progress(model, lambda: batch.poll() is not None)
    assert "2000 runs: 2000 completed" in finish(batch).stderr.replace(",", "")

    rows = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
    assert [(row["line"], row["output"]) for row in rows] == list(enumerate(map(summary, texts.values()), 1))
    doubtful = {path for path, row in zip(texts, rows, strict=True) if row["id"] in unfinished} - {SLOW}
    needed = Counter([(path, round_) for path in texts for round_ in (1, 2)] + lost)
    assert lost.count((SLOW, 2)) == 3
    assert not needed - Counter(model.log)
    assert not Counter(model.log) - needed - Counter(last_calls.get(path) for path in doubtful)
    reads = Counter((folder / "reads").read_text().split())
    assert Counter(list(texts)) <= reads <= Counter([*texts, *doubtful])
    assert pawl.json("verify")["runs"] == FILES
