"""Dead reckoning with the owner as sender: the server's checks.

The server has the last word through the entity's count of teleports. It raises the count when it
refuses a fix or moves the entity itself, the owner then takes the server's position, and fixes made
under an older count are ignored.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tickwire.codec.buffers import Malformed, Reader
from tickwire.codec.lanes import State
from tickwire.game.accessors import (
    teleports_of,
    violations_of,
)
from tickwire.game.player import Player
from tickwire.game.schema.shape import TELEPORTS
from tickwire.game.store import AuthorityStore
from tickwire.game.table import Table
from tickwire.game.violations import Offence
from tickwire.replication.capture import Capture
from tickwire.replication.dead_reckoning import ReckoningModel, owner_sent
from tickwire.replication.reference_validator import ReferenceValidator

_LATE_SECONDS = 0.1
"""How late a fix can be before the path that it would have ended is held against its owner."""
_ANCHOR_SECONDS = 2.0
_OLDEST_SECONDS = 2.0
"""A fix that is later than this is refused, or a run of them would be one leap."""


@dataclass(slots=True)
class _OwnerPath:
    owner: Player
    fix: State
    placed: list[float]
    """Where we last put it. Anywhere else, and the game has moved it."""
    anchor: State
    """An earlier fix. Speed is measured from there too, so that each fix's leeway cannot add up."""


