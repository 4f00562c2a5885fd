"""A simulated world, with what its tests ask of it."""

from zoned_game import Hero, Post, Sheep, own

from tickwire.cluster.simulation import SimulatedWorld
from tickwire.testing import Link
from tickwire.tools.bench.zones import owners


class World(SimulatedWorld):
    def start(self, nodes=2, sheep=20):
        for _ in range(nodes):
            self.add_node()
        self.until(lambda: self.is_settled and len(self.owned(Sheep)) == sheep and self.is_tidy)
        return self

    @property
    def is_settled(self):
        live = [node for node in self.nodes if node.is_up]
        counts = [len(node.zone_host.zones) for node in live]
        return (
            max(counts) - min(counts) <= 1 and len(self.games) == len(self.games[0].zone.all)
            if self.games
            else False
        )

    @property
    def is_tidy(self):
        return all(
            g.zone.area.contains(p.x, p.y)
            for g in self.games
            for p in g.world.all(Post)
            if g.zone.owns(p)
        )

    def until(self, done, limit=15):
        """Meanwhile, nothing may have two owners."""
        end = self.now + limit
        while not done():
            assert self.now < end, f"not within {limit} simulated seconds"
            self.run(1 / 30)
            assert max(owners(self).values(), default=1) == 1

    def wait(self, seconds):
        end = self.now + seconds
        self.until(lambda: self.now >= end, seconds + 1)

    def owned(self, cls):
        return [e for game in self.games for e in game.world.all(cls) if game.zone.owns(e)]

    def enter(self, play=None, link="typical", **options):
        client = self.join(Link.named(link), play, **options)
        self.until(
            lambda: client.connected and own(client) and self.hero(client) and self.is_home(client)
        )
        return client

    def hero(self, client):
        return next((h for h in self.owned(Hero) if h.owner.id == client.player.id), None)

    def is_home(self, client):
        return (hero := self.hero(client)).game.zone.area.grown(30).contains(hero.x, hero.y)

    def at(self, x, y):
        return next(game for game in self.games if game.zone.area.contains(x, y))

    def node_at(self, x, y):
        zones = [
            (n, c.game.zone)
            for n in self.nodes
            if n.frozen_until <= self.now
            for c in n.zone_host.zones.values()
        ]
        return next(node for node, zone in zones if zone.area.contains(x, y))

    def sheep_ids(self):
        """The ids of the sheep, some of which may be between two zones."""
        ids = set()
        for _ in range(6):
            self.run(1 / 30)
            ids |= {sheep.id for sheep in self.owned(Sheep)}
        return ids
