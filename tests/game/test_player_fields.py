"""A `player_class`: its fields on servers, between peers and in replays."""

import dataclasses
from collections import deque

import pytest
from club_game import Club, Controls, Hero, Member, Pet
from support import joined, run_until

import tickwire as tw
from tickwire.game.game import schema_of
from tickwire.testing import Link, Simulation

MODES = ["server", "rollback", "lockstep"]


def club(mode="server", names=("Red", "Blue"), game=Club, **options):
    """Each client has `seen`, its events so far, and `cheers`, the presses that it has to give."""
    sim = Simulation(game, mode=mode, **options)
    return sim, [enter(sim, name) for name in names]


def enter(sim, name, **options):
    def play(client):
        client.seen += client.events
        client.cheers, cheer = max(client.cheers - 1, 0), client.cheers > 0
        return Controls(cheer=cheer)

    client = sim.join(Link(rtt=0.06), play, 30, hello=name, **options)
    client.seen, client.cheers = [], 0
    run_until(sim, lambda: client.connected)
    sim.run(0.5)
    return client


def changes(client):
    found = [e for e in client.seen if isinstance(e, tw.Changed) and isinstance(e.entity, Member)]
    return [(e.entity.name, e.field, e.old, e.new) for e in found]


@pytest.mark.parametrize("mode", MODES)
def test_fields_reach_everyone_and_late_joiners_and_give_events(mode):
    sim, (red, blue) = club(mode)
    red.cheers = 1
    sim.run(0.5)
    request = red.game.award("first")
    sim.run(0.7)
    late = enter(sim, "Late")
    assert request.result == "Red"
    for client in (red, blue, late):
        first = client.game.players[0]
        assert type(first) is Member
        assert [each.title() for each in client.game.players] == [
            "Red of 2",
            "Blue of 1",
            "Late of 2",
        ]
        assert (first.score, first.badges) == (1, ["first"])
        assert first.owned(Hero) == [first.hero] == client.view.all(Hero)[:1]
    public = [each for each in changes(blue) if each[1] != "gold"]
    assert public == [("Red", "score", 0, 1), ("Red", "badges", [], ["first"])]
    assert changes(late) == []


@pytest.mark.parametrize("mode", MODES)
def test_no_entity_shows_for_them(mode):
    sim, (red, blue) = club(mode)
    blue.close()
    sim.run(1)
    for world in (sim.game.world, red.view):
        assert [type(each) for each in world.all(tw.Entity)] == [Hero]
        assert [id for id in range(20) if world.get(id)] == [world.all(Hero)[0].id]
    things = [e.entity for e in red.seen if isinstance(e, tw.Spawned | tw.Despawned)]
    assert [type(each) for each in things] == [Hero] * 3
    with pytest.raises(tw.UsageError, match="a Member is not an entity"):
        red.view.all(Member)


@pytest.mark.parametrize("mode", MODES)
def test_one_who_has_left_keeps_their_last_values(mode):
    sim, (red, blue) = club(mode)
    blue.close()
    sim.run(1)
    rosters = [e for e in red.seen if isinstance(e, tw.Changed) and e.field == "players"]
    assert [each.name for each in rosters[-1].old] == ["Red", "Blue"]
    assert red.game.left == ["Blue"]
    assert rosters[-1].old[1].owned(Hero) == []


def test_audiences_checks_and_references():
    sim, (red, blue) = club()
    first, second = sim.game.players
    first.gold, first.strikes, first.rival = 70, 2, second
    sim.run(0.5)
    assert [(c.game.players[0].gold, c.game.players[0].strikes) for c in (red, blue)] == [
        (70, 0),
        (5, 0),
    ]
    assert blue.game.players[0].rival is blue.player
    with pytest.raises(ValueError, match=r"Member\.gold must be from 0"):
        first.gold = -1
    with pytest.raises(AttributeError, match="read-only"):
        red.player.name = "Cheat"
    with pytest.raises(AttributeError, match="Only the server has a hello"):
        _ = red.player.hello
    blue.close()
    sim.run(1)
    assert first.rival is red.player.rival is None


def test_predicted_code_reads_fields_and_finds_its_own_spawns():
    sim, (red,) = club(names=["Red"])
    red.cheers = 1
    run_until(sim, lambda: red.player.hero.pets)
    assert (red.player.score, len(red.player.owned(Pet))) == (0, 1)
    sim.run(1)
    assert (red.player.score, red.player.hero.seen_team, red.stats.corrections) == (1, 2, 0)


def test_a_field_serves_a_group_and_gives_no_vision():
    class Scout(Member):
        x: float = 0
        y: float = 0

    class Teams(Club):
        player_class, interest = Scout, tw.Group("team") | tw.Radius(10)

    sim, (red, _) = club(game=Teams)
    sim.game.players[1].hero.x = 900
    sim.game.world.spawn(Pet(team=7))
    sim.run(0.5)
    assert [each.team for each in red.view.all(tw.Entity)] == [2]
    assert [each.name for each in red.game.players] == ["Red", "Blue"]
    sim.game.players[0].team = 1
    sim.run(0.5)
    assert [each.team for each in red.view.all(tw.Entity)] == [2, 1]


