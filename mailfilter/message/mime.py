"""The MIME tree."""

import re
from binascii import a2b_qp
from collections.abc import Iterator
from itertools import islice

from mailfilter.message import header

_BLANK_LINE = re.compile(rb"^\r?\n", re.M)


class Part:
    def __init__(self, raw: bytes) -> None:
        blank = _BLANK_LINE.search(raw)
        body = blank.end() if blank else len(raw)
        self.fields = header.fields(raw[: min(body, 65536)])
        self.headers = dict(reversed(self.fields))  # by lower-case name
        self._body = raw[body:]
        kind = self.headers.get("content-type", "text/plain")
        self.type = kind.partition(";")[0].strip().lower()
        self.parameters = header.parameters(kind)
        self.charset = self.parameters.get("charset", "").lower()
        self.encoding = self.headers.get("content-transfer-encoding", "").lower()
        disposition = header.parameters(self.headers.get("content-disposition", ""))
        self.filename = header.readable(
            disposition.get("filename") or self.parameters.get("name", "")
        )

    @property
    def content(self) -> bytes:
        """The body, without its transfer encoding."""
        if self.encoding == "base64":
            return header.unbase64(self._body)
        return a2b_qp(self._body) if self.encoding == "quoted-printable" else self._body


def walk(raw: bytes, *, into_attached: bool = True) -> Iterator[Part]:
    """The message itself, then each part within it, in order."""
    return islice(_walk(raw, into_attached, 0), 1000)


def _walk(raw: bytes, into_attached: bool, depth: int) -> Iterator[Part]:
    part = Part(raw)
    yield part
    if depth > 20:
        return
    if part.type.startswith("multipart/"):
        mark = b"\n--" + part.parameters.get("boundary", "").encode()
        for piece in (b"\n" + part.content).split(mark, 1000)[1:]:
            if not piece.startswith(b"--"):
                inner = piece.partition(b"\n")[2].removesuffix(b"\r")
                yield from _walk(inner, into_attached, depth + 1)
    elif into_attached and part.type in ("message/rfc822", "message/global"):
        yield from _walk(part.content, into_attached, depth + 1)
