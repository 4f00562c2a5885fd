"""Peers that are cut off from each other, or crash: who plays on, who is told, and their calls."""

from itertools import product

import pytest
from peer_support import MODES, assert_in_step, match
from support import run_until

import tickwire as tw
from tickwire.testing import Link, Simulation

both = pytest.mark.parametrize("mode", MODES)
KEPT = 5
"""The seconds for which a seat is kept in `Cards`."""


class Cards(tw.Game):
    """It has no controls."""

    tick_rate = 20
    connection_timeout = 2
    grace_period = 3

    played: list[int]
    diary: list[str]

    def __post_init__(self):
        self.heard = []

    def on_drop(self, player):
        self.diary.append(f"drop {player.id}")

    def on_return(self, player):
        self.diary.append(f"return {player.id}")

    def on_leave(self, player):
        self.diary.append(f"leave {player.id}")

    @tw.rpc("server")
    def play(self, card: int) -> int:
        self.played.append(card)
        self.show(card)
        return len(self.played) - 1

    @tw.rpc("all")
    def show(self, card: int):
        self.heard.append(card)

    @tw.rpc("server")
    def resign(self):
        self.kick(self.caller, "resigned")


class Table:
    """A match of `Cards`, in which every player makes ten calls a second while `run` runs."""

    def __init__(self, mode, count, game=Cards, **options):
        link = {"rtt": 0.05}
        self.sim, self.peers, self.links = match(mode, count, link, None, game, fps=20, **options)
        self.requests = {}

    def run(self, seconds):
        for _ in range(round(seconds * 10)):
            for peer in self.peers:
                if not peer.error:
                    card = len(self.requests)
                    self.requests[card] = peer.game.play(card)
            self.sim.run(0.1)

    def cut(self, ours, theirs, seconds):
        pairs = [(self.peers[a], self.peers[b]) for a, b in product(ours, theirs)]
        for pair in pairs:
            self.sim.separate(*pair, seconds)
        self.run(seconds)

    def assert_whole(self):
        """All are in one match, in which each call has run once and been heard once."""
        assert_in_step(self.sim, self.peers)
        for peer in self.peers:
            assert (peer.connected, peer.reconnecting, peer.has_majority) == (True, False, True)
            assert not any(line.startswith("leave") for line in peer.game.diary)
            assert peer.game.heard == peer.game.played
            assert sorted(peer.game.played) == list(self.requests)
            assert all(peer.game.played[each.result] == n for n, each in self.requests.items())

    def assert_honest(self, survivor):
        """No request waits for ever, or is confirmed for a call that the survivor has not run."""
        self.sim.run(1)
        played = survivor.game.played
        assert len(set(played)) == len(played)
        for card, request in self.requests.items():
            assert request.status == "refused" or played[request.result] == card


@both
@pytest.mark.parametrize(("count", "crashed"), [(2, [0]), (2, [1]), (3, [0]), (4, [0, 2])])
def test_a_game_with_no_controls_goes_on_after_a_crash(mode, count, crashed):
    sim, peers, _ = match(mode, count, play=None, game=Cards, fps=20)
    spectator = sim.join(spectate=True)
    sim.run(1)
    for index in crashed:
        sim.freeze(peers[index])
    rest = [peer for index, peer in enumerate(peers) if index not in crashed]
    sim.run(KEPT + 2)
    request = rest[0].game.play(7)
    assert_in_step(sim, [*rest, spectator])
    assert request.status == "confirmed"
    for peer in [*rest, spectator]:
        assert (peer.game.heard, len(peer.game.players)) == ([7], len(rest))
        assert peer.has_majority == (count == 3)


@both
@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("how", ["both ways", "up", "down", "new address"])
def test_an_outage_shorter_than_a_seat_is_kept_heals_into_one_match(mode, count, how):
    table = Table(mode, count, input_delay=0.1)
    link = table.links[0]
    table.run(0.3)
    (getattr(link, how) if how in ("up", "down") else link).loss = 1
    table.run(KEPT - 0.1)
    assert (table.peers[0].reconnecting, table.peers[0].connected) == (True, False)
    assert table.peers[1].reconnecting == (count == 2)
    if how == "new address":
        link.rebind()
    link.loss = 0
    table.run(2.5)
    table.assert_whole()
    assert table.peers[0].game.diary == ["drop 1", "return 1"] * (count - 2)


@both
@pytest.mark.parametrize(("ours", "theirs"), [([0, 1], [2, 3]), ([0, 3], [1, 2, 4]), ([0], [1])])
def test_groups_that_are_apart_for_less_than_that_become_one_match_again(mode, ours, theirs):
    table = Table(mode, max(4, len(ours + theirs)))
    table.cut(ours, theirs, KEPT - 0.5)
    table.run(4)
    table.assert_whole()


@both
@pytest.mark.parametrize("how", ["both ways", "up", "new address"])
def test_two_who_have_both_gone_on_are_both_told_when_the_link_is_back(mode, how):
    table = Table(mode, 2)
    link = table.links[1]
    (link.up if how == "up" else link).loss = 1
    table.sim.run(KEPT + 3)
    for peer in table.peers:
        assert (peer.error, peer.has_majority, len(peer.game.players)) == (None, False, 1)
    if how == "new address":
        link.rebind()
    link.loss = 0
    table.sim.run(2)
    assert all("the match has split" in peer.error.reason for peer in table.peers)


@both
def test_one_who_hears_that_the_other_has_gone_on_before_doing_so_itself_is_told_too(mode):
    table = Table(mode, 2)
    table.links[1].up.loss = 1
    table.sim.run(KEPT + 0.7)
    table.sim.freeze(table.peers[1], 0.8)  # The other's notice comes during this long frame.
    table.sim.run(3)
    table.links[1].loss = 0
    table.sim.run(2)
    assert all("the match has split" in str(peer.error) for peer in table.peers)


