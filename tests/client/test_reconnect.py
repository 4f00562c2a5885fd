"""A player who drops keeps their seat, and their client comes back by itself."""

import random

import pytest
from arena import Arena, Controls, Rock, Ship
from internals import transport_of
from room_game import RoomGame
from support import failure, joined, own, play_until, run_until, weave

import tickwire as tw
from tickwire.testing import Link, Simulation


class Patient(Arena):
    max_players = 1

    def on_drop(self, player):
        self.comings.append(f"drop {player.connected}")

    def on_return(self, player):
        self.comings.append(f"return {player.connected}")


@pytest.mark.parametrize("way", ["both", "up", "down"])
@pytest.mark.parametrize("moves", [False, True], ids=["same address", "new address"])
def test_an_outage_within_the_grace_period_loses_nothing(way, moves):
    link = Link.named("bad")
    sim, client = joined(Patient, link, weave)
    ship, player, cut = own(client), client.player, link if way == "both" else getattr(link, way)
    doomed, long = sim.game.world.spawn(Rock()), random.Random(1).randbytes(3000)
    sim.run(1)
    cut.loss = 1
    for second in range(20):
        client.game.say(f"up {second}")
        sim.game.hear(0, f"down {second}")
        sim.run(1)
    sim.game.world.despawn(doomed)
    rock, stranger = sim.game.world.spawn(Rock(data=long)), sim.join()
    sim.run(1)
    assert (client.reconnecting, client.connected, stranger.error.cause) == (True, False, "full")
    assert (sim.stats.players, sim.stats.dropped) == (0, 1)
    cut.loss = 0.05
    link.rebinds += moves
    run_until(sim, lambda: client.connected, limit=1.5)
    sim.run(3)
    assert sim.game.comings == ["join 1", "drop False", "return True"]
    assert (own(client), client.player) == (ship, player)
    assert [(each.id, each.data) for each in client.view.all(Rock)] == [(rock.id, long)]
    for speaker, word in enumerate(("down", "up")):
        heard = [text for who, text in client.game.heard if who == speaker]
        assert heard == [f"{word} {second}" for second in range(20)]
    inputs = sim.game.players[0].inputs
    missed, corrections = inputs.missed, client.stats.corrections
    sim.run(3)
    assert (inputs.missed - missed <= 1, client.stats.corrections - corrections <= 1) == (
        True,
        True,
    )
    assert not sim.game.players[0].violations


def test_a_dropped_player_is_sent_next_to_nothing_and_leaves_when_the_grace_is_over():
    link = Link()
    sim, client = joined(Patient, link)
    sim.game.world.spawn(Rock(speed=1))
    sim.freeze(client)
    sim.run(11)
    before = link.bytes_down
    sim.run(13)
    assert link.bytes_down - before < 13 * 250
    assert len(sim.game.world.all(Ship)) == 1
    sim.run(2)
    assert (sim.game.comings, sim.game.world.all(Ship)) == (["join 1", "drop False", "leave 1"], [])


def test_a_client_that_was_frozen_for_long_plays_on():
    sim, client = joined(Patient, Link(rtt=0.1), lambda client: Controls(dx=1))
    sim.freeze(client, 20)
    sim.run(23)
    (ship,) = sim.game.world.all(Ship)
    start = ship.x
    sim.run(1)
    assert ship.x - start == pytest.approx(5)
    assert (client.connected, sim.game.comings[-1]) == (True, "return True")


@pytest.mark.parametrize("gap", [1.9, 2.5, 8])
def test_a_client_with_rare_frames_stays_with_a_live_server_and_gives_up_a_dead_one(gap):
    sim, client = joined(Arena)

    def run_rare_frames():
        for _ in range(int(60 / gap)):
            sim.freeze(client, gap)
            sim.run(gap + 1 / 60)

    run_rare_frames()
    assert client.error is None
    sim.server_process.stop()
    run_rare_frames()
    assert client.error.cause is tw.Cause.TIMEOUT


def test_after_a_crash_the_same_identity_gets_its_seat_back():
    sim, identity = Simulation(Patient), tw.Identity()
    old = sim.join(identity=identity)
    sim.run(1)
    sim.freeze(old)
    sim.run(20)
    new = sim.join(identity=identity)
    sim.run(30)
    assert (own(new).id, sim.game.comings) == (own(old).id, ["join 1", "drop False", "return True"])


