"""Follows an example's README as its reader would, in a copy of its folder.

The `$ ` lines of its console blocks go to one bash. Each must succeed, and print the lines that stand under
it, in order and among any others. In those, `...` stands for any text."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess

from harness import BUILD, ROOT, wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Readme:
    def __init__(self, folder, example):
        shutil.copytree(ROOT / "examples" / example, folder.path, dirs_exist_ok=True)
        self.folder, self.port, self.count = folder, free_port(), 0
        text = (folder / "README.md").read_text().replace(":7295", f":{self.port}")
        blocks = "".join(re.findall(r"^```console\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
        self.left = [step.splitlines() for step in re.split(r"^\$ ", blocks, flags=re.MULTILINE)[1:]]
        flags = f"Cflags: -I{ROOT}/sdk/include\nLibs: -L{BUILD} -Wl,-rpath,{BUILD} -lpawl\n"
        folder.write(".shell/pawl.pc", f"Name: pawl\nDescription: This build\nVersion: 1\n{flags}")
        self.bash = subprocess.Popen(
            ["bash"],
            cwd=folder.path,
            env=os.environ
            | {
                "PATH": f"{BUILD}:{os.environ['PATH']}",
                "PKG_CONFIG_PATH": str(folder / ".shell"),
                "PAWL_STORE": folder.store or ".pawl",
                "no_proxy": "*",
            },
            stdin=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        with self.bash, contextlib.suppress(ProcessLookupError):
            os.killpg(self.bash.pid, signal.SIGKILL)
        assert failure or not self.left, "the test left commands out"

    def type(self, command):
        """Returns what the command printed, on both of its outputs."""
        self.count += 1
        output, status = (self.folder / f".shell/{self.count}.{kind}" for kind in ("output", "status"))
        self.bash.stdin.write(f"{{ {command}\n}} </dev/null >'{output}' 2>&1; echo $? >'{status}'\n")
        self.bash.stdin.flush()
        code = wait_until(lambda: status.exists() and status.read_text())
        assert int(code) == 0, f"{command}\n{output.read_text()}"
        return output.read_text()

    def follow(self, until=None):
        """Stops before the next command that has the text `until`, or else at the end."""
        while self.left and not (until and until in self.left[0][0]):
            command, *shown = self.left.pop(0)
            printed = self.type(command)
            lines = iter(printed.splitlines())
            for line in shown:
                pattern = ".*".join(map(re.escape, line.split("...")))
                assert any(re.fullmatch(pattern, got) for got in lines), (
                    f"{command}: no {line!r} in\n{printed}"
                )
        assert self.left or not until, f"no command has {until!r}"