class FixValidator:
    def __init__(self, store: AuthorityStore, capture: Capture) -> None:
        self.courses: dict[int, _OwnerPath] = {}
        """By id, for the entities that a client moves. The server runs no code of theirs."""
        self._store = store
        self._capture = capture
        self._reckonings = owner_sent(store)

    def move(self, fixes: Iterable[tuple[ReferenceValidator, int, bytes]]) -> None:
        """`fixes` gives each batch with its sender and tick."""
        if not self._reckonings:
            return
        self._follow_the_game()
        for sender, tick, data in fixes:
            try:
                self._read(sender, tick, Reader(data))
            except Malformed as error:
                player = sender.subject
                player.inputs.refused_moves += 1
                violations_of(player).note(Offence.VALUE, "refused", str(error), data=data[:64])
        for id, course in list(self.courses.items()):
            if (entity := self._store.entity(id)) is not None:
                self._place(entity, course)
        self._capture.given_fixes = {id: course.fix for id, course in self.courses.items()}

    def _follow_the_game(self) -> None:
        before, self.courses = self.courses, {}
        for index, reckoning in self._reckonings.items():
            table = self._store.tables[index]
            for entity in table.entities():
                if entity.owner is None or not entity.owner.connected:
                    continue
                course = before.get(entity.id)
                if course is None or course.fix[TELEPORTS] != teleports_of(entity):
                    self._halt(entity, table, overrule=False)
                elif (course.owner, course.placed) != (entity.owner, _place_of(entity, reckoning)):
                    self._halt(entity, table, overrule=True)
                else:
                    self.courses[entity.id] = course

    def _halt(self, entity: Any, table: Table, *, overrule: bool, anchor: State = ()) -> None:
        reckoning = self._reckonings[table.index]
        if overrule:
            entity.teleport()
        items = list(table.shape.layout.quantise(table.save(entity)))
        items[reckoning.tick] = self._store.role.tick
        fix, place = tuple(items), _place_of(entity, reckoning)
        self.courses[entity.id] = _OwnerPath(entity.owner, fix, place, anchor or fix)

    def _read(self, sender: ReferenceValidator, tick: int, reader: Reader) -> None:
        player = sender.subject
        while reader.left():
            index, id, teleports = reader.natural(), reader.natural(), reader.integer()
            if index not in self._reckonings:
                raise Malformed("a fix for a type that the server moves")
            reckoning, table = self._reckonings[index], self._store.tables[index]
            given = {at: reader.integer() for at in reckoning.lanes[:-1]}
            lanes = reckoning.layout.lanes
            if not all(lanes[at].least <= item <= lanes[at].most for at, item in given.items()):
                raise Malformed("a fix is out of range")
            entity, course = self._store.entity(id), self.courses.get(id)
            if entity is not None and entity.owner is not player:
                sender.overreached(entity, "moved")
            if type(entity) is not table.shape.cls or not course or course.owner is not player:
                continue
            if teleports != course.fix[TELEPORTS] or tick <= course.fix[reckoning.tick]:
                continue
            given[reckoning.tick] = tick
            fix = tuple(given.get(at, item) for at, item in enumerate(course.fix))
            stale = (self._store.role.tick - tick) * reckoning.dt > _OLDEST_SECONDS
            if stale or not self._allows(entity, reckoning, course, fix):
                self._refuse(entity, table)
                continue
            course.fix = fix
            if (tick - course.anchor[reckoning.tick]) * reckoning.dt >= _ANCHOR_SECONDS:
                course.anchor = fix

    def _allows(
        self, entity: Any, reckoning: ReckoningModel, course: _OwnerPath, new: State
    ) -> bool:
        end = reckoning.layout.dequantise(new)
        rounding = math.hypot(*(reckoning.layout.lanes[at].step for at in reckoning.position))
        violation_log, name = violations_of(course.owner), type(entity).__name__
        if (excess := _excess(reckoning, course, end, new[reckoning.tick])) > rounding:
            detail = f"moved a {name} faster than its max_speed"
            violation_log.note(Offence.SPEED, "refused", detail, entity=entity, excess=excess)
        elif not self._game_allows(entity, reckoning, end):
            detail, values = f"moved a {name} where it may not go", _values(reckoning, end)
            violation_log.note(Offence.MOVE, "refused", detail, entity=entity, values=values)
        else:
            return True
        return False

    def _game_allows(self, entity: Any, reckoning: ReckoningModel, state: State) -> bool:
        if not hasattr(entity, "may_move"):
            return True
        return bool(self._store.role.guard.run(entity.may_move, _values(reckoning, state)))

    def _place(self, entity: Any, course: _OwnerPath) -> None:
        """The path between fixes is held to the same rules, give or take its own error."""
        table, tick = self._store.table_of(entity), self._store.role.tick
        reckoning = self._reckonings[table.index]
        state = reckoning.at(course.fix, tick)
        leeway = reckoning.motion.threshold + (reckoning.motion.max_speed or 0) * _LATE_SECONDS
        was = table.save(entity)
        if _excess(reckoning, course, state, tick) > leeway:
            self._refuse(entity, table)
        elif self._game_allows(entity, reckoning, state):
            for name, at in zip(reckoning.names, reckoning.values, strict=True):
                setattr(entity, name, state[at])
            if hasattr(entity, "constrain"):
                self._store.role.guard.run(entity.constrain)
            course.placed = _place_of(entity, reckoning)
        elif reckoning.distance(was, state) > leeway:
            self._refuse(entity, table)

    def _refuse(self, entity: Any, table: Table) -> None:
        course = self.courses[entity.id]
        course.owner.inputs.refused_moves += 1
        # The game's own rule may have despawned it or taken it away.
        if self._store.entity(entity.id) is entity and entity.owner is course.owner:
            self._halt(entity, table, overrule=True, anchor=course.anchor)


def _place_of(entity: Any, reckoning: ReckoningModel) -> list[float]:
    return [getattr(entity, name) for name in reckoning.names]


def _values(reckoning: ReckoningModel, state: State) -> dict[str, float]:
    return {name: state[at] for name, at in zip(reckoning.names, reckoning.values, strict=True)}


def _excess(reckoning: ReckoningModel, course: _OwnerPath, end: State, tick: int) -> float:
    """How much farther this is from the last fix, or the anchor, than the speed limit allows."""

    def beyond(fix: State, most_seconds: float) -> float:
        seconds = min((tick - fix[reckoning.tick]) * reckoning.dt, most_seconds)
        allowed = (reckoning.motion.max_speed or 0) * seconds
        return reckoning.distance(reckoning.layout.dequantise(fix), end) - allowed

    # An honest owner sends a fix at each timeout, so a longer silence saves up no distance.
    return max(
        beyond(course.fix, 2 * reckoning.motion.timeout + 0.5), beyond(course.anchor, math.inf)
    )
