"""Saving and restoring, desyncs, and `tickwire check`."""

import enum
import json
import random
import struct

import pytest
from arena import Controls
from paths import HELPERS
from peer_support import MODES, Dart, Kite, Sky, assert_in_step, doings, lively, match
from support import own, run_until, tickwire

import tickwire as tw
from tickwire.testing import Link

both = pytest.mark.parametrize("mode", MODES)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


class Hue(enum.Enum):
    RED, BLUE = 1, 2


class Hoarder(Kite):
    """Everything that a rollback could get slightly wrong."""

    hue: Hue
    turn: tw.Quaternion = tw.rotation()
    name: str
    stock: dict[int, list[float]] = tw.field(step=1, audience="server")
    darts: list[Dart]

    def control(self, controls, dt):
        super().control(controls, dt)
        rng = self.game.random
        if controls.dx > 0:
            key = rng.randrange(3)
            self.stock[key] = self.stock.pop(key, [])  # the same, in another order
        if controls.fire:
            self.stock.setdefault(rng.randrange(3), []).append(rng.expovariate(1))
            self.darts.append(self.last)
            self.hue, self.name = rng.choice(list(Hue)), f"{self.x:.1f}"
        self.turn = (*self.turn[:3], self.turn.w + controls.dy / 9)
        self.luck += sum(sum(values) * place for place, values in enumerate(self.stock.values()))
        self.game.outside += controls.dx
        if controls.fire and self.darts[1:]:
            self.world.despawn(self.darts[0])


class Hoard(Sky):
    entities = (Hoarder, Dart)

    def on_start(self):
        self.outside, self.add = 0.0, self.add_bot(lambda player: Controls(dx=self.random.random()))

    def on_join(self, player):
        self.world.spawn(Hoarder(), owner=player)

    def step(self, dt):
        self.world.columns(Hoarder).y += self.outside * 1e-6
        if self.tick == 200:
            self.add_bot(self.drift)

    def drift(self, player):
        return Controls(dy=1, fire=True) if self.tick % 50 == 0 else None

    def on_save(self):
        return struct.pack("<d", self.outside)

    def on_restore(self, data):
        (self.outside,) = struct.unpack("<d", data)


@pytest.mark.slow
def test_every_kind_of_state_survives_rollbacks_and_a_late_join():
    sim, peers, _ = match("rollback", 3, "bad", game=Hoard)
    sim.run(5)
    late = sim.join(Link.named("bad"), lively)
    sim.run(5)
    assert_in_step(sim, [*peers, late])
    assert peers[0].stats.corrections > 200
    assert (len(late.game.players), len(own(late, Hoarder).stock)) == (6, 3)


def test_a_rollback_brings_back_the_same_object():
    class Fragile(Sky):
        def step(self, dt):
            for kite in self.world.all(Kite):
                if kite.x > 1:
                    self.world.despawn(kite)

    sim, (first, second), _ = match("rollback", 2, {"rtt": 0.4}, None, Fragile)
    kite, seen = sim.game.world.all(Kite)[1], first.view.all(Kite)[1]
    second.update(Controls(dx=1))
    sim.run(0.15)
    second.update(Controls())
    run_until(sim, lambda: first.view.get(kite.id) is None, limit=1)
    sim.run(1)
    assert (sim.game.world.get(kite.id) is kite, first.view.get(kite.id) is seen) == (True, True)


def test_a_bot_that_a_late_joiner_could_not_find_is_an_error():
    sim, *_ = match("lockstep", 1)
    with pytest.raises(tw.UsageError, match="a method of the game"):
        sim.game.add_bot(lambda player: None)


def sabotage(peer, tick, change):
    game = peer.simulated
    step = game.step
    game.step = lambda dt: (step(dt), game.tick == tick and change(game))


