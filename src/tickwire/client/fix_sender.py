"""Dead reckoning with the owner as sender: the client's side. Its fixes ride with its inputs."""

from tickwire.client.predicted_world import PredictedWorld, PredictionStatus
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
        self._reckonings = owner_sent(world)
        self._reckoners: dict[int, FixMaker] = {}
        self._heard: dict[int, State] = {}

    def make(self, tick: int) -> bytes:
        writer = Writer()
        for id, reckoner in self._reckoners.items():
            each = self._world.predicted[id]
            if len(writer.data) < MAX_FIX_BYTES and reckoner.observe(tick, each.state):
                writer.natural(each.table.index)
                writer.natural(id)
                for at in (TELEPORTS, *self._reckonings[each.table.index].lanes[:-1]):
                    writer.integer(reckoner.fix[at])
        return writer.finish()

    def take_news(self) -> None:
        """Take the fields that the server has changed, and its position after a teleport."""
        ours = [e for e in self._world.living() if e.status is PredictionStatus.OWNER_SENT]
        self._reckoners = {
            each.id: self._reckoners.get(each.id) or FixMaker(self._reckonings[each.table.index])
            for each in ours
        }
        heard, self._heard = self._heard, {}
        for each in ours:
            wire = self._heard[each.id] = self._world.receiver.replicas[each.id].last
            before, reckoning = heard.get(each.id, wire), self._reckonings[each.table.index]
            news = {at for at, item in enumerate(wire) if item != before[at]} - {*reckoning.lanes}
            if TELEPORTS in news:
                news.update(reckoning.values)
            if news:
                state = spliced(each.state, each.layout.dequantise(wire), news)
                each.history.put(each.history.ticks[-1], state)
                each.table.load(each.entity, state)
