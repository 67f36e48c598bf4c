"""A next hop that records what it is sent, and can fail at each step.

Steps are "CONNECT", a command's verb, "BODY" (right after 354) and "." (the end of the message).
It is as lax as an MTA can be: it relays for anyone, and a bare-LF dot ends a message.
"""

import socket
import socketserver
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address

EXTENSIONS = ("PIPELINING", "SIZE 104857600", "8BITMIME", "SMTPUTF8", "DSN")
HANG_UP, STALL = object(), object()


@dataclass
class Received:
    mail: bytes  # the whole command
    client: str  # as PROXY or XCLIENT gave it
    forwarded: list[bytes]
    secure: bool
    rcpts: list[bytes] = field(default_factory=list)
    data: bytes = b""


class NextHop:
    """`with NextHop() as hop: site.configure(next_hop=hop.address)`, then see `hop.messages`."""

    def __init__(self, port=0, *, host="127.0.0.1", path=None, lmtp=False, proxy=False, tls=None):
        self.lmtp, self.proxy, self.tls = lmtp, proxy, tls
        self.open = set()
        self.reset()
        self.server = _UnixServer(str(path), _Dialog) if path else _Server((host, port), _Dialog)
        self.server.hop = self
        self.port = None if path else self.server.server_address[1]
        self.address = "lmtp:" * lmtp + (f"unix:{path}" if path else f"{host}:{self.port}")
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
        self.drop_connections()

    def reset(self):
        self.drop_connections()
        self.extensions = list(EXTENSIONS)
        self.messages, self.commands, self.faults = [], [], {}
        self.connections = 0

    def answer(self, step, *replies):
        """Give these replies in turn, and the last one from then on. None is the usual reply."""
        self.faults[step] = list(replies)

    def hang_up_at(self, step):
        self.answer(step, HANG_UP)

    def stall_at(self, step):
        self.answer(step, STALL)

    def drop_connections(self, farewell=b""):
        for dialog in list(self.open):
            with suppress(OSError):
                dialog.request.sendall(farewell)
                dialog.request.shutdown(socket.SHUT_RDWR)
            dialog.dropped.set()


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024


class _UnixServer(_Server):
    address_family = socket.AF_UNIX


class _Dialog(socketserver.BaseRequestHandler):
    def handle(self):
        self.hop = self.server.hop
        self.commands = self.hop.commands  # so that a late QUIT stays out of the next test's list
        self.dropped = threading.Event()
        self.input = self.request.makefile("rb")
        self.client, self.forwarded, self.secure, self.message = "", [], False, None
        self.hop.open.add(self)
        self.hop.connections += 1
        with suppress(OSError, EOFError):
            if self.hop.proxy:
                _, family, length = struct.unpack("!13sBH", self.input.read(16))
                self.client = str(
                    ip_address(self.input.read(length)[: 4 if family == 0x11 else 16])
                )
            self.reply("CONNECT", "220 mock ESMTP")
            while line := self.input.readline():
                self.obey(line.removesuffix(b"\r\n"))
        self.input.close()
        self.request.close()
        self.hop.open.discard(self)

    def reply(self, step, usual, accept=lambda: None):
        planned = self.hop.faults.get(step, [None])
        reply = (planned.pop(0) if len(planned) > 1 else planned[0]) or usual
        if reply is STALL:
            self.dropped.wait()
        if reply in (STALL, HANG_UP):
            raise EOFError
        if accepted := reply[:1] == usual[:1]:
            accept()
        self.request.sendall(reply.encode() + b"\r\n" if reply else b"")
        return accepted

    def obey(self, line):
        self.commands.append(line)
        verb = line.split(b" ")[0].decode(errors="replace").upper()
        if verb == ("LHLO" if self.hop.lmtp else "EHLO"):
            self.message = None
            *lines, last = ["mock", *self.hop.extensions] + ["STARTTLS"] * bool(self.hop.tls)
            self.reply(verb, "".join(f"250-{line}\r\n" for line in lines) + f"250 {last}")
        elif verb == "STARTTLS" and self.reply(verb, "220 go ahead"):
            self.request = self.hop.tls.wrap_socket(self.request, server_side=True)
            self.input, self.secure = self.request.makefile("rb"), True
        elif verb == "XCLIENT" and self.reply(verb, "220 mock ESMTP"):
            self.client = line.partition(b"ADDR=")[2].split()[0].decode()
        elif verb == "XFORWARD" and self.reply(verb, "250 2.0.0 ok"):
            self.forwarded.append(line)
        elif verb == "MAIL" and not self.message and self.reply(verb, "250 2.1.0 sender ok"):
            self.message = Received(line, self.client, self.forwarded, self.secure)
            self.forwarded = []
        elif verb == "RCPT" and self.reply(verb, "250 2.1.5 recipient ok"):
            self.message.rcpts.append(line)
        elif verb == "DATA" and self.reply(verb, "354 go ahead"):
            self.take_message()
        elif verb in ("HELO", "NOOP", "RSET"):
            self.message = self.message if verb == "NOOP" else None
            self.reply(verb, "250 ok")
        elif verb == "QUIT":
            self.reply(verb, "221 bye")
            raise EOFError

    def take_message(self):
        self.reply("BODY", "")
        lines = bytearray()
        while (line := self.input.readline()).rstrip(b"\r\n") != b"." or line[-1:] != b"\n":
            if not line:
                raise EOFError
            lines += line.removeprefix(b".")
        message, self.message = self.message, None
        message.data = bytes(lines)

        def keep():
            if not any(message is kept for kept in self.hop.messages[-50:]):
                self.hop.messages.append(message)

        for _ in message.rcpts if self.hop.lmtp else [None]:
            self.reply(".", "250 2.0.0 queued as mock", keep)
