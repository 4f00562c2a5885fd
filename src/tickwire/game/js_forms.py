"""How fields, records and unions look in JavaScript, for both its values and its typings."""

from tickwire.game.attachment import AttachedTo
from tickwire.game.schema.fields import Field
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.records import RecordKind
from tickwire.game.schema.shape import ClassShape
from tickwire.game.schema.unions import Nothing, UnionOf

TYPE_KEY = "$type"


def shown_fields(shape: ClassShape, skip: str = "") -> list[Field]:
    """The fields that are properties of a page's object."""
    fields = (field for field in shape.declared.values() if field.audience != "server")
    return [field for field in fields if not field.name.startswith("_") and field.name != skip]


def shows_carrier(shape: ClassShape) -> bool:
    """Whether a page's object has `attached_to`, in the engine's sense."""
    return bool(shape.pose) and isinstance(getattr(shape.cls, "attached_to", None), AttachedTo)


def is_object(kind: FieldKind) -> bool:
    """Whether it is a record whose members have names. A plain tuple is an array."""
    return isinstance(kind, RecordKind) and kind.cls is not tuple


def real_options(union: UnionOf) -> list[FieldKind]:
    """Its options, apart from None and a missing key."""
    return [kind for kind in union.inner if not isinstance(kind, Nothing)]


def names_types(union: UnionOf) -> bool:
    """Whether the objects in it have a `$type`, by which a page tells the options apart."""
    return len(real_options(union)) > 1
