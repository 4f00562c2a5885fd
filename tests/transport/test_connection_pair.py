"""Two connections, with nothing above them."""

import random

import pytest
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from hypothesis import given
from hypothesis import strategies as st

from tickwire.testing import Link
from tickwire.testing.pipes import LinkPipe, Mailbox
from tickwire.transport import packets
from tickwire.transport.channels import MAX_MESSAGE, PIECE_BYTES, Backlog, Delivery
from tickwire.transport.closing import Cause
from tickwire.transport.connection import Connection
from tickwire.transport.keys import EPOCH_PACKETS
from tickwire.transport.noise_cipher import NoiseCipher

ORDERED, UNORDERED, UNRELIABLE = Delivery.ORDERED, Delivery.UNORDERED, Delivery.UNRELIABLE
ID = packets.ID_FLAG | 1


class Pair:
    def __init__(self, link=None, seed=1):
        link, rng = link or Link(), random.Random(seed)
        keys = NoiseCipher(bytes(32)), NoiseCipher(b"1" * 32)
        self.now = 0.0
        self.a, self.b = Connection(ID, keys, 0, 0.05, 10), Connection(ID, keys[::-1], 0, 0.05, 10)
        self.got = []
        self.sizes = set()
        self._ways = [
            (self.a, LinkPipe(link.up, rng, 0), Mailbox(), self.b),
            (self.b, LinkPipe(link.down, rng, 0), Mailbox(), self.a),
        ]

    def run(self, seconds, dt=1 / 60):
        for _ in range(round(seconds / dt)):
            self.now += dt
            for sender, pipe, mailbox, receiver in self._ways:
                for datagram in sender.poll_packets(self.now):
                    self.sizes.add(len(datagram))
                    mailbox.post(datagram, pipe.arrivals(datagram, self.now))
                for datagram in mailbox.collect(self.now):
                    if received := receiver.handle_packet(datagram, self.now):
                        self.got += received.messages


def test_overhead_is_26_bytes_with_acks_and_tag_even_under_loss():
    pair = Pair(Link.named("bad"))
    for _ in range(600):
        for end in (pair.a, pair.b):
            end.send_state(bytes(100), None)
        pair.run(1 / 60)
    assert pair.sizes == {126}


def test_small_messages_share_a_datagram():
    pair = Pair()
    for delivery in Delivery:
        for _ in range(10):
            pair.a.send(b"hello", delivery)
    assert len(pair.a.poll_packets(0)) == 1


def test_rtt_jitter_and_loss_estimates():
    link = Link(rtt=0.2, jitter=0.02)
    link.up.loss = 0.2
    pair = Pair(link)
    for _ in range(2000):
        for end in (pair.a, pair.b):
            end.send_state(b"x", None)
        pair.run(0.01, dt=0.002)
    assert pair.a.sent_packets.rtt == pytest.approx(0.2, abs=0.02)
    assert 0.004 < pair.a.sent_packets.jitter < 0.03
    assert pair.a.sent_packets.acked.loss() == pytest.approx(0.2, abs=0.07)
    assert pair.a.received_packets.seen.loss() < 0.01


def test_70000_unreliable_packets_between_two_reliable_messages():
    pair = Pair(Link(rtt=0.05, loss=0.02))
    pair.a.send(b"first", ORDERED)
    for _ in range(7000):
        for _ in range(10):
            pair.a.send(bytes(700), UNRELIABLE)
        pair.b.send_state(b"x", None)
        pair.run(1 / 60)
    pair.a.send(b"second", ORDERED)
    pair.run(1)
    assert pair.a.sent_packets.next > 70_000
    assert [message for message in pair.got if len(message) < 700] == [b"first", b"second"]


@pytest.mark.parametrize(
    ("delivery", "edge", "is_limit"),
    [
        (UNRELIABLE, PIECE_BYTES, True),
        (ORDERED, PIECE_BYTES, False),
        (UNORDERED, 2 * PIECE_BYTES, False),
        (ORDERED, MAX_MESSAGE, True),
    ],
)
def test_sizes_under_at_and_over_each_edge(delivery, edge, is_limit):
    pair, rng = Pair(), random.Random(1)
    messages = [rng.randbytes(size) for size in (edge - 1, edge, edge + 1, 0, 1)]
    if is_limit:
        with pytest.raises(ValueError, match="the limit is"):
            pair.a.send(messages.pop(2), delivery)
    for message in messages:
        pair.a.send(message, delivery)
    pair.run(15)
    assert sorted(pair.got) == sorted(messages)
    assert max(pair.sizes) <= 1200


