"""One run for `tickwire check`: the same generated turns each time, under one condition."""

import enum
import random
from collections.abc import Iterator

import tickwire as tw
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.player import PlayerCache
from tickwire.game.room_listing import RoomListing
from tickwire.game.world_frames import Frame, initial_fields
from tickwire.p2p.peer_match import PeerMatch
from tickwire.p2p.turns import CommandType, Join, Turn, digest, read_turn, write_turn
from tickwire.replication.messages import CallMessage
from tickwire.tools.lab.generated_input import InputGenerator, any_call, any_hello, in_play
from tickwire.tools.lab.nondeterminism import NondeterminismDetector

_CALLS_A_SECOND = 2
_TRANSFER_SECONDS = 1


class CheckCondition(enum.StrEnum):
    """What a run does to the match besides playing it, to expose undeclared state."""

    NONE = "none"
    ROLLBACK = "rollback"
    """Each tick is run, undone, and run again."""
    TRANSFER = "transfer"
    """Now and then, the match is handed to a new copy of the game."""


class CheckRun:
    """Plays a peer match with generated players, and yields its state after each tick."""

    def __init__(self, game: type[tw.Game], seed: int, detector: NondeterminismDetector) -> None:
        self.errors: list[Exception] = []
        self.call_errors: list[Exception] = []
        """Errors from RPC handlers, which may only mean that they were given nonsense."""
        self.played: set[str] = set()
        self._game = game
        self._detector = detector
        self._rng = random.Random(seed)
        self._origin = self._rng.randbytes(16) + initial_fields(game())
        self._inputs = {_identity(n)[1]: InputGenerator(game, seed + n) for n in range(3)}
        self._match = self._new_match()

    def _new_match(self) -> PeerMatch:
        with self._detector.watching(game := self._game()):
            guard = ErrorGuard(self._note)
            return PeerMatch(game, self._origin, guard, PlayerCache(), room=RoomListing())

    def _hello(self, number: int) -> bytes:
        return self._match.schema.hello.encode(any_hello(self._game, number))

    def _note(self, error: Exception) -> None:
        calling = hasattr(self, "_match") and self._match.caller
        (self.call_errors if calling else self.errors).append(error)

    def frames(self, ticks: int, condition: CheckCondition) -> Iterator[Frame]:
        """Two play from the start, a third joins, and then one leaves."""
        with self._detector.watching(self._match.game):
            self._match.seat_founders([(*_identity(n), self._hello(n)) for n in range(2)])
        yield (frame := self._match.save())
        for tick in range(1, ticks + 1):
            is_due = tick % self._match.schema.ticks(_TRANSFER_SECONDS) == 0
            if condition is CheckCondition.TRANSFER and is_due:
                self._match = self._new_match()
                self._match.adopt(frame)
            match, turns = self._match, self._turns(tick, ticks)
            with self._detector.watching(match.game):
                if condition is CheckCondition.ROLLBACK:
                    match.run(turns, final=False)
                    match.save()
                    match.restore(frame)
                match.run(turns, final=True)
            self.played = self.played or in_play(match.game)
            yield (frame := match.save())

    def _turns(self, tick: int, ticks: int) -> list[Turn]:
        match, schema, turns = self._match, self._match.schema, []
        for place, seat in enumerate(match.active_seats(tick)):
            controls = self._inputs[seat.token].controls(tick * schema.dt, pressing=True)
            calling = self._rng.random() < _CALLS_A_SECOND * schema.dt
            commands = self._call(match.seating.players[seat.id]) if calling else []
            if (place, tick) == (0, ticks // 3):
                admissions = match.seating.roster.admissions
                join = Join(*_identity(2), digest(), 0, admissions, hello=self._hello(2))
                commands.append(join.encode())
            if (place, tick) == (1, 2 * ticks // 3):
                commands.append(bytes([CommandType.LEAVE]))
            state = schema.controls.to_wire(controls)
            turns.append(read_turn(schema, write_turn(schema, state, commands)))
        return turns

    def _call(self, player: tw.Player) -> list[bytes]:
        if (call := any_call(self._match.game, player, self._rng)) is None:
            return []
        target, rpc, values = call
        try:
            arguments = rpc.pack((), values)
        except (TypeError, ValueError):
            return []  # such as when it needs an entity of which there is none
        return [CallMessage.of(target, rpc, arguments).start() + arguments.data]


def _identity(number: int) -> tuple[bytes, bytes]:
    """A key and a token."""
    return bytes([number]) * 32, digest(bytes([number]))
