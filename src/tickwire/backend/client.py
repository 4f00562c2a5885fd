"""`Backend`: a player's client. No method blocks; each returns a `Call`."""

import json
import os
import ssl
from collections.abc import Sequence
from typing import Any

from tickwire.backend.courier import BackendError, Call, Courier, parse_url
from tickwire.backend.keyring import KINDS, Keyring, Kind
from tickwire.backend.match_client import Matchmaking
from tickwire.backend.models.accounts import (
    Confirmation,
    Login,
    PasswordChange,
    Record,
    RecordInfo,
    Registration,
    Session,
)
from tickwire.backend.models.boards import Score, Standings, Statistics, Submission
from tickwire.backend.models.common import Notice, Person
from tickwire.backend.models.turns import Move, NewTurnMatch, TurnMatch
from tickwire.backend.reader import as_json, segment


class Backend(Matchmaking):
    def __init__(
        self,
        url: str,
        session: str | os.PathLike[str] | None = None,
        *,
        insecure: bool = False,
        tls: ssl.SSLContext | None = None,
        patience: float = 10,
    ) -> None:
        """`session` is a file that keeps you signed in. `patience` is for retries, in seconds."""
        self._keyring = Keyring(session, str(parse_url(url)))
        super().__init__(Courier(url, insecure, tls, patience))
        self.account: Person | None = None
        self._etags: dict[str, str | None] = {}
        self._last_notice = 0

    # Accounts

    def sign_in(self) -> Call[Person]:
        """As the account that the session file has, or else as a new guest."""
        return self._courier.submit(self._sign_in)

    async def _sign_in(self) -> Person:
        for kind in KINDS:
            if token := self._keyring.get(kind):
                self._courier.token = token
                try:
                    return await self._open("POST /sessions/current/renew")
                except BackendError as error:
                    if error.error != "unauthorized":
                        raise
                    self._forget(kind)
                    if kind == "named":
                        raise BackendError(
                            401, "unauthorized", "the session has ended; log in again"
                        ) from None
        return await self._open("POST /accounts/guest")

    def register(self, name: str, password: str) -> Call[Person]:
        """A guest who is signed in is given the name, and keeps all that it has."""

        async def work() -> Person:
            is_guest = self.account is not None and self.account.name is None
            line = "POST /account/upgrade" if is_guest else "POST /accounts"
            return await self._open(
                line, Registration.model_construct(name=name, password=password)
            )

        return self._courier.submit(work)

    def log_in(self, name: str, password: str) -> Call[Person]:
        login = Login.model_construct(name=name, password=password)
        return self._courier.submit(lambda: self._open("POST /sessions", login))

    async def _open(self, line: str, body: Login | Registration | None = None) -> Person:
        session: Session = await self._courier.fetch(Session, line, body)
        if session.account.name is None:
            self._keyring.set(guest=session.token)
        elif session.token == self._keyring.get("guest"):
            self._keyring.set(guest="", named=session.token)
        else:
            self._keyring.set(named=session.token)
        if not (self.account and self.account.id == session.account.id):
            self._etags, self._last_notice = {}, 0
        self._courier.token, self.account = session.token, session.account
        return session.account

    def log_out(self) -> Call[None]:
        """Revokes the token. A guest's is kept, since that would lose the account."""

        async def work() -> None:
            if self.token and self.token == self._keyring.get("named"):
                await self._courier.fetch(None, "DELETE /sessions/current")
                self._forget("named")
            self._courier.token, self.account = "", None

        return self._courier.submit(work)

    def log_out_elsewhere(self) -> Call[None]:
        return self._ask(None, "DELETE /sessions/others")

    def change_password(self, password: str, new_password: str) -> Call[None]:
        change = PasswordChange.model_construct(password=password, new_password=new_password)
        return self._ask(None, "PUT /account/password", change)

    def export(self) -> Call[dict[str, Any]]:
        return self._ask(dict[str, Any], "GET /account/export")

    def delete_account(self, password: str = "") -> Call[None]:
        async def work() -> None:
            confirmation = Confirmation.model_construct(password=password)
            await self._courier.fetch(None, "POST /account/delete", confirmation)
            self._forget("named" if self.token == self._keyring.get("named") else "guest")

        return self._courier.submit(work)

    def _forget(self, kind: Kind) -> None:
        self._keyring.set(**{kind: ""})
        self._courier.token, self.account = "", None

    # Saved state

    def load(self, key: str) -> Call[Record | None]:
        async def work() -> Record | None:
            record = await self._load("", key)
            self._etags[key] = record.etag if record else None
            return record

        return self._courier.submit(work)

    def save(
        self, key: str, value: Any, *, public: bool | None = None, etag: str | None = None
    ) -> Call[RecordInfo]:
        """Fails with "conflict" unless the record is as this client last loaded or saved it."""
        text = as_json(value)

        async def work() -> RecordInfo:
            record = await self._save("", key, text, public, etag or self._etags.get(key))
            self._etags[key] = record.etag
            return record

        return self._courier.submit(work)

    def delete(self, key: str, *, etag: str | None = None) -> Call[None]:
        async def work() -> None:
            await self._delete("", key, etag or self._etags.get(key))
            self._etags[key] = None

        return self._courier.submit(work)

    def records(self) -> Call[list[RecordInfo]]:
        return self._ask(list[RecordInfo], "GET /storage")

    # Leaderboards

    def around_me(
        self, board: str, radius: int = 5, *, season: int | None = None
    ) -> Call[Standings]:
        path, fetch = f"GET /boards/{segment(board)}/around", self._courier.fetch
        return self._courier.submit(
            lambda: fetch(Standings, f"{path}/{self._me()}", radius=radius, season=season)
        )

    def statistics(self, account: str | None = None) -> Call[Statistics]:
        fetch = self._courier.fetch
        return self._courier.submit(
            lambda: fetch(Statistics, f"GET /accounts/{segment(account or self._me())}/statistics")
        )

    def submit(self, board: str, value: int) -> Call[Score]:
        """Only on a board that players may write."""
        return self._ask(Score, f"POST /boards/{segment(board)}/scores", Submission(value=value))

    def _me(self) -> str:
        if self.account is None:
            raise BackendError(401, "unauthorized", "sign in first")
        return self.account.id

    # Turn-based matches

    def new_turn_match(
        self, game: str, invited: Sequence[str] = (), *, players: int | None = None
    ) -> Call[TurnMatch]:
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

    def notices(self, wait: float = 30) -> Call[list[Notice]]:
        """Those that this client has not had. With none, it waits so long, and holds nothing up."""

        async def work() -> list[Notice]:
            found = await self._notices(self._last_notice, wait)
            self._last_notice = max([self._last_notice, *(notice.number for notice in found)])
            return found

        return self._courier.submit(work, holds_up=False)
