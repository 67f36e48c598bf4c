"""The command line: arguments, output and exit codes."""

import gc
import io
import os
import sys
from typing import NoReturn

from mailfilter.errors import MailfilterError

INTERRUPTED, BROKEN_PIPE = 130, 141  # what a shell reports for SIGINT and SIGPIPE


def main() -> NoReturn:
    # We do no linear algebra, and starting a BLAS thread for each core slows every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    _settle_output()
    gc.freeze()  # spares the interpreter's last collections, a tenth of a short command
    sys.exit(status)


def _settle_output() -> None:
    """Drop what cannot be written, or Python would complain of it again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def run(arguments: list[str]) -> int:
    from mailfilter.cli.parser import parse

    try:
        args = parse(arguments)
        status: int = args.run(args) or 0
        sys.stdout.flush()
    except BrokenPipeError:
        return BROKEN_PIPE
    except KeyboardInterrupt:
        return INTERRUPTED
    except (MailfilterError, OSError) as error:
        from mailfilter.cli.common import warn

        warn(error)
        return 1
    return status