@both
def test_an_even_split_ends_for_every_player_and_spectator_once_any_link_across_is_back(mode):
    table = Table(mode, 4)
    sim, peers = table.sim, table.peers
    spectator = sim.join(spectate=True)
    sim.run(1)
    for a, b in product([0, 1], [2, 3]):
        sim.separate(peers[a], peers[b], KEPT + 3 if (a, b) == (1, 2) else 100)
    sim.run(KEPT + 2.5)
    for peer in [*peers, spectator]:
        assert (peer.error, peer.has_majority, len(peer.game.players)) == (None, False, 2)
    sim.run(3)
    assert all("the match has split" in peer.error.reason for peer in [*peers, spectator])


@both
@pytest.mark.parametrize("how", ["both ways", "up"])
def test_a_minority_is_told_and_has_no_call_confirmed_that_the_majority_lacks(mode, how):
    table = Table(mode, 3, input_delay=0.2)
    table.run(0.3)
    (table.links[0].up if how == "up" else table.links[0]).loss = 1
    table.run(KEPT + 3)
    lost, *rest = table.peers
    assert (lost.error.cause, [peer.has_majority for peer in rest]) == ("timeout", [True, True])
    assert_in_step(table.sim, rest)
    table.assert_honest(rest[0])
    assert lost.game.heard == rest[0].game.played[: len(lost.game.heard)]
    assert rest[0].game.diary == ["drop 1", "leave 1"]


def test_a_lost_peer_is_called_at_a_low_rate():
    sim, (_, crashed), (link, _) = match("rollback", 2, play=None, game=Cards)
    sim.freeze(crashed)
    sim.run(2 * KEPT + 1)
    before = link.bytes_up
    sim.run(10)
    assert 0 < link.bytes_up - before < 1500


@both
def test_the_calls_of_a_peer_that_closes_or_resigns_all_run(mode):
    table = Table(mode, 3)
    closer, resigner, stayer = table.peers
    table.links[0].loss = 0.2
    requests = [closer.game.play(card) for card in range(200)]
    closer.close()
    table.sim.run(2)
    resignation = resigner.game.resign()
    table.sim.run(1)
    assert (stayer.game.played, resignation.status) == (list(range(200)), "confirmed")
    assert (resigner.error.reason, stayer.has_majority) == ("kicked: resigned", True)
    assert "pending" not in {request.status for request in requests}


def test_a_peer_that_comes_back_has_an_unbroken_replay_and_misses_no_call(tmp_path):
    patient = type("Patient", (Cards,), {"grace_period": 40, "tick_rate": 5})
    table = Table("lockstep", 3, patient, record=tmp_path / "match.twr", input_delay=0.4)
    table.links[0].up.loss = 1
    table.run(1)
    table.sim.run(34)
    table.run(1)
    table.links[0].up.loss = 0
    run_until(table.sim, lambda: table.peers[0].connected)
    table.sim.run(3)
    table.assert_whole()
    table.sim.close()
    with tw.Replay(patient, tmp_path / "match.twr") as replay:
        replay.verify()
        replay.advance(replay.duration)
        assert replay.game.heard == table.peers[1].game.played


@pytest.mark.parametrize("why", ["kicked", "replaced"])
def test_a_peer_whose_seat_has_gone_meanwhile_is_told_why_and_does_not_join_anew(why):
    class Strict(Cards):
        def on_drop(self, player):
            if why == "kicked":
                self.kick(player, "too slow")

    sim, peers, _ = match("rollback", 2, play=None, game=Strict)
    link, identity = Link(), tw.Identity()
    old = sim.join(link, identity=identity)
    sim.run(1)
    link.loss = 1
    sim.run(3)
    peers += [sim.join(identity=identity)] if why == "replaced" else []
    sim.run(1)
    link.loss = 0
    assert_in_step(sim, peers)
    assert (old.error.cause, len(peers[0].game.players)) == (why, len(peers))


def test_the_survivor_of_two_stops_waiting_when_the_other_starts_afresh():
    sim, (survivor,), _ = match("rollback", 1, play=None, game=Cards)
    crashed = sim.join(identity=(identity := tw.Identity()))
    sim.run(1)
    sim.freeze(crashed)
    sim.run(3)
    again = sim.join(identity=identity)
    sim.run(1)
    assert_in_step(sim, [survivor, again])
    assert (survivor.game.diary, survivor.has_majority) == (["drop 2", "return 2"], True)


def test_a_spectator_that_passes_from_one_side_of_a_split_to_the_other_is_told():
    table = Table("rollback", 2)
    spectator = table.sim.join(spectate=True)
    table.sim.run(1)
    table.sim.separate(*table.peers)
    table.sim.run(KEPT + 2)
    table.peers[0].close()
    table.sim.run(2)
    assert "the match has split" in spectator.error.reason


def test_a_spectator_sits_out_an_outage():
    table = Table("rollback", 2)
    spectator = table.sim.join(link := Link(), spectate=True)
    table.sim.run(1)
    link.loss = 1
    table.run(KEPT - 0.1)
    link.loss = 0
    table.sim.run(4)
    assert (spectator.error, spectator.game.heard) == (None, table.peers[0].game.played)


def test_a_newcomer_joins_through_a_peer_whose_address_has_changed():
    sim, link = Simulation(Cards, mode="rollback"), Link()
    sim.join(link)
    sim.run(1)
    link.rebind()
    sim.run(1)
    newcomer = sim.join()
    sim.run(7)
    assert newcomer.connected
