"""The lessons that corrected a verdict."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from mailfilter.store.database import Database
from mailfilter.store.schema import lessons


def mistakes(store: Database, since: float) -> Sequence[Any]:
    """Time and label of each spam that had not been marked as such, and each ham that had."""
    query = select(lessons.c.taught_at, lessons.c.label).where(
        lessons.c.taught_at >= since, (lessons.c.label == "spam") != (lessons.c.was == "spam")
    )
    with store.reading() as db:
        return db.execute(query).all()
