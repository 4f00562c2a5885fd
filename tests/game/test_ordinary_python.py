"""A game class is an ordinary class: what is fine elsewhere in Python must be fine here."""

import dataclasses

import pytest
from arena import Arena, Controls, Ship
from support import game_with, joined, own

import tickwire as tw
from tickwire.game.accessors import store_of
from tickwire.game.saved_state import SavedPlayer
from tickwire.testing import Simulation


def test_an_entity_may_be_called_player():
    class Ball(tw.Entity):
        holder: "Player | None"
        fan: tw.Player | None

    class Player(tw.Entity):
        pass

    class Match(tw.Game):
        entities = (Player, Ball)

    sim, client = joined(Match)
    player = sim.game.world.spawn(Player())
    sim.game.world.spawn(Ball(holder=player, fan=sim.game.players[0]))
    sim.run(1)
    (ball,) = client.view.all(Ball)
    assert (ball.holder, ball.fan) == (client.view.get(player.id), client.player)


def test_private_names_are_the_games_own():
    class Body(Ship):
        def __post_init__(self):
            self._shape = self._place = self._id = self._teleports = "mine"

        @tw.rpc("server")
        def poke(self) -> str:
            return self._shape

    def start(self):
        self._players = self._schema = self._owner = {}

    sim, client = joined(game_with(Body, on_start=start))
    request = own(client, Body).poke()
    sim.run(1)
    assert (request.result, len(sim.game.players)) == ("mine", 1)


def test_an_entity_may_have_its_own_equality():
    class Card(tw.Entity):
        rank: int

        def __eq__(self, other):
            return self.rank == other.rank

    class Table(tw.Game):
        entities = (Card,)
        hand: list[Card]
        seats: dict[int, Card]

    sim, client = joined(Table)
    first, second, third = (sim.game.world.spawn(Card()) for _ in range(3))
    sim.game.hand, sim.game.seats = [first], {1: first}
    sim.run(1)
    sim.game.hand[0] = second
    sim.game.world.despawn(third)
    sim.run(1)
    assert (client.game.hand[0].id, client.game.seats[1].id) == (second.id, first.id)


def test_a_despawn_leaves_other_items_exact_and_what_has_gone_cannot_be_added():
    class Mob(tw.Entity):
        pass

    class Hunt(tw.Game):
        entities = (Mob,)
        threat: dict[Mob, float] = tw.field(step=1)

    sim = Simulation(Hunt)
    kept, gone = sim.game.world.spawn(Mob()), sim.game.world.spawn(Mob())
    sim.game.threat[kept] = 0.25
    sim.game.world.despawn(gone)
    sim.run(1)
    sim.game.threat[gone] = 1
    sim.run(1)
    assert sim.game.threat == {kept: 0.25}


def test_a_mixins_rpc_may_be_overridden_and_call_super():
    class Greeter:
        @tw.rpc("server")
        def greet(self) -> str:
            return "hello"

    class Sign(Greeter, tw.Entity):
        @tw.rpc("server")
        def read(self) -> str:
            return "stop"

    class Town(Greeter, tw.Game):
        entities = (Sign,)

    class LoudTown(Town):
        @tw.rpc("server")
        def greet(self) -> str:
            return super().greet().upper()

    sim = Simulation(LoudTown)
    client = sim.join(game=Town)
    sim.run(1)
    sim.game.world.spawn(Sign(), owner=sim.game.players[0])
    sim.run(1)
    requests = client.game.greet(), own(client, Sign).greet(), own(client, Sign).read()
    sim.run(1)
    assert [request.result for request in requests] == ["HELLO", "hello", "stop"]


def test_a_diamond_takes_its_default_in_pythons_order():
    class Unit(tw.Entity):
        health: int = 10

    class Flying(Unit):
        pass

    class Armoured(Unit):
        health = 50

    assert type("Gunship", (Flying, Armoured), {})().health == 50


def test_a_bot_can_take_a_leavers_seat_in_a_full_game():
    class Solo(Arena):
        max_players = 1

        def on_leave(self, player):
            self.add_bot()

    sim, client = joined(Solo)
    client.close()
    sim.run(1)
    assert [player.id for player in sim.game.players] == [2]


def test_a_loop_that_dropped_writes_would_make_endless_is_stopped():
    class Looter(Ship):
        def control(self, controls, dt):
            while controls.fire and self.game.round:
                self.game.round -= 1

    sim, client = joined(game_with(Looter))
    client.update(Controls(fire=True))
    with pytest.raises(tw.UsageError, match="is_authority"):
        sim.run(1)


def test_things_that_cannot_work_say_so():
    @dataclasses.dataclass
    class Twice(tw.Entity):
        x: float = 0

    class Late(tw.Game):
        def __init__(self):
            self.tick_rate = 20

    with pytest.raises(tw.DeclarationError, match="remove @dataclass"):
        Twice()
    with pytest.raises(tw.DeclarationError, match=r"Late\.tick_rate is a setting"):
        Simulation(Late)


def test_an_entity_that_is_false_is_still_a_viewpoint_after_a_restore():
    class Cart(tw.Entity):
        x: float
        load: list[int]

        def __len__(self):
            return len(self.load)

    class Mine(tw.Game):
        entities = (Cart,)

    sim, _ = joined(Mine)
    player, cart = sim.game.players[0], sim.game.world.spawn(Cart())
    player.viewpoint = cart
    store = store_of(sim.game)
    SavedPlayer.capture(player, "", store.schema).restore_references(player, store)
    assert player.viewpoint is cart


def test_a_handler_may_replace_the_games_step_from_that_tick_on():
    class Phases(tw.Game):
        began: int
        first_played: int

        @tw.rpc("server")
        def begin(self):
            self.began, self.step = self.tick, self.play

        def play(self, dt):
            self.first_played = self.first_played or self.tick

    sim, client = joined(Phases)
    client.game.begin()
    sim.run(0.3)
    assert sim.game.first_played == sim.game.began > 0
