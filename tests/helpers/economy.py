"""Checks that the tests of wallets and results share."""

from tickwire.backend.service import database
from tickwire.backend.service.schema import metadata


def whole_ledger(server, account):
    """Gives its entries, the oldest first, and their sum, which each entry is checked against."""
    entries = page = server.ledger(account, 200).result()
    while page := page and server.ledger(account, 200, before=page[-1]).result():
        entries = entries + page
    entries, total = entries[::-1], {}
    for number, entry in enumerate(entries, 1):
        total |= {name: total.get(name, 0) + amount for name, amount in entry.changes.items()}
        assert (entry.number, entry.balances) == (number, {n: total[n] for n in entry.changes})
    return entries, total


def stored_text(site):
    return repr(site.database.read(lambda db: [db.find(t) for t in metadata.sorted_tables]))


def without_retries(monkeypatch):
    """Make a deadlock fail its call. The backend would otherwise hide it, by trying again."""
    monkeypatch.setattr(database, "_TRIES", 1)
