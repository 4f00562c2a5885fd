"""What the server makes once a snapshot, for all of its clients."""

from collections.abc import Callable

from tickwire.codec.containers import IntList
from tickwire.codec.lanes import State
from tickwire.game.store import AuthorityStore
from tickwire.replication.backpressure import Backpressure
from tickwire.replication.byte_meter import ByteMeter
from tickwire.replication.call_sender import OutgoingCall
from tickwire.replication.capture import Capture
from tickwire.replication.feed_table import announce_changes
from tickwire.replication.interest_index import InterestIndex
from tickwire.replication.snapshot_format import SnapshotPacket


class Broadcast:
    """Holds and updates what all clients of one game share: the capture, index and calls."""

    def __init__(self, store: AuthorityStore) -> None:
        self.store = store
        self.capture = Capture(store)
        self.packet = SnapshotPacket(store.schema, self.capture.versions)
        self.due = IntList()
        """Each client in turn lists here the aliases that are due in its snapshot."""
        self.meter = ByteMeter(self.packet)
        self.interest_index = InterestIndex(self.capture)
        self.backpressure = Backpressure()
        self.calls: list[OutgoingCall] = []
        """The calls and replies that go out with this snapshot."""
        self._made: list[OutgoingCall] = []

    def add(self, call: OutgoingCall) -> None:
        self._made.append(call)
        if call.is_reliable:
            only_to = next(iter(call.audience)).player.id if len(call.audience) == 1 else None
            call.charge = self.backpressure.charge(call.size, only_to)

    def prepare(
        self,
        tick: int,
        clients: int,
        owners_fixes: dict[int, State],
        input_of: Callable[[int], State | None],
    ) -> None:
        """Do the shared work for the snapshot at this tick, before any client's own."""
        capture, guard = self.capture, self.store.role.guard
        capture.take(tick, owners_fixes)
        capture.take_inputs(input_of)
        self.interest_index.update()
        announce_changes(capture)
        self.meter.begin_snapshot(clients)
        self.packet.begin_snapshot()
        self.backpressure.note_sent()
        made, self._made, self.calls = self._made, [], []
        for call in made:
            if (captures := guard.run(list, map(capture.find, call.entities))) is not None:
                call.set_captures(captures, tick)
                self.calls.append(call)
