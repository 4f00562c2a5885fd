"""Everything that both ends of one game must agree on."""

import hashlib
import json
import math
from collections.abc import Sequence
from typing import Any

from tickwire.codec.buffers import Malformed
from tickwire.game.schema.deltas import DeltaCarry
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.hello import HelloShape
from tickwire.game.schema.inputs import HOLD_SECONDS, InputShape
from tickwire.game.schema.interest import Interest, Terms
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.references import PLAYER
from tickwire.game.schema.shape import ClassShape
from tickwire.game.schema.wraps import common_wraps

FINGERPRINT_BYTES = 16
_DIFFERENCES_SHOWN = 5
_LONGEST_SMOOTHING = 1.0


class Schema:
    """The types, inputs, RPCs and rates of one game, and the fingerprint that both ends compare.

    A *type* is an index in `shapes`. Type 0 is the game; the entity classes follow, sorted by name.
    If players have fields, the last type is that of the records which hold them.
    """

    def __init__(
        self,
        game: ClassShape,
        entities: Sequence[ClassShape],
        send_rate: float,
        hello: HelloShape,
        player_class: type,
        player_shape: ClassShape | None,
    ) -> None:
        settings: Any = game.cls
        self.entity_shapes = sorted(entities, key=lambda shape: shape.name)
        self.hello, self.player_class, self.player_shape = hello, player_class, player_shape
        self.shapes = [game, *self.entity_shapes, *filter(None, [player_shape])]
        self.controls = InputShape(settings.controls)
        self.tick_rate: float = settings.tick_rate
        self.send_rate = send_rate
        self.dt: float = 1 / self.tick_rate
        self.extrapolation = max(shape.motion.extrapolate for shape in self.shapes[1:] or [game])
        self.interests = [[], *(_terms(shape, settings.interest) for shape in self.shapes[1:])]
        """By type, the terms of its interest. They are empty for a type that everyone sees."""
        self.conditions = [*dict.fromkeys(c for terms in self.interests for t in terms for c in t)]
        for condition in self.conditions:
            condition.check(game, self.entity_shapes)
        self.group_fields = {each.group_field for each in self.conditions} - {None}
        """The names under which a player's groups are looked up."""
        self.level_fields = sorted({each.within for each in self.conditions if each.within})
        """The fields that keep a radius, a line of sight or a fog to one level."""
        self.point_wraps = common_wraps(shape.wraps for shape in self.entity_shapes)
        self.periods = [self._periods(shape) for shape in self.shapes]
        """By type and rate-limited field, the fewest snapshots from one sent change to the next."""
        self.smoothing = list(map(self._smoothing, self.shapes, self.periods))
        """By type and gliding lane, the ticks over which a rate-limited change is drawn."""
        self.longest_smoothing = math.ceil(max(max(each, default=0) for each in self.smoothing))
        self.has_persistent = any(shape.is_persistent for shape in self.shapes[1:])
        self.has_predicted_step = False
        """Whether the game has that hook. `Game` sets this, as it can tell a hook from a helper."""
        self.rpcs = [rpc for shape in self.shapes for rpc in shape.rpcs]
        owned = [(shape.cls, rpc) for shape in self.shapes for rpc in shape.rpcs]
        self.rpc_numbers = {pair: number for number, pair in enumerate(owned)}
        self.async_names = [rpc.label for rpc in self.rpcs if rpc.is_async]
        """The RPCs and hooks that are `async def`. The game adds its hooks."""
        self._check_references()
        given = [field.kind for field in self.controls.fields]
        given += [kind for rpc in self.rpcs if rpc.to == "server" for kind in rpc.kinds.values()]
        self.clients_name_entities = any(kind.names - {PLAYER} for kind in given)
        self.implicit_fields = {f.name for s in self.shapes for f in s.fields if f.is_implicit}
        self.description = self._describe(str(settings.game_version))
        text = json.dumps(self.description, separators=(",", ":"))
        self.encoded = text.encode()
        self.fingerprint = hashlib.sha256(self.encoded).digest()[:FINGERPRINT_BYTES]

    def ticks(self, seconds: float) -> int:
        return max(1, round(seconds * self.tick_rate))

    def delta_carry(self) -> DeltaCarry:
        return DeltaCarry(self.controls.deltas, self.ticks(HOLD_SECONDS))

    def sends_at(self, tick: int) -> bool:
        """Whether a snapshot follows this tick."""
        before = (tick - 1) * self.send_rate // self.tick_rate
        return tick * self.send_rate // self.tick_rate > before

    def _periods(self, shape: ClassShape) -> dict[str, int]:
        slower = {name: rate for name, rate in shape.rates.items() if rate < self.send_rate}
        return {n: math.ceil(min(self.send_rate / rate, 1e9) - 1e-9) for n, rate in slower.items()}

    def _smoothing(self, shape: ClassShape, periods: dict[str, int]) -> list[float]:
        seconds = {
            at: min(periods[name] / self.send_rate, _LONGEST_SMOOTHING)
            for name in shape.smoothed
            if name in periods
            for at in shape.lanes_of[name]
        }
        return [seconds.get(at, 0) * self.tick_rate for at in shape.layout.gliding if seconds]

    def differences(self, encoded: bytes, them: str = "the server") -> str:
        """How another description differs from this one, in words."""
        ours = self.description
        us, where = ("this client", "on") if them == "the server" else ("this game", "in")
        try:
            theirs = dict(json.loads(encoded))
        except (ValueError, TypeError, RecursionError):
            raise Malformed("the description of the game is not a JSON object") from None
        found = [f"only {them} has {name}" for name in theirs if name not in ours]
        found += [f"only {us} has {name}" for name in ours if name not in theirs]
        found += [
            f"{name} is {theirs[name]} {where} {them} but {ours[name]} here"
            for name in ours
            if theirs.get(name, ours[name]) != ours[name]
        ]
        if not found:
            moved = [a for a, b in zip(ours, theirs, strict=True) if a != b]
            found = [f"{', '.join(moved)} are declared in another order"]
        more = len(found) - _DIFFERENCES_SHOWN
        return "; ".join(found[:_DIFFERENCES_SHOWN]) + (f"; and {more} more" if more > 0 else "")

    def _describe(self, game_version: str) -> dict[str, str]:
        # The game class's own name is left out, so that a server may run a subclass of it.
        found = {
            "game_version": repr(game_version),
            "tick_rate": repr(float(self.tick_rate)),
            "send_rate": repr(float(self.send_rate)),
        }
        found |= {f"controls.{field.name}": field.describe() for field in self.controls.leaves}
        found["default controls"] = json.dumps([int(item) for item in self.controls.neutral])
        if self.hello.kind:
            found["the hello"] = self.hello.kind.description
        for shape in self.shapes:
            name = "game" if shape is self.shapes[0] else shape.name
            found[name] = "the game" if name == "game" else shape.describe()
            found |= {f"{name}.{f.name}": f.describe() for f in shape.fields if not f.is_implicit}
            for field in [shape.by_name[each] for each in shape.smoothed]:
                if field.kind.lanes[0].real and not field.is_implicit:
                    found[f"{name}.{field.name}"] += f" at {shape.rates[field.name]!r} a second"
            if shape.pose and shape.pose.is_orientation_stated:
                turning = shape.pose.orientation
                found[f"{name}.orientation_field"] = turning.name if turning else "None"
            found |= {f"{name}.{rpc.name}()": rpc.describe() for rpc in shape.rpcs}
        return found

    def _check_references(self) -> None:
        known = {PLAYER, "Entity"}
        known |= {cls.__name__ for shape in self.entity_shapes for cls in shape.cls.__mro__}
        kinds: list[FieldKind] = [field.kind for shape in self.shapes for field in shape.fields]
        kinds += [field.kind for field in self.controls.fields]
        kinds += [kind for rpc in self.rpcs for kind in rpc.kinds.values()]
        kinds += [rpc.result for rpc in self.rpcs if rpc.result]
        for kind in kinds:
            for name in kind.names - known:
                raise DeclarationError(
                    f"{kind.label} refers to {name}, which is not in {self.shapes[0].name}."
                    "entities. If it is not an entity, define it above the class that uses it"
                )


def _terms(shape: ClassShape, usual: Interest | None) -> Terms:
    own: Interest | None = getattr(shape.cls, "interest", None)
    interest = usual if own is None else own
    return [] if interest is None else interest.terms_for(shape.named)
