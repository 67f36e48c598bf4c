"""An extract's score, from whichever estimator is configured."""

from typing import TYPE_CHECKING

from mailfilter.bayes import adaptive
from mailfilter.bayes.clue import Clue
from mailfilter.bayes.features import features
from mailfilter.config.model import Model as ModelSettings
from mailfilter.message import Extract, identity
from mailfilter.model.model import Model

if TYPE_CHECKING:
    from mailfilter.bayes.textbook import Textbook

ENOUGH = 5  # lessons of each class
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
            enough, ham = ENOUGH, model.ham + model.presumed
        elif self.textbook:
            enough, ham = 1, model.ham
        else:
            return "the textbook model is not loaded yet"
        if model.spam >= enough and ham >= enough:
            return ""
        counts = {"spam": model.spam, "ham": ham}
        needs = (
            f"{enough - count} more {name}" for name, count in counts.items() if count < enough
        )
        return f"not trained yet: needs {' and '.join(needs)}"

    def score(self, extract: Extract) -> float:
        if textbook := self.textbook:
            return textbook.score(extract)
        return self._bounded(extract, self.model.counts.score(features(extract)))

    def probability(self, score: float) -> float:
        return adaptive.logistic(score) if self.textbook else adaptive.probability(score)

    def clues(self, extract: Extract) -> list[Clue]:
        if textbook := self.textbook:
            return textbook.clues(extract)
        clues = self.model.counts.clues(extract)
        unbounded = self.model.counts.score(features(extract))
        if shift := self._bounded(extract, unbounded) - unbounded:
            label = "spam" if shift > 0 else "ham"
            clues.append(Clue("lesson", f"this message was taught as {label}", shift))
        return clues

    def _bounded(self, extract: Extract, score: float) -> float:
        spam = self.model.taught_as_spam(identity(extract))
        if spam is None:
            return score
        return max(score, SPAM_AT_LEAST) if spam else min(score, HAM_AT_MOST)
