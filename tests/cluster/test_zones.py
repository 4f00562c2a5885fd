"""One world over several nodes, in simulated time."""

import contextlib
import json
import math
import random
import sqlite3

import pytest
from fuzz.mutate import mutated
from paths import STORED
from simulated_zones import World
from support import tickwire
from zoned_game import Arrow, Coin, Controls, Hero, Metal, Post, Realm, own, pace

import tickwire as tw
from tickwire.backend.service import tables
from tickwire.backend.service.database import Database, sqlite_url
from tickwire.testing import Link, Simulation


@pytest.fixture
def world():
    with World(Realm, seed=1) as world:
        yield world


@pytest.mark.slow
def test_the_bench_finds_nothing_lost_doubled_or_corrected():
    """A late input costs a correction by chance, so in so short a run the seed matters."""
    options = "--bots", 4, "--handoffs", 25, "--seed", 3, "--json"
    result = json.loads(tickwire("bench", "zones", *options).stdout)
    nothing = "lost", "duplicated", "inputs_applied_twice", "inputs_skipped", "disconnected"
    assert result["handoffs"] >= 25 and not any(result[name] for name in nothing)
    assert result["presses"] == result["presses_applied"] and result["longest_gap_ticks"] <= 3
    assert result["corrections"] <= result["corrections_on_one_server"]


@pytest.mark.parametrize(("link", "bus_delay"), [("typical", 0.002), ("bad", 0.06)])
def test_a_player_keeps_all_they_have_and_each_press_call_and_effect_counts_once(
    world, link, bus_delay
):
    world.start().bus.delay = bus_delay
    events, requests, is_busy = [], [], False

    def play(client):
        events.extend(client.events)
        if not (is_busy and client.stats.frames % 4 == 0):
            return pace(client)
        requests.append(own(client).count(len(requests)))
        client.game.shout(len(requests))
        return Controls(dx=pace(client).dx, fire=True)

    client, listener = world.enter(play, link), world.enter(pace, link)
    hero, zones, is_busy = own(client), [], True
    for _ in range(200):
        world.run(0.05)
        zones += [
            h.game.zone.id for h in [world.hero(client)] if h and h.game.zone.id not in zones[-1:]
        ]
        assert client.connected and own(client) is hero
    is_busy = False
    world.wait(2)
    world.until(lambda: world.hero(client))
    true, numbers = world.hero(client), list(range(len(requests)))
    assert len(zones) >= 6 and true.shots == len(requests)
    assert (
        true.notes == {"third": [1 / 3], "counted": numbers} and true.purse[0].metal is Metal.GOLD
    )
    assert [request.result for request in requests] == numbers and len(world.owned(Coin)) <= 2
    assert sorted(each for each in client.game.heard if isinstance(each, int)) == numbers
    assert sorted(n - 1 for _, n in listener.game.heard) == numbers
    kinds = [type(event) for event in events]
    assert kinds.count(tw.Confirmed) >= len(requests) - 1 and kinds.count(tw.Cancelled) <= 1
    gone = [
        e.entity for e in events if isinstance(e, tw.Despawned) and not isinstance(e.entity, Arrow)
    ]
    assert gone == [] and hero.purse[0].metal is Metal.GOLD


def test_players_see_hit_and_call_across_a_border(world):
    world.start()
    west, east = world.enter(), world.enter()
    world.hero(east).teleport(x=1100)
    world.until(lambda: world.hero(east) and world.hero(east).game is not world.hero(west).game)
    (post,) = world.owned(Post)
    post.owner, weather, tick = (
        post.game.world.get(own(west).id).owner,
        post.weather,
        post.game.tick,
    )
    world.wait(1)
    assert len(west.view.all(Hero)) == len(east.view.all(Hero)) == 2
    assert post.weather - weather == post.game.tick - tick, "each zone's step counts only at home"
    for client, harm in ((west, 11), (east, 21), (west, 6)):
        own(client).strike(client.view.get(post.id), harm)
    west.view.get(post.id).paint("mine")
    world.wait(1)
    assert (post.health, post.label) == (65, "mine") and west.view.get(post.id).health == 65
    assert len(west.game.heard) == len(east.game.heard) == 3
    own(west).strike(west.view.get(post.id), 99)
    world.wait(1)
    assert world.owned(Post) == west.view.all(Post) == east.view.all(Post) == []


def test_a_reference_outlasts_a_long_way_and_one_who_leaves_takes_their_things_everywhere(world):
    world.start()
    client = world.enter()
    (post,) = world.owned(Post)
    world.hero(client).home = world.hero(client).world.get(post.id)
    post.owner = post.world.get(own(client).id).owner
    for x, y, home in ((100, 1900, None), (1050, 500, post), (1900, 1900, None)):
        world.hero(client).teleport(x=x, y=y)
        world.until(lambda: world.hero(client) and world.is_home(client))
        world.wait(1)
        assert world.hero(client).home is home and (own(client).x, own(client).y) == (x, y)
    client.close()
    world.wait(1)
    assert world.owned(Hero) == world.owned(Coin) == world.owned(Post) == []


