"""The identity of a player who gives none.

It is a new one each time, unless the game has persistent entities, by which a server must know the
player again. Then it is a key file in the user's settings folder. Two windows on one machine must
be two players, so the files are numbered, and a client locks the first that no other client of
that game is using.
"""

import contextlib
import itertools
import threading
import weakref
from collections.abc import Iterator
from typing import Any

from tickwire.game.game import Game, schema_of
from tickwire.game.logs import log
from tickwire.net.identity import Identity
from tickwire.net.settings import settings_file

_users: weakref.WeakKeyDictionary[Any, "PlayerKey"] = weakref.WeakKeyDictionary()
_users_lock = threading.Lock()


class PlayerKey:
    """The identity of one client or peer, which no other gets by default until it is released."""

    def __init__(self, game: type[Game] | Game, given: Identity | None) -> None:
        self._lock: Any = None
        schema = schema_of(game)
        if given is None and schema.has_persistent:
            try:
                given = self._claim(schema.fingerprint.hex())
            except OSError as error:
                log.warning("this player's key cannot be kept, so they will start anew: %s", error)
        self.identity = given or Identity()

    def _claim(self, game: str) -> Identity:
        from filelock import FileLock, Timeout  # slow to import, and seldom needed

        with _users_lock:
            ended = [key for user, key in _users.items() if user.error]
        for key in ended:  # A program may connect again without closing the client that failed.
            key.release()
        folder = settings_file("players")
        (folder / "locks").mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            self._lock = FileLock(folder / "locks" / f"{game}-{number}", thread_local=False)
            with contextlib.suppress(Timeout):
                self._lock.acquire(blocking=False)
                break
        return Identity.load(folder / f"{number}.key")

    def give_to(self, user: Any) -> None:
        """It is in use until `release`, or until that client or peer has an `error` or is freed."""
        if self._lock:
            with _users_lock:
                _users[user] = self

    def release(self) -> None:
        if self._lock:
            self._lock.release()

    @contextlib.contextmanager
    def released_on_error(self) -> Iterator[None]:
        """For the block that makes the client or peer."""
        try:
            yield
        except BaseException:
            self.release()
            raise
