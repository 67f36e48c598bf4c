"""The journal's messages, in groups that a policy cannot tell apart."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import case, func, literal, select

from mailfilter.store.database import Database
from mailfilter.store.journal_tables import entries

_PEOPLE = ("client", "sender", "author", "recipients")


def outcomes(store: Database, cuts: Collection[float], people: Collection[str]) -> Sequence[Any]:
    """Rows of count, a score, scored, verdict, delivered, reason, and the four `_PEOPLE`.

    No cut lies between the scores of a group. Columns not named in `people` come back empty.
    """
    below = ((entries.c.score < cut, band) for band, cut in enumerate(sorted(cuts)))
    recorded = [entries.c[name] for name in ("scored", "verdict", "delivered", "reason")]
    query = select(
        func.count(),
        func.min(entries.c.score),
        *recorded,
        *(entries.c[name] if name in people else literal("") for name in _PEOPLE),
    ).group_by(case(*below, else_=-1), *recorded, *(entries.c[name] for name in people))
    with store.reading() as db:
        return db.execute(query).all()
