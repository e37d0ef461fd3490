"""The client that the conformance suite drives: an agent whose model calls every tool that it is offered."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "servers"))

from replies import Reply
from strict import StrictServer

SAMPLES = {"string": "text", "number": 2, "integer": 3, "boolean": True}


def call_tools(request):
    offered = {
        each["function"]["name"]: each["function"]["parameters"] for each in request.body.get("tools", [])
    }
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    if "toolCalls" in context:
        # Pawl holds arguments to the tool's schema, so a null where a boolean belongs would never be sent.
        calls = [
            (c["name"], {k: v for k, v in c["arguments"].items() if v is not None})
            for c in context["toolCalls"]
        ]
    elif "json_schema_echo" in offered:
        calls = [("json_schema_echo", {"schema": offered["json_schema_2020_12_tool"]})]
    else:
        calls = [
            (
                name,
                {
                    key: SAMPLES.get(schema["properties"][key].get("type"))
                    for key in schema.get("required", [])
                },
            )
            for name, schema in offered.items()
        ]
    return Reply("Calling.", calls=calls)


def main(url):
    with StrictServer(call_tools, Reply("Done.")) as model, tempfile.TemporaryDirectory() as folder:
        agent = {
            "model": {"provider": "openai", "name": "m", "base_url": model.url},
            "mcp": {"s": {"url": url, "effect": "write", "elicitation": "defaults"}},
        }
        Path(folder, "agent.yaml").write_text(json.dumps(agent))
        command = [Path(os.environ["PAWL_BUILD"], "pawl"), "run", "agent.yaml", "--store", "store"]
        return subprocess.run(command, cwd=folder, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
