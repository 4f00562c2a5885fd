"""Pausing, and slow and fast motion."""

from itertools import pairwise

import pytest
from peer_support import MODES, assert_in_step
from support import frames, joined, own, run_until

import tickwire as tw
from tickwire.game.game import schema_of
from tickwire.testing import Link, Simulation
from tickwire.web.typings import declarations

every_mode = pytest.mark.parametrize(
    "mode", ["server", *(pytest.param(mode, marks=pytest.mark.slow) for mode in MODES)]
)


class Keys(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    fire: bool = tw.press()
    turn: int = tw.delta(min=-5, max=5)


class Runner(tw.Entity):
    x: float = 0
    runs: int = 0
    shots: int = 0
    yaw: int = 0

    def control(self, controls, dt):
        self.x += controls.dx * 60 * dt
        self.runs += 1
        self.shots += controls.fire
        self.yaw += controls.turn


class Glider(tw.Entity):
    motion = tw.DeadReckoning(1, sender="owner", max_speed=61)
    x: float = 0

    def control(self, controls, dt):
        self.x += 60 * dt


class Cloud(tw.Entity):
    x: float = 0

    def step(self, dt):
        self.x += 60 * dt


class Stone(Cloud):
    motion = tw.DeadReckoning(
        5, model=lambda values, speeds, t: [values[0] + speeds[0] * t + t * t]
    )


class Race(tw.Game):
    tick_rate = 30
    controls, entities = Keys, (Runner, Glider, Cloud, Stone)
    seconds: float = 0
    predicted: int = 0
    resumes_at: int = 0

    def on_start(self):
        self.world.spawn(Cloud())
        self.world.spawn(Stone())

    def on_join(self, player):
        self.world.spawn(Runner(), owner=player)
        self.world.spawn(Glider(), owner=player)

    def predicted_step(self, dt):
        self.predicted += 1

    def step(self, dt):
        self.seconds += dt
        if self.tick == self.resumes_at:
            self.time_scale = 1

    @tw.rpc("server")
    def scale(self, scale: float):
        self.time_scale = scale


def race(mode="server", link="bad", game=Race, play=lambda _: Keys(dx=1), **options):
    sim = Simulation(game, seed=1, mode=mode, **options)
    clients = [sim.join(Link.named(link), play) for _ in range(2)]
    run_until(sim, lambda: all(each.connected for each in clients))
    sim.run(1.5)
    return sim, clients


def places(world):
    return {each.id: each.x for each in world.all(tw.Entity)}


def longest_jump(sim, client, seconds):
    seen = [places(client.view) for _ in frames(sim, seconds)]
    return max(abs(b[id] - a[id]) for a, b in pairwise(seen) for id in a)


@every_mode
def test_a_pause_stops_every_screen_on_one_state_and_both_ends_of_it_are_smooth(mode):
    sim, clients = race(mode)
    corrections = clients[0].stats.corrections
    clients[1].game.scale(0)
    assert longest_jump(sim, clients[0], 1.5) < 6
    game = sim.game
    paused = places(game.world), game.seconds, game.predicted, game.world.all(Runner)[0].runs
    for _ in frames(sim, 0.5):
        for client in clients:
            assert places(client.view) == pytest.approx(paused[0], abs=0.001)
            assert client.game.time_scale == 0
    assert paused[1:] == (game.seconds, game.predicted, clients[0].view.all(Runner)[0].runs)
    request = clients[0].game.scale(1)
    assert longest_jump(sim, clients[0], 1.5) < 6
    assert request.status == "confirmed"
    assert all(x > paused[0][id] + 40 for id, x in places(clients[1].view).items())
    if mode == "server":
        assert clients[0].stats.corrections == corrections and not sim.stats.violations
    else:
        assert_in_step(sim, clients)


@pytest.mark.parametrize("scale", [1 / 3, 2.5])
@pytest.mark.slow
def test_a_scale_changes_every_speed_and_costs_no_corrections(scale):
    sim, (client, _) = race()
    corrections, sim.game.time_scale = client.stats.corrections, scale
    sim.run(1)
    before, seconds = places(sim.game.world), sim.game.seconds
    sim.run(1)
    for id, x in places(sim.game.world).items():
        assert x - before[id] == pytest.approx(60 * scale, abs=0.1)
    assert sim.game.seconds - seconds == pytest.approx(scale, abs=1e-5)
    assert client.game.time_scale == sim.game.time_scale
    sim.game.time_scale = 1
    sim.run(1)
    assert client.stats.corrections <= corrections + 2 and not sim.stats.violations


@pytest.mark.slow
def test_short_pauses_get_no_honest_owner_refused():
    sim, _ = race()
    for ticks in 1, 2, 4, 8:
        sim.game.time_scale, sim.game.resumes_at = 0, sim.game.tick + ticks
        sim.run(0.7)
        assert sim.game.time_scale == 1
    assert not sim.stats.violations


@pytest.mark.slow
@pytest.mark.parametrize("predictors", ["all", tw.Near(500)])
def test_a_pause_stops_the_other_players_that_a_client_predicts(predictors):
    class Rival(Runner):
        predicted_by = predictors

    class Rivals(Race):
        entities = (*Race.entities, Rival)

        def on_join(self, player):
            self.world.spawn(Rival(), owner=player)

    sim, (client, other) = race(game=Rivals, play=lambda c: Keys(dx=1, turn=c.player is not None))
    other.game.scale(0)
    assert longest_jump(sim, client, 1.5) < 6
    corrections = client.stats.corrections
    sim.run(0.5)
    assert places(client.view) == pytest.approx(places(sim.game.world), abs=0.001)
    assert [e.yaw for e in client.view.all(Rival)] == [e.yaw for e in sim.game.world.all(Rival)]
    assert client.stats.corrections == corrections
    other.game.scale(1)
    assert longest_jump(sim, client, 1.5) < 6


def test_an_owner_who_ignores_slow_motion_is_refused():
    class Deaf(Glider):
        def control(self, controls, dt):
            self.x += 2

    class Slow(Race):
        entities = (Deaf,)

        def on_start(self):
            self.time_scale = 0.5

        def on_join(self, player):
            self.world.spawn(Deaf(), owner=player)

    sim, _ = joined(Slow, fps=30)
    sim.run(5)
    assert sim.stats.violations["speed"]


def test_nothing_is_extrapolated_through_an_outage_in_a_pause():
    sim, client = joined(Race, link := Link(rtt=0.1), lambda _: Keys(dx=1))
    client.game.scale(0)
    run_until(sim, lambda: sim.game.time_scale == 0)
    link.loss = 1
    sim.run(0.6)
    cloud = sim.game.world.all(Cloud)[0]
    assert client.view.get(cloud.id).x == pytest.approx(cloud.x, abs=0.001)


@every_mode
def test_presses_and_deltas_in_a_pause_do_nothing_after_it(mode):
    def play(client):
        is_paused = client.game.time_scale == 0
        return Keys(fire=is_paused, turn=20 * is_paused)

    sim, clients = race(mode, play=play)
    for scale in 0, 1:
        clients[0].game.scale(scale)
        sim.run(1.2)
        assert sim.game.time_scale == scale
    assert [(each.shots, each.yaw) for each in sim.game.world.all(Runner)] == [(0, 0)] * 2


def test_a_press_that_is_held_up_until_after_a_pause_is_dropped():
    sim, client = joined(Race, link := Link(rtt=0.1))
    link.loss, sim.game.time_scale, sim.game.resumes_at = 1, 0, sim.game.tick + 9
    client.update(Keys(fire=True, turn=3))
    sim.run(0.35)
    link.loss = 0
    sim.run(1)
    assert (own(client, Runner).shots, own(client, Runner).yaw) == (0, 0)


@pytest.mark.slow
def test_a_projectile_catches_up_only_on_the_game_time_that_it_missed():
    class Dart(Cloud):
        starts_in_past = True
        born: float = 0

    class Thrower(Runner):
        def control(self, controls, dt):
            if controls.fire:
                self.world.spawn(Dart(born=self.game.seconds), owner=self.owner)

    class Darts(Race):
        entities = (*Race.entities, Dart, Thrower)

        def on_join(self, player):
            self.world.spawn(Thrower(), owner=player)

    def head_start(scale, paused_ticks=0):
        sim, client = joined(Darts, Link(rtt=0.3))
        sim.game.time_scale = scale
        sim.run(0.5)
        client.update(Keys(fire=True))
        if paused_ticks:
            sim.game.time_scale, sim.game.resumes_at = 0, sim.game.tick + paused_ticks
        sim.run(0.5)
        (dart,) = sim.game.world.all(Dart)
        return dart.x - 60 * (sim.game.seconds - dart.born)

    usual = head_start(1)
    assert usual > 18 and head_start(0.25) == pytest.approx(usual / 4)
    assert head_start(1, paused_ticks=2) == pytest.approx(usual - 4)


def test_a_client_is_told_of_a_change_and_cannot_make_one():
    events = []
    sim, client = joined(Race, play=lambda client: events.extend(client.events))
    sim.game.time_scale = 0.5
    sim.run(0.5)
    assert tw.Changed(client.game, "time_scale", 1, 0.5) in events
    with pytest.raises(tw.UsageError, match="time_scale"):
        client.game.time_scale = 0
    assert "readonly time_scale: number;" in declarations(schema_of(Race))


@pytest.mark.parametrize("value", [-1, 101, float("nan"), float("inf"), "1", None, True])
def test_a_bad_scale_is_refused(value):
    game = Simulation(Race).game
    with pytest.raises((TypeError, ValueError), match="time_scale"):
        game.time_scale = value
    assert game.time_scale == 1
    game.time_scale = 1e-12
    assert game.time_scale > 0


def test_a_game_with_zones_refuses_a_scale():
    class Split(Race):
        interest, zones = tw.Radius(100), tw.Zones((0, 0, 2000, 1000), (2, 1))

    with pytest.raises(tw.UsageError, match="not for a game with zones"):
        Simulation(Split).game.time_scale = 0


@pytest.mark.parametrize("scale", [0, 1])
def test_a_save_keeps_the_scale(scale, tmp_path):
    sim = Simulation(Race, save=(path := tmp_path / "race.save"))
    sim.game.time_scale = scale
    sim.run(0.2)
    sim.close()
    assert Simulation(Race, save=path).game.time_scale == scale
    assert ("time_scale" in path.read_text()) == (scale != 1)


@pytest.mark.slow
def test_a_new_host_keeps_a_pause():
    sim = Simulation(type("Game", (Race,), {"host_migration": True}), seed=1)
    host = sim.join(host=True)
    sim.run(0.3)
    guest = sim.join(Link(rtt=0.1), lambda _: Keys(dx=1), 30)
    sim.run(1.5)
    old, guest_id = sim.game, own(guest, Runner).id
    old.time_scale = 0
    sim.run(0.5)
    host.close()
    run_until(sim, lambda: sim.game is not old)
    sim.run(1)
    assert sim.game.time_scale == guest.game.time_scale == 0
    assert own(guest, Runner).x == old.world.get(guest_id).x


@pytest.mark.parametrize("mode", ["server", "rollback"])
@pytest.mark.slow
def test_a_replay_shows_a_pause(mode, tmp_path):
    sim, clients = race(mode, "perfect", record=(path := tmp_path / "race.replay"))
    clients[0].game.scale(0)
    sim.run(1)
    paused = places(sim.game.world)
    sim.close()
    with tw.Replay(Race, path) as replay:
        replay.seek(replay.duration - 0.3)
        replay.update()
        assert replay.game.time_scale == 0
        assert places(replay.view) == pytest.approx(paused, abs=0.001)


class Mixin:
    time_scale = 0.5


class WithField(Race):
    time_scale: float = 0.5


class WithAttribute(Race):
    time_scale = 0.5


class WithMixin(Race, Mixin):
    pass


class WithLocal(Race):
    def __post_init__(self):
        self.time_scale = 0.5


class WithHelper(Race):
    def time_scale(self):
        return 0.5


@pytest.mark.parametrize("cls", [WithField, WithAttribute, WithMixin, WithLocal, WithHelper])
def test_a_games_own_time_scale_scales_nothing(cls):
    sim = Simulation(cls)
    assert (sim.game.time_scale() if cls is WithHelper else sim.game.time_scale) == 0.5
    sim.game.time_scale = 0
    sim.run(1)
    assert (sim.game.time_scale, sim.game.seconds) == (0, pytest.approx(1))
    assert "game._tw_time_scale" not in schema_of(cls).description
