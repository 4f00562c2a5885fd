"""A server with a dashboard, and what the dashboard's tests ask of it and of its page."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor

import httpx
from arena import Arena, Controls
from support import play_until

import tickwire as tw
from tickwire.dashboard import Dashboard

RUDE = '<img src=x onerror="window.hacked=1"><b>Red</b>'
STEPS = [
    {"name": "Ship.step", "is_game": True, "mean": 1 / 240, "worst": 0.03},
    {"name": "snapshots", "is_game": False, "mean": 0.0005, "worst": 0.002},
]


class Tag(tw.Entity):
    name: str = ""


class Marker(tw.Entity):
    x: float
    y: float


class Club(Arena):
    entities = (*Arena.entities, Tag, Marker)
    connection_timeout = 60

    @tw.rpc("server")
    def mark(self, places: list[tuple[float, float]]):
        for marker in self.world.all(Marker):
            self.world.despawn(marker)
        for x, y in places:
            self.world.spawn(Marker(x=x, y=y))

    @tw.rpc("server", rate=1, burst=1)
    def introduce(self, name: str):
        self.world.spawn(Tag(name=name), owner=self.caller)


def asker(url):
    base, _, token = url.partition("#")
    return httpx.Client(
        base_url=base, headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60
    )


class Operator(contextlib.ExitStack):
    """A server with rooms, its dashboard, and clients that play on while that is asked."""

    def __init__(self, game, workers=0):
        super().__init__()
        self._game = game
        self.server = self.enter_context(tw.RoomServer(game, 0, workers=workers).start())
        self.url = self.enter_context(Dashboard(self.server)).url
        self.http = self.enter_context(asker(self.url))
        self._pool = self.enter_context(ThreadPoolExecutor(4))
        self._clients = []

    def until(self, done):
        play_until(done, *self._clients, controls=Controls(dx=1), limit=60)

    def join(self, room):
        client = self.enter_context(tw.connect(self._game, self.server.invite, room=room))
        self._clients.append(client)
        self.until(lambda: client.connected)
        return client

    def leave(self, client):
        """Takes the last player out of a room, and waits for that to close."""
        rooms = self.server.stats.rooms
        self._clients.remove(client)
        client.close()
        self.until(lambda: self.server.stats.rooms < rooms)

    def states(self, *rooms):
        asked = [self._pool.submit(self.http.get, "state", params={"room": r}) for r in rooms]
        self.until(lambda: all(each.done() for each in asked))
        return [each.result().json() for each in asked]

    def handle(self, room):
        return self.states(room)[0]["details"]["players"][0]["handle"]

    def kick(self, room, handle):
        return self.http.post("kick", params={"room": room, "player": handle})


def wait_for(operator, page, part, words):
    operator.until(lambda: re.search(words, page.locator(part).inner_text()))


def is_live(page):
    return page.evaluate("!details.hidden && !details.inert && !stale.textContent")
