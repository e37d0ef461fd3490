"""One bash in a folder, which finds this build through PATH and pkg-config, for typing what docs show."""

import contextlib
import os
import re
import signal
import subprocess

from compiler import CC, CXX
from harness import BUILD, ROOT, wait_until

STRICT = "-Wextra -Wshadow -Wno-unused-parameter -Wno-missing-field-initializers"


def transcript(text):
    """Each `$ ` command of a console block, with the lines that stand under it."""
    steps = [step.splitlines() for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]]
    return [(command, shown) for command, *shown in steps]


class Shell:
    def __init__(self, folder, **variables):
        self.folder, self.count = folder, 0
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
            }
            | variables,
            stdin=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
        )
        self.type(f'cc() {{ command {CC} -std=c11 {STRICT} "$@"; }}')
        self.type(f'c++() {{ command {CXX} -std=c++17 {STRICT} "$@"; }}')

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.bash, contextlib.suppress(ProcessLookupError):
            os.killpg(self.bash.pid, signal.SIGKILL)

    def type(self, command, shown=(), codes=(0,)):
        """Returns what the command printed, on both of its outputs. That must have the lines of `shown`, in
        order and among any others. In those, `...` stands for any text."""
        self.count += 1
        output, status = (self.folder / f".shell/{self.count}.{kind}" for kind in ("output", "status"))
        self.bash.stdin.write(f"{{ {command}\n}} </dev/null >'{output}' 2>&1; echo $? >'{status}'\n")
        self.bash.stdin.flush()
        code = wait_until(lambda: status.exists() and status.read_text())
        printed = output.read_text()
        assert int(code) in codes, f"{command}\n{printed}"
        lines = iter(printed.splitlines())
        for line in shown:
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert any(re.fullmatch(pattern, got) for got in lines), f"{command}: no {line!r} in\n{printed}"
        return printed
