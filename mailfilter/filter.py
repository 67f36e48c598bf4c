"""Check, learn, forget: the one door for every front end."""

import math
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from mailfilter import message, policy
from mailfilter.bayes import features
from mailfilter.bayes.clue import Clue
from mailfilter.config import Settings
from mailfilter.errors import StoreError
from mailfilter.message import Extract, Pieces
from mailfilter.model.model import Model
from mailfilter.model.records import Change, Lesson, Outcome, Progress
from mailfilter.model.scorer import Scorer
from mailfilter.model.snapshot import Snapshot
from mailfilter.verdict import Arrival, Envelope, Label, Result

if TYPE_CHECKING:
    from mailfilter.learning.teacher import Teacher
    from mailfilter.store import Store

_ANSWERS = {"spam": "Yes", "ham": "No", "unsure": "Unsure"}
_NOBODY = Envelope()
_IN_A_ROW = 128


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
        return self.check_all([(raw, envelope)])[0]

    def check_all(self, mail: Sequence[Arrival]) -> list[Result]:
        """Quicker than one at a time. Never raises: a fault of ours must not stop mail."""
        try:
            return self._judge([self.extract(raw) for raw, _ in mail], mail)
        except Exception as error:
            if len(mail) > 1:  # the others must not suffer for one
                return [self.check(*arrival) for arrival in mail]
            return [self.unscored(f"not scored: {type(error).__name__}", mail[0][1])]

    def judge(self, extract: Extract, envelope: Envelope = _NOBODY) -> Result:
        return self._judge([extract], [(b"", envelope)])[0]

    def _judge(self, extracts: Sequence[Extract], mail: Iterable[Arrival]) -> list[Result]:
        identities = list(map(message.identity, extracts))
        scores, untrained = self._scorer.scores(extracts, identities), self.untrained
        return [
            self._result(score, untrained, arrival, extract, identity)
            for score, arrival, extract, identity in zip(
                scores, mail, extracts, identities, strict=False
            )
        ]

    def unscored(self, reason: str, envelope: Envelope = _NOBODY) -> Result:
        return self._result(0.0, reason, (b"", envelope), None, 0)

    def _result(
        self, score: float, why: str, arrival: Arrival, extract: Extract | None, identity: int
    ) -> Result:
        if not math.isfinite(score):
            score, why = 0.0, "not scored: the model is damaged"
        raw, envelope = arrival
        verdict, required, reject, reason = policy.decide(
            self._settings, None if why else score, why, raw, extract, envelope
        )
        id, probability = os.urandom(8).hex(), self._scorer.probability(score)
        return Result(
            id, verdict, score, probability, required, reject, reason, not why, extract, identity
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
        return b"".join(self.stamp_in_pieces(raw, result))

    def stamp_in_pieces(self, raw: bytes, result: Result) -> Pieces:
        tag = self._settings.policy.subject_tag if result.verdict == "spam" else None
        return message.stamp(raw, self.fields(result), tag)

    def prepare(self, mail: Iterable[bytes], label: Label, who: str) -> Iterator[Lesson]:
        """The part of training that needs no database, for worker processes."""
        return lessons_from(map(self.extract, mail), label, who, time.time())

    def learn(
        self,
        extracts: Sequence[Extract],
        label: Label,
        who: str,
        now: float | None = None,
    ) -> list[Outcome]:
        """In one transaction. The weight that a named reporter can add in a day is capped."""
        now = time.time() if now is None else now
        unaddressed = repeat((b"", _NOBODY))
        before = self._judge(extracts, unaddressed)
        lessons = [
            lesson._replace(was=result.verdict)
            for lesson, result in zip(lessons_from(extracts, label, who, now), before, strict=True)
        ]
        changes = self._teacher.learn(lessons, rationed=bool(who))
        identities = (lesson.identity for lesson in lessons)
        return list(map(Outcome, identities, changes, before, self._judge(extracts, unaddressed)))

    def train(self, lessons: Iterable[Lesson], progress: Progress | None = None) -> Counter[Change]:
        # Asking sets the workers going, which then read mail while SQLAlchemy is imported.
        lessons = iter(lessons)
        first = list(islice(lessons, 100))
        return self._teacher.train(chain(first, lessons), progress)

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


def lessons_from(
    extracts: Iterable[Extract], label: Label, who: str, now: float
) -> Iterator[Lesson]:
    extracts = iter(extracts)
    # Each step for many messages in a row, which keeps its code in the CPU's cache.
    while some := list(islice(extracts, _IN_A_ROW)):
        identities, packed = list(map(message.identity, some)), list(map(Extract.pack, some))
        found = list(map(features.pack, features.features_of(some)))
        for extract, identity, *stored in zip(some, identities, packed, found, strict=True):
            yield Lesson(identity, label, who, now, extract.subject, extract.sender, label, *stored)
