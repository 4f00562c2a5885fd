"""What a server makes, and keeps, for clients who are simply playing."""

import gc
import math
from collections import Counter

import pytest

from tickwire._build import is_compiled
from tickwire.replication.entity_feed import EntityFeed
from tickwire.testing import Link, Simulation
from tickwire.tools.bench.crowd_game import Mover, Stick, crowd_at

REUSED = ("SentPacket", "SnapshotPart", "ReceivedInput")


def crowd(entities, link):
    sim = Simulation(crowd_at(30), seed=1)
    sim.game.prepare(entities, resting=0, seed=1)
    client = sim.join(link, lambda _: Stick(dx=math.sin(sim.now)), fps=30)
    sim.run(6)
    return sim, client


def instances(names):
    return [each for each in gc.get_objects() if type(each).__name__ in names]


def test_packets_receipts_and_inputs_are_the_same_objects_from_tick_to_tick():
    sim, client = crowd(100, Link(0.1))
    known = instances(REUSED)  # Holding them keeps their ids from being given to others.
    assert {type(each).__name__ for each in known} == set(REUSED)
    used = sim.game.players[0].inputs.used
    sim.run(5)
    assert client.connected
    assert sim.game.players[0].inputs.used >= used + 149
    assert {id(each) for each in instances(REUSED)} <= {id(each) for each in known}


def test_lost_packets_do_not_pile_up():
    link = Link(0.1, loss=0.2)
    sim, client = crowd(100, link)
    gc.collect()
    before = Counter(type(each).__name__ for each in instances(REUSED))
    sim.run(60)
    gc.collect()
    after = Counter(type(each).__name__ for each in instances(REUSED))
    assert client.connected
    assert all(after[name] < before[name] + 100 for name in REUSED)


@pytest.mark.skipif(not is_compiled(), reason="interpreted rows are objects")
def test_a_client_has_no_object_for_each_entity_that_it_sees():
    _, client = crowd(300, Link(0.1))
    assert len(client.view.all(Mover)) > 30
    assert not [each for each in gc.get_objects() if type(each) is EntityFeed]
