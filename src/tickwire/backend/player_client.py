"""`Backend`: a player's client. No method blocks; each returns a `Call`."""

import contextlib
import json
import os
import ssl
from collections.abc import Sequence
from functools import partial
from typing import Any

from tickwire.backend import models
from tickwire.backend.common_calls import as_json, segment
from tickwire.backend.friend_client import FriendCalls
from tickwire.backend.keyring import Keyring
from tickwire.backend.match_models import Move, NewTurnMatch, TurnMatch
from tickwire.backend.request_thread import (
    BackendError,
    BackendRoute,
    Call,
    RequestThread,
    parse_url,
)
from tickwire.backend.wallet_client import WalletCalls
from tickwire.game.game import Game

_Etags = dict[str, str | None]
"""The ETag of one key, by account. A save uses the dict that was current when it was called, and
stores its new ETag there for the next. A load replaces the dict once the game has its result."""


class Backend(FriendCalls, WalletCalls):
    """A player's client of a backend: accounts, saves, boards, friends and finding matches."""

    def __init__(
        self,
        url: str | BackendRoute,
        session: str | os.PathLike[str] | None = None,
        *,
        game: type[Game] | None = None,
        formerly: Sequence[str] = (),
        insecure: bool = False,
        tls: ssl.SSLContext | None = None,
        patience: float = 10,
    ) -> None:
        """`session` is a file that keeps you signed in. `patience` is for retries, in seconds.

        `formerly` are URLs that this backend has moved from, whose sessions still hold. With a
        `game`, the client is offered only the servers, rooms and lobbies that its version can join.
        """
        name = str(parse_url(url)) if not isinstance(url, BackendRoute) else url.name
        self._keyring = Keyring(session, [name, *(str(parse_url(each)) for each in formerly)])
        super().__init__(RequestThread(url, insecure, tls, patience), game)
        self.account: models.Person | None = None
        self._etags: dict[str, _Etags] = {}
        self._last_notices: dict[str, int] = {}

    # Accounts

    def sign_in(self) -> Call[models.Person]:
        """Sign in as the account that the session file has, or else as a new guest."""
        return self._submit(self._sign_in)

    async def _sign_in(self) -> models.Person:
        if token := self._keyring.named:
            if account := await self._resume(token):
                return account
            self._keyring.forget(token)
            raise BackendError(401, "unauthorized", "the session has ended; log in again")
        return await self._resume_guest() or await self._open("POST /accounts/guest")

    async def _resume_guest(self) -> models.Person | None:
        for token in self._keyring.guests:
            if account := await self._resume(token):
                return account
        return None

    async def _resume(self, token: str) -> models.Person | None:
        before, self._requests.token = self.token, token
        try:
            return await self._open("POST /sessions/current/renew")
        except BackendError as error:
            self._requests.token = before
            if error.error != "unauthorized":
                raise
            return None

    def register(self, name: str, password: str) -> Call[models.Person]:
        """Make a named account. The guest, if there is one, gets the name and keeps all it has."""

        async def work() -> models.Person:
            account = self.account or await self._resume_guest()
            is_guest = account is not None and account.name is None
            line = "POST /account/upgrade" if is_guest else "POST /accounts"
            return await self._open(line, {"name": name, "password": password})

        return self._submit(work)

    def log_in(self, name: str, password: str) -> Call[models.Person]:
        login = {"name": name, "password": password}
        return self._submit(lambda: self._open("POST /sessions", login))

    async def _open(self, line: str, body: dict[str, str] | None = None) -> models.Person:
        session = await self._fetch(models.LoginSession, line, body)
        self._keyring.keep(session.token, is_guest=session.account.name is None)
        self._requests.token, self.account = session.token, session.account
        await self._presence.start()
        return session.account

    def log_out(self) -> Call[None]:
        """Revokes the token. A guest's is kept, since that would lose the account."""

        async def work() -> None:
            await self._presence.stop()
            if self.account and self.account.name:
                self._keyring.forget(self.token)
                with contextlib.suppress(BackendError):  # it is forgotten here, whatever happens
                    await self._fetch(None, "DELETE /sessions/current")
            self._requests.token, self.account = "", None

        return self._submit(work)

    def log_out_elsewhere(self) -> Call[None]:
        return self._ask(None, "DELETE /sessions/others")

    def change_password(self, password: str, new_password: str) -> Call[None]:
        change = {"password": password, "new_password": new_password}
        return self._ask(None, "PUT /account/password", change)

    def set_display_name(self, display_name: str | None) -> Call[models.Person]:
        """Choose what others see you called, or with None go back to your login name."""
        if not isinstance(display_name, str | None):
            raise TypeError(f"a display name is a str or None, not {display_name!r}")
        wanted = {"display_name": display_name or ""}

        async def work() -> models.Person:
            self.account = await self._fetch(models.Person, "PUT /account/display-name", wanted)
            return self.account

        return self._submit(work)

    def export(self) -> Call[dict[str, Any]]:
        return self._ask(dict[str, Any], "GET /account/export")

    def delete_account(self, password: str = "") -> Call[None]:
        async def work() -> None:
            await self._fetch(None, "POST /account/delete", {"password": password})
            await self._presence.stop()
            self._keyring.forget(self.token)
            self._requests.token, self.account = "", None

        return self._submit(work)

    # Saved state

    def load(self, key: str) -> Call[models.Record | None]:
        loaded: _Etags = {}

        async def work() -> models.Record | None:
            record = await self._load("", key)
            loaded[self._me()] = record.etag if record else None
            return record

        return self._submit(work).when_taken(lambda _: self._etags.update({key: loaded}))

    def save(
        self, key: str, value: Any, *, public: bool | None = None, etag: str | None = None
    ) -> Call[models.RecordInfo]:
        """Fails with "conflict" unless the record is as this client last loaded or saved it."""
        text, known = as_json(value), self._etags.setdefault(key, {})

        async def work() -> models.RecordInfo:
            record = await self._save("", key, text, public, etag or known.get(self._me()))
            known[self._me()] = record.etag
            return record

        return self._submit(work)

    def delete(self, key: str, *, etag: str | None = None) -> Call[None]:
        known = self._etags.setdefault(key, {})

        async def work() -> None:
            await self._delete("", key, etag or known.get(self._me()))
            known[self._me()] = None

        return self._submit(work)

    def records(self) -> Call[list[models.RecordInfo]]:
        return self._ask(list[models.RecordInfo], "GET /storage")

    # Leaderboards

    def around_me(
        self, board: str, radius: int = 5, *, season: int | None = None
    ) -> Call[models.Standings]:
        path = f"GET /boards/{segment(board)}/around"
        fetch = partial(self._fetch, models.Standings, radius=radius, season=season)
        return self._submit(lambda: fetch(f"{path}/{self._me()}"))

    def statistics(self, account: str | None = None) -> Call[models.Statistics]:
        async def work() -> models.Statistics:
            whose = segment(account or self._me())
            return await self._fetch(models.Statistics, f"GET /accounts/{whose}/statistics")

        return self._submit(work)

    def submit(self, board: str, value: int) -> Call[models.Score]:
        """Submit a score, to a board that players may write."""
        score = models.Submission(value=value)
        return self._ask(models.Score, f"POST /boards/{segment(board)}/scores", score)

    def _me(self) -> str:
        if self.account is None:
            raise BackendError(401, "unauthorized", "sign in first")
        return self.account.id

    # Turn-based matches

    def new_turn_match(
        self, game: str, invited: Sequence[str] = (), *, players: int | None = None
    ) -> Call[TurnMatch]:
        if isinstance(invited, str):
            raise TypeError("invited is a list of the ids of accounts")
        wanted = NewTurnMatch(game=game, invited=list(invited), players=players)
        return self._ask(TurnMatch, "POST /turn-matches", wanted)

    def turn_matches(self) -> Call[list[TurnMatch]]:
        return self._ask(list[TurnMatch], "GET /turn-matches")

    def turn_match(self, id: str) -> Call[TurnMatch]:
        return self._ask(TurnMatch, f"GET /turn-matches/{segment(id)}")

    def accept(self, id: str) -> Call[TurnMatch]:
        return self._ask(TurnMatch, f"POST /turn-matches/{segment(id)}/join")

    def move(self, match: TurnMatch, move: Any) -> Call[TurnMatch]:
        made = Move(turn=match.turn, move=json.loads(as_json(move)))
        return self._ask(TurnMatch, f"POST /turn-matches/{match.id}/moves", made)

    def resign(self, id: str) -> Call[None]:
        return self._ask(None, f"POST /turn-matches/{segment(id)}/resign")

    def notices(self, wait: float = 30) -> Call[list[models.Notice]]:
        """The new notices. With none, it waits up to `wait` seconds, and delays no other call."""
        last: dict[str, int] = {}

        async def work() -> list[models.Notice]:
            found = await self._notices(self._last_notices.get(me := self._me(), 0), wait)
            last.update({me: found[-1].number} if found else {})
            return found

        call = self._submit(work, holds_up=False)
        return call.when_taken(lambda _: self._last_notices.update(last))
