"""Tells whether the game still holds a field's value, or any part of it.

`heapq`, NumPy and `memoryview` change a value without its knowing, so such values are audited. But
they can only change what the game can reach. A value that the game does not hold needs no audit
until its field is next read. As in Python's own garbage collector, a part is held from outside if
its reference count is more than the references that the value itself accounts for.
"""

import gc
from collections import Counter
from collections.abc import Iterable
from typing import Any

from tickwire.game.schema.composite import CompositeKind, other_references
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.sequence_kinds import ListOf

_Objects = dict[int, Any]
"""By Python's `id`."""


def is_held(kind: FieldKind, values: list[Any], row: int, structures: Iterable[Any]) -> bool:
    """Whether C code could change `values[row]` before anything reads it from there again.

    `structures` are the `StructureLink`s of its entity. The value may be a member of one of those.
    """
    if isinstance(kind, GridKind) and values[row].has_array:
        return True
    parts: _Objects = {}
    holders: _Objects = {}
    _find_parts(kind, values[row], parts, holders)
    for link in structures:
        if any(cell is values[row] for cell in link.cells):
            holders |= {id(each): each for each in (link, link.cells, link.leaves)}
            _find_records(link.descriptor.kind, link.item, parts, holders)
    inside = Counter(map(id, gc.get_referents(*parts.values(), *holders.values())))
    inside[id(values[row])] += 1
    return any(other_references(parts, key) > inside[key] for key in parts)


def audit_wholly(kind: FieldKind, value: Any) -> None:
    """Compare every item of each list in a value, where an audit compares only some."""
    if isinstance(kind, ListOf) and not kind.is_wholly_as_logged(value):
        kind.check_unlogged(value)
    for its_kind, part in _audited_parts(kind, value):
        audit_wholly(its_kind, part)


def _audited_parts(kind: FieldKind, value: Any) -> list[tuple[FieldKind, Any]]:
    if isinstance(kind, CompositeKind) and any(each.is_audited for each in kind.inner):
        return [pair for pair in kind.parts(value) if pair[0].is_audited]
    return []


def _find_parts(kind: FieldKind, value: Any, parts: _Objects, holders: _Objects) -> None:
    """Collect the audited parts of a value, and the engine's own objects that refer to them."""
    _add(value, parts, holders)
    for its_kind, part in _audited_parts(kind, value):
        _find_parts(its_kind, part, parts, holders)


def _find_records(kind: Any, value: Any, parts: _Objects, holders: _Objects) -> None:
    """Collect the records of a flat field through which the game can reach an audited member."""
    if kind.is_flat and kind.is_audited:
        _add(value, parts, holders)
        for its_kind, part in kind.parts(value):
            _find_records(its_kind, part, parts, holders)


def _add(part: Any, parts: _Objects, holders: _Objects) -> None:
    parts[id(part)] = part
    state = getattr(part, "edits", None) or getattr(part, "_tw_state", None)
    for holder in (getattr(state, "link", None), getattr(part, "logged", None)):
        holders[id(holder)] = holder
    if hasattr(part, "_tw_state") and hasattr(part, "__dict__"):
        holders[id(vars(part))] = vars(part)
