"""Cladist beside whichever peers are installed, back to back, as ratios (Linux only).

    python benchmarks/speed/run.py [ROW...] [--peers FOLDER] [--release AE] [--scale SHARE]

It runs in a network namespace that holds nothing but loopback, so no tool can reach a provider.
"""

import argparse
import fcntl
import os
import socket
import struct
import sys
import tempfile
from pathlib import Path

from rows import ROWS, Bench

_SIOCSIFFLAGS, _UP_AND_RUNNING = 0x8914, 0x41
_VARIABLES = {
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")},
    "OPENAI_API_KEY": "dummy",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}")
    parser.add_argument("--peers", type=Path, help="a folder of virtual environments")
    parser.add_argument("--release", type=Path, help="the `ae` of an earlier release")
    parser.add_argument("--scale", type=float, default=1.0, help="of each run's length")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.rows) - ROWS.keys():
        parser.error(f"there is no row {', '.join(unknown)}")
    if not args.inside:
        command = ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv, "--inside"]
        kept = {name: os.environ[name] for name in ("PATH", "LANG", "TMPDIR") if name in os.environ}
        os.execvpe(command[0], command, kept | _VARIABLES)
    fcntl.ioctl(socket.socket(), _SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", _UP_AND_RUNNING))

    print("| Work | Cladist | Compared with | Ratio | Target | Load |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HOME=home, RAY_TMPDIR=home)
        Path(home, "ray_bootstrap_config.yaml").touch()  # or Ray asks cloud metadata addresses
        bench = Bench(
            args.peers and args.peers.resolve(),
            args.release and args.release.absolute(),
            args.scale,
        )
        for name in args.rows or ROWS:
            for line in ROWS[name](bench):
                print(f"| {line} | {os.getloadavg()[0]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
