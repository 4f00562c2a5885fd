"""Host migration while guests are frozen, asleep or cut off."""

import itertools

import pytest
from call_log_game import CallLogGame, Trade
from internals import migration_of
from support import run_until

import tickwire as tw


class Slow(CallLogGame):
    tick_rate = 10


def match(guests):
    trade = Trade(guests, game=Slow)
    trade.run(0.3)
    return trade, trade.sim, trade.host, trade.present[1:]


def sleep(trade, client, seconds):
    """Freeze a guest and take its network away. Returns a function that runs until it wakes."""
    link, until = trade.links[trade.players.index(client)], trade.sim.now + seconds
    trade.sim.freeze(client, seconds)
    loss, link.loss = link.loss, 1

    def wake():
        trade.sim.run(max(until - trade.sim.now, 0))
        link.loss = loss

    return wake


def servers(clients):
    return [client for client in clients if client.server]


@pytest.mark.parametrize(
    ("guests", "frozen", "before", "hears_the_host_go"),
    [
        (2, [0], 0, True),
        (2, [0], 0.5, False),
        (2, [1], 0, True),
        (4, [0, 1], 0, True),
        (4, [0, 1], 0, False),
    ],
)
def test_a_closing_host_hands_over_while_half_of_the_guests_are_frozen(
    guests, frozen, before, hears_the_host_go
):
    trade, sim, host, clients = match(guests)
    awake = [client for at, client in enumerate(clients) if at not in frozen]
    for at in frozen:
        sim.freeze(clients[at], 12)
        if not hears_the_host_go:
            sim.separate(host, clients[at])
    sim.run(before)
    trade.call(host, "restock")
    trade.remove(host, "close")
    run_until(sim, lambda: servers(awake) and all(each.connected for each in awake), limit=3)
    trade.call(awake[-1], "buy")
    trade.check([host])
    assert servers(clients) == awake[:1]


@pytest.mark.parametrize("frozen", [[0, 1], [1, 2]])
def test_when_most_guests_are_frozen_the_rest_wait_for_as_long_as_their_seats_are_kept(frozen):
    trade, sim, host, clients = match(3)
    for at in frozen:
        sim.freeze(clients[at], 20)
    trade.call(host, "restock")
    trade.remove(host, "close")
    sim.run(19)
    assert not servers(clients) and not any(client.error for client in clients)
    trade.check([host])


@pytest.mark.parametrize("frames", [2, 6, 8])
def test_a_first_backup_host_that_freezes_during_the_handover_ends_nothing(frames):
    trade, sim, host, clients = match(2)
    trade.remove(host, "close")
    sim.run(frames / 30)
    sim.freeze(clients[0], 12)
    sim.run(12)
    trade.check([host])
    assert len(servers(clients)) == 1


@pytest.mark.parametrize(
    ("guests", "apart"), [(2, [0]), (2, [1]), (3, [0, 1]), (3, [1, 2]), (4, [0, 1])]
)
@pytest.mark.parametrize("before", [0, 2])
def test_guests_who_seem_frozen_but_are_cut_off_do_not_make_a_second_host(guests, apart, before):
    trade, sim, host, clients = match(guests)
    far = [clients[at] for at in apart]
    for pair in itertools.product(far, [each for each in trade.present if each not in far]):
        sim.separate(*pair, 8)
    sim.run(before)
    trade.remove(host, "close")
    sim.run(8)
    assert len(servers(clients)) == 1
    trade.check()


def test_a_second_handover_takes_along_one_guest_who_is_frozen_and_one_who_missed_the_first():
    trade, sim, host, clients = match(4)
    sim.freeze(clients[0], 8)
    trade.remove(host, "crash")
    run_until(sim, lambda: clients[1].server and all(each.connected for each in clients[1:]))
    sim.run(0.5)
    sim.freeze(clients[3], 12)
    trade.remove(clients[1], "close")
    trade.check()
    assert trade.host is clients[2]


def test_a_backup_host_does_not_count_the_votes_that_came_while_it_was_frozen():
    trade, sim, host, clients = match(3)
    sim.freeze(clients[0], 10)
    trade.remove(host, "crash")
    sim.run(3)  # The others have begun by voting for it.
    sleep(trade, clients[0], 7)()
    trade.check()
    assert servers(clients) == [clients[1]]


@pytest.mark.parametrize("how", ["close", "crash"])
@pytest.mark.parametrize("pause", ["frozen", "asleep", "asleep with its clock stopped"])
def test_a_guest_whose_seat_ran_out_while_the_host_left_is_told_within_2_s(how, pause):
    trade, sim, host, clients = match(3)
    sleeper = clients[0]
    sim.freeze(sleeper, 35)
    sim.run(0.5)  # A few packets wait in its socket.
    wake = sleep(trade, sleeper, 34.5) if pause != "frozen" else lambda: sim.run(34.5)
    if pause == "asleep with its clock stopped":
        sim.machine_of(sleeper).lose_time(35)
    trade.remove(host, how)
    wake()
    run_until(sim, lambda: sleeper.error, limit=2)
    assert servers(clients) == [clients[1]] and len(sim.game.players) == 2


def test_a_guest_who_slept_past_its_grace_period_follows_a_new_host_that_still_has_its_seat():
    trade, sim, host, clients = match(2)
    sim.freeze(clients[1], 28)
    sim.run(0.5)
    wake = sleep(trade, clients[1], 27.5)
    sim.run(8)
    trade.remove(host, "close")
    wake()
    trade.check([host])
    assert clients[1].player.id == 3


@pytest.mark.parametrize("asleep", [False, True])
def test_guests_who_all_slept_past_their_seats_elect_nobody(asleep):
    trade, sim, host, clients = match(2)
    for client in clients:
        sim.freeze(client, 30)
    for wake in [sleep(trade, client, 30) for client in clients if asleep] or [lambda: sim.run(30)]:
        wake()
    run_until(sim, lambda: all(client.error for client in clients), limit=2)
    assert {client.error.cause for client in clients} == {tw.Cause.TIMEOUT}
    assert host.connected and not servers(clients)


def test_two_backup_hosts_who_each_give_way_to_the_other_still_agree():
    trade, sim, host, clients = match(2)
    trade.remove(host, "crash")
    sim.run(0.5)
    election, _ = migration_of(clients[1])  # As if only it had been sent the host's last plan.
    election.amend(election.plan._replace(voters=election.plan.voters[::-1]))
    run_until(sim, lambda: servers(clients), limit=8)
    trade.check()
    assert len(servers(clients)) == 1
