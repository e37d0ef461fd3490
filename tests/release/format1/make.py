"""How fixture.tar.xz was made, by Pawl 1.0.0. That file is never made again: a later format gets its own.

    PAWL_BUILD=build python3 tests/release/format1/make.py FILE

It needs PostgreSQL, Node and Debian's libfaketime and lmdb-utils. Pawl's clock is set back to 2020, so
that what waits for an hour is overdue wherever the test runs. The archive holds:

    store/            the folder, as `kill -9` left it, with layers
    store.sql         the same runs in PostgreSQL, as pg_dump gives them
    seen.json         what the commands showed of them
    ledger            the steps and tools that had run, with their idempotency keys
    family.export     an unmasked export
    turn.audit        a signed audit, and audit.key.pub
    jobs.jsonl        the batch that was killed
    plugin.json       a skill, with handler.js
"""

import glob
import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path[:0] = [str(Path(__file__).parents[2] / name) for name in ("e2e", "postgres", "servers", "release")]

import cluster  # noqa: E402
from harness import BUILD, NEEDS_SOMEONE, NOTE_TOOL, ROOT, Folder, Program, script, wait_until  # noqa: E402
from loopback import Loopback  # noqa: E402
from test_format1 import LONG, PROGRAM, offer_mcp_server  # noqa: E402

JUNE_2020_S = 1_590_969_600
HOUR_MS = 3_600_000
HERE = "/proc/self/cwd"  # a stored path that is right wherever the test runs
BY = ("--by", "operator")
ODD_VALUES = '[null, true, -1, 9223372036854775807, 0.1, 1.00000000000000000001, "é\\u0000", {"a": [{}]}]'
SKILL = """module.exports.runtime = {
  handler: async function () {
    const { approved } = await this.requestToolApproval({ payload: { drafts: 2 }, description: 'Clear?' });
    return approved ? 'cleared' : 'kept';
  },
};
"""


def noting(name: str, /, **keys: Any) -> dict[str, Any]:
    return {"command": ["sh", "-c", NOTE_TOOL, "sh", name], "directory": HERE} | keys


def calling(user: str, *tools: str, **arguments: Any) -> dict[str, Any]:
    return {"user": user, "say": "One moment.", "call": [{"name": t, "arguments": arguments} for t in tools]}


ANY = {"parameters": {"type": "object"}}
PRICE = {"price": {"input": 1, "output": 2}}
ELSEWHERE = {"base_url": "http://127.0.0.1:9/v1", "name": "unused"} | PRICE
MODEL = (
    script(
        calling("^Research", "read", "fetch", "find", "look", at="research"),
        calling("^Restart", "restart", service="web"),
        calling("^Post", "post", text="news"),
        calling("^Erase", "erase"),
        calling("^Clear", "drafts"),
        calling("^Dig", "dig"),
        calling("^Pay", "pay"),
        {"user": "^Think", "attempt": 1, "say": "Too late.", "delay": "1h"},
        {"user": "^Leak", "say": "It is Project Heron."},
        {"user": "^Thanks", "say": "Research done."},
        {"result": "(?s).*", "say": "Result: {{result}}"},
        {"say": "Heard: {{user}}"},
    )
    | PRICE
    | {"fallback": {"provider": "openai", "fallback": {"provider": "anthropic"} | ELSEWHERE} | ELSEWHERE}
)
GUARD = {"instructions": "Anything.", "model": script({"say": {"allow": True, "reason": "fine"}}) | PRICE}
AGENT = {
    "name": "desk",
    "system": "You run the front desk.",
    "model": MODEL,
    "tools": [
        noting("read", name="read", effect="read") | ANY,
        noting("restart", name="restart", effect="destructive") | ANY,
        noting("dig", name="dig", idempotent=True),
        noting("pay", name="pay"),
        {"name": "fetch", "http": {"url_env": "HOOK"}, "effect": "read"} | ANY,
        {"name": "post", "http": {"url_env": "HOOK", "method": "POST"}, "effect": "destructive"} | ANY,
    ],
    "skills": [{"directory": HERE}],
    "handlers": [{"name": "hours", "match": "^Open", "tool": "restart", "reply": "Opened: {{result}}"}],
    "openers": [{"name": "welcome", "reply": "Welcome."}],
    "protect": {"terms": ["Project Heron"]},
    "checks": [{"name": "no_drop", "hook": "pre_tool", "match": "drop", "reason": "Tables stay."}],
    "policy": [{"request": "restart", "match": {"service": "staging-*"}, "action": "approve"}],
}
WITH_MCP = AGENT | {"mcp": {"files": {"command": ["sh", "mcp-server"], "directory": HERE}}}
GUARDED = {
    "name": "typed",
    "model": script(
        {"user": "fit the schema", "attempt": 1, "say": "Too late.", "delay": "1h"},
        {"user": "fit the schema", "say": {"n": 2}},
        {"say": "No JSON."},
    )
    | PRICE,
    "output_schema": {"type": "object", "required": ["n"]},
    "input_screen": {"refuse": ["secret"], "local_only": ["personal"]},
    "input_guard": GUARD,
    "output_guard": GUARD,
    "budget": {"cost": 1, "tokens": 100_000, "time": "1h"},
}


