"""The calls that players and game servers both have."""

import json
from typing import Any
from urllib.parse import quote

from tickwire.backend.models import Person, Record, RecordInfo, Score, Standings
from tickwire.backend.request_thread import BackendError, Call, RequestThread
from tickwire.backend.wallet_models import LedgerEntry
from tickwire.game.closeable import Closeable


def segment(text: str) -> str:
    """Quote text as one segment of a URL's path, whatever is in it."""
    if not isinstance(text, str):
        raise TypeError(f"a key, a name or an id is a str, not {text!r}")
    return quote(text, safe="").replace(".", "%2E")


class CommonCalls(Closeable):
    """The base of `Backend` and `ServerBackend`, with the calls that both may make."""

    def __init__(self, request_thread: RequestThread) -> None:
        self._requests = request_thread
        self._ask, self._submit = request_thread.ask, request_thread.submit
        self._fetch = request_thread.fetch
        request_thread.retire_with(self)

    @property
    def token(self) -> str:
        return self._requests.token

    def find_account(self, name: str) -> Call[Person]:
        return self._ask(Person, "GET /accounts", name=name)

    def top(
        self,
        board: str,
        count: int = 10,
        *,
        season: int | None = None,
        after: Score | str | None = None,
        before: Score | str | None = None,
    ) -> Call[Standings]:
        """`after` is the last score of the page before, and `before` the first of the page after.

        Either can also be a score's `cursor`, or an account's id for wherever that account is now.
        """
        line, after, before = f"GET /boards/{segment(board)}/top", _cursor(after), _cursor(before)
        return self._ask(Standings, line, count=count, season=season, after=after, before=before)

    def around(
        self, board: str, account: str, radius: int = 5, *, season: int | None = None
    ) -> Call[Standings]:
        line = f"GET /boards/{segment(board)}/around/{segment(account)}"
        return self._ask(Standings, line, radius=radius, season=season)

    def load_for(self, account: str, key: str) -> Call[Record | None]:
        """None if there is no such record, or it is not yours to read."""
        return self._submit(lambda: self._load(f"/accounts/{segment(account)}", key))

    async def _load(self, whose: str, key: str) -> Record | None:
        try:
            response = await self._requests.send(f"GET {whose}/storage/{segment(key)}")
        except BackendError as error:
            if error.error == "not_found":
                return None
            raise
        return Record(value=response.json(), etag=response.headers["ETag"])

    async def _save(
        self, whose: str, key: str, text: str, public: bool | None, etag: str | None
    ) -> RecordInfo:
        line = f"PUT {whose}/storage/{segment(key)}"
        response = await self._requests.send(line, text, {"public": public}, _if_match(etag))
        return RecordInfo.model_validate_json(response.content)

    async def _delete(self, whose: str, key: str, etag: str | None) -> None:
        line = f"DELETE {whose}/storage/{segment(key)}"
        await self._requests.send(line, headers=_if_match(etag))

    def _ledger(
        self, whose: str, count: int, before: LedgerEntry | int | None
    ) -> Call[list[LedgerEntry]]:
        if not isinstance(before, LedgerEntry | int | None):
            raise TypeError(f"a page begins at one of the entries of another, not at {before!r}")
        number = before.number if isinstance(before, LedgerEntry) else before
        return self._ask(list[LedgerEntry], f"GET {whose}/ledger", count=count, before=number)

    def close(self) -> None:
        """Waits up to ten seconds for the calls that have been made. Also run at exit."""
        self._requests.close()


def as_json(value: Any) -> str:
    """Encode a value now, so that a mistake is raised at the call and no later change is sent."""
    return json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))


def _cursor(edge: Score | str | None) -> str | None:
    if not isinstance(edge, Score | str | None):
        raise TypeError(f"a page begins at one of the scores of another, not at {edge!r}")
    return edge.cursor if isinstance(edge, Score) else edge


def _if_match(etag: str | None) -> dict[str, str]:
    return {"If-Match": etag} if etag else {}
