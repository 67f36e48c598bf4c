"""Naive Bayes over two count tables, with each group of features scaled to its size."""

import math

import numpy as np
from numpy.typing import NDArray

from mailfilter.bayes.features import GROUP_BITS, SLOTS, Features, Group

UNIT = 1024  # the count that a complete surprise adds; whole numbers make undoing exact
SMOOTHING = 0.6 * UNIT
GAIN = 6.0  # points
SHORT, DAMPING = 5, 0.6  # a group's sum is divided by (its size + SHORT) ** DAMPING
LONG_TEXT = 2000  # features past the opening
LOG_ODDS_PER_POINT = 0.75

# For each group: its weight, and the most points that it may give toward ham in a short text
# and in a long one. Anyone can pad spam with innocent words, so length earns no trust.
_GROUPS = {
    Group.SENDER: (1.0, 1e9, 1e9),
    Group.HEADERS: (1.6, 1e9, 1e9),
    Group.FORM: (0.5, 1e9, 1e9),
    Group.HIDDEN: (0.5, 0.0, 0.0),
    Group.SUBJECT: (1.3, 1e9, 1e9),
    Group.OPENING: (1.0, 36.0, 3.0),
    Group.REST: (1.0, 7.0, 0.0),
    Group.OPENING_RUNS: (1.0, 36.0, 3.0),
    Group.ENDING_RUNS: (0.7, 7.0, 0.0),
}
# Hidden text, and text past the opening, must not water down the other groups just by being there.
_ROWS = [(*_GROUPS[g], g not in (Group.HIDDEN, Group.REST, Group.ENDING_RUNS)) for g in Group]
_REST, _GROUP_MASK = int(Group.REST), (1 << GROUP_BITS) - 1


def logistic(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def probability(points: float) -> float:
    return logistic(points * LOG_ODDS_PER_POINT)


def teachable(found: Features, spam: bool) -> Features:
    """Of a long spam only the opening is learned, so that padding cannot taint innocent words."""
    groups = found & _GROUP_MASK
    rest = groups == _REST
    if not spam or np.count_nonzero(rest) < LONG_TEXT:
        return found
    return found.compress(~rest & (groups != Group.ENDING_RUNS))


class Counts:
    def __init__(self, table: NDArray[np.int32] | None = None) -> None:
        self.table = np.zeros((SLOTS, 2), np.int32) if table is None else table  # ham, spam

    def add(self, found: Features, spam: bool, weight: int) -> None:
        self.table[:, int(spam)][found >> GROUP_BITS] += weight

    def score(self, found: Features) -> float:
        _, _, sums, scales = self._evidence(found)
        return sum(map(float.__mul__, sums, scales))

    def shares(self, found: Features) -> NDArray[np.float64]:
        """Each feature's part of the score."""
        ratios, groups, _, scales = self._evidence(found)
        shares: NDArray[np.float64] = ratios * np.take(scales, groups)
        return shares

    def _evidence(
        self, found: Features
    ) -> tuple[NDArray[np.float64], NDArray[np.intp], list[float], list[float]]:
        """The log ratio and group of each feature, and the sum and scale of each group."""
        keys = found.astype(np.intp)
        counts = self.table.take(keys >> GROUP_BITS, axis=0) + SMOOTHING
        ratios = np.log(counts[:, 1] / counts[:, 0])
        groups = keys & _GROUP_MASK
        sums = np.bincount(groups, ratios, len(_ROWS)).astype(float, copy=False).tolist()
        sizes = np.bincount(groups, None, len(_ROWS)).tolist()
        brevity = max(0.0, 1 - sizes[_REST] / LONG_TEXT)
        scales, spread = [], 0.0
        for total, size, (weight, short, long, dilutes) in zip(sums, sizes, _ROWS, strict=True):
            scale = GAIN * weight / (size + SHORT) ** DAMPING
            floor = -long - (short - long) * brevity
            scales.append(floor / total if scale * total < floor else scale)
            if size and dilutes:
                spread += weight * weight
        spread = math.sqrt(spread) or 1.0
        return ratios, groups, sums, [scale / spread for scale in scales]
