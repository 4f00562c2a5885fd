"""Ordinary game code gives the same results across a border as on one server."""

import contextlib

import pytest
from simulated_zones import World
from support import tickwire
from zoned_game import Arrow, Coin, Controls, Hero, Metal, Post, Realm, Sheep, own, pace

import tickwire as tw
from tickwire.backend.service import tables
from tickwire.testing import Link, Simulation
from tickwire.tools.bench.zones import owners


class Placed(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)


class Chest(Placed):
    coins: list[Coin]
    posts: list[Post]
    named: dict[str, list[Post | None]] = tw.field(audience="server")


class Bolt(Placed):
    strikes: bool = False

    def step(self, dt):
        self.x += 300 * dt
        if self.strikes:
            self.strike()

    def strike(self):
        for post in self.world.all(Post):
            if abs(self.x - post.x) < 8 and abs(self.y - post.y) < 8:
                post.health -= 1
                self.world.despawn(self)
                return


class Hen(Placed):
    predicted_by = "all"
    eggs: int = 0

    def step(self, dt):
        if self.eggs:
            self.eggs -= 1
            self.world.spawn(Hen(x=self.x, y=self.y))


class Empty(Realm):
    entities = (Hero, Coin, Post, Sheep, Arrow, Placed, Chest, Bolt, Hen)

    def on_start(self):
        pass


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:

        def start(game=Empty, nodes=2):
            world = stack.enter_context(World(game, seed=1)).start(nodes, sheep=0)
            world.run(1)
            return world

        yield start


def spawn(world, entity, **options):
    return world.at(entity.x, entity.y).world.spawn(entity, **options)


def test_what_the_games_step_does_counts_once_on_whichever_side_it_falls(start):
    class Range(Empty):
        def step(self, dt):
            for bolt in self.world.all(Bolt):
                bolt.strike()
            for post in self.world.all(Post):
                if post.health <= 0:
                    self.world.despawn(post)
                    self.world.spawn(Chest(x=post.x, y=post.y))
            if self.tick % 60 == 0:
                self.hear(self.tick)

    world = start(Range)
    client = world.enter()
    places = [(x, 100 + 50 * n) for n, x in enumerate((900, 995, 1005, 1015, 1025, 1035, 1100))]
    posts = [spawn(world, Post(x=x, y=y, health=6)) for x, y in places]
    for shot in range(6):
        assert [post.health for post in posts] == [6 - shot] * 7
        for post in posts:
            spawn(world, Bolt(x=850 + shot, y=post.y))
        world.run(1.1)
    assert world.owned(Post) == world.owned(Bolt) == []
    assert sorted((chest.x, chest.y) for chest in world.owned(Chest)) == places
    assert len(client.game.heard) == len({*client.game.heard}) >= 6


def test_a_hit_in_the_ticks_that_a_handoff_skips_counts(start):
    world = start(nodes=4)
    world.bus.delay, post = 0.05, spawn(world, Post(x=1040, y=1002))
    for shot in range(10):
        spawn(world, Bolt(x=900 + shot, y=998, strikes=True))
        world.run(0.21)
    world.run(1)
    assert post.health == 90


def test_a_zone_that_moves_keeps_its_lists_and_is_not_stocked_again(start):
    class Stocked(Empty):
        def step(self, dt):
            if not any(map(self.zone.owns, self.world.all(Chest))):
                x, y = (500 if edge < 0 else 1500 for edge in self.zone.area[:2])
                chest = self.world.spawn(Chest(x=x, y=y))
                self.heard.append(chest)

    world = start(Stocked, nodes=1)
    for chest in world.owned(Chest):
        chest.coins = [chest.world.spawn(Coin(metal=metal)) for metal in Metal]
        chest.posts = [chest.world.spawn(Post(x=chest.x + 9, y=chest.y))]
    before = {c.id: [each.id for each in c.coins + c.posts] for c in world.owned(Chest)}
    world.nodes[0].lease_manager.node.draining = True
    world.add_node()
    world.until(lambda: not world.nodes[0].lease_manager.leases)
    assert {c.id: [each.id for each in c.coins + c.posts] for c in world.owned(Chest)} == before


def test_a_list_shows_what_is_in_reach_and_keeps_the_rest(start):
    world = start()
    left, near = spawn(world, Post(x=500, y=500)), spawn(world, Post(x=900, y=500))
    chest = spawn(world, Chest(x=900, y=500, posts=[left, near], named={"a": [left, None, near]}))
    chest.coins = [chest.world.spawn(Coin())]

    def move(x):
        world.owned(Chest)[0].x = x
        world.run(1)
        (chest,) = world.owned(Chest)
        assert len(chest.coins) == 1
        return chest, [post.id for post in chest.posts]

    assert move(1100)[1] == [near.id]
    near.x = 600
    world.run(1)
    chest, seen = move(1500)
    assert seen == [] and chest.named == {"a": [None] * 3}
    chest.posts.append(far := spawn(world, Post(x=1050, y=500)))
    chest, seen = move(900)
    assert seen == [left.id, near.id, far.id] and chest.named == {"a": [left, None, near]}


