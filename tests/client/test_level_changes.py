from itertools import pairwise

import pytest
from support import frames, own, run_until

import tickwire as tw
from tickwire.testing import Link, Simulation


class Keys(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    use: bool = tw.press()


class Tile(tw.Entity):
    level: int = 0
    x: float = 0


class Hero(tw.Entity):
    predicted_by = "all"

    level: int = 0
    x: float = 0
    falls: int = 0

    def control(self, controls, dt):
        self.x += controls.dx
        seen = self.world.as_seen_by(self.owner).all(Tile)
        self.falls += not any(tile.level == self.level for tile in self.world.all(Tile))
        self.falls += self.game.tick > 120 and not any(tile.level == self.level for tile in seen)
        if (controls.use and (self.game.is_open or not self.world.is_authority)) or self.x > 40:
            self.level, self.x = 1 - self.level, 0


class Castle(tw.Game):
    controls, entities, interest = Keys, (Hero, Tile), tw.Group("level")
    tiles = 3

    is_open: bool = True

    def on_start(self):
        for n in range(2 * self.tiles):
            self.world.spawn(Tile(level=n % 2, x=self.random.random() * 1e4))

    def on_join(self, player):
        self.world.spawn(Hero(), owner=player)


def castle(players=1, seed=1, link="bad", **settings):
    sim = Simulation(type("Castle", (Castle,), settings), seed=seed)
    clients = [sim.join(Link.named(link)) for _ in range(players)]
    run_until(sim, lambda: all(each.connected for each in clients))
    sim.run(2)
    for hero in sim.game.world.all(Hero):
        hero.falls = 0
    sim.run(0.5)
    return sim, *clients


def levels_drawn(sim, clients, seconds):
    """Checks that every frame shows one whole level. Returns those of the first client."""
    levels = []
    for _ in frames(sim, seconds):
        for client in clients:
            hero = own(client, Hero)
            assert [tile.level for tile in client.view.all(Tile)] == [hero.level] * sim.game.tiles
            assert {each.level for each in client.view.all(Hero)} == {hero.level}
            assert hero.falls == 0
        levels.append(own(clients[0], Hero).level)
    return levels


@pytest.mark.parametrize(("tiles", "send_rate", "seed"), [(3, 60, 1), (3, 20, 2), (400, 30, 3)])
def test_a_door_changes_the_whole_view_on_one_frame(tiles, send_rate, seed):
    sim, client = castle(seed=seed, tiles=tiles, send_rate=send_rate)
    for level in (1, 0):
        client.update(Keys(use=True))
        levels = levels_drawn(sim, [client], 1)
        assert levels[-1] == level and levels == sorted(levels, reverse=not level)


def test_players_walk_into_different_levels():
    sim, walker, watcher = castle(players=2)
    walker.update(Keys(dx=1))
    levels_drawn(sim, [walker, watcher], 1)
    walker.update(Keys())
    assert levels_drawn(sim, [walker, watcher], 0.5)[-1] == 1
    assert [len(each.view.all(Hero)) for each in (walker, watcher)] == [1, 1]
    assert walker.stats.corrections <= 1


def test_the_server_can_move_a_player_to_another_level():
    sim, client = castle()
    sim.game.world.all(Hero)[0].level = 1
    assert levels_drawn(sim, [client], 1)[-1] == 1


def test_a_door_that_the_server_keeps_shut_only_pauses_the_hero():
    sim, client = castle()
    sim.game.is_open = False
    client.update(Keys(use=True, dx=-1))
    assert set(levels_drawn(sim, [client], 1)) == {0}
    assert own(client, Hero).x < -55


def test_a_group_that_is_already_seen_is_entered_at_once():
    def on_join(self, player):
        player.level = {0, 1}
        Castle.on_join(self, player)

    sim, client = castle(on_join=on_join)
    client.update(Keys(use=True))
    sim.run(2 / 60)
    assert own(client, Hero).level == 1


def test_what_went_just_before_a_change_of_level_is_not_drawn_in_the_new_one():
    sim, client = castle(link="perfect", send_budget=2000)
    for tile in sim.game.world.all(Tile):
        tile.importance = 1000
    crowd = [sim.game.world.spawn(Tile(x=n * 49.9)) for n in range(400)]
    sim.run(4)
    for tile in crowd:
        sim.game.world.despawn(tile)
    sim.run(1 / 60)
    sim.game.world.all(Hero)[0].level = 1
    for _ in frames(sim, 1.5):
        assert {tile.level for tile in client.view.all(Tile)} == {own(client, Hero).level}
    assert own(client, Hero).level == 1


def test_a_level_that_is_left_before_it_has_arrived_is_never_drawn():
    sim, client = castle(link="perfect", tiles=200, send_budget=10_000)
    for n in range(200):
        sim.game.world.spawn(Tile(level=2, x=n * 49.9))
    hero = sim.game.world.all(Hero)[0]
    for frame in frames(sim, 1.2):
        hero.level = 1 if frame < 4 else 2
        assert {tile.level for tile in client.view.all(Tile)} == {own(client, Hero).level} != {1}
    assert own(client, Hero).level == 2


def test_a_hero_moved_in_an_outage_is_not_run_in_the_old_level_or_for_the_missed_ticks(monkeypatch):
    sim, client = castle(link="perfect", tiles=200, send_budget=10_000)
    ticks, control = [], Hero.control

    def noting(self, controls, dt):
        ticks.extend([] if self.world.is_authority else [self.game.tick])
        control(self, controls, dt)

    sim.freeze(client, 4)
    sim.game.world.all(Hero)[0].level = 1
    sim.run(3.9)
    monkeypatch.setattr(Hero, "control", noting)
    thawed = sim.game.tick
    sim.run(1)
    assert own(client, Hero).level == 1 and min(ticks) > thawed - 60
    assert sim.game.world.all(Hero)[0].falls == 0


def test_what_is_predicted_in_every_level_does_not_jump_after_the_wait():
    class Moon(tw.Entity):
        predicted_by = "all"

        x: float = 0

        def step(self, dt):
            self.x += 2

    sim, client = castle(entities=(Hero, Tile, Moon))
    moon = sim.game.world.spawn(Moon())
    sim.run(1)
    client.update(Keys(use=True))
    drawn = [client.view.get(moon.id).x for _ in frames(sim, 1)]
    assert own(client, Hero).level == 1
    assert max(b - a for a, b in pairwise(drawn)) < 8
