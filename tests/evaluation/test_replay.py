import pytest

from mailfilter.evaluation.arrival import in_order, received_at
from mailfilter.evaluation.replay import Habits, Judgement, Labelled, replay


class Recorder:
    """Each message is (number, verdict), and gets that verdict."""

    def __init__(self):
        self.events = []

    def judge(self, message):
        self.events.append(("judge", message[0]))
        return Judgement(0.0, message[1])

    def learn(self, message, label, clock):
        self.events.append((label, message[0], clock))

    def presume(self, message, clock):
        self.events.append(("presume", message[0], clock))


def events(cases, *kinds, **habits):
    pupil = Recorder()
    mail = [Labelled("", label, (n, verdict)) for n, (label, verdict) in enumerate(cases, 1)]
    trials = list(replay(pupil, mail, Habits(**habits)))
    assert [(trial.label, trial.verdict) for trial in trials] == cases
    return [event for event in pupil.events if event[0] in kinds]


EVERY_CASE = [(label, mark) for label in ("ham", "spam") for mark in ("ham", "unsure", "spam")]
FILLER = [("spam", "spam")] * 5


def test_each_message_is_scored_before_it_is_taught():
    assert events(EVERY_CASE[2:4], "judge", "ham", "spam", "presume", presume_after=1) == [
        ("judge", 1),
        ("ham", 1, 1),
        ("judge", 2),
        ("spam", 2, 2),
    ]


def test_users_report_flagged_ham_and_delivered_spam_but_not_unsure_ham():
    taught = events(EVERY_CASE, "ham", "spam", feedback="mistakes")
    assert taught == [("ham", 3, 3), ("spam", 4, 4), ("spam", 5, 5)]


def test_the_bootstrap_is_taught_whole_and_at_once():
    habits = {"feedback": "mistakes", "bootstrap": 2, "delay": 3, "unreported": 1}
    assert events(EVERY_CASE + FILLER, "ham", "spam", **habits) == [("ham", 1, 1), ("ham", 2, 2)]


def test_reports_arrive_after_their_delay():
    taught = events(EVERY_CASE, "ham", "spam", feedback="mistakes", delay=2)
    assert taught == [("ham", 3, 5), ("spam", 4, 6)]


@pytest.mark.parametrize(
    ("habits", "numbers"),
    [({}, [1, 2]), ({"unreported": 1}, [1, 2, 4, 5]), ({"delay": 4}, [1, 2, 4, 5])],
)
def test_delivered_mail_is_presumed_unless_its_report_came_in_time(habits, numbers):
    presumed = events(
        EVERY_CASE + FILLER, "presume", feedback="mistakes", presume_after=3, **habits
    )
    assert presumed == [("presume", number, number + 3) for number in numbers]


def test_shares_of_labels_are_flipped_and_of_mistakes_left_unreported():
    missed = [("spam", "ham")] * 4000
    assert len(events(missed, "ham", flip=0.03)) == pytest.approx(120, abs=35)
    reported = events(missed, "spam", feedback="mistakes", unreported=0.25)
    assert len(reported) == pytest.approx(3000, abs=90)


def test_the_same_labels_are_flipped_whatever_the_filter_answers():
    right, wrong = ([("spam", verdict)] * 500 for verdict in ("spam", "ham"))
    assert events(right, "ham", flip=0.1) == events(wrong, "ham", flip=0.1)
    assert events(right, "ham", flip=0.1) != events(right, "ham", flip=0.1, seed=1)


@pytest.mark.parametrize(
    ("head", "seconds"),
    [
        (
            "Received: from a (x; y) by b;\n Thu, 1 Jan 1970 01:01:00 +0100\n"
            "Received: by a; 1 Jan 1999 00:00 +0000\nDate: 1 Jan 2038 00:00 +0000",
            60,
        ),
        ("Received: by b\nDate: Thu, 1 Jan 1970 00:02:00 GMT", 120),
        ("Date: 1 Jan 99999999999999 00:00 +0000", None),
        ("Date: yesterday", None),
        ("", None),
    ],
)
def test_the_time_of_receipt_is_the_newest_received_field_or_else_the_date(head, seconds):
    assert received_at(f"{head}\n\nbody".encode()) == seconds


def test_mailboxes_are_merged_by_time():
    assert in_order([(4, "d"), (1, "a")], [(2, "b"), (3, "c"), (5, "e")]) == list("abcde")


@pytest.mark.parametrize(("spam_time", "ham_time"), [(None, None), (7, 7), (7, None)])
def test_mail_without_telling_dates_is_spread_evenly(spam_time, ham_time):
    merged = in_order([(spam_time, s) for s in "AB"], [(ham_time, h) for h in "abcd"])
    assert "".join(merged) == "aAbcBd"
