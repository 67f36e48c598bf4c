"""Receives reports: authorise, find the originals, learn, answer."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from mailfilter import log
from mailfilter.config.feedback import mailbox
from mailfilter.errors import AllowanceError, StoreError
from mailfilter.feedback import answers, receipts, report
from mailfilter.feedback.addresses import Target, target
from mailfilter.feedback.answers import Answer, RefusedError
from mailfilter.feedback.originals import Finder
from mailfilter.feedback.report import Report
from mailfilter.message import Extract, printable
from mailfilter.model.records import Outcome
from mailfilter.service import Service
from mailfilter.store import reporters
from mailfilter.verdict import Label

Send = Callable[[str, str, bytes], Awaitable[object]]

_MOST_RECEIPTS = 100  # on their way at once
_OTHERS_FLUSH = 0.7  # seconds in which other workers and hosts write their journal entries

logger = logging.getLogger(__name__)


class Desk:
    def __init__(self, service: Service, send: Send) -> None:
        self._service = service
        self._send = send
        self._receipts: set[asyncio.Task[None]] = set()

    def target(self, recipient: str) -> Target | None:
        """What mail to this recipient asks for, if it is a feedback address."""
        return target(recipient, self._service.settings.feedback)

    async def warm(self) -> None:
        """Index the journal, leaving gaps for other work. A report would finish the job."""
        feedback = self._service.settings.feedback
        with suppress(StoreError):
            while (feedback.spam or feedback.ham) and not await self._service.run(
                self._service.journal.catch_up, 1
            ):
                pass

    async def admit(self, sender: str, recipient: str, trusted: bool) -> Answer:
        """The answer to RCPT."""
        try:
            await self._authorise(sender, recipient, trusted)
        except Exception as error:
            return self._conclude(sender, _excuse(error))
        return answers.ADMITTED

    async def receive(self, raw: bytes, sender: str, recipient: str, trusted: bool) -> Answer:
        """The answer to DATA: 250 only once the lessons are committed."""
        who, read = sender, None
        try:
            who, label = await self._authorise(sender, recipient, trusted)
            read = await self._service.run(self._accept, raw, who)
            taught = await self._find(raw, read, who)
            outcomes = await self._service.run(self._service.filter.learn, taught, label, who)
        except Exception as error:
            answer = _excuse(error)
            if read and answer.code >= 500:
                self._tell(who, read, *receipts.refusal(answer))
            return self._conclude(who, answer)
        untrained = self._service.filter.untrained
        self._tell(who, read, *receipts.lessons(taught, outcomes, label, untrained))
        return self._conclude(who, answers.learned(outcomes, label), outcomes)

    async def _authorise(self, sender: str, recipient: str, trusted: bool) -> tuple[str, Label]:
        found = self.target(recipient)
        if not found:
            raise RefusedError(answers.NO_SUCH_ADDRESS)
        if not (trusted or found.key):
            raise RefusedError(answers.OUTSIDER)
        local, _, domain = mailbox(sender).rpartition("@")
        if not (local and domain) or local == "mailer-daemon":
            raise RefusedError(answers.NO_SENDER)
        if not found.key:
            return mailbox(sender), found.label
        if holder := await self._service.run(self._holder, found.key):
            return holder, found.label
        raise RefusedError(answers.NO_SUCH_ADDRESS)

    def _holder(self, key: str) -> str | None:
        with self._service.filter.store.reading() as db:
            return reporters.holder(db, key)

    def _accept(self, raw: bytes, who: str) -> Report:
        """Count the report against its sender's limit, whatever becomes of it."""
        read = report.read(raw)
        count, limit = len(read.attached) or 1, self._service.settings.feedback.daily_limit
        if count > limit:
            raise RefusedError(answers.TOO_MANY)
        with self._service.filter.store.writing(durable=False) as db:
            if not reporters.charge(db, who, count, limit, time.time()):
                raise RefusedError(answers.TOO_FAST)
        return read

    async def _find(self, raw: bytes, read: Report, who: str) -> list[Extract]:
        service, settings = self._service, self._service.settings
        mailboxes = settings.feedback.mailboxes_of(who)
        finder = Finder(service.journal, service.filter.extract, mailboxes)
        try:
            return await service.run(finder.originals, raw, read)
        except RefusedError:
            if settings.workers == 1 and not settings.database:
                raise
        await asyncio.sleep(_OTHERS_FLUSH)
        return await service.run(finder.originals, raw, read)

    def _conclude(self, who: str, answer: Answer, outcomes: list[Outcome] | None = None) -> Answer:
        failure = "deferred" if answer.code < 500 else "refused"
        for outcome in [each.change for each in outcomes] if outcomes else [failure]:
            self._service.reported(outcome)
        who = printable(reporters.SECRET.sub("", who))
        log.write(f'report from=<{who}> reply="{answer.code} {answer.text}"')
        return answer

    def _tell(self, who: str, read: Report, subject: str, text: str) -> None:
        wanted = self._service.settings.feedback.receipts and not read.quiet
        if wanted and len(self._receipts) < _MOST_RECEIPTS:
            task = asyncio.create_task(self._deliver(who, subject, text, read.message_id))
            self._receipts.add(task)
            task.add_done_callback(self._receipts.discard)

    async def _deliver(self, who: str, subject: str, text: str, answered: str) -> None:
        # From the postmaster, so that an answer to a receipt cannot become a report.
        sender = f"postmaster@{who.rpartition('@')[2]}"
        try:
            await self._send("", who, receipts.compose(subject, text, sender, who, answered))
        except Exception as error:
            logger.warning("no receipt for <%s>: %s", printable(who), printable(str(error)))


def _excuse(error: Exception) -> Answer:
    if isinstance(error, RefusedError):
        return error.answer
    if isinstance(error, AllowanceError):
        return answers.OVERRULING
    # Our own fault must not bounce the report.
    logger.error("cannot take a report: %s", error, exc_info=not isinstance(error, StoreError))
    return answers.UNAVAILABLE
