"""What reading a mailbox gives."""

from typing import NamedTuple


class Item(NamedTuple):
    source: str
    raw: bytes


class Unreadable(NamedTuple):
    source: str
    problem: str