@both
@pytest.mark.parametrize(
    ("change", "entity", "field"),
    [
        (lambda game: setattr(game.world.get(2), "y", game.world.get(2).y + 1e-12), "Kite", "y"),
        (lambda game: game.world.get(1).trail.append(0.01), "Kite", "trail"),
        (lambda game: game.world.spawn(Dart()), "Dart", "exists"),
        (lambda game: setattr(game, "wind", 9), "Sky", "wind"),
    ],
)
def test_a_desync_names_the_first_tick_entity_and_field_and_saves_a_replay(
    mode, change, entity, field
):
    sim, peers, _ = match(mode, 2, "bad", raise_errors=False)
    sabotage(peers[1], 200, change)
    sim.run(6)
    for peer in peers:
        with pytest.raises(
            tw.Desync, match=f"at tick 200, in {entity}.*, field {field}: "
        ) as caught:
            peer.update()
        assert (caught.value.cause, caught.value.difference.tick) == ("desync", 200)
    with tw.Replay(Sky, peers[0].error.replay) as replay:
        replay.verify()
        assert "out of sync at tick 200" in replay.ending
    with pytest.raises(tw.ReplayError, match="from tick 200"):
        tw.Replay(Sky, peers[1].error.replay).verify()


def test_a_difference_that_heals_at_once_is_still_found_and_the_simulator_raises_it():
    sim, peers, _ = match("lockstep", 2, "awful", game=type("Slow", (Sky,), {"send_rate": 10}))
    sabotage(
        peers[1], 201, lambda game: setattr(game.world.get(1), "luck", game.world.get(1).luck + 1)
    )
    sabotage(
        peers[1], 202, lambda game: setattr(game.world.get(1), "luck", game.world.get(1).luck - 1)
    )
    with pytest.raises(tw.Desync, match="at tick 201, in Kite 1, field luck"):
        sim.run(9)


@both
def test_a_majority_that_agrees_plays_on_without_the_odd_one(mode):
    sim, peers, _ = match(mode, 4, "bad", raise_errors=False)
    odd = peers.pop(0)
    sabotage(odd, 200, lambda game: setattr(game, "wind", 9))
    sim.run(6)
    assert_in_step(sim, peers)
    assert (odd.error.cause, odd.error.difference.ours, doings(peers[0])[-1]) == (
        "desync",
        9,
        "drop 1",
    )
    assert {(each.player, each.difference.theirs) for peer in peers for each in peer.desyncs} == {
        (1, 9)
    }


def test_a_spectator_that_differs_is_told_where_and_disturbs_nobody():
    sim, peers, _ = match("rollback", 2, "typical", raise_errors=False)
    spectator = sim.join(Link.named("typical"), spectate=True)
    sabotage(spectator, 250, lambda game: setattr(game, "wind", 9))
    sim.run(5)
    assert "at tick 250, in Sky, field wind: 9.0 against" in spectator.error.reason
    assert_in_step(sim, peers)


GAME = """
import math, random, time
import tickwire as tw

class Controls(tw.Input):
    dx: float = tw.field(min=-1, max=1)
    fire: bool = tw.press()

class Ship(tw.Entity):
    x: float
    heat: int

    def __post_init__(self):
        self.cooling = 0

    def control(self, controls, dt):
        self.x += controls.dx * tw.math.sin(self.game.random.gauss(0, 1))
        {ship}

class Game(tw.Game):
    controls = Controls
    entities = (Ship,)
    order: str

    def on_join(self, player):
        for _ in range(3):
            self.world.spawn(Ship(), owner=player)

    def step(self, dt):
        {step}

    @tw.rpc("server")
    def rename(self, names: list[str], ship: Ship):
        {call}
"""
PLANTED = {
    "global random": (
        {"ship": "import os; os.environ['PYTHONHASHSEED'] = '42'; self.x += random.random()"},
        "x",
        "the global random",
    ),
    "seeded global random": (
        {"step": "self.tick == 1 and random.seed(1); self.order = str(random.random())"},
        "order",
        "the global random",
    ),
    "the clock": ({"ship": "self.heat = int(time.time()) % 60"}, "heat", "time.time"),
    "a set of strings": ({"call": "self.order = ''.join(set(names))"}, "order", "order of a set"),
    "a set of entities": (
        {"step": "next(iter(set(self.world.all(Ship)))).heat += 1"},
        "heat",
        "order of a set of objects",
    ),
    "a local counter": (
        {"ship": "self.cooling += 1; self.heat = int(self.cooling > 100)"},
        "heat",
        "perhaps in Ship.cooling",
    ),
    "what only a late joiner lacks": (
        {"call": "self.last = names[0]", "step": "self.order = getattr(self, 'last', '')"},
        "order",
        "perhaps in Game.last",
    ),
}


