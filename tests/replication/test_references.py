"""Fields that name entities, in predicted code and in the view."""

import random

import pytest
from support import frames, joined, own

import tickwire as tw
from tickwire.testing import Link, Simulation


class Keys(tw.Input):
    fire: bool = tw.press()
    aim: "tw.Entity | None" = None


class Missile(tw.Entity):
    x: float = 0
    shooter: "Ship | None" = None

    def step(self, dt):
        self.x += 30 * dt
        if self.x > 20:
            self.world.despawn(self)


class Ship(tw.Entity):
    missiles: list[Missile]
    target: "tw.Entity | None" = None

    def control(self, controls, dt):
        self.target = controls.aim
        if controls.fire and len(self.missiles) < 3:
            self.missiles.append(self.world.spawn(Missile(shooter=self), self.owner))


class Duel(tw.Game):
    controls, entities = Keys, (Ship, Missile)

    def on_join(self, player):
        self.world.spawn(Ship(), owner=player)


@pytest.mark.parametrize("eager", [True, False])
@pytest.mark.parametrize("rtt", [0, 0.2])
def test_ships_and_missiles_that_name_each_other_are_predicted_exactly(rtt, eager):
    sim, dice = Simulation(Duel, seed=1), random.Random(1)

    def play(client):
        ships = client.view.all(Ship)
        for missile in client.view.all(Missile):
            assert missile.shooter in ships
        return Keys(fire=sim.now > 2 and dice.random() < 0.2, aim=dice.choice([None, *ships]))

    clients = [sim.join(Link(rtt=rtt), play) for _ in range(2)]
    for client in clients:
        client.tuning.eager = eager
    sim.run(2)
    before = [client.stats.corrections for client in clients]
    assert max(len(own(clients[0], Ship).missiles) for _ in frames(sim, 4)) == 3
    assert [client.stats.corrections for client in clients] == before


class Pet(tw.Entity):
    x: float = 0


class ServerPet(Pet):
    predicted_by = "nobody"


def summoner(pet, items):
    class Hero(tw.Entity):
        pet: Pet | None = None
        pets: list[Pet]
        bag: list[str]

        def control(self, controls, dt):
            if controls.fire and self.pet is None:
                self.pet = self.world.spawn(pet(), owner=self.owner)
                self.pet.x = 5
                self.pets.append(self.pet)
                self.greet(self.pet)

        @tw.effect
        def greet(self, pet: Pet):
            self.game.greetings.append(pet.x)

    class Camp(tw.Game):
        controls, entities = Keys, (Hero, pet)

        def __post_init__(self):
            self.greetings = []

        def on_join(self, player):
            self.world.spawn(Hero(bag=["potion"] * items), owner=player)

        def step(self, dt):
            for hero in self.world.all(Hero) if self.tick % 3 == 0 else ():
                hero.bag.append("coin")  # This keeps the client replaying its inputs.

    return Camp, Hero


@pytest.mark.parametrize("items", [2, 60])
@pytest.mark.parametrize("pet", [Pet, ServerPet])
def test_a_field_can_name_a_spawn_whether_or_not_it_is_predicted(pet, items):
    game, hero = summoner(pet, items)
    sim, client = joined(game, Link(rtt=0.2))
    for _ in frames(sim, 2):
        client.update(Keys(fire=True))
        assert len(client.view.all(Pet)) <= 1
    (real,), mine = sim.game.world.all(Pet), own(client, hero)
    assert (mine.pet.id, mine.pet.x, mine.pets) == (real.id, 5, [mine.pet])
    assert client.game.greetings == [5]


@pytest.mark.parametrize(("items", "letters"), [(60, 0), (0, 800)])
@pytest.mark.parametrize("predictor", ["owner", "nobody"])
def test_a_spawn_stays_there_for_predicted_code_while_long_values_travel(predictor, items, letters):
    class Dog(Pet):
        predicted_by = predictor
        story: str = ""

    class Walker(tw.Entity):
        dog: Dog | None = None
        has_dog: bool = False
        bag: list[str]

        def control(self, controls, dt):
            if controls.fire:
                self.dog, self.has_dog = self.world.spawn(Dog(story="woof" * (letters // 4))), True
            assert (self.dog is not None) == self.has_dog

    class Park(tw.Game):
        controls, entities = Keys, (Walker, Dog)

        def on_join(self, player):
            self.walker = self.world.spawn(Walker(bag=["biscuit"] * items), owner=player)

        def step(self, dt):
            if items and self.players and self.tick % 10 == 0:
                self.walker.bag.append("stick")

    sim, client = joined(Park, Link(rtt=0.15))
    client.update(Keys(fire=True))
    sim.run(2)
    assert own(client, Walker).dog.story == sim.game.walker.dog.story


def test_spawns_past_the_most_that_are_predicted_can_be_named_too():
    class Hive(tw.Entity):
        bees: list[Pet]

        def control(self, controls, dt):
            if controls.fire:
                self.bees += [self.world.spawn(Pet()) for _ in range(140)]

    class Meadow(Duel):
        entities = (Hive, Pet)

        def on_join(self, player):
            self.world.spawn(Hive(), owner=player)

    sim, client = joined(Meadow, Link(rtt=0.1))
    client.update(Keys(fire=True))
    sim.run(2)
    assert sorted(bee.id for bee in own(client, Hive).bees) == [
        bee.id for bee in sim.game.world.all(Pet)
    ]


def test_a_list_is_whole_on_the_frame_in_which_one_entity_replaces_another():
    class Arrow(tw.Entity):
        quiver: "Quiver | None" = None

    class Quiver(tw.Entity):
        arrows: list[Arrow]

    class Range(tw.Game):
        entities = (Arrow, Quiver)

        def on_start(self):
            self.quiver = self.world.spawn(Quiver())

        def step(self, dt):
            for arrow in self.quiver.arrows:
                self.world.despawn(arrow)
            self.quiver.arrows = [self.world.spawn(Arrow(quiver=self.quiver))]

    sim, client = joined(Range)
    for _ in frames(sim, 0.5):
        assert client.view.all(Quiver)[0].arrows == client.view.all(Arrow) != []


def test_an_entity_that_is_brought_back_for_a_call_gets_into_no_list_of_a_lazy_view():
    class Guard(tw.Entity):
        towers: "list[Tower]"

    class Tower(tw.Entity):
        guards: list[Guard]

    class Siege(tw.Game):
        entities = (Guard, Tower)

        def __post_init__(self):
            self.fallen = []

        @tw.rpc("all")
        def fall(self, guard: Guard):
            self.fallen.append(guard.id)

    sim, client = joined(Siege, Link(rtt=0.1, rate=200_000))
    client.tuning.eager = False
    tower = sim.game.world.spawn(Tower())
    guards = [sim.game.world.spawn(Guard()) for _ in range(50)]
    (guard := guards[0]).towers = [tower]
    tower.guards = random.Random(1).choices(guards, k=5000)  # A change to this arrives late.
    sim.run(1.5)
    sim.game.fall(guard)
    sim.game.world.despawn(guard)
    for _ in frames(sim, 0.5):
        assert {*client.view.all(Tower)[0].guards} == {*client.view.all(Guard)}
    assert client.game.fallen == [guard.id]


def test_a_repr_does_not_follow_references():
    class Node(tw.Entity):
        others: "list[Node]"

    world = Simulation(type("Graph", (tw.Game,), {"entities": (Node,)})).game.world
    first, second = world.spawn(Node()), world.spawn(Node())
    first.others = second.others = [first, second]
    assert repr(first) == "Node#1(others=[Node#1, Node#2])"
