"""One reason behind a score."""

from typing import NamedTuple


class Clue(NamedTuple):
    field: str
    text: str
    points: float
