"""Playing peer to peer: ticks, inputs, calls, effects and time."""

from itertools import pairwise

import pytest
from arena import Arena, Controls, Rock, Ship
from peer_support import MODES, Dart, Kite, Sky, assert_in_step, doings, lively, match
from support import frames, own

import tickwire as tw
from tickwire.p2p.roster import Roster
from tickwire.testing import Link, Simulation

both = pytest.mark.parametrize("mode", MODES)


@both
def test_the_game_that_runs_on_a_server_runs_unchanged(mode):
    sim = Simulation(Arena, mode=mode)
    rock = sim.game.world.spawn(Rock(speed=1, data=bytes(3000)))
    peers = [sim.join(Link.named("typical"), lambda peer: Controls(dx=1)) for _ in range(3)]
    peers[2].game.say("hello")
    sim.run(6)
    for peer in peers:
        assert isinstance(peer, tw.Peer)
        assert (own(peer).x > 10, len(peer.view.all(Ship)), peer.mode) == (True, 3, mode)
        assert [ship.ammo for ship in peer.view.all(Ship)] == [30] * 3
        assert peer.view.get(rock.id).x == pytest.approx(rock.x, abs=0.1)
        assert peer.game.heard[-1] == (peers[2].player.id, "hello")
        assert 0.1 <= peer.stats.rtt < 0.14
    with pytest.raises(tw.UsageError, match="read-only"):
        own(peers[0]).x = 0
    assert_in_step(sim, peers)


@both
@pytest.mark.parametrize("minutes", [0.5, pytest.param(10, marks=pytest.mark.soak)])
@pytest.mark.slow
def test_four_peers_on_a_bad_link_have_equal_checksums_throughout(mode, minutes):
    sim, peers, _ = match(mode, 4, "bad")
    seen, start = [{} for _ in peers], sim.now
    for _ in range(round(minutes * 12)):
        sim.run(5)
        for sums, peer in zip(seen, peers, strict=True):
            sums.update(peer.checksums)
    last = min(peer.confirmed_tick for peer in peers)
    assert all(len({sums[tick] for sums in seen}) == 1 for tick in range(last + 1))
    assert last > 0.99 * (sim.now - start) * 60
    stats = peers[0].stats
    print(mode, f"{last:,} ticks;", stats)
    assert (stats.corrections > 100) == (mode == "rollback")
    assert stats.starved_frames < 0.02 * stats.frames


def test_eight_play_and_a_ninth_is_told_that_it_is_full():
    sim, peers, _ = match("lockstep", 8, "typical")
    ninth = sim.join()
    assert_in_step(sim, peers)
    assert (ninth.error.cause, ninth.error.reason) == ("full", "the match is full (8 players)")


@both
def test_a_match_waits_for_its_players_and_no_one_of_them_sets_the_seed(mode):
    def wind(starter, guest):
        sim = Simulation(Sky(diary=["made so"]), mode=mode, players=2)
        sim._rng.seed(starter)
        first = sim.join()
        sim.run(30)
        assert (first.connected, first.view.all(Kite)) == (False, [])
        sim._rng.seed(guest)
        second = sim.join()
        sim.run(1)
        assert first.game.diary == second.game.diary == ["made so", "join 1 @0", "join 2 @0"]
        return second.checksums[0]

    assert len({wind(1, 2), wind(1, 2), wind(1, 3), wind(4, 2)}) == 3


def test_in_rollback_ones_own_input_shows_at_once():
    sim, (peer, _), _ = match("rollback", 2, "bad", play=None)
    peer.update(Controls(dx=1))
    sim.run(2 / 60)
    assert own(peer, Kite).x > 0


@pytest.mark.slow
def test_in_lockstep_the_delay_follows_the_slowest_link_up_and_down():
    sim, peers, links = match("lockstep", 3, {"rtt": 0.02})
    for rtt, least, most in ((0.02, 0.01, 0.06), (0.4, 0.2, 0.3), (0.02, 0.01, 0.07)):
        links[2].rtt = rtt
        sim.run(15)
        before = [peer.stats.starved_frames for peer in peers]
        assert_in_step(sim, peers)
        assert all(least < peer.stats.input_delay < most for peer in peers)
        assert [peer.stats.starved_frames for peer in peers] == before
        assert [peer.stats.corrections for peer in peers] == [0, 0, 0]


