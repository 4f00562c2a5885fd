"""Peers that join late, watch, leave, crash and come back."""

import random

import pytest
from arena import Controls
from peer_support import MODES, Kite, Sky, assert_in_step, doings, lively, match
from support import own, run_until

import tickwire as tw
from tickwire.testing import Link, Simulation

both = pytest.mark.parametrize("mode", MODES)


class Hasty(Sky):
    connection_timeout = 2
    grace_period = 3


@both
def test_a_late_join_gets_the_state_and_holds_nobody_up(mode):
    sim, peers, _ = match(mode, 2, "typical")
    sim.run(10)
    before = peers[0].stats.starved_frames
    late = sim.join(Link.named("typical"), lively)
    run_until(sim, lambda: late.connected, limit=3)
    assert_in_step(sim, [*peers, late], 4)
    assert peers[0].stats.starved_frames - before < 6
    assert late.game.diary == peers[0].game.diary
    assert own(late, Kite).shots > 0


@pytest.mark.parametrize(
    ("mode", "who", "how"),
    [  # Every pair of choices is in the quick half, and the soak runs the other half.
        pytest.param(mode, who, how, marks=[pytest.mark.soak] * ((m + who + h) % 2))
        for m, mode in enumerate(MODES)
        for who in (0, 1)
        for h, how in enumerate(["closes", "crashes", "goes deaf", "goes dumb"])
    ],
)
def test_when_one_of_three_leaves_all_agree_on_the_tick_and_so_does_a_spectator(mode, who, how):
    sim, peers, links = match(mode, 3, "bad", game=Hasty)
    spectator = sim.join(Link.named("bad"), spectate=True)
    run_until(sim, lambda: spectator.connected)
    sim.run(1)
    leaver = peers.pop(who)
    if how == "closes":
        leaver.game.say("bye")
        leaver.close()
    elif how == "crashes":
        sim.freeze(leaver)
    else:
        (links[who].down if how == "goes deaf" else links[who].up).loss = 1
    sim.run(10)
    assert_in_step(sim, [*peers, spectator])
    id = leaver.player.id
    assert doings(spectator)[3:] == [f"drop {id}"] * (how != "closes") + [f"leave {id}"]
    assert peers[0].game.diary == peers[1].game.diary == spectator.game.diary
    assert spectator.game.heard == peers[0].game.heard == ["bye"] * (how == "closes")
    assert len(set(spectator.game.bangs)) == len(spectator.game.bangs) > 20
    assert (len(spectator.view.all(Kite)), spectator.player) == (2, None)
    assert how == "crashes" or leaver.error


@both
def test_a_turn_that_only_one_peer_got_is_not_lost(mode):
    sim, (first, second, lost), _ = match(mode, 3, {"rtt": 0.05}, None, Hasty, input_delay=0.2)
    sim.separate(first, lost)
    lost.game.say("last words")
    sim.run(0.1)
    sim.freeze(lost)
    sim.run(5)
    assert first.game.heard == second.game.heard == ["last words"]
    assert_in_step(sim, [first, second])


@both
def test_when_two_cannot_reach_each_other_the_match_goes_on_without_one_or_both(mode):
    sim, peers, _ = match(mode, 4, "typical", game=Hasty)
    sim.separate(peers[0], peers[1])
    sim.run(8)
    assert any(peer.error for peer in peers[:2])
    assert_in_step(sim, peers[2:] + [peer for peer in peers[:2] if not peer.error])


@both
def test_a_freeze_within_the_grace_period_is_sat_out_and_a_longer_one_is_explained(mode):
    sim, peers, _ = match(mode, 2, "typical", game=Hasty)
    sim.freeze(peers[1], 4.9)
    sim.run(7)
    assert_in_step(sim, peers)
    assert doings(peers[0]) == ["join 1", "join 2"]
    sim.freeze(peers[1], 8)
    sim.run(7)
    assert not peers[0].has_majority
    sim.run(2)
    assert "update() was not called for 8 s" in peers[1].error.reason
    assert peers[0].has_majority
    assert_in_step(sim, peers[:1])


@both
@pytest.mark.parametrize("after", [0, 3], ids=["at once", "when the others have noticed"])
def test_the_same_identity_gets_its_seat_back(mode, after):
    sim, peers, _ = match(mode, 2, "typical", game=Hasty, together=False)
    identity = tw.Identity()
    old = sim.join(Link.named("typical"), lively, identity=identity)
    sim.run(4)
    sim.freeze(old)
    sim.run(after)
    new = sim.join(Link.named("typical"), lively, identity=identity)
    run_until(sim, lambda: new.connected, limit=2.5)
    sim.run(1)
    assert (own(new, Kite).id, doings(new)[2:]) == (
        own(old, Kite).id,
        ["join 3", "drop 3", "return 3"],
    )
    assert_in_step(sim, [*peers, new])


