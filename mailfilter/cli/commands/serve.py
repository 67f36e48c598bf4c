"""Run the filter in the foreground.

SIGHUP applies an edited config. SIGTERM finishes the messages in flight, then stops.
Started as root, it becomes the owner of the state directory once its sockets are open.
"""

import os
import signal
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mailfilter.cli import common
from mailfilter.errors import MailfilterError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--demo",
        action="store_true",
        help="need no config and no MTA: listen on loopback and deliver into ./mailfilter-demo",
    )


def run(args: Namespace) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until the daemon can answer it
    from mailfilter import daemon
    from mailfilter.daemon import demo

    if args.demo and args.config:
        args.parser.error("--demo has a config of its own; leave out --demo or --config")
    path = demo.prepare() if args.demo else args.config
    daemon.serve(path, _give_up_root, demo.hint if args.demo else None)


def _give_up_root(state_dir: Path) -> None:
    common.act_as_owner(state_dir)
    user, group = os.geteuid(), os.getegid()
    if os.getuid() == 0 != user:
        os.seteuid(0)
        os.setgid(group)
        os.setuid(user)
        if not os.access(os.__file__, os.R_OK):
            raise MailfilterError(
                f"the daemon runs as the owner of {state_dir}, who cannot read Python's library "
                f"in {os.path.dirname(os.__file__)}; install mailfilter with the system's python3"
            )
