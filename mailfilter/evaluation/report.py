"""The findings of a replay, as data for JSON and as text for people."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from mailfilter.config.policy import Thresholds
from mailfilter.evaluation import measures
from mailfilter.evaluation.advice import advise
from mailfilter.evaluation.measures import Rate
from mailfilter.evaluation.replay import Trial, mistaken
from mailfilter.message import printable

Report = dict[str, Any]
RATES = {
    "ham_flagged": "Ham flagged",
    "spam_missed": "Spam missed",
    "ham_unsure": "Ham marked Unsure",
    "spam_unsure": "Spam marked Unsure",
}


def summarise(trials: Sequence[Trial], thresholds: Thresholds, target: float, worst: int) -> Report:
    """The trials must hold both classes."""
    area = measures.area_above_roc(trials)
    assert area
    advice = advise(trials, target, thresholds)
    mistakes = [trial for trial in trials if mistaken(trial.label, trial.verdict)]
    ham = sorted((trial for trial in mistakes if trial.label == "ham"), key=lambda t: -t.score)
    spam = sorted((trial for trial in mistakes if trial.label == "spam"), key=lambda t: t.score)
    return {
        "messages": len(trials),
        "unscored": sum(trial.probability is None for trial in trials),
        "thresholds": asdict(thresholds),
        "one_minus_roca": _percent(area),
        "ham_flagged": _rate(measures.ham_flagged(trials)),
        "spam_missed": _rate(measures.spam_missed(trials)),
        "ham_unsure": _rate(measures.marked(trials, "ham", "unsure")),
        "spam_unsure": _rate(measures.marked(trials, "spam", "unsure")),
        "calibration": [
            {
                "from_percent": 100 * band.low,
                "to_percent": 100 * band.high,
                "stated_percent": 100 * band.stated,
                "spam": _rate(band.spam),
            }
            for band in measures.calibration(trials)
        ],
        "worst": [trial._asdict() for trial in ham[:worst] + spam[:worst]],
        "suggestion": {
            "target_percent": 100 * target,
            "ham_needed": advice.ham_needed,
            "thresholds": asdict(advice.thresholds),
            "ham_flagged": _rate(advice.ham_flagged),
            "spam_missed": _rate(advice.spam_missed),
        },
    }


def _percent(estimate: measures.Estimate) -> Report:
    value, low, high = (100 * share for share in estimate)
    return {"percent": value, "interval": [low, high]}


def _rate(rate: Rate) -> Report:
    return {"count": rate.cases, "of": rate.of} | _percent(rate.estimate)


def describe(report: Report) -> str:
    sections = _figures, _calibration, _worst, _suggestion
    return "\n\n".join(filter(None, ("\n".join(section(report)) for section in sections)))


def _figures(report: Report) -> Iterator[str]:
    ham, spam, limits = (
        report["ham_flagged"]["of"],
        report["spam_missed"]["of"],
        report["thresholds"],
    )
    yield f"Measured on {ham + spam:,} messages: {ham:,} ham and {spam:,} spam."
    if report["unscored"]:
        yield f"{report['unscored']:,} came before the model was trained, and were marked Unsure."
    yield f"Mail is Unsure from {limits['unsure']:g} points and spam from {limits['spam']:g}."
    yield f"\n{'':<18}  Messages   Percent  95% interval"
    yield f"{'(1-ROCA)%':<18}{'':>10}{_estimate(report['one_minus_roca'], 4)}"
    for key, name in RATES.items():
        yield f"{name:<18}{report[key]['count']:>10,}{_estimate(report[key], 2)}"


def _estimate(figure: Report, digits: int) -> str:
    low, high = figure["interval"]
    return f"{figure['percent']:>10.{digits}f}  {low:.{digits}f} to {high:.{digits}f}"


def _calibration(report: Report) -> Iterator[str]:
    if report["calibration"]:
        yield "Probability stated  Messages    Mean %    Spam %  95% interval"
    for band in report["calibration"]:
        name, spam = f"{band['from_percent']:g} to {band['to_percent']:g}%", band["spam"]
        yield f"{name:<18}{spam['of']:>10,}{band['stated_percent']:>10.2f}{_estimate(spam, 2)}"


def _worst(report: Report) -> Iterator[str]:
    if report["worst"]:
        yield "Worst mistakes (check their labels):"
    for trial in report["worst"]:
        what = f"{trial['label']} marked {trial['verdict']}"
        yield f"  {what:<18}{trial['score']:>8.2f}  {printable(trial['source'])}"


def _suggestion(report: Report) -> Iterator[str]:
    advice = report["suggestion"]
    ham, spam = advice["ham_flagged"], advice["spam_missed"]
    yield f"# To flag at most {advice['target_percent']:g}% of ham. On these scores, that gives:"
    for name, rate in ("ham flagged", ham), ("spam missed", spam):
        low, high = rate["interval"]
        yield f"#   {rate['count']:,} {name}, {rate['percent']:.2f}% ({low:.2f} to {high:.2f})"
    if ham["of"] < (needed := advice["ham_needed"]):
        yield f"# Measuring so small a share takes {needed:,} ham, so nothing was lowered."
    yield "thresholds:"
    for name, points in advice["thresholds"].items():
        if points is not None:
            yield f"  {name}: {points}"
