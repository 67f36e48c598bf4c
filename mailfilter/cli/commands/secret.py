"""Give a person secret feedback addresses, revoke them, or list who has some.

They work on the main listener, from anywhere. They are shown once: only a digest is kept.
"""

import time
from argparse import ArgumentParser, Namespace

from mailfilter.cli import common
from mailfilter.cli.addresses import address
from mailfilter.errors import MailfilterError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "person",
        nargs="?",
        type=address,
        metavar="ADDRESS",
        help="where the person gets mail on this site; their earlier secrets stop working",
    )
    parser.add_argument("--revoke", action="store_true", help="and give no new ones")


def run(args: Namespace) -> None:
    if args.revoke and not args.person:
        args.parser.error("--revoke needs the person's ADDRESS")
    with common.open_filter(args) as filter:
        from mailfilter.config.feedback import mailbox
        from mailfilter.store import reporters

        if not args.person:
            with filter.store.reading() as db:
                rows = [[who, common.local_time(at)] for who, at in reporters.holders(db)]
            common.table(["Person", "Since"], rows)
            return
        who, feedback = mailbox(args.person), filter.settings.feedback
        if args.revoke:
            with filter.store.writing() as db:
                if not reporters.revoke(db, who):
                    raise MailfilterError(f"{who} has no secret addresses")
            print(f"revoked the secret addresses of {who}")
            return
        if not (feedback.spam or feedback.ham):
            raise MailfilterError("set feedback.spam and feedback.ham in the config first")
        if not filter.settings.listen:
            common.warn("listen is null, and only the main listener takes these from other sites")
        with filter.store.writing() as db:
            extension = reporters.issue(db, who, time.time())
        for label, public in ("spam", feedback.spam), ("ham", feedback.ham):
            if public:
                print(f"{label}\t{public.replace('@', f'{extension}@')}")
