"""The part of the daemon that handles mail: one service and the front ends on it."""

import asyncio
import gc
import logging
import sys
from functools import partial

from mailfilter.config import Settings
from mailfilter.daemon.chores import Chores
from mailfilter.daemon.listeners import LISTENERS, Sockets, load
from mailfilter.daemon.role import Status
from mailfilter.feedback import Desk
from mailfilter.service import Service
from mailfilter.smtp import send

CLOSING_SECONDS = 10  # for the last write to a database that may be gone

logger = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: Settings, sockets: Sockets, housekeeper: bool) -> None:
        self.service = Service(settings)
        self.desk = Desk(self.service, partial(send, self.service))
        self.chores = Chores(self.service, housekeeper)
        self.front_ends = [
            (load(front_end)(self.service, self.desk), sockets[name])
            for name in sockets
            if (front_end := LISTENERS[name].front_end)
        ]

    async def start(self) -> None:
        await self.chores.start()
        for front_end, sockets in self.front_ends:
            await front_end.start(sockets)
        self.warming = asyncio.create_task(self.desk.warm())
        # How long mail waits for another thread's Python code. Less would waste CPU on switching.
        sys.setswitchinterval(0.0005)
        # A full collection of everything imported would stop the mail for tens of milliseconds.
        gc.freeze()

    async def apply(self, settings: Settings) -> None:
        self.service.apply(settings)
        for front_end, _ in self.front_ends:
            front_end.reload()

    async def status(self) -> Status:
        return Status(self.service.metrics, self.service.problems(), self.service.filter.untrained)

    async def drain(self) -> None:
        self.warming.cancel()
        await asyncio.gather(*(front_end.drain() for front_end, _ in self.front_ends))
        try:
            await asyncio.wait_for(self.chores.stop(), CLOSING_SECONDS)
        except TimeoutError:
            logger.error("the database does not answer; the journal may lack the latest mail")
