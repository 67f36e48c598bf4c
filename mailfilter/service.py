"""What all front ends in one daemon process share."""

import asyncio
import logging
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from mailfilter import log
from mailfilter.checker import Checker
from mailfilter.config import Settings
from mailfilter.errors import StoreError
from mailfilter.filter import Filter
from mailfilter.message import printable
from mailfilter.metrics import Metrics
from mailfilter.store.journal import Journal
from mailfilter.verdict import Envelope, Result

USE_DATABASE = "use the database"

Value = TypeVar("Value")
Arguments = TypeVarTuple("Arguments")
logger = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings) -> None:
        self.filter = Filter(settings, offline=True)
        self.journal = Journal(self.filter.store, settings)
        self.metrics = Metrics()
        self._database = ThreadPoolExecutor(1, "database")
        self._problems: dict[str, str] = {}
        self.check = Checker(self.filter, self.metrics).check
        self.apply(settings)

    def apply(self, settings: Settings) -> None:
        self.settings = self.filter.settings = self.journal.settings = settings
        self.hostname = settings.hostname or socket.gethostname()

    def finish(self, result: Result, envelope: Envelope, reply: str, accepted: bool) -> None:
        """Log, count and journal a message, once its sender has been answered."""
        client, sender, recipients = envelope
        reason = f' reason="{result.reason}"' if result.reason else ""
        line = (
            f"id={result.id} client={client or '-'} from=<{sender}> to=<{'>,<'.join(recipients)}> "
            f'verdict={result.verdict} score={result.score:.2f}{reason} reply="{reply}"'
        )
        log.write(printable(line))
        self.metrics.finished(result, accepted)
        if accepted or result.reject:  # deferred mail comes again
            self.journal.record(result, envelope)

    async def run(self, function: Callable[[*Arguments], Value], *arguments: *Arguments) -> Value:
        """Call a blocking function on the database thread."""
        try:
            return await asyncio.wrap_future(self._database.submit(function, *arguments))
        except StoreError as error:
            self.set_problem(USE_DATABASE, str(error))
            raise

    def reported(self, outcome: str) -> None:
        self.metrics.count("reports", outcome)

    def next_hop_failed(self) -> None:
        self.metrics.count("next_hop_failures")

    def set_problem(self, task: str, problem: str | None) -> None:
        """Note why we cannot do `task`, or that we can. Only a change is logged."""
        if problem is None:
            if self._problems.pop(task, None):
                logger.info("able to %s again", task)
        elif self._problems.get(task) != (text := f"cannot {task}: {printable(problem)}"):
            self._problems[task] = text
            logger.error(text)

    def cannot(self, task: str) -> bool:
        return task in self._problems

    def problems(self) -> list[str]:
        return list(self._problems.values())
