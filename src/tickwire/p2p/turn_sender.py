"""This player's own turns: made, and then sent to each of the others until they have them.

With `commit`, a *commitment* goes first: the digest of the turn, which has a salt in it. The turn
is revealed only when every other player's commitment for that tick has come.
"""

from collections import deque
from collections.abc import Callable

from tickwire.codec.buffers import Writer
from tickwire.codec.lanes import State
from tickwire.game.schema.schema import Schema
from tickwire.p2p import turns
from tickwire.p2p.peer_link import PeerLink, PeerMessage
from tickwire.p2p.turn_streams import LONG, PeerStatus, write_run

_SALT_BYTES = 8


def commitment_of(token: bytes, tick: int, turn: bytes) -> bytes:
    return turns.digest(token, tick.to_bytes(8), turn)


class TurnSender:
    """Makes this player's turns, and keeps them until every other player has them."""

    def __init__(
        self, schema: Schema, token: bytes, first: int, salt: Callable[[int], bytes] | None
    ) -> None:
        """`salt` gives random bytes, if each turn is to be preceded by a commitment."""
        self.sealed = self.revealed = first - 1
        """The ticks of the last turn that has been made, and of the last that may be sent."""
        self.commands: list[bytes] = []
        """Commands other than RPC calls, such as joins, that will go into the next turn."""
        self._schema = schema
        self._token = token
        self._salt = salt
        self._unrevealed: dict[int, bytes] = {}
        self._turns: dict[int, bytes] = {}
        self._commitments: dict[int, bytes] = {}

    @property
    def has_room_for_command(self) -> bool:
        return len(self.commands) < turns.MAX_PLAYERS - 1

    def seal(self, state: State, calls: deque[bytes]) -> None:
        """Make the next turn, with as many of the calls as fit."""
        commands: list[bytes] = []
        room = turns.MAX_CALL_BYTES
        while calls and len(commands) < turns.MAX_CALLS and len(calls[0]) <= room:
            room -= len(calls[0])
            commands.append(calls.popleft())
        commands += self.commands
        if self._salt:
            commands.append(bytes([turns.CommandType.SALT]) + self._salt(_SALT_BYTES))
        self.sealed, self.commands = self.sealed + 1, []
        self._unrevealed[self.sealed] = turn = turns.write_turn(self._schema, state, commands)
        if self._salt:
            self._commitments[self.sealed] = commitment_of(self._token, self.sealed, turn)

    def reveal(self) -> bytes:
        """Let the next turn be sent."""
        self.revealed += 1
        self._turns[self.revealed] = self._unrevealed.pop(self.revealed)
        return self._turns[self.revealed]

    def send(self, link: PeerLink, status: PeerStatus, has: int) -> None:
        """Send our status and the turns after the tick `has`, up to which the peer has them all."""
        writer = Writer()
        status.write(writer)
        heads = [
            write_run(writer, status.confirmed, _after(items, has, acked), items, whole=False)
            for items, acked in zip(self._streams(), link.acked, strict=False)
        ]
        for tick in range(max(link.sent_reliably, has) + 1, self.revealed + 1):
            if len(turn := self._turns.get(tick, b"")) > LONG:
                message = Writer()
                write_run(message, 0, tick, {tick: turn}, whole=True)
                link.send(PeerMessage.TURNS, message.finish())
        link.sent_reliably = self.revealed
        link.connection.send_state(writer.finish(), (*heads, 0)[:2])

    def flush(self, link: PeerLink) -> None:
        """Send all our turns reliably, as the last thing that this peer will get."""
        writer = Writer()
        for items in self._streams():
            write_run(writer, 0, _after(items), items, whole=True)
        link.send(PeerMessage.TURNS, writer.finish())

    def _streams(self) -> list[dict[int, bytes]]:
        return [self._turns, self._commitments] if self._salt else [self._turns]

    def forget_through(self, stable: int) -> None:
        for items in self._streams():
            while items and (oldest := next(iter(items))) <= stable:
                del items[oldest]


def _after(items: dict[int, bytes], *ticks: int) -> int:
    """The first tick that is past all these, and that has not been forgotten."""
    return max([next(iter(items), 0), *(tick + 1 for tick in ticks)])