def test_what_is_given_to_a_player_across_a_border_goes_to_them(start):
    world, push = start(), 0
    giver, taker = world.enter(), world.enter(lambda _: Controls(dy=push))
    world.hero(taker).teleport(x=1060)
    world.wait(2)
    hero = world.hero(giver)
    other, coin = hero.world.get(own(taker).id), hero.purse.pop()
    coin.owner = other.owner
    other.purse.append(coin)
    horse = spawn(world, Hero(x=900, y=500), owner=other.owner).id
    world.wait(1)
    push = 1
    world.wait(1)
    heroes = {each.id: each for each in world.owned(Hero)}
    assert [each.id for each in heroes[other.id].purse][1:] == [coin.id] and not hero.purse
    assert heroes[horse].y > 550 and heroes[other.id].game.zone.area.contains(1060, 500)
    assert giver.view.get(horse).y > 540


def test_a_player_who_controls_nothing_follows_what_they_own(start):
    class Walk(Empty):
        def on_join(self, player):
            self.world.spawn(Placed(x=500, y=500), owner=player)

    world = start(Walk)
    client = world.join(Link.named("typical"))
    for place in ((500, 500), (1500, 1500)):
        world.run(2)
        (walker,) = world.owned(Placed)
        walker.x, walker.y = place
        world.until(lambda at=place: [(e.x, e.y) for e in client.view.all(Placed)] == [at])


def test_what_is_spawned_on_one_tick_in_two_zones_has_two_ids(start):
    world = start()
    for x in (500, 1500):
        spawn(world, Hen(x=x, y=500, eggs=3))
    world.run(1)
    assert list(owners(world).values()) == [1] * 8


@pytest.mark.slow
def test_a_kick_and_a_ban_reach_the_players_home_and_every_node(start):
    world, identity = start(), tw.Identity()
    kicked, banned = world.enter(), world.enter(identity=identity)
    world.wait(1)
    game = world.at(1060, 500)
    game.kick(game.world.get(own(kicked).id).owner, "rude")
    game.ban(game.world.get(own(banned).id).owner, "ruder")
    world.until(lambda: kicked.error and banned.error)
    world.add_node()
    again = world.join(identity=identity)
    world.until(lambda: again.error)
    assert "kicked: rude" in str(kicked.error) and "banned: ruder" in str(again.error)
    command = "bans", "--world", "Empty", "--database", world.database.engine.url
    assert "ruder" in tickwire(*command).stdout
    assert "Nobody is banned" in tickwire(*command, "--lift", 1).stdout
    assert "no world called 'Emty'" in tickwire(*command, "--world", "Emty", check=False).stderr
    world.wait(1)
    assert world.enter(identity=identity).connected


def test_one_who_joins_through_two_nodes_at_once_is_one_player(start):
    world, identity = start(), tw.Identity()
    first = world.join(identity=identity)
    world.nodes.reverse()
    second = world.join(identity=identity)
    world.wait(4)
    assert first.connected != second.connected and len(world.owned(Hero)) == 1


def test_one_who_quits_in_a_handoff_with_the_bus_failing_leaves_nothing_behind(start):
    world = start(nodes=4)
    client = world.enter(pace, "perfect")
    spawn(world, Post(x=1500, y=1500), owner=world.hero(client).owner)
    while world.hero(client):
        world.run(0.001)
    client.close()
    world.run(0.02)
    world.bus.loss = 1
    world.run(0.5)
    world.bus.loss = 0
    world.until(lambda: world.owned(Hero) == world.owned(Post) == [], 3)


def test_a_newcomer_is_not_given_the_slot_of_a_player_who_has_stayed(start):
    world = start(nodes=1)
    old = world.enter()
    world.wait(1)
    world.database.write(lambda db: db.change(tables.worlds, {}, last_player=16_382))
    world.nodes[0].lease_manager.player_ids.clear()
    world.wait(1)
    assert (old.player.id, world.enter().player.id) == (1, 16_385)


def test_a_bot_needs_a_brain_that_can_travel():
    with pytest.raises(tw.UsageError, match="method of the game"):
        Simulation(Empty).game.add_bot(lambda player: None)


def test_post_init_sees_the_fields_of_a_ghost_and_of_an_entity_from_afar(start):
    class Sign(Placed):
        text: str = ""

        def __post_init__(self):
            self.shown, self.text = self.text, "overwritten"

    class Signs(Empty):
        entities = (*Empty.entities, Sign)

    world = start(Signs)
    near, far = spawn(world, Sign(x=990, y=500)), spawn(world, Sign(x=100, y=500))
    near.text, far.text, far.x = "near", "far", 1900
    world.run(1)
    copies = [world.at(1900, 500).world.get(each.id) for each in (near, far)]
    assert [(each.shown, each.text) for each in copies] == [("near", "near"), ("far", "far")]


def test_post_init_does_not_change_what_an_entity_names_again_in_another_zone(start):
    class Camp(Placed):
        recruits: int = 0

    class Soldier(Placed):
        home: Camp | None
        visited: list[Camp]
        secret: dict[str, Camp] = tw.field(audience="server")

        def __post_init__(self):
            for camp in filter(None, [self.home, *self.visited, *self.secret.values()]):
                camp.recruits += 1

    class War(Empty):
        entities = (*Empty.entities, Camp, Soldier)

    world = start(War)
    camp = spawn(world, Camp(x=990, y=500))
    names = {"home": camp, "visited": [camp], "secret": {"a": camp}}
    near, far = spawn(world, Soldier(x=990, y=500, **names)), Soldier(x=100, y=500, **names)
    spawn(world, far).x = 1100
    world.run(1)
    east = world.at(1100, 500).world
    assert camp.recruits == east.get(camp.id).recruits == 6
    for soldier in (east.get(near.id), east.get(far.id)):
        assert [soldier.home, *soldier.visited, soldier.secret["a"]] == [east.get(camp.id)] * 3
