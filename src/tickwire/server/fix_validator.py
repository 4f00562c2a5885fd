"""Checks the dead reckoning fixes that owners send for the entities that they move themselves.

The server has the last word through the entity's count of teleports. It raises the count when it
refuses a fix or moves the entity itself, the owner then takes the server's position, and fixes made
under an older count are ignored. A pause does the same, since the owner has run past it.
"""

import math
from dataclasses import dataclass
from typing import Any

from tickwire.codec.buffers import Malformed, Reader
from tickwire.codec.lanes import State
from tickwire.game.accessors import shape_of, teleports_of, violations_of
from tickwire.game.handles import row_of
from tickwire.game.player import Player
from tickwire.game.schema.shape import TELEPORTS
from tickwire.game.store import AuthorityStore
from tickwire.game.time_scale import TimeScaleLog
from tickwire.game.violations import Offence
from tickwire.replication.dead_reckoning import ReckoningModel, owner_sent
from tickwire.replication.reference_validator import ReferenceValidator
from tickwire.server.session import Session

_LATE_SECONDS = 0.1
"""How late a fix can be before the path that it would have ended is held against its owner."""
_ANCHOR_SECONDS = 2.0
_OLDEST_SECONDS = 2.0
"""A fix that is later than this is refused, or a run of them would be one leap."""


@dataclass(slots=True)
class _OwnerPath:
    """The path that an entity follows, from the last fix that its owner sent."""

    model: ReckoningModel
    owner: Player
    fix: State
    placed: list[float]
    """Where the path last put the entity. If it is anywhere else, the game has moved it."""
    anchor: State
    """An earlier fix. Speed is measured from there too, so that each fix's leeway cannot add up."""

    def is_overruled(self, entity: Any) -> bool:
        """Whether game code has moved the entity, or given it to another owner."""
        return (self.owner, self.placed) != (entity.owner, _place_of(entity, self.model))

    def excess(self, end: State, tick: int, max_speed: float) -> float:
        """How much farther this is from the fix, or the anchor, than the speed limit allows."""
        model = self.model

        def beyond(fix: State, most_seconds: float) -> float:
            seconds = min((tick - fix[model.tick]) * model.dt, most_seconds)
            return model.distance(model.layout.dequantise(fix), end) - max_speed * seconds

        # An honest owner sends a fix at each timeout, so a longer silence saves up no distance.
        return max(beyond(self.fix, 2 * model.motion.timeout + 0.5), beyond(self.anchor, math.inf))


