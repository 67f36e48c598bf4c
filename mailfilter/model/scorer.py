"""An extract's score, from whichever estimator is configured."""

import math
from typing import TYPE_CHECKING

from mailfilter.bayes import adaptive
from mailfilter.bayes.clue import Clue
from mailfilter.bayes.features import features, spellings
from mailfilter.config.model import Model as ModelSettings
from mailfilter.message import Extract, identity
from mailfilter.model.model import Model

if TYPE_CHECKING:
    from mailfilter.bayes.textbook import Textbook

ENOUGH = 2  # lessons of each class
PRESUMED_PER_LESSON = 10
# With little ham known, all mail looks like spam: it then needs this many points more, divided
# by the ham lessons. What falls short is pressed in under the default threshold, in its order.
HANDICAP, UNDER_THRESHOLD = 11.0, 4.9
# With little spam known, looking unlike it means little.
FEW_SPAM = 20
# Whatever its words say, a taught message is on the right side of the default thresholds.
SPAM_AT_LEAST, HAM_AT_MOST = 6.0, -1.0


class Scorer:
    """Safe to use while one other thread updates or replaces its models."""

    def __init__(self, settings: ModelSettings, model: Model) -> None:
        self.settings = settings
        self.model = model
        self.textbook: Textbook | None = None

    @property
    def untrained(self) -> str:
        model = self.model
        if self.settings.estimator == "adaptive":
            enough, ham = ENOUGH, _ham_known(model)
        elif self.textbook:
            enough, ham = 1, model.ham
        else:
            return "the textbook model is not loaded yet"
        if model.spam >= enough and ham >= enough:
            return ""
        known = {"spam": model.spam, "ham": ham}
        needs = (f"{enough - count} more {name}" for name, count in known.items() if count < enough)
        return f"not trained yet: needs {' and '.join(needs)}"

    def score(self, extract: Extract) -> float:
        if textbook := self.textbook:
            return textbook.score(extract)
        return self._bounded(extract, self._tempered(self.model.counts.score(features(extract))))

    def probability(self, score: float) -> float:
        return adaptive.logistic(score) if self.textbook else adaptive.probability(score)

    def clues(self, extract: Extract) -> list[Clue]:
        if textbook := self.textbook:
            return textbook.clues(extract)
        found, texts = features(extract), spellings(extract)
        shares = self.model.counts.shares(found).tolist()
        clues = [
            Clue(*texts[key], share) for key, share in zip(found.tolist(), shares, strict=True)
        ]
        tempered = self._tempered(sum(shares))
        shift = self._bounded(extract, tempered) - tempered
        return [
            *clues,
            Clue("model", "caution, for the number of lessons", tempered - sum(shares)),
            Clue(
                "lesson",
                f"this message was taught as {'spam' if shift > 0 else 'ham'}",
                shift,
            ),
        ]

    def _tempered(self, score: float) -> float:
        model = self.model
        if score < 0:
            return score * (model.spam + 1) / (model.spam + 1 + FEW_SPAM)
        pressed, ham = (
            UNDER_THRESHOLD * math.tanh(score / UNDER_THRESHOLD),
            _ham_known(model),
        )
        return pressed if min(ham, model.spam) < ENOUGH else max(pressed, score - HANDICAP / ham)

    def _bounded(self, extract: Extract, score: float) -> float:
        spam = self.model.taught_as_spam(identity(extract))
        if spam is None or self.untrained:
            return score
        return max(score, SPAM_AT_LEAST) if spam else min(score, HAM_AT_MOST)


def _ham_known(model: Model) -> int:
    return model.ham + model.presumed // PRESUMED_PER_LESSON
