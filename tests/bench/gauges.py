"""What processes use, as Linux tells it from outside them."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from systems import Failed, end

FLUSHES = ["fsync", "fdatasync", "msync", "sync_file_range", "syncfs", "sync"]
WRITES = ["write", "writev", "pwrite64", "pwritev", "pwritev2"]


def total(pids: Iterable[int], gauge: Callable[[int], float]) -> float:
    amount = 0
    for pid in pids:
        with suppress(FileNotFoundError, ProcessLookupError):  # a server's helpers come and go
            amount += gauge(pid)
    return amount


def field(pid: int, file: str, name: str, base: int = 10) -> int:
    return int(re.search(rf"^{name}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)[1], base)


def cpu_ms(pid: int) -> float:
    """In all threads and in the kernel. The number is that of clock_getcpuclockid."""
    try:
        return time.clock_gettime(~pid << 3 | 2) * 1000
    except OSError as error:
        raise ProcessLookupError from error


def heap_mb(pid: int) -> float:
    """Anonymous memory: heaps and stacks, but no page that caches a file."""
    return field(pid, "smaps_rollup", "Pss_Anon") * 1024 / 1e6


def written_bytes(pid: int) -> float:
    return field(pid, "io", "write_bytes")


def is_traced(pid: int) -> bool:
    threads = Path(f"/proc/{pid}/task").iterdir()
    return all(field(pid, f"task/{thread.name}/status", "TracerPid") for thread in threads)


def is_synchronous(thread: int, descriptor: int) -> bool:
    return bool(total([thread], lambda t: field(t, f"fdinfo/{descriptor}", "flags", 8) & os.O_DSYNC))


def count_flushes(pids: list[int], log: Path, action: Callable[[], object]) -> int:
    """The calls that wait for the disk: flushes, and writes to files that are open with O_DSYNC or O_SYNC."""
    command = ["strace", "-fq", "-s0", "-o", log, "-e", f"trace={','.join(FLUSHES + WRITES)}"]
    strace = subprocess.Popen(command + [f"-p{pid}" for pid in pids], stderr=subprocess.PIPE)
    try:
        while total(pids, lambda pid: not is_traced(pid)):
            if strace.poll() is not None:
                raise Failed(f"strace cannot attach: {strace.stderr.read().decode()}")
            time.sleep(0.01)
        action()
    finally:
        end(strace, signal.SIGINT)
        strace.stderr.close()
    calls = re.findall(r"^(\d+) +(\w+)\((\d*)(.*)", log.read_text(), re.M)
    return sum(
        name in FLUSHES or bool(re.search("RWF_D?SYNC", rest)) or is_synchronous(int(thread), int(descriptor))
        for thread, name, descriptor, rest in calls
    )
