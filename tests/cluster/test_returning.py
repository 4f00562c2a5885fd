"""A zone's player who moves to another address, or comes back."""

import pytest
from simulated_zones import World
from zoned_game import Hero, Realm

from tickwire.testing import Link


@pytest.fixture
def world():
    with World(Realm, seed=1) as world:
        yield world.start(nodes=1)


def test_a_player_who_moves_to_a_banned_address_is_put_out(world):
    client = world.enter()
    world.nodes[0].lease_manager.bans.add(address="198.51.100.2", reason="no")
    world.machine_of(client).host = "198.51.100.2"
    world.until(lambda: client.error, limit=2)
    assert client.error.reason == "banned: no"
    world.until(lambda: not world.owned(Hero), limit=2)


def test_a_player_who_was_kicked_in_an_outage_is_told_and_does_not_rejoin(world):
    client = world.join(link := Link(rtt=0.05))
    world.until(lambda: client.connected and world.hero(client))
    world.run(1)
    link.loss, hero = 1, world.hero(client)
    hero.game.kick(hero.owner, "no")
    world.run(3)
    link.loss = 0
    world.until(lambda: client.error, limit=2)
    assert client.error.reason == "kicked: no"