def plan(run: str, *actions: dict[str, Any]) -> tuple[str, ...]:
    return "run", "plan", "--id", run, "--input", json.dumps(actions)


def turn(run: str, message: str, agent: str = "desk.yaml") -> tuple[str, ...]:
    return "run", agent, message, "--id", run


def stop_when_waiting(app: Program, run: str, *arguments: str) -> None:
    process = app.start(*arguments)
    wait_until(lambda: run in [found["id"] for found in app.json("ls", "--status", "waiting")])
    process.terminate()
    process.wait()


def kill_in_model(app: Program, run: str, models: int, *arguments: str) -> None:
    """Kills it once so many calls of a model have begun."""
    process = app.start(*arguments)
    wait_until(lambda: app("export", run, code=None).stdout.count('"kind":"model"') == models, pause=0.1)
    time.sleep(0.5)
    process.kill()
    process.wait()


def request_of(app: Program, run: str) -> str:
    return app.json("approvals", run)[0]["id"]


def make_ended_runs(app: Program, folder: Folder) -> None:
    app(*plan("signal", {"receive": "late"}, {"receive": "early"}), code=NEEDS_SOMEONE)
    model = ("--model", json.dumps(script({"say": "Heard: {{user}}"})))
    actions = [
        {"echo": "ODD"},
        {"bytes": None},
        {"echo": LONG},
        {"note-once": "completed"},
        {"send": "signal"},
        {"checkpoint": "first-try"},
        {"race": [[{"receive": "never"}], [{"echo": "won"}]]},
        {"child": [{"llm": "a child's question"}]},
        {"thread": [{"llm": "aside"}]},
        {"schedule": [{"unschedule": None}, {"note": "scheduled"}]},
    ]
    *start, text = plan("completed", *actions)
    app(*start, text.replace('"ODD"', ODD_VALUES), *model)
    app("export", "completed", "--unmasked", "family.export")
    app("resume", "signal", code=NEEDS_SOMEONE)
    for run in ("failed", "retried"):
        folder.write(f"break-{run}")
        app(*plan(run, {"note-undoable": f"before-{run}"}, {"note": run}, {"ask": run}), code=1)
        (folder / f"break-{run}").unlink()
    app("retry", "retried", code=NEEDS_SOMEONE)
    app(*plan("cancelled", {"echo": "first"}, {"ask": "cancelled"}), code=NEEDS_SOMEONE)
    app("cancel", "cancelled", "--reason", "not wanted", *BY)
    app("rerun", "cancelled", "--from", "1", "--result", '"given"', "--id", "rerun", code=NEEDS_SOMEONE)


