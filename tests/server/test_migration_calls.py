"""Reliable calls take effect exactly once across a change of host."""

import random
import time

import pytest
from call_log_game import CallLogGame, Stall, Trade
from internals import link_of
from support import own, run_until

import tickwire as tw
from tickwire.testing import Link, Simulation

BOTH_WAYS = pytest.mark.parametrize("how", ["close", "crash"])


def replace_host(trade, how):
    """The host goes just after a call of its own, and the others call on until there is another."""
    trade.call(host := trade.host, "restock")
    trade.remove(host, how)
    trade.run(20, lambda: trade.host)
    return [host] if how == "close" else []


def answer_time(trade, client):
    began, request = trade.sim.now, trade.call(client, "buy")
    run_until(trade.sim, lambda: request.status == "confirmed")
    return trade.sim.now - began


@pytest.mark.parametrize(
    "seed",
    [n if n in (0, 1, 2, 3, 127) else pytest.param(n, marks=pytest.mark.soak) for n in range(300)],
)
def test_calls_take_effect_once_whenever_and_however_two_hosts_go(seed):
    dice = random.Random(seed)
    guests = dice.choice([2, 3, 3, 4, 5])
    trade = Trade(guests, ["perfect", "typical", "bad", "awful"][seed % 4], seed)
    trade.sim.game.stock = dice.choice([5, 20, 1000])
    trade.run(dice.uniform(0.3, 1))
    index = 0
    if guests > 3:
        index = dice.randint(
            1, guests
        )  # the second host may go before any but a backup host has a state
        trade.sim.freeze(trade.present[index], dice.uniform(1, 4 if index <= 2 else 14))
        trade.run(dice.uniform(0, 2))
    for _ in range(2):
        closed = replace_host(trade, dice.choice(["close", "crash"]))
        trade.run(dice.uniform(0, dice.choice([0.3, 3])))
        if closed and index in (
            1,
            2,
        ):  # The guest who stands in for a frozen backup host needs a state.
            trade.run(2)
    trade.check(closed)


@BOTH_WAYS
def test_a_lone_guest_loses_no_call(how):
    trade = Trade(1, "bad")
    trade.run(1)
    trade.check(replace_host(trade, how))


@pytest.mark.parametrize("frames", [2, 4, 7])
def test_of_two_guests_who_race_for_the_last_item_the_one_who_is_told_so_has_it(frames):
    trade = Trade(3)
    trade.sim.game.stock = 1
    trade.sim.run(0.7)
    requests = [trade.call(client, "buy") for client in trade.present[2:]]
    trade.sim.run(frames / 30)
    trade.remove(trade.host, "crash")
    trade.check()
    assert sorted(request.reason for request in requests) == ["", "sold out"]


def test_a_closing_hosts_own_calls_all_run_even_past_its_rate():
    class Slow(CallLogGame):
        rpc_rate = 5

    trade = Trade(2, game=Slow)
    for _ in range(200):
        trade.call(trade.host, "browse")
    trade.call(trade.host, "deliver", size=100_000)
    trade.check(replace_host(trade, "close"))


def test_calls_too_large_for_one_message_between_them_are_handed_over():
    trade = Trade(1, "perfect")
    for _ in range(2):
        trade.sim.game.told(0, trade.sim.game.unload, trade.random.randbytes(9 << 20))
    trade.remove(trade.host, "close")
    trade.check()


@BOTH_WAYS
def test_a_guest_who_had_dropped_hears_all_that_two_hosts_said_meanwhile(how):
    trade = Trade(4, "perfect")
    trade.links[4].loss = 1
    trade.run(20, lambda: not trade.sim.game.players[4].connected)
    for _ in range(2):
        replace_host(trade, how)
        trade.run(1.5)
    trade.links[4].loss = 0
    trade.check()


def test_the_second_backup_host_has_every_confirmed_call_too():
    trade = Trade(4)
    trade.run(1)
    trade.remove(trade.present[1], "crash")
    trade.run(0.3)
    replace_host(trade, "crash")
    trade.check()
    assert trade.host.player.id == 3


