"""The ticks that pass while a handoff is on its way run by the same rules as any others."""

import contextlib
import itertools

import pytest

import tickwire as tw
from tickwire.cluster.simulation import SimulatedWorld
from tickwire.testing import Link
from tickwire.testing.pipes import Direction

SPEED = 100


class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    fire: bool = tw.press()
    drawn: float = tw.field(min=0, max=1e6, step=1 / 256)


class Placed(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)


class Arrow(Placed):
    start: int
    steps: int

    def step(self, dt):
        self.steps += 1
        if self.steps > 40:
            self.world.despawn(self)


class Bullet(Arrow):
    starts_in_past = True


class Walker(Placed):
    controlled_at: int
    skipped: int

    def control(self, controls, dt):
        self.x += controls.dx * SPEED * dt
        self.skipped += self.game.tick - self.controlled_at - 1 if self.controlled_at else 0
        self.controlled_at = self.game.tick
        if controls.fire and controls.drawn:
            self.fire(controls.drawn)

    def fire(self, drawn):
        pass


class Cart(Placed):
    motion = tw.DeadReckoning(sender="owner", max_speed=1.2 * SPEED, threshold=1)

    def control(self, controls, dt):
        self.x += controls.dx * SPEED * dt
        if self.world.is_authority:
            self.game.notes.append(self.game.tick)


@pytest.fixture
def start():
    """A world with two zones, 50 ms apart, in which each player gets one entity of this type."""
    with contextlib.ExitStack() as stack:

        def start(kind, **members):
            class Field(tw.Game):
                controls, entities = Controls, (kind, Arrow, Bullet)
                interest = tw.Radius(200)
                zones = tw.Zones((0, 0, 2000, 2000), (2, 1))
                notes = []

                def on_join(self, player):
                    self.world.spawn(kind(x=940, y=500), owner=player)

            game = type("Field", (Field,), members)
            world = stack.enter_context(SimulatedWorld(game, 1, Direction(delay=0.05)))
            world.add_node()
            world.add_node()
            while len({game.zone.server for game in world.games}) < 2:
                world.run(0.5)
            world.run(2)
            return world

        yield start


def owned(world, kind):
    return [e for game in world.games for e in game.world.all(kind) if game.zone.owns(e)]


def pace(kind):
    """Walk to and fro across x = 1000, and fire on every other frame."""
    way, frames = 1, itertools.count()

    def play(client):
        nonlocal way
        for each in client.view.all(kind):
            way = 1 if each.x < 950 else -1 if each.x > 1050 else way
        return Controls(dx=way, fire=next(frames) % 2 == 0, drawn=client.view.time)

    return play


def crossings(world, kind, count=3):
    """Yields after each tick, until the entity has changed zones so many times."""
    homes, end = [], world.now + 20
    while len(homes) <= count:
        assert world.now < end
        world.run(1 / 60)
        for each in owned(world, kind):
            homes += [each.game.zone.id] if homes[-1:] != [each.game.zone.id] else []
            yield each


def test_the_server_never_runs_the_code_of_an_entity_that_its_owner_moves(start):
    world = start(Cart)
    world.join(Link(0.04), pace(Cart))
    assert list(crossings(world, Cart))
    assert world.game.notes == []


def test_an_entity_that_its_owner_moves_keeps_to_its_path_through_a_handoff(start):
    world = start(Cart)
    world.join(Link(0.04), pace(Cart))
    path = [(cart.game.tick, cart.x, cart.owner.violations) for cart in crossings(world, Cart)]
    for (before, start_x, _), (tick, x, violations) in itertools.pairwise(path):
        assert not violations
        if 960 < x < 1040:
            assert abs(x - start_x) == pytest.approx((tick - before) * SPEED / 60, abs=1)


def test_each_shot_is_rewound_to_what_was_drawn_when_it_was_fired(start):
    class Sniper(Walker):
        def fire(self, drawn):
            if self.world.is_authority:
                self.game.notes.append(self.world.as_seen_by(self.owner).time - drawn)

    world = start(Sniper)
    world.join(Link(0.04), pace(Sniper))
    assert list(crossings(world, Sniper))
    assert len(world.game.notes) > 50 and max(map(abs, world.game.notes)) < 0.1


