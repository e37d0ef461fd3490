"""A reader of the manual, whose folder holds what the pages take for granted."""

import json
import re
import shutil

from harness import BAD_INPUT, COMPLETED, FAILED, NEEDS_SOMEONE, ROOT, script
from shell import Shell

PLACEHOLDERS = {"RUN": "ls", "REQUEST": "approvals"}


class Reader(Shell):
    def __init__(self, folder):
        super().__init__(folder, HOME=str(folder.path))
        shutil.copytree(ROOT / "examples", folder / "examples")
        for skills in ROOT.glob("examples/*/skills"):
            shutil.copytree(skills, folder / "skills", dirs_exist_ok=True)
        self.use_model({"say": "Done."})

    def use_model(self, *rules):
        """model.yaml also answers in place of any model that needs a server."""
        self.folder.write("model.yaml", script(*rules) | {"price": {"input": 1, "output": 1}})

    def save(self, name, text):
        """Also makes each ./NAME.sh that the text mentions, as a program that prints its input."""
        for program in re.findall(r"\./([\w-]+\.sh)", text):
            (self.folder / self.folder.write(program, "#!/bin/sh\ncat\n")).chmod(0o755)
        return self.folder.write(name, text)

    def offline(self, found):
        model = json.loads(self.type(f"pawl check --json {found[1]}"))["model"]
        return found[0] if model["provider"] in ("script", "custom") else f"{found[0]} --model model.yaml"

    def follow(self, command, shown=()):
        """Types a command of a page, with the newest run for RUN and the oldest request for REQUEST. It may
        stop for a person, and may fail only if the page shows what it prints."""
        for word, lister in PLACEHOLDERS.items():
            if re.search(rf"\b{word}\b", command):
                first, *_ = json.loads(self.type(f"pawl {lister} --json"))
                command = re.sub(rf"\b{word}\b", first["id"], command)
        command = re.sub(r"\bpawl (?:run|chat) (\S+\.yaml)", self.offline, command)
        return self.type(command, shown, (COMPLETED, NEEDS_SOMEONE, *((FAILED, BAD_INPUT) if shown else ())))