def test_a_silence_of_more_ticks_than_a_packet_can_count():
    link = Link(rtt=0.05)
    game = type("Quick", (Patient,), {"tick_rate": 500, "send_rate": 10, "grace_period": 100})
    sim, client = joined(game, link, fps=10)
    link.loss = 1
    sim.run(80)
    link.loss, sim.game.round = 0, 2
    sim.run(3)
    assert (client.connected, client.game.round) == (True, 2)
    assert not sim.game.players[0].violations


@pytest.mark.parametrize("how", ["no grace", "never played", "kicked", "closed"])
def test_who_is_not_waited_for(how):
    link = Link(rtt=0.1)
    sim = Simulation(type("Game", (Patient,), {"grace_period": 0 if how == "no grace" else 15}))
    client = sim.join(link)
    run_until(sim, lambda: sim.game.players if how == "never played" else client.connected)
    sim.run(0 if how == "never played" else 1)
    client.close() if how == "closed" else sim.freeze(client)
    sim.run(10.5)
    if how == "kicked":
        sim.game.kick(sim.game.players[0])
    sim.run(0.2)
    assert (sim.game.comings[-1], sim.server.clients) == ("leave 1", 0)


@pytest.mark.parametrize("transport", ["udp", "tcp", "websocket"])
@pytest.mark.parametrize("banned", ["key", "new address", "old address", "another"])
def test_bans_are_checked_when_a_player_moves(transport, banned):
    sim, link = Simulation(Patient), Link(rtt=0.1)
    client = sim.join(link, transport=transport, address="198.51.100.1")
    sim.run(1)
    (player,) = sim.game.players
    hosts = {"new address": "198.51.100.2", "old address": "198.51.100.1", "another": "192.0.2.9"}
    sim.bans.add(
        key=None if banned in hosts else player.key, address=hosts.get(banned), reason="no"
    )
    sim.run(1)
    assert client.connected
    sim.machine_of(client).host = "198.51.100.2"
    link.rebind()
    sim.run(2)
    if banned in ("key", "new address"):
        assert (client.error.cause, client.error.reason) == ("banned", "banned: no")
        assert sim.game.comings == ["join 1", "leave 1"]
    else:
        assert client.connected and player.address == "198.51.100.2"


@pytest.mark.parametrize("moves", [False, True], ids=["same address", "new address"])
def test_a_player_who_was_banned_while_dropped_does_not_come_back(moves):
    link = Link(rtt=0.1)
    sim, client = joined(Patient, link, fps=20)
    link.loss = 1
    sim.run(11)
    sim.bans.add(key=sim.game.players[0].key)
    said = client.game.say("back")
    link.loss = 0
    link.rebinds += moves
    run_until(sim, lambda: client.error, limit=2)
    assert client.error.cause == "banned" and said.status != "confirmed"
    assert (sim.game.comings, sim.game.heard) == (["join 1", "drop False", "leave 1"], [])


def test_a_player_who_moves_stays_while_the_bans_cannot_be_read(monkeypatch, caplog):
    link = Link()
    sim, client = joined(Patient, link, raise_errors=False)
    searches = []

    def notice(key, address):
        searches.append(address)
        raise OSError("the disk has gone")

    monkeypatch.setattr(sim.bans, "notice", notice)
    for _ in range(40):
        link.rebind()
        sim.run(0.05)
    sim.run(1)
    assert client.connected and "looking for a ban" in caplog.text
    assert 2 <= len(searches) <= 10


@pytest.mark.parametrize("workers", [0, 1])
def test_bans_are_checked_when_a_player_in_a_room_opens_a_new_stream(workers):
    identity = tw.Identity()
    with tw.RoomServer(RoomGame, 0, workers=workers).start() as server:
        play_until(lambda: not workers or server._processes[0].load < 0.5)
        with tw.connect(RoomGame, f"tcp://127.0.0.1:{server.port}", identity=identity) as client:
            play_until(lambda: client.stats.frames > 10, client)
            server.bans.add(key=identity.key, reason="no")
            transport_of(client).close_stream()
            assert failure(client).reason == "banned: no"
