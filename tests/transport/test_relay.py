"""The relay and the choice of a path, with no sockets."""

import pytest
from simulated_relay import RELAY, SECRET, Net

import tickwire as tw
from tickwire.transport.handshake import PROBE, RELAYED
from tickwire.transport.traversal.relay import Relay, RelayQuotas

DATA = b"\x80" + bytes(971)
"""With the relay's header, IP's and UDP's, this counts as 1,005 bytes."""


def met(net, **options):
    one, other = net.join(), net.join(**options)
    net.meet(one, other)
    return one, other


def forwarded(net):
    return sum(source == RELAY and data.startswith(RELAYED) for data, source, _ in net.wire)


def test_it_forwards_only_between_members_of_one_room_who_have_met():
    net = Net()
    one, other = met(net)
    third, outsider = net.join(), net.join(room=b"x" * 16)
    net.meet(outsider, one)
    outsider.say(one, b"\x80no")
    one.say(other, b"\x80yes", b"\x80" * 1200)
    net.run(0.1)
    assert other.heard == [(b"\x80yes", one.key), (b"\x80" * 1200, one.key)]
    assert one.heard == third.heard == [] and outsider.path_to(one.key) is None
    frame = next(data for data, *_ in net.wire if data.startswith(RELAYED))
    for source in (third.address, outsider.address, ("198.51.100.1", 9)):
        net.carry(frame, source, RELAY)
    net.carry(frame + bytes(1200), one.address, RELAY)
    net.run(0.1)
    assert forwarded(net) == len(other.heard) == 2


def test_a_permit_is_for_one_key_and_one_room():
    net = Net()
    one, thief, forger = net.join(), net.join(), net.join()
    thief.relay_link.relay_info = one.relay_link.relay_info
    relay_info = forger.relay_link.relay_info
    forger.relay_link.relay_info = relay_info._replace(permit=b"x" * 16 + relay_info.permit[16:])
    net.run(1)
    assert one.relay_link.is_up
    assert thief.relay_link.failure.cause is forger.relay_link.failure.cause is tw.Cause.TICKET


@pytest.mark.parametrize("quota", ["rate", "rate_from_an_address", "rate_between_two"])
def test_what_is_over_a_quota_is_dropped(quota):
    net = Net(**{quota: 10_050})
    one, other = met(net)
    for _ in range(10):
        one.say(other, *[DATA] * 30)
        net.run(0.1)
    assert 18 <= len(other.heard) <= 20 and forwarded(net) == len(other.heard)
    other.say(one, DATA, DATA)
    net.run(0.1)
    assert len(one.heard) == 2 or quota == "rate"


@pytest.mark.parametrize("quota", ["members", "members_of_a_room", "members_from_an_address"])
def test_a_full_relay_says_so_and_has_room_again_when_one_has_gone(quota):
    net = Net(**{quota: 2})
    members = [net.join("198.51.100.7") for _ in range(3)]
    net.run(1)
    assert members[2].relay_link.failure.cause is tw.Cause.FULL
    assert "the relay is full (2 players" in members[2].relay_link.failure.reason
    net.members.pop(0)
    net.run(6)
    assert members[2].relay_link.is_up


def test_after_a_restart_of_the_relay_its_members_meet_again():
    net = Net()
    one, other = met(net)
    net.relay = Relay(net.entropy, SECRET, RelayQuotas())
    for _ in range(20):
        one.say(other, DATA)
        net.run(0.25)
    assert other.heard and {key for _, key in other.heard} == {one.key}


def test_nothing_is_lost_in_the_move_to_a_direct_path_and_the_relay_is_then_spared():
    net = Net()
    one, other = met(net)
    for n in range(400):
        net.direct = n > 100
        one.say(other, b"\x80%d" % n)
        other.say(one, b"\x80%d" % n)
        net.run(0.02)
    assert [data for data, _ in other.heard] == [b"\x80%d" % n for n in range(400)]
    assert len(one.heard) == 400 and one.path_to(other.key) == "direct"
    assert forwarded(net) < 2 * 200


def test_a_player_who_starts_afresh_replaces_the_old_one():
    net = Net(direct=True)
    one, old = met(net)
    new = net.join(identity=old.identity)
    net.meet(new, one)
    one.say(new, DATA)
    net.run(0.1)
    assert len(new.heard) == 1 and not old.heard
    assert old.relay_link.failure.cause is tw.Cause.REPLACED and new.relay_link.is_up


def test_a_member_cannot_aim_another_at_a_victim():
    net = Net()
    victim = ("198.51.100.9", 4000)
    barred = [("127.0.0.1", 4000), ("169.254.169.254", 4000), ("224.0.0.1", 4000), ("10.0.0.1", 53)]
    one, other = met(net, own=[victim, *barred, ("255.255.255.255", 4000), ("::1", 4000)])
    for _ in range(120):
        one.say(other, DATA)
        net.run(0.25)
    sent = [(data, to) for data, source, to in net.wire if source == one.address]
    assert {to for _, to in sent} == {RELAY, other.address, victim}
    probes = [data for data, to in sent if to == victim]
    assert all(data.startswith(PROBE) for data in probes) and sum(map(len, probes)) < 4000


def test_a_stranger_is_not_heard_even_with_a_copy_of_a_probe():
    net = Net(direct=True)
    _, other = met(net)
    stranger = ("198.51.100.9", 4000)
    for datagram, _, to in list(net.wire):
        if to == other.address:
            net.carry(datagram, stranger, to)
    net.carry(DATA, stranger, other.address)
    net.run(1)
    assert other.heard == [] and stranger not in [to for *_, to in net.wire]


def test_a_member_who_moves_is_seen_at_its_new_address_so_that_bans_can_be_checked():
    net = Net()
    one, other = met(net)
    assert one.locate(other.key, None, net.now).host == other.address[0]
    other.address = ("198.51.100.77", 6000)
    net.run(2)
    assert one.locate(other.key, None, net.now).host == "198.51.100.77"


def test_a_member_whose_clock_stopped_while_it_slept_is_back_within_a_second():
    net = Net()
    one, sleeper = met(net)
    net.members.remove(sleeper)
    net.run(40)
    net.members.append(sleeper)
    for name in ("poll_datagrams", "handle_datagrams", "send"):
        method = getattr(sleeper, name)
        setattr(sleeper, name, lambda *given, method=method: method(*given[:-1], given[-1] - 40))
    for _ in range(10):
        sleeper.say(one, b"\x80awake")
        net.run(0.1)
    assert (b"\x80awake", sleeper.key) in one.heard