@pytest.mark.parametrize("guests", [2, 3])
def test_a_silent_backup_host_holds_answers_up_once_and_cannot_take_over_with_its_old_state(guests):
    trade = Trade(guests)
    for link in trade.links[1:]:
        link.loss = 0  # A resend would also hold an answer up.
    trade.sim.separate(trade.host, trade.present[1])
    times = [answer_time(trade, trade.present[-1]) for _ in range(3)]
    assert times[0] < 1.8 and max(times[1:]) < 0.45
    trade.remove(trade.host, "crash")
    trade.check()
    assert trade.host.player.id == 3


def test_a_backup_host_on_a_slow_link_is_passed_over():
    trade = Trade(3, "perfect")
    trade.links[1].rtt = 1.8
    times = [answer_time(trade, trade.present[3]) for _ in range(3)]
    assert times[0] < 1 and max(times[1:]) < 0.2


def test_a_backup_host_that_was_passed_over_gets_its_place_back():
    trade = Trade(3)
    trade.sim.freeze(trade.present[1], 2)
    trade.run(5)
    trade.check(replace_host(trade, "close"))
    assert trade.host.player.id == 2


def test_a_host_that_was_cut_off_with_one_guest_confirms_nothing_that_the_others_undo():
    trade = Trade(3)
    for client in trade.present[1:3]:
        trade.sim.separate(trade.host, client)
    trade.present.pop(0)
    trade.run(5)
    trade.check()


def test_an_answer_waits_about_one_round_trip_longer_than_with_no_migration():
    trade = Trade(3, "bad")
    for link in trade.links[1:]:
        link.loss = link.jitter = 0
    trade.sim.run(4)
    guest, host = trade.present[3], trade.host
    assert answer_time(trade, guest) < 2 * guest.stats.rtt + 0.15
    assert answer_time(trade, host) < 0.15


class Bomb(tw.Entity):
    x: float = 0

    @tw.rpc("all")
    def explode(self) -> None:
        self.game.heard.append(self.x)


class Minefield(CallLogGame):
    entities = (Stall, Bomb)

    @tw.rpc("server")
    def detonate(self, bomb: Bomb) -> Bomb | None:
        bomb.explode()
        self.world.despawn(bomb)
        return self.world.spawn(Bomb(x=2))

    @tw.rpc("all")
    def point_at(self, bomb: Bomb | None) -> None:
        self.heard.append(bomb and bomb.x)


def test_a_missed_call_runs_on_an_entity_that_has_since_gone():
    trade = Trade(3, game=Minefield)
    sim, late = trade.sim, trade.present[3]
    bomb = sim.game.world.spawn(Bomb(x=1))
    sim.run(0.5)
    request = late.game.detonate(late.view.get(bomb.id))
    run_until(sim, lambda: not sim.game.world.get(bomb.id))
    sim.separate(trade.host, late)
    sim.run(0.5)
    trade.remove(trade.host, "crash")
    run_until(sim, lambda: request.status != "pending")
    sim.run(1)
    assert request.result is late.view.all(Bomb)[0]
    assert [client.game.heard for client in trade.present] == [[1, 1]] * 3  # the bomb; a leave


def test_calls_that_are_kept_for_a_late_guest_show_it_nothing_hidden_and_its_own_are_no_offence():
    class Foggy(Minefield):
        interest = tw.Radius(5)

        def on_join(self, player):
            player.viewpoint = (0, 0)

        def on_leave(self, player):
            near, far = self.world.all(Bomb)
            far.x = 900
            for bomb in (far, near):
                bomb.explode()
                self.point_at(bomb)

    trade = Trade(3, game=Foggy)
    sim, late = trade.sim, trade.present[3]
    _, far = (sim.game.world.spawn(Bomb(x=x)) for x in (1, 3))
    sim.run(0.5)
    sim.freeze(late, 4)
    request = late.game.detonate(late.view.get(far.id))
    trade.remove(trade.host, "close")
    run_until(sim, lambda: request.status != "pending")
    assert late.game.heard == [None, 1, 1]
    assert request.status == "refused" and not sim.stats.violations