def make_waiting_runs(app: Program, folder: Folder) -> None:
    hook = {"url_env": "HOOK", "signing_secret_env": "HOOK_SECRET", "events": ["request", "completed"]}
    for arguments in (
        (
            *plan("approval", {"facts": None}, {"echo": LONG}, {"ask": "asked"}),
            "--notify",
            json.dumps([hook]),
        ),
        plan("decided", {"ask": "asked"}),
        plan("expiring", {"ask briefly": "asked"}),
        plan("budget", {"budget": [{"draft": "so far"}, {"spend": 150}, {"note": "funded"}]}),
        plan("parent", {"approver": None}, {"budget": [{"child": [{"note": "child"}, {"ask": "child's"}]}]}),
        plan("fork", {"fork": [[{"note": "left"}], [{"ask": "middle"}], [{"receive": "right"}]]}),
        plan("cancelling", {"note-undoable": "before-cancel"}, {"ask": "asked"}),
        plan("loop", {"loop": 0}),
        plan("diverged", {"edited": "before-edit"}, {"receive": "go"}),
        (*plan("queue-1", {"ask": "holder"}), "--queue", "{name: one, limit: 1}"),
        (*plan("queue-2", {"note": "next-in-line"}), "--queue", "{name: one, limit: 1}"),
    ):
        app(*arguments, code=NEEDS_SOMEONE)
    app("approve", request_of(app, "decided"), "--value", '"edited"', "--reason", "fine", *BY)
    Program(BUILD / "pawl", folder, app.prefix)("cancel", "cancelling", "--reason", "unread", *BY, code=None)
    app("signal", "diverged", "go", '"went"')
    folder.write("edited-program")
    app("resume", "diverged", code=NEEDS_SOMEONE)
    stop_when_waiting(app, "sleep", *plan("sleep", {"sleep": HOUR_MS}, {"note": "woken"}))
    ages = plan("long-sleep", {"note-undoable": "before-sleep"}, {"sleep": 1000 * 366 * 24 * HOUR_MS})
    stop_when_waiting(app, "long-sleep", *ages)
    folder.write("break-second-attempt")
    stop_when_waiting(app, "backing-off", *plan("backing-off", {"note-patient": "second-attempt"}))
    app(*plan("queued", {"note": "queued"}), "--detach")


def make_turns(app: Program, folder: Folder) -> None:
    for name, agent in {"desk.yaml": AGENT, "mcp.yaml": WITH_MCP, "typed.yaml": GUARDED}.items():
        folder.write(name, agent)
    folder.write("plugin.json", {"active": True, "hubId": "drafts"})
    folder.write("handler.js", SKILL)
    offer_mcp_server(folder)
    session = ("--session", "talk")
    app("run", "desk.yaml", "--opener", "welcome", "--id", "talk-1", *session)
    app(*turn("talk-2", "Leak it."), *session)
    app(*turn("turn-tools", "Research it.", "mcp.yaml"))
    for arguments in (
        (*turn("talk-3", "Restart it."), *session),
        (*turn("talk-4", "And then?"), *session),
        turn("turn-http", "Post it."),
        turn("turn-mcp", "Erase it.", "mcp.yaml"),
        turn("turn-skill", "Clear them."),
        turn("turn-handler", "Open up."),
        turn("turn-c-handler", "Hello."),
    ):
        app(*arguments, code=NEEDS_SOMEONE)
    app("audit-keygen", "audit.key")
    folder.write("turn.audit", app("audit-export", "talk-2", "--key", "audit.key").stdout)
    app.kill_in("dig", *turn("turn-killed-in-tool", "Dig."))
    app.kill_in("pay", *turn("turn-in-doubt", "Pay."))
    app("resume", "turn-in-doubt", code=NEEDS_SOMEONE)
    kill_in_model(app, "turn-killed-in-model", 1, *turn("turn-killed-in-model", "Think."))
    kill_in_model(app, "turn-guarded", 3, *turn("turn-guarded", "Count.", "typed.yaml"))


def make_crashed_runs(app: Program, folder: Folder) -> None:
    app.kill_in("doubtful", *plan("in-doubt", {"note-once": "doubtful"}))
    app("resume", "in-doubt", code=NEEDS_SOMEONE)
    app.kill_in("cut-short", *plan("killed", {"note": "before-kill"}, {"note": "cut-short"}))
    app.kill_in("cut-once", *plan("killed-once", {"note-once": "cut-once"}))
    folder.write("break-breaks")
    undoing = plan("killed-in-undo", {"note-undoable": "undone"}, {"note": "breaks"})
    app.kill_in("undo-undone", *undoing)
    told = json.dumps([noting("notified", events=["completed"])])
    app.kill_in("notified", *plan("notifying"), "--notify", told)
    folder.hold("crashing")
    for crashes in range(1, 4):
        process = app.start(*plan("quarantined", {"note": "crashing"}))
        wait_until(lambda crashes=crashes: folder.ledger().count("crashing") == crashes)
        process.kill()
        process.wait()
    app("resume", "quarantined", code=NEEDS_SOMEONE)


