"""The tables of wallets and atomic writes. A change here needs a migration.

A game may put an account's id in the id of a write, and the write must be remembered after that
account has been deleted. So a write is known by a hash of its id, which is called its `write_key`.
"""

from sqlalchemy import JSON, BigInteger, Double, Text

from tickwire.backend.service.schema import account_key, define, indexed, key

wallets = define("wallets", account=account_key(), currency=key(), balance=BigInteger)
ledger = define(
    "ledger",
    account=account_key(),
    number=key(BigInteger),
    write_key=indexed(Text),
    id=Text,
    reason=Text,
    changes=JSON,
    balances=JSON,
    at=Double,
)
ledger_mentions = define("ledger_mentions", account=account_key(), write_key=key())
"""The writes whose id or reason has this account's id in it, in another account's ledger."""
writes = define("writes", write_key=key(), digest=Text, records=JSON, at=Double)
"""Every write that has taken effect. `records` is that of its receipt, without their keys."""
