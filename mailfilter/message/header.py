"""Header fields: where they end, their encoded words and their parameters."""

import re
from binascii import a2b_base64, a2b_qp

from mailfilter.message.text import decode

_FIELD = re.compile(rb"^([!-9;-~]+)[ \t]*:[ \t]*(.*(?:\n[ \t].*)*)", re.M)
_WORD = re.compile(r"=\?([^?\s]+)\?([bBqQ])\?([^?]*)\?=(?:\s+(?==\?))?")
_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*(?:"([^"]*)|([^;\s]*))')


def fields(block: bytes) -> list[tuple[str, str]]:
    return [
        (name.decode().lower(), " ".join(value.decode(errors="replace").split()))
        for name, value in _FIELD.findall(block)
    ]


def readable(value: str) -> str:
    return " ".join(_WORD.sub(_word, value).split())


def _word(match: re.Match[str]) -> str:
    data = match[3].encode()
    return decode(unbase64(data) if match[2] in "bB" else a2b_qp(data, header=True), match[1])


def unbase64(data: bytes) -> bytes:
    try:
        return a2b_base64(data + b"==")
    except ValueError:
        return b""


def parameters(value: str) -> dict[str, str]:
    return {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(value)}
