"""The lines that a client puts above forwarded text, told by their shape in any language.

They are fields such as "Von: Ann <ann@example.org>", or a sentence such as "On 3/11/2021 15:51,
Ann wrote:". Whatever stands between them and a text shows that the text was only being quoted.
"""

import re
from typing import NamedTuple

from mailfilter.feedback.alignment import Prose, letters_of
from mailfilter.message import Extract
from mailfilter.store.journal_index import ADDRESS

_REACH = 6000  # characters within which a heading must begin
_LINE = 500  # characters of a line that are looked at
_FIELD = re.compile(
    r"[\W_]*[^\W\d][^\s:：]{0,24}(?: [^\s:：]{1,16}){0,2}\s*[:：](?!//)(?P<value>.*)"
)
_CLOCK = re.compile(r"\d ?[:：.h] ?\d\d")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)|\d ?[./-] ?\d\d? ?[./-] ?\d\d")
_MARGIN = re.compile(r"[> \t]*")
_SHOWN = re.compile(r"^(?:to|cc|reply-to|date|sender|organization):.*", re.MULTILINE)
_AFTERWORD = re.compile(r"\(\w{1,4}\)\s*$")  # "(fwd)"


class Heading(NamedTuple):
    text: str
    end: int  # its place in the forward
    depth: int  # of quoting


def depth(line: str) -> int:
    margin = _MARGIN.match(line)
    return margin[0].count(">") if margin else 0


def subjects(report: Extract) -> set[str]:
    """The letters of what the original's subject may be, going by the report's own."""
    subject = _AFTERWORD.sub("", report.subject)
    endings = subject.replace("：", ":").split(":")
    return {letters_of("".join(endings[start:])) for start in range(min(len(endings), 6))} - {""}


class Headings:
    """A forward's first heading. Where it ends depends on the message that follows."""

    def __init__(self, forward: Prose, report: Extract) -> None:
        self._forward = forward
        self._subjects = subjects(report)
        self._lines = forward.text[: 2 * _REACH].split("\n")
        self._anchor, self.certain = self._find_anchor(forward.text[:_REACH].count("\n") + 1)
        self.exists = self._anchor >= 0
        self.start = self._place(max(self._anchor, 0))

    def before(self, place: int, original: Extract) -> Heading | None:
        """The heading, as far as it goes before this place."""
        if not self.exists or place <= self.start:
            return None
        lines = self._forward.text[: min(place, 2 * _REACH)].split("\n")
        known = letters_of(
            " ".join((original.subject, original.sender, *_SHOWN.findall(original.headers)))
        )
        first = self._anchor
        while first > max(self._anchor - 6, 0) and letters_of(lines[first - 1]):
            first -= 1
        last = self._last_line(lines, known)
        end = min(self._place(last + 1), place)
        return Heading("\n".join(lines[first : last + 1]), end, depth(lines[self._anchor]))

    def subject_in(self, heading: Heading, original: Extract) -> bool | None:
        """Whether the heading gives the original's subject or another; None if it gives none."""
        lines = heading.text.split("\n")
        wanted, shown = letters_of(original.subject), set()
        for number, line in enumerate(lines):
            for colon in list(re.finditer("[:：]", line))[:12]:
                value = ""
                for wrapped in (line[colon.end() :], *lines[number + 1 : number + 6]):
                    shown.add(value := value + letters_of(wrapped))
        stated = max(shown & self._subjects, key=len, default="")
        if wanted in shown and not (len(stated) > len(wanted) and stated.endswith(wanted)):
            return True if wanted else None
        return False if stated else None

    def _last_line(self, lines: list[str], known: str) -> int:
        last = self._anchor
        dated, parted = _is_dated(lines[last]), False
        for number in range(last + 1, min(len(lines), last + 200)):
            line, previous = lines[number][:_LINE], lines[last][:_LINE]
            if not letters_of(line):
                parted = True
                continue
            field = _FIELD.match(line)
            value = field["value"] if field else line
            bare = not parted and previous.rstrip(" \t*").endswith((":", "："))
            if _is_dated(line) and letters_of(value) not in known:
                if dated:
                    break
                belongs = True
            elif letters_of(value) and letters_of(value) in known:
                belongs = True
            elif parted:
                belongs = False
            elif field and (letters_of(value) or " " not in line.strip("> \t*:：")):
                belongs = True
            else:  # a value in the next cell, or a wrapped line
                belongs = (
                    (bare and not _is_dated(previous) and bool(_FIELD.match(previous)))
                    or (not bare and _is_dated(previous))
                    or ("@" in line + previous and not line.rstrip().endswith(":"))
                    or (
                        last == self._anchor + 1
                        and not bare
                        and line.rstrip().endswith(":")
                        and not _FIELD.match(previous)
                    )
                )
            if not belongs:
                break
            last, dated, parted = number, dated or _is_dated(line), False
        return last

    def _find_anchor(self, count: int) -> tuple[int, bool]:
        """The first line that is part of a heading, or -1; and whether that is certain."""
        lines = [line[:_LINE] for line in self._lines[:count]]
        addressed = -1
        for number, line in enumerate(lines):
            field = _FIELD.match(line)
            around = lines[max(number - 1, 0) : number + 3]
            if _is_dated(line) and (
                field or any("@" in each or each.rstrip().endswith((":", "：")) for each in around)
            ):
                return number, True
            if field and letters_of(field["value"]) in self._subjects:
                return number, True
            if field and addressed < 0 and ADDRESS.search(line):
                addressed = number
        return addressed, False

    def _place(self, line: int) -> int:
        return sum(map(len, self._lines[:line])) + line


def _is_dated(line: str) -> bool:
    return bool(_CLOCK.search(line) and _YEAR.search(line))


def names(heading: Heading, sender: str) -> bool:
    """Whether the heading shows this sender, by address or else by name."""
    shown = letters_of(heading.text).lower()
    addresses = ADDRESS.findall(sender)
    name = letters_of(ADDRESS.sub("", sender)).lower()
    if any(letters_of(address).lower() in shown for address in addresses):
        return True
    return len(name) > 1 and name in shown
