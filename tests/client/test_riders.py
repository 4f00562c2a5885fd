"""Riders and held items on a bad link, on the actor's screen and on a watcher's."""

import math
from functools import partial
from itertools import pairwise

import pytest

import tickwire as tw
from tickwire.testing import Link, Simulation

SPEED, WALK = 3, 1


class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    rides: bool = False
    holds: bool = False
    fire: bool = tw.press()
    aim: tuple[float, float] | None = None


class Lift(tw.Entity):
    x: float = 0
    y: float = 0
    angle: float = tw.angle()
    cloaked: bool = False

    def step(self, dt):
        self.x += SPEED
        self.angle += self.game.spin


class Crate(tw.Entity):
    x: float = 0
    y: float = 0
    hitbox = tw.Circle(1)


class Shot(tw.Entity):
    x: float = 0
    y: float = 0

    def step(self, dt):
        self.y += 1


class Hero(tw.Entity):
    x: float = 0
    y: float = 0
    hitbox = tw.Circle(1)

    def control(self, controls, dt):
        lifts = self.world.as_seen_by(self.owner).all(Lift)
        self.attach(lifts[0] if controls.rides and lifts else None)
        self.x += controls.dx * WALK
        if controls.fire:
            self.world.spawn(Shot(x=self.x, y=self.y), self.owner)
        for crate in self.world.all(Crate) if self.world.is_authority else ():
            if controls.holds or crate.attached_to is self:
                crate.attach(self if controls.holds else None)


class Sight(tw.Entity):
    """It is no rider, and so runs with every carrier in the present."""

    def control(self, controls, dt):
        if controls.aim and self.world.is_authority:
            hits = self.world.as_seen_by(self.owner).raycast(tw.Entity, controls.aim, (0, 1), 0.1)
            self.game.sighted.append({type(hit.entity) for hit in hits})


class Fair(tw.Game):
    controls, entities = Controls, (Lift, Crate, Shot, Hero, Sight)
    spin = 0.0

    def on_start(self):
        self.lift, self.sighted = self.world.spawn(Lift()), []

    def on_join(self, player):
        if player.id == 1:
            self.hero = self.world.spawn(Hero(x=self.lift.x, y=20), player)
            self.world.spawn(Sight(), player)


class Turning(Fair):
    spin = 0.02


class Secret(Fair):
    interest = tw.Rule(lambda player, entity: not getattr(entity, "cloaked", False))


class Scene:
    """An actor, who gives `controls`, and a watcher."""

    def __init__(self, game, link="bad", **options):
        self.sim, self.controls = Simulation(game, seed=1, **options), Controls()
        self.actor = self.sim.join(Link.named(link), lambda _: self.play())
        self.sim.run(1.5)
        self.watcher = self.sim.join(Link.named(link))
        self.sim.run(1.5)
        self.game, self.screens = self.sim.game, (self.actor, self.watcher)

    def play(self):
        return self.controls

    def film(self, seconds, look, **controls):
        """For each screen, what `look(view)` gives on each frame."""
        self.controls, frames = Controls(**controls), []
        for _ in range(round(seconds * 60)):
            self.sim.run(1 / 60)
            frames.append([look(each.view) for each in self.screens])
        return [list(each) for each in zip(*frames, strict=True)]


def place(cls):
    return lambda view: (view.all(cls)[0].x, view.all(cls)[0].y)


def offset(cls, of):
    """Where one entity is drawn, in the frame of another."""

    def look(view):
        rider, carrier = view.all(cls)[0], view.all(of)[0]
        turn = getattr(carrier, "angle", 0)
        return complex(rider.x - carrier.x, rider.y - carrier.y) * math.e ** (-1j * turn)

    return look


def steps(places):
    return [math.dist(*pair) for pair in pairwise(places)]


