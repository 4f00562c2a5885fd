import enum
import subprocess
import sys
from typing import Annotated, ClassVar

import pytest
from arena import Controls, Ship
from paths import HELPERS
from support import joined

import tickwire as tw
from tickwire.testing import Simulation


def declare(base, annotation, value=...):
    namespace = {"__annotations__": {"it": annotation}} | ({} if value is ... else {"it": value})
    return type("Thing", (base,), namespace)


@pytest.mark.parametrize(
    ("annotation", "value", "words"),
    [
        (set[list[int]], ..., "be in a set"),
        (list, ..., "cannot be sent"),
        (complex | None, ..., "cannot be sent"),
        (list[object], ..., "cannot be sent"),
        (dict[list[int], int], ..., "cannot be a key"),
        (Ship, ..., r"write 'Ship \| None'"),
        (float, tw.field(step=0), "step must be a positive"),
        (float, tw.field(step=float("nan")), "step must be a positive"),
        (float, tw.field(min=2, max=1), "min"),
        (float, tw.field(max=1e30), "larger step"),
        (float, tw.field(default=5, max=1), "bad default"),
        (float, tw.field(audience="team"), "audience"),
        (float, tw.field(rate=0), "rate"),
        (float, "1", "bad default"),
        (int, tw.field(step=5), "no step"),
        (int, tw.angle(), "must be a float"),
        (float, tw.rotation(), "Quaternion"),
        (str, tw.field(max=3), "only to numbers"),
        (bool, tw.press(), "tw.Input"),
        ("list[", ..., "cannot read"),
    ],
)
def test_a_bad_field_names_its_class_and_itself(annotation, value, words):
    with pytest.raises(tw.DeclarationError, match=rf"Thing\.it.*{words}"):
        declare(tw.Entity, annotation, value)


@pytest.mark.parametrize(
    ("annotation", "value"), [(str, ...), (float, tw.press()), (int, tw.field(rate=5))]
)
def test_a_bad_input(annotation, value):
    with pytest.raises(tw.DeclarationError, match=r"Thing\.it"):
        declare(tw.Input, annotation, value)


@pytest.mark.parametrize(
    ("base", "namespace", "words"),
    [
        (tw.Entity, {"x": tw.field()}, r"Thing\.x needs a type"),
        (tw.Entity, {"__annotations__": {"owner": int}}, r"Thing\.owner"),
        (tw.Entity, {"control": lambda self: None}, r"control\(self, controls, dt\)"),
        (tw.Entity, {"__annotations__": {f"f{n}": int for n in range(95)}}, "more than 94"),
        (tw.Game, {"__annotations__": {"players": int}}, r"Thing\.players"),
        (tw.Game, {"step": lambda self: None}, r"step\(self, dt\)"),
        (tw.Game, {"tick_rate": 0}, r"Thing\.tick_rate"),
        (tw.Game, {"send_rate": 120}, r"Thing\.send_rate"),
        (tw.Game, {"entities": Ship}, r"\(Ship,\)"),
        (tw.Game, {"entities": (int,)}, "not a subclass"),
        (tw.Game, {"entities": (Ship,)}, r"Thing\.controls"),
        (tw.Game, {"controls": Controls()}, r"Thing\.controls"),
        (tw.Game, {"__annotations__": {"it": "Typo | None"}}, r"Thing\.it refers to Typo"),
        (tw.Game, {"f": tw.rpc("client")(lambda self: None)}, r"Thing\.f.*'client'"),
        (tw.Game, {"f": tw.rpc("owner")(lambda self: None)}, "no owner"),
        (tw.Game, {"f": tw.rpc("all")(lambda self, a: None)}, r"Thing\.f\(a\) needs a type"),
        (tw.Game, {"f": tw.rpc("all")(lambda self, *a: None)}, r"Thing\.f\(a\)"),
    ],
)
def test_a_bad_class(base, namespace, words):
    with pytest.raises(tw.DeclarationError, match=words):
        type("Thing", (base,), namespace)


def test_rpc_without_a_destination():
    with pytest.raises(tw.DeclarationError, match="say where it runs"):
        tw.rpc(lambda self: None)


def test_string_annotations_see_local_and_later_names():
    class Mood(enum.Enum):
        CALM = 1

    class Cat(tw.Entity):
        mood: "Mood"
        friend: "Cat | None"
        foes: "list[Dog]"

        @tw.rpc("all")
        def hiss(self, at: "Dog", mood: "Mood"): ...

    class Dog(tw.Entity):
        pass

    class Yard(tw.Game):
        entities = (Cat, Dog)

    world = Simulation(Yard).game.world
    cat = world.spawn(Cat(foes=[world.spawn(Dog())]))
    assert (cat.mood, cat.friend, cat.foes) == (Mood.CALM, None, world.all(Dog))
    with pytest.raises(TypeError, match=r"Cat\.friend"):
        cat.friend = cat.foes[0]


