"""Builds a new generation of the ledger from all lessons, in a mixed, repeatable order."""

from collections.abc import Callable

from mailfilter.learning.draft import weighed
from mailfilter.learning.follower import Follower
from mailfilter.model.model import Model
from mailfilter.model.records import Kind
from mailfilter.store import ledger, lessons


def replay(follower: Follower, progress: Callable[[int], object] | None) -> None:
    model = Model()
    with follower.store.writing() as db:
        ledger.lock(db)
        entries = []
        for kind in (Kind.TAUGHT, Kind.REHEARSED, Kind.REHEARSED):
            for example in lessons.examples(db):
                entries.append(weighed(model, example, kind, example.identity))
                model.apply(entries[-1:])
        model.position = ledger.append(db, ledger.restart(db), entries)
    follower.scorer.model = model
