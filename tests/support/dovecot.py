"""A private Dovecot. Every user exists and has the password PASSWORD."""

import imaplib
import shutil

from tests.support import machine
from tests.support.program import Program

PASSWORD = "secret"
CONFIG = """
base_dir = {home}/run
state_dir = {home}/state
log_path = {home}/log
protocols = imap lmtp
listen = 127.0.0.1
ssl = no
disable_plaintext_auth = no
auth_mechanisms = plain login
auth_failure_delay = 0
postmaster_address = postmaster@example.org
mail_location = maildir:~/Maildir
mail_fsync = never
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid=nobody gid=nogroup home={home}/mail/%u
}}
namespace inbox {{
  inbox = yes
  mailbox Junk {{
    special_use = \\Junk
    auto = create
  }}
  mailbox Trash {{
    special_use = \\Trash
    auto = create
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {port}
  }}
}}
service auth {{
  unix_listener auth-client {{
    mode = 0666
  }}
}}
"""


class Dovecot(Program):
    """`with Dovecot(config) as dovecot:` has `imap_port`, `lmtp_socket` and `auth_socket`.

    `config` is added to dovecot.conf. `files` maps paths under /etc/dovecot to their text; they
    are kept in `dovecot.etc`, which stands in for that folder.
    """

    def __init__(self, config="", files=()):
        machine.require("dovecot")
        self.extra, self.files = config, dict(files)

    def start(self):
        self.imap_port = machine.free_port()
        self.lmtp_socket, self.auth_socket = self.home / "run/lmtp", self.home / "run/auth-client"
        self.etc = self.home / "etc"
        self.config = self.etc / "dovecot.conf"
        (self.home / "mail").mkdir()
        shutil.chown(self.home / "mail", "nobody")
        config = CONFIG.format(home=self.home, port=self.imap_port, password=PASSWORD) + self.extra
        for name, text in {"dovecot.conf": config, **self.files}.items():
            file = self.etc / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text.replace("/etc/dovecot", str(self.etc)))
            file.chmod(0o755)
            shutil.chown(file.parent, "nobody")  # Sieve scripts are compiled in place
        self.launch(["dovecot", "-F", "-c", self.config], self.imap_port)
        self.imap("postmaster@example.org").logout()  # by now, every listener is up

    def imap(self, user="user@example.org"):
        client = imaplib.IMAP4("127.0.0.1", self.imap_port, timeout=30)
        client.login(user, PASSWORD)
        return client

    def messages(self, user="user@example.org", folder="INBOX"):
        maildir = (
            self.home / "mail" / user / "Maildir" / ("" if folder == "INBOX" else f".{folder}")
        )
        files = [*maildir.glob("new/*"), *maildir.glob("cur/*")]
        return [file.read_bytes() for file in sorted(files, key=lambda f: f.stat().st_mtime_ns)]
