"""The world that predicted code runs in: its own entities, among others as they were drawn."""

import enum
from typing import Any

from tickwire.codec.lanes import State
from tickwire.latency.fade import Fade
from tickwire.latency.scene import KEEP, Scene
from tickwire.schema.dropped import note_dropped
from tickwire.schema.ids import EVERYONE, slot_of
from tickwire.schema.kinds import Access
from tickwire.schema.motion import POSITION
from tickwire.schema.schema import Schema
from tickwire.schema.shape import OWNER, TELEPORTS
from tickwire.world.history import NEVER, Track
from tickwire.world.player import Player
from tickwire.world.role import Role
from tickwire.world.table import Table


class Standing(enum.Enum):
    CHECKED = enum.auto()
    """Compared with each snapshot."""
    PROVISIONAL = enum.auto()
    """Spawned here, and shown only until the view's time reaches the server's entity."""
    SOVEREIGN = enum.auto()
    """We send its position, so it is never rolled back."""


class Predicted:
    def __init__(self, entity: Any, table: Table, standing: Standing, born: int) -> None:
        self.entity = entity
        self.id: int = entity.id
        self.table = table
        self.layout = table.shape.layout
        self.standing = standing
        self.born = self.checked = born
        self.died = NEVER
        self.parcels: dict[int, int] = {}
        """By lane, the number of the last long value that was checked."""
        self.history = Track(self.layout)
        self.fade = Fade(self.layout)

    @property
    def state(self) -> State:
        return self.history.states[-1]

    def shown(self, time: float, now: float) -> State:
        """Between the last two ticks, plus what is left of the last correction."""
        ticks, states, state = self.history.ticks, self.history.states, self.state
        if len(states) > 1 and time < ticks[-1] and state[TELEPORTS] == states[-2][TELEPORTS]:
            state = self.layout.blend(states[-2], state, max(time - ticks[-1] + 1, 0.0), state)
        return self.fade.apply(state, now)


class PredictedWorld(Scene):
    def __init__(
        self, schema: Schema, role: Role, game: Any, tracks: list[dict[int, Track]], player: int
    ) -> None:
        super().__init__(schema, role, game, Access.DROP, tracks)
        self.predicted: dict[int, Predicted] = {}
        self.spawns_here: set[int] = set()
        """The types that our code has spawned. Those that only the server's does are not ours."""
        self.driven = [
            {at for name in POSITION for at in shape.lanes_of.get(name, ())}
            for shape in schema.shapes
        ]
        """By type, the lanes that are really predicted. News of any other is no correction."""
        self._player = player
        self._hidden: dict[int, tuple[Table, int]] = {}

    def standing_of(self, table: Table, id: int, state: State) -> Standing | None:
        shape = table.shape
        if shape.owner_sent:
            return Standing.SOVEREIGN if state[OWNER] == self._player else None
        ours = shape.predictor(id, state[OWNER]) in (EVERYONE, slot_of(self._player))
        return Standing.CHECKED if ours else None

    @property
    def time(self) -> float:
        return self.role.tick

    def living(self) -> list[Predicted]:
        return [each for _, each in sorted(self.predicted.items()) if each.died == NEVER]

    def adopt(self, table: Table, id: int, standing: Standing, tick: int, state: State) -> None:
        entity = self.entities[id] if id in self.entities else self.create(table, id)
        each = self._include(Predicted(entity, table, standing, tick))
        each.history.put(tick, state)
        table.load(entity, state)

    def spawn(self, entity: Any, owner: Player | None) -> None:
        table = self.ready(entity, owner)
        id = self.role.foreseen_id(table)
        if id is None or id in self.entities or id in self.predicted:
            entity._tw_place.store = self  # so that its calls are dropped like any others
            return
        self.attach(entity, id)
        state = table.save(entity)
        standing = self.standing_of(table, id, state) or Standing.PROVISIONAL
        each = self._include(Predicted(entity, table, standing, self.role.tick))
        each.history.put(self.role.tick - 1, state)
        self.spawns_here.add(table.index)

    def despawn(self, entity: Any) -> None:
        each = None if self.role.muted else self.predicted.get(entity.id)
        if each and each.died == NEVER and each.standing is not Standing.SOVEREIGN:
            each.died = self.role.tick
            self.detach(each.entity)
            self.overrides[each.table.index][each.id] = None
        elif entity._tw_place.row >= 0:
            note_dropped(f"the list of {type(entity).__name__} entities")

    def revive(self, each: Predicted) -> None:
        each.died = NEVER
        self.attach(each.entity, each.id)
        self._include(each)

    def release(self, each: Predicted, hide_until: int = 0) -> None:
        """Stop predicting it. What was last drawn in the present must not return in the past."""
        del self.predicted[each.id]
        if each.died == NEVER:
            self.detach(each.entity)
        self.overrides[each.table.index][each.id] = None
        self._hidden[each.id] = (each.table, hide_until)

    def unhide(self, tick: int) -> None:
        for id, (table, until) in list(self._hidden.items()):
            if until <= tick:
                del self._hidden[id], self.overrides[table.index][id]

    def roll_back(self, tick: int) -> None:
        for each in list(self.predicted.values()):
            if each.standing is Standing.SOVEREIGN:
                continue
            if each.born > tick:
                self.release(each)
            elif each.died > tick:
                if each.died != NEVER:
                    self.revive(each)
                each.history.forget_after(tick)
                each.table.load(each.entity, each.state)

    def record(self, each: Predicted) -> None:
        """Add the tick that has just run to its history."""
        before, state = each.state, each.table.save(each.entity)
        each.history.put(self.role.tick, state)
        if state != before:
            changed = (at for at, item in enumerate(state) if item != before[at])
            self.driven[each.table.index].update(changed)
        for field in each.table.shape.unsent:
            setattr(each.entity, field.name, field.default)

    def _include(self, each: Predicted) -> Predicted:
        each.entity._tw_place.access = Access.WRITE
        self.predicted[each.id] = each
        self.overrides[each.table.index][each.id] = KEEP
        self._hidden.pop(each.id, None)
        return each
