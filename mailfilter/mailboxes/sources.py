"""What a path stands for."""

import os
import re
import sys
from collections.abc import Iterator

from mailfilter.mailboxes.items import Item, Unreadable


def read(path: str) -> Iterator[Item | Unreadable]:
    try:
        if os.path.isdir(path):
            maildir = os.path.isdir(f"{path}/cur") or os.path.isdir(f"{path}/new")
            for name in sorted(os.listdir(path)):
                if name in ("cur", "new") if maildir else not name.startswith("."):
                    yield from read(os.path.join(path, name))
            return
        with sys.stdin.buffer if path == "-" else open(path, "rb") as file:
            raw = file.read()
    except OSError as error:
        yield Unreadable(path, error.strerror or str(error))
        return
    messages = re.split(rb"(?:^|\n)From .*\d:\d\d.*\n", raw)[1:] if raw.startswith(b"From ") else []
    if len(messages) < 2:
        yield Item(path, raw)
    else:
        yield from (Item(f"{path}:{n}", message) for n, message in enumerate(messages, 1))
