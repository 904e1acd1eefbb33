"""Moves a benchmark into a network of its own, so that nothing that it starts can reach or be reached from outside.

The script's own namespace has only loopback. Two more, which a veth pair joins, stand for two hosts.
"""

import os
import subprocess
import sys
from pathlib import Path

HOSTS = ["10.77.0.1", "10.77.0.2"]
WIRE = "wire"  # each host's end of the veth pair
LAUNCH = Path(__file__).resolve().with_name("launch")
ON_HOST, AS_SSH, START_RANKS = (str(LAUNCH / name) for name in ("on_host", "as_ssh", "start_ranks"))

# Each keeps a host's namespaces alive until its input closes, which it does when the script ends.
holders: list[subprocess.Popen] = []


def isolate() -> None:
    """Starts the script again inside the namespaces, so call it before doing anything else."""
    if "BENCH_ISOLATED" not in os.environ:
        os.execvpe("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.orig_argv[1:]],
                   os.environ | {"BENCH_ISOLATED": "1"})
    os.environ["PATH"] += ":/usr/sbin"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    make_hosts()


def make_hosts() -> None:
    for number in range(len(HOSTS)):
        # UCX looks for interfaces in /sys, which shows those of the namespace that mounted it.
        script = f"hostname host{number}; mount -t sysfs sysfs /sys; echo ready; exec cat"
        holder = subprocess.Popen(["unshare", "--net", "--uts", "--mount", "sh", "-c", script],
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not holder.stdout.readline():
            raise SystemExit("cannot make the namespaces of a host")
        holders.append(holder)
    first, second = (str(holder.pid) for holder in holders)
    os.environ["BENCH_HOSTS"] = f"{HOSTS[0]}={first} {HOSTS[1]}={second}"
    subprocess.run(["ip", "link", "add", WIRE, "netns", first, "type", "veth", "peer", "name", WIRE, "netns", second],
                   check=True)
    for host in HOSTS:
        script = f"ip address add {host}/24 dev {WIRE} && ip link set {WIRE} up && ip link set lo up"
        subprocess.run([ON_HOST, host, "sh", "-c", script], check=True)
