"""The protocol over TCP and WebSocket, in the simulator."""

import random

import pytest
from arena import Arena, Controls, Rock, Ship
from internals import connection_of
from support import own, run_until, weave
from taps import Tap, to_server

import tickwire as tw
from tickwire.codec.buffers import Malformed
from tickwire.testing import Link, Simulation
from tickwire.transport import packets
from tickwire.transport.client_handshake import ClientHandshake
from tickwire.transport.plaintext import PlaintextSuite
from tickwire.transport.stream_framing import Deframer, StreamAddress, framed

STREAMS = pytest.mark.parametrize("transport", ["tcp", "websocket"])


def joined(link=None, play=None, game=Arena, transport="tcp", **options):
    sim = Simulation(game, seed=1)
    client = sim.join(link, play, transport=transport, **options)
    run_until(sim, lambda: client.connected)
    sim.run(1)
    return sim, client


def tapped(sim, client):
    """What the client sends and receives from now on."""
    tap = Tap(sim, client)
    return tap.sent, tap.received


def test_players_on_every_transport_share_a_match():
    sim, transports = Simulation(Arena, seed=1), ["udp", "tcp", "websocket"]
    play = lambda client: Controls(dx=1)  # noqa: E731
    clients = [sim.join(Link.named("bad"), play, transport=each) for each in transports]
    run_until(sim, lambda: all(client.connected for client in clients))
    for client in clients:
        client.game.say(client.transport)
    sim.run(4)
    assert sorted(player.transport for player in sim.game.players) == sorted(transports)
    for client in clients:
        assert sorted(text for _, text in client.game.heard) == sorted(transports)
        assert [ship.x > 10 for ship in client.view.all(Ship)] == [True] * 3


@STREAMS
def test_prediction_needs_no_corrections_with_delay_alone(transport):
    sim, client = joined(Link(rtt=0.15), weave, transport=transport)
    before = client.stats.corrections
    sim.run(10)
    assert client.stats.corrections == before


def test_nothing_is_sent_twice_however_long_a_stream_stalls():
    link = Link(rtt=0.1, loss=0.1)
    sim, client = joined(link, transport="websocket")
    sent, received = tapped(sim, client)
    texts = [random.Random(n).randbytes(6).hex() for n in range(40)]
    for at, text in enumerate(texts):
        client.game.say(text)
        link.loss = 1 if 10 < at < 20 else 0.1
        sim.run(0.1)
    run_until(sim, lambda: len(client.game.heard) == len(texts))
    sim.run(2)
    for wire in (sent, received):
        assert [b"".join(wire).count(text.encode()) for text in texts] == [1] * len(texts)


def test_each_input_goes_once():
    def bytes_up(transport):
        link = Link(rtt=0.2)
        sim, _ = joined(link, weave, transport=transport)
        before = link.bytes_up
        sim.run(2)
        return link.bytes_up - before

    assert bytes_up("tcp") < bytes_up("udp") - 2 * 120


@STREAMS
def test_stale_snapshots_do_not_pile_up_behind_a_stall(transport):
    sim, client = joined(Link(rtt=0.05), transport=transport)
    rocks = [sim.game.world.spawn(Rock(speed=n)) for n in range(1, 50)]
    sim.run(1)
    _, received = tapped(sim, client)
    sim.freeze(client, 5)
    sim.run(5.02)
    snapshots = [packet for packet in received if len(packet) > packets.OVERHEAD]
    assert 0 < len(snapshots) < 15, "of the 150 that fell due"
    sim.run(0.2)
    assert client.view.time + client.stats.interpolation_delay * 60 > sim.game.tick - 6
    sim.run(2)
    assert client.view.get(rocks[0].id).x == pytest.approx(rocks[0].x, abs=0.2)


@STREAMS
def test_a_stream_that_breaks_is_replaced_and_loses_nothing(transport):
    link, taps = Link(rtt=0.1), []
    sim, client = joined(link, lambda _: Controls(fire=bool(taps and taps.pop())), Arena, transport)
    for n in range(60):
        client.game.say(str(n))
        taps.append(True)
        sim.run(0.03)
        if n % 20 == 5:
            link.rebind()
        sim.run(0.07)
    sim.run(3)
    assert [text for _, text in client.game.heard] == [str(n) for n in range(60)]
    assert (own(client).shots, sim.game.comings) == (60, ["join 1"])


def test_a_kick_arrives_though_the_stream_breaks_around_it():
    sim, client = joined(link := Link(rtt=0.1))
    sim.game.kick(sim.game.players[0], "enough")
    sim.run(0.04)
    link.rebind()
    sim.run(2)
    assert client.error.reason == "kicked: enough"


