"""The routes of rooms with a body for each, by who may call them, for `test_access.py`."""

ANYONE = {}
PLAYERS = {
    "GET /rooms?game=Arena": None,
    "POST /rooms/tickets": {"game": "Arena", "intent": "join"},
}
SERVERS = {}


def furnish(site, victim, friend):
    """`test_rooms.py` has the tests of hidden rooms and passwords."""
    return {}, []
