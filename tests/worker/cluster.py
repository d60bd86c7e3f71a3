"""A real Ray cluster on this machine, which reaches nothing but its own loopback.

As a script it starts the nodes, prints their address, and kills a node for each line of input.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

NODES = 2
_OWN_NETWORK = ["unshare", "--map-root-user", "--net"]
_SIOCSIFFLAGS, _UP_AND_RUNNING = 0x8914, 0x41


@dataclass
class Nodes:
    process: subprocess.Popen
    address: str
    variables: dict
    enter: list
    """What to put before a command, to run it on the cluster's network."""

    def kill_one(self):
        print(file=self.process.stdin, flush=True)
        assert self.process.stdout.readline()


@contextmanager
def ray_nodes(home):
    """``home`` needs a short path, since Ray keeps sockets there."""
    (home / "ray_bootstrap_config.yaml").touch()  # or the head asks cloud metadata addresses
    variables = {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: use loopback only
        "RAY_AUTH_MODE": "token",
        "RAY_TMPDIR": str(home),
    }
    apart = sys.platform == "linux" and not subprocess.call([*_OWN_NETWORK, "true"])
    command = (
        [*_OWN_NETWORK, sys.executable, __file__, "up"] if apart else [sys.executable, __file__]
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | variables, cwd=home, **pipes) as process:
        address = process.stdout.readline().strip()
        assert address, "Ray did not start"
        enter = ["nsenter", f"--target={process.pid}", "--user", "--net", "--preserve-credentials"]
        yield Nodes(process, address, variables, enter if apart else [])


def main():
    if "up" in sys.argv:
        fcntl.ioctl(socket.socket(), _SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", _UP_AND_RUNNING))
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    local = {"node_ip_address": "127.0.0.1", "include_dashboard": False}
    cluster.add_node(num_cpus=0, include_log_monitor=False, no_monitor=True, **local)
    nodes = [cluster.add_node(num_cpus=1, num_gpus=1, memory=2**30, **local) for _ in range(NODES)]
    print(cluster.address, flush=True)
    for _ in sys.stdin:
        cluster.remove_node(nodes.pop(), allow_graceful=False)
        print("killed", flush=True)
    for node in (*nodes, cluster.head_node):
        cluster.remove_node(node, allow_graceful=False)


if __name__ == "__main__":
    main()
