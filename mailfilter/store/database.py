"""Connections and transactions, alike on SQLite, PostgreSQL and MariaDB."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    StaticPool,
    create_engine,
    event,
    make_url,
)
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from mailfilter.errors import ConfigError, StoreError
from mailfilter.store import migrations

PATIENCE = 10  # seconds to wait for a lock or a connection

_SERVERS: dict[str, tuple[str, str, dict[str, Any]]] = {  # driver, extra, options
    "postgresql": (
        "postgresql+psycopg",
        "postgresql",
        {
            "options": f"-c lock_timeout={PATIENCE}s",
            "tcp_user_timeout": 3000 * PATIENCE,
        },
    ),
    "mariadb": (
        "mysql+pymysql",
        "mariadb",
        {
            "charset": "utf8mb4",
            "init_command": f"SET innodb_lock_wait_timeout={PATIENCE}",
            "read_timeout": 30 * PATIENCE,
        },
    ),
}
_ALIASES = {"postgres": "postgresql", "mysql": "mariadb"}


class Database:
    """Opens at first use, so that it can be made while the database is down."""

    def __init__(self, url: str | None, file: Path | None) -> None:
        """A server's URL, else a SQLite file, else a database in memory."""
        self.file = None if url else file
        self.engine = _server(url) if url else _sqlite(file)
        self.name = self.engine.url.render_as_string() if url else str(file or "in memory")
        self._new = True
        self._opened: int | None = None  # the file's inode

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one moment."""
        return self._transaction("BEGIN", "REPEATABLE READ")

    def writing(self, durable: bool = True) -> AbstractContextManager[Connection]:
        """A transaction that, if durable, survives a power cut once it ends."""
        return self._transaction("BEGIN IMMEDIATE", "READ COMMITTED", durable)

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _transaction(
        self, begin: str, isolation: str, durable: bool = True
    ) -> Iterator[Connection]:
        try:
            if self._new and self.file:
                _create(self.file)
            if self._opened != self._inode():
                self._open()
            with self._connection(begin, isolation, durable) as db:
                yield db
        except (SQLAlchemyError, OSError) as error:
            if self.file:  # it may be replaced by a sound one
                self._opened = None
            cause = error.orig if isinstance(error, DBAPIError) else error
            problem = f"database {self.name}: {' '.join(str(cause).split())}"
            if getattr(cause, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                problem += "; move it and its -wal file away, then restore a backup or train again"
            raise StoreError(problem) from error

    @contextmanager
    def _connection(self, begin: str, isolation: str, durable: bool = True) -> Iterator[Connection]:
        with self.engine.connect() as db:
            if self.engine.name == "sqlite":
                if db.info.get("durable") != durable:
                    db.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                    db.info["durable"] = durable
                db.exec_driver_sql(begin)
            else:
                db.execution_options(isolation_level=isolation)
            yield db
            db.commit()

    def _inode(self) -> int:
        """An open connection would go on writing to a file that has been moved away."""
        return self.file.stat().st_ino if self.file else 0

    def _open(self) -> None:
        if self.file:
            self.close()
        with self._connection("BEGIN", "READ COMMITTED") as db:
            current = migrations.is_current(db)
        if not current:
            with self._connection("BEGIN IMMEDIATE", "READ COMMITTED") as db:
                migrations.migrate(db)
        self._opened = self._inode()
        self._new = False  # if the file vanishes later, an empty one would wipe the model


def _create(file: Path) -> None:
    """SQLite would make it readable to all, and gives its side files the same mode."""
    if not file.exists():
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        os.close(os.open(file, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600))


def _sqlite(file: Path | None) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(file or ":memory:")),
        # Left to itself, the driver would begin a transaction only at the first write.
        connect_args={
            "isolation_level": None,
            "timeout": PATIENCE,
            "check_same_thread": False,
        },
        poolclass=None if file else StaticPool,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.executescript(
            "PRAGMA page_size=16384;"  # of a new file; few extracts fit in the usual 4 kB
            "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON; PRAGMA journal_size_limit=16777216;"
            "PRAGMA cache_size=-1024"
        )

    return engine


def _server(text: str) -> Engine:
    try:
        url = make_url(text)
        backend = url.get_backend_name()
        driver, extra, options = _SERVERS[_ALIASES.get(backend, backend)]
    except (SQLAlchemyError, ValueError, KeyError):
        raise ConfigError(
            "database: expected postgresql://user:password@host/name or mariadb://..."
        ) from None
    try:
        return create_engine(
            url.set(drivername=driver),
            connect_args={"connect_timeout": PATIENCE, **options},
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except ImportError:
        raise ConfigError(
            f'database: its driver is missing; install mailfilter with the "{extra}" extra'
        ) from None
