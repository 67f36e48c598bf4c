"""The background work of a worker. It runs on the database thread, off the mail's path."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from mailfilter.errors import MailfilterError
from mailfilter.service import USE_DATABASE, Service
from mailfilter.store import health

RETRY_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Chore(NamedTuple):
    task: str  # follows "cannot" in the log
    work: Callable[[], bool | None]  # true if there is more to do at once
    seconds: float = 0.0


class Chores:
    def __init__(self, service: Service, housekeeper: bool) -> None:
        self.service = service
        self.refresh = Chore("read new lessons", service.filter.refresh, 0.25)
        self.flush = Chore("write the journal", service.journal.flush, 0.3)
        self.schedule = [
            self.refresh,
            self.flush,
            Chore(USE_DATABASE, self._probe, 2),
            Chore("expire the journal", lambda: service.journal.expire(time.time()), 60),
        ]
        if housekeeper:  # one worker does these for all
            self.schedule += [
                Chore("learn from unreported mail", self._presume, 60),
                Chore("maintain the model", lambda: service.filter.maintain(time.time()), 300),
            ]

    async def start(self) -> None:
        """Catch up with the lessons first, unless the database keeps us waiting."""
        first = [asyncio.create_task(self._do(self.refresh))]
        await asyncio.wait(first, timeout=0.5)
        self.tasks = [asyncio.create_task(self._repeat(chore)) for chore in self.schedule]

    async def stop(self) -> None:
        for task in self.tasks:
            task.cancel()
        await self._do(self.flush)
        await self._do(Chore("close the database", self.service.filter.close))

    async def _repeat(self, chore: Chore) -> None:
        while True:
            await asyncio.sleep(await self._do(chore))

    async def _do(self, chore: Chore) -> float:
        """Return the seconds until it is due again."""
        pause, problem = await self.service.run(_attempt, chore)
        self.service.set_problem(chore.task, problem)
        return pause

    def _probe(self) -> None:
        store = self.service.filter.store
        health.check(store, thorough=self.service.cannot(USE_DATABASE))
        self.service.metrics.last_lesson = max(
            (lesson.taught_at for lesson in store.lessons(limit=1)), default=0.0
        )

    def _presume(self) -> bool:
        now = time.time()
        if extracts := self.service.journal.matured(now):
            self.service.filter.presume(extracts, now)
        return bool(extracts)


def _attempt(chore: Chore) -> tuple[float, str | None]:
    try:
        return 0 if chore.work() else chore.seconds, None
    except (MailfilterError, OSError) as error:
        return RETRY_SECONDS, str(error)
    except Exception as error:
        logger.exception("a fault in mailfilter")
        return max(chore.seconds, RETRY_SECONDS), repr(error)
