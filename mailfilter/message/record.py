"""What is kept of a message: its fields, their stored form and its identity."""

import threading
from hashlib import sha256
from typing import NamedTuple

MAX_TEXT = 32_000  # characters

_FORMAT = b"\x01"
_SEPARATOR = b"\xff"  # never occurs in UTF-8
_LAYOUT = b" \t\r\n\v\f>"  # what wrapping, folding and mbox quoting add
_CHUNK = 1 << 16
_per_thread = threading.local()  # a Zstandard context is costly to make and cannot be shared


class Extract(NamedTuple):
    subject: str = ""
    sender: str = ""  # the From field
    headers: str = ""  # lines of "name: value", without Subject and what delivery adds
    text: str = ""  # what a reader sees
    hidden: str = ""  # text that a reader does not see
    links: str = ""  # one a line
    markup: str = ""  # each distinct HTML tag with its attributes, one a line
    parts: str = ""  # a line per MIME part: type, charset, encoding, file name
    attachments: str = ""  # a digest of each part that `text` does not hold in full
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
    text = _bare(extract.text)
    if len(extract.text) >= MAX_TEXT:
        # Where the cut fell depends on the wrapping. `attachments` answers for the whole.
        text = text[: MAX_TEXT // 4]
    # Without HTML the links are all in the text, where wrapping may have broken them.
    links = extract.links if extract.markup else ""
    attachments = "".join(sorted(extract.attachments.split()))
    rest = _bare(f"\0{extract.subject}\0{links}\0{attachments}")
    return int.from_bytes(sha256(text + rest).digest()[:8]) >> 2


def digest(content: bytes) -> str:
    """Name a part's content, whatever its line ends."""
    hashed = sha256()
    for start in range(0, len(content), _CHUNK):
        hashed.update(content[start : start + _CHUNK].translate(None, _LAYOUT))
    return hashed.hexdigest()[:16]


def _bare(text: str) -> bytes:
    return text.replace("\xa0", "").encode(errors="replace").translate(None, _LAYOUT)
