"""The whole state of a hosted match, and the bytes in which its backup hosts are sent it."""

import ipaddress
from array import array
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed, Reader, Writer, naturals
from tickwire.game.history import MAX_TICK
from tickwire.game.saved_state import SavedPlayer, SavedWorld
from tickwire.game.schema.ids import PREDICTABLE, PREDICTED
from tickwire.game.schema.inputs import MAX_INPUT_LANES
from tickwire.game.schema.schema import Schema
from tickwire.game.world_frames import Frame, Sheets
from tickwire.replication.compression import MessageBody
from tickwire.replication.frame_codec import FrameCodec
from tickwire.replication.journal import SavedJournal, read_journals, write_journals
from tickwire.replication.messages import MessageType
from tickwire.transport.channels import MAX_MESSAGE
from tickwire.transport.handshake import KEY_BYTES

MOST_BANS = 256
_CODE_SECRET_BYTES = 16
_MOST_TERMS = 1 << 19


def version_of(term: int, tick: int) -> int:
    """A number that is higher for each later state, though a new host goes back some ticks."""
    return term * MAX_TICK + tick


class JoinTerms(NamedTuple):
    """How the match is open to newcomers."""

    public: bool = False
    lan: bool = False
    has_password: bool = False
    name: str = ""
    code_secret: bytes = b""


class SavedBan(NamedTuple):
    """A ban that the game made, with the seconds that it has left."""

    key: bytes
    address: str
    reason: str
    seconds: float


class MatchMetadata(NamedTuple):
    """What a migration snapshot has in its frame's `seats`: all but the entities."""

    terms: JoinTerms
    term: int
    """How often the match has changed its host."""
    last_player: int
    next_id: int
    players: Sequence[SavedPlayer]
    followers: Collection[int]
    """The ids of the players who keep their seats under a new host."""
    bans: list[SavedBan]
    is_locked: bool = False

    def encode(self) -> bytes:
        writer, terms = Writer(), self.terms
        writer.raw(naturals(*terms[:3], self.term, self.last_player, self.next_id, len(self.bans)))
        writer.natural(self.is_locked)
        _write_texts(writer, terms.code_secret, terms.name)
        for ban in self.bans:
            _write_texts(writer, ban.key, ban.address, ban.reason)
            writer.real(ban.seconds)
        for player in self.players:
            writer.natural(player.id in self.followers)
            _write_player(writer, player)
        return writer.finish()

    @classmethod
    def decode(cls, data: bytes) -> "MatchMetadata":
        reader = Reader(data)
        public, lan, has_password = (reader.below(2) > 0 for _ in range(3))
        term, last_player = reader.below(_MOST_TERMS), reader.below(MAX_TICK >> 1)
        next_id, count = max(reader.below(PREDICTED >> 1), 1), reader.below(MOST_BANS + 1)
        is_locked, secret = reader.below(2) > 0, _sized(reader, _CODE_SECRET_BYTES)
        terms = JoinTerms(public, lan, has_password, _text(reader), secret)
        bans = [
            SavedBan(_sized(reader, KEY_BYTES), _ip(reader), _text(reader), reader.real())
            for _ in range(count)
        ]
        if not all(ban.key and ban.seconds > 0 for ban in bans):
            raise Malformed("a ban is not sound")
        seats = []
        while reader.left():
            seats.append((reader.below(2), _read_player(reader, last_player)))
        players, followers = [p for _, p in seats], {p.id for follows, p in seats if follows}
        if len({0, *(player.id for player in players)}) <= len(players):
            raise Malformed("two players have one id")
        return cls(terms, term, last_player, next_id, players, followers, bans, is_locked)


def _write_player(writer: Writer, player: SavedPlayer) -> None:
    writer.raw(naturals(player.id, 2 if player.is_joining else player.connected))
    _write_texts(writer, player.key, player.address, player.brain)
    writer.sized(player.attributes)
    writer.natural(len(player.holding))
    for value in player.holding:
        writer.integer(value)
    writer.natural(0 if player.viewpoint is None else 1 + len(player.viewpoint))
    for eye in player.viewpoint or ():
        writer.natural(0 if isinstance(eye, tuple) else 1 + eye)
        for axis in eye if isinstance(eye, tuple) else ():
            writer.real(axis)


