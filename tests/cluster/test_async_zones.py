"""Async hooks and calls in a world with zones."""

import pytest
from simulated_zones import World
from zoned_game import Controls, Realm, Sheep

import tickwire as tw


@pytest.fixture
def world():
    events = []

    class Waiting(Realm):
        async def on_start(self):
            await tw.sleep(0.3)
            super().on_start()

        async def on_join(self, player):
            events.append("joining")
            await tw.sleep(3)
            super().on_join(player)

        async def on_leave(self, player):
            await tw.sleep(0.5)
            events.append("left")

        async def on_stop(self):
            await tw.sleep(0.5)
            for sheep in filter(self.zone.owns, self.world.all(Sheep)):
                sheep.steps = -10_000 if "closing" in events else sheep.steps

        @tw.rpc("server")
        async def wait(self, seconds: float) -> bool:
            await tw.sleep(seconds)
            return self.caller in self.players

    with World(Waiting) as world:
        world.events = events
        yield world.start()


def test_a_player_stays_in_a_zone_until_their_call_has_ended(world):
    heading = [0]
    client = world.enter(lambda _: Controls(dx=heading[0]))
    home = world.hero(client).game
    heading[0] = 1 if world.hero(client).x < 1000 else -1
    requests = []
    while world.hero(client) is None or world.hero(client).game is home:
        assert world.now < 40
        requests.append(client.game.wait(0.4))
        world.wait(0.7)
    world.wait(1)
    assert {(request.status, request.result) for request in requests} == {("confirmed", True)}
    client.close()
    world.wait(1.5)
    assert world.events == ["joining", "left"]


def test_a_node_that_closes_saves_what_on_stop_did(world):
    node = world.node_at((first := world.owned(Sheep)[0]).x, first.y)
    zones = [zone.game for zone in node.zone_host.zones.values()]
    theirs = {sheep.id for sheep in world.owned(Sheep) if sheep.game in zones}
    world.events.append("closing")
    node.close()
    world.events.remove("closing")
    world.until(lambda: world.is_settled and len(world.owned(Sheep)) == 20)
    assert {sheep.id for sheep in world.owned(Sheep) if sheep.steps < 0} == theirs != set()


def test_a_player_whose_node_dies_in_on_join_has_no_on_leave_and_joins_anew(world):
    client = world.join()
    world.until(lambda: world.events)
    world.wait(1)
    (node,) = [
        n for n in world.nodes for z in n.zone_host.zones.values() if z.room.authority.seats.taken
    ]
    node.frozen_until = float("inf")
    world.until(lambda: client.connected or client.error, 40)
    assert "left" not in world.events
    assert world.hero(client if client.connected else world.enter())
