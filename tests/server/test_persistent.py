"""Persistent entities, with no file: they are put away when their owner leaves, and come back."""

import pytest
from saved_game import ANN, BOB, Arrow, Character, Controls, First, Job, Pet, enter, leave, release
from support import run_until

import tickwire as tw
from tickwire.cluster.simulation import SimulatedWorld
from tickwire.testing import Link, Simulation

Hero = First.Hero


def ticket(account):
    return tw.types.Ticket(tw.types.Account(account))


def test_what_is_persistent_is_back_before_on_join_with_its_values_ids_and_references():
    sim = Simulation(First)
    world, chest = sim.game.world, sim.game.chest
    ann, hero = enter(sim)
    pet, arrow = (world.spawn(each, owner=hero.owner) for each in (Pet(name="Rex"), Arrow()))
    hero.x, hero.gold, hero.job, hero.secret = 1 / 3, 9, Job.SMITH, b"\xff\0"
    hero.bag, hero.skills, hero.friends = ["axe"], {"b": 0.1, "a": 2}, [pet, arrow, chest]
    hero.leader, chest.opened_by = hero.owner, hero
    leave(sim, ann)
    assert world.all(tw.Entity) == [chest] and chest.opened_by is None
    assert enter(sim, BOB)[1].gold == 0

    ann, back = enter(sim)
    (rex,) = world.all(Pet)
    assert (back.id, back.x, back.gold) == (hero.id, 1 / 3, 9)
    assert (back.job, back.secret, back.bag) == (Job.SMITH, b"\xff\0", ["axe"])
    assert list(back.skills.items()) == [("b", 0.1), ("a", 2)]
    assert back.friends == [rex, chest] and chest.opened_by is back and world.all(Arrow) == []
    assert back.leader is back.owner is rex.owner and rex.name == "Rex"
    sim.run(0.5)
    assert ann.view.get(chest.id).opened_by.bag == ["axe"]


def test_an_account_has_its_character_on_any_device_and_no_other_account_does():
    sim = Simulation(First)
    client, hero = enter(sim, ANN, ticket=ticket("ann"))
    hero.gold = 5
    leave(sim, client)
    assert enter(sim, ANN, ticket=ticket("sister"))[1].gold == 0
    assert enter(sim, ANN)[1].gold == 0
    assert enter(sim, BOB, ticket=ticket("ann"))[1].gold == 5


def test_on_leave_can_despawn_or_give_away_what_would_be_put_away():
    class Harsh(First):
        def on_leave(self, player):
            self.world.all(Pet)[0].owner = None
            self.world.despawn(self.world.all(Hero)[0])

    sim = Simulation(Harsh)
    ann, hero = enter(sim)
    pet = sim.game.world.spawn(Pet(), owner=hero.owner)
    leave(sim, ann)
    assert enter(sim)[1].id != hero.id and sim.game.world.all(Pet) == [pet]


def test_a_refused_player_keeps_their_character_and_gains_none():
    class Shut(First):
        is_shut = False

        def on_join(self, player):
            super().on_join(player)
            if self.is_shut:
                self.world.spawn(Pet(), owner=player)
                raise tw.Refused("shut")

    sim = Simulation(Shut)
    ann, hero = enter(sim)
    hero.gold = 3
    leave(sim, ann)
    sim.game.is_shut, refused = True, sim.join(identity=ANN)
    run_until(sim, lambda: refused.error)
    assert sim.game.world.all(Hero) == []
    sim.game.is_shut = False
    assert enter(sim)[1].gold == 3 and sim.game.world.all(Pet) == []


def test_a_player_who_is_back_before_their_last_calls_have_run_has_one_character():
    class Slow(First):
        rpc_rate = 5

    sim = Simulation(Slow)
    ann, hero = enter(sim)
    for _ in range(60):
        ann.view.get(hero.id).earn(1)
    sim.run(0.1)
    ann.close()
    sim.run(0.1)
    assert len(sim.game.players) == 1
    _, back = enter(sim)
    assert (back.id, back.gold) == (hero.id, 60) and sim.game.world.all(Hero) == [back]


