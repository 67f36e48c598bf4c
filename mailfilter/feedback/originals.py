"""Which messages a report is about, each as it first arrived where the journal still has it."""

import re
from collections.abc import Callable, Collection
from email.utils import parsedate_to_datetime

from mailfilter.feedback import answers, inline
from mailfilter.feedback.alignment import Prose, alignments, letters_of, undecorated
from mailfilter.feedback.answers import RefusedError
from mailfilter.feedback.heading import Heading, Top
from mailfilter.feedback.inline import Forward, Match
from mailfilter.feedback.report import Report, our_id
from mailfilter.message import Extract, identity
from mailfilter.store.journal import Entry, Journal
from mailfilter.store.journal_index import ADDRESS, owners
from mailfilter.store.reporters import redacted

_EFFORT = 200_000  # characters of candidates to compare, with a flat charge for each
_CHARGE = 2000
_CARRIES_MAIL = re.compile(r"^message/|\.(?:eml|msg)$", re.MULTILINE | re.IGNORECASE)
_ADDED_IN_DELIVERY = 600  # letters: a banner, a disclaimer


class Finder:
    """Sees only one reporter's own mail."""

    def __init__(
        self, journal: Journal, extract: Callable[[bytes], Extract], mailboxes: Collection[str]
    ) -> None:
        self._journal = journal
        self._extract = extract
        self._mailboxes = mailboxes

    def originals(self, raw: bytes, report: Report) -> list[Extract]:
        self._journal.flush()
        self._journal.catch_up()
        whole = self._read(raw)
        own = not owners(ADDRESS.findall(whole.sender)).isdisjoint(self._mailboxes)
        if (report.resent or not own) and (redirected := self._first_arrival(whole, raw)):
            return [redirected]
        if report.resent:
            return [_substantial(whole)]
        if report.attached:
            return self._attached(report, whole)
        if quoted := self._quoted(whole, report.references):
            return [quoted]
        kept = self._journal.settings.journal.enabled
        raise RefusedError(report.unreadable or (answers.NO_MATCH if kept else answers.NO_JOURNAL))

    def _read(self, raw: bytes) -> Extract:
        return redacted(self._extract(raw))

    def _attached(self, report: Report, whole: Extract) -> list[Extract]:
        copies = [self._read(raw) for raw in report.attached]
        top = Top(self._extract(report.own_text).text, whole.subject)
        if top.has_heading and not any(_heads(top.heading(copy), copy) for copy in copies):
            # It quotes some other message, and the attachments may only have come with that.
            quoted = self._quoted(whole, report.references) or self._quoted(
                self._read(report.own_text)._replace(subject=whole.subject), report.references
            )
            if not quoted:
                raise RefusedError(answers.NOT_ITS_OWN)
            if _CARRIES_MAIL.search(quoted.parts):
                return [quoted]
        found = (
            self._first_arrival(copy, raw) or _substantial(copy)
            for copy, raw in zip(copies, report.attached, strict=True)
        )
        return list({identity(extract): extract for extract in found}.values())

    def _quoted(self, report: Extract, references: Collection[str]) -> Extract | None:
        for text in inline.alternatives(report):
            if matches := self._matches(report._replace(text=text), references):
                return inline.choose(matches)
        return None

    def _matches(self, report: Extract, references: Collection[str]) -> list[tuple[Match, Extract]]:
        forward = Forward(report, references)
        matches, seen, effort = [], set(), 0
        for page in self._journal.candidates(report, references, self._mailboxes):
            for entry, extract in page:
                copy = entry.identity, extract.sender, extract.message_id.strip("<>") in references
                if effort < _EFFORT and copy not in seen:
                    seen.add(copy)
                    effort += _CHARGE + len(extract.text)
                    if match := forward.match(extract):
                        matches.append((match, extract))
            if effort >= _EFFORT or any(match.exact for match, _ in matches):
                break
        return matches

    def _first_arrival(self, copy: Extract, raw: bytes) -> Extract | None:
        """The journalled message of which this is a copy, perhaps one that a client rebuilt."""
        references = [copy.message_id.strip("<>")]
        page = next(self._journal.candidates(copy, references, self._mailboxes), [])
        id, name = our_id(raw), identity(copy)
        ranked = [
            ((entry.identity == name, entry.id == id, _same_id(extract, copy)), extract)
            for entry, extract in page
            if entry.identity == name or _is_rebuilt(entry, extract, copy, id)
        ]
        return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _heads(heading: Heading | None, extract: Extract) -> bool:
    if not heading or heading.subject is False:
        return False
    return heading.sender or (bool(heading.subject) and not extract.sender)


def _substantial(extract: Extract) -> Extract:
    if not (extract.subject or extract.text or extract.links or extract.attachments):
        raise RefusedError(answers.EMPTY)
    return extract


def _same_id(one: Extract, other: Extract) -> bool:
    return bool(one.message_id) and one.message_id == other.message_id


def _is_rebuilt(entry: Entry, original: Extract, copy: Extract, id: str) -> bool:
    """A link in the header says which message a copy is, and the content must confirm it."""
    same_sender = ADDRESS.findall(original.sender)[-1:] == ADDRESS.findall(copy.sender)[-1:]
    dated = _date(original) is not None and _date(original) == _date(copy)
    if not (entry.id == id or _same_id(original, copy) or (dated and same_sender)):
        return False
    if not letters_of(copy.subject).endswith(letters_of(original.subject)):
        return False
    if not set(original.attachments.split()) <= set(copy.attachments.split()):
        return False
    rebuilt = Prose(undecorated(copy.text))
    for prose in map(Prose, map(undecorated, inline.alternatives(original))):
        surplus = _ADDED_IN_DELIVERY if entry.id == id else min(len(prose), _ADDED_IN_DELIVERY)
        if prose.letters == rebuilt.letters and (prose.letters or entry.id == id):
            return True
        for each in alignments(prose, rebuilt):
            kept = not each.replaced and each.same >= 0.95 * len(prose)
            if kept and len(rebuilt) - each.same <= surplus:
                return True
    return False


def _date(extract: Extract) -> float | None:
    field = re.search("^date:(.*)", extract.headers, re.MULTILINE)
    try:
        return parsedate_to_datetime(field[1] if field else "").timestamp()
    except (ValueError, OverflowError):
        return None