@pytest.mark.slow
def test_a_rider_and_what_it_holds_keep_their_places_on_a_turning_platform():
    scene = Scene(Turning)
    scene.game.world.spawn(Crate())
    scene.film(2.5, lambda view: None, rides=True, holds=True)
    before = scene.actor.stats.corrections
    for look in (offset(Hero, Lift), offset(Crate, Hero)):
        true = look(scene.game.world)
        for frames in scene.film(1, look, rides=True, holds=True):
            assert max(abs(each - true) for each in frames) < 1
    assert scene.actor.stats.corrections == before


@pytest.mark.slow
def test_stepping_on_and_off_walking_and_shooting_are_predicted_exactly():
    scene = Scene(Turning)
    for turn in range(12):
        scene.film(0.4, lambda view: None, rides=turn % 3 > 0, dx=turn % 2, fire=True)
    assert len(scene.game.world.all(Shot)) > 10
    assert scene.actor.stats.corrections <= 1
    assert scene.game.lift.x == SPEED * scene.game.tick


def test_a_rider_at_rest_costs_no_bytes():
    def bytes_with(riders):
        sim = Simulation(Turning, seed=1)
        for n in range(riders):
            sim.game.world.spawn(Crate(x=n)).attach(sim.game.lift)
        client = sim.join()
        sim.run(1)
        before = client.stats.bytes_down
        sim.run(1)
        return client.stats.bytes_down - before

    assert bytes_with(50) <= bytes_with(0) * 1.02


@pytest.mark.parametrize("holds", [False, True])
def test_rewind_has_riders_where_they_were_drawn(holds):
    scene = Scene(Fair)
    crate = scene.game.world.spawn(Crate(y=-20))
    crate.attach(scene.game.lift)
    scene.film(2.5, lambda view: None, rides=True, holds=holds)
    for cls in (Crate, Hero):
        look = partial(place(cls), scene.actor.view)
        scene.play = lambda look=look: Controls(rides=True, holds=holds, aim=look())
        scene.sim.run(0.6)
        assert sum(cls in each for each in scene.game.sighted[-15:]) >= 13, scene.game.sighted


def test_a_hidden_carrier_is_not_named_but_its_riders_follow_it():
    scene = Scene(Secret, "typical")
    crate, lift = scene.game.world.spawn(Crate(x=scene.game.lift.x)), scene.game.lift
    crate.attach(lift)
    lift.cloaked = True
    scene.sim.run(1.5)

    def look(view):
        return view.all(Crate)[0].x, view.all(Crate)[0].attached_to, view.all(Lift)

    for frames in scene.film(0.5, look):
        assert {(carrier, *lifts) for _, carrier, lifts in frames} == {(None,)}
        assert [b[0] - a[0] for a, b in pairwise(frames)] == pytest.approx([SPEED] * 29, abs=0.5)
    lift.cloaked = False
    for frames in scene.film(1, look):
        assert frames[-1][1].id == lift.id and frames[-1][0] == pytest.approx(frames[-1][1].x)
        assert all(0 <= b[0] - a[0] < 2 * SPEED for a, b in pairwise(frames))


def test_a_players_own_hero_follows_a_carrier_that_they_cannot_see():
    class Passenger(tw.Entity):
        x: float = 0

        def control(self, controls, dt):
            pass

    class Ferry(Secret):
        entities = (Lift, Passenger)

        def on_join(self, player):
            self.lift.cloaked = True
            self.world.spawn(Passenger(x=self.lift.x), player).attach(self.lift)

    sim = Simulation(Ferry, seed=1)
    client = sim.join(Link.named("typical"))
    sim.run(3)
    (own,) = client.view.all(Passenger)
    assert own.attached_to is None and 0 <= sim.game.lift.x - own.x < 20 * SPEED


@pytest.mark.slow
def test_a_rider_is_never_drawn_at_its_offset_while_carriers_come_and_go():
    class Tight(Fair):
        send_budget = 1500

    scene, far = Scene(Tight), 5000
    world = scene.game.world

    def look(view):
        return min((crate.y for crate in view.all(Crate)), default=far)

    for _ in range(3):
        crates = [world.spawn(Crate(y=far + n)) for n in range(15)]
        for crate in crates:
            crate.importance = 50
            crate.attach(world.spawn(Lift(y=far)))
        films = scene.film(0.7, look)
        for crate in crates:
            world.despawn(crate.attached_to)
        films += scene.film(0.7, look)
        assert min(map(min, films)) >= far
    assert all(each.view.all(Crate) for each in scene.screens)


