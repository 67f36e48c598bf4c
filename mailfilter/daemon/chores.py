"""The background work of a worker. It runs on the database thread, off the mail's path."""

import asyncio
import logging
import time
from collections.abc import Callable

from mailfilter.errors import MailfilterError
from mailfilter.service import Service

logger = logging.getLogger(__name__)


class Chores:
    def __init__(self, service: Service, housekeeper: bool) -> None:
        self.service = service
        self.schedule = [
            ("read new lessons", service.filter.refresh, 0.25),
            ("write the journal", service.journal.flush, 0.5),
        ]
        if housekeeper:  # one worker does these for all
            self.schedule += [
                ("use the database", self._probe, 2.0),
                ("learn from unreported mail", self._presume, 60.0),
                ("expire old records", self._expire, 300.0),
            ]
        self.tasks: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        """Catch up with the lessons, unless the database keeps us waiting."""
        self.tasks = [asyncio.create_task(self._repeat(*chore)) for chore in self.schedule]
        caught_up = asyncio.create_task(self._do(*self.schedule[0][:2]))
        await asyncio.wait([caught_up], timeout=0.5)

    async def stop(self) -> None:
        for task in self.tasks:
            task.cancel()
        await self._do("write the journal", self.service.journal.flush)
        await self._do("close the database", self.service.filter.close)

    async def _repeat(self, task: str, work: Callable[[], object], seconds: float) -> None:
        await asyncio.sleep(min(seconds, 1))
        while True:
            done = await self._do(task, work)
            await asyncio.sleep(seconds if done else min(seconds, 2))

    async def _do(self, task: str, work: Callable[[], object]) -> bool:
        problem = None
        try:
            await self.service.run(work)
        except (MailfilterError, OSError) as error:
            problem = str(error)
        except Exception as error:
            logger.exception("a fault in mailfilter")
            problem = repr(error)
        self.service.set_problem(task, problem)
        return problem is None

    def _probe(self) -> None:
        store = self.service.filter.store
        for lesson in store.lessons(limit=1):
            self.service.metrics.last_lesson = lesson.taught_at
        with store.writing():
            pass

    def _presume(self) -> None:
        now = time.time()
        self.service.filter.presume(self.service.journal.matured(now), now)

    def _expire(self) -> None:
        now = time.time()
        self.service.journal.expire(now)
        self.service.filter.maintain(now)
