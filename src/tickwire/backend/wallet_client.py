"""The part of a player's client that reads their wallet."""

from tickwire.backend.common_calls import CommonCalls
from tickwire.backend.request_thread import Call
from tickwire.backend.wallet_models import Balances, LedgerEntry


class WalletCalls(CommonCalls):
    """The calls of `Backend` that read a wallet. Only a game server can change one."""

    def wallet(self) -> Call[Balances]:
        """Your balances, by currency. One that you have never had is left out."""
        return self._ask(Balances, "GET /wallet")

    def ledger(
        self, count: int = 50, *, before: LedgerEntry | int | None = None
    ) -> Call[list[LedgerEntry]]:
        """The changes to your wallet, the newest first. `before` is the last entry of a page."""
        return self._ledger("", count, before)
