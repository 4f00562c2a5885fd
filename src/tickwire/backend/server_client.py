"""`ServerBackend`: a game server's client. No method blocks; each returns a `Call`."""

import re
import ssl
from collections.abc import Mapping, Sequence
from typing import Any

from tickwire.backend import models
from tickwire.backend.common_calls import as_json, segment
from tickwire.backend.match_details_client import MatchDetailsCalls
from tickwire.backend.match_models import Queue
from tickwire.backend.request_thread import BackendRoute, Call, RequestThread
from tickwire.backend.result_models import MatchResult, Receipt
from tickwire.backend.wallet_models import Balances, LedgerEntry, RecordWrite, Write, WriteReceipt
from tickwire.net.address import WRAPPING

Scores = Mapping[str, Mapping[str, int]]
"""By board, and then by the id of an account."""
Amounts = Mapping[str, Mapping[str, int]]
"""By the id of an account, and then by currency."""


def line_to_declare(what: models.Board | Queue) -> str:
    return "PUT /boards" if isinstance(what, models.Board) else "PUT /queues"


class ServerBackend(MatchDetailsCalls):
    """A game server's client of a backend: results, scores, wallets, players' saves, and bans."""

    def __init__(
        self,
        url: str | BackendRoute,
        token: str,
        *,
        insecure: bool = False,
        tls: ssl.SSLContext | None = None,
        patience: float = 3600,
    ) -> None:
        """A result must outlast a restart of the backend, so the `patience` is long."""
        token = token.strip(WRAPPING)
        if isinstance(url, str) and not re.fullmatch(r"tws_[\w-]+", token, re.ASCII):
            raise ValueError(
                "that is not a game server's token, which is tws_ and 43 more, in UTF-8"
            )
        super().__init__(RequestThread(url, insecure, tls, patience))
        self._requests.token, self._requests.is_for_server = token, True

    def declare(self, what: models.Board | Queue) -> Call[None]:
        return self._ask(None, line_to_declare(what), what)

    def report(
        self,
        match: str | None,
        *,
        ranks: Sequence[int] | None = None,
        scores: Scores | None = None,
        rewards: Amounts | None = None,
    ) -> Call[Receipt]:
        """`match` is that of the players' tickets, or None. `ranks` has each team's place.

        Whatever does not count is logged with the reason, whether or not you look at the receipt.
        """
        given = {"ranks": ranks, "scores": scores or {}, "rewards": rewards or {}}
        result = MatchResult.model_validate(given)
        id = match or self._requests.random.randbytes(16).hex()
        line = f"PUT /results/{segment(id)}"

        async def work() -> Receipt:
            receipt = await self._fetch(Receipt, line, result)
            receipt.log_shortfall(id)
            return receipt

        return self._submit(work).log_failure(f"the result of match {id}")

    def submit(self, board: str, account: str, value: int) -> Call[models.Score]:
        score = models.Submission(account=account, value=value)
        return self._ask(models.Score, f"POST /boards/{segment(board)}/scores", score)

    def start_season(self, board: str) -> Call[None]:
        return self._ask(None, f"POST /boards/{segment(board)}/seasons")

    def statistics(self, account: str) -> Call[models.Statistics]:
        return self._ask(models.Statistics, f"GET /accounts/{segment(account)}/statistics")

    def save_for(
        self,
        account: str,
        key: str,
        value: Any,
        *,
        etag: str | None = None,
        public: bool | None = None,
    ) -> Call[models.RecordInfo]:
        """The key begins with server/. A record that exists needs the `etag` that you loaded."""
        whose, text = f"/accounts/{segment(account)}", as_json(value)
        return self._submit(lambda: self._save(whose, key, text, public, etag))

    def delete_for(self, account: str, key: str, *, etag: str) -> Call[None]:
        return self._submit(lambda: self._delete(f"/accounts/{segment(account)}", key, etag))

    def wallet(self, account: str) -> Call[Balances]:
        """An account's balances, by currency. One that it has never had is left out."""
        return self._ask(Balances, f"GET /accounts/{segment(account)}/wallet")

    def ledger(
        self, account: str, count: int = 50, *, before: LedgerEntry | int | None = None
    ) -> Call[list[LedgerEntry]]:
        """The changes to a wallet, the newest first. `before` is the last entry of a page."""
        return self._ledger(f"/accounts/{segment(account)}", count, before)

    def write(
        self,
        id: str,
        *,
        wallets: Amounts | None = None,
        records: Sequence[RecordWrite] = (),
        reason: str = "",
        floor: int = 0,
    ) -> Call[WriteReceipt]:
        """Add to wallets or take from them, and save or delete records: all of it, or none.

        It takes effect once for each `id`, and a repeat gives the first answer. It fails with
        "insufficient_funds" if it would take a balance below `floor`.
        """
        changes = {"wallets": wallets or {}, "records": records}
        write = Write.model_validate({"id": id, "reason": reason, "floor": floor, **changes})
        subject = f"the write {id!r}" + (f" of {write.wallets}" if write.wallets else "")
        return self._ask(WriteReceipt, "POST /writes", write).log_failure(subject, refusals=False)

    def ban(
        self,
        account: str,
        reason: str = "",
        seconds: float | None = None,
        *,
        erase_scores: bool = False,
    ) -> Call[None]:
        ban = models.BanRequest(reason=reason, seconds=seconds, erase_scores=erase_scores)
        return self._ask(None, f"PUT /accounts/{segment(account)}/ban", ban)

    def unban(self, account: str) -> Call[None]:
        return self._ask(None, f"DELETE /accounts/{segment(account)}/ban")
