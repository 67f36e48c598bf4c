"""What tests need of the machine: a private network, real programs and sample mail."""

import ctypes
import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CORPORA = Path(os.environ.get("MAILFILTER_CORPORA", ROOT.parent / "shared" / "corpora"))
OUTSIDER = "192.0.2.7"  # a second address of the private network, which no server trusts
CLONE_NEWNET = 0x40000000

_promised = set()


def isolated():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def isolate_network():
    if os.geteuid() == 0 and shutil.which("ip") and ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        subprocess.run(["ip", "address", "add", f"{OUTSIDER}/32", "dev", "lo"], check=True)


def require(*programs):
    """Skip unless these programs can run in a private network. In CI, fail instead."""
    missing = [str(program) for program in programs if not shutil.which(program)]
    if os.geteuid() != 0 or not isolated():
        missing.append("root and a private network")
    if missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")


def corpus(name, folder):
    """Unpack a public corpus, which is not part of the project, or skip."""
    archive = CORPORA / f"{name}.tar.xz"
    if not archive.exists():
        pytest.skip(f"needs {archive.name} in $MAILFILTER_CORPORA")
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "--no-same-owner", "-xf", archive, "-C", folder], check=True)
    return folder / name


def free_port():
    """It may be bound long after, so it is never given twice, nor one that the kernel hands out."""
    while True:
        port = 15_000 + secrets.randbelow(17_000)  # Linux's own start at 32,768
        if port not in _promised:
            with suppress(OSError), socket.create_server(("127.0.0.1", port)):
                _promised.add(port)
                return port


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(condition, seconds=30):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return value
