"""The tables of the model, and column types that mean the same on every engine."""

import re
from collections.abc import Callable

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    String,
    Table,
)

metadata = MetaData()

# As a primary key, SQLite's INTEGER is the row's own address and needs no index.
Id = BigInteger().with_variant(Integer(), "sqlite")
Time = Double[float]()  # seconds since 1970
Blob = LargeBinary(2**24 - 1)  # the length makes MariaDB choose MEDIUMBLOB
LINE = 255
Line = String(LINE)  # fill it through `line`


def line(text: str) -> str:
    """Text as every engine takes it: short, with no NUL and no lone surrogate."""
    if text.isascii() and "\0" not in text:
        return text[:LINE]
    return text[:LINE].replace("\0", " ").encode(errors="replace").decode()


def mentions(address: str) -> Callable[[str], bool]:
    """A test for text that holds this whole address, in any case."""
    folded = address.lower()
    whole = re.compile(rf"(?<![\w.+-]){re.escape(folded)}(?![\w-]|\.\w)")
    return lambda text: folded in (lower := text.lower()) and bool(whole.search(lower))


# One row. Writers lock it, so that the ledger's sequence is also the order of commits.
state = Table(
    "state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("format", Integer, nullable=False),
    Column("tokenizer", Integer, nullable=False),
    Column("generation", BigInteger, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("floor", BigInteger, nullable=False),  # a reader behind this must start again
    Column("replay_due", Boolean, nullable=False),
)

lessons = Table(
    "lessons",
    metadata,
    # Not an Id: rows are large and identities random, so SQLite does better to append them.
    Column("identity", BigInteger, primary_key=True, autoincrement=False),
    Column("label", String(4), nullable=False),
    Column("who", Line, nullable=False),
    Column("taught_at", Time, nullable=False),
    Column("subject", Line, nullable=False),
    Column("sender", Line, nullable=False),
    Column("was", String(6), nullable=False),
    Column("counted", Boolean, nullable=False),  # false past its reporter's allowance
    Column("cost", Integer, nullable=False),  # what it used of that allowance
    Column("extract", Blob, nullable=False),
    Index("lessons_in_brief", "identity", "label", "counted"),
    Index("lessons_by_time", "taught_at", "label", "was"),
    Index("lessons_by_who", "who", "taught_at", "cost"),
)

presumptions = Table(
    "presumptions",
    metadata,
    Column("identity", Id, primary_key=True, autoincrement=False),
    Column("source", BigInteger, nullable=False),  # a hash of the sender's domain
    Column("presumed_at", Time, nullable=False, index=True),
    Column("features", Blob, nullable=False),
)

ledger = Table(
    "ledger",
    metadata,
    Column("sequence", Id, primary_key=True, autoincrement=False),
    Column("lesson", BigInteger, nullable=False, index=True),
    Column("cause", BigInteger, nullable=False, index=True),
    Column("kind", SmallInteger, nullable=False),
    Column("spam", Boolean, nullable=False),
    Column("weight", Integer, nullable=False),
    Column("undoes", BigInteger, nullable=False),
    Column("features", Blob, nullable=False),
    Index("ledger_by_kind", "kind", "spam", "undoes", "lesson"),
)