def test_interest_follows_a_rider_that_never_changes():
    class Near(Fair):
        interest = tw.Radius(100)

    sim = Simulation(Near, seed=1)
    client = sim.join()
    sim.run(0.5)
    crate = sim.game.world.spawn(Crate(x=sim.game.hero.x - 300))
    crate.attach(sim.game.lift)
    seen = []
    for _ in range(3):
        seen.append(len(client.view.all(Crate)))
        sim.run(1.7)
    assert seen == [0, 1, 0]


def test_a_projectile_from_the_past_hits_a_rider_where_it_was_drawn():
    class Bolt(tw.Entity):
        starts_in_past = True
        x: float = 0
        y: float = 0

        def step(self, dt):
            self.game.hits += len(self.world.overlap(Crate, tw.Circle(4), (self.x, self.y)))
            self.world.despawn(self)

    class Aim(tw.Input):
        x: float = 0
        fire: bool = tw.press()

    class Gun(tw.Entity):
        def control(self, controls, dt):
            if controls.fire:
                self.world.spawn(Bolt(x=controls.x))

    class Range(Fair):
        controls, entities = Aim, (Lift, Crate, Bolt, Gun)
        hits: int = 0

        def on_join(self, player):
            self.world.spawn(Gun(), player)
            self.world.spawn(Crate()).attach(self.lift)

    def shoot(client):
        if sim.now > 2 and not shots:
            shots.append(client.view.all(Crate)[0].x)
            return Aim(x=shots[0], fire=True)
        return Aim()

    sim, shots = Simulation(Range, seed=1), []
    sim.join(Link(0.1), shoot)
    sim.run(3)
    assert sim.game.hits == 1 and sim.game.lift.x == SPEED * sim.game.tick


def on_and_off(scene, cls, control):
    films = [scene.film(1.5, place(cls), **{control: turn == 0}) for turn in range(2)]
    return [on + off for on, off in zip(*films, strict=True)]


def test_stepping_on_and_off_is_no_jump_on_either_screen_nor_in_a_replay(tmp_path):
    scene = Scene(Fair, record=tmp_path / "fair.twr")
    actor, watcher = on_and_off(scene, Hero, "rides")
    assert max(steps(actor)) <= 1.1 * SPEED
    assert max(steps(watcher)) <= 2 * SPEED
    assert actor[-1][0] > 200 and watcher[-1] == pytest.approx(actor[-1], abs=1)
    scene.sim.close()
    with tw.Replay(Fair, tmp_path / "fair.twr") as replay:
        replay.seek(2.5)
        places = []
        while not replay.finished:
            replay.advance(1 / 60)
            places.append(place(Hero)(replay.view))
    assert max(steps(places)) <= 2 * SPEED
    assert places[-1] == pytest.approx(actor[-1], abs=1)


def test_an_item_is_picked_up_and_put_down_with_no_jump():
    scene = Scene(Fair)
    scene.game.world.spawn(Crate())
    scene.film(1, lambda view: None, dx=1)
    films = [scene.film(1.5, place(Crate), dx=1, holds=holds) for holds in (True, False)]
    for held, dropped in zip(*films, strict=True):
        assert max(steps(held + dropped)) <= 2.2 * WALK and dropped[-1][0] > 60


def test_a_correction_that_changes_the_carrier_is_faded():
    class Passenger(Hero):
        def control(self, controls, dt):
            self.x += WALK

    class Ferry(Fair):
        entities = (Lift, Passenger)

        def on_join(self, player):
            if player.id == 1:
                self.hero = self.world.spawn(Passenger(), player)

    scene = Scene(Ferry, "typical")
    before = scene.film(0.1, place(Hero))[0]
    scene.game.hero.attach(scene.game.lift)
    assert max(steps(before + scene.film(1, place(Hero))[0])) < 3 * SPEED
    assert scene.actor.view.all(Hero)[0].attached_to.id == scene.game.lift.id


