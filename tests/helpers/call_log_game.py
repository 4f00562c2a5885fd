"""A game that writes each call into its state, and a check that each took effect exactly once."""

import random

from support import run_until

import tickwire as tw
from tickwire.testing import Link, Simulation


class Stall(tw.Entity):
    @tw.rpc("server")
    def restock(self, name: int) -> int:
        game = self.game
        game.told(game.note(name, self.owner.id), self.receipt)
        return len(game.ran)

    @tw.rpc("owner")
    def receipt(self, news: int) -> None:
        self.game.heard.append(news)


class CallLogGame(tw.Game):
    entities = (Stall,)
    host_migration = True

    stock: int = 1000
    ran: list[int] = tw.field(audience="server")
    """The name of each call that has taken effect."""
    news: list[int] = tw.field(audience="server")
    """For each call to clients, the id of the player that it was for, or 0 for all."""
    unordered_news: list[int] = tw.field(audience="server")

    def __post_init__(self):
        self.heard, self.heard_unordered = [], []

    def on_join(self, player):
        self.world.spawn(Stall(), owner=player)

    def on_leave(self, player):
        self.told(0, self.announce)

    def step(self, dt):
        if self.ran and self.stock and self.tick % 37 == 0:
            self.told(0, self.announce)

    def note(self, name, audience=0):
        self.ran.append(name)
        return audience

    def told(self, audience, call, *arguments):
        self.news.append(audience)
        call(len(self.news), *arguments)

    @tw.rpc("server")
    def buy(self, name: int) -> int:
        if not self.stock:
            raise tw.Refused("sold out")
        self.stock -= 1
        self.told(self.note(name), self.announce)
        return len(self.ran)

    @tw.rpc("server", ordered=False)
    def browse(self, name: int) -> int:
        self.unordered_news.append(name)
        self.murmur(name)
        self.note(name)
        return len(self.ran)

    @tw.rpc("server")
    def haggle(self, name: int, other: tw.Player | None) -> int:
        if other is None or name % 3 == 0:
            raise tw.Refused("no deal")
        self.told(self.note(name, other.id), self.announce.to(other))
        return len(self.ran)

    @tw.rpc("server")
    def deliver(self, name: int, goods: bytes) -> int:
        self.told(self.note(name), self.unload, goods)
        return len(self.ran)

    @tw.rpc("all")
    def announce(self, news: int) -> None:
        self.heard.append(news)

    @tw.rpc("all")
    def unload(self, news: int, goods: bytes) -> None:
        self.heard.append(news)

    @tw.rpc("all", ordered=False)
    def murmur(self, name: int) -> None:
        self.heard_unordered.append(name)


class Trade:
    """A hosted `CallLogGame`, and every call that its players have made."""

    def __init__(self, guests=3, link="typical", seed=1, game=CallLogGame):
        self.sim, self.random = Simulation(game, seed=seed), random.Random(seed)
        self.players, self.links = [self.sim.join(host=True)], [None]
        self.calls = []
        for _ in range(guests + 1):
            run_until(self.sim, lambda: self.players[-1].connected)
            if len(self.players) <= guests:
                self.links.append(Link.named(link))
                self.players.append(self.sim.join(self.links[-1], fps=30))
        self.sim.run(2)
        self.present = list(self.players)
        """Those who have not closed or crashed."""

    @property
    def host(self):
        return next((each for each in self.present if each.server), None)

    def call(self, client, kind=None, size=3000):
        name, game = len(self.calls) + 1, client.game
        kind = kind or self.random.choice(["buy", "browse", "haggle", "restock"] * 5 + ["deliver"])
        if kind == "restock":
            stalls = [each for each in client.view.all(Stall) if each.owner is client.player]
            request = stalls[0].restock(name)
        elif kind == "haggle":
            request = game.haggle(name, self.random.choice(game.players))
        elif kind == "deliver":
            request = game.deliver(name, self.random.randbytes(size))
        else:
            request = getattr(game, kind)(name)
        self.calls.append((name, client, kind, request))
        return request

    def run(self, seconds, until=lambda: False):
        """Let time pass, with about fifteen calls a second."""
        for _ in range(round(seconds * 30)):
            if until():
                return
            if self.random.random() < 0.5:
                self.call(self.random.choice(self.present))
            self.sim.run(1 / 30)

    def remove(self, client, how):
        client.close() if how == "close" else self.sim.freeze(client)
        self.present.remove(client)

    def has_moved(self):
        return self.host and all(
            c.connected and c.host.id == self.host.player.id for c in self.present
        )

    def check(self, closed=()):
        """The calls of the hosts in `closed` must have taken effect too."""
        run_until(self.sim, self.has_moved)
        run_until(
            self.sim,
            lambda: all(r.status != "pending" for _, c, _, r in self.calls if c in self.present),
        )
        game = self.sim.game
        game.stock = 0
        news = list(enumerate(game.news, 1))
        places = {name: place for place, name in enumerate(game.ran, 1)}
        assert len(places) == len(game.ran), "a call ran twice"
        for name, client, kind, request in self.calls:
            if client in self.present:
                assert request.result == places.get(name), (name, kind, request)
                assert request.reason in ("", "sold out", "no deal"), (name, kind, request)
            elif client in closed and kind not in ("buy", "haggle"):
                assert name in places, (name, kind)
        for client in self.players:
            ordered = [n for n, c, kind, _ in self.calls if c is client and kind != "browse"]
            ran = [places[name] for name in ordered if name in places]
            assert ran == sorted(ran)
        for client in self.present:
            due = [number for number, audience in news if audience in (0, client.player.id)]
            self._check_heard(client.game, due, game.unordered_news)
        assert not self.sim.stats.violations

    def _check_heard(self, game, ordered, unordered):
        heard, murmurs = game.heard, game.heard_unordered
        run_until(self.sim, lambda: len(heard) >= len(ordered) and len(murmurs) >= len(unordered))
        assert heard[: len(ordered)] == ordered and len(set(heard)) == len(heard)
        assert sorted(murmurs) == sorted(unordered)
