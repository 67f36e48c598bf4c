"""The two things that systemd asks of a service: sd_notify(3) and sd_listen_fds(3)."""

import os
import socket
from contextlib import suppress

FIRST_DESCRIPTOR = 3


def notify(state: str) -> None:
    if path := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            address = "\0" + path[1:] if path.startswith("@") else path
            channel.sendto(state.encode(), socket.MSG_DONTWAIT, address)


def watchdog_seconds() -> float | None:
    microseconds = os.environ.get("WATCHDOG_USEC")
    return int(microseconds) / 1e6 if microseconds else None


def handed_over() -> list[tuple[str, socket.socket]]:
    """The sockets of our socket units, each with its FileDescriptorName."""
    if os.environ.get("LISTEN_PID") != str(os.getpid()):
        return []
    names = dict(enumerate(os.environ.get("LISTEN_FDNAMES", "").split(":")))
    return [
        (names.get(number, ""), socket.socket(fileno=FIRST_DESCRIPTOR + number))
        for number in range(int(os.environ.get("LISTEN_FDS", 0)))
    ]
