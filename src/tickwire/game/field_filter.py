"""Keeps a query to the entities whose fields have given values: `world.all(Coin, level=2)`."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from tickwire.game.logs import log
from tickwire.game.schema.choice_kinds import Bool
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.interest import Group
from tickwire.game.schema.number_kinds import Float, Int
from tickwire.game.schema.schema import Schema
from tickwire.game.table import Table
from tickwire.game.world_arrays import is_converted

Wanted = Mapping[str, Any]
"""By the name of a field, the value that it must have."""


def tables_with(cls: type, tables: Sequence[Table], wanted: Wanted) -> list[Table]:
    """Those of a type's tables that have all of the fields. Each must be in at least one."""
    found = [table for table in tables if wanted.keys() <= table.shape.declared.keys()]
    if len(found) < len(tables) or not found:
        known = {name for table in tables for name in table.shape.declared}
        for name in wanted:
            if name not in known:
                hint = "".join(f"; did you mean {n!r}?" for n in get_close_matches(name, known, 1))
                raise UsageError(f"{cls.__name__} has no field named {name!r}{hint}")
    return found


def entities_with(table: Table, wanted: Wanted) -> list[Any]:
    """A table's entities that have these values, in any order. Numbers are compared by column."""
    rows, mask, rest = table.rows, None, []
    for name, value in wanted.items():
        kind = table.shape.declared[name].kind
        is_number = isinstance(value, int | float) and isinstance(kind, Int | Float | Bool)
        if is_number and not is_converted(table, name):
            matches = table.by_name[name].cells[: len(rows)] == value
            mask = matches if mask is None else mask & matches
        else:
            rest.append((name, value))
    found = rows if mask is None else [rows[row] for row in mask.nonzero()[0].tolist()]
    found = [entity for entity in found if entity is not None]
    for name, value in rest:
        found = [entity for entity in found if getattr(entity, name) == value]
    return found


class OtherGroupWarning:
    """Says once that a query in `control` has found an entity of another group, such as a level.

    The server has every level and a client only its own, so the two then disagree.
    """

    def __init__(self, schema: Schema) -> None:
        self.fields: dict[type, set[str]] = {}
        """By type, the groups that a player must be in to see it, and have not been warned of."""
        for shape, terms in zip(schema.shapes, schema.interests, strict=True):
            groups = [{each.field for each in term if isinstance(each, Group)} for term in terms]
            if shape.hitboxes and groups and (required := set.intersection(*groups)):
                self.fields[shape.cls] = required

    def check(self, query: str, actor: Any, found: list[Any], wanted: Wanted) -> None:
        for entity in found:
            fields = self.fields.get(type(entity), set())
            for name in sorted(fields.difference(wanted) & actor._tw_shape.declared.keys()):
                if getattr(entity, name) != getattr(actor, name):
                    fields.remove(name)
                    log.warning(
                        f"{query}() in {type(actor).__name__}.control found a "
                        f"{type(entity).__name__} of another {name}, which that player's client "
                        f"may not have. To leave those out, pass {name}=self.{name}"
                    )
