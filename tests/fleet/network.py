"""Network namespaces of a test's own. They have no names and no way out, and end with the test's process."""

import contextlib
import shutil
import subprocess

HUB = "10.77.0.1"


def why_not():
    """Why there can be no such network here, or None."""
    if not all(shutil.which(program) for program in ("ip", "unshare", "nsenter")):
        return "iproute2 or util-linux is not installed"
    command = ["unshare", "--net", "ip", "link", "add", "type", "veth"]
    tried = subprocess.run(command, capture_output=True, text=True)
    return f"network namespaces are not allowed here: {tried.stderr.strip()}" if tried.returncode else None


class Namespace:
    def __init__(self):
        command = ["unshare", "--net", "sh", "-c", "echo ready; exec cat"]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline() == b"ready\n"
        self.prefix = ["nsenter", f"--net=/proc/{self.holder.pid}/ns/net"]
        self.ip("link set lo up")

    def ip(self, *commands):
        subprocess.run([*self.prefix, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Network(contextlib.ExitStack):
    """A hub with the address HUB, and machines that each have a link to it."""

    def __init__(self):
        super().__init__()
        self.hub, self.count = self.namespace(), 0
        self.hub.ip(f"address add {HUB}/32 dev lo")

    def namespace(self):
        made = Namespace()
        self.enter_context(made.holder)
        return made

    def add_machine(self):
        self.count += 1
        machine, link, subnet = self.namespace(), f"to{self.count}", f"10.77.{self.count}"
        machine.address = f"{subnet}.2"
        self.hub.ip(
            f"link add {link} type veth peer name up0 netns {machine.holder.pid}",
            f"address add {subnet}.1/24 dev {link}",
            f"link set {link} up",
        )
        machine.ip(
            f"address add {machine.address}/24 dev up0", "link set up0 up", f"route add {HUB} via {subnet}.1"
        )
        return machine

    def cut(self, machine):
        """Nothing reaches it, and nothing tells it so."""
        self.hub.ip(f"route add blackhole {machine.address}/32")

    def mend(self, machine):
        self.hub.ip(f"route del blackhole {machine.address}/32")
