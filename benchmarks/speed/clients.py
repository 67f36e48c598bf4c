"""The client's side of each protocol. A message is encoded beforehand, to keep the load light."""

import re
import struct
from asyncio import StreamReader, StreamWriter
from collections.abc import Sequence

SENDER, RECIPIENT = "sender@example.net", "user@example.org"


class RefusedError(Exception):
    pass


def crlf(raw: bytes) -> bytes:
    return raw.replace(b"\r\n", b"\n").removesuffix(b"\n").replace(b"\n", b"\r\n") + b"\r\n"


class Client:
    """One request to a connection; the answer ends when the server closes it."""

    def __init__(self, reader: StreamReader, writer: StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    async def begin(self) -> None:
        pass

    async def send(self, request: Sequence[bytes]) -> bytes:
        self.writer.writelines(request)
        return await self.reader.read()

    async def end(self) -> None:
        self.writer.close()


def spamd(raw: bytes) -> list[bytes]:
    return [b"HEADERS SPAMC/1.5\r\nContent-length: %d\r\n\r\n" % len(raw) + raw]


def rspamd(raw: bytes) -> list[bytes]:
    return [b"POST /checkv2 HTTP/1.0\r\nContent-Length: %d\r\n\r\n" % len(raw) + raw]


def smtp(raw: bytes, sender: str = SENDER, to: Sequence[str] = (RECIPIENT,)) -> list[bytes]:
    commands = [f"MAIL FROM:<{sender}>", *(f"RCPT TO:<{address}>" for address in to), "DATA"]
    content = crlf(raw).replace(b"\n.", b"\n..") + b".\r\n"
    return [*(f"{command}\r\n".encode() for command in commands), content]


class Smtp(Client):
    """Waits for each reply, as Postfix does with a proxy filter."""

    async def begin(self) -> None:
        await self.send([b"", b"EHLO client.example.net\r\n"])

    async def send(self, request: Sequence[bytes]) -> bytes:
        for step in request:
            self.writer.write(step)
            while (reply := await self.reader.readline())[3:4] == b"-":
                pass
            if not reply.startswith((b"2", b"3")):
                raise RefusedError(f"{step[:60]!r} got the reply {reply!r}")
        return reply

    async def end(self) -> None:
        await self.send([b"QUIT\r\n"])
        await super().end()


# The bits of libmilter's SMFIP_NO* and SMFIP_NR_* flags, by command.
UNWANTED = dict(zip(b"CHMRBLNT", (0, 1, 2, 3, 4, 5, 6, 9), strict=True))
UNANSWERED = dict(zip(b"LCHMRTNB", (7, 12, 13, 14, 15, 16, 18, 19), strict=True))


def packet(command: bytes, data: bytes = b"") -> bytes:
    return struct.pack("!I", len(data) + 1) + command + data


def milter(raw: bytes) -> list[bytes]:
    head, _, body = crlf(raw).partition(b"\r\n\r\n")
    fields = re.findall(rb"^([!-9;-~]+): ?(.*(?:\n[ \t].*)*)", head.translate(None, b"\r\0"), re.M)
    return [
        packet(b"M", f"<{SENDER}>\0".encode()),
        packet(b"R", f"<{RECIPIENT}>\0".encode()),
        packet(b"T"),
        *(packet(b"L", b"%b\0%b\0" % field) for field in fields),
        packet(b"N"),
        *(packet(b"B", body[at : at + 65535]) for at in range(0, len(body), 65535)),
        packet(b"E"),
    ]


class Milter(Client):
    """Offers what Postfix offers, and leaves out the steps and replies that the milter waives."""

    OFFER = packet(b"O", struct.pack("!III", 6, 0x1FF, 0x1FFFFF))
    CONNECT = packet(b"C", b"client.example.net\x004\x12\x34192.0.2.1\0")

    async def begin(self) -> None:
        self.writer.write(self.OFFER)
        flags = struct.unpack_from("!III", await self._packet(), 1)[2]
        self._unwanted = {step for step, bit in UNWANTED.items() if flags >> bit & 1}
        self._unanswered = {step for step, bit in UNANSWERED.items() if flags >> bit & 1}
        await self.send([self.CONNECT, packet(b"H", b"client.example.net\0")])

    async def send(self, request: Sequence[bytes]) -> bytes:
        unsent, answers = [], []
        for step in request:
            if step[4] not in self._unwanted:
                unsent.append(step)
                if step[4] not in self._unanswered:
                    self.writer.write(b"".join(unsent))
                    unsent.clear()
                    while (answer := await self._packet())[:1] not in b"acdrsty":
                        answers.append(answer)
        self.writer.write(b"".join(unsent))
        return b"".join(answers)

    async def end(self) -> None:
        self.writer.write(packet(b"Q"))
        await super().end()

    async def _packet(self) -> bytes:
        return await self.reader.readexactly(int.from_bytes(await self.reader.readexactly(4)))
