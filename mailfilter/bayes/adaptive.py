"""Naive Bayes over two count tables, with each group of features scaled to its size."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mailfilter.bayes.features import (
    GROUP_BITS,
    GROUP_MASK,
    NUMBER_SHIFT,
    SLOTS,
    Bundle,
    Features,
    Group,
)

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
_EXTRAS = Group.HIDDEN, Group.REST, Group.ENDING_RUNS
_ROWS = [
    (GAIN * weight, short, long, 0.0 if group in _EXTRAS else weight * weight)
    for group, (weight, short, long) in sorted(_GROUPS.items())
]
_REST = int(Group.REST)
_GROUP_BITS, _GROUP_MASK, _GROUP_COUNT, _NUMBER_SHIFT, _SLOT_MASK, _SMOOTHING = map(
    np.array, (GROUP_BITS, GROUP_MASK, len(_ROWS), NUMBER_SHIFT, SLOTS - 1, SMOOTHING)
)


def logistic(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def probability(points: float) -> float:
    return logistic(points * LOG_ODDS_PER_POINT)


def teachable(found: Features, spam: bool) -> Features:
    """Of a long spam only the opening is learned, so that padding cannot taint innocent words."""
    groups = found & GROUP_MASK
    rest = groups == _REST
    if not spam or np.count_nonzero(rest) < LONG_TEXT:
        return found
    return found.compress(~rest & (groups != Group.ENDING_RUNS))


class Counts:
    def __init__(self, table: NDArray[np.int32] | None = None) -> None:
        self.table = np.zeros((SLOTS, 2), np.int32) if table is None else table  # ham, spam

    def add(self, found: Features, spam: bool, weight: int) -> None:
        self.table[:, int(spam)][(found >> GROUP_BITS).astype(np.intp)] += weight

    def score(self, found: Features) -> float:
        return self.scores(Bundle(found))[0]

    def scores(self, bundle: Bundle) -> list[float]:
        _, sums, sizes = self._evidence(bundle)
        return [score for score, _, _ in map(_combine, sums, sizes)]

    def shares(self, found: Features) -> NDArray[np.float64]:
        """Each feature's part of the score."""
        ratios, (sums,), (sizes,) = self._evidence(Bundle(found))
        _, scales, spread = _combine(sums, sizes)
        shares: NDArray[np.float64] = ratios * np.take(scales, found & GROUP_MASK) / spread
        return shares

    def _evidence(
        self, bundle: Bundle
    ) -> tuple[NDArray[np.float64], list[list[float]], list[list[int]]]:
        """The log ratio of each feature, and for each message the sums and sizes of its groups."""
        keys, size = bundle
        # Every step stays within one type: NumPy takes a long way round to mix them.
        wide = keys.astype(np.intp)
        slots, bins = wide >> _GROUP_BITS, wide & _GROUP_MASK
        if size > 1:
            slots &= _SLOT_MASK
            bins += (wide >> _NUMBER_SHIFT) * _GROUP_COUNT
        # No slot is out of range, and this mode is the quickest.
        counts = self.table.take(slots, 0, None, "wrap").astype(np.float64)
        counts += _SMOOTHING
        ratios = np.log(counts[:, 1] / counts[:, 0])
        sums: NDArray[Any] = np.bincount(bins, ratios, size * len(_ROWS)).reshape(size, -1)
        sizes = np.bincount(bins, None, size * len(_ROWS)).reshape(size, -1)
        return ratios, sums.tolist(), sizes.tolist()


def _combine(sums: list[float], sizes: list[int]) -> tuple[float, list[float], float]:
    """The score, what each group's sum was multiplied by, and what the total was divided by."""
    points = spread = 0.0
    scales = []
    for total, size, (gain, short, long, width) in zip(sums, sizes, _ROWS, strict=True):
        scale = 0.0
        if size:
            scale = gain / (size + SHORT) ** DAMPING
            if scale * total < -long:
                floor = -long - (short - long) * max(0.0, 1 - sizes[_REST] / LONG_TEXT)
                scale = min(scale, floor / total)
            points += scale * total
            spread += width
        scales.append(scale)
    spread = math.sqrt(spread) or 1.0
    return points / spread, scales, spread
