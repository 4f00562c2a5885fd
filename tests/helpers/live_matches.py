"""Players and game servers whose heartbeats a test sends by hand, so that it can stop them."""

import secrets

from matchmaking import matched
from support import play_until

from tickwire.backend.service import rounds, scheduled_tasks, tables

V1, V2 = "4-0001", "4-0002"


class Player:
    """A signed-in account with one client that sends heartbeats."""

    def __init__(self, site, name=None, version=None):
        self.call, self.client = site.player(name), secrets.token_hex(16)
        self.id, self.version = self.call.id, version
        self.beat()

    def __call__(self, *arguments, **options):
        return self.call(*arguments, **options)

    def beat(self):
        return self(f"PUT /presence/{self.client}")

    def search(self, expect=200):
        wanted = {"queue": "q", "client": self.client, "version": self.version}
        return self("PUT /matchmaking", wanted, expect)

    def notices(self):
        return [notice["kind"] for notice in self("GET /notices")]

    @property
    def state(self):
        return self("GET /matchmaking")["state"]


class Server:
    """A listed server of the queue "q", which reports the accounts that are said to be there."""

    def __init__(self, site, caller=None, **fields):
        self.caller, self.sequence, self.present = caller or site.server, 0, {}
        self.fields, listed = site.game_server(caller, **{"queue": "q", "rooms": 9, **fields})
        self.id = listed["id"]

    def beat(self, **fields):
        self.fields |= fields
        self.sequence += 1
        changed = {id: ["", match] for id, match in self.present.items()}
        attendance = {"sequence": self.sequence, "changed": changed, "resync": {}}
        playing = sorted({match for match in self.present.values() if match})
        return self.caller(
            "PUT /servers", self.fields | {"attendance": attendance, "playing": playing}
        )

    def admit(self, match, *players):
        self.present |= {player.id: match for player in players}
        return self.beat()

    def lose(self, *players):
        for player in players:
            del self.present[player.id]
        return self.beat()


def serve(site, server=(), **rules):
    site.server("PUT /queues", {"name": "q", **rules})
    return Server(site, **dict(server))


def seat(*players):
    """Search and confirm until each has a match. Gives that of the first."""
    for player in players:
        player.search()
    rounds.run(players[0].call.site.database)
    play_until(lambda: all([player.search()["match"] for player in players]))
    return matched(players[0])


def pass_time(site, seconds, *alive):
    """Put the clock forward, in steps between which those who are `alive` send heartbeats."""
    while seconds > 0:
        site.ahead += min(seconds, 8)
        seconds -= 8
        for each in alive:
            each.beat()
    scheduled_tasks.run(site.instances[0].service)


def rows(site, table):
    return site.database.read(lambda db: db.find(getattr(tables, table)))
