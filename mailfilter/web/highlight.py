"""Cuts a message's text into plain pieces and telling words."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mailfilter.bayes.clue import Clue
from mailfilter.message import printable

MOST_MARKED = 40  # clues; marking all of them would mark nearly every word
_EDGE = "0-9A-Za-zÀ-ԯ"  # scripts that put spaces between words; others match anywhere


class Piece(NamedTuple):
    text: str
    points: float = 0.0


def pieces(text: str, field: str, clues: Sequence[Clue]) -> Iterator[Piece]:
    """`clues` come with the most telling first. A pair shares its points between its words."""
    text = "\n".join(map(printable, text.splitlines()))
    points: defaultdict[str, float] = defaultdict(float)
    for clue in [clue for clue in clues if clue.field == field][:MOST_MARKED]:
        for word in (words := clue.text.lower().split()):
            points[word] += clue.points / len(words)
    if not points:
        yield Piece(text)
        return
    choices = "|".join(map(_whole, sorted(points, key=len, reverse=True)))
    for place, piece in enumerate(re.split(f"({choices})", text, flags=re.IGNORECASE)):
        yield Piece(piece, points[piece.lower()] if place % 2 else 0.0)


def _whole(word: str) -> str:
    spaced = re.match(f"[{_EDGE}]", word)
    return f"(?<![{_EDGE}]){re.escape(word)}(?![{_EDGE}])" if spaced else re.escape(word)
