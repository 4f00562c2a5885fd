import json
import random

import pytest

import tickwire as tw
from tickwire.testing import Simulation
from tickwire.transport.client_handshake import ClientHandshake
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.listener import Listener
from tickwire.transport.noise import KeyPair, NoiseHandshake, NoiseSuite


def test_the_published_xx_vector(outside_data):
    vectors = json.loads(outside_data("vectors/noise_25519_chachapoly.json").read_text())["vectors"]
    (vector,) = [v for v in vectors if v["protocol_name"] == "Noise_XX_25519_ChaChaPoly_SHA256"]
    ends = [
        NoiseHandshake(
            initiator=side == "init",
            prologue=bytes.fromhex(vector[f"{side}_prologue"]),
            static=KeyPair(bytes.fromhex(vector[f"{side}_static"])),
            ephemeral=KeyPair(bytes.fromhex(vector[f"{side}_ephemeral"])),
        )
        for side in ("init", "resp")
    ]
    assert len(vector["messages"]) == 6
    for at, message in enumerate(vector["messages"]):
        payload, wire = bytes.fromhex(message["payload"]), bytes.fromhex(message["ciphertext"])
        sender, receiver = ends[at % 2], ends[1 - at % 2]
        if at < 3:
            assert sender.write(payload) == wire
            assert receiver.read(wire) == payload
        else:
            nonce = (at - 3) // 2
            assert sender.split()[0].seal(nonce, b"", payload) == wire
            assert receiver.split()[1].open(nonce, b"", wire) == payload
    assert ends[0].hash.hex() == ends[1].hash.hex() == vector["handshake_hash"]


def ends(password=None, given=None, pinned=None, seed=1):
    entropy = random.Random(seed).randbytes
    listener = Listener(entropy, bytes(32), password, 10, lambda id: False)
    return ClientHandshake(entropy, NoiseSuite(b"c" * 32), b"hello", given, pinned, 10), listener


HERE, ELSEWHERE = ("192.0.2.1", 1), ("192.0.2.2", 1)


def answer(listener, packet, address=HERE):
    """An arrival, a reply, or None."""
    return listener.handle_packet(packet, address, 0) or (listener.replies or [[None]]).pop()[0]


def shake(initiator, listener, meddle=lambda reply: [reply]):
    wire = []
    while True:
        (packet,) = initiator.poll_packets(0)
        reply = answer(listener, packet)
        wire.append(packet)
        if not isinstance(reply, bytes):
            return reply, wire
        assert len(reply) <= len(packet)
        wire.append(reply)
        for each in meddle(reply):
            initiator.handle_packet(each, 0)


def test_the_password_is_proved_and_never_sent():
    initiator, listener = ends("café au lait", "cafe\u0301 au lait")
    plain = []
    write = initiator._exchange.write
    initiator._exchange.write = lambda payload: plain.append(payload) or write(payload)
    arrival, wire = shake(initiator, listener)
    assert (arrival.refusal, arrival.introduction) == (None, b"hello")
    assert len(plain) == 1
    assert b"au lait" not in b"".join(wire + plain)


def test_a_server_with_another_key_is_told_nothing():
    initiator, listener = ends(given="secret", pinned=bytes(32))
    with pytest.raises(Disconnected, match="key") as caught:
        shake(initiator, listener)
    assert (caught.value.cause, initiator.connection) == (Cause.KEY, None)


def test_damaged_and_repeated_replies_do_not_spoil_a_handshake():
    def meddle(reply):
        return [b"", reply[:20], reply[:5] + b"?" + reply[6:], reply, reply]

    arrival, _ = shake(*ends(), meddle)
    assert arrival.key == KeyPair(b"c" * 32).public


def test_a_recorded_handshake_cannot_be_replayed():
    initiator, listener = ends()
    _, (_, _, hello, _, proof) = shake(initiator, listener)
    assert answer(listener, proof) is None
    assert len(answer(listener, hello, ELSEWHERE)) == 25
    assert not listener._pending


def test_a_server_cannot_keep_a_client_dialling_with_new_cookies():
    initiator, _ = ends()
    with pytest.raises(Disconnected, match="stopped answering"):
        for second in range(15):
            (hello,) = initiator.poll_packets(second)
            initiator.handle_packet(b"\2" + hello[4:12] + bytes([second + 1]) * 16, second)


def test_each_connection_has_fresh_keys():
    sealed = {shake(*ends(seed=seed))[0].connection.poll_packets(1)[0][5:] for seed in range(5)}
    assert len(sealed) == 5


def test_another_protocol_version_is_named():
    initiator, listener = ends()
    (hello,) = initiator.poll_packets(0)
    reply = answer(listener, hello[:3] + b"\x09" + hello[4:])
    with pytest.raises(Disconnected, match="version 7 of Tickwire's protocol"):
        initiator.handle_packet(reply[:-1] + b"\x07", 0)


def test_a_browsers_key_is_the_one_that_version_1_gave_it():
    """Ban files and saved worlds hold these keys."""
    sim = Simulation(type("Empty", (tw.Game,), {}))
    sim.join(transport="websocket", identity=tw.Identity(bytes(32)))
    sim.run(1)
    (player,) = sim.game.players
    assert player.key.hex() == "7047941224ce2ee5291824e5378d1966be56b5ecef3d63068518ac2be7305da4"