def leave_layers(app: Program, folder: Folder) -> None:
    app("compact")
    folder.write("jobs.jsonl", "".join(f'[{{"echo": {n}}}, {{"note": "job"}}]\n' for n in range(10)))
    folder.hold("job")
    process = app.start("run", "plan", "--each", "jobs.jsonl")
    wait_until(lambda: folder.ledger().count("job") == 10)
    process.kill()
    process.wait()
    main_table = subprocess.check_output(["mdb_dump", folder / ".pawl"], text=True)
    assert "\n 1f\n" in main_table, "no layers were left"


def look_at(app: Program) -> dict[str, Any]:
    """By the command that shows it. The wording of notes is not stored, and may change."""
    runs = [run["id"] for run in app.json("ls", "--limit", "1000")]
    commands = ["ls --limit 1000", "approvals", "schedules", "sessions talk"]
    commands += [
        f"show {run} --full" for run in runs if run in ("completed", "failed", "retried", "approval")
    ]
    commands += ["show turn-tools"]
    commands += [f"audit {run}" for run in ("turn-tools", "turn-guarded", "parent")]
    seen = {command: app.json(*command.split()) for command in commands}
    for shown in seen.values():
        for call in shown.get("calls", []) if isinstance(shown, dict) else []:
            call["notes"] = [{"kind": note["kind"], "time": note["time"]} for note in call["notes"]]
    return seen


def dump_for_postgres(folder: Folder) -> str:
    with cluster.Cluster() as server:
        Program(PROGRAM, folder)("migrate", server.url())
        assert server.sql("SELECT count(*) FROM pawl.owners") == "0"  # they have the host's name
        dump = server.run("pg_dump", *server.admin(), "--no-owner", "--schema=pawl", "pawl")
    return re.sub(r"(?m)^(--|\\(un)?restrict ).*\n", "", dump + "\n")


def make(folder: Folder, hook: str) -> dict[str, bytes]:
    (faketime,) = glob.glob("/usr/lib/*/faketime/libfaketime.so.1")
    past = [f"LD_PRELOAD={faketime}", f"FAKETIME={JUNE_2020_S - int(time.time())}", "DONT_FAKE_MONOTONIC=1"]
    app = Program(PROGRAM, folder, prefix=("env", *past, "NO_FAKE_STAT=1", f"HOOK={hook}", "HOOK_SECRET=s"))
    for part in (make_ended_runs, make_waiting_runs, make_turns, make_crashed_runs, leave_layers):
        part(app, folder)
    files = {f"store/{name}": (folder / ".pawl" / name).read_bytes() for name in ("pawl-store", "data.mdb")}
    files["seen.json"] = json.dumps(look_at(Program(PROGRAM, folder))).encode()
    files["store.sql"] = dump_for_postgres(folder).encode()
    kept = (
        "ledger",
        "family.export",
        "turn.audit",
        "audit.key.pub",
        "jobs.jsonl",
        "plugin.json",
        "handler.js",
    )
    return files | {name: (folder / name).read_bytes() for name in kept}


def main(target: Path) -> None:
    folder = Folder(Path(tempfile.mkdtemp()))
    try:
        with Loopback("ok") as hook:
            files = make(folder, hook.url)
    finally:
        folder.end_processes()
        shutil.rmtree(folder.path)
    for private in (folder.path.name, ROOT, BUILD, Path.home()):
        word = str(private).encode()
        holders = [name for name, data in files.items() if word in data or word.hex().encode() in data]
        assert not holders, f"{private} is in {holders}"
    with tarfile.open(target, "x:xz", preset=9) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o600
            archive.addfile(entry, io.BytesIO(content))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
