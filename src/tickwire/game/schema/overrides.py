"""What a field or an RPC's argument keeps when a subclass declares it again.

It keeps all that the base declared, except what the subclass says anew, and what cannot apply to a
new type. So a new default never makes a hidden field public, or a bounded one unbounded.
"""

import typing
from typing import Annotated, Any, NamedTuple

from tickwire.game.schema.kinds import Quaternion
from tickwire.game.schema.options import UNSET, FieldOptions

_RANGE = ("min", "max")


class Declaration(NamedTuple):
    """The type and options that one class gives a field or an argument."""

    hint: Any
    """The type, less any outermost `Annotated`. `UNSET` if there is no annotation."""
    options: FieldOptions

    @classmethod
    def of(cls, hint: Any, value: Any = UNSET) -> "Declaration":
        """`value` is what is assigned to the name: options, or a default."""
        options = value if isinstance(value, FieldOptions) else FieldOptions.only_default(value)
        if typing.get_origin(hint) is Annotated:
            hint, *extras = typing.get_args(hint)
            for extra in extras:
                options = options.over(extra) if isinstance(extra, FieldOptions) else options
        return cls(hint, options)

    def over(self, base: "Declaration | None") -> "Declaration":
        if base is None:
            return self
        # The same type may have had options inside it, as in list[Annotated[str, ...]].
        hint = base.hint if self.hint in (UNSET, _bare(base.hint)) else self.hint
        return Declaration(hint, self.options.over(_still_applying(base, hint, self.options)))


def _still_applying(base: Declaration, hint: Any, new: FieldOptions) -> FieldOptions:
    form, dropped, item = base.options.form, [], _item(hint)
    has_range = any(getattr(new, name) is not None for name in _RANGE)
    is_plain = {
        "field": False,
        "angle": hint is not float or has_range,
        "rotation": tuple not in (hint, typing.get_origin(hint)) and hint is not Quaternion,
        # A press has no options, so `tw.field()` can only mean that this is no longer one.
        "press": hint is not bool or new.is_written,
    }[form]
    if is_plain:
        form, dropped = "field", ["turn", "step"]
    if item is not _item(base.hint):
        dropped += ["step"] if item in (int, float) else ["step", *_RANGE]
    if new.form == "angle":
        dropped += _RANGE
    if (typing.get_origin(hint) or hint) not in (str, bytes, list, dict):
        dropped.append("max_length")
    return base.options.without(form, *dropped)


def _item(hint: Any) -> Any:
    """The type that `step`, `min` and `max` apply to."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (list, dict, Annotated) and arguments:
        return _item(arguments[-1 if origin is dict else 0])
    return hint


def _bare(hint: Any) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return _bare(arguments[0])
    return origin[tuple(map(_bare, arguments))] if origin in (list, dict) and arguments else hint
