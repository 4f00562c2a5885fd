"""Who is sent an entity: the values of a game's or a type's `interest`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.fields import Field
from tickwire.game.schema.motion import position_in

Terms = Sequence[Sequence["Condition"]]
"""An entity is visible if it meets all the conditions of any one term."""


class Interest:
    """A rule for which players are sent an entity. Combine two with `|` (either) or `&` (both)."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    def __or__(self, other: "Interest") -> "Interest":
        return Interest([*self.terms, *_terms_of(other)])

    def __and__(self, other: "Interest") -> "Interest":
        return Interest([[*ours, *theirs] for ours in self.terms for theirs in _terms_of(other)])

    def __bool__(self) -> bool:
        raise DeclarationError("combine interests with | and &, not with 'or' and 'and'")

    def terms_for(self, fields: Mapping[str, Field]) -> Terms:
        """Its terms, less the conditions that do not apply to a type. Empty if all see the type."""
        if not all(self.terms):
            return []
        terms = ([each for each in term if each.applies_to(fields)] for term in self.terms)
        return [term for term in terms if term]


def _terms_of(other: Any) -> Terms:
    if not isinstance(other, Interest):
        raise DeclarationError(f"{other!r} is not an interest; wrap a function in tw.Rule")
    return other.terms


class Always(Interest):
    """Every player is sent the entity."""

    def __init__(self) -> None:
        super().__init__([[]])


class Condition(Interest):
    """The base of the single tests, such as `Radius`, that interests are built from."""

    needs = ""
    """The error message for when it applies to no type."""

    def __init__(self, within: str | None = None) -> None:
        """`within` names the field that says which level an entity is in. It implies a `Group`."""
        super().__init__([[self]])
        self.within = within
        if within is not None:
            name = f"tw.{type(self).__name__}"
            if not isinstance(within, str):
                raise DeclarationError(f"{name}: within is the name of a field, not {within!r}")
            group = Group(within)
            group.needs = group.needs.replace("tw.Group", f"{name}: within")
            self.terms = [[self, group]]

    @property
    def group_field(self) -> str | None:
        """The field whose values it matches with the player's, if there is one."""
        return None

    def applies_to(self, fields: Mapping[str, Field]) -> bool:
        return True

    def check(self, game: Any, shapes: Sequence[Any]) -> None:
        """Raise `DeclarationError` if it cannot work with the shapes of a game and its entities."""


class Radius(Condition):
    """Within `radius` of one of the player's entities, or of `player.viewpoint` if that is set.

    What was spawned in predicted code, such as a bullet, does not count unless its class has
    `control` or `gives_vision = True`. Once seen, an entity stays until it is `margin` farther
    away: by default 5% of the radius.

    With `within="level"`, an entity is seen only from those that have the same `level`.
    """

    needs = "tw.Radius needs a position: numbers named x, y or z, a vector named pos, or a rect"

    def __init__(
        self, radius: float, margin: float | None = None, *, within: str | None = None
    ) -> None:
        super().__init__(within)
        if not (isinstance(radius, int | float) and 1e-9 < radius < 1e100):
            raise DeclarationError(f"tw.Radius needs a positive number, not {radius!r}")
        margin = radius / 20 if margin is None else margin
        if not (isinstance(margin, int | float) and 0 <= margin < 1e100):
            raise DeclarationError(f"tw.Radius needs a margin of 0 or more, not {margin!r}")
        self.radius, self.margin = radius, margin

    def applies_to(self, fields: Mapping[str, Field]) -> bool:
        return bool(position_in(fields))


class Group(Condition):
    """The entity's `field`, such as "team", has one of the player's values.

    Those are the player's field or attribute of that name, which may be a set, or if there is
    none the values on those of their entities that give them vision, as for `tw.Radius`.
    """

    def __init__(self, field: str) -> None:
        super().__init__()
        if not isinstance(field, str):
            raise DeclarationError(f"tw.Group needs the name of a field, not {field!r}")
        self.field = field
        self.needs = (
            f"tw.Group needs a field named {field!r} that cannot change in place, as a list can"
        )

    @property
    def group_field(self) -> str:
        return self.field

    def applies_to(self, fields: Mapping[str, Field]) -> bool:
        if self.field in fields and not fields[self.field].kind.is_hashable:
            raise DeclarationError(f"{fields[self.field].kind.label}: {self.needs}")
        return self.field in fields


class Rule(Condition):
    """`sees(player, entity)` is true. It is asked at each snapshot, after the other conditions."""

    def __init__(self, sees: Callable[[Any, Any], object]) -> None:
        super().__init__()
        try:
            inspect.signature(sees).bind(None, None)
        except TypeError:
            raise DeclarationError("tw.Rule needs a function of (player, entity)") from None
        self.sees = sees


def check_interest(label: str, interest: Any, types: Sequence[Mapping[str, Field]]) -> None:
    """A condition that fits none of its types would hide nothing, so it must be a mistake."""
    if interest is None:
        return
    if not isinstance(interest, Interest):
        raise DeclarationError(
            f"{label} must be such as tw.Radius(360), tw.Group('team'), tw.Rule(function) or "
            f"tw.Always(), not {interest!r}"
        )
    for term in interest.terms:
        for condition in term:
            if types and not any(condition.applies_to(fields) for fields in types):
                raise DeclarationError(f"{label}: {condition.needs}")
