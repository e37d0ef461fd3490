"""A shell as a reader has it: Pawl is installed, and the folder holds what the pages take for granted."""

import json
import os
import re
import shutil
import subprocess

from building import CC, CXX, LIB
from harness import NEEDS_SOMEONE, PATIENCE, ROOT, script

STRICT = "-Wextra -Wshadow -Wno-unused-parameter -Wno-missing-field-initializers"
# Each command has a shell of its own, which passes its variables and its folder on to the next.
PRELUDE = f"""
cc() {{ command {CC} -std=c11 {STRICT} "$@"; }}
c++() {{ command {CXX} -std=c++17 {STRICT} "$@"; }}
set -e -o pipefail
source ~/.state
trap '{{ export -p; echo "cd ${{PWD@Q}}"; }} >~/.state' EXIT
"""
PLACEHOLDERS = {"RUN": "ls", "REQUEST": "approvals"}


class Reader:
    def __init__(self, prefix, home):
        self.folder = home / "work"
        # It answers in place of any model that needs a server.
        self.model = script({"say": "Done."}) | {"price": {"input": 1, "output": 1}}
        self.environment = {
            "HOME": str(home),
            "PATH": f"{prefix}/bin:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": f"{prefix}/{LIB}/pkgconfig",
        } | {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
        (home / ".state").touch()
        shutil.copytree(ROOT / "examples", self.folder / "examples")
        for skills in ROOT.glob("examples/*/skills"):
            shutil.copytree(skills, self.folder / "skills", dirs_exist_ok=True)
        self.write("model.yaml", json.dumps(self.model))

    def write(self, name, text):
        """Also makes each ./NAME.sh that the text mentions, as a program that prints its input."""
        (self.folder / name).write_text(text)
        for program in re.findall(r"\./([\w-]+\.sh)", text):
            (self.folder / program).write_text("#!/bin/sh\ncat\n")
            (self.folder / program).chmod(0o755)
        return name

    def sh(self, command, codes=(0,)):
        """Returns all that the command printed."""
        process = subprocess.run(
            ["bash", "-c", PRELUDE + command],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE,
        )
        assert process.returncode in codes, f"{command}\n{process.stdout}"
        return process.stdout

    def offline(self, found):
        model = json.loads(self.sh(f"pawl check --json {found[1]}"))["model"]
        if model["provider"] in ("script", "custom"):
            return found[0]
        return f"{found[0]} --model {self.write('stand-in.json', json.dumps(self.model))}"

    def type(self, command, shown=None):
        """Runs a command of a page, with the newest run for RUN and the oldest request for REQUEST. It
        must print what is `shown`, where `...` is any text, or else succeed or stop for a person."""
        for word, lister in PLACEHOLDERS.items():
            if re.search(rf"\b{word}\b", command):
                command = re.sub(
                    rf"\b{word}\b", json.loads(self.sh(f"pawl {lister} --json"))[0]["id"], command
                )
        command = re.sub(r"\bpawl (?:run|chat) (\S+\.yaml)", self.offline, command)
        printed = self.sh(command, range(5) if shown else (0, NEEDS_SOMEONE))
        if shown is not None:
            pattern = ".*".join(re.escape(part) for part in " ".join(shown.split()).split("..."))
            assert re.fullmatch(pattern, " ".join(printed.split())), f"{command}\n{printed}"
        return printed

    def follow(self, blocks):
        """Saves the blocks that name a file, and types the commands. Returns what each command printed."""
        printed = []
        for block in blocks:
            if block.file:
                self.write(block.file, block.text)
            elif block.kind in ("sh", "console"):
                printed += [self.type(*command) for command in block.commands]
        return printed
