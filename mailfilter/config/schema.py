"""The vocabulary in which settings are declared. A key's type says how its text is read."""

from collections.abc import Iterable
from dataclasses import MISSING, field
from functools import cache
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any, Literal, NamedTuple, NewType

Size = NewType("Size", int)  # bytes; written "50 MB"
Duration = NewType("Duration", float)  # seconds; written "14 days"
Address = NewType("Address", str)  # a mail address, in lower case
Host = NewType("Host", str)  # a host name, in ASCII
Network = NewType("Network", str)  # an IP address or a CIDR block
Party = NewType("Party", str)  # "user@domain", "domain" or "user@", as `canonical` spells it

MB = 1024 * 1024
DAY = 86400.0
LOOPBACK = ("127.0.0.0/8", "::1")


class Endpoint(NamedTuple):
    """`host:port`, `[::1]:port` or `unix:/path`, after `lmtp:` for LMTP; or `maildir:/path`."""

    host: str = ""
    port: int = 0
    path: str = ""
    protocol: Literal["smtp", "lmtp", "maildir"] = "smtp"

    def __str__(self) -> str:
        if self.protocol == "maildir":
            return f"maildir:{self.path}"
        host = f"[{self.host}]" if ":" in self.host else self.host
        place = f"unix:{self.path}" if self.path else f"{host}:{self.port}"
        return f"lmtp:{place}" if self.protocol == "lmtp" else place


class Refusal(ValueError):
    """Raised by a section whose keys do not fit together. `key` is dotted, from that section."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def setting(
    doc: str, default: Any = MISSING, *, low: float | None = None, high: float | None = None
) -> Any:
    """Declare a key. `doc` goes into the example config and the reference."""
    metadata = {"doc": doc, "low": low, "high": high}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


_network = cache(ip_network)


def within(address: str, networks: Iterable[str]) -> bool:
    """Whether an IP address is in one of the networks. What is not an IP address is in none."""
    try:
        ip = ip_address(address)
    except ValueError:
        return False
    if isinstance(ip, IPv6Address) and ip.ipv4_mapped:
        ip = ip.ipv4_mapped
    return any(ip in _network(network) for network in networks)