def test_inheritance_mixins_and_what_is_not_a_field():
    class Hurtable:
        health: Annotated[int, tw.field(min=0)] = 10

    class Unit(Hurtable, tw.Entity):
        speed: ClassVar[float] = 3
        _scratch: set[int] | None = None
        x: float

    class Tank(Unit):
        health = 50
        fuel: float = 2

        def __init__(self, x):
            self.x = x
            self.sprite = "local"

    class War(tw.Game):
        tick_rate: int = 20
        entities = (Unit, Tank)

    sim, client = joined(War)
    sim.game.world.spawn(Tank(4))
    sim.game.world.spawn(Unit())
    sim.run(1)
    tank, unit = client.view.all(Unit)
    assert (tank.x, tank.health, tank.fuel, unit.health, unit.speed) == (4, 50, 2, 10, 3)
    assert not hasattr(tank, "sprite")
    assert client.view.all(Tank) == [tank]
    assert client.view.all(tw.Entity) == [tank, unit]
    with pytest.raises(ValueError, match="health"):
        Unit(health=-1)


@pytest.mark.processes
def test_a_game_passes_strict_type_checking(tmp_path):
    source = (HELPERS / "arena.py").read_text()
    (tmp_path / "good.py").write_text(
        source
        + """
client = tw.connect(Arena, "127.0.0.1:7777")
client.update(Controls(dx=1, fire=True))
xs: list[float] = [ship.x for ship in client.view.all(Ship)]
client.game.say("hello")

import copy
from typing import Any, assert_type

import pygame


class Hero(tw.Entity["Arena"], pygame.sprite.Sprite):
    x: float = 0

    def step(self, dt: float) -> None:
        assert_type(self.game, Arena)
        assert_type(self.world.get(1, Ship), Ship | None)
        assert_type(self.world.get(1), Any)


class Coin(pygame.sprite.Sprite, tw.Entity):
    value: int = 1


kinds: tuple[type[tw.Entity], ...] = (Hero, Coin)
assert_type(client.view.all(Hero), list[Hero])
assert_type(copy.copy(Hero(x=1)), Hero)
assert_type(Coin(value=2).game, Any)
class Member(tw.Player):
    name: str = ""
    gold: int = tw.field(audience="owner")
    hello: str

class Club(Arena):
    player_class, hello_class = Member, str

    def on_join(self, player: tw.Player) -> None:
        ships: list[Ship] = player.owned(Ship)

class Lounge(tw.Game):
    player_class, hello_class = Member, str

    def on_join(self, player: Member) -> None:
        player.name = player.hello
        self.add_bot(self.think, hello="Bot")

    def on_leave(self, player: Member) -> None: ...
    def think(self, player: Member) -> None: ...

tw.connect(Lounge, "127.0.0.1:7777", hello="Red")

from dataclasses import dataclass

@dataclass
class Item:
    count: int = 1

class Aim(tw.Input):
    tile: tuple[int, int] = tw.field(max=(255, 127))
    move: pygame.Vector2 = tw.field(min=-1, max=1)

class Miner(tw.Entity["Mine"]):
    pos: pygame.Vector2 = tw.field(step=0.01, wrap=(800, None))
    health: float = tw.field(default=100, glide=False)
    bag: list[Item | None] = tw.field(default_factory=lambda: [None] * 40)

    def control(self, controls: Aim, dt: float) -> None:
        self.pos += controls.move * dt
        tiles = self.game.tiles
        assert_type(tiles[controls.tile], int)
        assert_type(tiles[tiles.cell_at(self.pos.x, self.pos.y)], int)
        tiles[tiles.cell_at(self.pos)] += 1
        assert_type(tiles[1, 2:5], list[Any])
        assert_type(tiles.get((1, 2)), int | None)
        assert_type(tiles.get((1, 2), 0), int)
        tiles[1, 2] += 1
        tiles[:, 3] = 0
        tiles[:2, 3] = [1, 2]
        tiles.array[tiles.array > 3] = 0
        self.world.columns(Miner).pos.x += 1

class Mine(tw.Game):
    tiles: tw.Grid[int] = tw.grid(256, 256, max=255, cell=16)

    @tw.rpc("server")
    def take(self, item: Item, at: tuple[int, int]) -> Item | None:
        return item

Miner(pos=pygame.Vector2(1, 2), bag=[Item(), None])
Aim(tile=(1, 2))
tw.structure(complex, real=float, imag=float, frozen=True)
for event in client.events:
    if isinstance(event, tw.Changed):
        print(event.old, event.new, event.cells)
"""
    )
    wrong = ["client.game.say(3)", "Ship(z=1)", "Hero().game.sya", "client.view.get(1, Ship).x"]
    wrong += ['Miner().game.tiles[1, 2] = "a"', "Miner(bag=[1])"]
    (tmp_path / "bad.py").write_text("\n".join(["from good import *", *wrong]))
    command = [sys.executable, "-m", "mypy", "--strict", "good.py", "bad.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    errors = [line.split(": ")[0] for line in report.splitlines() if ": error:" in line]
    assert errors == [f"bad.py:{line}" for line in range(2, 8)], report