@pytest.mark.parametrize("mode", ["rollback", "lockstep"])
def test_peers_agree_and_draw_no_jump(mode):
    scene = Scene(Fair, "typical", mode=mode, players=2)
    for places in on_and_off(scene, Hero, "rides"):
        assert max(steps(places)) <= 3 * SPEED and places[-1][0] > 200
    tick = min(peer.confirmed_tick for peer in scene.screens)
    assert scene.actor.checksums[tick] == scene.watcher.checksums[tick]


@pytest.mark.parametrize("options", [{}, {"mode": "lockstep", "players": 1}])
def test_changed_gives_a_riders_place_in_the_world(options):
    class Token(tw.Entity):
        x: int = 7

    class Board(Fair):
        entities = (Lift, Token)

        def on_join(self, player):
            self.world.spawn(Token())

        def step(self, dt):
            for token in self.world.all(Token):
                token.attach(self.lift if 30 < self.tick <= 50 else None)

    sim, changes = Simulation(Board, seed=1, **options), []
    client = sim.join(play=lambda client: changes.extend(client.events))
    sim.run(1.5)
    moves = [(e.old, e.new) for e in changes if isinstance(e, tw.Changed) and e.field == "x"]
    assert moves[0][0] == 7 and moves[-1][1] == client.view.all(Token)[0].x == 7 + 20 * SPEED
    assert len(moves) > 15 and all(a[1] == b[0] != b[1] for a, b in pairwise(moves))


def test_a_cycle_from_a_faulty_server_or_its_replay_hangs_no_reader(tmp_path):
    sim = Simulation(Turning, seed=1, record=tmp_path / "cycle.twr")
    one, other, stray = (sim.game.world.spawn(Lift(angle=1e9)) for _ in range(3))
    one._tw_carrier, other._tw_carrier, stray._tw_carrier = other.id, one.id, 999
    client = sim.join()
    sim.run(0.3)
    assert client.view.get(one.id).attached_to.attached_to.id == one.id
    assert math.isfinite(client.view.get(one.id).x) and client.view.get(stray.id) is None
    sim.close()
    with tw.Replay(Turning, tmp_path / "cycle.twr") as replay:
        replay.advance(0.2)
        assert [math.isfinite(lift.x) for lift in replay.view.all(Lift)] == [True] * 4


class Rower(tw.Entity):
    """Pushes the lift that it is on, and has a shield that it predicts."""

    x: float = 0

    def control(self, controls, dt):
        if self.attached_to is not None:
            self.attached_to.y += controls.dx
        shields = self.owner.owned(Shield)
        if controls.holds and not shields:
            self.attach(self.world.spawn(Shield(x=self.x), self.owner))
        elif shields and not controls.holds:
            self.world.despawn(shields[0])


class Shield(tw.Entity):
    x: float = 0
    y: float = 0

    def step(self, dt):
        self.x += SPEED


class Lake(Fair):
    entities = (Lift, Rower, Shield)

    def on_join(self, player):
        if player.id == 1:
            self.hero = self.world.spawn(Rower(), player)


def test_a_carrier_keeps_a_push_from_its_rider():
    scene = Scene(Lake, "perfect")
    scene.game.hero.attach(scene.game.lift)
    scene.film(0.5, lambda view: None, dx=1)
    scene.film(0.3, lambda view: None)
    assert (scene.game.lift.x, scene.game.lift.y) == (SPEED * scene.game.tick, 30)


def test_a_predicted_despawn_leaves_a_predicted_rider_where_it_is():
    scene = Scene(Lake, "typical")
    films = [scene.film(0.7, lambda view: view.all(Rower)[0].x, holds=h) for h in (True, False)]
    assert all(0 <= b - a <= 1.2 * SPEED for a, b in pairwise(films[0][0] + films[1][0]))
    assert films[1][0][-1] == scene.game.hero.x > 100 and scene.actor.stats.corrections == 0


