"""Check, learn, forget: the one door for every front end."""

import math
import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from mailfilter import message, policy
from mailfilter.bayes import features
from mailfilter.bayes.clue import Clue
from mailfilter.config import Settings
from mailfilter.errors import StoreError
from mailfilter.message import Extract
from mailfilter.model.model import Model
from mailfilter.model.records import Change, Lesson, Outcome, Progress
from mailfilter.model.scorer import Scorer
from mailfilter.model.snapshot import Snapshot
from mailfilter.verdict import Envelope, Label, Result, Verdict

if TYPE_CHECKING:
    from mailfilter.learning.teacher import Teacher
    from mailfilter.store import Store

_ANSWERS = {"spam": "Yes", "ham": "No", "unsure": "Unsure"}
_NOBODY = Envelope()


class Filter:
    """Scoring never waits for SQL, and may go on while one other thread learns."""

    def __init__(self, settings: Settings, *, offline: bool = False, stored: bool = True) -> None:
        """With `offline`, start from the snapshot or from nothing; `refresh` does the rest."""
        self._settings = settings
        self._scorer = Scorer(settings.model, Model())
        self._snapshot = Snapshot(settings.state_dir) if stored else None
        self._file = settings.state_dir / "mailfilter.db" if stored else None
        self._url = settings.database if stored else None
        try:
            self._load(offline)
        except OSError as error:
            if not offline:
                raise StoreError(
                    f"cannot read the model in {settings.state_dir}: {error.strerror}; "
                    "run this as root or as the service's user"
                ) from error

    @classmethod
    def in_memory(cls, settings: Settings) -> Self:
        return cls(settings, stored=False)

    def _load(self, offline: bool) -> None:
        cached = self._snapshot.load() if self._snapshot else None
        if cached:
            self._scorer.model = cached
        textbook = self._settings.model.estimator == "textbook"
        if offline or (cached and not textbook and not self._url):
            return
        if self._url or not self._file or self._file.exists():
            try:
                self.refresh()
            except StoreError:
                if textbook or not cached:
                    raise

    @property
    def settings(self) -> Settings:
        return self._settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self._settings, self._scorer.settings = settings, settings.model

    @property
    def untrained(self) -> str:
        """What the model lacks before it can score; empty once it can."""
        return self._scorer.untrained

    def extract(self, raw: bytes) -> Extract:
        extract = message.extract(raw)
        if tag := self._settings.policy.subject_tag:
            return extract._replace(subject=message.untagged(extract.subject, tag))
        return extract

    def check(self, raw: bytes, envelope: Envelope = _NOBODY) -> Result:
        """Never raises: a fault of ours must not stop mail."""
        try:
            return self.judge(self.extract(raw), envelope, raw)
        except Exception as error:
            return self.unscored(f"not scored: {type(error).__name__}", envelope)

    def judge(self, extract: Extract, envelope: Envelope = _NOBODY, raw: bytes = b"") -> Result:
        score = self._scorer.score(extract)
        if not math.isfinite(score):
            return self._result(0.0, "not scored: the model is damaged", raw, extract, envelope)
        return self._result(score, self.untrained, raw, extract, envelope)

    def unscored(self, reason: str, envelope: Envelope = _NOBODY) -> Result:
        return self._result(0.0, reason, b"", None, envelope)

    def _result(
        self,
        score: float,
        why: str,
        raw: bytes,
        extract: Extract | None,
        envelope: Envelope,
    ) -> Result:
        decision = policy.decide(
            self._settings, None if why else score, why, raw, extract, envelope
        )
        return Result(
            os.urandom(8).hex(),
            decision.verdict,
            score,
            self._scorer.probability(score),
            decision.required,
            decision.reject,
            decision.reason,
            not why,
            extract,
        )

    def explain(self, extract: Extract) -> list[Clue]:
        """The most telling first. Their points add up to the score."""
        clues = self._scorer.clues(extract)
        return sorted((clue for clue in clues if clue.points), key=lambda clue: -abs(clue.points))

    def fields(self, result: Result) -> list[tuple[str, str]]:
        answer, (score, required) = _ANSWERS[result.verdict], result.shown()
        status = (
            f"{answer}, score={score:.1f} required={required:.1f} "
            f"probability={result.probability:.3f} id={result.id}"
        )
        return [
            ("X-Spam", answer),
            *([("X-Spam-Flag", "YES")] if result.verdict == "spam" else []),
            (
                "X-Spam-Status",
                f'{status} reason="{result.reason}"' if result.reason else status,
            ),
            ("X-Spam-Score", f"{score:.1f}"),
            ("X-Spam-Level", "*" * min(int(score), 50)),
        ]

    def stamp(self, raw: bytes, result: Result) -> bytes:
        tag = self._settings.policy.subject_tag if result.verdict == "spam" else None
        return message.stamp(raw, self.fields(result), tag)

    def prepare(self, raw: bytes, label: Label, who: str) -> Lesson:
        """The part of training that needs no database, for worker processes."""
        return lesson_from(self.extract(raw), label, who, time.time(), was=label)

    def learn(
        self,
        extracts: Sequence[Extract],
        label: Label,
        who: str,
        now: float | None = None,
    ) -> list[Outcome]:
        """In one transaction. The weight that a named reporter can add in a day is capped."""
        now = time.time() if now is None else now
        before = [self.judge(extract) for extract in extracts]
        lessons = [
            lesson_from(extract, label, who, now, result.verdict)
            for extract, result in zip(extracts, before, strict=True)
        ]
        changes = self._teacher.learn(lessons, rationed=bool(who))
        return [
            Outcome(lesson.identity, change, result, self.judge(extract))
            for extract, lesson, change, result in zip(
                extracts, lessons, changes, before, strict=True
            )
        ]

    def train(self, lessons: Iterable[Lesson], progress: Progress | None = None) -> Counter[Change]:
        return self._teacher.train(lessons, progress)

    def forget(self, identities: Iterable[int]) -> int:
        return self._teacher.forget(identities)

    def rebuild(self, progress: Progress | None = None) -> None:
        self._teacher.rebuild(progress)

    def refresh(self) -> None:
        """Take up what other processes have learned."""
        self._teacher.refresh()

    def presume(self, extracts: Sequence[Extract], now: float) -> None:
        """Hear of delivered mail that nobody has reported."""
        self._teacher.presume(extracts, now)

    def maintain(self, now: float) -> None:
        self._teacher.maintain(now)

    def backup(self, file: BinaryIO) -> int:
        from mailfilter.store import backup

        with self.store.reading() as db:
            return backup.write(db, file)

    def restore(self, file: BinaryIO) -> int:
        from mailfilter.store import backup

        backup.check(file)
        with self.store.writing() as db:
            count = backup.read(db, file)
        self.refresh()
        return count

    def stats(self) -> dict[str, Any]:
        model = self._scorer.model
        return {
            "spam": model.spam,
            "ham": model.ham,
            "unreported": model.presumed,
            "estimator": self._settings.model.estimator,
            "trained": not self.untrained,
        }

    def close(self) -> None:
        if "store" in self.__dict__:
            self.store.close()

    # SQLAlchemy takes longer to import than all the rest, and scoring does not need it.
    @cached_property
    def store(self) -> "Store":
        from mailfilter.store import Store

        return Store(self._url, self._file)

    @cached_property
    def _teacher(self) -> "Teacher":
        from mailfilter.learning.follower import Follower
        from mailfilter.learning.teacher import Teacher

        scratch = self._file and self._file.parent
        return Teacher(Follower(self.store, self._scorer, self._snapshot), scratch)


def lesson_from(extract: Extract, label: Label, who: str, now: float, was: Verdict) -> Lesson:
    return Lesson(
        message.identity(extract),
        label,
        who,
        now,
        extract.subject,
        extract.sender,
        was,
        extract.pack(),
        features.pack(features.features(extract)),
    )
