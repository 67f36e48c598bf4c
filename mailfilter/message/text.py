"""Bytes to text, and text to a line that is safe to show."""

import webencodings


def decode(data: bytes, charset: str) -> str:
    text: str = webencodings.decode(data, webencodings.lookup(charset) or "utf-8")[0]
    return text


def printable(text: str) -> str:
    """One line that cannot steer a terminal, forge a log line or reorder what follows it."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)
