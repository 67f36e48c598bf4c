"""Queries on mail that is presumed to be ham. Only hashes of it are kept."""

from collections.abc import Iterator

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from mailfilter.store.schema import lessons, presumptions

_IDENTITY = presumptions.c.identity
_THIS = presumptions.c.identity == bindparam("identity")
_KNOWN = select(_IDENTITY).where(_THIS)
_REMOVE = delete(presumptions).where(_THIS)
_SINCE = select(func.count()).where(presumptions.c.presumed_at > bindparam("since"))
_FROM_SOURCE = _SINCE.where(presumptions.c.source == bindparam("source"))
_OUTRANKED = _IDENTITY.in_(select(lessons.c.identity))
_INSERT = insert(presumptions)


def known(db: Connection, identity: int) -> bool:
    return db.scalar(_KNOWN, {"identity": identity}) is not None


def count_since(db: Connection, since: float) -> int:
    return db.scalar(_SINCE, {"since": since}) or 0


def count_from(db: Connection, source: int, since: float) -> int:
    return db.scalar(_FROM_SOURCE, {"source": source, "since": since}) or 0


def add(db: Connection, identity: int, source: int, now: float, features: bytes) -> None:
    row = {
        "identity": identity,
        "source": source,
        "presumed_at": now,
        "features": features,
    }
    db.execute(_INSERT, row)


def remove(db: Connection, identity: int) -> None:
    db.execute(_REMOVE, {"identity": identity})


def older_than(db: Connection, moment: float, limit: int) -> list[int]:
    old = select(_IDENTITY).where(presumptions.c.presumed_at < moment, ~_OUTRANKED)
    return list(db.scalars(old.order_by(presumptions.c.presumed_at).limit(limit)))


def every(db: Connection) -> Iterator[tuple[int, bytes]]:
    """All that no person has taught since."""
    query = select(_IDENTITY, presumptions.c.features).where(~_OUTRANKED)
    return ((identity, features) for identity, features in db.execute(query))


def discard(db: Connection, every: bool) -> None:
    """Those that a person has taught since, or all."""
    db.execute(delete(presumptions) if every else delete(presumptions).where(_OUTRANKED))