class FixValidator:
    """Moves entities along the paths that their owners send, if those keep to the rules."""

    def __init__(self, store: AuthorityStore, scales: TimeScaleLog) -> None:
        self.paths: dict[int, _OwnerPath] = {}
        """By id, for the entities that a client moves. The server runs no code of theirs."""
        self.latest: dict[int, State] = {}
        """By id, their fixes as of the last `move`, which snapshots pass on."""
        self._store = store
        self._models = owner_sent(store)
        self._scales = scales

    def move(self, senders: list[Session], entities: list[Any] | None = None) -> None:
        """Take these clients' fixes, and place all the entities, or only those that are given."""
        if not self._models:
            return
        entities = self._all_entities() if entities is None else entities
        for entity in entities:
            self._follow_the_game(entity)
        for sender in senders:
            for command in sender.inbox.inputs.take_fixes(self._store.role.tick):
                self._take(sender.inbox.validator, command.tick, command.fixes)
        for entity in entities:
            if (path := self.paths.get(entity.id)) and row_of(entity) >= 0:
                self._place(entity, path)
        self.latest = {id: path.fix for id, path in self.paths.items()}

    def pause(self, senders: list[Session]) -> None:
        """In place of `move` while the game is paused: every entity stays where it is."""
        tick = self._store.role.tick
        for sender in senders:
            sender.inbox.inputs.take_fixes(tick)
        for entity in self._all_entities():
            self._follow_the_game(entity)
            if entity.id in self.paths:
                if self._scales.at(tick - 1):
                    entity.teleport()
                self._halt(entity)
        self.latest = {id: path.fix for id, path in self.paths.items()}

    def _all_entities(self) -> list[Any]:
        """Those of the types that owners move. It also forgets the paths of any that have gone."""
        self.paths = {id: path for id, path in self.paths.items() if id in self._store.entities}
        return [each for index in self._models for each in self._store.tables[index].entities()]

    def _max_speed(self, path: _OwnerPath) -> float:
        """An owner hears late that time has slowed, so the limit follows only after a while."""
        model = path.model
        since = path.anchor[model.tick] - self._store.schema.ticks(_OLDEST_SECONDS)
        return (model.motion.max_speed or 0) * self._scales.most_since(since)

    def release(self, entity: Any) -> list[list[int]] | None:
        """Stop moving an entity. Returns its path, if it has one, for another server's `resume`."""
        if (path := self.paths.pop(entity.id, None)) is None:
            return None
        if path.is_overruled(entity) and path.fix[TELEPORTS] == teleports_of(entity):
            entity.teleport()  # The game has moved it in this tick, which overrules its owner.
        if path.fix[TELEPORTS] != teleports_of(entity):
            return None
        return [[state[at] for at in path.model.lanes] for state in (path.fix, path.anchor)]

    def resume(self, entity: Any, released: list[list[int]]) -> None:
        table = self._store.table_of(entity)
        model, wire = self._models[table.index], table.shape.layout.quantise(table.save(entity))
        fix, anchor = (_with_lanes(model, wire, values) for values in released)
        place = _place_of(entity, model)
        self.paths[entity.id] = _OwnerPath(model, entity.owner, fix, place, anchor)

    def _take(self, sender: ReferenceValidator, tick: int, data: bytes) -> None:
        try:
            self._read(sender, tick, Reader(data))
        except Malformed as error:
            player = sender.subject
            player.inputs.refused_moves += 1
            violations_of(player).note(Offence.VALUE, "refused", str(error), data=data[:64])

    def _follow_the_game(self, entity: Any) -> None:
        """Start, end or restart an entity's path, after whatever game code has done to it."""
        path, is_owner_sent = self.paths.get(entity.id), shape_of(entity).owner_sent
        if not is_owner_sent or entity.owner is None or not entity.owner.connected:
            self.paths.pop(entity.id, None)
        elif path is None or path.fix[TELEPORTS] != teleports_of(entity):
            self._halt(entity)
        elif path.is_overruled(entity):
            entity.teleport()
            self._halt(entity)

    def _halt(self, entity: Any, anchor: State = ()) -> None:
        """Start a path on which the entity stays where it is."""
        table = self._store.table_of(entity)
        model = self._models[table.index]
        items = list(model.layout.quantise(table.save(entity)))
        items[model.tick] = self._store.role.tick
        fix, place = tuple(items), _place_of(entity, model)
        self.paths[entity.id] = _OwnerPath(model, entity.owner, fix, place, anchor or fix)

    def _read(self, sender: ReferenceValidator, tick: int, reader: Reader) -> None:
        player = sender.subject
        while reader.left():
            index, id, teleports = reader.natural(), reader.natural(), reader.integer()
            if index not in self._models:
                raise Malformed("a fix for a type that the server moves")
            model, table = self._models[index], self._store.tables[index]
            wire = (0,) * len(model.layout.lanes)
            given = _with_lanes(model, wire, [*(reader.integer() for _ in model.lanes[:-1]), tick])
            entity, path = self._store.entity(id), self.paths.get(id)
            if entity is not None and entity.owner is not player:
                sender.note_not_owner(entity, "moved")
            if type(entity) is not table.shape.cls or not path or path.owner is not player:
                continue
            if teleports != path.fix[TELEPORTS] or tick <= path.fix[model.tick]:
                continue
            fix = model.with_fix(path.fix, given)
            stale = (self._store.role.tick - tick) * model.dt > _OLDEST_SECONDS
            if stale or not self._allows(entity, model, path, fix):
                self._refuse(entity, path)
                continue
            path.fix = fix
            if (tick - path.anchor[model.tick]) * model.dt >= _ANCHOR_SECONDS:
                path.anchor = fix

    def _allows(self, entity: Any, model: ReckoningModel, path: _OwnerPath, new: State) -> bool:
        end = model.layout.dequantise(new)
        rounding = math.hypot(*(model.layout.lanes[at].step for at in model.position))
        violation_log, name = violations_of(path.owner), type(entity).__name__
        if (excess := path.excess(end, new[model.tick], self._max_speed(path))) > rounding:
            detail = f"moved a {name} faster than its max_speed"
            violation_log.note(Offence.SPEED, "refused", detail, entity=entity, excess=excess)
        elif not self._game_allows(entity, model, end):
            detail, values = f"moved a {name} where it may not go", _values(model, end)
            violation_log.note(Offence.MOVE, "refused", detail, entity=entity, values=values)
        else:
            return True
        return False

    def _game_allows(self, entity: Any, model: ReckoningModel, state: State) -> bool:
        if not hasattr(entity, "may_move"):
            return True
        return bool(self._store.role.guard.run(entity.may_move, _values(model, state)))

    def _place(self, entity: Any, path: _OwnerPath) -> None:
        """The path between fixes is held to the same rules, give or take its own error."""
        model, tick = path.model, self._store.role.tick
        state = model.at(path.fix, tick)
        max_speed = self._max_speed(path)
        leeway = model.motion.threshold + max_speed * _LATE_SECONDS
        was = self._store.table_of(entity).save(entity)
        if path.excess(state, tick, max_speed) > leeway:
            self._refuse(entity, path)
        elif self._game_allows(entity, model, state):
            for name, at in zip(model.names, model.values, strict=True):
                setattr(entity, name, state[at])
            if hasattr(entity, "constrain"):
                self._store.role.guard.run(entity.constrain)
            path.placed = _place_of(entity, model)
        elif model.distance(was, state) > leeway:
            self._refuse(entity, path)

    def _refuse(self, entity: Any, path: _OwnerPath) -> None:
        path.owner.inputs.refused_moves += 1
        # The game's own rule may have despawned it or taken it away.
        if self._store.entity(entity.id) is entity and entity.owner is path.owner:
            entity.teleport()
            self._halt(entity, path.anchor)


def _with_lanes(model: ReckoningModel, wire: State, values: list[int]) -> State:
    """A wire state with the values of a fix, which come from outside and so are checked."""
    items, lanes = list(wire), model.layout.lanes
    for at, value in zip(model.lanes, values, strict=True):
        if type(value) is not int or not lanes[at].least <= value <= lanes[at].most:
            raise Malformed("a fix is out of range")
        items[at] = value
    return tuple(items)


def _place_of(entity: Any, model: ReckoningModel) -> list[float]:
    return [getattr(entity, name) for name in model.names]


def _values(model: ReckoningModel, state: State) -> dict[str, float]:
    return {name: state[at] for name, at in zip(model.names, model.values, strict=True)}
