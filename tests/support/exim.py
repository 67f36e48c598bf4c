"""A private Exim for example.org, on Debian's stock configuration. It delivers to `mailbox`."""

import os

from tests.support import machine
from tests.support.next_hop import NextHop
from tests.support.program import UNPACKED, Program

EXIM = UNPACKED / "usr/sbin/exim4"
UID = 61001
MACROS = """
ETC_MAILNAME = example.org
MAIN_LOCAL_DOMAINS = example.org
MAIN_RELAY_TO_DOMAINS =
MAIN_RELAY_NETS = 127.0.0.1
MAIN_HARDCODE_PRIMARY_HOSTNAME = mx.example.org
MAIN_HOST_LOOKUP =
MAIN_KEEP_ENVIRONMENT = LD_LIBRARY_PATH
SPOOLDIR = {home}/spool
CHECK_DATA_LOCAL_ACL_FILE = {home}/data.acl
log_file_path = {home}/spool/%slog
pid_file_path = {home}/spool/pid
deliver_drop_privilege = true
disable_ipv6 = true
tls_advertise_hosts =
"""
DELIVERY = """
begin routers
{routers}
everything:
  driver = manualroute
  route_list = * 127.0.0.1::{mailbox}
  self = send
  transport = mailbox

begin transports
mailbox:
  driver = smtp
{transports}
"""


class Exim(Program):
    """`with Exim(main, data_acl) as exim:`, then see `exim.mailbox.messages`.

    `main` goes where Debian reads exim4.conf.localmacros, and `data_acl` into the DATA ACL.
    `routers` come before ours. `port` is one that Exim will listen on.
    """

    def __init__(self, main="", data_acl="", port=25, routers=""):
        machine.require(EXIM, "unshare")
        self.main, self.data_acl, self.port, self.routers = main, data_acl, port, routers

    def start(self):
        self.mailbox = self.cleanup.enter_context(NextHop())
        (self.home / "spool").mkdir()
        os.chown(self.home / "spool", UID, UID)
        (self.home / "data.acl").write_text(self.data_acl)
        stock = (UNPACKED / "etc/exim4/exim4.conf.template").read_text()
        transports = stock.partition("\nbegin transports")[2].partition("\nbegin ")[0]
        config = self.home / "exim.conf"
        config.write_text(
            MACROS.format(home=self.home)
            + f"{self.main}\n"
            + stock.partition("\nbegin routers")[0].replace("/usr/sbin/exim4", str(EXIM))
            + DELIVERY.format(
                mailbox=self.mailbox.port, routers=self.routers, transports=transports
            )
        )
        self.launch_unpacked([EXIM, "-C", config, "-bdf"], self.port, {"Debian-exim": UID})