def test_twenty_joins_at_once_for_four_seats():
    sim = Simulation(type("Small", (Sky,), {"max_players": 4}), mode="rollback")
    peers = [sim.join(Link.named("typical")) for _ in range(20)]
    sim.run(12)
    playing = [peer for peer in peers if peer.connected]
    assert len(playing) == len(sim.game.players) == 4
    assert {peer.error.cause for peer in peers if peer not in playing} == {"full"}
    assert_in_step(sim, playing)


def test_a_newcomer_who_cannot_reach_every_player_is_told_so_and_harms_nobody():
    sim, peers, _ = match("lockstep", 2, "typical")
    late = sim.join()
    sim.separate(late, peers[1])
    assert_in_step(sim, peers, 7)
    assert "cannot reach another player, at 10.0.0.2" in late.error.reason
    assert doings(peers[0]) == ["join 1", "join 2"]


def test_a_founder_who_leaves_before_the_start_is_replaced():
    sim = Simulation(Sky, mode="lockstep", players=3)
    starter, quitter, watcher = sim.join(), sim.join(), sim.join(spectate=True)
    sim.run(1)
    quitter.close()
    sim.run(1)
    others = [sim.join(Link.named("bad")) for _ in range(3)]
    sim.run(6)
    assert_in_step(sim, [starter, watcher, *others])
    assert doings(watcher)[:3] == ["join 1", "join 2", "join 3"]
    assert len(starter.game.players) == 4


@both
def test_a_kick_and_a_ban_are_part_of_the_game(mode):
    class Strict(Sky):
        def step(self, dt):
            for kite in self.world.all(Kite):
                if kite.x > 3:
                    self.ban(kite.owner, "too far")

    sim, peers, _ = match(mode, 2, "typical", None, Strict, together=False)
    identity = tw.Identity()
    rogue = sim.join(Link.named("typical"), lambda peer: Controls(dx=1), identity=identity)
    sim.run(5)
    again = sim.join(identity=identity)
    assert_in_step(sim, peers)
    assert [(each.error.cause, each.error.reason) for each in (rogue, again)] == [
        ("banned", "banned: too far")
    ] * 2
    assert doings(peers[1])[2:] == ["join 3", "leave 3"]


class Club(Sky):
    """Turns away the players with these ids."""

    unwanted: list[int]

    def on_join(self, player):
        kite = self.world.spawn(Kite(), owner=player)
        kite.psst("welcome")
        if player.id in self.unwanted:
            raise tw.Refused("the match has begun")


@both
@pytest.mark.parametrize("who", [1, 2, 4], ids=["the starter", "a founder", "a newcomer"])
def test_one_whom_on_join_refuses_is_told_why_and_has_no_seat_and_no_view(mode, who, tmp_path):
    path, seen = tmp_path / "match.twr", {}
    sim = Simulation(Club(unwanted=[who]), mode=mode, players=3, record=path)

    def play(peer):
        seen[peer] = seen.get(peer) or peer.connected or peer.view.all(Kite) or peer.events

    peers = []
    for _ in range(4):
        peers.append(sim.join(Link.named("typical"), play))
        sim.run(1)
    sim.run(1.5)
    refused = peers.pop(who - 1)
    assert (refused.error.cause, refused.error.reason) == ("kicked", "the match has begun")
    assert not (seen[refused] or refused.game.heard or refused.player)
    assert_in_step(sim, peers, 1)
    ids = [id for id in (1, 2, 3, 4) if id != who]
    for peer in peers:
        assert [player.id for player in peer.game.players] == ids
        assert [kite.owner.id for kite in peer.view.all(Kite)] == ids
        assert peer.game.diary == []
    sim.close()
    assert path.exists() == (who != 1)
    if path.exists():
        with tw.Replay(Club, path) as replay:
            replay.verify()


@pytest.mark.parametrize("together", [True, False], ids=["a founder", "a newcomer"])
def test_one_whom_on_join_kicks_is_told_why_and_is_shown_nothing(together):
    class Bouncer(Club):
        def on_join(self, player):
            super().on_join(player)
            if player.id == 2:
                self.kick(player, "not tonight")

    sim, seen = Simulation(Bouncer, mode="rollback", players=1 + together), []
    first = sim.join()
    kicked = sim.join(
        Link(rtt=0.1), lambda peer: seen.append(peer.connected or peer.view.all(Kite))
    )
    sim.run(2)
    assert kicked.error.reason == "kicked: not tonight"
    assert (any(seen), doings(first), first.has_majority) == (False, ["leave 2"], True)


