"""What the connections to one listener share: its sockets, its limits and its shutdown."""

import asyncio
import logging
import socket
from collections import Counter
from typing import TYPE_CHECKING

from mailfilter.config import Endpoint
from mailfilter.smtp import tls

if TYPE_CHECKING:
    from mailfilter.feedback import Desk
    from mailfilter.service import Service
    from mailfilter.smtp.channel import Channel

DRAIN_SECONDS = 60


class Listener:
    def __init__(self, service: "Service", desk: "Desk", endpoint: Endpoint | None) -> None:
        self.service = service
        self.desk = desk
        self.lmtp = endpoint is not None and endpoint.protocol == "lmtp"
        self.loop = asyncio.get_running_loop()
        self.tls_context = tls.server_context(service.settings.tls)
        self.channels: set[Channel] = set()
        self.outsiders: Counter[str] = Counter()  # open connections of each
        self.buffered = 0  # bytes of large messages
        self.draining = False
        self._servers: list[asyncio.Server] = []
        logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd's chatter

    def accept(self) -> "Channel":
        raise NotImplementedError

    async def start(self, sockets: list[socket.socket]) -> None:
        for sock in sockets:
            server = await self.loop.create_server(self.accept, sock=sock, backlog=socket.SOMAXCONN)
            self._servers.append(server)

    def reload(self) -> None:
        self.tls_context = tls.server_context(self.service.settings.tls)

    async def drain(self) -> None:
        """Accept no more, and finish the messages in flight."""
        self.draining = True
        for server in self._servers:
            server.close()
        for channel in list(self.channels):
            channel.wind_down()
        deadline = self.loop.time() + DRAIN_SECONDS
        while self.channels and self.loop.time() < deadline:
            await asyncio.sleep(0.02)
