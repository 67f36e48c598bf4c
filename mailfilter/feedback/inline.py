"""Decides which message an inline forward quotes. In doubt, none."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from mailfilter.feedback.alignment import Alignment, Prose, alignments, letters_of, resumes
from mailfilter.feedback.heading import Heading, Headings, depth, names, subjects
from mailfilter.message import Extract, identity
from mailfilter.store.journal_index import ADDRESS, topic

# All in letters.
_TELLING = 100  # a shorter text could be anyone's
_DISTINCT = 200  # a text this long identifies a message, whatever its subject
_MOST_REPLACED = 32  # a name or a serial number, between copies of one campaign
_SIGNATURE = 160
_BANNER = 400  # what a mail server may put above a text after we saw it

_SIGNATURE_MARK = re.compile(r"^[> ]*(?:-- ?|_{2,})$", re.MULTILINE)


class Match(NamedTuple):
    """Better matches sort higher."""

    explained: int  # letters in common, less differences
    complete: bool
    subject: bool
    sender: bool
    attachments: int
    links: int
    referenced: bool
    perfect: bool


class Forward:
    def __init__(self, report: Extract, text: str, references: Collection[str]) -> None:
        """`text` is one of the report's alternatives."""
        self._report = report
        self._prose = Prose(text)
        self._headings = Headings(self._prose, report)
        self._references = references
        self._attachments = set(report.attachments.split())
        self._links = set(report.links.split())
        self._subjects = subjects(report)
        self._topic = min(self._subjects, key=len, default="")

    def match(self, original: Extract) -> Match | None:
        return max(self._matches(original), default=None)

    def _matches(self, original: Extract) -> Iterator[Match]:
        forward = self._prose
        below = forward.letter(self._headings.start)
        for prose in map(Prose, alternatives(original)):
            if len(prose):
                found = alignments(prose, forward, below)
                if below and not any(each.unread == 0 for each in found):
                    found += alignments(prose, forward)
            elif heading := self._headings.before(len(forward.text), original):
                start = forward.letter(heading.end)
                found = [Alignment(start, start, 0, 0, 0, 0, 0, 0)]
            else:
                found = []
            for alignment in found:
                if match := self._judge(original, prose, alignment):
                    yield match

    def _judge(self, original: Extract, prose: Prose, alignment: Alignment) -> Match | None:
        referenced = original.message_id.strip("<>") in self._references
        attachments = len(self._attachments.intersection(original.attachments.split()))
        links = len(self._links.intersection(original.links.split()))
        if not self._text_fits(prose, alignment, referenced or bool(attachments or links)):
            return None
        if not attachments and self._carries_other_files(original, alignment):
            return None
        heading = self._headings.before(self._prose.place(alignment.start), original)
        sender = heading is not None and names(heading, original.sender)
        subject = self._subject_agrees(original, heading)
        if heading and not self._follows(heading, prose, alignment, sender, referenced):
            return None
        whole = not (alignment.unread or alignment.replaced or alignment.skipped)
        if subject is False:
            # From one sender, the same text under another subject is boilerplate.
            enough = whole and alignment.same >= _DISTINCT and not _colleague(original, heading)
        elif whole and alignment.same >= _TELLING:
            enough = bool(subject or sender or referenced or (heading and not original.sender))
        else:
            titled = subject or not _readable_subject(original)
            strong = alignment.same >= _TELLING and not alignment.skipped
            known = (
                sender or referenced or attachments or (heading and (strong or not original.sender))
            )
            enough = bool(titled and known and (subject or sender or alignment.same))
        if not enough:
            return None
        return Match(
            alignment.same - alignment.differences,
            not alignment.unread,
            bool(subject),
            sender,
            attachments,
            links,
            referenced,
            whole and not alignment.differences and bool(subject) and alignment.same >= _TELLING,
        )

    def _text_fits(self, prose: Prose, alignment: Alignment, linked: bool) -> bool:
        """Whether the forward has this text, or its beginning, and nothing else in its place."""
        forward, same = self._prose, alignment.same
        if alignment.replaced + alignment.skipped > min(
            same // 12, _MOST_REPLACED + alignment.skipped
        ):
            return False
        if alignment.dropped > same // 6:
            return False
        line_goes_on = forward.rest_of_line(alignment.end)
        if not len(prose):
            return linked or self._only_a_signature(alignment.end)
        if same < _TELLING and forward.rest_of_line(alignment.start):
            return False
        if not alignment.unread:
            return same >= _DISTINCT or not line_goes_on
        if same < _TELLING // 2 or line_goes_on > _MOST_REPLACED // 2:
            return False
        if resumes(prose, forward, alignment):
            return False
        cut_in_a_line = prose.rest_of_line(len(prose) - alignment.unread) > line_goes_on
        return cut_in_a_line or self._only_a_signature(alignment.end)

    def _only_a_signature(self, start: int) -> bool:
        forward = self._prose
        mark = _SIGNATURE_MARK.search(forward.text, forward.place(start - 1) if start else 0)
        unmarked = (forward.letter(mark.start()) if mark else len(forward)) - start
        return unmarked <= _SIGNATURE

    def _carries_other_files(self, original: Extract, alignment: Alignment) -> bool:
        """A scanner sends one text with every document. But a picture may be a signature's."""
        if not (self._attachments and original.attachments):
            return False
        return alignment.same < _TELLING or bool(_documents(original) & _documents(self._report))

    def _subject_agrees(self, original: Extract, heading: Heading | None) -> bool | None:
        """None if there is no telling."""
        if not _readable_subject(original):
            return None
        if heading and (stated := self._headings.subject_in(heading, original)) is not None:
            return stated
        own = letters_of(topic(original.subject))
        if own not in self._subjects:
            return None
        # "Fwd: Re: x" is a forward of a reply to "x", not of "x".
        return _prefixes(self._report.subject) <= _prefixes(original.subject) + 1

    def _follows(
        self, heading: Heading, prose: Prose, alignment: Alignment, named: bool, referenced: bool
    ) -> bool:
        """Whether the text is the heading's own, and not quoted in the heading's message."""
        forward = self._prose
        between = alignment.start - forward.letter(heading.end)
        if named and referenced:
            return between <= _BANNER
        if between > (_MOST_REPLACED if alignment.skipped else 0):
            return False
        if named or not len(prose):
            return True
        return _depth_at(forward, alignment.start) == heading.depth + _depth_at(prose, 0)


