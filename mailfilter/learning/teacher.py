"""Every way in which lessons are added and taken back."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice

from mailfilter.bayes import features
from mailfilter.learning.draft import Draft, drafting
from mailfilter.learning.follower import Follower
from mailfilter.learning.replay import replay
from mailfilter.model.records import Change, Lesson
from mailfilter.store import ledger, lessons
from mailfilter.store.lessons import Example

Progress = Callable[[int], object]
_BATCH = 500


class Teacher:
    def __init__(self, follower: Follower) -> None:
        self.follower = follower

    def refresh(self) -> None:
        if self.follower.refresh().tokenizer != features.VERSION:
            self.rebuild()

    def learn(self, new: Sequence[Lesson]) -> list[Change]:
        with drafting(self.follower) as draft:
            changes = [_learn(draft, lesson) for lesson in new]
        return changes

    def train(self, new: Iterable[Lesson], progress: Progress | None) -> Counter[Change]:
        self.refresh()
        new = iter(new)
        few = self._few()
        first = list(islice(new, few + 1))
        if len(first) <= few:
            changes = Counter(self.learn(sorted(first, key=lambda lesson: lesson.identity)))
        else:
            changes, new = Counter(), chain(first, new)
            while batch := list(islice(new, _BATCH)):
                changes.update(self._shelve(batch))
        self._finish(progress)
        return changes

    def forget(self, identities: Iterable[int]) -> int:
        with drafting(self.follower) as draft:
            return sum(draft.undo(identity) for identity in identities)

    def rebuild(self, progress: Progress | None = None) -> None:
        replay(self.follower, progress)
        self.follower.refresh()

    def _few(self) -> int:
        """How many lessons of one class can be added as they come without tilting the model."""
        model = self.follower.scorer.model
        return min(max(1, (model.ham + model.spam) // 20), _BATCH)

    def _finish(self, progress: Progress | None) -> None:
        if self.follower.refresh().replay_due:
            self.rebuild(progress)

    def _shelve(self, batch: list[Lesson]) -> list[Change]:
        changes: list[Change] = []
        with drafting(self.follower) as draft:
            known = lessons.labels(draft.db, [lesson.identity for lesson in batch])
            fresh: dict[int, Lesson] = {}
            for lesson in batch:
                label = known.get(lesson.identity)
                changes.append(_change(label, lesson))
                if label != lesson.label:
                    if label:
                        draft.undo(lesson.identity)
                    fresh[lesson.identity], known[lesson.identity] = lesson, lesson.label
            if fresh:
                lessons.add(draft.db, list(fresh.values()))
                ledger.ask_for_replay(draft.db)
        return changes


def _change(label: str | None, lesson: Lesson) -> Change:
    return "learned" if not label else "unchanged" if label == lesson.label else "relabelled"


def _learn(draft: Draft, lesson: Lesson) -> Change:
    change = _change(lessons.labels(draft.db, [lesson.identity]).get(lesson.identity), lesson)
    if change != "unchanged":
        draft.undo(lesson.identity)
        draft.teach(Example(lesson.identity, lesson.label == "spam", lesson.trust, lesson.features))
        lessons.add(draft.db, [lesson])
    return change
