import random
from statistics import NormalDist

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailfilter.config.policy import Thresholds
from mailfilter.evaluation.advice import advise
from mailfilter.evaluation.measures import Rate, area_above_roc, calibration
from mailfilter.evaluation.replay import Trial

SCORES = st.lists(st.integers(-80, 80).map(lambda n: n / 10), min_size=1)


def trials(ham, spam):
    labelled = [("ham", score) for score in ham] + [("spam", score) for score in spam]
    return [Trial("", label, score, "unsure", 0.5) for label, score in labelled]


@given(SCORES, SCORES)
def test_the_area_is_the_share_of_pairs_in_the_wrong_order(ham, spam):
    wrong = sum((h > s) + (h == s) / 2 for h in ham for s in spam)
    value, low, high = area_above_roc(trials(ham, spam))
    assert value == pytest.approx(wrong / len(ham) / len(spam))
    assert 0 <= low <= value + 1e-12
    assert value - 1e-12 <= high <= 1


def test_the_areas_interval_holds_the_true_value_19_times_in_20():
    gauss, truth = random.Random(1).gauss, NormalDist().cdf(-2.5 / 2**0.5)
    areas = [
        area_above_roc(trials([gauss(0) for _ in range(200)], [gauss(2.5) for _ in range(100)]))
        for _ in range(400)
    ]
    assert 0.92 < sum(area.low < truth < area.high for area in areas) / 400 < 0.98


def test_a_perfect_ranking_of_little_mail_is_not_called_certain():
    assert area_above_roc(trials([-1] * 20, [1] * 20)).high > 0.1


@pytest.mark.parametrize(
    ("cases", "of", "low", "high"), [(0, 20, 0, 0.1611), (1, 29, 0.0061, 0.1718), (5, 5, 0.5655, 1)]
)
def test_rates_have_wilsons_interval(cases, of, low, high):
    assert Rate(cases, of).estimate == pytest.approx((cases / of, low, high), abs=1e-4)


def test_calibration_counts_only_stated_probabilities():
    stated = [("ham", 0.0), ("ham", 0.6), ("spam", 0.8), ("spam", 1.0), ("spam", None)]
    bands = calibration([Trial("", label, 0, "unsure", chance) for label, chance in stated])
    assert bands == [(0, 0.001, 0, (0, 1)), (0.5, 0.9, 0.7, (1, 2)), (0.999, 1, 1, (1, 1))]


@given(SCORES, SCORES, st.sampled_from([0.001, 0.1, 0.5]))
def test_the_suggested_threshold_is_the_lowest_safe_one(ham, spam, target):
    advice = advise(trials(ham, spam), target, Thresholds(2, 5, 6))
    threshold = advice.thresholds.spam
    assert advice.ham_flagged.cases == sum(score >= threshold for score in ham) <= target * len(ham)
    assert advice.spam_missed.cases == sum(score < threshold for score in spam)
    assert advice.thresholds.reject >= 6
    floor = 0.1 if len(ham) * target >= 1 else 5
    lower = round(threshold - 0.1, 1)
    assert threshold == floor or sum(score >= lower for score in ham) > target * len(ham)
    assert threshold >= floor


def test_no_threshold_catches_spam_that_came_before_the_model_was_trained():
    early = Trial("", "spam", 9.0, "unsure", None)
    assert advise([early, *trials([-1], [9])], 0.5, Thresholds()).spam_missed == (1, 2)