def test_a_crowded_zone_splits_and_quiet_ones_merge_and_nobody_notices(world):
    world.start()
    clients = [world.enter(link="perfect", fps=20) for _ in range(6)]
    for n, client in enumerate(clients):
        world.hero(client).teleport(x=100 + 130 * n, y=300)
    sheep = world.sheep_ids()

    def has(count):
        assert all(client.connected for client in clients)
        return len(world.games) == len(world.games[0].zone.all) == count

    world.until(lambda: has(5))
    assert sorted(len(game.players) for game in world.games)[-2:] == [3, 3]
    while len(clients) > 1:
        clients.pop().close()
    world.until(lambda: has(4), 20)
    assert world.sheep_ids() == sheep and clients[0].stats.corrections <= 1


def test_a_new_node_is_given_zones_and_a_draining_one_gives_them_back(world):
    world.start(1)
    client, sheep = world.enter(pace), world.sheep_ids()
    first, second = world.nodes[0], world.add_node()
    world.until(
        lambda: client.connected and len(first.zone_host.zones) == len(second.zone_host.zones) == 2
    )
    first.lease_manager.node.draining = True
    world.until(lambda: not first.lease_manager.leases or not client.connected)
    first.close()
    world.wait(2)
    assert client.connected and world.sheep_ids() == sheep and client.stats.corrections == 0


@pytest.mark.parametrize(
    "fault", ["the giver dies", "the taker dies", "both die", "the giver freezes", "the bus fails"]
)
@pytest.mark.parametrize(
    "seed", [1, pytest.param(2, marks=pytest.mark.soak), pytest.param(3, marks=pytest.mark.soak)]
)
@pytest.mark.slow
def test_a_fault_in_the_middle_of_a_handoff_doubles_and_loses_nothing(fault, seed):
    with World(Realm, seed) as world:
        world.start(3)
        while world.node_at(900, 500) is world.node_at(1100, 500):
            world.node_at(900, 500).close()
            world.start(1)
        client, sheep = world.enter(pace), world.sheep_ids()
        player, id = client.player, own(client).id
        world.until(lambda: world.hero(client) and world.hero(client).x < 980)
        giver, taker = world.node_at(900, 500), world.node_at(1100, 500)
        while world.hero(client):
            world.run(0.001)
        if fault == "the bus fails":
            world.bus.loss = 1
            taker.inbox.collect(math.inf)
        for node in {
            "the taker dies": [taker],
            "both die": [giver, taker],
            "the bus fails": [],
        }.get(fault, [giver]):
            node.frozen_until = world.now + 6 if "freezes" in fault else math.inf
        began = world.now
        world.wait(3)
        world.bus.loss = 0
        for x in (990, 1010):  # and crosses again
            world.until(
                lambda x=x: client.connected and (h := world.hero(client)) and abs(h.x - x) < 4
            )
        assert world.now - began < 10 and (client.player, own(client).id) == (player, id)
        world.wait(5)
        assert (
            world.sheep_ids() == sheep and len({hero.id for hero in world.owned(Hero)} | {id}) == 1
        )
        assert len(world.owned(Post)) == 1 and client.connected


@pytest.mark.slow
def test_those_who_join_at_a_slow_node_while_zones_move_each_join_once(world, monkeypatch):
    joined = []
    monkeypatch.setattr(Realm, "on_join", lambda game, player: joined.append(player.key))
    world.start(2).run(3)
    world.nodes[1].frozen_until = world.now + 2
    clients = [world.join(Link.named("typical")) for _ in range(12)]
    world.run(0.5)
    world.add_node()
    world.run(8)
    assert len(joined) == len(set(joined)) == 12
    assert not any(client.error or client.reconnecting for client in clients)


def test_a_saved_world_opens_with_a_field_more_and_keeps_what_it_cannot_read(world, caplog):
    world.start(1)
    client = world.enter(identity=(identity := tw.Identity()))
    (post,), sheep, player = world.owned(Post), world.sheep_ids(), client.player.id
    post.label, post.armour, post.game.starts = "kept", 7, 5
    world.nodes[0].close()
    newer = type("Post", (Post,), {"__annotations__": {"height": float}, "height": 2.5})
    world.game = type(
        "Realm", (Realm,), {"entities": (Hero, Coin, newer, Arrow), "on_start": lambda _: None}
    )
    node = world.add_node()
    world.until(lambda: len(world.games) == 4)
    (found,) = world.owned(newer)
    assert (found.id, found.label, found.armour, found.height) == (post.id, "kept", 7, 2.5)
    assert found.game.starts == 5 and "no entity type 'Sheep'" in caplog.text
    back = world.enter(identity=identity)
    assert back.player.id == player and world.hero(back).notes == {"third": [1 / 3]}
    world.wait(2)
    node.close()
    world.game = Realm
    world.start(1)
    assert world.sheep_ids() == sheep


