"""Makes the game of each new room or zone, and the file in which it is recorded."""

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
from tickwire.replication.replay_file import ReplayError, ReplayFile
from tickwire.server.room import Room, RoomContext
from tickwire.server.room_host import RoomId

_LONGEST_NAME = 48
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

    def __init__(self, game: type[Game], record: str | os.PathLike[str] | None = None) -> None:
        """Raises `OSError` or `ValueError` if replays cannot be written in the folder `record`."""
        self.prepare: Callable[[Any], None] | None = None
        """Is given each new game before its `on_start` runs."""
        self._game = game
        self.folder = None if record is None else _writable_folder(Path(record))

    def open_game(self, id: RoomId) -> tuple[Game, BinaryIO | None]:
        game = self._game()
        if id.kind != "zone":
            game.room_name = id.name
        if self.prepare:
            self.prepare(game)
        return game, self._new_replay(id)

    def open_room(self, context: RoomContext, id: RoomId) -> Room:
        game, file = self.open_game(id)
        try:
            return context.open_room(game, file)
        except BaseException:
            if file:
                file.close()
            raise

    def _new_replay(self, id: RoomId) -> BinaryIO | None:
        """Players choose a room's name, so only its letters and digits go into that of a file."""
        if self.folder is None:
            return None
        began = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
        name = "-".join(re.findall(r"\w+", id.key))[:_LONGEST_NAME]
        path = self.folder / f"{began}-{name}-{secrets.token_hex(3)}.twr"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(self.folder).free < LEAST_FREE_BYTES:
                raise OSError("the disk is nearly full")
            return _RoomReplayFile(io.FileIO(path, "xb"))
        except OSError as error:
            log.error("%s '%s' is played without a replay: %s", *id, error)
            return None


def _writable_folder(path: Path) -> Path:
    folder = path.expanduser().absolute()
    if folder.is_file() or folder.suffix.lower() == ".twr":
        raise ValueError(
            f"each room or zone is recorded in a file of its own, so give a folder, and not {path}"
        )
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder
