"""Carries a saved position between the fields `x`, `y` and `z`, and one vector or tuple.

The fields of a record are rearranged before it is read, so the usual rules then apply to them.
"""

from typing import Any

from tickwire.game.json_values import RESERVED_KEYS, to_json
from tickwire.game.schema.fields import POSITION
from tickwire.game.schema.shape import ClassShape

_HOLDERS = ("pos", "position")
"""A rect is left out, since `x` and `y` may have been either its corner or its centre."""


def move_position(shape: ClassShape, fields: dict[str, Any], replaced: dict[str, Any]) -> None:
    """Change a record's `fields` and `replaced` in place, to suit the position of this class."""
    holder, _, member = shape.position.get("x", "").partition(".")
    claimed = {name for field in shape.declared.values() for name in (field.name, *field.was)}
    if holder in _HOLDERS and member in ("x", "0"):
        axes = [axis for axis in shape.position if axis in fields and axis not in claimed]
        if axes[:2] == ["x", "y"] and not _is_saved(shape, holder, fields):
            _join(shape, holder, {axis: fields.pop(axis) for axis in axes}, fields, replaced)
    elif holder == "x" and "y" in shape.position:
        found = [name for name in _HOLDERS if name in fields and name not in claimed]
        if found and not any(_is_saved(shape, axis, fields) for axis in "xy"):
            _split(found[0], fields, replaced)


def _is_saved(shape: ClassShape, name: str, fields: dict[str, Any]) -> bool:
    return any(each in fields for each in (name, *shape.declared[name].was))


def _join(
    shape: ClassShape,
    holder: str,
    axes: dict[str, Any],
    fields: dict[str, Any],
    replaced: dict[str, Any],
) -> None:
    field = shape.declared[holder]
    data, before = to_json(field.kind, field.default), replaced.get(holder)
    if type(data) is list:
        axes_by_key: dict[Any, Any] = dict(enumerate(axes.values()))
        if type(before) is list and len(before) == len(data):
            data = list(before)
    else:
        axes_by_key = axes
        data |= before if type(before) is dict else {}
    for key, value in axes_by_key.items():
        data[key] = value
    fields[holder] = data


def _split(holder: str, fields: dict[str, Any], replaced: dict[str, Any]) -> None:
    """A `z` that the class lacks is kept as any such field is. A structure with more than the
    position in it is kept in `replaced`, where `_join` finds its other members.
    """
    data = fields[holder]
    if type(data) is list and len(data) <= len(POSITION) + 1:
        parts = dict(zip((*POSITION, "w"), data, strict=False))
    elif type(data) is dict:
        parts = {name: part for name, part in data.items() if name not in RESERVED_KEYS}
    else:
        return
    axes = {n: parts[n] for n in POSITION if type(parts.get(n)) in (int, float) and n not in fields}
    if "x" in axes and "y" in axes:
        del fields[holder]
        fields.update(axes)
        if len(axes) < len(parts):
            replaced[holder] = data
