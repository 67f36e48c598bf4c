"""Builds a new generation of the ledger from all lessons, in a mixed, repeatable order.

Weights depend on order: all spam and then all ham would give a useless model.
"""

import os
from array import array
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import tee
from typing import BinaryIO

from sqlalchemy import Connection

from mailfilter.bayes import features
from mailfilter.bayes.adaptive import teachable
from mailfilter.learning.follower import Follower
from mailfilter.learning.weights import weigh
from mailfilter.model.model import Model
from mailfilter.model.records import REPLAY, Entry, Example, Kind, Progress
from mailfilter.store import ledger, lessons, presumptions

EXTRA_PASSES = 2


class Spool:
    """Features by identity, in a scratch file so that memory does not grow with the mail."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._numbers: dict[int, int] = {}
        self._ends = array("q", [0])

    def __len__(self) -> int:
        return len(self._numbers)

    def __contains__(self, identity: int) -> bool:
        return identity in self._numbers

    def __setitem__(self, identity: int, found: bytes) -> None:
        self._file.write(found)
        self._numbers[identity] = len(self._ends)
        self._ends.append(self._ends[-1] + len(found))

    def __getitem__(self, identity: int) -> bytes:
        self._file.flush()
        number = self._numbers[identity]
        start = self._ends[number - 1]
        return os.pread(self._file.fileno(), self._ends[number] - start, start)


def replay(follower: Follower, spool: Spool, progress: Progress | None) -> None:
    """The long part holds no lock, so reports go on; the end takes in what they changed."""
    model = Model()
    kinds: dict[Example, Kind] = {}
    weights: dict[Example, int] = {}

    def kept(example: Example) -> features.Features:
        return teachable(features.unpack(spool[example.identity]), example.spam)

    def teach(example: Example, kind: Kind) -> int:
        found = features.unpack(spool[example.identity])
        kind, weight = weigh(model, example, found, kind)
        if weight:
            model.counts.add(teachable(found, example.spam), example.spam, weight)
        if kind != Kind.REHEARSED:
            model.tally(kind, example.spam, 1)
            kinds[example], weights[example] = kind, 0
        weights[example] += weight
        return weight

    with follower.store.reading() as db:
        examples = _gather(db, spool, progress)
    for example in sorted(examples, key=lambda example: examples[example] == Kind.PRESUMED):
        teach(example, examples[example])
    # Lessons that were no surprise seldom become one, unless unreported mail has come between.
    believed = (example for example, kind in kinds.items() if kind == Kind.TAUGHT)
    hard = [example for example in believed if weights[example] or model.presumed]
    for _ in range(EXTRA_PASSES):
        hard = [example for example in hard if teach(example, Kind.REHEARSED)]

    with ExitStack() as published:
        with follower.store.writing() as db:
            stale = ledger.lock(db).tokenizer != features.VERSION
            earlier, examples = examples, _gather(db, spool, None)
            for example, _ in earlier.items() - examples.items():
                model.counts.add(kept(example), example.spam, -weights[example])
            for example, kind in examples.items():
                if earlier.get(example) != kind:
                    teach(example, kind)
            presumptions.discard(db, every=stale)
            roll = [Entry(e.identity, REPLAY, kinds[e], e.spam, 0, b"") for e in examples]
            entries = (
                entry._replace(weight=weight, features=features.pack(kept(example)))
                if (weight := weights[example])
                else entry
                for example, entry in zip(examples, roll, strict=True)
            )
            model = Model(model.counts)
            model.apply(roll)
            model.position = ledger.append(db, ledger.restart(db, features.VERSION), entries)
            follower.hold_snapshot(until=published)
        follower.scorer.model = model
        follower.refresh()


def _gather(db: Connection, spool: Spool, progress: Progress | None) -> dict[Example, Kind]:
    """All that is to be learned, in order, with its features in the spool."""
    kinds = dict.fromkeys(lessons.examples(db), Kind.TAUGHT)
    missing = [example.identity for example in kinds if example.identity not in spool]
    for done, (identity, found) in enumerate(_features(db, missing), 1):
        spool[identity] = features.pack(found)
        if progress:
            progress(done, len(missing))
    if ledger.read_state(db).tokenizer == features.VERSION:
        for identity, packed in presumptions.every(db):
            kinds[Example(identity, spam=False)] = Kind.PRESUMED
            if identity not in spool:
                spool[identity] = packed
    return dict(sorted(kinds.items()))


def _features(db: Connection, identities: list[int]) -> Iterator[tuple[int, features.Features]]:
    stored, ahead = tee(lessons.extracts(db, identities))
    found = features.features_of(extract for _, _, extract in ahead)
    return zip((identity for identity, _, _ in stored), found, strict=True)
