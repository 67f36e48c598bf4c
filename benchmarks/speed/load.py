"""Sends a bounded number of messages to a port on loopback, and times each."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, islice

import psutil
import uvloop

from benchmarks.speed.clients import Client
from benchmarks.speed.sink import is_scored

CONNECTIONS = 8
LONGEST = 300  # seconds


@dataclass
class Load:
    client: type[Client]
    requests: Sequence[Sequence[bytes]]
    count: int
    reconnect: bool = False  # for each message
    connections: int = CONNECTIONS
    rate: float | None = None  # messages a second; by default, as many as are taken
    finished: Callable[[], bool] = bool  # ends the load early

    latencies: list[float] = field(default_factory=list, init=False)
    scored: int = field(default=0, init=False)  # answers that held a score
    stolen: float = field(default=0.0, init=False)  # cores that the host kept from this machine

    def share(self, number: int, of: int) -> "Load":
        """One of several loads that together send the same mail."""
        start, stop = self.count * number // of, self.count * (number + 1) // of
        requests = list(islice(cycle(self.requests), start, stop))
        return replace(self, requests=requests, count=len(requests))

    def run(self, port: int) -> None:
        uvloop.run(self.drive(port))

    async def drive(self, port: int) -> None:
        stolen = psutil.cpu_times().steal
        queue, started = enumerate(islice(cycle(self.requests), self.count)), time.perf_counter()
        async with asyncio.timeout(LONGEST), asyncio.TaskGroup() as group:
            for _ in range(self.connections):
                group.create_task(self._work(port, queue, started))
        self.stolen = (psutil.cpu_times().steal - stolen) / (time.perf_counter() - started)

    async def _work(
        self, port: int, queue: Iterator[tuple[int, Sequence[bytes]]], started: float
    ) -> None:
        client = None if self.reconnect else await self._connect(port)
        for number, request in queue:
            if self.finished():
                break
            since = await self._turn(started + number / self.rate) if self.rate else None
            since = since or time.perf_counter()
            session = client or await self._connect(port)
            answer = await session.send(request)
            self.latencies.append(time.perf_counter() - since)
            self.scored += is_scored(answer)
            if not client:
                await session.end()
        if client:
            await client.end()

    @staticmethod
    async def _turn(due: float) -> float:
        """When a message's wait began. One that found every connection busy has waited already."""
        if (early := due - time.perf_counter()) <= 0:
            return due
        await asyncio.sleep(early)
        return time.perf_counter()

    async def _connect(self, port: int) -> Client:
        client = self.client(*await asyncio.open_connection("127.0.0.1", port))
        await client.begin()
        return client
