"""One file: an mbox, a single message, or something that is not mail."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO, NamedTuple

from mailfilter.mailboxes.items import MAX_MESSAGE, TOO_LARGE, Item, Unreadable

_CHUNK = 64 * 1024
_LONGEST_SEPARATOR = 1024
_FIELD = rb"[!-9;-~]{1,100}+:"
# Some writers do not quote "From " in a body, so the rest of the line and the next must fit too.
_SEPARATOR = re.compile(
    rb"\nFrom (?:\S{0,300}+ {0,9}+|.{1,300}?\d\d?:\d\d.{0,40}?)\r?\n(?=%b|>From |\r?\n%b)"
    % (_FIELD, _FIELD)
)
_QUOTED = re.compile(rb"\n>(?=>*+From )")
_STARTS_AS_MAIL = re.compile(rb"(?:%b)?[\r\n]*+(?=From |%b)" % (BOM_UTF8, _FIELD))
_NOT_MAIL = {
    (b"\x1f\x8b",): "is compressed with gzip; unpack it, or pipe it through zcat",
    (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"): "is compressed; unpack it first",
    (b"\xd0\xcf\x11\xe0", b"!BDN"): "is in Outlook's own format; export it as .eml or mbox",
    (BOM_UTF16_LE, BOM_UTF16_BE): "was saved as UTF-16; save it as UTF-8",
    (b"%PDF-",): "is a PDF file, not mail",
}


class File(NamedTuple):
    """A file that has been found and not yet read."""

    path: str
    size: int | None  # None for a pipe
    may_be_mbox: bool = True

    def read(self) -> Iterator[Item | Unreadable]:
        try:
            # Only a pipe needs a buffer, to make its first read a full one.
            buffering = -1 if self.size is None else 0
            is_stdin = self.path == "-"
            with open(0 if is_stdin else self.path, "rb", buffering, closefd=not is_stdin) as file:
                yield from self._messages(file)
        except OSError as error:
            yield Unreadable(self.path, error.strerror or str(error))

    def _messages(self, file: BinaryIO) -> Iterator[Item | Unreadable]:
        start = file.read(_CHUNK)
        if mail := _STARTS_AS_MAIL.match(start):
            start = start[mail.end() :]
        elif problem := _what_else(start):
            yield Unreadable(self.path, problem)
            return
        is_mbox = self.may_be_mbox and start.startswith(b"From ")
        if len(start) == self.size and not (is_mbox and _SEPARATOR.search(start)):
            yield Item(self.path, start)  # most files are one small message
            return
        chunks = chain([start], iter(partial(file.read, _CHUNK), b""))
        for number, (raw, is_last) in enumerate(_split(chunks, is_mbox), 1):
            alone = is_last and number == 1
            source = self.path if alone else f"{self.path}:{number}"
            if raw is None:
                yield Unreadable(source, TOO_LARGE)
            else:
                yield Item(source, raw if alone else _unwrapped(raw))


def _what_else(start: bytes) -> str:
    """Why this is no message. Plain text passes: it is a body without a header."""
    for magic, problem in _NOT_MAIL.items():
        if start.startswith(magic):
            return problem
    if b"\0" in start[:1024]:
        return "is a binary file, not mail"
    return "" if start.strip() else "is empty"


def _split(chunks: Iterator[bytes], is_mbox: bool) -> Iterator[tuple[bytes | None, bool]]:
    """Each message, or None if it is too large, and whether it is the last."""
    held = bytearray()
    too_large = False
    for chunk in chunks:
        searched = max(len(held) - _LONGEST_SEPARATOR, 0)
        held += chunk
        while is_mbox and (separator := _SEPARATOR.search(held, searched)):
            end = separator.start() + 1
            yield None if too_large else bytes(memoryview(held)[:end]), False
            del held[:end]
            searched, too_large = 0, False
        if len(held) > MAX_MESSAGE:
            too_large = True
            if not is_mbox:
                break
            del held[:-_LONGEST_SEPARATOR]
    yield None if too_large else bytes(held), True


def _unwrapped(entry: bytes) -> bytes:
    """Without the separator, the blank line that ends an entry, and mboxrd's quoting."""
    blank = 2 if entry.endswith(b"\r\n\r\n") else 1 if entry.endswith(b"\n\n") else 0
    raw = entry[entry.find(b"\n") + 1 : len(entry) - blank]
    return _QUOTED.sub(b"\n", raw) if b">From " in raw else raw