def check(folder, *flags, **planted):
    (folder / "game.py").write_text(
        GAME.format(**{"ship": "", "step": "pass", "call": "pass"} | planted)
    )
    return tickwire("check", "game:Game", "--seconds", 4, *flags, cwd=folder)


@pytest.mark.parametrize("fault", PLANTED)
@pytest.mark.processes
def test_check_catches(fault, tmp_path):
    planted, field, words = PLANTED[fault]
    result = check(tmp_path, "--json", **planted)
    found = json.loads(result.stdout)
    assert (result.returncode, found["deterministic"], found["field"]) == (1, False, field)
    assert words in found["cause"]


@pytest.mark.processes
def test_check_refuses_an_async_game_and_gives_a_server_s_game_its_room(tmp_path):
    result = tickwire("check", "waiting_game:Vault", cwd=HELPERS)
    assert result.returncode == 1
    assert "Vault.on_join is async" in result.stderr
    assert check(tmp_path, step="self.room.locked = True").returncode == 0


@pytest.mark.processes
def test_check_passes_a_sound_game_under_every_hash_seed_and_notes_the_standard_math(tmp_path):
    result = check(
        tmp_path, ship="self.x += math.cos(self.x)", call="self.order = str(sorted(set(names)))"
    )
    assert (result.returncode, result.stdout.splitlines()) == (0, [
        "Deterministic: 9 runs of 240 ticks came out the same.",
        "Note: math.cos can differ between machines. Use tw.math.",
    ])  # fmt: skip


def test_the_match_leaves_pythons_own_random_alone():
    state = random.getstate()
    match("rollback", 2, "typical")
    assert random.getstate() == state


def test_the_benchmark_of_saving_checks_itself_and_gives_a_ratio():
    result = json.loads(tickwire("bench", "rollback", "--entities", 50, "--json").stdout)
    assert result["ratio"] == result["deepcopy_us"] / (result["save_us"] + result["restore_us"])


@pytest.mark.processes
def test_check_fails_for_a_game_that_raises_but_not_for_a_handler_given_nonsense(tmp_path):
    result = check(tmp_path, step="self.missing")
    assert result.returncode == 1
    assert "AttributeError" in result.stderr and "(game.py, line" in result.stderr
    result = check(tmp_path, step="self.world.spawn(3)")  # This raises inside Tickwire.
    assert "(game.py, line" in result.stderr
    result = check(tmp_path, call="names[9999]")
    assert (result.returncode, "an RPC raised IndexError" in result.stdout) == (0, True)


def test_the_sign_of_a_zero_in_a_collection_is_rolled_back():
    class Signs(Sky):
        row: list[float]
        table: dict[int, float]

        def step(self, dt):
            if not self.row:
                self.row, self.table = [0, 0], {0: 0, 1: 0}
            for each in (self.row, self.table):
                if self.tick % 3:
                    each[0] = (int(self.world.all(Kite)[-1].x * 999) % 2 - 0.5) * 0.0
                else:
                    each[1] += 1

    sim, peers, _ = match("rollback", 2, "bad", game=Signs)
    assert_in_step(sim, peers, 4)


def test_what_an_effect_does_to_a_plain_attribute_does_not_reach_the_rules():
    class Shaky(Sky):
        def step(self, dt):
            self.wind = self.pops

    sim, peers, _ = match("rollback", 2, "bad", game=Shaky)
    assert_in_step(sim, peers)
    assert (peers[0].game.pops > 0, peers[0].simulated.pops) == (True, 0)


def test_a_command_that_names_an_entity_which_was_undone_does_not_get_another():
    class Mint(Sky):
        minted: int

        def step(self, dt):
            if (shots := sum(kite.shots for kite in self.world.all(Kite))) > self.minted:
                self.minted = shots
                self.world.spawn(Kite(x=self.tick))

        @tw.rpc("server")
        def pick(self, coin: Kite) -> float:
            return coin.x

    firing = set()

    def play(peer):
        fire = peer in firing
        firing.discard(peer)
        return Controls(fire=fire)

    sim, peers, _ = match("rollback", 2, {"rtt": 0.3}, play, game=Mint)
    for peer in peers:
        firing.add(peer)
        sim.run(0.05)
    (coin,) = (kite for kite in peer.view.all(Kite) if not kite.owner)
    request, seen = peer.game.pick(coin), coin.x
    sim.run(2)
    assert request.status == "refused" or request.result == seen
