"""The dashboard's kick of a player who has crossed a border since the operator chose them."""

import logging

import pytest
from simulated_zones import World
from zoned_game import Controls, Realm

import tickwire as tw


def cross(world):
    """Returns the client, and the node, the zone and the handle that it had before it crossed."""
    controls = [Controls()]
    client = world.enter(lambda _: controls[0])
    node = world.node_at(940, 500)
    shown = map(node.endpoint.overview, node.endpoint.overview("").rooms)
    (home,) = [each for each in shown if each.details["players"]]
    controls[0] = Controls(dx=1)
    world.until(lambda: any(p.id == client.player.id for p in world.at(1100, 500).players))
    return client, node, home.details["players"][0]["handle"]


def test_they_are_kicked_in_their_new_zone():
    with World(Realm).start(nodes=1) as world:
        client, node, handle = cross(world)
        node.endpoint.kick(handle, "told to")
        world.until(lambda: client.error)
        assert (client.error.cause, client.error.reason) == (tw.Cause.KICKED, "kicked: told to")


def test_on_another_node_they_are_not_reported_as_kicked(caplog):
    caplog.set_level(logging.INFO, "tickwire")
    with World(Realm).start(nodes=4) as world:
        client, node, handle = cross(world)
        with pytest.raises(LookupError):
            node.endpoint.kick(handle, "")
        world.wait(0.5)
        assert client.connected and "kicked" not in caplog.text
        world.node_at(1100, 500).endpoint.kick(handle, "")
        world.until(lambda: client.error)