def test_a_contradicting_input_that_comes_while_the_window_is_full_still_rolls_back():
    sim, (first, second), links = match("rollback", 2, {"rtt": 0.1}, play=None, max_rollback=0.2)
    links[1].up.loss = 1
    second.update(Controls(dx=1))
    sim.run(3)
    assert first.stats.lead == pytest.approx(0.2)
    assert first.view.all(Kite)[1].x == 0
    links[1].up.loss = 0
    second.update(Controls())
    sim.run(2)
    assert first.view.all(Kite)[1].x == own(second, Kite).x > 0.5
    assert_in_step(sim, [first, second])


@both
def test_a_checksum_every_tick_at_300_ms_raises_no_false_alarm(mode):
    sim, peers, _ = match(mode, 2, "awful")
    assert_in_step(sim, peers, 20)
    assert [peer.desyncs for peer in peers] == [(), ()]


@both
def test_the_peer_that_is_ahead_slows_smoothly(mode):
    sim, (first, second), _ = match(mode, 2, {"rtt": 0.1}, input_delay=0.3 * (mode == "lockstep"))
    second._stage.pace.time -= 10
    sim.run(1 / 60)
    steps, before = [], first.view.time
    for _ in frames(sim, 8):
        steps, before = [*steps, first.view.time - before], first.view.time
    assert 0.9 < min(steps) < 0.98 < max(steps) < 1.01
    assert max(abs(b - a) for a, b in pairwise(steps)) < 0.01
    assert abs(first.view.time - second.view.time) < 1


@both
@pytest.mark.parametrize("fps", [20, 240])
def test_each_press_acts_once_and_each_effect_fires_once_everywhere(mode, fps):
    sim, watchers, _ = match(
        mode, 2, "bad", together=False, play=lambda peer: Controls(dx=lively(peer).dx)
    )
    fates, taps = [], []

    def play(peer):
        fates.extend(
            type(e) for e in peer.events if hasattr(e, "effect") and e.effect.name == "bang"
        )
        tap = peer.connected and len(taps) < 20 and sim.now > max(taps, default=4) + 0.11
        taps.extend([sim.now] * tap)
        return Controls(fire=tap)

    shooter = sim.join(Link.named("bad"), play, fps)
    sim.run(10)
    for peer in (*watchers, shooter):
        assert peer.game.bangs == [(3, shot) for shot in range(1, 21)]
        assert (peer.game.pops, peer.view.all(Kite)[2].shots) == (20, 20)
    assert fates.count(tw.Raised) == fates.count(tw.Confirmed) == len(fates) / 2 == 20


def test_an_effect_that_a_rollback_undoes_is_cancelled_and_nobody_else_sees_it():
    class Rival(Kite):
        def control(self, controls, dt):
            if not any(kite.shots for kite in self.world.all(Kite)):
                super().control(controls, dt)

    class Race(Sky):
        entities = (Rival, Dart)

        def on_join(self, player):
            self.world.spawn(Rival(), owner=player)

    sim, (first, second), _ = match("rollback", 2, {"rtt": 0.3}, play=None, game=Race)
    events = []
    for peer in (first, second):
        peer.update(Controls(fire=True))
        sim.run(2 / 60 if peer is first else 0)
    for _ in frames(sim, 1.5):
        events += [
            (type(e), e.effect.source.id)
            for e in second.events
            if getattr(e, "effect", 0) and e.effect.name == "bang"
        ]
    assert events == [(tw.Raised, 2), (tw.Raised, 1), (tw.Confirmed, 1), (tw.Cancelled, 2)]
    assert first.game.bangs == [(1, 1)]


@both
def test_a_server_rpc_runs_once_and_on_the_same_tick_everywhere(mode):
    sim, peers, _ = match(mode, 3, "bad")
    texts = [f"line {n}" * (n % 7 * 200 + 1) for n in range(100)]
    requests = []
    for text in texts:
        requests.append(peers[1].game.say(text))
        sim.run(len(requests) % 3 / 60)
    refused = peers[2].game.say("")
    sim.run(8)
    id = peers[1].player.id
    for peer in peers:
        assert peer.simulated.handled == [
            (r.result, id, text) for r, text in zip(requests, texts, strict=True)
        ]
        assert peer.game.heard == texts
    assert (refused.status, refused.reason) == ("refused", "say something")
    with pytest.raises(ValueError, match="limit for a peer is 60,000"):
        peers[0].game.say("x" * 60_000)


