"""Decides which message an inline forward quotes. In doubt, none."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from mailfilter.feedback import fit
from mailfilter.feedback.alignment import (
    Alignment,
    Prose,
    alignments,
    letters_of,
    may_begin_in,
    undecorated,
)
from mailfilter.feedback.heading import Heading, Top
from mailfilter.message import Extract, identity
from mailfilter.store.journal_index import ADDRESS, topic

_DOCUMENT = re.compile(r"^application/(?!.*signature)\S+", re.MULTILINE)


class Ties(NamedTuple):
    """What a forward and a message have in common besides their text."""

    attachments: int
    links: int
    referenced: bool


class Match(NamedTuple):
    """Better matches sort higher."""

    explained: int  # letters in common, less differences
    complete: bool
    subject: bool
    sender: bool
    ties: Ties
    exact: bool = False  # so that no other message could be a better one


class Forward:
    def __init__(self, report: Extract, references: Collection[str]) -> None:
        self._report = report
        self._references = references
        self._top = Top(report.text, report.subject)
        self._verbatim, self._bare = Prose(report.text), Prose(undecorated(report.text))
        self._attachments = set(report.attachments.split())
        self._links = set(report.links.split())

    def match(self, original: Extract) -> Match | None:
        ties = Ties(
            len(self._attachments.intersection(original.attachments.split())),
            len(self._links.intersection(original.links.split())),
            original.message_id.strip("<>") in self._references,
        )
        if not ties.attachments and self._carries_other_files(original):
            return None
        best = max(self._by_text(original, ties), default=None)
        return best or self._by_heading(original, ties)

    def _by_text(self, original: Extract, ties: Ties) -> Iterator[Match]:
        for text in alternatives(original):
            for prose, forward in self._forms(text):
                below = forward.letter(self._top.start)
                found = alignments(prose, forward, below)
                if below and all(each.unread for each in found):  # the heading may be the text's
                    found += alignments(prose, forward)
                for alignment in found:
                    if match := self._judge(original, prose, forward, alignment, ties):
                        yield match
                        if match.exact:
                            return

    def _forms(self, text: str) -> Iterator[tuple[Prose, Prose]]:
        """Both texts as they are, and then without what clients add or rewrite."""
        if may_begin_in(text, self._verbatim):
            yield Prose(text), self._verbatim
        if may_begin_in(undecorated(text[:2000]).lstrip(), self._bare):
            bare = undecorated(text)
            if bare != text or len(self._bare) != len(self._verbatim):
                yield Prose(bare), self._bare

    def _judge(
        self, original: Extract, text: Prose, forward: Prose, alignment: Alignment, ties: Ties
    ) -> Match | None:
        if not fit.is_copy(text, forward, alignment):
            return None
        heading = self._top.heading(original, forward.place(alignment.start))
        if heading and not fit.follows(heading, text, forward, alignment, ties.referenced):
            return None
        subject = self._top.subject_agrees(original, heading)
        sender = heading is not None and heading.sender
        whole = not alignment.unread and alignment.differences <= alignment.same // 100
        telling = alignment.same >= fit.TELLING
        if subject is False:
            # A campaign varies its sender too. From one firm, such a text is boilerplate.
            enough = whole and alignment.same >= fit.DISTINCT and not _one_firm(original, heading)
        elif whole and telling:
            enough = bool(subject or sender or ties.referenced or (heading and not original.sender))
        else:
            if self._references and not ties.referenced and alignment.unread:
                return None
            # Replies by different people begin alike, by quoting the same words.
            own_words = topic(original.subject) == original.subject and not fit.depth(text, 0)
            placed = heading and (not original.sender or (telling and own_words))
            titled = subject or not letters_of(original.subject)
            enough = bool(titled and (sender or ties.referenced or ties.attachments or placed))
        if not enough:
            return None
        exact = bool(whole and telling and subject and not alignment.differences)
        explained = alignment.same - alignment.differences
        return Match(explained, not alignment.unread, bool(subject), sender, ties, exact)

    def _by_heading(self, original: Extract, ties: Ties) -> Match | None:
        """For a message without text, or one whose HTML the client has put in its own words."""
        heading = self._top.heading(original)
        if not heading or not (heading.sender or ties.attachments):
            return None
        subject = self._top.subject_agrees(original, heading)
        if not subject and letters_of(original.subject):
            return None
        text, forward = Prose(undecorated(original.text)), self._bare
        start = forward.letter(heading.end)
        explained = fit.retold(original, text, forward, start) if original.markup else 0
        if explained or (not len(text) and (any(ties) or fit.only_a_signature(forward, start))):
            return Match(explained, False, bool(subject), heading.sender, ties)
        return None

    def _carries_other_files(self, original: Extract) -> bool:
        """A scanner sends one text with every document. But a picture may be a signature's."""
        if not (self._attachments and original.attachments):
            return False
        return len(original.text) < fit.TELLING or bool(
            _documents(original) & _documents(self._report)
        )


def choose(matches: Iterable[tuple[Match, Extract]]) -> Extract | None:
    """The clear winner. Of copies of one campaign, any will do."""
    ranked = sorted(matches, key=lambda pair: pair[0], reverse=True)
    if not ranked:
        return None
    best, winner = ranked[0]
    rivals = (extract for match, extract in ranked[1:] if match == best)
    return winner if all(_alike(winner, rival) for rival in rivals) else None


def alternatives(extract: Extract) -> list[str]:
    """A client may have shown either form of a message that has two."""
    both = len(extract.hidden) > fit.TELLING and "multipart/alternative" in extract.parts
    return [extract.text, extract.hidden] if both else [extract.text]


def _alike(one: Extract, other: Extract) -> bool:
    if identity(one) == identity(other):
        return True
    first, second = Prose(one.text), Prose(other.text)
    if one.attachments != other.attachments and (len(first) < fit.TELLING or _documents(one)):
        return False
    longest = max(len(first), len(second))
    return not longest or any(each.same >= 0.9 * longest for each in alignments(first, second))


def _documents(extract: Extract) -> set[str]:
    return set(_DOCUMENT.findall(extract.parts))


def _one_firm(original: Extract, heading: Heading | None) -> bool:
    if not heading or heading.sender or not original.sender:
        return True
    domains = (address.rpartition("@")[2] for address in ADDRESS.findall(original.sender))
    return any(f"@{domain}" in heading.text for domain in domains)
