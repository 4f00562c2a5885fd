"""Dead reckoning with the owner as sender: the client's side. Its fixes ride with its inputs."""

from tickwire.client.predicted_entity import PredictionStatus
from tickwire.client.predicted_world import PredictedWorld
from tickwire.codec.buffers import Writer
from tickwire.codec.lanes import State
from tickwire.game.schema.shape import TELEPORTS, spliced
from tickwire.replication.dead_reckoning import FixMaker, owner_sent

MAX_FIX_BYTES = 400
"""Once a tick's fixes take this many bytes, the other entities wait for the next tick."""


class FixSender:
    """Sends the positions of the entities that this client moves, when they leave their paths."""

    def __init__(self, world: PredictedWorld) -> None:
        self._world = world
        self._models = owner_sent(world)
        self.applies = bool(self._models)
        self._fix_makers: dict[int, FixMaker] = {}
        self._received: dict[int, State] = {}
        self._halted: set[int] = set()
        """The ids of the entities that the server has stopped for this pause."""

    def make(self, tick: int) -> bytes:
        writer, scale = Writer(), self._world.time_scale
        for id, maker in self._fix_makers.items():
            each = self._world.predicted[id]
            if len(writer.data) < MAX_FIX_BYTES and maker.observe(tick, each.state, scale):
                writer.natural(each.table.index)
                writer.natural(id)
                for at in (TELEPORTS, *self._models[each.table.index].lanes[:-1]):
                    writer.integer(maker.fix[at])
        return writer.finish()

    def note_pause(self) -> None:
        """The server stops our entities for a pause by teleporting them to where it has them.

        That is only a correction, so its count is taken first, and the move is then faded.
        """
        if self._world.time_scale:
            self._halted.clear()
            return
        for id in self._received.keys() - self._halted:
            each, replica = self._world.predicted.get(id), self._world.receiver.replicas.get(id)
            if each and replica and replica.last[TELEPORTS] != each.state[TELEPORTS]:
                self._halted.add(id)
                state = spliced(each.state, replica.last, [TELEPORTS])
                each.history.put(each.history.ticks[-1], state)

    def take_server_changes(self) -> None:
        """Take the fields that the server has changed, and its position after a teleport."""
        if not self.applies:
            return
        ours = [e for e in self._world.living() if e.status is PredictionStatus.OWNER_SENT]
        self._fix_makers = {
            each.id: self._fix_makers.get(each.id) or FixMaker(self._models[each.table.index])
            for each in ours
        }
        received, self._received = self._received, {}
        for each in ours:
            wire = self._received[each.id] = self._world.receiver.replicas[each.id].last
            before, model = received.get(each.id, wire), self._models[each.table.index]
            changed = {at for at, item in enumerate(wire) if item != before[at]} - {*model.lanes}
            if TELEPORTS in changed:
                changed.update(model.values)
            if changed:
                state = spliced(each.state, each.layout.dequantise(wire), changed)
                each.history.put(each.history.ticks[-1], state)
                each.table.load(each.entity, state)