@both
def test_calls_to_clients_reach_only_whom_they_are_for_and_cannot_change_the_world(mode):
    class Gossip(Sky):
        @tw.rpc("server", rate=1, burst=1)
        def whisper(self, kite: Kite):
            kite.psst("yours")
            self.hear.to(self.caller)("sent")

        @tw.rpc("all")
        def meddle(self):
            self.wind = 0

        @tw.rpc("server")
        def provoke(self):
            self.meddle()

    sim, peers, _ = match(mode, 3, "typical", game=Gossip)
    requests = [peers[0].game.whisper(own(peers[1], Kite)) for _ in range(2)]
    sim.run(1)
    assert [peer.game.heard for peer in peers] == [["sent"], ["yours"], []]
    assert requests[1].reason == "over 1 calls a second"
    peers[0].game.provoke()
    with pytest.raises(tw.UsageError, match="read-only"):
        sim.run(1)


@both
def test_the_view_glides_between_ticks_and_tells_of_changes(mode):
    slow = type("Slow", (Sky,), {"tick_rate": 10})
    sim, (peer, _), _ = match(mode, 2, {"rtt": 0.05}, lambda peer: Controls(dx=1), slow)
    sim.run(5)
    kite, places, events = own(peer, Kite), [], []
    peer.update(Controls(dx=1, fire=True))
    for _ in frames(sim, 4):
        places.append(kite.x)
        events += [
            (type(e).__name__, getattr(e, "field", "")) for e in peer.events if hasattr(e, "entity")
        ]
    assert [b - a for a, b in pairwise(places)] == pytest.approx([5 / 60] * 239, rel=0.1)
    changed = [("Changed", name) for name in ("shots", "trail", "last")]
    assert [each for each in events if each[1] != "life"] == [
        ("Spawned", ""), *changed, ("Despawned", ""), ("Changed", "last")
    ]  # fmt: skip
    assert (own(peer, Kite) is kite, kite.luck != 0) == (True, True)


@pytest.mark.parametrize("link", ["perfect", "bad"])
def test_with_commit_no_turn_is_seen_before_ones_own_is_fixed(link):
    sim, peers, _ = match("lockstep", 3, link, commit=True)
    assert_in_step(sim, peers, 5)
    cheat = peers[2]._stage
    cheat._sender.seal, fixed = lambda *arguments: None, cheat._sender.sealed
    cheat._seal = lambda until: None
    sim.run(3)
    assert max(log.last for log in cheat._agreement.logs.values()) == fixed


def test_with_commit_a_turn_that_is_not_the_one_pledged_gets_its_player_dropped():
    sim, peers, _ = match("lockstep", 3, "typical", commit=True)
    outbox = peers[2]._stage._sender
    outbox._unrevealed[outbox.sealed] = b"\1\2"
    sim.run(2)
    assert "not the one that was pledged" in peers[2].error.reason
    assert doings(peers[0])[-1] == f"drop {peers[2].player.id}"
    assert_in_step(sim, peers[:2])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"mode": "p2p"}, "mode must be"),
        ({"mode": "rollback", "players": 9}, "from 1 to 8"),
        ({"mode": "rollback", "commit": True}, "commit is for lockstep"),
        ({"mode": "lockstep", "input_delay": 3}, "from 0 to 1 second"),
    ],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        Simulation(Sky, **options)


def test_a_rollback_rebuilds_the_players_only_if_the_roster_has_changed(monkeypatch):
    sim, peers, _ = match("rollback", link="typical", play=lambda p: Controls(dx=lively(p).dx))
    from_frame, read, before = Roster.from_frame, [], peers[0].stats.corrections
    monkeypatch.setattr(Roster, "from_frame", lambda *args: read.append(args) or from_frame(*args))
    sim.run(0.5)
    assert peers[0].stats.corrections > before and not read
