"""A function applied to every message, on all cores."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from mailfilter.mailboxes.items import Unreadable
from mailfilter.mailboxes.sources import read

T = TypeVar("T")


def map_messages(
    function: Callable[[bytes], T], paths: Iterable[str]
) -> Iterator[tuple[str, T] | Unreadable]:
    for path in paths:
        for item in read(path):
            yield item if isinstance(item, Unreadable) else (item.source, function(item.raw))
