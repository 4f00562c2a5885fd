import random
from itertools import groupby

import pytest
from support import joined, weave

from tickwire.testing import Direction, Link
from tickwire.testing.pipes import LinkPipe
from tickwire.testing.server_conditioner import ServerConditioner


def delays(direction, count=20_000, gap=0.01, size=72):
    pipe = LinkPipe(direction, random.Random(1), 0)
    return [[at - n * gap for at in pipe.arrivals(bytes(size), n * gap)] for n in range(count)]


def test_delay_jitter_duplicates_and_byte_counts():
    link = Link(rtt=0.15, jitter=0.02, duplicate=0.1)
    found = [delay for each in delays(link.up) for delay in each]
    assert (min(found), max(found)) == pytest.approx((0.055, 0.095), abs=1e-4)
    assert len(found) == pytest.approx(22_000, rel=0.01)
    assert (link.bytes_up, link.bytes_down) == (20_000 * 100, 0)


def test_burst_loss():
    lost = [not each for each in delays(Link.named("awful").down)]
    bursts = [len(list(run)) for is_lost, run in groupby(lost) if is_lost]
    assert sum(lost) / len(lost) == pytest.approx(0.15, abs=0.015)
    assert sum(bursts) / len(bursts) == pytest.approx(3, abs=0.2)


def test_a_rate_cap_queues_and_then_drops():
    found = delays(Direction(rate=40_000, queue=0.5), count=2000)
    assert sum(map(len, found)) == pytest.approx(1025, abs=3)
    assert max(found)[0] == pytest.approx(0.52, abs=0.011)


def test_mtu_and_unequal_directions():
    link = Link(rtt=0.2, mtu=100, up=Direction(delay=0.5))
    assert delays(link.down, 1, size=72) == [[0.1]]
    assert delays(link.down, 1, size=73) == [[]]
    assert (delays(link.up, 1, size=73), link.rtt) == ([[0.5]], 0.6)


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="loss must be from 0 to 1, not 5"):
        Link(loss=5)
    with pytest.raises(ValueError, match="perfect, typical"):
        Link.named("grim")
    with pytest.raises(AttributeError):
        Link().latency = 1


@pytest.mark.parametrize(
    "text",
    [
        "send_ms,rtt_ms\n0,40\n1000,1040\n2000,40\n",
        "\ufeffMy phone\r\n\r\nRTT_ms ; Send_ms;note\r\n40;5000;a\r\n;;\r\n40;7000;\r\n1040;6000;b",
    ],
)
def test_a_delay_trace(tmp_path, text):
    (tmp_path / "trace.csv").write_bytes(text.encode())
    found = delays(Link.from_trace(tmp_path / "trace.csv").up, count=4, gap=1)
    assert [each[0] for each in found] == pytest.approx([0.02, 1.02, 0.02, 0.02])


@pytest.mark.parametrize("name", ["cell", "cell.up", "cell.down"])
def test_a_capacity_trace(tmp_path, name):
    (tmp_path / "cell.up").write_text("10\n10\n500\n")
    (tmp_path / "cell.down").write_text("1\n")
    link = Link.from_trace(tmp_path / name, rtt=0)
    found = delays(link.up, count=6, gap=0, size=972)
    assert [each[0] for each in found] == pytest.approx([0.01, 0.01, 0.01, 0.5, 0.51, 0.51])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "needs a header"),
        ("send_ms,rtt_ms\n", "no rows"),
        ("send_ms,rtt_ms\n0,20\n5,nan\n", "line 3: rtt_ms"),
        ("send_ms,rtt_ms\n0,20,5\n", "line 2: more values"),
        ("send_ms,rtt_ms\n0,-1\n", "negative"),
    ],
)
def test_a_bad_trace(tmp_path, text, words):
    (tmp_path / "trace.csv").write_text(text)
    with pytest.raises(ValueError, match=words):
        Link.from_trace(tmp_path / "trace.csv")


@pytest.mark.parametrize("name", ["5g_rural_outages.csv", "ATT-LTE-driving-2016.down"])
def test_a_client_lasts_through_a_recorded_network(outside_data, name):
    sim, client = joined(link=Link.from_trace(outside_data(f"network/{name}")), play=weave)
    sim.run(120)
    assert client.connected
    assert client.stats.starved_frames > 100


class RecordingStream:
    kind, openings, time = "tcp", 1, 0.0

    def __init__(self):
        self.sent = []
        self.send, self.receive, self.now = self.sent.append, list, lambda: self.time


def test_a_link_round_a_real_stream_keeps_order_and_loses_what_was_meant_for_a_broken_one():
    real, packets = RecordingStream(), [bytes([n]) for n in range(50)]
    transport = Link(rtt=0.1, jitter=0.04, loss=0.1).wrap(real)
    for packet in packets:
        transport.send(packet)
    assert real.sent == []
    real.time = 1000
    transport.receive()
    transport.send(b"stale")
    assert real.sent == packets
    real.openings = 2
    transport.send(b"fresh")
    real.time = 2000
    transport.receive()
    assert (real.sent, transport.openings) == ([*packets, b"fresh"], 2)


def test_a_server_gives_each_client_a_link_of_its_own():
    conditioner = ServerConditioner(Link(rate=8000))
    datagrams = [(bytes(972), ("127.0.0.1", port)) for port in (1, 1, 2)]
    assert conditioner.depart(datagrams, 0) == []
    assert conditioner.depart([], conditioner.next_time) == datagrams[1:]
