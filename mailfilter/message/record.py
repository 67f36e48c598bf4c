"""What is kept of a message: its fields, their stored form and its identity."""

import threading
from hashlib import blake2b
from typing import NamedTuple

_FORMAT = b"\x01"
_SEPARATOR = b"\xff"  # never occurs in UTF-8
_LAYOUT = b" \t\r\n\v\f>"
_per_thread = threading.local()  # a Zstandard context is costly to make and cannot be shared


class Extract(NamedTuple):
    subject: str = ""
    sender: str = ""  # the From field
    headers: str = ""  # lines of "name: value", without Subject and what delivery adds
    text: str = ""  # what a reader sees
    hidden: str = ""  # text that a reader does not see
    links: str = ""  # one a line
    markup: str = ""  # HTML tag names and attributes
    parts: str = ""  # a line per MIME part: type, charset, encoding, file name
    attachments: str = ""  # a digest of each attachment's content, one a line
    message_id: str = ""

    def pack(self) -> bytes:
        """The stored form."""
        if not hasattr(_per_thread, "compress"):
            import zstandard

            _per_thread.compress = zstandard.ZstdCompressor(level=-1).compress
        fields = _SEPARATOR.join([field.encode(errors="replace") for field in self])
        packed: bytes = _FORMAT + _per_thread.compress(fields)
        return packed

    @classmethod
    def unpack(cls, packed: bytes) -> "Extract":
        import zstandard

        return cls(*map(bytes.decode, zstandard.decompress(packed[1:]).split(_SEPARATOR)))


def identity(extract: Extract) -> int:
    """62 bits that name a message's content, however it was encoded, wrapped or delivered."""
    content = "\0".join((extract.subject, extract.text, extract.links, extract.attachments))
    digest = blake2b(content.encode(errors="replace").translate(None, _LAYOUT), digest_size=8)
    return int.from_bytes(digest.digest()) >> 2
