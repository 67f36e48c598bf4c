"""Mail of a chosen amount or shape, made from a corpus's messages and words."""

import base64
import random
import re
from collections.abc import Iterator
from email.message import EmailMessage
from email.policy import SMTP
from itertools import cycle, islice

from benchmarks.corpora import Corpus
from mailfilter.evaluation.replay import Labelled
from mailfilter.message import extract

HEAD = "From: sender@example.net\nTo: user@example.org\nSubject: {}\nMIME-Version: 1.0\n"
CELL = (
    '<tr><td style="padding:12px;font-family:Arial,sans-serif;color:#333333" align="left">'
    '<a href="https://news.example.net/{0}?utm_source=mail"><img width="80" alt="" '
    'src="https://images.example.net/{0}.png"></a><p class="story">{1}</p></td></tr>\n'
)


def copies(corpus: Corpus, count: int, series: str = "n") -> Iterator[Labelled[bytes]]:
    """The corpus over and over, each copy made a message of its own by a word in its subject."""
    for number, entry in enumerate(islice(cycle(corpus), count)):
        start = f"Subject: {series}{number}".encode()
        raw, found = re.subn(rb"(?mi)^Subject:", start, entry.message, count=1)
        yield entry._replace(message=raw if found else start + b"\n" + raw)


def attached(raw: bytes) -> bytes:
    head = HEAD.format("Fwd: a mistake") + 'Content-Type: multipart/mixed; boundary="report"\n\n'
    return head.encode() + b"--report\nContent-Type: message/rfc822\n\n" + raw + b"\n--report--\n"


def inline(raw: bytes) -> bytes:
    original, report = extract(raw), EmailMessage(SMTP)
    report["Subject"] = "Fwd: " + " ".join(original.subject.split())
    report.set_content(
        f"---------- Forwarded message ---------\nFrom: {original.sender}\n"
        f"Subject: {original.subject}\nTo: <user@example.org>\n\n{original.text}"
    )
    return report.as_bytes()


class Writer:
    """Each method makes a new message of about so many bytes."""

    def __init__(self, corpus: Corpus) -> None:
        self._words = " ".join(extract(raw).text for _, _, raw in corpus[-300:]).split()
        self._random = random.Random(0)

    def note(self, size: int) -> bytes:
        return self._message("text/plain", self._fill(size, "{1}\n"))

    def newsletter(self, size: int) -> bytes:
        return self._message("text/html", f"<html><table>\n{self._fill(size, CELL)}</table></html>")

    def chinese(self, size: int) -> bytes:
        characters = [chr(0x4E00 + 7 * number) for number in range(2500)]
        text = "".join(self._random.choices(characters, k=size // 3))
        return self._message("text/plain", re.sub("(.{30})", "\\1。\n", text))

    def attachment(self, size: int) -> bytes:
        return self._message(
            'multipart/mixed; boundary="part"',
            f"--part\n\n{self._sentence()}\n--part\nContent-Type: application/pdf\n"
            f"Content-Transfer-Encoding: base64\n\n"
            f"{base64.encodebytes(self._random.randbytes(size * 3 // 4)).decode()}--part--\n",
        )

    def _sentence(self) -> str:
        return " ".join(self._random.choices(self._words, k=12))

    def _fill(self, size: int, line: str) -> str:
        lines: list[str] = []
        while size > 0:
            lines.append(line.format(self._random.getrandbits(48), self._sentence()))
            size -= len(lines[-1])
        return "".join(lines)

    def _message(self, kind: str, body: str) -> bytes:
        head = HEAD.format(self._sentence()[:60]) + f"Content-Type: {kind}; charset=utf-8\n\n"
        return (head + body).encode()
