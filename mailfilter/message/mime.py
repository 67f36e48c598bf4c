"""The MIME tree, as offsets into the message, parsed within fixed bounds.

No library both bounds its work and is quick enough: see docs/extraction.md.
"""

import re
from binascii import a2b_qp
from collections.abc import Iterator
from functools import lru_cache

from mailfilter.message import header
from mailfilter.message.transfer import unbase64

MAX_DEPTH = 30
MAX_PARTS = 2000
MAX_HEADERS = 512 * 1024  # bytes in the headers of all parts together
MAX_SEARCH = 64 * 1024 * 1024  # bytes searched for boundaries; each level searches again

_STRIDE = 64 * 1024
_ATTACHED = ("message/rfc822", "message/global")
_TYPE = re.compile(r"[a-z0-9.+-]{1,40}/[a-z0-9.+_-]{1,100}")
_TOKEN = re.compile(r"[a-z0-9][a-z0-9_.:-]{0,39}")
_DELIMITER_END = re.compile(rb"(--)?[ \t\r]{0,200}+(?:\n|\Z)|(--)(?=\W)")


class Part:
    """A message, or a part of one."""

    def __init__(self, raw: bytes, start: int, end: int, default_type: str = "text/plain") -> None:
        names, values, body, self.header_size = header.read(raw, start, end)
        self._raw, self._body, self._end = raw, body, end
        self.size = end - body
        self.names, self.values = names, values  # of its fields
        self.headers = headers = dict(zip(names[::-1], values[::-1], strict=True))  # first wins
        self.children: list[Part] = []

        declared, self.charset, self.boundary, name = _content_type(headers.get("content-type", ""))
        self.type = declared or default_type
        self.encoding = _encoding(headers.get("content-transfer-encoding", ""))
        self.is_attachment = False
        if disposition := headers.get("content-disposition"):
            name = header.parameters(disposition).get("filename") or name
            self.is_attachment = disposition.lower().startswith("attachment")
        self.filename = ""
        if name:
            self.filename, self.is_attachment = header.readable(name, self.charset)[:255], True

    @property
    def content(self) -> bytes:
        """The body, without its transfer encoding."""
        if self.encoding == "base64":
            return unbase64(self._raw, self._body, self._end)
        if self.encoding == "quoted-printable":
            return a2b_qp(memoryview(self._raw)[self._body : self._end])
        return self._raw[self._body : self._end]

    def walk(self) -> list["Part"]:
        parts = [self]
        for child in self.children:
            parts += child.walk()
        return parts


def walk(raw: bytes, *, into_attached: bool = True) -> Iterator[Part]:
    """The message itself, then each part within it, in order."""
    return iter(parse(raw, into_attached=into_attached).walk())


def parse(raw: bytes, *, into_attached: bool = True) -> Part:
    message = Part(raw, 0, len(raw))
    if not message.type.startswith("text/"):
        _Parser(into_attached).open(message, 0)
    return message


@lru_cache(128)
def _content_type(value: str) -> tuple[str, str, str, str]:
    """The type, charset, boundary and name."""
    parameters = header.parameters(value)
    return (
        _first(_TYPE, value.partition(";")[0]),
        _first(_TOKEN, parameters.get("charset", "")),
        parameters.get("boundary", "").rstrip(),
        parameters.get("name", ""),
    )


@lru_cache(16)
def _encoding(value: str) -> str:
    return _first(_TOKEN, value)


def _first(pattern: re.Pattern[str], value: str) -> str:
    found = value and pattern.search(value.lower())
    return found[0] if found else ""


class _Parser:
    """Gives parts their children, until one of its allowances is spent."""

    def __init__(self, into_attached: bool) -> None:
        self.into_attached = into_attached
        self.parts, self.headers, self.search = MAX_PARTS, MAX_HEADERS, MAX_SEARCH

    def open(self, part: Part, depth: int) -> None:
        if depth >= MAX_DEPTH:
            return
        if part.type.startswith("multipart/") and part.boundary:
            default = "message/rfc822" if part.type == "multipart/digest" else "text/plain"
            for start, end in self._sections(part):
                self._add(part, part._raw, start, end, default)
        elif part.type in _ATTACHED and self.into_attached:
            if part.encoding not in ("base64", "quoted-printable"):
                self._add(part, part._raw, part._body, part._end)
            elif self.search > 8 * part.size:  # a decoded copy costs memory as well as time
                self.search -= 8 * part.size
                content = part.content
                self._add(part, content, 0, len(content))
        # Siblings first, so that a bomb in one branch does not hide the next.
        for child in part.children:
            self.open(child, depth + 1)

    def _add(
        self, parent: Part, raw: bytes, start: int, end: int, default_type: str = "text/plain"
    ) -> None:
        if self.parts > 0 and self.headers > 0:
            child = Part(raw, start, end, default_type)
            parent.children.append(child)
            self.parts -= 1
            self.headers -= child.header_size

    def _sections(self, part: Part) -> Iterator[tuple[int, int]]:
        """What lies between the delimiters (RFC 2046 §5.1.1). The closing one may be missing."""
        raw, end = part._raw, part._end
        delimiter = b"\n--" + part.boundary.encode(errors="surrogateescape")
        at, start = max(part._body - 1, 0), None
        while self.parts > 0 and self.search > 0:
            # Base64 has no hyphen, and a single byte is found many times faster than a string.
            if (hyphen := raw.find(b"-", at, end)) < 0:
                break
            reach = min(hyphen + _STRIDE, end)
            found = raw.find(delimiter, max(hyphen - 1, at), min(reach + len(delimiter), end))
            if found < 0:
                self.search -= reach - hyphen
                at = reach
                continue
            self.search -= found - hyphen + 1024  # near misses cost a turn of this loop
            at = found + len(delimiter)
            if line_end := _DELIMITER_END.match(raw, at, end):
                if start is not None:
                    yield start, max(start, found - (raw[found - 1] == ord("\r")))
                if line_end.lastindex:
                    return
                start = line_end.end()
                at = start - 1
        if start is not None:
            yield start, end
