"""The state of a match that is not in its world: who has a seat, and the seed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.lanes import State
from tickwire.game.history import MAX_TICK
from tickwire.game.player import Player
from tickwire.game.saved_state import SavedPlayer, SavedWorld
from tickwire.game.schema.ids import PREDICTED
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.signatures import RpcSignature
from tickwire.game.store import Store
from tickwire.game.world_frames import Frame, Sheets
from tickwire.p2p.turns import MAX_PLAYERS, TOKEN_BYTES, read_state, write_state
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.handshake import KEY_BYTES


@dataclass(slots=True)
class Seat(SavedPlayer):
    """A saved player, with what peers must also agree on about them."""

    token: bytes = b""
    """The player's peer chooses a new one each time that it joins. Empty for a bot."""
    first: int = 0
    """The tick from which a turn is needed, or 0 if none is."""
    kept_until: int = 0
    """For a player who has dropped, the tick at which they lose the seat."""
    leave_reason: str = ""
    """Why they leave at the next tick."""
    held: State = ()
    """A bot's last controls, without their presses and deltas. Of a human's, only those that have
    `hold=True`, which are used on ticks for which they have no turn.
    """
    carried: Sequence[float] = ()
    """What a bot's deltas have left over for later ticks."""
    paid_until: dict[int, float] = field(default_factory=dict)
    """By the number of an RPC with a rate: the time up to which its calls have used that up."""
    hello: bytes = b""

    def restore_references(self, player: Player, store: Store) -> None:
        """Every peer has the whole world, so a viewpoint is not saved, and is left as it is."""

    def charge(self, number: int, rpc: RpcSignature, now: float) -> bool:
        """Count a call against its RPC's rate. Returns False if it is over that."""
        paid_until = max(now, self.paid_until.get(number, 0)) + 1 / rpc.rate
        if is_within := (paid_until - now) * rpc.rate <= rpc.burst + 1e-6:
            self.paid_until[number] = paid_until
        return is_within

    def dismissal(self) -> Disconnected:
        """What a player with a `leave_reason` is told."""
        cause = Cause.BANNED if self.leave_reason.startswith("banned") else Cause.KICKED
        return Disconnected(cause, self.leave_reason)


@dataclass(slots=True)
class Roster:
    """Who has a seat, and the seed. A frame's `seats` are this and the world's next ids."""

    seed: bytes
    seats: dict[int, Seat] = field(default_factory=dict)
    admissions: int = 0

    def playing(self) -> list[Seat]:
        """Those who take turns, or are about to."""
        return [seat for seat in self.seats.values() if seat.first]

    def playing_as(self, token: bytes) -> Seat | None:
        return next((seat for seat in self.playing() if seat.token == token), None)

    def to_frame(self, world: SavedWorld[Sheets], schema: Schema) -> Frame:
        """The layout is part of the replay format."""
        writer = Writer()
        writer.raw(self.seed)
        for number in (world.last_player, self.admissions, world.next_id):
            writer.natural(number)
        for seat in self.seats.values():
            for number in (seat.id, seat.first, seat.kept_until, len(seat.paid_until)):
                writer.natural(number)
            writer.sized(seat.key + seat.token)
            writer.sized(seat.leave_reason.encode())
            for number, time in seat.paid_until.items():
                writer.natural(number)
                writer.real(time)
            if schema.hello.kind:
                writer.sized(seat.hello)
            if not seat.key:
                writer.sized(seat.brain.encode())
                for amount in seat.carried:
                    writer.real(amount)
            if not seat.key or schema.controls.holds:
                write_state(writer, seat.held, schema.controls.neutral)
        return Frame(world.tick, world.entities, writer.finish(), world.extra or b"")

    @classmethod
    def from_frame(cls, frame: Frame, schema: Schema) -> tuple["Roster", SavedWorld[Sheets]]:
        reader = Reader(frame.seats)
        roster = cls(reader.raw(TOKEN_BYTES))
        last_player, roster.admissions = reader.below(MAX_TICK), reader.below(MAX_TICK)
        next_id = 1 + max(reader.below(PREDICTED >> 1) - 1, 0)
        while reader.left():
            seat = Seat(reader.below(last_player + 1))
            seat.first, seat.kept_until = reader.below(MAX_TICK), reader.below(MAX_TICK)
            rates, names = reader.below(len(schema.rpcs) + 1), reader.sized()
            seat.key, seat.token = names[:KEY_BYTES], names[KEY_BYTES:]
            seat.leave_reason = _text(reader)
            seat.paid_until = {reader.natural(): reader.real() for _ in range(rates)}
            if schema.hello.kind:
                seat.hello = schema.hello.checked(reader.sized())
            if not names:
                seat.brain = _text(reader)
                seat.carried = [reader.real() for _ in schema.controls.deltas]
                if not all(map(math.isfinite, seat.carried)):
                    raise Malformed("a bot's deltas are not finite")
            has_held = not names or schema.controls.holds
            seat.held = read_state(reader, schema) if has_held else schema.controls.neutral
            sound = len(names) == KEY_BYTES + TOKEN_BYTES or not (names or seat.first)
            if not sound or seat.id <= next(reversed(roster.seats), 0):
                raise Malformed("a seat is not sound")
            roster.seats[seat.id] = seat
        tokens = [seat.token for seat in roster.playing()]
        if len(tokens) > min(MAX_PLAYERS, len(set(tokens))):
            raise Malformed("the players are too many, or not distinct")
        seats = list(roster.seats.values())
        world = SavedWorld(frame.tick, next_id, last_player, frame.sheets, seats, frame.extra)
        return roster, world


def _text(reader: Reader) -> str:
    return reader.sized().decode(errors="replace")
