"""An extract's score, from whichever estimator is configured."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mailfilter.bayes import adaptive
from mailfilter.bayes.clue import Clue
from mailfilter.bayes.features import bundles, features, spellings
from mailfilter.config.model import Model as ModelSettings
from mailfilter.message import Extract, identity
from mailfilter.model.model import Model

if TYPE_CHECKING:
    from mailfilter.bayes.textbook import Textbook

ENOUGH = 5  # lessons of each class
PRESUMED_PER_LESSON = 2
UNDER_THRESHOLD = 4.999
# With little spam known, looking unlike it means little.
PLENTY_OF_SPAM = 20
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

    def scores(self, extracts: Sequence[Extract], identities: Sequence[int]) -> list[float]:
        if textbook := self.textbook:
            return list(map(textbook.score, extracts))
        counts = self.model.counts
        raw = [score for bundle in bundles(extracts) for score in counts.scores(bundle)]
        return list(map(self._bounded, identities, map(self._tempered, raw)))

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
        score = self.model.counts.score(found)
        tempered = self._tempered(score)
        shift = self._bounded(identity(extract), tempered) - tempered
        return [
            *clues,
            Clue("model", "caution, since it has few lessons", tempered - score),
            Clue(
                "lesson",
                f"this message was taught as {'spam' if shift > 0 else 'ham'}",
                shift,
            ),
        ]

    def _tempered(self, score: float) -> float:
        spam, ham = self.model.spam, _ham_known(self.model)
        if score < 0:
            return score * min(1, (spam + 1) / PLENTY_OF_SPAM)
        # What the handicap holds back is pressed in under the default threshold, in its order.
        pressed = UNDER_THRESHOLD * math.tanh(score / UNDER_THRESHOLD)
        return pressed if min(ham, spam) < ENOUGH else max(pressed, score - _handicap(spam, ham))

    def _bounded(self, identity: int, score: float) -> float:
        spam = self.model.taught_as_spam(identity)
        if spam is None or self.untrained:
            return score
        return max(score, SPAM_AT_LEAST) if spam else min(score, HAM_AT_MOST)


def _ham_known(model: Model) -> int:
    return model.ham + model.presumed // PRESUMED_PER_LESSON


def _handicap(spam: int, ham: int) -> float:
    """With little ham known beside the spam, any mail looks this many points more like spam.

    Fitted to what unseen ham scores after 2 to 100 ham lessons and 20 to 1,000 of spam.
    """
    return max(0.0, 12 * math.log1p(spam / ham) / math.sqrt(ham) - 0.6)