def _read_player(reader: Reader, last_player: int) -> SavedPlayer:
    id, state = reader.below(last_player + 1), reader.below(3)
    key, address, brain = _sized(reader, KEY_BYTES), _ip(reader), _text(reader)
    attributes = reader.sized()
    holding = [reader.integer() for _ in range(reader.below(MAX_INPUT_LANES + 1))]
    viewpoints = (
        [_viewpoint(reader) for _ in range(count - 1)] if (count := reader.natural()) else None
    )
    parts = key, address, brain, bool(key and state == 1), viewpoints, attributes, holding
    return SavedPlayer(id, *parts, is_joining=state == 2)


def _write_texts(writer: Writer, key: bytes, *texts: str) -> None:
    for each in (key, *(text.encode(errors="replace") for text in texts)):
        writer.sized(each)


def _sized(reader: Reader, size: int) -> bytes:
    if len(data := reader.sized()) not in (0, size):
        raise Malformed("a key has an impossible length")
    return bytes(data)


def _viewpoint(reader: Reader) -> Any:
    id = reader.natural()
    return id - 1 if id else (reader.real(), reader.real(), reader.real())


def _text(reader: Reader) -> str:
    return reader.sized().decode(errors="replace")


def _ip(reader: Reader) -> str:
    try:
        return (text := _text(reader)) and str(ipaddress.ip_address(text))
    except ValueError:
        raise Malformed("an address is not sound") from None


class MigrationSnapshot(NamedTuple):
    """All that a backup host needs to go on with the match."""

    origin: bytes
    """The fields that the game was made with."""
    frame: Frame
    journals: dict[int, SavedJournal]
    """By player id."""

    @property
    def metadata(self) -> MatchMetadata:
        return MatchMetadata.decode(self.frame.seats)

    @property
    def world(self) -> SavedWorld[Sheets]:
        (tick, sheets, _, extra), saved = self.frame, self.metadata
        return SavedWorld(tick, saved.next_id, saved.last_player, sheets, saved.players, extra)

    @property
    def version(self) -> int:
        return version_of(self.metadata.term, self.frame.tick)


class MigrationCodec:
    """Writes and reads a migration snapshot as its difference from the one before."""

    def __init__(self, schema: Schema) -> None:
        self._frames = FrameCodec(schema, exact=True)

    def encode(self, snapshot: MigrationSnapshot, before: MigrationSnapshot | None) -> bytes:
        """`before` is the last that the backup host has."""
        frame, writer = snapshot.frame, Writer()
        base = before.frame.tick + 1 if before else 0
        start = naturals(MessageType.MIGRATION_SNAPSHOT, frame.tick, base)
        writer.sized(b"" if before else snapshot.origin)
        has_same_seats = before is not None and before.frame.seats == frame.seats
        has_same_extra = before is not None and before.frame.extra == frame.extra
        writer.byte(has_same_seats + 2 * has_same_extra)
        frame = frame._replace(seats=b"") if has_same_seats else frame
        frame = frame._replace(extra=b"") if has_same_extra else frame
        writer.raw(self._frames.encode(frame, before.frame if before else None))
        write_journals(writer, snapshot.journals, before.journals if before else {})
        data = writer.finish()
        return MessageBody([(data, len(data) < MAX_MESSAGE - 64)]).after(start)

    def read(self, reader: Reader, before: MigrationSnapshot | None) -> MigrationSnapshot:
        tick, base = reader.natural(), reader.natural()
        if base and not (before and before.frame.tick == base - 1 < tick):
            raise Malformed("a state builds on one that never came")
        before, origin, same = before if base else None, reader.sized(), reader.below(4)
        frame = self._frames.read(reader, before.frame if before else None)
        frame = frame._replace(seats=before.frame.seats) if before and same & 1 else frame
        frame = frame._replace(extra=before.frame.extra) if before and same & 2 else frame
        ids = (id for sheet in frame.sheets for id in array("q", sheet[0]))
        ordinary = [id & ~PREDICTABLE for id in ids if id < PREDICTED]
        if max(ordinary) >= MatchMetadata.decode(frame.seats).next_id or frame.tick > MAX_TICK >> 1:
            raise Malformed("a state has an id or a tick that has yet to come")
        journals = read_journals(reader, before.journals if before else {})
        return MigrationSnapshot(before.origin if before else origin, frame, journals)
