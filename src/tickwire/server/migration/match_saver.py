"""From a running match to a migration snapshot, and back."""

from collections import deque
from collections.abc import Callable

from tickwire.game.saved_state import capture_world, restore_extra, restore_world
from tickwire.game.text import shorten
from tickwire.game.world_frames import Frame, ServerFrameSaver
from tickwire.replication.migration_snapshot import (
    MOST_BANS,
    JoinTerms,
    MatchMetadata,
    MigrationSnapshot,
    SavedBan,
)
from tickwire.server.authority import Authority
from tickwire.server.ban_list import BanList
from tickwire.server.bots import Bot, HeldSeat
from tickwire.server.migration.guest_journals import GuestJournals
from tickwire.server.session import Session
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.origins import is_this_machine

_SPARE_IDS = 1 << 16
"""A new host skips so many ids, which the old one may have given out since its last snapshot."""


class MatchBans:
    """Notes the bans that the game makes. Backup hosts are sent those, and not the host's own."""

    def __init__(self, bans: BanList, clock: Callable[[], float]) -> None:
        self.seated: set[bytes] = set()
        """The keys of players who have yet to follow the match here. Each is let in once whatever
        the bans say, since a ban on their address did not put them out under the last host.
        """
        self._made: deque[tuple[SavedBan, float]] = deque(maxlen=MOST_BANS)
        self._bans, self._clock = bans, clock

    def add(self, *, key: bytes | None, address: str | None, reason: str, seconds: float) -> object:
        self.seated.discard(key or b"")
        ban = SavedBan(key or b"", address or "", shorten(reason, 200), seconds)
        self._made.append((ban, self._clock()))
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


class MatchSaver:
    """Saves a host's world together with its journals and bans, and restores them on a new host."""

    def __init__(self, authority: Authority, journals: GuestJournals, bans: MatchBans) -> None:
        self._store, self._seats = authority.store, authority.seats
        self._journals, self._bans = journals, bans
        self._frames = ServerFrameSaver(self._store)

    def save(
        self, origin: bytes, terms: JoinTerms, term: int, followers: list[Session]
    ) -> MigrationSnapshot:
        """Call between two ticks. `followers` are the guests who could reach a new host."""
        seats, journals = self._seats, self._journals.by_player
        world = capture_world(self._store, self._frames, seats.save_players())
        staying = [
            id
            for id, seat in seats.taken.items()
            if (isinstance(seat, Bot) or seat in followers) and not seat.dismissal
            if not isinstance(seat, HeldSeat)
        ]
        ids, bans = (world.last_player, world.next_id), self._bans.in_force()
        is_locked = bool((room := self._store.role.room) and room.locked)
        metadata = MatchMetadata(terms, term, *ids, world.players, set(staying), bans, is_locked)
        frame = Frame(world.tick, world.entities, metadata.encode(), world.extra or b"")
        saved = {id: journals[id].save() for id in staying if id in journals}
        return MigrationSnapshot(origin, frame, saved)

    def restore(self, snapshot: MigrationSnapshot) -> None:
        """Call just after `on_start`, which has made whatever the game keeps outside its fields."""
        store, world, metadata = self._store, snapshot.world, snapshot.metadata
        if store.role.room:
            store.role.room.locked = metadata.is_locked
        self._seats.restore_players(world.players)
        for id in self._seats.taken.keys() - metadata.followers:
            why = Disconnected(Cause.MIGRATED, "the match has gone on without them")
            self._seats.taken[id].dismiss(why)
        for ban in metadata.bans:
            address = ban.address if ban.address and not is_this_machine(ban.address) else None
            self._bans.add(key=ban.key, address=address, reason=ban.reason, seconds=ban.seconds)
        self._bans.seated = {each.key for each in world.players if each.id in metadata.followers}
        store.settle()
        next_id = world.next_id + _SPARE_IDS
        restore_world(store, self._frames, world._replace(next_id=next_id, extra=None))
        # The journals come after `__post_init__`, whose calls the guests have had from the last
        # host, and before `on_restore`, whose calls are new.
        self._journals.restore(snapshot.journals, world.tick)
        store.role.guard.run(restore_extra, store, snapshot.frame.extra)
        store.spawned, store.despawned = [store.game, *store.entities.values()], []