@STREAMS
def test_a_player_comes_back_from_an_outage_or_is_timed_out(transport):
    link = Link(rtt=0.05)
    sim, client = joined(link, transport=transport)
    link.loss = 1
    sim.run(14)
    assert client.reconnecting
    link.loss = 0
    run_until(sim, lambda: client.connected and sim.game.players[0].connected, limit=7)
    link.loss = 1
    sim.run(27)
    assert (client.error.cause, sim.game.comings) == ("timeout", ["join 1", "leave 1"])


@STREAMS
def test_large_calls_and_a_kick_arrive_under_loss(transport):
    sim, client = joined(Link.named("bad"), transport=transport)
    text = random.Random(1).randbytes(30_000).hex()
    client.game.say(text)
    run_until(sim, lambda: sim.game.heard, limit=60)
    sim.run(0.1)
    sim.game.kick(sim.game.players[0], "enough")
    run_until(sim, lambda: client.error)
    assert (client.game.heard, client.error.reason) == ([(1, text)], "kicked: enough")


@STREAMS
@pytest.mark.parametrize(
    ("given", "reason"), [("caf\u00e9", None), ("tea", "wrong"), (None, "needed")]
)
def test_passwords(transport, given, reason):
    sim = Simulation(Arena, password="cafe\u0301")
    client = sim.join(transport=transport, password=given)
    sim.run(1)
    assert reason in client.error.reason if reason else client.connected


def test_a_browser_keeps_its_seat_by_its_token_and_cannot_take_a_native_players():
    identity = tw.Identity()
    sim, native = joined(identity=identity, transport="udp")
    for token in (identity.key, identity.secret):
        first = sim.join(identity=tw.Identity(token), transport="websocket")
        sim.run(1)
    second = sim.join(identity=identity, transport="websocket")
    sim.run(1)
    assert (native.connected, first.error.cause, second.player.id) == (True, "replaced", 3)


def test_native_tcp_is_encrypted():
    sim, client = joined()
    sent, received = tapped(sim, client)
    client.game.say("attack at dawn")
    run_until(sim, lambda: client.game.heard)
    assert b"dawn" not in b"".join(sent + received)


@pytest.mark.parametrize(
    ("address", "answers"),
    [
        (("10.9.9.9", 1), 0),
        (StreamAddress("10.9.9.9", 1, 0, "tcp"), 0),
        (StreamAddress("10.9.9.9", 1, 0, "websocket"), 1),
    ],
)
def test_the_handshake_without_encryption_is_only_for_websockets(address, answers):
    server = Simulation(Arena).server
    initiator = ClientHandshake(
        random.Random(1).randbytes, PlaintextSuite(bytes(32)), b"", None, None, 10
    )
    server.handle_datagrams([(initiator.poll_packets(0)[0], address)], 0)
    assert len(server.poll_datagrams()) == answers


def test_knowing_a_browsers_connection_id_is_not_enough_to_speak_for_it():
    sim, client = joined(transport="websocket")
    connection = connection_of(client)
    close = bytes(4) + b"\x80\5\0\0\0"
    forged = packets.header(connection.id, connection.sent_packets.next + 5) + close + bytes(16)
    to_server(sim, forged, StreamAddress("10.9.9.9", 99, 0, "websocket"))
    sim.run(1)
    assert (sim.stats.junk, sim.game.comings) == (1, ["join 1"])


def test_packets_are_found_wherever_the_stream_is_cut():
    rng = random.Random(1)
    sent = [rng.randbytes(size) for size in (1, 1200, 2, 255, 256, 700)]
    for step in (1, 2, 3, 1201, 10_000):
        deframer, data = Deframer(), framed(sent)
        parts = [deframer.feed(data[at : at + step]) for at in range(0, len(data), step)]
        assert [packet for part in parts for packet in part] == sent
    for bad in (b"\0\0", b"\4\xb1"):
        with pytest.raises(Malformed):
            Deframer().feed(bad)


def test_a_transport_that_does_not_exist():
    with pytest.raises(ValueError, match="'udp', 'tcp' or 'websocket', not 'quic'"):
        Simulation(Arena).join(transport="quic")
    with pytest.raises(ValueError, match="for a peer"):
        Simulation(Arena, mode="rollback").join(transport="tcp")
    with pytest.raises(ValueError, match="peers play over UDP"):
        tw.Peer(Arena, "tcp://127.0.0.1:9")
