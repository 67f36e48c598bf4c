"""Our fields go on top of a message, and no other byte changes but for forged verdicts."""

import re
from collections.abc import Sequence

_BLANK_LINE = re.compile(rb"^\r?\n", re.M)
_VERDICT = re.compile(rb"^x-spam.*\n?(?:[ \t].*\n?)*", re.M | re.I)
_SUBJECT = re.compile(rb"^subject:[ \t]*", re.M | re.I)


def stamp(raw: bytes, fields: Sequence[tuple[str, str]], subject_tag: str | None) -> bytes:
    blank = _BLANK_LINE.search(raw)
    end = blank.start() if blank else len(raw)
    newline = "\r\n" if raw[: raw.find(b"\n") + 1].endswith(b"\r\n") else "\n"
    head = _VERDICT.sub(b"", raw[:end])
    if subject_tag and (tag := subject_tag.encode()) not in head:
        head = _SUBJECT.sub(lambda found: found[0] + tag + b" ", head, 1)
    ours = "".join(f"{name}: {value}{newline}" for name, value in fields)
    return b"".join((ours.encode(), head, memoryview(raw)[end:]))


def untagged(subject: str, tag: str | None) -> str:
    return " ".join(subject.replace(tag, " ").split()) if tag and tag in subject else subject