def test_a_saved_world_follows_a_rename_and_loses_nothing_in_a_roll_back(world):
    def restart(post_class):
        """Returns the one post."""
        world.nodes[-1].close()
        hooks = {"on_start": lambda _: None, "step": lambda _, dt: None}
        world.game = type("Realm", (Realm,), {"entities": (Hero, Coin, post_class, Arrow), **hooks})
        world.add_node()
        world.until(lambda: len(world.games) == 4 and world.owned(post_class))
        return world.owned(post_class)[0]

    hints = {"x": float, "y": float, "title": str, "height": float}
    newer = type("Post", (tw.Entity,), {"__annotations__": hints, "title": tw.field(was="label")})
    (post,) = world.start(1).owned(Post)
    post.label, post.armour = "old", 7
    post = restart(newer)
    assert post.title == "old"
    post.title, post.height, post.x = "new", 2.5, 5  # It takes what is kept to another zone.
    world.wait(1)
    post = restart(Post)
    assert (post.label, post.armour, post.x) == ("new", 7, 5)
    assert restart(newer).height == 2.5


def test_what_a_zone_cannot_parse_is_passed_over(world):
    world.start(2)
    client, letters, rng = world.enter(pace), [], random.Random(1)
    send = (node := world.nodes[0]).send
    node.send = lambda to, data: (letters.append(data), send(to, data))
    world.wait(3)
    node.send = send
    seeds = [letter for letter in letters if b"handoff" in letter] + letters[:20]
    junk = [b"null", b"[" * 9999, b'{"to": []}', b'{"tick": NaN}', b'{"tick": 1, "from": {}}']
    for data in junk + [mutated(seeds, rng) for _ in range(2000)]:
        world.nodes[1].inbox.post(data, [world.now])
    world.run(3)
    assert client.connected and len(world.games) == 4


def test_a_zone_under_an_old_fence_can_save_nothing(world):
    world.start(2)
    (post,), node = world.owned(Post), world.node_at(1060, 500)
    zone = next(each for each in node.zone_host.zones.values() if each.game is post.game)
    node.frozen_until = world.now + 8
    world.wait(7)
    post.label = "stale"
    zone.save_if_due(math.inf)
    world.wait(3)
    rows = world.database.read(lambda db: db.find(tables.things))
    assert not any("stale" in (row.record or "") for row in rows) and len(world.owned(Post)) == 1


def test_the_same_game_runs_on_one_server_and_mistakes_are_named():
    sim = Simulation(Realm)
    client = sim.join(play=pace)
    sim.run(1)
    assert own(client).x > 1000 and sim.game.zone.owns(own(client))
    for settings, words in (
        ({"interest": None}, "tw.Radius, or a reach"),
        ({"zones": (2, 2)}, "must be a tw.Zones"),
        ({"host_migration": True}, "cannot have host_migration"),
    ):
        with pytest.raises(tw.DeclarationError, match=words):
            type("Wrong", (Realm,), settings)
    for options in ({"grid": (0, 1)}, {"margin": -1}, {"axes": ("x", "x")}):
        with pytest.raises(tw.DeclarationError, match=r"tw\.Zones"):
            tw.Zones((0, 0, 1, 1), **options)


def test_a_world_that_was_saved_at_version_1_opens_whole(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "backend.db")) as link:
        link.executescript((STORED / "backend" / "backend-3.sql").read_text("utf-8"))
    with World(Realm) as world:
        world.database.close()
        world.database = Database(sqlite_url(tmp_path / "backend.db"), lambda: 1.9e9 + world.now)
        world.start(1)
        (post,), hero = world.owned(Post), world.hero(world.enter(identity=tw.Identity(bytes(32))))
        assert (post.label, post.armour, post.game.starts) == ("caf\u00e9", 7, 5)
        assert (hero.shots, hero.home.id, hero.purse[0].metal) == (3, post.id, Metal.GOLD)
        assert [ban.reason for ban in world.nodes[0].lease_manager.bans] == ["rude"]


@pytest.mark.parametrize(("back_at", "is_seen"), [(1060, True), (1190, False)])
def test_what_leaves_a_zone_and_returns_within_a_round_trip_is_seen_if_in_view(
    world, back_at, is_seen
):
    world.start()
    client = world.join(Link(rtt=0.6))
    world.wait(6)
    (post,) = world.owned(Post)
    id, home = post.id, world.hero(client).game
    assert client.view.get(id)
    post.teleport(x=1900)
    world.until(lambda: home.world.get(id) is None)
    post.teleport(x=back_at)
    world.until(lambda: home.world.get(id))
    post.ring(post.world.get(own(client).id))
    world.wait(3)
    assert (client.view.get(id) is not None) == is_seen
    assert len(client.game.heard) == is_seen
