"""Shorthands for defining tables. A change to one needs a migration: see `migrations`."""

from typing import Any

import sqlalchemy as sql
from sqlalchemy import Column, Text

metadata = sql.MetaData(
    naming_convention={
        "ix": "ix_%(column_0_label)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def define(name: str, /, **columns: Any) -> sql.Table:
    """Each column is a `Column`, or just a type for one that is required and has no index."""
    table = sql.Table(name, metadata)
    for label, given in columns.items():
        column = given if isinstance(given, Column) else Column(given, nullable=False)
        column.name = column.key = label
        table.append_column(column)
    return table


def key(kind: Any = Text) -> Column[Any]:
    return Column(kind, primary_key=True, autoincrement=False)


def indexed(kind: Any) -> Column[Any]:
    return Column(kind, nullable=False, index=True)


def unique(kind: Any) -> Column[Any]:
    return Column(kind, nullable=False, unique=True)


def optional(kind: Any, **options: Any) -> Column[Any]:
    return Column(kind, nullable=True, **options)


def foreign_key(target: str, ondelete: str = "CASCADE", **options: Any) -> Column[Any]:
    """A foreign key, which is required unless it is said to be `nullable`."""
    options.setdefault("nullable", False)
    return Column(Text, sql.ForeignKey(target, ondelete=ondelete), **options)


def account_key() -> Column[Any]:
    return foreign_key("accounts.id", primary_key=True)
