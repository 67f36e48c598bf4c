"""The database, with the questions that front ends ask about lessons."""

from mailfilter.message import Extract
from mailfilter.store import lessons as queries
from mailfilter.store.database import Database
from mailfilter.store.lessons import LessonRecord
from mailfilter.store.schema import mentions
from mailfilter.verdict import Label


class Store(Database):
    def lessons(
        self,
        who: str | None = None,
        since: float | None = None,
        label: Label | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[LessonRecord]:
        """Newest first."""
        with self.reading() as db:
            return queries.records(db, who, since, label, limit, offset)

    def lesson(self, identity: int) -> Extract | None:
        with self.reading() as db:
            return queries.extract(db, identity)

    def mentioning(self, address: str) -> list[int]:
        """The lessons that this address taught, or in which it appears."""
        mentioned = mentions(address)
        found = {record.identity for record in self.lessons(who=address)}
        with self.reading() as db:
            for identity, _, extract in queries.extracts(db):
                if mentioned("\n".join(extract)):
                    found.add(identity)
        return sorted(found)
