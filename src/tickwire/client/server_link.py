"""A client's connection to one zone."""

from typing import Any

from tickwire.client.call_queue import CallQueue
from tickwire.client.view import View
from tickwire.game.store import GAME_ID
from tickwire.replication.snapshot_receiver import SnapshotReceiver
from tickwire.transport.client_connection import ClientConnection


class ServerLink:
    def __init__(self, line: ClientConnection, view: View, now: float) -> None:
        self.line, self.receiver = line, SnapshotReceiver(view.schema)
        self.calls = CallQueue(view, self.receiver)
        self.first_tick = self.newest_tick = self.acked = 0
        self.is_standby = True
        self.heard_at = self.needed_at = now

    @property
    def is_whole(self) -> bool:
        receiver = self.receiver
        return GAME_ID in receiver.replicas and receiver.settled >= self.first_tick

    @property
    def is_home(self) -> bool:
        return not self.is_standby and self.is_whole


class ReceiverSwitch:
    """Stands for the receiver of whichever zone is drawn, so that prediction need not know."""

    def __init__(self, receiver: SnapshotReceiver) -> None:
        self.tracks, self.seeds = list(receiver.tracks), receiver.seeds
        self.needed_from = receiver.needed_from
        self._receiver = receiver

    def tune(self, receiver: SnapshotReceiver) -> None:
        self.tracks[:], self._receiver = receiver.tracks, receiver

    def __getattr__(self, name: str) -> Any:
        return getattr(self._receiver, name)
