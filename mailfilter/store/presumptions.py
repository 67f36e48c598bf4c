"""Queries on mail that is presumed to be ham. Only hashes of it are kept."""

from collections.abc import Iterator

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from mailfilter.store.schema import presumptions

_IDENTITY = presumptions.c.identity
_THIS = _IDENTITY == bindparam("identity")
_KNOWN = select(_IDENTITY).where(_THIS)
_REMOVE = delete(presumptions).where(_THIS)
_FROM_SOURCE = select(func.count()).where(presumptions.c.source == bindparam("source"))
_INSERT = insert(presumptions)


def known(db: Connection, identity: int) -> bool:
    return db.scalar(_KNOWN, {"identity": identity}) is not None


def count_from(db: Connection, source: int) -> int:
    return db.scalar(_FROM_SOURCE, {"source": source}) or 0


def add(db: Connection, identity: int, source: int, now: float, features: bytes) -> None:
    row = {"identity": identity, "source": source, "presumed_at": now, "features": features}
    db.execute(_INSERT, row)


def remove(db: Connection, identity: int) -> None:
    db.execute(_REMOVE, {"identity": identity})


def older_than(db: Connection, moment: float) -> list[int]:
    return list(db.scalars(select(_IDENTITY).where(presumptions.c.presumed_at < moment)))


def every(db: Connection) -> Iterator[tuple[int, bytes]]:
    query = select(_IDENTITY, presumptions.c.features).order_by(_IDENTITY)
    return ((identity, features) for identity, features in db.execute(query).all())


def clear(db: Connection) -> None:
    db.execute(delete(presumptions))
