"""What the launcher tests share: processes with deadlines, ports, and hosts made of namespaces."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

PROBE = os.environ["PROBE"]
RANKMESH = os.environ.get("RANKMESH")
DEADLINE = 60
# The tests themselves may have been started by a launcher.
CLEAN = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME", "LD_LIBRARY_PATH")}


def skip_all(reason):
    print(f"SKIPPED: {reason}")
    sys.exit(77)


def need_programs(*names):
    for name in names:
        if not shutil.which(name):
            skip_all(f"{name} is not installed")


def need_namespaces():
    need_programs("ip", "ss", "hostname", "unshare", "nsenter")
    if subprocess.run(["unshare", "--net", "--mount", "--uts", "true"], check=False, timeout=DEADLINE).returncode != 0:
        skip_all("this user may not make network namespaces")


def wait_until(condition, what):
    limit = time.monotonic() + DEADLINE
    while not (result := condition()):
        if time.monotonic() > limit:
            raise AssertionError(f"the deadline passed while waiting for {what}")
        time.sleep(0.01)
    return result


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "X"


def is_gone(pid):
    return state_of(pid) in "XZ"


def sums(size, here=None, value=0):
    """What the probe's ranks print."""
    total = sum(range(size)) + size * value
    return sorted(f"rank {rank} of {size}: sum {total}, {here or size} here" for rank in range(size))


class Process:
    def __init__(self, command, variables, **streams):
        self.files = [tempfile.TemporaryFile(), tempfile.TemporaryFile()]
        streams = {"stdin": subprocess.DEVNULL, "stdout": self.files[0], "stderr": self.files[1], **streams}
        environment = {**CLEAN, **{name: str(value) for name, value in variables.items()}}
        self.popen = subprocess.Popen([str(word) for word in command], env=environment, **streams)

    def read(self, index):
        return os.pread(self.files[index].fileno(), 1 << 26, 0).decode(errors="replace")

    out = property(lambda self: self.read(0))
    err = property(lambda self: self.read(1))

    def wait(self):
        return self.popen.wait(DEADLINE)

    def stop(self):
        with self.popen, self.files[0], self.files[1]:
            self.popen.terminate()
            try:
                self.popen.wait(10)
            except subprocess.TimeoutExpired:
                self.popen.kill()


class Host:
    """A network namespace with a name and an /etc/hosts of its own."""

    def __init__(self, case, name, hosts=""):
        self.case = case
        self.table = case.folder() / "hosts"
        self.table.write_text("127.0.0.1 localhost\n" + hosts)
        script = f"ip link set lo up && mount --bind {self.table} /etc/hosts && hostname {name} && echo up && exec cat"
        holder = case.start(["unshare", "--net", "--mount", "--uts", "sh", "-c", script], stdin=subprocess.PIPE)
        wait_until(lambda: holder.out or holder.err, "a namespace")
        case.assertEqual(holder.out, "up\n", holder.err)
        self.pid = holder.popen.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--uts"]

    def start(self, command, **variables):
        return self.case.start([*self.enter, *command], variables)

    def ip(self, words):
        return self.case.output(self.start(["ip", *words.split()]))

    def link(self, other, name, address, other_address):
        self.ip(f"link add {name} type veth peer name {name} netns {other.pid}")
        for host, own in ((self, address), (other, other_address)):
            host.ip(f"address add {own} dev {name}" + (" nodad" if ":" in own else ""))
            host.ip(f"link set {name} up")

    def listeners(self):
        return sorted(line.split()[3] for line in self.case.output(self.start(["ss", "-Hltn"])))


class Case(unittest.TestCase):
    maxDiff = 2000

    def start(self, command, variables=None, **streams):
        process = Process(command, variables or {}, **streams)
        self.addCleanup(process.stop)
        return process

    def probe(self, *words, **variables):
        return self.start([PROBE, *words], variables)

    def folder(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def port(self, host="127.0.0.1", listening=False):
        """A port that stays bound, so that nobody else gets it, though rank 0 may listen on it."""
        holder = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        self.addCleanup(holder.close)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((host, 0))
        if listening:
            holder.listen()
        return holder.getsockname()[1]

    def output(self, *processes):
        """The sorted lines of processes that must succeed."""
        for process in processes:
            self.assertEqual(process.wait(), 0, process.err)
        return sorted(line for process in processes for line in process.out.splitlines())

    def fails(self, process, pattern, status=1):
        self.assertEqual(process.wait(), status, process.out + process.err)
        self.assertRegex(process.err, pattern)