def test_a_player_who_starts_anew_with_the_same_key_is_not_taken_to_be_repeating():
    trade, identity = Trade(2), tw.Identity()
    sim, first = trade.sim, trade.sim.join(identity=identity)
    run_until(sim, lambda: first.connected)
    request = first.game.buy(1)
    run_until(sim, lambda: request.result)
    sim.freeze(first)
    trade.remove(trade.host, "close")
    run_until(sim, trade.has_moved)
    second = sim.join(Link(), identity=identity)
    request = second.game.buy(2)
    run_until(sim, lambda: request.result)
    assert sim.game.ran == [1, 2] and second.player.id == first.player.id


def test_a_guest_that_never_says_what_it_has_run_is_dropped_before_memory_runs_out(monkeypatch):
    monkeypatch.setattr("tickwire.replication.journal._MOST_BYTES", 20_000)
    trade = Trade(2)
    honest, mute = trade.present[1:]
    link_of(mute).calls.send = lambda connection, now: None
    for _ in range(40):
        trade.call(honest, "deliver", size=500)
        trade.sim.run(0.1)
    assert mute.error.cause is tw.Cause.BACKLOG and honest.connected


def test_a_dedicated_server_holds_nothing_back_for_a_game_that_could_migrate():
    sim = Simulation(CallLogGame)
    client = sim.join()
    run_until(sim, lambda: client.connected)
    request = own(client, Stall).restock(1)
    run_until(sim, lambda: request.result, limit=0.2)


def test_no_call_is_lost_when_two_hosts_close_over_real_sockets():
    def play_until(done):
        deadline = time.monotonic() + 60
        while not done():
            assert time.monotonic() < deadline
            for client in clients:
                client.update()
            time.sleep(0.005)

    clients, requests, names = [tw.host(CallLogGame, 0)], {}, iter(range(1, 1000))
    try:
        for _ in range(3):
            clients.append(tw.connect(CallLogGame, clients[0].invite))
            play_until(lambda: all(client.connected and client.host for client in clients[1:]))
        for _ in range(2):
            (host,) = [client for client in clients if client.server]
            warm_up = [client.game.browse(next(names)) for client in clients]
            play_until(lambda warm_up=warm_up: all(each.result for each in warm_up))
            for client in clients * 10:
                requests[name] = client, client.game.buy(name := next(names))
                client.update()
            host.close()
            clients.remove(host)
            play_until(lambda: any(client.server for client in clients))
        mine = {name: request for name, (client, request) in requests.items() if client in clients}
        play_until(lambda: all(request.status != "pending" for request in mine.values()))
        (server,) = [client.server for client in clients if client.server]
        ran, news = server.call(lambda game: (list(game.ran), len(game.news))).result(30)
        assert len(set(ran)) == len(ran) and set(ran) >= set(requests)
        assert all(request.result == ran.index(name) + 1 for name, request in mine.items())
        play_until(lambda: all(len(client.game.heard) >= news for client in clients))
        assert all(client.game.heard[:news] == list(range(1, news + 1)) for client in clients)
    finally:
        for client in reversed(clients):
            client.close()


def test_a_backup_host_that_is_only_further_away_keeps_its_place_under_a_stream_of_calls():
    trade = Trade(3, "perfect")
    trade.links[1].rtt = 0.2
    for _ in range(60):
        trade.call(trade.present[3], "buy")
        trade.sim.run(1 / 30)
    trade.remove(trade.host, "close")
    trade.check()
    assert trade.host.player.id == 2


def test_answers_wait_no_longer_than_the_timeout_when_both_backup_hosts_are_silent():
    class Brief(CallLogGame):
        connection_timeout = 3

    trade = Trade(3, "perfect", game=Brief)
    for client in trade.present[1:3]:
        trade.sim.freeze(client)
    assert 3 < answer_time(trade, trade.present[3]) < 5
