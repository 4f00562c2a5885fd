"""What a subclass keeps when it declares a field or an RPC again."""

from typing import Annotated

import pytest
from support import joined

import tickwire as tw
from tickwire.testing import Simulation


class Base(tw.Entity):
    gold: int = tw.field(default=5, min=0, max=99, audience="owner")
    heading: float = tw.angle(turn=360)
    tags: list[Annotated[str, tw.field(max_length=3)]] = tw.field(max_length=2)


def subclass(bases=(Base,), hints=None, **values):
    return type("Sub", bases, {"__annotations__": hints or {}, **values})


def gold_as_a_stranger_sees_it(cls):
    sim, client = joined(type("Town", (tw.Game,), {"entities": (cls,)}))
    sim.game.world.spawn(cls(gold=42))
    sim.run(0.5)
    return client.view.all(cls)[0].gold


@pytest.mark.parametrize(
    ("hints", "values", "default"),
    [
        ({}, {"gold": 7}, 7),
        ({}, {"gold": tw.field(default=7)}, 7),
        ({"gold": int}, {}, 5),
        ({"gold": int}, {"gold": 7}, 7),
        ({"gold": int}, {"gold": tw.field(default=7)}, 7),
        ({"gold": int}, {"gold": tw.field(min=10, rate=2)}, 10),
        ({"gold": float}, {"gold": 7.5}, 7.5),
        ({"gold": Annotated[int, tw.field(rate=2)]}, {"gold": 7}, 7),
    ],
)
def test_a_field_keeps_its_audience_and_range(hints, values, default):
    cls = subclass(hints=hints, **values)
    assert gold_as_a_stranger_sees_it(cls) == cls().gold == default
    with pytest.raises(ValueError, match="to 99"):
        cls(gold=100)


def test_a_subclass_can_say_otherwise():
    cls = subclass(hints={"gold": int}, gold=tw.field(audience="all", max=None))
    assert (gold_as_a_stranger_sees_it(cls), cls(gold=1000).gold, cls().gold) == (42, 1000, 5)


def test_a_default_outside_a_new_range_becomes_the_nearest_inside_it():
    assert subclass(gold=tw.field(max=3))().gold == 3


def test_options_that_cannot_apply_to_a_new_type_are_left_behind():
    cls = subclass(hints={"gold": str, "heading": int, "tags": bool})
    assert (cls(gold="plenty", heading=3, tags=True).gold, cls().gold) == ("plenty", "")


def test_limits_inside_a_list_and_an_angles_turn_are_kept():
    cls = subclass(hints={"tags": list[str], "heading": float}, tags=["a"], heading=90)
    for tags in (["long"], ["a", "b", "c"]):
        with pytest.raises(ValueError, match="tags"):
            cls(tags=tags)
    game = type("Town", (tw.Game,), {"entities": (cls,)})
    sim, client = joined(type("Slow", (game,), {"send_rate": 10}))
    thing = sim.game.world.spawn(cls(heading=359))
    sim.run(0.5)
    thing.heading = 1
    for _ in range(30):
        sim.run(1 / 60)
        assert not 5 < client.view.all(cls)[0].heading % 360 < 355


def test_a_default_from_one_base_does_not_undo_the_audience_from_another():
    class Open(tw.Entity):
        gold: int = 0

    class Rich(Open):
        gold = 7

    class Secretive(Open):
        gold: int = tw.field(audience="server")

    assert gold_as_a_stranger_sees_it(subclass((Rich, Secretive))) == 7


def test_annotated_options_and_a_field_add_up():
    hint = Annotated[int, tw.field(audience="owner")]
    cls = subclass((tw.Entity,), {"gold": hint}, gold=tw.field(default=3))
    assert gold_as_a_stranger_sees_it(cls) == 3


def test_an_input_keeps_its_range_and_its_presses():
    class Keys(tw.Input):
        dx: int = tw.field(min=-1, max=1)
        fire: bool = tw.press()
        jump: bool = tw.press()

    class MoreKeys(Keys):
        dx: int = 1
        fire: bool = False
        jump: bool = tw.field()

    class Hero(tw.Entity):
        def control(self, controls, dt):
            if self.world.is_authority:
                given.append(controls)

    def on_join(self, player):
        self.world.spawn(Hero(), owner=player)

    given, rules = [], {"controls": MoreKeys, "entities": (Hero,), "on_join": on_join}
    sim, client = joined(type("Game", (tw.Game,), rules))
    client.update(MoreKeys(dx=50, fire=True, jump=True))
    sim.run(0.5)
    assert sum(each.fire for each in given) == 1 < sum(each.jump for each in given)
    assert max(each.dx for each in given) == 1


class Shop(tw.Game):
    said: list[str]

    @tw.rpc("server", rate=1, burst=2)
    def say(self, text: Annotated[str, tw.field(max_length=5)]) -> int:
        self.said.append(text)
        return len(self.said)


class Plain(Shop):
    def say(self, words):
        return super().say(words.upper())


class Decorated(Shop):
    @tw.rpc("server")
    def say(self, text: str) -> int:
        return super().say(text.upper())


class Shouting:
    def say(self, text):
        return super().say(text.upper())


class Mixed(Shouting, Shop):
    pass


class Forwarding(Shop):
    def say(self, *args, **kwargs):
        return super().say(args[0].upper())


class DecoratedShouting:
    @tw.rpc("server")
    def say(self, text: str) -> int:
        return super().say(text.upper())


class FirstUser(DecoratedShouting, tw.Game):
    pass


class SecondUser(DecoratedShouting, Shop):
    pass


@pytest.mark.parametrize("server", [Plain, Decorated, Mixed, Forwarding, SecondUser])
@pytest.mark.parametrize("client_has_the_subclass", [True, False])
def test_an_rpc_keeps_its_side_its_rate_its_limits_and_its_result(server, client_has_the_subclass):
    sim = Simulation(server)
    client = sim.join(game=server if client_has_the_subclass else Shop)
    sim.run(0.5)
    requests = [client.game.say("hi") for _ in range(3)]
    with pytest.raises(ValueError, match="say"):
        client.game.say("far too long")
    sim.run(0.5)
    assert [request.result for request in requests] == [1, 2, None]
    assert sim.game.said == ["HI", "HI"]


def test_an_rpc_can_say_otherwise():
    class Unlimited(Shop):
        @tw.rpc("server", rate=None)
        def say(self, text: Annotated[str, tw.field(max_length=None)]) -> int:
            return super().say(text)

    sim, client = joined(Unlimited)
    for _ in range(5):
        client.game.say("far too long")
    sim.run(0.5)
    assert len(sim.game.said) == 5
