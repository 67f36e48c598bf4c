"""A replay in three pictures: the scores, the ROC curve and the learning curve."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mailfilter.config.policy import Thresholds
from mailfilter.evaluation import measures
from mailfilter.evaluation.replay import Trial

HAM, SPAM = "#0072b2", "#d55e00"  # distinct for colour-blind readers
STEPS = 25  # points on the learning curve


def draw(trials: Sequence[Trial], bootstrap: int, thresholds: Thresholds, file: Path) -> None:
    figure = Figure(figsize=(15, 4.8), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    _histogram(left, trials[bootstrap:], thresholds)
    _roc(middle, trials[bootstrap:])
    _learning(right, trials, bootstrap)
    for axes in figure.axes:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3, frameon=False)
        axes.grid(alpha=0.25)
        axes.yaxis.set_major_formatter("{x:g}")
    figure.savefig(file, dpi=110)


def _histogram(axes: Axes, trials: Sequence[Trial], thresholds: Thresholds) -> None:
    ham, spam = measures.scores(trials, "ham"), measures.scores(trials, "spam")
    # A few extreme scores would squeeze the rest together, so the end bars hold them.
    low, high = np.quantile(np.concatenate([ham, spam]), [0.001, 0.999])
    edges = np.linspace(min(low, thresholds.unsure) - 1, max(high, thresholds.spam) + 1, 70)
    for name, scores, colour in ("ham", ham, HAM), ("spam", spam, SPAM):
        shown = scores.clip(edges[0], edges[-1])
        axes.hist(shown, edges.tolist(), color=colour, alpha=0.6, label=name, log=True)
    for name, style in ("unsure", ":"), ("spam", "--"), ("reject", "-"):
        if (points := getattr(thresholds, name)) is not None:
            axes.axvline(points, color="black", linestyle=style, label=f"{name} from {points:g}")
    axes.set(title="Scores", xlabel="Points", ylabel="Messages")


def _roc(axes: Axes, trials: Sequence[Trial]) -> None:
    ham, spam = measures.scores(trials, "ham"), measures.scores(trials, "spam")
    cuts = np.unique(np.concatenate([ham, spam, [np.inf]]))
    flagged = 100 - 100 * np.searchsorted(ham, cuts) / len(ham)
    missed = 100 * np.searchsorted(spam, cuts) / len(spam)
    axes.plot(flagged, missed, color="black", label="every threshold")
    now = 100 * measures.ham_flagged(trials).share, 100 * measures.spam_missed(trials).share
    axes.plot(*now, "o", color=SPAM, clip_on=False, label="the spam threshold")
    axes.set_xscale("symlog", linthresh=0.1, linscale=0.5)
    axes.set_yscale("symlog", linthresh=0.1, linscale=0.5)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(title="ROC curve", xlabel="Ham flagged, %", ylabel="Spam missed, %")
    axes.set(xlim=(-0.01, 100), ylim=(100, -0.01))


def _learning(axes: Axes, trials: Sequence[Trial], bootstrap: int) -> None:
    ends = np.unique(np.linspace(0, len(trials), STEPS + 1, dtype=int))[1:]
    so_far = [trials[:end] for end in ends]
    for name, measure, colour in (
        ("spam missed", measures.spam_missed, SPAM),
        ("ham flagged", measures.ham_flagged, HAM),
    ):
        shares = [100 * rate.share if rate.of else np.nan for rate in map(measure, so_far)]
        axes.plot(ends, shares, color=colour, label=name)
    areas = [100 * area.value if area else np.nan for area in map(measures.area_above_roc, so_far)]
    axes.plot(ends, areas, color="black", label="1-ROCA")
    if bootstrap:
        axes.axvspan(0, bootstrap, color="grey", alpha=0.2, label="bootstrap")
    axes.set_yscale("symlog", linthresh=0.01, linscale=0.5)
    axes.set(title="Learning curve", xlabel="Messages", ylabel="All mail so far, %")
    axes.set(xlim=(0, len(trials)), ylim=(-0.001, 110))
