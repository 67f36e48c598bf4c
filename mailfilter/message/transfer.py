"""Base64 as mail really has it."""

import binascii
import re
from contextlib import suppress

import pybase64

_MAX_RUNS = 20_000
_NEXT_RUN = re.compile(rb"=?=\s{0,8}+(?=(?:[A-Za-z0-9+/=]{4}){1,64}+\r?$)", re.M)


def unbase64(data: bytes, start: int, end: int) -> bytes:
    """Decode despite junk, a footer, missing padding, or padding on every line."""
    view = memoryview(data)
    runs = []
    for _ in range(min(_MAX_RUNS, (end - start) // 400 + 24)):
        padding = data.find(b"=", start, end)
        more = padding >= 0 and _NEXT_RUN.match(data, padding, end)
        if not more:
            break
        runs.append(_decode_run(view[start : more.end()]))
        start = more.end()
    return b"".join([*runs, _decode_run(view[start:end])])


def _decode_run(run: memoryview) -> bytes:
    with suppress(binascii.Error):  # many times as fast, and lets other threads run, but strict
        return pybase64.b64decode(run, ignorechars=b"\r\n")
    for ending in (b"", b"=="):
        try:
            return binascii.a2b_base64(b"".join((run, ending)) if ending else run)
        except binascii.Error:
            continue
    return binascii.a2b_base64(b"".join((run, b"A==")))[:-1]  # cut off within a byte
