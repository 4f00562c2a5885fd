"""Prediction and reconciliation.

The client runs its own entities ahead of the server, and keeps their exact state for each tick.
When a snapshot shows that one of those was wrong, it puts the server's state in its place and runs
the commands since then again. While the server agrees, nothing is replayed.
"""

import enum
from collections.abc import Iterable, Sequence
from typing import Any

from tickwire.codec.lanes import Layout, State
from tickwire.latency.commands import Command
from tickwire.latency.scene import KEEP, Scene
from tickwire.replication.receiver import Replica, SnapshotReceiver
from tickwire.schema.kinds import Access
from tickwire.schema.shape import OWNER, TELEPORTS
from tickwire.world.guard import Guard
from tickwire.world.history import NEVER, Track
from tickwire.world.phases import simulate
from tickwire.world.table import Table

SMOOTHING_SECONDS = 0.2
"""A correction takes effect at once, and is drawn spread over this long."""


class Verdict(enum.IntEnum):
    AGREED = 0
    UPDATED = 1
    """The server had news, but nothing that was predicted was off by as much as a step."""
    CORRECTED = 2


def check_of(states: Iterable[tuple[Layout, State]]) -> int:
    """Sixteen bits that stand for the exact states of a player's entities, in id order."""
    digest = 0
    for layout, exact in states:
        digest = layout.digest(exact, digest)
    return digest & 0xFFFF


class Predicted:
    def __init__(self, entity: Any, table: Table, replica: Replica) -> None:
        self.entity = entity
        self.table = table
        self.replica = replica
        self.layout = replica.layout
        self.history = Track(replica.layout)
        self.checked = -1
        self.error: list[float] = []
        self.error_at = 0.0
        places = [table.shape.lanes_of.get(name, ()) for name in ("x", "y", "z")]
        self.driven = {at for lanes in places for at in lanes}
        """The lanes that are really predicted. News of any other is no correction."""

    def shown(self, time: float, now: float) -> State:
        """Between the last two ticks, plus what is left of the last correction."""
        ticks, states = self.history.ticks, self.history.states
        state = states[-1]
        if len(states) > 1 and time < ticks[-1] and state[TELEPORTS] == states[-2][TELEPORTS]:
            state = self.layout.blend(states[-2], state, max(time - ticks[-1] + 1, 0.0), state)
        return self.smoothed(state, now)

    def smoothed(self, state: State, now: float) -> State:
        left = 1 - (now - self.error_at) / SMOOTHING_SECONDS
        if not self.error or left <= 0:
            return state
        return self.layout.displace(state, self.error, left * left)


class Predictor:
    def __init__(self, scene: Scene, receiver: SnapshotReceiver, guard: Guard) -> None:
        self.tick = receiver.newest
        self.corrections = 0
        self.predicted: dict[int, Predicted] = {}
        self.commands: dict[int, Command] = {}
        """For the ticks that no snapshot has reached."""
        self._scene = scene
        self._receiver = receiver
        self._guard = guard
        self._types = [table for table in scene.tables if table.shape.predicted]

    def advance(self, command: Command) -> None:
        """Run the next tick."""
        self.tick = command.tick
        self.commands[command.tick] = command
        self._run(command)
        if self.predicted and self._scene.schema.sends_at(command.tick):
            command.check = check_of(
                (each.layout, each.history.states[-1]) for each in self.predicted.values()
            )

    def _run(self, command: Command) -> None:
        if not self.predicted:
            return
        scene = self._scene
        scene.role.tick = command.tick
        scene.look(command.moment)
        controls = scene.schema.controls.from_wire(command.state, scene)
        player = scene.player(self._receiver.player)
        simulate(self._having, {player: controls}, scene.schema.dt, self._guard)
        for each in self.predicted.values():
            before, state = each.history.states[-1], each.table.save(each.entity)
            each.history.put(command.tick, state)
            if state != before:
                each.driven.update(at for at, item in enumerate(state) if item != before[at])
            for field in each.table.shape.fields:
                if field.audience == "server":
                    setattr(each.entity, field.name, field.default)

    def _having(self, method: str) -> Sequence[Any]:
        return [each.entity for each in self.predicted.values() if hasattr(each.entity, method)]

    def reconcile(self, now: float, enabled: bool) -> None:
        """Take in the newest snapshot."""
        tick = self._receiver.newest
        self._choose(tick, enabled)
        shown = {id: each.history.states[-1:] for id, each in self.predicted.items()}
        verdict = max((self._compare(each, tick) for each in self.predicted.values()), default=0)
        self.corrections += verdict == Verdict.CORRECTED
        self.commands = {at: command for at, command in self.commands.items() if at > tick}
        self.tick = max(self.tick, tick)
        if verdict != Verdict.AGREED:
            self._replay(tick)
            for id, each in self.predicted.items():
                self._smooth(each, shown[id], now)
        for each in self.predicted.values():
            each.history.forget_before(tick - 1)

    def _replay(self, tick: int) -> None:
        for each in self.predicted.values():
            each.history.forget_after(tick)
            each.table.load(each.entity, each.history.states[-1])
        for command in self.commands.values():
            self._run(command)

    def _compare(self, each: Predicted, tick: int) -> Verdict:
        """Put the server's state into the history, where it differs."""
        replica, layout = each.replica, each.layout
        if replica.ticks[-1] != tick or each.checked == tick:
            return Verdict.AGREED
        each.checked = tick
        wire, ours = replica.states[-1], each.history.at(tick)
        theirs = replica.exact if replica.exact_tick == tick else layout.dequantise(wire)
        verdict = Verdict.UPDATED
        if ours is not None and tick <= self.tick:
            rounded = layout.quantise(ours)
            wrong = {at for at, item in enumerate(wire) if item != rounded[at]}
            if replica.exact_tick != tick:
                theirs = tuple(theirs[at] if at in wrong else v for at, v in enumerate(ours))
            if theirs == ours:
                return Verdict.AGREED
            verdict = Verdict.CORRECTED if wrong & each.driven else verdict
        each.history.put(tick, theirs)
        return verdict

    def _smooth(self, each: Predicted, before: list[State], now: float) -> None:
        after = each.history.states[-1]
        if not before or before[0][TELEPORTS] != after[TELEPORTS]:
            each.error = []
        elif before[0] != after:
            each.error = each.layout.error(each.smoothed(before[0], now), after)
            each.error_at = now

    def _choose(self, tick: int, enabled: bool) -> None:
        """Predict what we own, and nothing else."""
        scene, player = self._scene, self._receiver.player

        def ours(replica: Replica) -> bool:
            return enabled and replica.gone == NEVER and replica.states[-1][OWNER] == player

        for id, each in list(self.predicted.items()):
            if not ours(each.replica):
                scene.detach(self.predicted.pop(id).entity)
                # One that was last drawn in the present must not come back in the past.
                scene.overrides[id] = None
        for id in [id for id, state in scene.overrides.items() if state is None]:
            replica = self._receiver.replicas.get(id)
            if not replica or replica.gone == NEVER or replica.gone < self._receiver.needed_from:
                del scene.overrides[id]
        for table in self._types:
            for id in self._receiver.tracks[table.index]:
                replica = self._receiver.replicas[id]
                if id not in self.predicted and ours(replica) and replica.ticks[-1] == tick:
                    entity = scene.entities[id] if id in scene.entities else scene.create(table, id)
                    entity._place.access = Access.WRITE
                    scene.overrides[id] = KEEP
                    self.predicted[id] = Predicted(entity, table, replica)
                    self.predicted = dict(sorted(self.predicted.items()))