def choose(matches: Iterable[tuple[Match, Extract]]) -> Extract | None:
    """The clear winner. Of copies that differ only in who got them, any will do."""
    ranked = sorted(matches, key=lambda pair: pair[0], reverse=True)
    if not ranked:
        return None
    best, winner = ranked[0]
    rivals = (extract for match, extract in ranked[1:] if match == best)
    return winner if all(_alike(winner, rival) for rival in rivals) else None


def alternatives(extract: Extract) -> list[str]:
    """A client may have shown either form of a message that has two."""
    both = extract.hidden and "multipart/alternative" in extract.parts
    return [extract.text, extract.hidden] if both else [extract.text]


def _alike(one: Extract, other: Extract) -> bool:
    if identity(one) == identity(other):
        return True
    first, second = Prose(one.text), Prose(other.text)
    if one.attachments != other.attachments and (len(first) < _TELLING or _documents(one)):
        return False
    if first.letters == second.letters:
        return True
    longest = max(len(first), len(second))
    return any(each.same >= 0.9 * longest for each in alignments(first, second))


def _documents(extract: Extract) -> set[str]:
    return set(re.findall(r"^application/(?!.*signature)\S+", extract.parts, re.MULTILINE))


def _readable_subject(extract: Extract) -> bool:
    """A client may have made sense of bytes that we could not."""
    return bool(letters_of(extract.subject)) and "\ufffd" not in extract.subject


def _prefixes(subject: str) -> int:
    return len(re.findall("[:：]", subject.removesuffix(topic(subject))))


def _colleague(original: Extract, heading: Heading | None) -> bool:
    if not heading or not original.sender or names(heading, original.sender):
        return True
    domains = (address.rpartition("@")[2] for address in ADDRESS.findall(original.sender))
    return any(f"@{domain}" in heading.text for domain in domains)


def _depth_at(prose: Prose, letter: int) -> int:
    place = prose.place(letter)
    return depth(prose.text[prose.text.rfind("\n", 0, place) + 1 : place])
