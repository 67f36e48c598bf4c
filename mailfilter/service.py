"""What all front ends in one daemon process share."""

import asyncio
import logging
import signal
import socket
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn, TypeVar, TypeVarTuple

from mailfilter import log
from mailfilter.config import Settings
from mailfilter.errors import StoreError
from mailfilter.filter import Filter
from mailfilter.message import printable
from mailfilter.metrics import Metrics
from mailfilter.store.journal import Journal
from mailfilter.verdict import Arrival, Envelope, Result

LARGE = 128 * 1024  # bytes; smaller mail is scored sooner than a thread could be woken
STALLED_SECONDS = 5.0  # ten times what the worst message takes
GATHERING_TURNS, MOST_GATHERED = 8, 16
TOO_SLOW = "not scored: it took too long"
USE_DATABASE = "use the database"

Value = TypeVar("Value")
Arguments = TypeVarTuple("Arguments")
logger = logging.getLogger(__name__)


class _Stalled(BaseException):
    """Not an Exception, which the code that it interrupts might catch."""


def _interrupt(*_: object) -> NoReturn:
    raise _Stalled


class Service:
    def __init__(self, settings: Settings) -> None:
        self.filter = Filter(settings, offline=True)
        self.journal = Journal(self.filter.store, settings)
        self.metrics = Metrics()
        self._database = ThreadPoolExecutor(1, "database")
        self._scorer = ThreadPoolExecutor(2, "scorer")  # so that one may stall
        self._problems: dict[str, str] = {}
        self._waiting: list[tuple[Arrival, asyncio.Future[Result], float]] = []
        # NumPy gives up the interpreter at every step, and each time would have to wait for it.
        self._scoring = threading.Lock()
        self.filter.store.before_each_statement(self._give_way)
        self.apply(settings)
        signal.signal(signal.SIGALRM, _interrupt)

    def apply(self, settings: Settings) -> None:
        self.settings = self.filter.settings = self.journal.settings = settings
        self.hostname = settings.hostname or socket.gethostname()

    def check(self, raw: bytes, envelope: Envelope) -> Awaitable[Result]:
        """Answers in time whatever happens: if scoring stalls, the message goes unscored."""
        started = time.perf_counter()
        if len(raw) >= LARGE:
            return self._check_aside(raw, envelope, started)
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._gather, loop, GATHERING_TURNS)
        answer: asyncio.Future[Result] = loop.create_future()
        self._waiting.append(((raw, envelope), answer, started))
        return answer

    def _gather(self, loop: asyncio.AbstractEventLoop, turns: int) -> None:
        """Scoring is cheaper together. A turn of an idle loop takes no time, so none is lost."""
        if turns and len(self._waiting) < MOST_GATHERED:
            loop.call_soon(self._gather, loop, turns - 1)
            return
        waiting, self._waiting = self._waiting, []
        with self._scoring:
            results = self._check_here([arrival for arrival, _, _ in waiting])
        now = time.perf_counter()
        for (_, answer, started), result in zip(waiting, results, strict=True):
            self.metrics.scored_in(now - started)
            if not answer.cancelled():
                answer.set_result(result)

    def _give_way(self) -> None:
        with self._scoring:
            pass

    def _check_here(self, mail: list[Arrival]) -> list[Result]:
        signal.setitimer(signal.ITIMER_REAL, STALLED_SECONDS)
        try:
            try:
                return self.filter.check_all(mail)
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except _Stalled:
            return [self.filter.unscored(TOO_SLOW, envelope) for _, envelope in mail]

    async def _check_aside(self, raw: bytes, envelope: Envelope, started: float) -> Result:
        scoring = asyncio.wrap_future(self._scorer.submit(self.filter.check, raw, envelope))
        try:
            result = await asyncio.wait_for(scoring, 4 * STALLED_SECONDS)  # there is a queue
        except TimeoutError:
            result = self.filter.unscored(TOO_SLOW, envelope)
        self.metrics.scored_in(time.perf_counter() - started)
        return result

    def finish(self, result: Result, envelope: Envelope, reply: str, accepted: bool) -> None:
        """Log, count and journal a message, once its sender has been answered."""
        recipients = ">,<".join(map(printable, envelope.recipients))
        reason = f' reason="{result.reason}"' if result.reason else ""
        log.write(
            f"id={result.id} client={printable(envelope.client) or '-'} "
            f"from=<{printable(envelope.sender)}> to=<{recipients}> "
            f'verdict={result.verdict} score={result.score:.2f}{reason} reply="{printable(reply)}"'
        )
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
