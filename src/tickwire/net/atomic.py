"""Writes files atomically: after a crash or a full disk, each is either as it was or whole.

The data goes to a temporary file in the same folder, which is synced and then renamed.
"""

import contextlib
import errno
import os
import secrets
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

PRIVATE = 0o600
"""The mode of a file that only its owner may read."""
_WINDOWS_PAUSES = (0.01, 0.05, 0.2, 0.5) if os.name == "nt" else ()


def is_vacant(path: Path) -> bool:
    """Whether writing there would lose nothing, because there is no file or only an empty one."""
    return not path.exists() or (path.is_file() and not path.stat().st_size)


class Draft:
    """A temporary file, at `path`, that is removed after the `with` block unless it is committed.

    With no `mode`, it takes that of the file which it replaces. A symbolic link is followed.
    """

    def __init__(self, target: Path, mode: int | None = None, *, name: str = "") -> None:
        self._target, self._mode = Path(os.path.realpath(target)), mode
        self.path = self._target.with_name(name or f".tickwire-{secrets.token_hex(8)}.tmp")

    def __enter__(self) -> Self:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self.path.touch(self._mode or 0o666, exist_ok=False)
        except OSError as error:
            self._name_target_in(error)
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.path.unlink(missing_ok=True)
        if isinstance(error, OSError):
            self._name_target_in(error)

    def _name_target_in(self, error: OSError) -> None:
        """Name the target, since the temporary file would mean nothing to the error's reader."""
        if error.errno and error.filename in (None, str(self.path)):
            error.filename = str(self._target)

    def write(self, data: bytes) -> None:
        """Write and sync, since some file systems report a full disk only at the sync."""
        self.path.write_bytes(data)
        self._sync()

    def _sync(self) -> None:
        with self.path.open("r+b") as file:
            os.fsync(file.fileno())

    def commit(self, name: str | None = None) -> None:
        """Replace the target, or else the file of this name in the target's folder."""
        target = self._target.with_name(name) if name else self._target
        self._sync()
        if self._mode is None:
            with contextlib.suppress(OSError):  # it is new, or the file system has no modes
                shutil.copymode(target, self.path)
        _rename(self.path, target)
        with contextlib.suppress(OSError):  # Windows and some file systems cannot sync a folder
            folder = os.open(target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def commit_if_vacant(self) -> bool:
        """Commit unless the target has contents, and return whether it did.

        Of several processes that try at once, exactly one does. This takes a lock, since a hard
        link could not replace an empty file, and FAT has none.
        """
        from filelock import FileLock  # slow to import, and seldom needed

        self._sync()
        lock = self._target.with_name(f".{self._target.name}.lock")
        with FileLock(lock):
            if is_ours := is_vacant(self._target):
                self.commit()
        # The target is there now, so it no longer matters if two processes lock different files.
        with contextlib.suppress(OSError):
            lock.unlink()
        return is_ours


def _rename(source: Path, target: Path) -> None:
    """Retries, since Windows refuses while a program such as a virus scanner has either open."""
    for pause in _WINDOWS_PAUSES:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
    source.replace(target)


def write_file(path: Path, data: bytes, mode: int | None = None) -> None:
    """Create or replace a file. A device or a pipe, such as /dev/null, is only written to."""
    if path.exists() and not path.is_file():
        path.write_bytes(data)
        return
    with Draft(path, mode) as draft:
        draft.write(data)
        draft.commit()


def create_file(path: Path, data: bytes, mode: int | None = None) -> None:
    """Write a file, unless one is there that is not empty."""
    if is_vacant(path):
        with Draft(path, mode) as draft:
            draft.write(data)
            draft.commit_if_vacant()


def write_files(files: Mapping[Path, bytes]) -> None:
    """Write several files, replacing none until all are written, so a full disk changes none."""
    with contextlib.ExitStack() as stack:
        drafts = []
        for path, data in files.items():
            if path.is_dir():
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
            drafts.append(stack.enter_context(Draft(path)))
            drafts[-1].write(data)
        for draft in drafts:
            draft.commit()
