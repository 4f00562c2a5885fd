"""The routes of matches with a body for each, by who may call them, for `test_access.py`."""

ANYONE = {}
PLAYERS = {
    "PUT /presence/{client}": None,
    "DELETE /presence/{client}": None,
    "PUT /rematch": {},
    "DELETE /rematch": None,
}
SERVERS = {"GET /matches/{match}/details": None}


def furnish(site, victim, friend):
    """Give the victim one of everything. Returns path parameters, and what others must not see."""
    return {"client": "c" * 32}, []
