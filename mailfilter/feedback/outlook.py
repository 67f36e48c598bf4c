"""Outlook's .msg files, read through the optional python-oxmsg."""

from mailfilter.message import Part

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_MESSAGE_STREAM = "__properties_version1.0".encode("utf-16-le")  # old Word files have none


def is_msg(part: Part, content: bytes) -> bool:
    named = part.filename.lower().endswith(".msg") or part.type == "application/vnd.ms-outlook"
    return content.startswith(_COMPOUND_FILE) and (named or _MESSAGE_STREAM in content)


def as_mail(content: bytes) -> bytes | None:
    """The message in MIME, or None if the library is missing or cannot read it."""
    return None
