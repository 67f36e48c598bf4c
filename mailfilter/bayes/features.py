"""An extract's words and adjacent word pairs, hashed. No Python statement runs per word."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mailfilter.bayes.letters import ALONE, GAP, INVISIBLE, letters
from mailfilter.message import Extract

VERSION = 1  # raise it when features change: stored lessons are then hashed again
SLOT_BITS = 21
SLOTS = 1 << SLOT_BITS
FIELDS = {  # and how many characters of each are read
    "subject": 1000,
    "sender": 500,
    "headers": 8000,
    "text": 16000,
    "links": 4000,
    "markup": 4000,
    "parts": 2000,
}

# Sorted and distinct. The high bits number the field, the low SLOT_BITS a slot of the table.
Features = NDArray[np.uint32]

_BASE, _PAIR, _MIX = 0x9E3779B1, np.uint32(0x85EBCA6B), np.uint32(0xC2B2AE35)
_LONGEST = sum(FIELDS.values()) + len(FIELDS) + 1
_POWERS = np.full(_LONGEST, _BASE, np.uint32).cumprod(dtype=np.uint32)
_INVERSES = np.full(_LONGEST, pow(_BASE, -1, 1 << 32), np.uint32).cumprod(dtype=np.uint32)
_TAGS = np.arange(len(FIELDS), dtype=np.uint32) << SLOT_BITS


class _Words(NamedTuple):
    text: str
    codes: NDArray[np.uint32]
    starts: NDArray[np.intp]
    ends: NDArray[np.intp]
    singles: Features
    pairs: Features
    paired: NDArray[np.bool_]  # whether a word and the next are in one field


def features(extract: Extract) -> Features:
    words = _words(extract)
    found = np.concatenate((words.singles, words.pairs[words.paired]))
    found.sort()
    first = np.ones(len(found), bool)
    np.not_equal(found[1:], found[:-1], out=first[1:])
    return found[first]


def spellings(extract: Extract) -> dict[int, str]:
    """The text behind each feature."""
    words = _words(extract)
    visible = np.flatnonzero(letters(words.text) != INVISIBLE)
    spans = zip(visible[words.starts].tolist(), visible[words.ends].tolist(), strict=True)
    texts = [words.text[start:end].lower() for start, end in spans]
    pairs = {int(words.pairs[i]): f"{texts[i]} {texts[i + 1]}" for i in words.paired.nonzero()[0]}
    return pairs | dict(zip(words.singles.tolist(), texts, strict=True))


def _words(extract: Extract) -> _Words:
    texts = [getattr(extract, name)[:limit] for name, limit in FIELDS.items()]
    text = f" {' '.join(texts)} "
    codes = letters(text)
    borders = np.array(list(accumulate((len(t) + 1 for t in texts), initial=0)))
    if not text.isascii():
        invisible = (codes == INVISIBLE).nonzero()[0]
        if len(invisible):
            borders -= invisible.searchsorted(borders)
            codes = np.delete(codes, invisible)

    inside, alone = codes != GAP, codes >= ALONE
    joins = inside ^ alone
    cut = ~(joins[1:] & joins[:-1])
    starts = (inside[1:] & cut).nonzero()[0] + 1
    ends = (inside[:-1] & cut).nonzero()[0] + 1

    # A polynomial hash of every word at once: a difference of running sums, shifted back.
    sums = (codes * _POWERS[: len(codes)]).cumsum(dtype=np.uint32)
    hashes = (sums.take(ends - 1) - sums.take(starts - 1)) * _INVERSES.take(starts)
    firsts = starts.searchsorted(borders)
    tags = _TAGS.repeat(firsts[1:] - firsts[:-1])
    hashes += tags
    hashes *= _MIX
    hashes ^= hashes >> 15
    singles = _slots(hashes) | tags
    pairs = _slots(hashes[:-1] * _PAIR + hashes[1:]) | tags[1:]
    return _Words(text, codes, starts, ends, singles, pairs, tags[1:] == tags[:-1])


def _slots(hashes: NDArray[np.uint32]) -> NDArray[np.uint32]:
    return (hashes * _MIX) >> np.uint32(32 - SLOT_BITS)
