"""Changes to the ledger within one transaction, each weighed against those before it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from sqlalchemy import Connection

from mailfilter.learning.follower import Follower
from mailfilter.model.model import Model
from mailfilter.model.records import Entry, Kind
from mailfilter.store import ledger, lessons, presumptions
from mailfilter.store.lessons import Example

REHEARSALS = 2  # of each class, after each lesson


def weighed(model: Model, example: Example, kind: Kind, cause: int) -> Entry:
    found = np.frombuffer(example.features, "<u4")
    weight = int(example.trust * model.counts.surprise(found, example.spam))
    kept = example.features if weight else b""
    return Entry(example.identity, cause, kind, example.spam, weight, kept)


class Draft:
    def __init__(self, db: Connection, model: Model) -> None:
        self.db, self.model = db, model
        self.position = model.position
        self.applied: list[Entry] = []
        self._written = 0

    def teach(self, example: Example, kind: Kind = Kind.TAUGHT) -> None:
        self._add([weighed(self.model, example, kind, example.identity)])
        ham = lessons.sample(self.db, "ham", example.identity, REHEARSALS)
        spam = lessons.sample(self.db, "spam", example.identity, REHEARSALS)
        for old in sorted(ham + spam):
            if (entry := weighed(self.model, old, Kind.REHEARSED, example.identity)).weight:
                self._add([entry])

    def undo(self, identity: int) -> bool:
        """Take back all that a message taught. Returns whether a person had taught it."""
        self.write()
        self._add(ledger.retract(self.db, identity))
        presumptions.remove(self.db, identity)
        return lessons.remove(self.db, identity)

    def write(self) -> None:
        self.position = ledger.append(self.db, self.position, self.applied[self._written :])
        self._written = len(self.applied)

    def _add(self, entries: Iterable[Entry]) -> None:
        entries = list(entries)
        self.model.apply(entries)
        self.applied += entries


@contextmanager
def drafting(follower: Follower) -> Iterator[Draft]:
    """Commit a draft, or else leave the model exactly as it was."""
    draft = None
    try:
        with follower.store.writing() as db:
            follower.catch_up(db, ledger.lock(db))
            draft = Draft(db, follower.scorer.model)
            yield draft
            draft.write()
    except BaseException:
        if draft:
            draft.model.apply(draft.applied, backwards=True)
        raise
    draft.model.position = draft.position