@given(
    sends=st.lists(st.tuples(st.sampled_from([ORDERED, UNORDERED]), st.integers(0, 6000))),
    link=st.builds(
        Link,
        st.floats(0, 1.5),
        st.floats(0, 0.3),
        st.floats(0, 0.4),
        duplicate=st.floats(0, 0.5),
    ),
    seed=st.integers(),
)
def test_reliable_messages_arrive_once_whole_and_in_order(sends, link, seed):
    """Covers an RTT beyond the resend timer, and pieces lost from many messages at once."""
    pair, rng = Pair(link, seed), random.Random(seed)
    messages = [bytes([delivery]) + rng.randbytes(size) for delivery, size in sends]
    for message in messages:
        pair.a.send(message, Delivery(message[0]))
        pair.run(rng.choice([0, 0.05]))
    pair.run(3)
    link.loss = 0
    while pair.a.backlog and not pair.a.ending:
        pair.run(1)
    assert sorted(pair.got) == sorted(messages)
    assert [m for m in pair.got if m[0] == ORDERED] == [m for m in messages if m[0] == ORDERED]
    assert all(not inbox._partial and not inbox.held for inbox in pair.b._inboxes.values())


def test_a_small_unordered_message_does_not_wait_for_a_large_one():
    pair = Pair(Link(rtt=0.1))
    pair.a.send(bytes(5_000_000), UNORDERED)
    pair.run(0.3)
    pair.a.send(b"small", UNORDERED)
    pair.run(0.3)
    assert pair.got == [b"small"]


def test_the_queue_is_capped():
    pair = Pair()
    with pytest.raises(Backlog):
        for _ in range(65):
            pair.a.send(bytes(2**20), ORDERED)
    assert pair.a.backlog <= 64 * 2**20


def test_keep_alives_hold_an_idle_connection_and_silence_ends_it():
    link = Link(rtt=0.1)
    pair = Pair(link)
    pair.run(60)
    assert not pair.a.ending
    link.loss = 1
    pair.run(11)
    assert pair.a.ending.cause == pair.b.ending.cause == Cause.TIMEOUT


def test_replayed_forged_and_damaged_packets_change_nothing():
    pair = Pair()
    pair.a.send(b"once", UNRELIABLE)
    (real,) = pair.a.poll_packets(0)
    huge_sequence = real[:3] + b"\x7f\xff" + real[5:]
    flips = [real[:at] + bytes([real[at] ^ 1]) + real[at + 1 :] for at in range(len(real))]
    for forged in [huge_sequence, real[:-1], *flips]:
        assert pair.b.handle_packet(forged, 0) is None
    assert pair.b.received_packets.seen.newest == -1
    assert pair.b.handle_packet(real, 0).messages == [b"once"]
    assert pair.b.handle_packet(real, 0) is None
    for _ in range(1100):
        pair.a.send_state(b"x", None)
    pair.run(1)
    assert pair.b.handle_packet(real, pair.now) is None


@given(st.binary(max_size=60))
def test_an_authentic_packet_of_junk_at_worst_closes_the_connection(body):
    pair, header = Pair(), packets.header(ID, 0)
    assert pair.b.handle_packet(header + NoiseCipher(bytes(32)).seal(0, header, body), 0)
    assert pair.b.closed or not pair.b.ending or pair.b.ending.cause == Cause.PROTOCOL


def test_keys_change_without_losing_a_packet_and_old_ones_are_forgotten():
    pair, first = Pair(Link(rtt=0.1, jitter=0.04)), NoiseCipher(bytes(32))
    for _ in range(2 * EPOCH_PACKETS // 100 + 12):
        for _ in range(100):
            pair.a.send(bytes(700), UNRELIABLE)
        pair.run(1 / 60)
    pair.run(1)
    assert len(pair.got) > 2 * EPOCH_PACKETS
    assert len(pair.got) % 100 == 0

    def opens(key):
        header = packets.header(ID, sequence := pair.a.sent_packets.next + 1)
        return pair.b.handle_packet(header + key.seal(sequence, header, bytes(5)), pair.now)

    assert not opens(first)
    assert not opens(first.rekeyed())
    assert opens(first.rekeyed().rekeyed())


def test_a_new_key_is_that_of_noises_rekey():
    key = bytes(range(32))
    following = ChaCha20Poly1305(key).encrypt(bytes(4) + b"\xff" * 8, bytes(32), b"")[:32]
    assert NoiseCipher(key).rekeyed().seal(0, b"", b"x") == NoiseCipher(following).seal(
        0, b"", b"x"
    )


@pytest.mark.parametrize("pad_to", [200, 1200])
def test_padding_gives_every_packet_one_size_or_the_largest(pad_to):
    pair = Pair()
    pair.a.pad_to = pair.b.pad_to = pad_to
    for size in range(1, packets.MAX_PAYLOAD + 1):
        for message in ([], [b"hi"]):
            for each in message:
                pair.a.send(each, ORDERED)
            pair.a.send_state(b"\7" * size, None)
            pair.now += 0.01
            datagrams = pair.a.poll_packets(pair.now)
            arrived = [pair.b.handle_packet(datagram, pair.now) for datagram in datagrams]
            assert arrived[0].state == b"\7" * size
            assert [each for received in arrived for each in received.messages] == message
            pair.sizes.update(map(len, datagrams))
            pair.run(0.03, dt=0.03)
    assert pair.sizes == {pad_to, 1200}
