"""Naive Bayes over counts that are weighted by surprise."""

import math

import numpy as np
from numpy.typing import NDArray

from mailfilter.bayes.clue import Clue
from mailfilter.bayes.features import FIELDS, SLOT_BITS, SLOTS, Features, features, spellings
from mailfilter.message import Extract

UNIT = 1024  # the weight of a complete surprise; whole numbers make undoing exact
SMOOTHING = 1.0 * UNIT
SHORT_FIELD = 20
GAIN = 2.0
POINTS_PER_LOGIT = 2.0

_BORDERS = np.arange(len(FIELDS) + 1, dtype=np.uint32) << SLOT_BITS


def logistic(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def probability(points: float) -> float:
    return logistic(points / POINTS_PER_LOGIT)


class Counts:
    def __init__(self, table: NDArray[np.int32] | None = None) -> None:
        self.table = np.zeros((SLOTS, 2), np.int32) if table is None else table  # ham, spam

    def add(self, found: Features, spam: bool, weight: int) -> None:
        self.table[:, int(spam)][found & (SLOTS - 1)] += weight

    def score(self, found: Features) -> float:
        return float(self._points(found).sum())

    def surprise(self, found: Features, spam: bool) -> int:
        """The weight that a lesson deserves: the probability given to the wrong class."""
        score = self.score(found)
        return int(UNIT * probability(-score if spam else score))

    def clues(self, extract: Extract) -> list[Clue]:
        found, texts, names = features(extract), spellings(extract), list(FIELDS)
        shares = zip(found.tolist(), self._points(found).tolist(), strict=True)
        return [Clue(names[key >> SLOT_BITS], texts[key], points) for key, points in shares]

    def _points(self, found: Features) -> NDArray[np.float64]:
        counts = self.table.take(found & (SLOTS - 1), axis=0) + SMOOTHING
        ratios = np.log(counts[:, 1] / counts[:, 0])
        firsts = found.searchsorted(_BORDERS)
        sizes = firsts[1:] - firsts[:-1]
        scale = GAIN * POINTS_PER_LOGIT / math.sqrt(np.count_nonzero(sizes) or 1)
        points: NDArray[np.float64] = ratios * (scale / np.sqrt(sizes + SHORT_FIELD)).repeat(sizes)
        return points
