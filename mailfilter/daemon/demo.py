"""Settings for trying the filter with no config and no MTA."""

import shlex
import sys
from pathlib import Path

from mailfilter.config import Endpoint, Settings
from mailfilter.errors import ConfigError

FOLDER = Path("mailfilter-demo")
CONFIG = """\
# Written by `mailfilter serve --demo`. After an edit, send the daemon SIGHUP.
listen: 127.0.0.1:10025
next_hop: maildir:Maildir
state_dir: state
thresholds:
  unsure: 2.0
  spam: 5.0
feedback:
  listen: 127.0.0.1:10027
  spam: spam@example.org
  ham: ham@example.org
"""
SEND = (
    "import smtplib; smtplib.SMTP('{host}', {port}, 'localhost').sendmail("
    "'me@example.net', 'you@example.org', 'Subject: Hello\\n\\nA first message.')"
)
HINT = """
In another terminal, send a message and read it with its verdict:

  {python} -c "{send}"
  cat {folder}/Maildir/new/*

It says Unsure until the filter has been taught. Teach it from your own mailboxes:

  {command} --config {folder}/mailfilter.yaml train --spam JUNK --ham INBOX

Ctrl-C stops the demo. All its files are in {folder}.
"""


def prepare() -> Path:
    """Write the demo's config, unless an earlier run has, and return its path."""
    config = FOLDER / "mailfilter.yaml"
    try:
        FOLDER.mkdir(exist_ok=True)
        if not config.exists():
            config.write_text(CONFIG)
    except OSError as error:
        problem = f"cannot write {config}: {error.strerror}"
        raise ConfigError(f"{problem}; run the demo from a folder of your own") from None
    return config


def hint(settings: Settings) -> str:
    host, port, *_ = settings.listen or Endpoint()
    return HINT.format(
        python=shlex.quote(sys.executable),
        send=SEND.format(host=host, port=port),
        command=shlex.quote(str(Path(sys.argv[0]).absolute())),
        folder=shlex.quote(str(FOLDER.absolute())),
    )
