"""The order in which mail from separate mailboxes arrived."""

from collections.abc import Sequence
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

from mailfilter.message import walk

T = TypeVar("T")
LONGEST_DATE = 200


def received_at(raw: bytes) -> int | None:
    """The newest Received field is our own server's word. Date is only the sender's."""
    headers = next(iter(walk(raw))).headers
    for text in headers.get("received", "").rpartition(";")[2], headers.get("date", ""):
        with suppress(ValueError, OverflowError, IndexError):
            if date := parsedate_tz(text[:LONGEST_DATE]):
                return mktime_tz(date)
    return None


def in_order(*mailboxes: Sequence[tuple[int | None, T]]) -> list[T]:
    """Merge by time. Mail with no time, or the same time, is spread evenly, in mailbox order."""
    placed = [
        (time, (number + 0.5) / len(mailbox), item)
        for mailbox in mailboxes
        for number, (time, item) in enumerate(mailbox)
    ]
    dated = sorted((entry for entry in placed if entry[0] is not None), key=lambda entry: entry[:2])
    merged = [((rank + 0.5) / len(dated), item) for rank, (_, _, item) in enumerate(dated)]
    merged += [(place, item) for time, place, item in placed if time is None]
    return [item for _, item in sorted(merged, key=lambda entry: entry[0])]
