"""Score messages, without learning from them.

Prints a line for each: spam, unsure or ham, TAB, the score, TAB, the source. The exit
code is 0 whatever the verdicts, and 1 if something could not be read.

  mailfilter classify ~/Maildir | grep ^spam
"""

import sys
from argparse import ArgumentParser, Namespace

from mailfilter.cli import common
from mailfilter.cli.batch import PATH_HELP, Batch


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help=PATH_HELP)
    parser.add_argument("--json", action="store_true", help="print a JSON object a line")


def run(args: Namespace) -> int:
    batch = Batch(args.paths)
    with common.open_filter(args) as mailfilter:
        if mailfilter.untrained:
            common.warn(mailfilter.untrained)
        results = batch.map(lambda raw: mailfilter.check(raw)._replace(extract=None), args.paths)
        for source, result in (
            results if sys.stdout.isatty() else common.progress(results, "Scoring")
        ):
            if args.json:
                common.print_json(common.summary(source, result))
            else:
                print(f"{result.verdict}\t{result.score:.6f}\t{common.safe(source)}")
    return batch.status
