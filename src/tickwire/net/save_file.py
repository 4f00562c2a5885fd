"""The file of a saved game: its lock, and the thread that writes it."""

import errno
import os
import queue
import threading
import time
from collections.abc import Callable
from pathlib import Path

from tickwire.game.logs import LogThrottle, log
from tickwire.net import clock
from tickwire.net.atomic import Draft
from tickwire.net.game_lock import game_lock
from tickwire.server.saving.autosave import SaveJob
from tickwire.server.saving.blob_text import Pause
from tickwire.server.saving.save_format import SaveError

_SLICE_SECONDS = 0.001
"""The writing thread works for this long at a time, and then rests for as long."""
_LONGEST_WAIT = 0.05


class SaveFile:
    """A `SaveStorage` that writes at once. It is locked until `close`, or the end of the process.

    Each save replaces the file atomically. One that fails is logged, and leaves the one before.
    """

    def __init__(self, path: str | os.PathLike[str], patience: float = 0) -> None:
        """Raises `SaveError` if the file could not be written, or if another server still has it
        after `patience` seconds.
        """
        from filelock import FileLock, Timeout  # slow to import, and seldom needed

        self.name, self.path = str(path), real_path(path)
        self.error: Exception | None = None
        """Why the latest save failed, if it did."""
        self._log_throttle = LogThrottle()
        if self.path.exists() and not self.path.is_file():
            raise SaveError(f"a game is saved in a file, which {self.name} is not")
        self._lock = FileLock(self._beside("lock"), thread_local=False)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(patience, poll_interval=0.002)
            with self._draft():
                pass
        except Timeout:
            raise SaveError(f"another server is using {self.name}") from None
        except OSError as error:
            self._lock.release()
            raise SaveError(f"cannot save to {self.name}: {error.strerror}") from None

    def _beside(self, ending: str) -> Path:
        return self.path.with_name(f".{self.path.name}.{ending}")

    def _draft(self) -> Draft:
        """It always has one name, so a server that is killed again and again leaves one behind."""
        (temporary := self._beside("tmp")).unlink(missing_ok=True)
        return Draft(self.path, name=temporary.name)

    @property
    def is_busy(self) -> bool:
        return False

    def read(self) -> bytes:
        try:
            data = self.path.read_bytes()
        except OSError as error:
            if error.errno == errno.ENOENT:
                return b""
            raise SaveError(f"cannot read {self.name}: {error.strerror}") from None
        if not data:
            log.warning("%s is empty, so this is a new game", self.name)
        return data

    def write(self, job: SaveJob, pause: Pause = lambda: None) -> None:
        if not self._lock.is_locked:
            return
        try:
            if (pieces := job(pause, self.error is not None)) is None:
                return
            with self._draft() as draft:
                with draft.path.open("wb") as file:
                    for piece in pieces:
                        file.write(piece)
                        pause()
                draft.commit()
        except Exception as error:
            self.error, again = error, self._log_throttle.suffix(type(error).__name__, clock.now())
            if again is not None:
                words = "the game could not be saved, so %s stays as it was: %s%s"
                log.error(words, self.name, error, again, exc_info=not isinstance(error, OSError))
        else:
            if self.error:
                log.warning("the game has been saved to %s again", self.name)
            self.error = None

    def close(self) -> None:
        self._lock.release()


class SaveThread:
    """Encodes and writes the saves of one server's games, in the gaps between their ticks."""

    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._is_awaited, self._rest_at = False, 0.0
        self._thread = threading.Thread(target=self._run, name="tickwire save", daemon=True)
        self._thread.start()
        clock.share_the_interpreter()

    def open(self, path: str | os.PathLike[str], patience: float = 0) -> "BackgroundSave":
        """With `patience` it waits for a room that has just closed to finish its last save."""
        self._is_awaited = True
        try:
            return BackgroundSave(SaveFile(path, patience), self)
        finally:
            self._is_awaited = False

    def submit(self, task: Callable[[], None]) -> None:
        self._tasks.put(task)

    def _run(self) -> None:
        while task := self._tasks.get():
            self._rest_at = 0.0  # The tick that took the snapshot has yet to send its datagrams.
            task()
            del task  # It holds a snapshot of the whole world.

    def pause(self) -> None:
        """Only one thread runs Python at a time, so leave the interpreter to ticks and frames."""
        if self._is_awaited or clock.now() < self._rest_at:
            return
        time.sleep(_SLICE_SECONDS)
        if game_lock.acquire(_LONGEST_WAIT):
            game_lock.release()
        self._rest_at = clock.now() + _SLICE_SECONDS

    def close(self) -> None:
        """Wait for the last saves."""
        self._is_awaited = True
        self._tasks.put(None)
        self._thread.join()


class BackgroundSave:
    """A `SaveStorage` whose file is written by a `SaveThread`."""

    def __init__(self, file: SaveFile, thread: SaveThread) -> None:
        self.file, self.name, self._thread = file, file.name, thread
        self.is_busy = False

    def read(self) -> bytes:
        return self.file.read()

    def write(self, job: SaveJob) -> None:
        def task() -> None:
            self.file.write(job, self._thread.pause)
            self.is_busy = False

        self.is_busy = True
        self._thread.submit(task)

    def close(self) -> None:
        self._thread.submit(self.file.close)


def real_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))
