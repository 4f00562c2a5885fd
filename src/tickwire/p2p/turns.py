"""A *turn* is all that one player does on one tick: their controls, and any commands.

Joining and leaving are commands too. So the turns of a match, in order, are all there is to it.
"""

import enum
import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from tickwire.codec.buffers import Malformed, Reader, Writer, naturals
from tickwire.codec.lanes import State
from tickwire.game.history import MAX_TICK
from tickwire.game.schema.schema import Schema
from tickwire.replication.messages import CallMessage, MessageType
from tickwire.transport.handshake import KEY_BYTES

MAX_PLAYERS = 8
MAX_CALL_BYTES = 60_000
MAX_CALLS = 64
"""The most calls in one turn. Together they are also limited to `MAX_CALL_BYTES`."""
MAX_TURN_BYTES = 1 << 16
MAX_WAIT = 1 << 14
TOKEN_BYTES = 16


class CommandType(enum.IntEnum):
    """The first byte of a command that is not an RPC call."""

    JOIN, REVEAL, LEAVE, SALT, RETURN, KEEP = range(16, 22)


def digest(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()[:TOKEN_BYTES]


class Join(NamedTuple):
    """The command by which a player seats a newcomer."""

    key: bytes
    token: bytes
    """The digest of the newcomer's secret. It names them for as long as their process lasts."""
    salt: bytes
    wait: int
    """The ticks until their first turn."""
    admissions: int
    """The roster's count of admissions when the newcomer had reached every player."""
    returning: bool = False
    """Whether they want only the seat that is being kept for them, and no new one."""
    hello: bytes = b""
    """Empty for one who is returning, since their seat has their hello."""

    def encode(self) -> bytes:
        kind = bytes([CommandType.RETURN if self.returning else CommandType.JOIN])
        numbers = naturals(self.wait, self.admissions)
        return kind + self.key + self.token + self.salt + numbers + self.hello


class SeedReveal(NamedTuple):
    """The command by which a player reveals the secret behind their token."""

    secret: bytes


class Leave(NamedTuple):
    """The command by which a player leaves the match."""


class KeepSeat(NamedTuple):
    """The command to keep a dropped player's seat until at least a tick. Tick 0 frees the seat."""

    token: bytes
    until: int

    def encode(self) -> bytes:
        return bytes([CommandType.KEEP]) + self.token + naturals(self.until)


Command = CallMessage | Join | SeedReveal | Leave | KeepSeat


class Turn(NamedTuple):
    """One player's controls and commands for one tick, with their encoded form as `data`."""

    data: bytes
    state: State
    commands: tuple[Command, ...]


GONE = Turn(b"", (), ())
"""The last turn of a player who has been lost, which the others make for them."""


def write_state(writer: Writer, state: State, neutral: State) -> None:
    changed = [at for at, item in enumerate(state) if item != neutral[at]]
    writer.natural(sum(1 << at for at in changed))
    for at in changed:
        writer.integer(state[at])


def read_state(reader: Reader, schema: Schema) -> State:
    lanes, items = schema.controls.layout.lanes, list(schema.controls.neutral)
    mask = reader.below(1 << len(lanes))
    for at, lane in enumerate(lanes):
        if mask >> at & 1:
            items[at] = reader.integer()
            if not lane.least <= items[at] <= lane.most:
                raise Malformed("an input is out of range")
    return tuple(items)


def write_turn(schema: Schema, state: State, commands: Sequence[bytes]) -> bytes:
    writer = Writer()
    write_state(writer, state, schema.controls.neutral)
    for command in commands:
        writer.sized(command)
    return writer.finish()


def read_turn(schema: Schema, data: bytes) -> Turn:
    if not data:
        return GONE
    reader, commands = Reader(data), []
    state = read_state(reader, schema)
    while reader.left():
        if (command := _read_command(Reader(reader.sized()), schema)) is not None:
            commands.append(command)
        if len(commands) > MAX_CALLS + MAX_PLAYERS or len(data) > MAX_TURN_BYTES:
            raise Malformed("a turn is too long")
    return Turn(data, state, tuple(commands))


def _read_command(reader: Reader, schema: Schema) -> Command | None:
    match order := reader.byte():
        case MessageType.CALL:
            return CallMessage.decode(reader, schema)
        case CommandType.JOIN | CommandType.RETURN:
            key, token, salt = map(reader.raw, (KEY_BYTES, TOKEN_BYTES, TOKEN_BYTES))
            wait, admissions = reader.below(MAX_WAIT), reader.natural()
            returning = order == CommandType.RETURN
            hello = b"" if returning else schema.hello.checked(reader.rest())
            return Join(key, token, salt, wait, admissions, returning, hello)
        case CommandType.KEEP:
            return KeepSeat(reader.raw(TOKEN_BYTES), reader.below(MAX_TICK))
        case CommandType.REVEAL:
            return SeedReveal(reader.raw(TOKEN_BYTES))
        case CommandType.LEAVE:
            return Leave()
        case CommandType.SALT:
            return None
    raise Malformed("a turn has an unknown command")


def write_record(turns: Sequence[Turn], checksum: int) -> bytes:
    """Encode one tick's turns and checksum, for a spectator or a replay."""
    writer = Writer()
    writer.fixed(checksum, 4)
    for turn in turns:
        writer.sized(turn.data)
    return writer.finish()


def read_record(schema: Schema, data: bytes, players: int) -> tuple[list[Turn], int]:
    reader = Reader(data)
    checksum = reader.fixed(4)
    turns = [read_turn(schema, reader.sized()) for _ in range(players)]
    reader.end()
    return turns, checksum
