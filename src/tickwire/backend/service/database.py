"""Transactions that mean the same on SQLite and on PostgreSQL.

SQLite has one writer at a time. PostgreSQL has many, so whatever reads something in order to change
it first takes a `lock` named for it. A write that loses a race all the same, to a constraint or in
a deadlock, is run again from its start. Either database has synced a commit when it returns.
"""

import contextlib
import errno
import hashlib
import itertools
import random
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sql
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError

from tickwire.game.closeable import Closeable
from tickwire.net.atomic import PRIVATE, Draft, is_vacant

T = TypeVar("T")
Row = sql.Row[*tuple[Any, ...]]

VERSION_TABLE = "tickwire_version"
MIGRATIONS = Path(__file__).with_name("migrations")
_TRIES = 6
_DEADLOCK = "40P01"
_SQLITE_PRAGMAS = (
    "busy_timeout = 30000",
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "cache_size = -16384",
    "secure_delete = ON",
)


class Transaction:
    """One open transaction, with shorthands for the usual queries. `now` is when it began."""

    def __init__(self, connection: sql.Connection, now: float, source: random.Random) -> None:
        self.connection = connection
        self.now, self.random = now, source
        self._is_sqlite = connection.dialect.name == "sqlite"

    def new_id(self) -> str:
        return self.random.randbytes(16).hex()

    def lock(self, *name: str) -> None:
        """Take a named lock, which is held until the transaction ends."""
        if not self._is_sqlite:
            number = int.from_bytes(hashlib.sha256(repr(name).encode()).digest()[:8], signed=True)
            self.run(sql.select(sql.func.pg_advisory_xact_lock(sql.cast(number, sql.BigInteger))))

    def limit_idling(self, seconds: float) -> None:
        """Have the database end this transaction, and free its locks, if this process freezes."""
        if not self._is_sqlite:
            setting = "idle_in_transaction_session_timeout", str(round(seconds * 1000))
            self.run(sql.select(sql.func.set_config(*setting, True)))

    def run(self, statement: sql.Executable) -> int:
        """Returns how many rows it changed."""
        return self.connection.execute(statement).rowcount

    def run_each(self, statement: sql.Executable, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            self.connection.execute(statement, rows)

    def all(self, query: sql.Executable) -> Sequence[Row]:
        return self.connection.execute(query).all()

    def first(self, query: sql.Executable) -> Row | None:
        return self.connection.execute(query).first()

    def value(self, query: sql.Executable) -> Any:
        return self.connection.scalar(query)

    def values(self, query: sql.Executable) -> list[Any]:
        return list(self.connection.scalars(query))

    def get(self, table: sql.Table, **where: Any) -> Row | None:
        return self.first(table.select().filter_by(**where))

    def find(self, table: sql.Table, *order: Any, **where: Any) -> Sequence[Row]:
        return self.all(table.select().filter_by(**where).order_by(*order))

    def count(self, table: sql.FromClause, *where: Any) -> int:
        return int(self.value(sql.select(sql.func.count()).select_from(table).where(*where)))

    def insert(self, table: sql.Table, **values: Any) -> None:
        self.run(table.insert().values(**values))

    def change(self, table: sql.Table, where: Mapping[str, Any], **values: Any) -> int:
        return self.run(table.update().filter_by(**where).values(**values))

    def delete(self, table: sql.Table, *conditions: Any, **where: Any) -> int:
        return self.run(table.delete().filter_by(**where).where(*conditions))

    def put(self, table: sql.Table, **values: Any) -> None:
        """Insert a row, or change the one that has its key."""
        insert, key = self.inserting(table).values(values), list(table.primary_key)
        self.run(insert.on_conflict_do_update(index_elements=key, set_=values))

    def inserting(self, table: sql.Table) -> Any:
        """An insert that has `on_conflict_do_update`."""
        return (sqlite if self._is_sqlite else postgresql).insert(table)


class Database(Closeable):
    """The backend's SQLite or PostgreSQL database, which runs functions in transactions."""

    def __init__(self, url: str | sql.URL, clock: Callable[[], float]) -> None:
        """Brings the schema up to date. Raises `ValueError` if it cannot be used."""
        self.clock = clock
        self.random: random.Random = random.SystemRandom()
        """The source of ids, tokens and keys. A simulation replaces it with a seeded one."""
        self.engine = make_engine(url)
        self.name = _name(self.engine.url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        # SQLite's own way of waiting for a writer is to sleep, for longer and longer.
        self._writer = threading.Lock() if self.is_sqlite else contextlib.nullcontext()
        try:
            self.write(self._migrate)
        except DBAPIError as error:
            self.close()
            raise ValueError(f"cannot use the database {self.name}: {error.orig}") from None
        except CommandError:
            self.close()
            raise ValueError(f"the database {self.name} needs a newer Tickwire") from None

    def _migrate(self, db: Transaction) -> None:
        db.lock("schema")
        config = Config(attributes={"connection": db.connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")

    @contextlib.contextmanager
    def transaction(self, *, writes: bool) -> Iterator[Transaction]:
        """A transaction, committed if the block succeeds. One that only reads sees a snapshot."""
        with self._writer if writes else contextlib.nullcontext(), self.engine.connect() as link:
            if self.is_sqlite:
                link.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
            elif not writes:
                link.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield Transaction(link, self.clock(), self.random)
            link.commit()

    def read(self, work: Callable[[Transaction], T]) -> T:
        with self.transaction(writes=False) as db:
            return work(db)

    def write(self, work: Callable[[Transaction], T]) -> T:
        def once() -> T:
            with self.transaction(writes=True) as db:
                return work(db)

        return retry_on_conflict(once)

    def copy_to(self, path: Path) -> None:
        """Back up an SQLite database. Raises `OSError`, and replaces only an empty file."""
        if is_vacant(path):
            with Draft(path, PRIVATE) as draft, self.engine.connect() as link:
                try:
                    link.exec_driver_sql("VACUUM INTO ?", (str(draft.path),))
                except DBAPIError as error:
                    raise OSError(f"cannot write {path}: {error.orig}") from None
                if draft.commit_if_vacant():
                    return
        raise FileExistsError(errno.EEXIST, "File exists", str(path))

    def close(self) -> None:
        self.engine.dispose()


def retry_on_conflict(work: Callable[[], T]) -> T:
    """Run `work`, and again, a few times, if it loses a race to a constraint or in a deadlock."""
    tries = itertools.count(1)
    while True:
        try:
            return work()
        except DBAPIError as error:
            is_deadlock = getattr(error.orig, "sqlstate", "") == _DEADLOCK
            raced = is_deadlock or isinstance(error, IntegrityError)
            if not raced or next(tries) == _TRIES:
                raise


def _name(url: sql.URL) -> str:
    """A database's name for messages, which never includes a password."""
    if url.drivername == "sqlite":
        return str(url.database)
    return f"{url.database} on {url.host or 'this machine'}"


def sqlite_url(path: Path) -> sql.URL:
    return sql.URL.create("sqlite", database=str(path))


def make_engine(given: str | sql.URL) -> sql.Engine:
    try:
        url = sql.make_url(given.strip() if isinstance(given, str) else given)
    except (ArgumentError, ValueError):
        raise ValueError("a database is given as postgresql://USER:PASSWORD@HOST/NAME") from None
    options: dict[str, Any] = {"pool_size": 10, "max_overflow": 10, "hide_parameters": True}
    if url.get_backend_name() in ("postgresql", "postgres"):
        url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "5", **url.query})
        return sql.create_engine(
            url, pool_pre_ping=True, isolation_level="READ COMMITTED", **options
        )
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise ValueError(f"the database must be PostgreSQL or an SQLite file, not {url.drivername}")
    path = Path(str(url.database)).expanduser()
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(PRIVATE)  # SQLite takes an empty file for a new database
    engine = sql.create_engine(url.set(database=str(path)), **options)
    sql.event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: Any, record: object) -> None:
    # We issue BEGIN ourselves, since the driver would wait until the first write to do so.
    connection.isolation_level = None
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
