"""The tools that read a game's declarations, on games with structured fields."""

import random
from dataclasses import dataclass

from quarry_game import Controls, Digger, Hello, Item, Quarry, Tile, Vec

import tickwire as tw
from tickwire.game.game import schema_of
from tickwire.testing import Link, Simulation
from tickwire.tools.lab.generated_input import InputGenerator, any_hello, any_value, max_input
from tickwire.tools.lab.trial import Trial, TrialSetup


def test_generated_input_sweeps_each_part_of_a_control():
    bot = InputGenerator(Quarry, 1)
    given = [bot.controls(tick / 10, pressing=True) for tick in range(100)]
    assert {(each.move.x > 0, each.move.y > 0) for each in given} == {
        (x, y) for x in (False, True) for y in (False, True)
    }
    assert {each.stance for each in given} == {"stand", "duck"}
    assert None in (digs := {each.dig for each in given}) and len(digs) > 20
    assert max_input(Quarry) == Controls(move=Vec(1, 1), dig=(2047, 2047))


def test_generated_arguments_and_hellos_are_valid_and_varied():
    sim, rng = Simulation(Quarry), random.Random(1)
    sim.game.add_bot(hello=Hello("Al"))
    sim.run(0.1)
    kind = next(rpc for rpc in schema_of(Quarry).shapes[0].rpcs if rpc.result).result
    values = [kind.check(any_value(kind, sim.game, rng)) for _ in range(60)]
    assert len({type(value[1]) for value in values}) == 7
    assert all(value[0][0].kind and all(value[2:]) for value in values)
    assert len({any_hello(Quarry, seed).name for seed in range(9)}) > 5


def test_a_hello_that_checks_itself_is_generated_until_it_passes():
    @dataclass
    class Seat:
        number: int

        def __post_init__(self):
            if self.number < 0:
                raise ValueError("no such seat")

    class Hall(tw.Game):
        hello_class = Seat

    assert all(any_hello(Hall, seed).number >= 0 for seed in range(9))


def test_the_lab_measures_an_int_position_in_a_tuple():
    class Ant(tw.Entity):
        pos: tuple[int, int]

        def step(self, dt: float) -> None:
            self.pos = (self.pos[0] + 7, 0)

    class Nest(tw.Game):
        entities = (Ant,)

        def on_start(self) -> None:
            self.world.spawn(Ant())

        def step(self, dt: float) -> None:
            for player in self.players:
                self.world.as_seen_by(player)

    figures = Trial(TrialSetup(Nest, Link, fps=30), 2).run()
    assert figures.shots and figures.agreement == 1
    assert figures.drawn_path[-1][0] > figures.drawn_path[0][0]


def test_the_dashboard_names_declared_fields_and_finds_every_position():
    sim = Simulation(Quarry)
    sim.join(play=lambda _: Controls(move=Vec(1, -1)), fps=30, hello=Hello("Al"))
    for x in range(4):
        sim.game.tiles[x, 0] = Tile.AIR
        sim.run(0.6)
        details = sim.server.overview("").details
    named = {(type, field) for type, field, _ in details["fields"]}
    assert {("Digger", "pos"), ("Quarry", "tiles")} <= named
    assert not any("." in field for _, field in named)
    places = {each["name"]: each["dots"][0][:2] for each in details["types"]}
    assert places == {
        "Digger": [*sim.game.world.all(Digger)[0].pos],
        "Cart": [-3, 2],
        "Bat": [3, -3],
    }


def test_a_misprediction_does_not_print_a_whole_large_value():
    words = str(tw.types.Misprediction(9, 6, "Hero", 1, "bag", [Item("a")] * 5000, [1, 2]))
    assert len(words) < 1000 and "...], but the server has [1, 2] (last" in words
