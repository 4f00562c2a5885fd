"""When a server saves, and the only part of a save that is done in a tick: the snapshot."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol

from tickwire.game.game import Game
from tickwire.game.saved_state import SavedWorld, run_on_save
from tickwire.game.store import AuthorityStore
from tickwire.game.world_frames import ServerFrameSaver
from tickwire.server.bots import Bot
from tickwire.server.saving.blob_text import Pause
from tickwire.server.saving.save_encoder import SaveEncoder, SaveSnapshot
from tickwire.server.saving.save_format import SavedSeat
from tickwire.server.saving.save_loader import SavedGame, SaveLoader
from tickwire.server.seats import Seats

SAVE_SECONDS = 3.0
_IDLE_SECONDS = 60.0
"""A world in which only the tick changes is written this often."""

SaveJob = Callable[[Pause, bool], Iterable[bytes] | None]
"""Gives the bytes of a save, or None if there is no need for one. It is told whether the last
attempt failed.
"""


class SaveStorage(Protocol):
    """Where one game is saved."""

    name: str

    @property
    def is_busy(self) -> bool:
        """Whether a save has yet to be finished."""

    def read(self) -> bytes:
        """The last save. It is empty if there has been none."""

    def write(self, job: SaveJob) -> None:
        """Run the job, perhaps later and on another thread, and store what it gives."""

    def close(self) -> None:
        """Let others have it, once what has been asked for is written."""


class Autosave:
    """Loads a server's saved game, and saves it every few seconds and at the stop."""

    def __init__(self, store: AuthorityStore, seats: Seats, storage: SaveStorage) -> None:
        """Raises `SaveError` for a file that is not a saved game, before any game code has run."""
        self._store, self._seats, self._storage = store, seats, storage
        data = storage.read()
        self._saved = SavedGame.parse(data, storage.name) if data else None
        self._frames, self._encoder = ServerFrameSaver(store), SaveEncoder(store.schema)
        self._undeclared: list[bytes] = []
        self._extra: bytes | None = None
        self._due = self._written_by = 0

    def start(self) -> None:
        """Call just after `on_start`. Raises `SaveError`."""
        if self._saved:
            loader = SaveLoader(self._store, self._seats, self._saved, self._storage.name)
            loader.load()
            self._undeclared, self._extra, self._saved = loader.undeclared, self._saved.extra, None
        # Each collection is encoded once here, so that a tick has to encode only what has changed.
        self._store.role.guard.run(self._frames.save)
        self._due = self._store.role.tick + self._store.schema.ticks(SAVE_SECONDS)

    def after_tick(self) -> None:
        self._frames.keep_up()
        if self._store.role.tick >= self._due and not self._storage.is_busy:
            self.save(is_last=False)

    def save(self, *, is_last: bool) -> None:
        """Call between two ticks, when the store has been settled."""
        tick, ticks = self._store.role.tick, self._store.schema.ticks
        self._due = tick + ticks(SAVE_SECONDS)
        if is_needed := is_last or tick >= self._written_by:
            self._written_by = tick + ticks(_IDLE_SECONDS)
        self._storage.write(partial(self._encode, self._snapshot(), is_needed))

    def close(self) -> None:
        self._storage.close()

    def _snapshot(self) -> SaveSnapshot:
        store, game = self._store, self._store.game
        # What was saved before is kept if `on_save` fails, or if this release does not have one.
        has_hook = getattr(game.on_save, "__func__", None) is not Game.on_save
        if has_hook and (extra := store.role.guard.run(run_on_save, game)) is not None:
            self._extra = extra
        ids = store.next_id, store.last_player
        return SaveSnapshot(
            SavedWorld(store.role.tick, *ids, self._frames.save(), (), self._extra),
            [self._saved_seat(id).to_json() for id in self._seats.taken],
            dict(store.put_away.by_owner),
            self._undeclared,
            store.leftovers.copy(),
            store.hidden.copy(),
        )

    def _saved_seat(self, id: int) -> SavedSeat:
        seat = self._seats.taken[id]
        saved = self._seats.save_player(seat.player)
        is_unnamed = isinstance(seat, Bot) and seat.play is not None and not saved.brain
        return SavedSeat(saved, seat.player.account, is_unnamed)

    def _encode(
        self, snapshot: SaveSnapshot, is_needed: bool, pause: Pause, has_failed: bool
    ) -> Iterable[bytes] | None:
        """This is the `SaveJob`."""
        has_changed = self._encoder.update(snapshot, pause)
        return self._encoder.pieces(snapshot) if has_changed or is_needed or has_failed else None
