"""The client makes each tick's input here, and resends it until it has probably arrived."""

from tickwire.game.history import ViewTime
from tickwire.game.schema.inputs import HOLD_SECONDS
from tickwire.game.schema.kinds import IdResolver
from tickwire.game.schema.schema import Schema
from tickwire.replication import input_commands
from tickwire.replication.input_commands import InputCommand
from tickwire.replication.input_latch import InputLatch
from tickwire.transport.packets import MAX_PAYLOAD


class InputSender(InputLatch):
    """Makes each tick's input command, and keeps it until the server is likely to have it."""

    def __init__(self, schema: Schema, view: IdResolver) -> None:
        super().__init__(schema, view)
        self._unacked: list[tuple[InputCommand, int]] = []
        self._packets = self._streamed = 0
        self._moment = input_commands.plain_moment(0)

    def afresh(self) -> "InputSender":
        """One for another server, with the same keys held."""
        sender = InputSender(self._schema, self._view)
        sender.held = self.held
        return sender

    def take(self, tick: int, moment: ViewTime, *, is_late: bool = False) -> InputCommand:
        state, moment = self.latched(moment, is_late=is_late)
        # The server would refuse to go back in time.
        self._moment = moment if moment.time >= self._moment.time else self._moment
        command = InputCommand(tick, state, self._moment)
        self._unacked.append((command, self._packets))
        return command

    def packet(self, copies: int, on_stream: bool) -> tuple[bytes, int]:
        """Return the payload and its newest tick, which the connection gives back on an ack.

        An input is sent at most `copies` times, but one with a press or a dead reckoning fix is
        sent until it is acknowledged. So is one with a delta, for as long as the server would use
        that. A stream gets each input once.
        """
        stale = self._unacked[-1][0].tick - self._schema.ticks(HOLD_SECONDS)
        self._unacked = [
            (command, first_sent)
            for command, first_sent in self._unacked
            if self._packets - first_sent < copies
            or command.fixes
            or self._controls.pressed(command.state)
            or (command.tick >= stale and self._controls.has_moved(command.state))
        ]
        self._packets += 1
        # Oldest first: the server takes only what is newer than all that it has seen.
        batch = [command for command, _ in self._unacked if command.tick > self._streamed]
        while len(payload := input_commands.encode(batch, self._schema)) > MAX_PAYLOAD:
            del batch[len(batch) * 3 // 4 :]
        self._streamed = batch[-1].tick if on_stream else 0
        return payload, batch[-1].tick

    def start_over(self) -> None:
        """The stream has been replaced, and what was in it may be lost."""
        self._streamed = 0

    def acknowledge(self, tick: int) -> None:
        self._unacked = [entry for entry in self._unacked if entry[0].tick > tick]
