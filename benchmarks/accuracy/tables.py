"""One function for each question that the accuracy benchmark answers."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from benchmarks.accuracy import experiments
from benchmarks.accuracy.contest import OURS, REPORTS_ALONE, Contest
from benchmarks.accuracy.experiments import ATTACK, BOOTSTRAP, EVERYTHING, SETTLED, Experiment
from benchmarks.markdown import table
from mailfilter.evaluation import measures
from mailfilter.evaluation.measures import Rate, ham_flagged, scores, spam_missed
from mailfilter.evaluation.replay import Trial

EQUAL_RISK = 0.005
YOUNG = 300  # messages


def percent(rate: Rate) -> str:
    return f"{rate.cases:,} ({rate.share:.2%})"


def area(trials: Sequence[Trial]) -> str:
    estimate = measures.area_above_roc(trials)
    return "{:.3f} ({:.3f} to {:.3f})".format(*(100 * x for x in estimate)) if estimate else ""


def errors(
    title: str, contest: Contest, entrants: dict[str, tuple[str, Experiment]], skip: int = 0
) -> None:
    def rows() -> Iterator[list[str]]:
        pooled: dict[str, list[Trial]] = {shown: [] for shown in entrants}
        for corpus in contest.corpora:
            for shown, entrant in entrants.items():
                trials = contest.trials(*entrant, corpus)[skip:]
                pooled[shown] += trials
                yield [corpus, shown, area(trials), *rates(trials)]
        yield from (["Pooled", shown, "", *rates(trials)] for shown, trials in pooled.items())

    def rates(trials: list[Trial]) -> list[str]:
        return [percent(ham_flagged(trials)), percent(spam_missed(trials))]

    table(title, ["Corpus", "Filter", "(1-ROCA)%", "Ham flagged", "Spam missed"], rows())


def everyone(contest: Contest, experiment: Experiment) -> dict[str, tuple[str, Experiment]]:
    return {name: (name, experiment) for name in contest.filters}


def online(contest: Contest) -> None:
    errors("Every message taught", contest, everyone(contest, EVERYTHING))


def noise(contest: Contest) -> None:
    errors("3% of labels wrong", contest, everyone(contest, experiments.NOISE))


def mistakes(contest: Contest) -> None:
    entrants = everyone(contest, experiments.MISTAKES)
    if "bogofilter" in entrants:
        entrants["bogofilter, taught everything"] = "bogofilter", EVERYTHING
    title = f"Only mistakes reported, after {BOOTSTRAP:,} taught messages that are not counted"
    errors(title, contest, entrants, BOOTSTRAP)
    errors("The same, with the taught messages counted", contest, entrants)


def empty_start(contest: Contest) -> None:
    entrants = everyone(contest, experiments.EMPTY_START)
    if OURS in entrants:
        entrants[REPORTS_ALONE] = REPORTS_ALONE, experiments.EMPTY_START
    title = f"Empty start, half of the mistakes reported; after {SETTLED:,} shuffled messages"
    errors(title, contest, entrants, SETTLED)


def disguises(contest: Contest) -> None:
    def as_marked(spam: list[Trial], _: list[Trial]) -> float:
        return 1 - spam_missed(spam).share

    def at_equal_risk(spam: list[Trial], ham: list[Trial]) -> float:
        passing = measures.highest_passing(scores(ham, "ham"), EQUAL_RISK)
        return float((scores(spam, "spam") > passing).mean())

    def rows(caught: Callable[[list[Trial], list[Trial]], float]) -> Iterator[list[str]]:
        for corpus in contest.corpora:
            for name in contest.filters:
                series = contest.series(name, ATTACK, corpus)
                shares = [caught(series[kind], series["ham"]) for kind in kinds]
                yield [corpus, name, *(f"{share:.1%}" for share in shares)]

    kinds = ["spam", *experiments.DISGUISES]
    headings = ["Corpus", "Filter", "undisguised", *experiments.DISGUISES]
    table("Spam caught, at each filter's default threshold", headings, rows(as_marked))
    title = f"Spam caught, at a threshold that flags at most {EQUAL_RISK:.1%} of ham"
    table(title, headings, rows(at_equal_risk))


def poisoning(contest: Contest) -> None:
    def row(corpus: str, name: str) -> list[object]:
        series = contest.series(name, ATTACK, corpus)
        before, after = series["ham"], series["ham afterwards"]
        # The filters' scales differ, so the yardstick is how far spam lies from ham.
        gap = np.median(scores(series["spam"], "spam")) - np.median(scores(before, "ham"))
        moves = np.array([new.score - old.score for old, new in zip(before, after, strict=True)])
        flagged = [percent(ham_flagged(trials)) for trials in (before, after)]
        return [corpus, name, f"{moves.mean() / gap:+.1%}", f"{moves.max() / gap:+.1%}", *flagged]

    table(
        f"How far ham moves toward spam once {experiments.PADDED_LESSONS} padded spam are taught",
        ["Corpus", "Filter", "Mean", "Most", "Ham flagged before", "After"],
        (row(corpus, name) for corpus in contest.corpora for name in contest.filters),
    )


def calibration(contest: Contest) -> None:
    def row(mail: str, name: str, trials: list[Trial]) -> list[str]:
        cells = {
            band.low: f"{band.spam.share:.2%} of {band.spam.of:,}"
            for band in measures.calibration(trials)
        }
        return [mail, name, *(cells.get(low, "") for low in measures.BANDS[:-1])]

    def rows() -> Iterator[list[str]]:
        for name in contest.filters:
            young = []
            for corpus in contest.corpora:
                trials = contest.trials(name, EVERYTHING, corpus)
                young += [trial for trial in trials if trial.probability is not None][:YOUNG]
                yield row(corpus, name, trials)
            yield row(f"The first {YOUNG} scored of each", name, young)

    ends = [f"{100 * end:g}" for end in measures.BANDS]
    bands = [f"{low} to {high}%" for low, high in pairwise(ends)]
    table("Share of spam, by stated probability", ["Mail", "Filter", *bands], rows())


TABLES = {
    show.__name__.replace("_", "-"): show
    for show in (online, calibration, mistakes, empty_start, noise, disguises, poisoning)
}
