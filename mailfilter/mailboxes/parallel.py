"""A function applied to every message, on all cores.

Each batch gets a process of its own. It inherits the function and the batch, so only results
cross a pipe, and it ends by itself, whatever becomes of its parent.
"""

import os
import pickle
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Generic, TypeVar

from mailfilter.errors import MailfilterError
from mailfilter.mailboxes.files import File
from mailfilter.mailboxes.items import Item, Unreadable
from mailfilter.mailboxes.sources import find

T = TypeVar("T")
Job = File | Item | Unreadable

_ALONE = 40  # jobs done before any fork: enough for small inputs, and to finish lazy imports
_BATCH_JOBS = 500
_BATCH_BYTES = 8 * 1024 * 1024
_LARGE_FILE = 256 * 1024  # it may be an mbox, whose messages are shared out
_MOST_WORKERS = 16  # more would wait for the parent


def map_messages(
    function: Callable[[bytes], T], paths: Iterable[str]
) -> Iterator[tuple[str, T] | Unreadable]:
    """Each message's source and `function(raw)`, in order. The values must be picklable."""
    jobs = _jobs(paths)
    cores = min(_cores(), _MOST_WORKERS)
    yield from _apply(function, islice(jobs, _ALONE) if cores > 1 else jobs)
    workers: deque[_Worker[tuple[str, T] | Unreadable]] = deque()
    try:
        for batch in _batches(jobs):
            workers.append(_Worker(partial(_apply, function, batch)))
            if len(workers) > cores:  # one more than cores, so that none idles while we read
                yield from workers[0].results()
                workers.popleft().end()
        for worker in workers:
            yield from worker.results()
    finally:
        for worker in workers:
            worker.end()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _jobs(paths: Iterable[str]) -> Iterator[Job]:
    for path in paths:
        for job in find(path):
            if isinstance(job, File) and (job.size is None or job.size > _LARGE_FILE):
                yield from job.read()
            else:
                yield job


def _batches(jobs: Iterator[Job]) -> Iterator[list[Job]]:
    """The first are small, so that a few hundred messages are shared out too."""
    batch: list[Job] = []
    most, weight = 100, 0
    for job in jobs:
        batch.append(job)
        weight += len(job.raw) if isinstance(job, Item) else getattr(job, "size", 0)
        if len(batch) >= most or weight >= _BATCH_BYTES:
            yield batch
            batch, most, weight = [], min(most + 100, _BATCH_JOBS), 0
    if batch:
        yield batch


def _apply(
    function: Callable[[bytes], T], jobs: Iterable[Job]
) -> Iterator[tuple[str, T] | Unreadable]:
    for job in jobs:
        for item in job.read() if isinstance(job, File) else [job]:
            yield item if isinstance(item, Unreadable) else (item.source, function(item.raw))


class _Worker(Generic[T]):
    def __init__(self, produce: Callable[[], Iterable[T]]) -> None:
        reading, writing = os.pipe()
        # Ctrl-C is for the parent, which then ends its workers.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            self._pid = os.fork()
            if not self._pid:
                try:
                    os.close(reading)
                    self._work(produce, writing)
                finally:
                    os._exit(0)  # the parent's files and database connections are not ours to close
            os.close(writing)
            self._pipe = os.fdopen(reading, "rb")
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    @staticmethod
    def _work(produce: Callable[[], Iterable[T]], writing: int) -> None:
        try:
            outcome = pickle.dumps(list(produce()))
        except Exception as error:
            outcome = pickle.dumps(error)
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(outcome)

    def results(self) -> list[T]:
        try:
            outcome: list[T] | Exception = pickle.load(self._pipe)
        except (EOFError, pickle.UnpicklingError):
            raise MailfilterError("a worker process was killed; is memory short?") from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def end(self) -> None:
        self._pipe.close()
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
