"""Follows the console blocks of an example's README as its reader would, in a copy of its folder."""

import re
import shutil
import socket

from harness import ROOT
from shell import Shell, transcript


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Readme(Shell):
    def __init__(self, folder, example):
        shutil.copytree(ROOT / "examples" / example, folder.path, dirs_exist_ok=True)
        self.port = free_port()
        text = (folder / "README.md").read_text().replace(":7295", f":{self.port}")
        self.left = transcript("".join(re.findall(r"^```console\n(.*?)^```", text, re.DOTALL | re.MULTILINE)))
        super().__init__(folder)

    def __exit__(self, failure, *_):
        super().__exit__()
        assert failure or not self.left, "the test left commands out"

    def follow(self, until=None):
        """Stops before the next command that has the text `until`, or else at the end."""
        while self.left and not (until and until in self.left[0][0]):
            self.type(*self.left.pop(0))
        assert self.left or not until, f"no command has {until!r}"
