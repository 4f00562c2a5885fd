"""The routes of friends with a body for each, by who may call them, for `test_access.py`."""

ANYONE = {}
PLAYERS = {}
SERVERS = {}


def furnish(site, victim, friend):
    """Give the victim one of everything. Returns path parameters, and what others must not see."""
    return {}, []
