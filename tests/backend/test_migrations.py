"""A database of the last release keeps every value when it is migrated, on both kinds."""

import contextlib
import sqlite3
import time

import sqlalchemy as sql
from alembic import command
from alembic.config import Config
from paths import STORED

from tickwire.backend.service.database import MIGRATIONS, VERSION_TABLE, Database, make_engine

FILLERS = {str: "filler", int: 7, float: 2e9, bool: True, bytes: b"\xff", dict: {"a": [1]}}


def released_rows(tmp_path):
    """The stored sample's rows by table, and one that is made up for each table that has none."""
    with contextlib.closing(sqlite3.connect(tmp_path / "sample.db")) as link:
        link.executescript((STORED / "backend" / "backend-3.sql").read_text("utf-8"))
    engine, rows = sql.create_engine(f"sqlite:///{tmp_path / 'sample.db'}"), {}
    (schema := sql.MetaData()).reflect(engine)
    with engine.connect() as link:
        for table in schema.sorted_tables:
            found = [row._asdict() for row in link.execute(table.select())]
            rows[table.name] = found or [{each.name: filler(each, rows) for each in table.c}]
    engine.dispose()
    del rows[VERSION_TABLE]
    return rows


def filler(column, rows):
    for key in column.foreign_keys:
        return rows[key.column.table.name][0][key.column.name]
    return FILLERS[dict if isinstance(column.type, sql.JSON) else column.type.python_type]


def test_every_row_of_a_released_database_is_kept(database_url, tmp_path):
    rows, engine = released_rows(tmp_path), make_engine(database_url)
    with engine.begin() as link:
        (schema := sql.MetaData()).reflect(link)
        schema.drop_all(link)
        config = Config(attributes={"connection": link})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "3")
        (schema := sql.MetaData()).reflect(link)
        for name, theirs in rows.items():
            link.execute(schema.tables[name].insert(), theirs)
    engine.dispose()
    with Database(database_url, time.time) as database:
        for name, theirs in rows.items():
            kept = database.read(lambda db, name=name: db.all(schema.tables[name].select()))
            assert len(kept) == len(theirs), name
            assert all(row._asdict() in theirs for row in kept), name
    assert len(rows) > 25
