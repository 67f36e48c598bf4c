"""The journal's tables.

They have no index but the primary key: each would cost every message a random page write, and
the searchable columns are narrow enough to scan.
"""

from sqlalchemy import (
    DDL,
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Integer,
    LargeBinary,
    String,
    Table,
    Text,
    event,
    select,
)

from mailfilter.store.schema import Blob, Id, Line, Time, metadata

_List = Text().with_variant(Text(2**22 - 1), "mysql")  # of that length, MariaDB makes a MEDIUMTEXT

# One row. Writers lock it, so that entries commit in the order of their numbers.
state = Table(
    "journal_state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("newest", BigInteger, nullable=False),
    Column("written", BigInteger, nullable=False),  # bytes, ever
    Column("matured", BigInteger, nullable=False),  # the last entry handed out by `matured`
)
_FIRST_ROW = DDL("INSERT INTO journal_state VALUES (1, 0, 0, 0)")  # type: ignore[no-untyped-call]
event.listen(state, "after_create", _FIRST_ROW)

entries = Table(
    "journal",
    metadata,
    Column("number", Id, primary_key=True, autoincrement=False),
    Column("written", BigInteger, nullable=False),  # bytes before this entry
    Column("id", String(16), nullable=False),
    Column("at", Time, nullable=False),
    Column("verdict", String(6), nullable=False),
    Column("score", Double, nullable=False),
    Column("scored", Boolean, nullable=False),
    Column("delivered", Boolean, nullable=False),
    Column("identity", BigInteger, nullable=False),
    Column("reason", Line, nullable=False),
    Column("client", Line, nullable=False),
    Column("sender", Line, nullable=False),
    Column("author", Line, nullable=False),
    Column("subject", Line, nullable=False),
    # The engines disagree about case, so searches use copies that are already folded.
    Column("folded_subject", Line, nullable=False),
    Column("folded_addresses", _List, nullable=False),
    Column("recipients", _List, nullable=False),  # one a line
    Column("fingerprint", LargeBinary, nullable=False),
)

texts = Table(
    "journal_texts",
    metadata,
    Column("number", Id, primary_key=True, autoincrement=False),
    Column("extract", Blob, nullable=False),
)

_LOCK = select(state.c.newest, state.c.written, state.c.matured).with_for_update()


def lock(db: Connection) -> tuple[int, int, int]:
    """Wait for other writers, then give `newest`, `written` and `matured`."""
    newest, written, matured = db.execute(_LOCK).one()
    return newest, written, matured
