"""Restoring a world runs `__post_init__`, which is game code, and so may spawn or make calls."""

from types import SimpleNamespace

import tickwire as tw
from tickwire.game.accessors import store_of
from tickwire.game.saved_state import SavedWorld, restore_world
from tickwire.testing import Simulation


class Dock(tw.Entity):
    pass


class Flare(tw.Entity):
    pass


class Boat(tw.Entity):
    dock: Dock | None

    def __post_init__(self):
        self.dock.world.spawn(Flare())


class Harbour(tw.Game):
    entities = (Dock, Flare, Boat)

    def on_join(self, player):
        self.world.spawn(Boat(dock=self.world.spawn(Dock())))


def contents(game):
    return [(each.id, type(game.world.get(each.id))) for each in game.world.all(tw.Entity)]


def test_a_new_host_has_the_old_ones_entities_though_post_init_spawns():
    class Moving(Harbour):
        host_migration = True

    sim = Simulation(Moving)
    host, _ = sim.join(host=True), sim.join()
    sim.run(0.5)
    old, before = sim.game, contents(sim.game)
    host.close()
    sim.run(1)
    assert sim.game is not old
    assert contents(sim.game) == before


def test_a_newcomer_among_peers_gives_the_same_ids_though_post_init_spawns():
    sim = Simulation(Harbour, mode="lockstep", players=1)
    first = sim.join()
    sim.run(0.3)
    second = sim.join()
    sim.run(1)
    assert len(contents(first.simulated)) == 6
    assert contents(second.simulated) == contents(first.simulated)


def test_an_id_that_is_given_during_a_load_is_not_given_again():
    game, flare = Simulation(Harbour).game, Flare()

    def load(saved):
        game.world.spawn(flare)
        return []

    store = store_of(game)
    world = SavedWorld(0, store.next_id, 0, None, [], None)
    restore_world(store, SimpleNamespace(load=load), world)
    assert game.world.spawn(Dock()).id != flare.id


def test_a_new_host_does_not_repeat_the_calls_that_post_init_makes():
    heard = []

    class Bell(tw.Entity):
        @tw.rpc("all")
        def ring(self):
            heard.append(self.game)

    class Buoy(tw.Entity):
        bell: Bell | None

        def __post_init__(self):
            self.bell.ring()

    class Bay(tw.Game):
        entities, host_migration = (Bell, Buoy), True

        def on_restore(self, data):
            self.world.all(Bell)[0].ring()

    sim = Simulation(Bay)
    host, guest = sim.join(host=True), sim.join()
    sim.run(0.5)
    sim.game.world.spawn(Buoy(bell=sim.game.world.spawn(Bell())))
    sim.run(0.5)
    assert heard.count(guest.game) == 1
    host.close()
    sim.run(1.5)
    assert guest.server and heard.count(guest.game) == 2  # The second is from `on_restore`.


def test_a_newcomer_among_peers_keeps_a_viewpoint_from_on_start():
    class Watched(tw.Game):
        def on_start(self):
            self.add_bot().viewpoint = (5, 6)

    sim = Simulation(Watched, mode="lockstep", players=1)
    first = sim.join()
    sim.run(0.3)
    second = sim.join()
    sim.run(1)
    assert [each.simulated.players[0].viewpoint for each in (first, second)] == [(5, 6)] * 2
