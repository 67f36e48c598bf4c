"""The daemon's log, on standard error: one write a line, so that processes never interleave."""

import logging
import os
import time
from functools import lru_cache

SYSLOG_PRIORITY = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4}
TO_JOURNALD = "JOURNAL_STREAM" in os.environ  # which adds the time, and reads `<priority>`


def write(line: str, level: int = logging.INFO) -> None:
    """The mail's path calls this directly: `logging` costs several times as much."""
    prefix = f"<{SYSLOG_PRIORITY.get(level, 6)}>" if TO_JOURNALD else _clock(int(time.time()))
    if level >= logging.WARNING:
        prefix += f"{logging.getLevelName(level).lower()}: "
    try:  # noqa: SIM105
        os.write(2, f"{prefix}{line}\n".encode("utf-8", "replace"))
    except OSError:
        pass  # a full disk or a closed pipe must not stop the mail


@lru_cache(1)
def _clock(second: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S ", time.localtime(second))


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        write(self.format(record), record.levelno)


def capture() -> None:
    """Send our own records here, and the warnings of libraries."""
    logging.basicConfig(handlers=[_Handler()], format="%(message)s", force=True)
    logging.getLogger("mailfilter").setLevel(logging.INFO)
