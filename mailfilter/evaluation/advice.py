"""Thresholds for a chosen share of ham flagged."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from mailfilter.config.policy import Thresholds
from mailfilter.evaluation.measures import Rate, highest_passing, scores
from mailfilter.evaluation.replay import Trial


class Advice(NamedTuple):
    target: float
    thresholds: Thresholds
    ham_flagged: Rate
    spam_missed: Rate
    ham_needed: int  # to see a share as small as the target at all


def advise(trials: Sequence[Trial], target: float, current: Thresholds) -> Advice:
    """The lowest spam threshold, to a tenth of a point, that would have met the target."""
    ham, spam = scores(trials, "ham"), scores(trials, "spam")
    needed = math.ceil(round(1 / target, 6))
    # Never flag mail that leans to ham, and never get stricter on too little evidence.
    passing = max(highest_passing(ham, target), 0)
    threshold = (math.floor(passing * 10) + 1) / 10
    if len(ham) < needed:
        threshold = max(threshold, current.spam)
    reject = None if current.reject is None else max(current.reject, threshold)
    # An untrained model flags nothing, whatever it scores.
    flagged = [t.label for t in trials if t.probability is not None and t.score >= threshold]
    return Advice(
        target,
        Thresholds(min(current.unsure, threshold), threshold, reject),
        Rate(flagged.count("ham"), len(ham)),
        Rate(len(spam) - flagged.count("spam"), len(spam)),
        needed,
    )