def test_fields_that_arrive_after_their_player_give_events():
    class Wordy(Club):
        def on_join(self, player):
            super().on_join(player)
            player.badges = [str(n * 7919) for n in range(3000)]

    sim, (red,) = club(game=Wordy, names=["Red"])
    names = {}

    def follow():
        for event in red.seen:
            if isinstance(event, tw.Changed) and event.field == "players":
                names.update((each.id, each.name) for each in event.new)
            elif isinstance(event, tw.Changed) and event.field == "name":
                names[event.entity.id] = event.new
        red.seen = []
        return names.get(2) == "Blue"

    sim.join(hello="Blue")
    run_until(sim, follow, limit=3)


@pytest.mark.parametrize("mode", MODES)
def test_a_replay_has_them(mode, tmp_path):
    sim, (red, _) = club(mode, record=tmp_path / "club.replay")
    red.cheers = 1
    red.game.invite("Robot")
    sim.run(1)
    sim.close()
    with tw.Replay(Club, tmp_path / "club.replay") as replay:
        replay.verify()
        events = []
        while replay.time < replay.duration - 0.3:
            replay.advance(0.1)
            events += replay.events
        first = replay.game.players[0]
        assert [each.name for each in replay.game.players] == ["Red", "Blue", "Robot"]
        assert tw.Changed(first, "score", 0, 1) in events
        replay.seek(0.3)
        assert (first.name, first.score) == ("Red", 0)


def test_a_peer_has_owned_without_a_player_class():
    class Plain(tw.Game):
        entities = (Pet,)
        counts: list[int]

        def on_join(self, player):
            self.world.spawn(Pet(), owner=player)
            self.counts.append(len(player.owned(Pet)))

    sim = Simulation(Plain, mode="rollback")
    peer = sim.join()
    sim.run(0.2)
    assert (peer.game.counts, peer.player.owned(Pet)) == ([1], peer.view.all(Pet))


def test_a_game_may_have_its_own_uses_for_the_names():
    class Flag(tw.Entity):
        owned: bool = True

    class Old(tw.Game):
        entities, interest, player_class = (Flag,), tw.Group("owned"), Flag
        hello_class: str = "greeting"

        def on_join(self, player):
            self.world.spawn(self.player_class())
            self.world.spawn(self.player_class(), owner=player)
            player.hello = self.hello_class = "hi"

    sim = Simulation(Old)
    client = sim.join()
    sim.run(0.5)
    assert (len(client.view.all(Flag)), client.game.hello_class) == (2, "hi")
    assert "the hello" not in schema_of(Old).description


def test_mistakes_in_a_declaration():
    def game(cls):
        return type("Mine", (tw.Game,), {"player_class": cls})

    for name in ("id", "address", "owned", "owner"):
        with pytest.raises(tw.DeclarationError, match=f"Tickwire uses the name '{name}'"):
            game(type("Odd", (tw.Player,), {"__annotations__": {name: int}}))
    with pytest.raises(tw.DeclarationError, match="cannot be a dataclass"):
        game(dataclasses.dataclass(type("Odd", (tw.Player,), {"__annotations__": {"n": int}})))
    with pytest.warns(UserWarning, match="must be a subclass of tw.Player"):
        game(Pet)


def test_a_client_with_other_fields_is_told_which():
    class Ranked(Member):
        rank: int

    sim = Simulation(type("Newer", (Club,), {"player_class": Ranked}))
    client = sim.join(game=Club, hello="Red")
    sim.run(0.5)
    assert "only the server has (player).rank" in client.error.reason


@pytest.mark.parametrize(
    ("hint", "own_hint", "own", "values"),
    [
        (tuple[int, int], tuple[int, int], (1, 2), [(1, 2), (2, 1)]),
        (frozenset[int], frozenset[int], frozenset({1, 2}), [frozenset({1, 2}), frozenset({1})]),
        (int, tuple[int, ...], (1, 3), [1, 2]),
        (int, deque[int], deque([1, 3]), [1, 2]),
    ],
)
def test_a_group_can_be_a_tuple_or_one_of_several_values(hint, own_hint, own, values):
    unit = type(tw.Entity)("Unit", (tw.Entity,), {"__annotations__": {"team": hint}})
    member = type(tw.Player)("Member", (tw.Player,), {"__annotations__": {"team": own_hint}})
    settings = {"entities": (unit,), "player_class": member, "interest": tw.Group("team")}
    sim, client = joined(type("Game", (tw.Game,), settings))
    sim.game.players[0].team = own
    for value in values:
        sim.game.world.spawn(unit(team=value))
    sim.run(0.3)
    assert [each.team for each in client.view.all(unit)] == values[:1]
