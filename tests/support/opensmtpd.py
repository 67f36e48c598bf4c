"""A private OpenSMTPD. It delivers to `mailbox`."""

import re

from tests.support import machine
from tests.support.next_hop import NextHop
from tests.support.program import UNPACKED, Program

SMTPD = UNPACKED / "usr/sbin/smtpd"


class OpenSMTPD(Program):
    """`with OpenSMTPD(config, port) as mta:`, with every action replaced by `mta.mailbox`."""

    def __init__(self, config, port):
        machine.require(SMTPD, "unshare")
        self.text, self.port = config, port

    def start(self):
        self.mailbox = self.cleanup.enter_context(NextHop())
        action = rf"\1 relay host smtp://127.0.0.1:{self.mailbox.port}"
        config = self.home / "smtpd.conf"
        config.write_text(re.sub(r"^(action \S+) .*", action, self.text, flags=re.M))
        for folder in "spool", "run", "lib/opensmtpd/empty":
            (self.home / "var" / folder).mkdir(parents=True)
        users = {"opensmtpd": 61002, "opensmtpq": 61003}
        self.launch_unpacked([SMTPD, "-d", "-f", config], self.port, users, [("var", "/var")])
