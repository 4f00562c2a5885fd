"""The shape of an entity or game class: its fields and their lanes, its RPCs and its settings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tickwire.codec.lanes import Lane, Layout, State
from tickwire.game.schema.choice_kinds import Bool
from tickwire.game.schema.composite import CompositeKind
from tickwire.game.schema.edits import LOOSE_LINKS
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.fields import POSITION, Field, is_engine_class, leaves_of, positive
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.hitboxes import declared_hitboxes
from tickwire.game.schema.ids import EVERYONE, NOBODY, PREDICTABLE, SHARED, parts_of, slot_of
from tickwire.game.schema.kinds import Access, Decoding, IdResolver
from tickwire.game.schema.motion import FIX, DeadReckoning, Linear, Motion, position_in
from tickwire.game.schema.near import Near
from tickwire.game.schema.number_kinds import Rotation
from tickwire.game.schema.pose_fields import CARRIER, PoseFields
from tickwire.game.schema.references import PLAYER, Reference
from tickwire.game.schema.signatures import RpcSignature
from tickwire.game.schema.wraps import wraps_in

MAX_LANES = 96
"""The limit ensures that a state fits in one packet, whatever its values."""

OWNER = 0
TELEPORTS = 1
"""The first two fields, and lanes, of every shape."""


def lay_out(
    fields: Sequence[Field], before: int = 0, after: int = 0
) -> tuple[Layout, dict[str, range]]:
    """The layout of these fields, and by name the lanes of each. `before` and `after` count
    the lanes outside its body.
    """
    lanes: list[Lane] = []
    lanes_of = {}
    for field in fields:
        lanes_of[field.name] = range(len(lanes), len(lanes) + len(field.kind.lanes))
        lanes += field.kind.lanes
    rotations = [lanes_of[field.name].start for field in fields if isinstance(field.kind, Rotation)]
    return Layout(lanes, rotations, range(before, len(lanes) - after)), lanes_of


def exact_state(fields: Sequence[Field], values: Sequence[Any]) -> State:
    """The state of something that is in no table, from one value a field."""
    items: list[Any] = []
    for field, value in zip(fields, values, strict=True):
        if field.kind.lanes[0].blob:
            items.append(field.kind.freeze(field.kind.check(value), LOOSE_LINKS[0], False))
        elif isinstance(field.kind, Rotation):
            items += value
        else:
            items.append(field.kind.to_cell(value))
    return tuple(items)


def spliced(state: State, source: State, lanes: Iterable[int]) -> State:
    """`state`, with these lanes taken from `source`."""
    items = list(state)
    for at in lanes:
        items[at] = source[at]
    return tuple(items)


class CorrectionRule(NamedTuple):
    """How a client draws the corrections of a type whose size and velocity are known."""

    speed: Callable[[Any], float]
    """Gives the most by which an entity's drawn position should be moved toward it in a second."""
    rate_lanes: Sequence[int]
    """The lanes of its velocity. They are not faded, since it is drawn moving at the true one."""


