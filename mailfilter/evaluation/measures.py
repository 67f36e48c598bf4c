"""Error rates with their 95% confidence intervals. Every share is a fraction of 1."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mailfilter.evaluation.replay import Trial
from mailfilter.verdict import Label

Scores = NDArray[np.float64]
Z = NormalDist().inv_cdf(0.975)
BANDS = (0, 0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 1)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Rate(NamedTuple):
    cases: int
    of: int

    @property
    def share(self) -> float:
        return self.cases / self.of if self.of else 0.0

    @property
    def estimate(self) -> Estimate:
        """Wilson's interval, which also holds for a handful of cases or none."""
        centre = self.cases + Z**2 / 2
        reach = Z * math.sqrt(self.cases * (1 - self.share) + Z**2 / 4)
        low, high = ((centre + side) / (self.of + Z**2) for side in (-reach, reach))
        return Estimate(self.share, max(low, 0.0), min(high, 1.0))


class Band(NamedTuple):
    """The messages whose stated probability of spam fell in one range."""

    low: float
    high: float
    stated: float  # on average
    spam: Rate


def scores(trials: Sequence[Trial], label: Label) -> Scores:
    """In rising order."""
    return np.sort([trial.score for trial in trials if trial.label == label])


def area_above_roc(trials: Sequence[Trial]) -> Estimate | None:
    """1-ROCA: the chance that a ham outscores a spam, a tie counting half. Needs both classes."""
    ham, spam = scores(trials, "ham"), scores(trials, "spam")
    if not (len(ham) and len(spam)):
        return None
    beaten_by_ham, beating_spam = _share_below(spam, ham), 1 - _share_below(ham, spam)
    area = float(beaten_by_ham.mean())
    fewest = min(len(ham), len(spam))
    if area in (0, 1) or fewest == 1:
        # There is no variance to measure, but this many pairs at least are independent.
        return Estimate(area, *Rate(round(area * fewest), fewest).estimate[1:])
    # DeLong's variance, taken on the logit scale so that the interval stays above 0.
    variance = beaten_by_ham.var(ddof=1) / len(ham) + beating_spam.var(ddof=1) / len(spam)
    factor = math.exp(Z * math.sqrt(variance) / (area * (1 - area)))
    low, high = (area * f / (area * f + 1 - area) for f in (1 / factor, factor))
    return Estimate(area, low, high)


def _share_below(ordered: Scores, limits: Scores) -> Scores:
    twice = np.searchsorted(ordered, limits, "left") + np.searchsorted(ordered, limits, "right")
    return twice / (2 * len(ordered))


def marked(trials: Sequence[Trial], label: Label, *verdicts: str) -> Rate:
    given = [trial.verdict for trial in trials if trial.label == label]
    return Rate(sum(verdict in verdicts for verdict in given), len(given))


def ham_flagged(trials: Sequence[Trial]) -> Rate:
    return marked(trials, "ham", "spam")


def spam_missed(trials: Sequence[Trial]) -> Rate:
    return marked(trials, "spam", "ham", "unsure")


def highest_passing(ham: Scores, share: float) -> float:
    """The score that a threshold must exceed to flag no more than this share of the ham."""
    allowed = min(math.floor(share * len(ham) + 1e-9), len(ham) - 1)
    return float(ham[-1 - allowed])


def calibration(trials: Sequence[Trial]) -> list[Band]:
    bands: list[list[tuple[float, bool]]] = [[] for _ in BANDS[1:]]
    for trial in trials:
        if trial.probability is not None:
            band = bisect_right(BANDS[1:-1], trial.probability)
            bands[band].append((trial.probability, trial.label == "spam"))
    return [
        Band(low, high, fmean(p for p, _ in band), Rate(sum(spam for _, spam in band), len(band)))
        for (low, high), band in zip(pairwise(BANDS), bands, strict=True)
        if band
    ]
