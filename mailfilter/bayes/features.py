"""An extract's words, word pairs and runs of letters, hashed. No Python statement runs per word."""

from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mailfilter.bayes.letters import INVISIBLE, LETTER, WORD, letters
from mailfilter.message import Extract

VERSION = 3  # raise it when features change: stored lessons are then replayed
SLOT_BITS, GROUP_BITS = 21, 4
SLOTS = 1 << SLOT_BITS

# A slot of the count table, then a group in the low bits. Sorted, with each slot once.
Features = NDArray[np.uint32]


class Group(IntEnum):
    """Features that are summed and scaled together."""

    SENDER = 0
    HEADERS = 1
    FORM = 2  # links, markup and MIME parts
    HIDDEN = 3
    SUBJECT = 4
    OPENING = 5  # the words of the subject and of the text's first lines
    REST = 6
    OPENING_RUNS = 7  # runs of letters see word stems, punctuation and layout
    ENDING_RUNS = 8


OPENING, ENDING, RUN = 300, 400, 4  # characters
_TEXT = 12_000
_FIELDS = (  # in the order in which they are joined, and how much of each is read
    ("sender", 500, Group.SENDER),
    ("headers", 8000, Group.HEADERS),
    ("parts", 1000, Group.FORM),
    ("links", 2000, Group.FORM),
    ("markup", 2000, Group.FORM),
    ("hidden", 1000, Group.HIDDEN),
    ("subject", 500, Group.SUBJECT),
    ("subject", 500, Group.OPENING),  # the text follows
)
_WORD_GROUPS = np.array([*(group for _, _, group in _FIELDS), Group.REST], np.uint32)
_RUN_GROUPS = np.array([Group.OPENING_RUNS, Group.ENDING_RUNS], np.uint32)

_BASE, _PAIR, _MIX = 0x9E3779B1, np.uint32(0x85EBCA6B), np.uint32(0xC2B2AE35)
# A word has the same slot in the opening as in the rest, and another in each other group.
_SALTS = np.minimum(_WORD_GROUPS, np.uint32(Group.OPENING)) * _PAIR
_LONGEST = sum(limit + 1 for _, limit, _ in _FIELDS) + _TEXT + 2
_POWERS = np.full(_LONGEST, _BASE, np.uint32).cumprod(dtype=np.uint32)
_INVERSES = np.full(_LONGEST, pow(_BASE, -1, 1 << 32), np.uint32).cumprod(dtype=np.uint32)


class _Tokens(NamedTuple):
    keys: NDArray[np.uint32]  # of the words, their pairs, and the runs
    text: str
    borders: list[int]  # of the fields, once invisible characters are gone
    starts: NDArray[np.intp]  # of the words; like all places here, in text[1:]
    ends: NDArray[np.intp]
    runs: tuple[slice, slice]


def features(extract: Extract) -> Features:
    keys = _tokens(extract).keys
    keys.sort()
    first = np.empty(len(keys), bool)
    first[:1] = True
    np.greater_equal(keys[1:] ^ keys[:-1], 1 << GROUP_BITS, out=first[1:])
    return keys.compress(first)


def pack(found: Features) -> bytes:
    return found.astype("<u4", copy=False).tobytes()


def unpack(packed: bytes) -> Features:
    return np.frombuffer(packed, "<u4")


def spellings(extract: Extract) -> dict[int, tuple[str, str]]:
    """The field and the text behind each feature."""
    keys, text, borders, starts, ends, runs = _tokens(extract)
    text = "".join(c for c, code in zip(text, letters(text), strict=True) if code != INVISIBLE)[1:]
    names = [name for name, _, _ in _FIELDS] + ["text"]
    fields = [names[n] for n in np.searchsorted(borders, starts, "right") - 1]
    words = [text[start:end].lower() for start, end in zip(starts, ends, strict=True)]
    found = list(zip(fields, words, strict=True))
    found += [(fields[n], f"{words[n - 1]} {words[n]}") for n in range(1, len(words))]
    found += [("letters", text[at : at + RUN]) for run in runs for at in range(run.start, run.stop)]
    return dict(zip(keys.tolist(), found, strict=True))


def _tokens(extract: Extract) -> _Tokens:
    body = extract.text
    if len(body) > _TEXT:
        body = body[: _TEXT - ENDING] + body[-ENDING:]
    fields = [getattr(extract, name)[:limit] for name, limit, _ in _FIELDS]
    text = " ".join(["", *fields, body, ""])
    codes = letters(text)
    borders = list(accumulate([len(field) + 1 for field in fields], initial=0))
    if not text.isascii() and len(invisible := (codes == INVISIBLE).nonzero()[0]):
        borders = (borders - invisible.searchsorted(borders)).tolist()
        codes = np.delete(codes, invisible)
    end = len(codes) - 1
    rest = min(borders[-1] + OPENING, end)

    inside = codes >= LETTER
    joins = inside ^ (codes >= WORD)
    cut = ~(joins[1:] & joins[:-1])
    before = (inside[1:] & cut).nonzero()[0]
    last = (inside[:-1] & cut).nonzero()[0]
    firsts = before.searchsorted([*borders[:-1], rest, end])
    sizes = firsts[1:] - firsts[:-1]

    # A polynomial hash of every span at once: a difference of running sums, shifted back.
    sums = np.add.accumulate(codes * _POWERS[: len(codes)], dtype=np.uint32)
    words = (sums.take(last) - sums.take(before)) * _INVERSES.take(before)
    words += _SALTS.repeat(sizes)
    words ^= words >> 15
    pairs = words[:-1] * _PAIR + words[1:]
    runs = _span(borders[-2], rest), _span(max(rest, end - ENDING), end)
    hashed_runs = [(sums[RUN:][run] - sums[run]) * _INVERSES[run] + _MIX for run in runs]

    keys = np.concatenate((words, pairs, *hashed_runs))
    keys *= _MIX
    keys ^= keys >> 16
    keys *= _PAIR
    keys >>= 32 - SLOT_BITS
    keys <<= GROUP_BITS
    groups = _WORD_GROUPS.repeat(sizes)
    run_groups = _RUN_GROUPS.repeat([len(hashed) for hashed in hashed_runs])
    keys |= np.concatenate((groups, groups[1:], run_groups))
    return _Tokens(keys, text, borders, before, last, runs)


def _span(start: int, end: int) -> slice:
    """The places after which a whole run lies between `start` and `end`."""
    return slice(start, max(start, end - RUN))
