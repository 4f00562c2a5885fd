"""Replay files on disk: `tw.Replay`, and new ones."""

import contextlib
import io
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from tickwire.game.closeable import Closeable
from tickwire.game.game import Game, schema_of
from tickwire.game.schema.inputs import Input
from tickwire.net import clock
from tickwire.net.game_lock import game_lock
from tickwire.p2p.playback import Playback
from tickwire.replication.replay_file import ReplayFile

G = TypeVar("G", bound=Game)

_LONGEST_FRAME = 0.25


class _NewFile(io.FileIO):
    """A new file that is removed if it is closed empty, so that it cannot block the next start."""

    def close(self) -> None:
        status = None if self.closed else os.fstat(self.fileno())
        super().close()
        if status and status.st_nlink and not status.st_size:
            Path(str(self.name)).unlink(missing_ok=True)


@contextlib.contextmanager
def new_replay_file(path: str | os.PathLike[str] | None) -> Iterator[BinaryIO | None]:
    """Create a file, never over another. It stays open, or if the block fails it is removed."""
    if path is None:
        yield None
        return
    path = Path(path).expanduser().absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    file = io.BufferedWriter(_NewFile(str(path), "xb"))
    try:
        yield file
    except BaseException:
        file.close()
        path.unlink(missing_ok=True)
        raise


def scratch_file() -> Any:
    return tempfile.NamedTemporaryFile(prefix="tickwire-desync-", suffix=".twr", delete=False)


class Replay(Playback[G], Closeable):
    """Plays a replay file, with a client's `update`, `view`, `game` and `events`."""

    @game_lock
    def __init__(self, game: type[G], path: str | os.PathLike[str]) -> None:
        schema_of(game)
        self.speed = 1.0
        """How fast `update` plays, as a multiple of real time. 0 pauses it."""
        self._updated_at: float | None = None
        self._file = Path(path).expanduser().open("rb")
        try:
            super().__init__(game, ReplayFile(self._file, str(path)), game_lock)
        except BaseException:
            self._file.close()
            raise

    def update(self, controls: Input | None = None) -> None:
        """Play on by the time since the last call."""
        if not self.speed >= 0:
            raise ValueError(f"speed cannot be {self.speed}; seek to go back")
        now = clock.now()
        elapsed, self._updated_at = now - (self._updated_at or now), now
        self.advance(min(elapsed, _LONGEST_FRAME) * self.speed)

    def close(self) -> None:
        self._file.close()
