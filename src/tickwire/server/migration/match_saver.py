"""From a running match to a migration snapshot, and back."""

from collections import deque
from collections.abc import Callable
from typing import Any

from tickwire.codec.buffers import Reader
from tickwire.game.accessors import (
    status_of,
)
from tickwire.game.frames import Frame, FrameSaver, saved_extra
from tickwire.game.player import Player
from tickwire.game.schema.kinds import Access
from tickwire.game.store import Store
from tickwire.game.text import shorten
from tickwire.replication.migration_snapshot import (
    MOST_BANS,
    MatchMetadata,
    MigrationSnapshot,
    SavedBan,
    SavedSeat,
)
from tickwire.server.ban_list import BanList
from tickwire.server.bots import Bot, ReservedSeat, brain_named, name_of_brain
from tickwire.server.migration.host_authority import HostAuthority
from tickwire.server.session import Session
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.origins import is_this_machine

_SPARE_IDS = 1 << 16
"""Passed over, since the old host may have given them out after its last migration snapshot."""


class MatchBans:
    """Notes the bans that the game makes. The rest of its host's list is not the backup hosts' to
    know.
    """

    def __init__(self, bans: BanList, clock: Callable[[], float]) -> None:
        self.seated: set[bytes] = set()
        """The keys of those who are yet to follow. A ban on their address did not put them out."""
        self._made: deque[tuple[SavedBan, float]] = deque(maxlen=MOST_BANS)
        self._bans, self._clock = bans, clock

    def add(self, *, key: bytes | None, address: str | None, reason: str, seconds: float) -> object:
        self.seated.discard(key or b"")
        self._made.append(
            (SavedBan(key or b"", address or "", shorten(reason, 200), seconds), self._clock())
        )
        return self._bans.add(key=key, address=address, reason=reason, seconds=seconds)

    def notice(self, key: bytes, address: str) -> str | None:
        if key in self.seated:
            self.seated.remove(key)
            return None
        return self._bans.notice(key, address)

    def in_force(self) -> list[SavedBan]:
        now = self._clock()
        left = [ban._replace(seconds=ban.seconds - (now - at)) for ban, at in self._made]
        return [ban for ban in left if ban.seconds > 0 and self._bans.notice(ban.key, "::1")]


class _ServerFrameSaver(FrameSaver):
    """A server's lists and dicts are encoded for the wire, which rounds the floats in them. So
    those are taken from their values.
    """

    def __init__(self, store: Store) -> None:
        super().__init__(store, exact=False)
        self._rounded, self.columns = [], []
        for table in store.tables:
            fields = list(enumerate(table.shape.fields, 1))
            rounded = {at: f for at, f in fields if f.kind.lanes[0].blob and f.kind.subtle}
            self._rounded.append(rounded)
            self.columns.append([table.by_name[f.name] for at, f in fields if at not in rounded])

    def sheets(self) -> tuple[Any, ...]:
        sheets = [list(sheet) for sheet in super().sheets()]
        for table, sheet, rounded in zip(self._store.tables, sheets, self._rounded, strict=True):
            for at, field in rounded.items():
                values = [getattr(entity, field.name) for entity in table.entities()]
                sheet.insert(at, tuple([field.kind.encode(value, True) for value in values]))
        return tuple(map(tuple, sheets))

    def restore(self, frame: Frame) -> tuple[list[Any], list[Any]]:
        pairs = list(zip(frame.sheets, self._rounded, strict=True))
        rest = [tuple(c for at, c in enumerate(sheet) if at not in some) for sheet, some in pairs]
        turnover = super().restore(frame._replace(sheets=tuple(rest)))
        for table, (sheet, rounded) in zip(self._store.tables, pairs, strict=True):
            for at, field in rounded.items():
                for entity, data in zip(table.entities(), sheet[at], strict=True):
                    reader = Reader(data)
                    reader.exact = True
                    setattr(entity, field.name, field.kind.read(reader, self._store, Access.WRITE))
        return turnover


class MatchSaver:
    def __init__(
        self, authority: HostAuthority, origin: bytes, papers: MatchMetadata, bans: MatchBans
    ) -> None:
        self._authority, self._origin, self._papers, self._bans = authority, origin, papers, bans
        self._store, self._game = authority.store, authority.game
        self._frame_saver = _ServerFrameSaver(self._store)

    def save(self, followers: list[Session]) -> MigrationSnapshot:
        """Between two ticks."""
        seats, papers = self._authority.seats, self._papers
        papers.last_player, papers.next_id = seats.last_player, self._store.next_id
        papers.places = [self._place(seat, followers) for seat in seats.taken.values()]
        papers.bans = self._bans.in_force()
        extra = self._authority.guard.run(saved_extra, self._game) or b""
        frame = Frame(self._authority.tick, self._frame_saver.sheets(), papers.encode(), extra)
        journals = self._authority.journals
        following = [place.id for place in papers.places if place.follows and place.id in journals]
        return MigrationSnapshot(self._origin, frame, {id: journals[id].save() for id in following})

    def _place(self, seat: Session | Bot, followers: list[Session]) -> SavedSeat:
        player, brain = seat.player, ""
        if isinstance(seat, Bot):
            brain = name_of_brain(self._game, seat.play)
        follows = (isinstance(seat, Bot) or seat in followers) and not seat.farewell
        away = player.key is not None and not player.connected
        eyes = status_of(player).eyes
        named = eyes and [eye if isinstance(eye, tuple) else eye.id for eye in eyes]
        return SavedSeat(
            player.id, player.key or b"", player.address or "", brain, follows, away, named
        )

    def restore(self, migration_snapshot: MigrationSnapshot) -> None:
        """Just after `on_start`, which has made whatever the game keeps outside its fields."""
        authority, store, papers, frame = (
            self._authority,
            self._store,
            self._papers,
            migration_snapshot.frame,
        )
        first_bots = {bot.player.id: bot for bot in authority.seats.bots}
        authority.tick, store.next_id = frame.tick, papers.next_id + _SPARE_IDS
        seats = [self._seat(place, first_bots.get(place.id)) for place in papers.places]
        authority.seats.inherit(seats, papers.last_player)
        store.settle()
        _, came = self._frame_saver.restore(frame)
        for entity in came:
            if hasattr(entity, "__post_init__"):
                authority.guard.run(entity.__post_init__)
        self._frame_saver.restore(frame)
        authority.inherit(migration_snapshot.journals)
        self._store.players = [seat.player for seat in seats]
        store.spawned, store.despawned = [self._game, *store.entities.values()], []
        for ban in papers.bans:
            address = ban.address if ban.address and not is_this_machine(ban.address) else None
            self._bans.add(key=ban.key, address=address, reason=ban.reason, seconds=ban.seconds)
        self._bans.seated = {place.key for place in papers.places if place.follows}
        for seat, place in zip(seats, papers.places, strict=True):
            if place.eyes is not None:
                authority.guard.run(self._look, seat.player, place.eyes)
        authority.guard.run(self._game.on_restore, frame.extra)

    def _look(self, player: Player, named: list[Any]) -> None:
        eyes = [eye if isinstance(eye, tuple) else self._store.entity(eye) for eye in named]
        player.viewpoint = eyes[0] if len(eyes) == 1 and eyes[0] else list(filter(None, eyes))

    def _seat(self, place: SavedSeat, first: Bot | None) -> Bot:
        if place.key:
            player = Player(place.id)
            player.key, player.address, player.connected = place.key, place.address, not place.away
            seat: Bot = ReservedSeat(player, self._store)
        else:
            play = brain_named(self._game, place.brain) or (first.play if first else None)
            seat = Bot(first.player if first else Player(place.id), play, self._store)
        if not place.follows:
            seat.farewell = Disconnected(Cause.MIGRATED, "the match has gone on without them")
        return seat
