"""Game servers and queues on a backend that a test has started."""

from arena import Arena
from support import play_until

import tickwire as tw
from tickwire.backend import Agent, Board, Online, Queue
from tickwire.backend.service import tables


class Duel(Arena, Online):
    queue = Queue(name="duel")
    boards = (Board(name="wins", keep="sum"),)


def listed(site, game=Arena, port=0, identity=None, **options):
    server = tw.Server(game, port, identity=identity)
    agent = site.exits.enter_context(Agent(server, site.url, site.server.token, **options))
    site.exits.enter_context(server.start())
    play_until(lambda: agent.listed)
    return server, agent


def with_queue(site, rooms=9, **rules):
    site.server("PUT /queues", {"name": "q", **rules})
    return site.game_server(queue="q", rooms=rooms)[0]


def matched(player):
    play_until(lambda: player("GET /matchmaking")["match"])
    return player("GET /matchmaking")["match"]


def teams_of(match):
    return sorted(sorted(person["id"] for person in team) for team in match["teams"])


def all_matches(site):
    return site.database.read(lambda db: db.find(tables.matches))
