"""Makes the game of each new room or zone, and the files in which it is recorded and saved."""

import contextlib
import hashlib
import io
import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from tickwire.game.game import Game
from tickwire.game.logs import log
from tickwire.game.room_listing import RoomListing
from tickwire.net.save_file import BackgroundSave, SaveThread
from tickwire.replication.replay_file import ReplayError, ReplayFile
from tickwire.server.room import Room, open_room
from tickwire.server.room_context import RoomContext
from tickwire.server.room_host import RoomId, RoomSpec

_LONGEST_NAME = 48
_LAST_SAVE_SECONDS = 2.0
"""How long a room that is opened again waits for the save that was begun when it closed."""
_SURELY_PLAYABLE_BYTES = 1 << 16
LEAST_FREE_BYTES = 256 << 20
"""No recording is begun on a disk with less, since bans and saved worlds may need the rest."""


class _RoomReplayFile(io.BufferedWriter):
    """A replay that is removed if its room closes before the first snapshot, with nothing in it."""

    def close(self) -> None:
        was_open, path = not self.closed, Path(self.name)
        super().close()
        try:
            if was_open and path.stat().st_size < _SURELY_PLAYABLE_BYTES:
                with path.open("rb") as file:
                    ReplayFile(file, path.name)
        except (ReplayError, FileNotFoundError):
            path.unlink(missing_ok=True)


class RoomOpener:
    """Opens rooms for a `RoomSet`. A worker process is given a copy."""

    def __init__(
        self,
        game: type[Game],
        record: str | os.PathLike[str] | None = None,
        save: str | os.PathLike[str] | None = None,
    ) -> None:
        """Raises `OSError` or `ValueError` if either folder cannot be written in."""
        self.prepare: Callable[[Any], None] | None = None
        """Is given each new game before its `on_start` runs."""
        self.game = game
        self.folder = None if record is None else _writable_folder(Path(record), "recorded")
        self.save_folder = None if save is None else _writable_folder(Path(save), "saved")
        self._save_thread: SaveThread | None = None

    def open_game(self, id: RoomId) -> tuple[Game, BinaryIO | None]:
        game = self.game()
        if id.kind != "zone":
            game.room_name = id.name
        if self.prepare:
            self.prepare(game)
        return game, self._new_replay(id)

    def open_room(self, context: RoomContext, id: RoomId, spec: RoomSpec) -> Room:
        with contextlib.ExitStack() as on_error:
            if save := self._open_save(id, spec.password):
                on_error.callback(save.close)
            game, file = self.open_game(id)
            if file:
                on_error.callback(file.close)
            details = spec.options if id.kind == "room" else {}
            listing = RoomListing(id.name, spec.options, details, hidden=spec.hidden)
            room = open_room(context, game, file, save, listing)
            on_error.pop_all()
        return room

    def _open_save(self, id: RoomId, password: bytes) -> BackgroundSave | None:
        """A backend's match is played once, so it is not saved. A room's password is a part of its
        file's name, so that a stranger who opens the room next does not get its world.
        """
        if self.save_folder is None or id.kind != "room":
            return None
        digest = hashlib.sha256(id.name.encode() + (password and b"\0" + password)).hexdigest()[:16]
        path = self.save_folder / f"{_plain_name(id)}-{digest}.save"
        if not path.exists() and shutil.disk_usage(self.save_folder).free < LEAST_FREE_BYTES:
            raise OSError("the disk is nearly full, and the rooms that are saved need the rest")
        self._save_thread = self._save_thread or SaveThread()
        return self._save_thread.open(path, _LAST_SAVE_SECONDS)

    def close(self) -> None:
        """Wait for the rooms' last saves."""
        if self._save_thread:
            self._save_thread.close()

    def _new_replay(self, id: RoomId) -> BinaryIO | None:
        if self.folder is None:
            return None
        began = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
        path = self.folder / f"{began}-{_plain_name(id)}-{secrets.token_hex(3)}.twr"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(self.folder).free < LEAST_FREE_BYTES:
                raise OSError("the disk is nearly full")
            return _RoomReplayFile(io.FileIO(path, "xb"))
        except OSError as error:
            log.error("%s '%s' is played without a replay: %s", *id, error)
            return None


def _plain_name(id: RoomId) -> str:
    """Players choose a room's name, so only its letters and digits go into that of a file."""
    return "-".join(re.findall(r"\w+", id.key))[:_LONGEST_NAME]


def _writable_folder(path: Path, verb: str) -> Path:
    folder = path.expanduser().absolute()
    if folder.is_file() or folder.suffix.lower() in (".twr", ".save"):
        raise ValueError(
            f"each room or zone is {verb} in a file of its own, so give a folder, and not {path}"
        )
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder
