"""The routes of economy with a body for each, by who may call them, for `test_access.py`."""

ANYONE = {}
PLAYERS = {"GET /wallet": None, "GET /ledger": None}
SERVERS = {
    "GET /accounts/{account}/wallet": None,
    "GET /accounts/{account}/ledger": None,
    "POST /writes": {"id": "theft"},
}


def furnish(site, victim, friend):
    """Give the victim one of everything. Returns path parameters, and what others must not see."""
    wallets = {victim.id: {"doubloons": 424242421}}
    site.server("POST /writes", {"id": "a-private-id", "wallets": wallets, "reason": "a bribe"})
    return {}, ["doubloons", "424242421", "a-private-id", "a bribe"]
