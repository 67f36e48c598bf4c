"""The result of one check."""

from enum import IntEnum
from typing import NamedTuple


class Level(IntEnum):
    """The exit codes of monitoring plugins."""

    OK = 0
    WARNING = 1
    CRITICAL = 2


class Finding(NamedTuple):
    level: Level
    topic: str
    text: str
    remedy: str = ""


def ok(topic: str, text: str) -> Finding:
    return Finding(Level.OK, topic, text)


def warning(topic: str, text: str, remedy: str) -> Finding:
    return Finding(Level.WARNING, topic, text, remedy)


def critical(topic: str, text: str, remedy: str) -> Finding:
    return Finding(Level.CRITICAL, topic, text, remedy)