def test_the_wrong_password_or_game_is_named():
    sim = Simulation(Sky, mode="rollback", password="sesame")
    other = type("Sky", (Sky,), {"game_version": "2"})
    sim.join()
    peers = [sim.join(password="sesame"), sim.join(), sim.join(password="sesame", game=other)]
    sim.run(2)
    assert [peer.error and peer.error.cause for peer in peers] == [None, "password", "version"]
    assert "game_version is '' in the match but '2' here" in peers[2].error.reason


def test_a_spectator_cannot_call_and_hears_when_the_match_ends():
    sim, (peer,), _ = match("rollback", 1)
    spectator = sim.join(spectate=True)
    sim.run(2)
    with pytest.raises(tw.UsageError, match="a spectator cannot call"):
        spectator.game.say("go left")
    peer.close()
    sim.run(2)
    assert (spectator.error.reason, spectator.confirmed_tick) == (
        "the match has ended",
        peer.confirmed_tick,
    )


@both
def test_play_goes_on_when_addresses_change(mode):
    sim, peers, links = match(mode, 3, "typical")
    for link in links:
        link.rebind()
        sim.run(1)
    assert_in_step(sim, peers)
    assert len(doings(peers[0])) == 3


@both
@pytest.mark.parametrize(
    "seed",
    [
        3,
        pytest.param(29, marks=pytest.mark.slow),
        *[pytest.param(n, marks=pytest.mark.soak) for n in range(4, 60) if n != 29],
    ],
)
def test_whoever_comes_and_goes_and_whenever_the_rest_stay_in_step(mode, seed):
    rng = random.Random(seed)
    sim, peers, _ = match(
        mode, 2, "bad", game=Hasty, seed=seed, commit=mode == "lockstep" and seed % 2 == 1
    )
    guests = []
    for _ in range(14):
        what, living = rng.choice("jjjscx"), [each for each in guests if not each.error]
        if what in "js" or not living:
            guests.append(
                sim.join(Link.named(rng.choice(["typical", "bad"])), lively, spectate=what == "s")
            )
        else:
            guests.remove(victim := rng.choice(living))
            victim.close() if what == "c" else sim.freeze(victim)
        sim.run(rng.choice([0, 0.1, 0.5, 1, 2]))
    sim.run(15)
    staying = [each for each in guests if not each.error]
    assert all(each.connected for each in staying)
    assert {each.error.cause for each in guests if each.error} <= {"full", "timeout"}
    assert_in_step(sim, peers + staying)


@both
def test_calls_from_on_start_and_on_join_are_heard_once_as_under_a_server(mode):
    class Polite(Sky):
        def on_start(self):
            self.hear("start")

        def on_join(self, player):
            self.world.spawn(Kite(), owner=player).psst(f"welcome {player.id}")

    sim, founders, _ = match(mode, 2, "bad", game=Polite)
    late = sim.join(Link.named("bad"))
    sim.run(5)
    for peer in founders:
        assert peer.game.heard == ["start", f"welcome {peer.player.id}"]
    assert late.game.heard == ["welcome 3"]


def test_a_pause_while_another_is_timing_out_costs_nobody_else_their_seat():
    sim, (steady, paused, crashed), _ = match("lockstep", 3, game=Hasty)
    sim.freeze(crashed)
    sim.run(0.8)
    sim.freeze(paused, 1.4)
    sim.run(3)
    assert_in_step(sim, [steady, paused])


def test_a_spectator_whose_feeder_crashes_misses_nothing():
    patient = type("Patient", (Sky,), {"connection_timeout": 22, "tick_rate": 10})
    sim, (feeder, other), _ = match("lockstep", 2, game=patient, play=None)
    spectator = sim.join(spectate=True)
    sim.run(2)
    sim.freeze(feeder)
    sim.run(24)
    other.game.say("anyone?")
    sim.run(25)
    assert (spectator.error, spectator.game.heard) == (None, ["anyone?"])


def test_a_starter_who_leaves_the_lobby_calls_the_match_off_and_leaves_no_file(tmp_path):
    sim = Simulation(Sky, mode="rollback", players=3, record=tmp_path / "match.twr")
    starter, guest = sim.join(), sim.join()
    sim.run(1)
    starter.close()
    sim.run(1)
    assert "called off before it began" in guest.error.reason
    assert not list(tmp_path.iterdir())
