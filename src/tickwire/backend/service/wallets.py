"""Wallets and their ledger."""

from typing import Any

from tickwire.backend.service.calls import Routes
from tickwire.backend.service.database import Transaction

route = Routes("wallets")


def exported(db: Transaction, account: str) -> dict[str, Any]:
    """An account's part of the economy, by the keys that it has in an export."""
    return {}
