"""A message's bytes to its Extract."""

import html
import re
import zlib

from mailfilter.message.header import readable
from mailfilter.message.mime import walk
from mailfilter.message.record import Extract
from mailfilter.message.text import decode

_LEFT_OUT = re.compile(
    r"subject$|x-spam|status$|x-status|x-uid|x-keywords|delivered-to|return-path|x-original-to|x-mozilla|resent-"
)
_TAG = re.compile(r"<([a-zA-Z/!][^<>]*)>")
_LINK = re.compile(r"https?://[^\s<>\"']+")


def extract(raw: bytes) -> Extract:
    parts = list(walk(raw))
    top = parts[0]
    text, links, markup, digests = [], [], [], []
    for part in parts:
        if part.type.startswith("text/"):
            content = decode(part.content[:200_000], part.charset).replace("\r", "")
            links += _LINK.findall(content)
            if part.type == "text/html":
                markup += _TAG.findall(content)
                content = html.unescape(_TAG.sub(" ", content))
            text.append(content.strip())
        elif not part.type.startswith(("multipart/", "message/")):
            digests.append(f"{zlib.crc32(part.content):08x}")
    return Extract(
        subject=readable(top.headers.get("subject", ""))[:1000],
        sender=readable(top.headers.get("from", ""))[:1000],
        headers="\n".join(f"{n}: {readable(v)}" for n, v in top.fields if not _LEFT_OUT.match(n))[
            :16000
        ],
        text="\n".join(text)[:32000],
        links="\n".join(links)[:8000],
        markup="\n".join(markup)[:8000],
        parts="\n".join(f"{p.type} {p.charset} {p.encoding} {p.filename}" for p in parts)[:4000],
        attachments="\n".join(digests),
        message_id=top.headers.get("message-id", "")[:1000],
    )