class ClassShape:
    """What the engine has worked out about one entity or game class from its declaration."""

    def __init__(
        self, cls: type, fields: Mapping[str, Field], rpcs: Sequence[RpcSignature], send_rate: Any
    ) -> None:
        self.cls = cls
        self.name = cls.__name__
        self.rpcs = list(rpcs)
        motion = getattr(cls, "motion", None)
        self.motion = motion if isinstance(motion, Motion) else Linear()
        self.motion.check(f"{self.name}.motion")
        self.declared = dict(fields)
        """The fields by name, as game code reads and assigns them."""
        fields = leaves_of(fields.values())
        extra = self.motion.extra_fields(f"{self.name}.motion", fields)
        self.hitboxes = declared_hitboxes(cls, fields)
        self.position = position_in(fields) if getattr(cls, "_tw_has_position", False) else {}
        """By axis, the name of the leaf that holds that coordinate."""
        self.axes = list(self.position)
        self.pose: PoseFields | None = None
        """None if it can be neither a rider nor a carrier."""
        if {fields[name].audience for name in self.position.values()} == {"all"}:
            self.pose = PoseFields(cls, fields, self.position, self.hitboxes)
            extra += self.pose.extra
        self.declared |= {field.name: field for field in extra}
        self.fields = [*fields.values(), *extra]
        """What is stored, a column for each. In place of a flat field, this has its leaves."""
        self.by_name = {field.name: field for field in self.fields}
        self.named = self.declared | self.by_name
        self.sent = [field for field in self.fields if field.audience != "server"]
        self.unsent = [field for field in self.fields if field.audience == "server"]
        self.layout, self.lanes_of = lay_out(self.sent, TELEPORTS + 1, 1 if self.pose else 0)
        if len(self.layout.lanes) - sum(field.is_implicit for field in self.sent) > MAX_LANES:
            raise DeclarationError(
                f"{self.name} has more than {MAX_LANES - 2} fields, counting each member of a "
                "structure; put some in a list or a dict"
            )
        self._names = [f.declared_name for f in self.sent for _ in f.kind.lanes]
        private = [field.name for field in self.sent if field.audience == "owner"]
        self.owner_only = [at for name in private for at in self.lanes_of[name]]
        self.wraps = wraps_in(self.position, fields)
        self.watched = [
            field
            for field in self.fields
            if field.audience != "server" or not field.is_mutable_blob
        ]
        """The fields whose changes can bear on what is sent, or to whom."""
        self.referring = {
            self.lanes_of[field.name].start: field.kind
            for field in self.sent
            if field.kind.names - {PLAYER}
        }
        """By lane, the sent fields that can name entities."""
        starts = {self.lanes_of[field.name].start: field.kind for field in self.sent}
        self.grids = {at: kind for at, kind in starts.items() if isinstance(kind, GridKind)}
        self.collections = {at for at, kind in starts.items() if isinstance(kind, CompositeKind)}
        """The lanes of the collections, and of the unions whose size varies."""
        glides = all(self.layout.lanes[at].glides for at in self.position_lanes())
        moving = (FIX, CARRIER) if glides else FIX
        self.stepped_lanes = [
            at
            for at, lane in enumerate(self.layout.lanes)
            if at > TELEPORTS and not lane.glides and not self._names[at].startswith(moving)
        ]
        """The lanes that play no part in how it is drawn moving."""
        kinds = (field.kind for field in self.fields)
        self.references = [each for each in enumerate(kinds) if isinstance(each[1], Reference)]
        """The index and kind of each field that is a single reference."""
        self._read_rates(fields, send_rate)
        self._read_prediction_settings(cls)
        self.correction_rule: CorrectionRule | None = None
        """An adapter, such as that for physics, may set this."""
        self.is_persistent = "persistent" not in fields and getattr(cls, "persistent", 0) is True
        field = fields.get("gives_vision")
        self.has_vision_field = field is not None and isinstance(field.kind, Bool)
        setting = getattr(cls, "gives_vision", None)
        self.declares_vision = self.has_vision_field or (not field and isinstance(setting, bool))
        """Whether the class sets `gives_vision`. If not, it depends on how each was spawned."""

    def _read_rates(self, fields: Mapping[str, Field], send_rate: Any) -> None:
        usual = None if send_rate is None else positive(f"{self.name}.send_rate", send_rate)
        declared = [field for field in self.sent[TELEPORTS + 1 :] if field.name in fields]
        self.rates = {field.name: rate for field in declared if (rate := field.rate or usual)}
        self.smoothed = [
            field.name
            for field in declared
            if field.name in self.rates
            and not isinstance(self.motion, DeadReckoning)
            and field.kind.lanes[0].glides
            and (field.kind.is_angular or field.name in self.position.values())
        ]
        """The rate-limited positions and angles, which are still drawn moving smoothly."""
        for name, offset in self.pose.offsets.items() if self.pose else ():
            self.rates |= {offset.name: self.rates[name]} if name in self.rates else {}
            self.smoothed += [offset.name] * (name in self.smoothed)

    def _read_prediction_settings(self, cls: type) -> None:
        self.controlled, self.steps = hasattr(cls, "control"), hasattr(cls, "step")
        self.predicted_by = getattr(cls, "predicted_by", "nobody")
        self.in_past = bool(getattr(cls, "starts_in_past", False))
        self.owner_sent = getattr(self.motion, "sender", "") == "owner"
        self.near = self.predicted_by if isinstance(self.predicted_by, Near) else None
        self.is_shared = self.near is not None or self.predicted_by == "all"
        """Whether its entities are predicted by clients that do not own them."""
        if not (self.is_shared or self.predicted_by in ("owner", "nobody")):
            raise DeclarationError(
                f"{self.name}.predicted_by must be 'owner', 'all', 'nobody' or tw.Near(radius)"
            )
        if self.near and not self.position:
            raise DeclarationError(
                f"{self.name}.predicted_by: tw.Near needs a position: numbers named x, y or z, a "
                "vector named pos, or a rect"
            )
        if self.in_past and (self.controlled or not self.steps or self.is_shared):
            raise DeclarationError(
                f"{self.name}.starts_in_past is for a projectile: it has a step and no control, "
                "and is not predicted by all or by those near"
            )
        if self.owner_sent and (not self.controlled or self.predicted_by != "owner"):
            raise DeclarationError(f"{self.name}.motion: an owner that sends needs control()")
        own_classes = [base for base in cls.__mro__ if not is_engine_class(base)]
        is_stated = any("predicted_by" in vars(base) for base in own_classes) and not self.in_past
        self.predicted = self.is_shared or (
            self.predicted_by == "owner" and (self.controlled or is_stated) and not self.owner_sent
        )
        """Whether its entities can be predicted however they were spawned."""

    @cached_property
    def _blank(self) -> State:
        return exact_state(self.sent, [field.default for field in self.sent])

    @cached_property
    def _wire_blank(self) -> State:
        return self.layout.quantise(self._blank)

    @cached_property
    def _initial(self) -> tuple[list[Any], list[tuple[slice, Field]]]:
        """The values that new objects share, and where those of each other field go."""
        shared: list[Any] = []
        fresh = []
        for field in self.declared.values():
            start, leaves = len(shared), field.leaves()
            if field.factory is None and not any(leaf.kind.is_mutable for leaf in leaves):
                shared += field.kind.flatten(field.default)
            else:
                shared += [None] * len(leaves)
                fresh.append((slice(start, len(shared)), field))
        return shared, fresh

    def initial_values(self) -> list[Any]:
        """A value for each of `fields`, for a new object."""
        shared, fresh = self._initial
        values = shared.copy()
        for span, field in fresh:
            default = field.factory() if field.factory else field.default
            values[span] = field.kind.flatten(field.kind.check(default))
        return values

    def declared_at(self, lanes: Iterable[int]) -> list[Field]:
        """The declared fields that have these lanes, each once."""
        return [self.declared[name] for name in dict.fromkeys(self._names[at] for at in lanes)]

    def position_of(self, entity: Any) -> list[float]:
        """Its x, y and z, with 0 for any that it lacks."""
        position = self.position
        return [float(getattr(entity, position[n])) if n in position else 0.0 for n in POSITION]

    def position_lanes(self) -> list[int]:
        return [at for name in self.position.values() for at in self.lanes_of.get(name, ())]

    def simulator(self, id: int, owner: int) -> int:
        """The slot of the client that runs this entity's `step` as the server does."""
        if self.is_shared:
            return EVERYONE
        if self.predicted and owner:
            return slot_of(owner)
        return parts_of(id)[1] if self.steps and not self.controlled else NOBODY

    def predictor(self, id: int, owner: int) -> int:
        """The slot of the client that checks its own run of this entity against snapshots."""
        if self.is_shared:
            return SHARED
        return NOBODY if self.in_past else self.simulator(id, owner)

    def gives_vision(self, entity: Any) -> bool:
        """Whether the owner of this entity sees from its place, and is in its groups."""
        if self.declares_vision:
            return bool(entity.gives_vision)
        return self.controlled or entity._tw_place.id < PREDICTABLE

    def is_ahead_for(self, entity: Any, player: Any) -> bool:
        """Whether this player draws the entity in the present, so that it is never rewound."""
        owner = entity.owner
        slot = self.predictor(entity.id, owner.id if owner else 0)
        if slot == SHARED:
            return entity.id in player._tw_status.shared or (self.controlled and owner is player)
        return slot in (EVERYONE, slot_of(player.id)) or (self.owner_sent and owner is player)

    def describe(self) -> str:
        is_listed = self.predicted and (self.controlled or self.is_shared)
        predictor = "those near" if self.near else self.predicted_by if is_listed else "nobody"
        if self.predicted_by == "owner" and self.steps and not (self.controlled or self.in_past):
            predictor = "spawner"
        return f"predicted by {predictor}, drawn {self.motion.describe()}"

    def value_of(self, field: Field, exact: State, names: IdResolver) -> Any:
        """The value that one field, declared or a leaf, has in an exact state."""
        if field.kind.is_flat:
            leaves = [self.value_of(leaf, exact, names) for leaf in field.leaves()]
            return field.kind.assemble(iter(leaves), None)
        lanes = self.lanes_of[field.name]
        if field.kind.lanes[0].blob:
            how = Decoding(names, Access.WRITE, False)
            return field.kind.copy(field.kind.thaw(exact[lanes.start], how))
        cell = exact[lanes.start : lanes.stop] if len(lanes) > 1 else exact[lanes.start]
        return field.kind.from_cell(cell, names)

    def for_others(self, state: State, *, in_steps: bool) -> State:
        """The state as non-owners get it, with the owner-only fields at their defaults."""
        return spliced(state, self._wire_blank if in_steps else self._blank, self.owner_only)
