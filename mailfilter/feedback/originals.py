"""Which messages a report is about."""

from collections.abc import Collection

from mailfilter.feedback import answers
from mailfilter.feedback.answers import RefusedError
from mailfilter.feedback.report import Report
from mailfilter.filter import Filter
from mailfilter.message import Extract
from mailfilter.store.journal import Journal
from mailfilter.store.reporters import redacted


def find(
    raw: bytes, report: Report, mailboxes: Collection[str], filter: Filter, journal: Journal
) -> list[Extract]:
    if not report.attached:
        raise RefusedError(report.unreadable or answers.NO_MATCH)
    return [redacted(filter.extract(each)) for each in report.attached]
