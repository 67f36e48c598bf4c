"""Run one benchmark, in a network namespace that has nothing but loopback."""

import argparse
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys

import benchmarks
from mailfilter.errors import MailfilterError

SHARED = {"__main__", "corpora", "markdown", "peers", "processes"}


def isolate() -> None:
    """The peers' stock settings query the network, and load must never leave this machine."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        user = [] if os.geteuid() == 0 else ["--map-root-user"]
        os.execvp("unshare", ["unshare", "--net", *user, sys.executable, *sys.orig_argv[1:]])
    if os.geteuid() == 0:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def main() -> None:
    names = sorted({module.name for module in pkgutil.iter_modules(benchmarks.__path__)} - SHARED)
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("name", choices=names)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see NAME --help")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that servers stop
    try:
        isolate()
        sys.argv[:] = [f"{parser.prog} {args.name}", *args.arguments]
        runpy.run_module(f"benchmarks.{args.name}", run_name="__main__", alter_sys=True)
    except (MailfilterError, FileNotFoundError) as error:
        sys.exit(f"benchmarks: {error}")


main()