@pytest.mark.parametrize("seed", range(3))
def test_a_watcher_and_a_replay_see_a_character_that_goes_and_comes_at_once(seed, tmp_path):
    class Rare(First):
        send_rate = 4

    with Simulation(Rare, seed, record=tmp_path / "a.twr") as sim:
        watcher, _ = enter(sim, BOB, link=Link.named("bad"))
        for gold in range(1, 7):
            ann, hero = enter(sim, play=lambda client: Controls(dx=1))
            hero.gold += 1
            sim.run(0.05 * (gold + seed))
            ann.close()
        ann, hero = enter(sim)
        sim.run(2)
        for client in watcher, ann:
            shown = client.view.get(hero.id)
            assert (shown.gold, shown.owner.id) == (6, ann.player.id)
            assert shown.x == pytest.approx(hero.x, abs=0.01) and len(client.view.all(Hero)) == 2
    with tw.Replay(Rare, tmp_path / "a.twr") as replay:
        replay.advance(sim.now - 0.5)
        assert replay.view.get(hero.id).gold == 6


def test_post_init_gives_local_attributes_and_changes_no_saved_field():
    class Hero(Character):
        gold: int = 0

        def __post_init__(self):
            self.gold += 10
            self._path = []

    sim = Simulation(release(Hero))
    leave(sim, enter(sim)[0])
    _, back = enter(sim)
    assert (back.gold, back._path) == (10, [])


def test_a_new_host_has_the_characters_of_those_who_had_left():
    class Moving(First):
        host_migration = True

    sim = Simulation(Moving)
    host, _ = enter(sim, BOB, host=True)
    guests = [enter(sim, None)[0] for _ in range(2)]
    ann, hero = enter(sim)
    hero.gold, old = 8, sim.game
    leave(sim, ann)
    sim.run(1)
    host.close()
    run_until(sim, lambda: sim.game is not old and all(each.connected for each in guests))
    assert enter(sim)[1].gold == 8


@pytest.mark.parametrize("mode", ["rollback", "lockstep"])
def test_peers_agree_on_a_character_that_was_put_away_before_some_of_them_came(mode):
    def join(identity):
        peer = sim.join(Link.named("typical"), lambda _: Controls(dx=1), 20, identity=identity)
        run_until(sim, lambda: peer.connected)
        sim.run(0.5)
        return peer

    sim = Simulation(First, mode=mode)
    first, ann = join(BOB), join(ANN)
    (hero,) = [each for each in ann.view.all(Hero) if each.owner is ann.player]
    hero.earn(4)
    sim.run(1)
    ann.close()
    run_until(sim, lambda: len(first.view.all(Hero)) == 1)
    late, ann = join(None), join(ANN)
    sim.run(1)
    assert [peer.view.get(hero.id).gold for peer in (first, late, ann)] == [4, 4, 4]


def test_a_world_in_zones_refuses_persistent_entities_at_the_start():
    class Split(First):
        zones, interest = tw.Zones((0, 0, 999, 999), axes=("x", "y")), tw.Radius(50)

    with pytest.raises(ValueError, match="Hero is persistent"), SimulatedWorld(Split) as sim:
        sim.add_node()


def test_a_game_may_have_its_own_persistent_and_on_stop():
    class Decal(tw.Entity):
        persistent: bool = True

    class Train(tw.Game):
        entities, calls = (Decal,), []

        def on_join(self, player):
            self.calls.append(len(self.world.all(Decal)))
            self.world.spawn(Decal(), owner=player)

        def on_stop(self, station):
            self.calls.append(station)

    class Bus(tw.Game):
        on_stop: bool = True

    with Simulation(Train) as sim, Simulation(Bus) as other:
        for _ in range(2):
            client = sim.join(identity=ANN)
            sim.run(0.5)
            leave(sim, client)
    assert Train.calls == [0, 0] and other.game.on_stop is True


def test_fields_lists_what_a_class_declares():
    names = ["x", "job", "bag", "skills", "secret", "friends", "leader", "gold"]
    assert [field.name for field in tw.fields(Hero)] == names
    assert tw.fields(Hero(gold=3))[2] == ("bag", [], "owner", ())
    assert [field.name for field in tw.fields(First)] == ["visits", "present", "stops"]
    with pytest.raises(TypeError, match="an entity, a game"):
        tw.fields(3)