@pytest.mark.parametrize("kind", [Arrow, Bullet])
def test_a_projectile_takes_one_step_for_each_tick_since_it_started(start, kind):
    class Archer(Walker):
        def fire(self, drawn):
            first = round(drawn) if kind is Bullet else self.game.tick
            self.world.spawn(kind(x=self.x, y=self.y, start=first), owner=self.owner)

    world, checked = start(Archer), 0
    world.join(Link(0.04), pace(Archer))
    for _ in crossings(world, Archer):
        for each in owned(world, kind):
            assert each.steps == each.game.tick - each.start + 1
            checked += 1
    assert checked > 1000


def test_a_bot_is_controlled_on_every_tick(start):
    def walk(game, player):
        return Controls(dx=1)

    world = start(Walker, walk=walk)
    game = next(game for game in world.games if game.zone.area.contains(940, 500))
    game.add_bot(game.walk)
    *_, walker = crossings(world, Walker, 1)
    assert walker.skipped == 0


def test_a_dropped_player_who_is_handed_over_is_still_dropped_and_misses_no_tick(start):
    def on_drop(game, player):
        game.notes.append(player.id)

    world = start(Walker, on_drop=on_drop, connection_timeout=1, grace_period=60)
    link = Link(0.04)
    world.join(link)
    world.run(3)
    link.loss = 1
    # The zone that takes over from a dead node keeps a seat for the player, with no connection.
    home = owned(world, Walker)[0].game.zone.server
    world.add_node()
    (node,) = [node for node in world.nodes if node.lease_manager.node.address == home]
    node.close()
    world.run(8)
    (walker,) = owned(world, Walker)
    assert not walker.owner.connected
    walker.x, walker.skipped = 1100, 0
    world.game.notes.clear()
    world.run(3)
    (walker,) = owned(world, Walker)
    assert walker.game.zone.area.contains(1100, 500)
    assert (walker.skipped, walker.owner.connected, world.game.notes) == (0, False, [])


def test_an_absent_player_drops_and_leaves_on_time_however_often_they_are_handed_over(start):
    class Raft(Placed):
        """It carries its owner across the border about once a second."""

        way: int = 1

        def step(self, dt):
            self.x += self.way * SPEED * dt
            self.way = 1 if self.x < 950 else -1 if self.x > 1050 else self.way

    def on_drop(game, player):
        game.notes.append(("drop", world.now))

    def on_leave(game, player):
        game.notes.append(("leave", world.now))

    world = start(Raft, on_drop=on_drop, on_leave=on_leave, connection_timeout=4, grace_period=4)
    link = Link(0.04)
    world.join(link)
    world.run(3)
    link.loss = 1
    world.run(0.5)
    # The zones that start again keep a seat for the player, with no connection.
    for node in list(world.nodes):
        node.close()
    world.add_node()
    while not owned(world, Raft):
        world.run(0.05)
    began = world.now
    world.run(10)
    notes = [(what, round(when - began)) for what, when in world.game.notes]
    assert notes == [("drop", 4), ("leave", 8)]
    assert owned(world, Raft) == []


def test_predicted_step_runs_once_for_each_entity_and_tick(start):
    class Slider(Placed):
        speed: float
        stepped_at: int
        skipped: int

        def control(self, controls, dt):
            self.speed = controls.dx * SPEED

    def on_start(self):
        for x in (900, 1100):
            self.world.spawn(Arrow(x=x, y=500, steps=-(10**6)))

    def predicted_step(self, dt):
        for each in self.world.all(Slider):
            each.x += each.speed * dt
            each.skipped += abs(self.tick - each.stepped_at - 1) if each.stepped_at else 0
            each.stepped_at = self.tick
        for arrow in self.world.all(Arrow):
            arrow.start += 1

    world = start(Slider, on_start=on_start, predicted_step=predicted_step)
    gaps = [arrow.start - arrow.steps for arrow in owned(world, Arrow)]
    world.join(Link(rtt=0.05), pace(Slider))
    for _ in crossings(world, Slider):
        assert not any(each.skipped for each in owned(world, Slider))
    assert [arrow.start - arrow.steps for arrow in owned(world, Arrow)] == gaps != []