@pytest.mark.parametrize("share", [1, 0.2])
def test_a_gunner_can_aim_the_turret_that_they_ride_by_assignment(share):
    class Gunner(Hero):
        def control(self, controls, dt):
            self.attach(turret := self.world.all(Lift)[0])
            turret.angle += (controls.dx - turret.angle) * share

    class Tower(tw.Game):
        controls, entities, spin = Controls, (Lift, Gunner), 0

        def on_join(self, player):
            self.world.spawn(Gunner(x=self.world.spawn(Lift()).x), owner=player)

    sim = Simulation(Tower, seed=1)
    client = sim.join(Link.named("bad"))
    sim.run(2)
    (turret,) = sim.game.world.all(Lift)
    for aim, seconds in ((1, 3), (-1, 1)):
        client.update(Controls(dx=aim))
        for _ in range(seconds * 60):
            sim.run(1 / 60)
            assert abs(turret.angle) < 1.01
        assert turret.angle == pytest.approx(aim, abs=0.01)


class Faller(Hero):
    """It stands only on what its player has seen."""

    def control(self, controls, dt):
        lifts = self.world.as_seen_by(self.owner).all(Lift)
        under = next((lift for lift in lifts if abs(lift.y - self.y) < 1), None)
        self.attach(under)
        self.y += 5 * (under is None)


class Shaft(Fair):
    entities = (Lift, Faller)

    def on_join(self, player):
        if player.id == 1:
            self.hero = self.world.spawn(Faller(), player)


def test_a_player_does_not_fall_through_a_platform_that_they_have_yet_to_see():
    scene = Scene(Shaft)
    hero = scene.game.hero
    assert hero.y == 0 and hero.attached_to is scene.game.lift
    new = scene.game.world.spawn(Lift(y=-100))
    hero.teleport(y=-100)
    hero.attach(new)
    for heights in scene.film(1, lambda view: view.all(Hero)[0].y):
        assert set(heights) == {0, -100}
    assert hero.attached_to is new


def test_a_wrong_guess_about_a_change_of_carrier_fades_as_quickly_as_any_other_in_rollback():
    class Jumper(Hero):
        def control(self, controls, dt):
            if controls.rides and self.attached_to is None:
                self.attach(lift := self.world.all(Lift)[0])
                self.x = lift.x

    class Station(Fair):
        entities = (Lift, Jumper)

        def on_join(self, player):
            if player.id == 1:
                self.world.spawn(Jumper(x=350), player)

    scene = Scene(Station, "typical", mode="rollback", players=2)
    scene.film(1.7, lambda view: None)
    for offsets in scene.film(0.5, offset(Hero, Lift), rides=True):
        assert abs(offsets[0]) > 50 and abs(offsets[-1]) < 1


def test_an_item_that_is_moved_to_a_slow_heros_hand_soon_gets_there():
    scene = Scene(Fair, "typical")
    hero, crate = scene.game.hero, Crate()
    scene.game.world.spawn(crate).x = hero.x + 80
    scene.film(0.5, lambda view: None, dx=1)
    scene.controls = Controls(dx=1, holds=True)
    while crate.attached_to is None:
        scene.sim.run(1 / 60)
    crate.x, crate.y = hero.x, hero.y
    for offsets in scene.film(0.8, offset(Crate, Hero), dx=1, holds=True):
        assert abs(offsets[-1]) < 1


def test_being_put_on_a_predicted_carrier_that_has_only_just_come_is_no_jump():
    class Bus(Lift):
        predicted_by = "all"

    class Passenger(Hero):
        def control(self, controls, dt):
            pass

    class Stop(Fair):
        entities = (Lift, Bus, Passenger)

        def on_join(self, player):
            if player.id == 1:
                self.hero = self.world.spawn(Passenger(), player)

    scene = Scene(Stop)
    scene.game.hero.attach(scene.game.world.spawn(Bus()))
    actor, _ = scene.film(1, place(Hero))
    assert max(steps(actor)) < 4 * SPEED and actor[-1][0] > 100
