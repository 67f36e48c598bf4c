"""Queries on lessons. Identities are digests, so their order is a repeatable shuffle."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, Row, bindparam, delete, insert, select, update

from mailfilter.message import Extract
from mailfilter.model.records import Lesson
from mailfilter.store.schema import lessons, line
from mailfilter.verdict import Label, Verdict

_BATCH = 500


class LessonRecord(NamedTuple):
    identity: int
    label: Label
    who: str
    taught_at: float
    subject: str
    sender: str
    was: Verdict


class Example(NamedTuple):
    """As much of a lesson as the counts need."""

    identity: int
    spam: bool
    trust: float
    features: bytes


_EXAMPLE = lessons.c.identity, lessons.c.label == "spam", lessons.c.trust, lessons.c.features
_LABELS = select(lessons.c.identity, lessons.c.label).where(
    lessons.c.identity.in_(bindparam("identities", expanding=True))
)
_NEXT = (
    select(*_EXAMPLE)
    .where(lessons.c.label == bindparam("label"), lessons.c.identity > bindparam("after"))
    .order_by(lessons.c.identity)
    .limit(bindparam("count"))
)
_INSERT = insert(lessons)


def labels(db: Connection, identities: Collection[int]) -> dict[int, Label]:
    return {row[0]: row[1] for row in db.execute(_LABELS, {"identities": list(identities)})}


def add(db: Connection, new: Sequence[Lesson]) -> None:
    rows = [
        x._asdict() | {"who": line(x.who), "subject": line(x.subject), "sender": line(x.sender)}
        for x in new
    ]
    if rows:
        db.execute(_INSERT, rows)


def remove(db: Connection, identity: int) -> bool:
    return bool(db.execute(delete(lessons).where(lessons.c.identity == identity)).rowcount)


def extract(db: Connection, identity: int) -> Extract | None:
    packed = db.scalar(select(lessons.c.extract).where(lessons.c.identity == identity))
    return None if packed is None else Extract.unpack(packed)


def set_features(db: Connection, identity: int, features: bytes) -> None:
    db.execute(update(lessons).where(lessons.c.identity == identity).values(features=features))


def sample(db: Connection, label: Label, seed: int, count: int) -> list[Example]:
    """Some lessons of one class, chosen by the seed."""
    rows = list(db.execute(_NEXT, {"label": label, "after": seed, "count": count}))
    if len(rows) < count:
        first = db.execute(_NEXT, {"label": label, "after": -1, "count": count - len(rows)})
        rows += [row for row in first if row[0] <= seed]
    return [Example(*row) for row in rows]


def examples(db: Connection) -> Iterator[Example]:
    return (Example(*row) for row in _pages(db, *_EXAMPLE[1:]))


def extracts(db: Connection) -> Iterator[tuple[int, Label, Extract]]:
    rows = _pages(db, lessons.c.label, lessons.c.extract)
    return ((identity, label, Extract.unpack(packed)) for identity, label, packed in rows)


def records(
    db: Connection,
    who: str | None,
    since: float | None,
    label: Label | None,
    limit: int | None,
    offset: int,
) -> list[LessonRecord]:
    query = select(*(lessons.c[name] for name in LessonRecord._fields))
    if who is not None:
        query = query.where(lessons.c.who == line(who))
    if since is not None:
        query = query.where(lessons.c.taught_at >= since)
    if label is not None:
        query = query.where(lessons.c.label == label)
    query = query.order_by(lessons.c.taught_at.desc()).limit(limit).offset(offset)
    return [LessonRecord(*row) for row in db.execute(query)]


def _pages(db: Connection, *columns: Any) -> Iterator[Row[Any]]:
    """Every lesson, a page at a time: the servers' drivers would hold a whole result."""
    key: Column[int] = lessons.c.identity
    page = select(key, *columns).where(key > bindparam("after")).order_by(key).limit(_BATCH)
    after = -1
    while rows := db.execute(page, {"after": after}).all():
        yield from rows
        after = rows[-1][0]
