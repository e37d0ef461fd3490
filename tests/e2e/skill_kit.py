"""Writes skills, and agents that call them once and repeat the result."""

import json
from pathlib import Path

from harness import script

# `note` adds to the ledger, as harness.NOTE_TOOL does, and `held` waits while the test holds that name.
PRELUDE = """
const fs = require('fs');
const beside = (name) => require('path').join(__dirname, '..', name);
const note = (name) => fs.appendFileSync(beside('ledger'), `${name} ${process.env.PAWL_IDEMPOTENCY_KEY}\\n`);
const held = async (name) => {
  while (fs.existsSync(beside(`hold-${name}`))) await new Promise((done) => setTimeout(done, 10));
};
fs.writeFileSync(beside('pid'), String(process.pid));
"""


def write_skill(folder, body="return 'ok';", manifest=None, source=None, name="demo"):
    """The manifest has neither `imported` nor `schema`, as many published ones have not."""
    folder.write(f"{name}/plugin.json", {"active": True, "hubId": name} | (manifest or {}))
    whole = f"{PRELUDE}module.exports.runtime = {{ handler: async function (args) {{\n{body}\n}} }};\n"
    folder.write(f"{name}/handler.js", whole if source is None else source)


def write_agent(folder, /, arguments=None, agent=None, **entry):
    call = {"name": "demo", "arguments": arguments or {}}
    model = script({"user": ".", "call": call}, {"say": "{{result}}"})
    skills = [{"directory": "./demo"} | entry if entry else "./demo"]
    return folder.write(
        "agent.yaml", {"name": "Front Desk", "model": model, "skills": skills} | (agent or {})
    )


def skill(folder, /, body="return 'ok';", manifest=None, source=None, **keys):
    """Writes both, and returns the arguments that start the run "r"."""
    write_skill(folder, body, manifest, source)
    return "run", write_agent(folder, **keys), "Go.", "--id", "r"


def answer(pawl, *arguments, **how):
    return pawl.json(*arguments, **how)["output"]


def value(pawl, *arguments, **how):
    return json.loads(answer(pawl, *arguments, **how))


def skill_pid(folder):
    return int((folder / "pid").read_text())


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True
