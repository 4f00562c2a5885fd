"""Senders wait for slow recipients, and a server's outgoing backlog is bounded."""

import contextlib
import random

import pytest
from support import run_until

import tickwire as tw
from tickwire.replication.backpressure import MemoryLimits
from tickwire.testing import Link, Simulation

MIB = 1 << 20
PICTURE = random.Random(1).randbytes(8 * MIB)


class Gallery(tw.Game):
    tick_rate = 20
    level: bytes = b""

    def __post_init__(self):
        self.log, self.later = [], []

    @tw.rpc("server", ordered=False)
    def share(self, picture: bytes):
        self.show(picture)

    @tw.rpc("server", ordered=False)
    def share_later(self, picture: bytes):
        self.later.append(picture)

    @tw.rpc("server", ordered=False)
    def share_stored(self, size: int):
        self.show(PICTURE[:size])

    @tw.rpc("server")
    def say(self, text: str):
        self.show(text.encode())

    @tw.rpc("server")
    def save(self, data: bytes) -> bytes:
        return data

    @tw.rpc("server", rate=2, burst=2)
    def share_seldom(self):
        self.show(PICTURE[:MIB])

    @tw.rpc("all")
    def show(self, picture: bytes):
        self.log.append(len(picture))

    def step(self, dt):
        while self.later:
            self.show(self.later.pop())


def gallery(*links, limits=None):
    sim = Simulation(Gallery, seed=1)
    if limits:
        sim.server.room.use_limits(limits)
    clients = [sim.join(link, fps=20) for link in links]
    run_until(sim, lambda: all(client.connected for client in clients))
    return sim, clients


def slow():
    return Link(rtt=0.1, rate=2e5)


def test_small_calls_that_send_much_wait_for_a_slow_bystander_who_misses_nothing():
    link = slow()
    sim, (sender, bystander) = gallery(Link(), link)
    requests = [sender.game.share_stored(MIB) for _ in range(20)]
    sim.run(5)
    assert 16 <= len(sender.game.log) <= 18
    chat = sender.game.say("hi")
    run_until(sim, lambda: chat.status == "confirmed", limit=1)
    link.rate, link.rtt = float("inf"), 0
    run_until(sim, lambda: len(bystander.game.log) == 21, limit=200)
    assert {request.status for request in requests} == {"confirmed"}
    assert not sim.stats.violations


def test_many_senders_together_do_not_drop_a_bystander():
    sim, (bystander, *senders) = gallery(slow(), *(slow() for _ in range(6)))
    for sender in senders * 3:
        sender.game.share_stored(len(PICTURE))
    sim.run(5)
    assert all(client.connected for client in (bystander, *senders))


@pytest.mark.parametrize("rpc", ["share", "share_later"])
def test_a_sender_who_is_held_back_gets_an_error_at_the_call_and_nobody_is_dropped(
    rpc, monkeypatch
):
    for name in ("replication.backpressure.MAX_BACKLOG", "transport.channels.MAX_BACKLOG"):
        monkeypatch.setattr(f"tickwire.{name}", 4 * MIB)
    monkeypatch.setattr("tickwire.client.request_sender.MAX_UNANSWERED_BYTES", 2 * MIB)
    sim, (sender, bystander) = gallery(Link(), slow())
    made = 0
    for _ in range(20):
        with contextlib.suppress(ConnectionError):
            getattr(sender.game, rpc)(PICTURE[: MIB // 2])
            made += 1
        sim.run(0.5)
    assert 4 < made < 12
    assert (sender.connected, bystander.connected, sim.stats.violations) == (True, True, {})


def test_a_client_that_takes_next_to_nothing_cannot_hold_others_back_for_ever():
    link = slow()
    sim, (sender, laggard) = gallery(Link(), link)
    requests = [sender.game.share_stored(len(PICTURE)) for _ in range(3)]
    sim.run(1)
    link.rate, link.queue = 12_000, 1
    run_until(sim, lambda: laggard.error, limit=75)
    assert "under 2,000 bytes a second" in laggard.error.reason
    run_until(sim, lambda: requests[-1].status == "confirmed")


def congested():
    """A player with a good link, and another who has a long download to get through."""
    sim, (player, laggard) = gallery(Link(), slow())
    for _ in range(5):
        sim.game.show.to(sim.game.players[1])(PICTURE)
    sim.run(0.5)
    return sim, player, laggard


def test_large_calls_that_reach_nobody_else_do_not_wait_for_anothers_download():
    sim, player, _ = congested()
    requests = [player.game.save(PICTURE[:20_000]) for _ in range(3)]
    run_until(sim, lambda: requests[-1].status == "confirmed", limit=1)


def test_calls_that_have_waited_are_judged_by_when_they_came():
    sim, player, laggard = congested()
    requests = []
    for _ in range(6):
        requests.append(player.game.share_seldom())
        sim.run(1)
    assert [each.status for each in requests] == ["confirmed"] + ["pending"] * 5
    laggard.close()
    run_until(sim, lambda: requests[-1].status != "pending")
    assert ({each.status for each in requests}, sim.stats.violations) == ({"confirmed"}, {})


def test_calls_that_are_waiting_run_when_their_player_leaves(monkeypatch):
    sim, player, laggard = congested()
    shown = []
    for _ in range(3):
        player.game.share_stored(MIB)
    sim.run(1)
    monkeypatch.setattr(sim.game, "show", lambda picture: shown.append(len(picture)))
    player.close()
    sim.run(1)
    assert (shown, laggard.connected) == ([MIB, MIB], True)


def test_the_whole_servers_backlog_is_capped_and_the_slowest_goes_first():
    limits = MemoryLimits(most_outgoing=4 * MIB)
    sim, (quick, *others) = gallery(Link(), slow(), slow(), slow(), limits=limits)
    for player, size in zip(sim.game.players, [0.1, 1, 2.5, 1], strict=True):
        sim.game.show.to(player)(PICTURE[: int(size * MIB)])
    sim.run(3)
    assert [client.error and client.error.cause for client in others] == [None, "backlog", None]
    assert quick.game.log and limits.outgoing.used < 4 * MIB


def test_a_call_to_everyone_counts_once():
    limits = MemoryLimits(most_outgoing=20 * MIB)
    sim, clients = gallery(*(slow() for _ in range(10)), limits=limits)
    sim.game.show(PICTURE)
    sim.run(1)
    assert all(client.connected for client in clients)
    assert 8 * MIB < limits.outgoing.used < 9 * MIB


def test_long_values_wait_for_room_and_nobody_is_dropped():
    limits = MemoryLimits(most_outgoing=MIB)
    sim, clients = gallery(*(Link(rtt=0.05) for _ in range(8)), limits=limits)
    sim.game.level = PICTURE[:200_000]
    run_until(sim, lambda: all(client.game.level == sim.game.level for client in clients))
    assert all(client.connected for client in clients)
