"""One client plays a world on every transport, and the simulated world takes what `join` takes."""

import math
import time

import pytest
from simulated_zones import World
from support import failure, play_until
from two_zones import Brief, Plain
from zoned_game import Controls, Hero, own, pace

import tickwire as tw
from tickwire.backend.service.database import Database, sqlite_url
from tickwire.cluster.world_server import WorldServer
from tickwire.net import fallback, udp
from tickwire.net.address import Address
from tickwire.testing import Link


def two_nodes(game=Plain, **options):
    return World(game, seed=1, **options).start(nodes=2, sheep=0)


@pytest.mark.parametrize("transport", ["tcp", "websocket"])
def test_a_client_keeps_its_transport_and_password_from_node_to_node(transport):
    with two_nodes(password="sesame") as world:
        options = {"transport": transport, "address": "198.51.100.7"}
        stranger = world.join(password="guess", **options)
        client = world.join(Link.named("typical"), pace, password="sesame", **options)
        early, seen = client.game.shout(1), set()
        while len(seen) < 2 or not client.connected:
            world.wait(0.2)
            assert world.now < 20
            for game in world.games:
                seen |= {(game.zone.server, p.transport, p.address) for p in game.players}
        assert {each[1:] for each in seen} == {(transport, "198.51.100.7")}
        assert (client.transport, early.status) == (transport, "confirmed")
        assert stranger.error.cause is tw.Cause.PASSWORD


@pytest.mark.parametrize("transport", ["tcp", "websocket"])
def test_no_press_is_lost_when_the_stream_to_a_zone_is_reopened(transport):
    """A stream is sent each input once, so what was in a broken one has to be sent again."""

    class Inland(Plain):
        def on_join(self, player):
            self.world.spawn(Hero(x=100, y=500), owner=player)  # There is no standby link here.

    with two_nodes(Inland) as world:
        link, presses = Link(rtt=0.1), []
        play = lambda _: Controls(fire=bool(presses and presses.pop()))  # noqa: E731
        client = world.join(link, play, transport=transport)
        world.until(lambda: client.connected and world.hero(client) and world.is_home(client))
        world.run(4)
        for number in range(20):
            presses.append(True)
            world.run(0.03)
            if number % 10 == 5:
                link.rebind()
            world.run(0.07)
        world.run(1)
        assert world.hero(client).shots == 20


def test_a_client_whose_game_has_no_zones_is_told_so():
    with two_nodes() as world:
        client = world.join(game=type("Plain", (Plain,), {"zones": None}))
        world.until(lambda: client.error, limit=2)
        assert client.error.cause is tw.Cause.VERSION and "zones" in client.error.reason


def test_a_client_that_cannot_reach_its_zone_is_told_which_node_that_is():
    with two_nodes() as world:
        world.network.taps.append(lambda datagram, source, to: to[0] == "10.1.0.1")
        clients = [world.join(fps=20) for _ in range(4)]
        world.run(Plain.connection_timeout + 1)
        failed = [client.error for client in clients if client.error]
        assert failed and all(error.cause is tw.Cause.TIMEOUT for error in failed)
        assert all("cannot connect to 10.1.0.1:7777" in error.reason for error in failed)


def test_a_player_who_slept_past_their_seat_hears_that_they_were_kicked():
    with two_nodes(Brief) as world:
        client = world.join(link := Link(rtt=0.1))
        world.until(lambda: client.connected and world.hero(client) and world.is_home(client))
        link.loss, hero = 1, world.hero(client)
        world.run(0.2)
        world.freeze(client, 7)
        hero.game.kick(hero.owner, "no")
        world.run(6.9)
        link.loss = 0
        world.until(lambda: client.error, limit=2)
        assert client.error.reason == "kicked: no"


def test_an_effect_that_was_lost_with_its_node_is_cancelled():
    """A snapshot has counted the server's effect, which will now never come."""
    with two_nodes() as world:
        link, presses, events = Link(rtt=0.1), [], []

        def play(client):
            events.extend(type(each) for each in client.events)
            return Controls(fire=bool(presses and presses.pop()))

        client = world.join(link, play)
        world.until(lambda: client.connected and world.hero(client) and world.is_home(client))
        world.run(2.5)
        presses.append(True)
        link.down.loss = 1
        world.until(lambda: world.hero(client).shots)
        world.run(1 / 30)
        link.down.loss = 0
        world.run(1 / 30)
        world.node_at(940, 500).frozen_until = math.inf
        world.until(lambda: client.reconnecting)
        world.until(lambda: client.connected)
        world.run(1)
        assert [events.count(kind) for kind in (tw.Raised, tw.Confirmed, tw.Cancelled)] == [1, 0, 1]


def test_a_simulated_world_records_each_zone_and_refuses_what_cannot_apply(tmp_path):
    with two_nodes(record=tmp_path) as world:
        client = world.enter()
        for option in ("host", "spectate", "ticket"):
            with pytest.raises(tw.UsageError, match=option):
                world.join(**{option: True})
        with pytest.raises(tw.UsageError, match="separated"):
            world.separate(client, client)
        for world.nodes[0].frozen_until in (math.inf, 0):  # No time passes, so it has not crashed.
            assert len(world.games) == 1 + world.nodes[0].is_up
        world.stall(1.5)
        world.run(1.4)
        assert client.reconnecting
        world.until(lambda: client.connected and len(world.games) == 2, limit=2)
        assert all(node.zone_host.zones for node in world.nodes)
    heroes = 0
    for path in tmp_path.iterdir():
        with tw.Replay(Plain, path) as replay:
            replay.seek(replay.duration)
            assert replay.ending == "the zone has stopped on this node"
            heroes += len(replay.view.all(Hero))
    assert heroes >= 1


def test_the_same_seed_gives_the_same_world():
    def datagrams():
        with World(Plain, seed=3) as world:
            sent = []
            world.network.taps.append(lambda data, *ends: sent.append((world.now, len(data), ends)))
            world.add_node()
            world.join(Link.named("bad"), pace)
            world.run(3)
        return sent

    assert datagrams() == datagrams() != []


@pytest.mark.parametrize(
    ("joined", "kind", "reached"),
    [
        ("a.example", "udp", "b.example:8000"),
        ("a.example", "tcp", "tcp://b.example:8000"),
        ("udp://a.example", "udp", "udp://b.example:8000"),
        ("wss://a.example/game/", "websocket", "wss://b.example:8000/game/"),
    ],
)
def test_a_redirect_changes_only_the_host_and_the_port(joined, kind, reached):
    assert str(Address.parse(joined).redirected("b.example:8000", kind, "sesame")) == reached
    assert str(Address.parse(joined).redirected("ws://b.example:8000/x", kind, None)) == reached


def test_a_redirect_cannot_draw_a_password_onto_a_plain_link():
    with pytest.raises(ValueError, match="never sent over plain ws://"):
        Address.parse("ws://localhost:7777").redirected("b.example:7777", "websocket", "sesame")


def test_a_client_that_fell_back_to_tcp_does_not_try_udp_again(tmp_path, monkeypatch):
    tried = set()
    monkeypatch.setattr(fallback, "HEAD_START", 0.1)
    monkeypatch.setattr(udp.UdpTransport, "send", lambda self, datagram: tried.add(self))
    database = Database(sqlite_url(tmp_path / "world.db"), time.time)
    with WorldServer(Plain, database, 0).start() as node, tw.connect(Plain, node.invite) as client:
        play_until(lambda: client.connected and own(client), client)
        play_until(lambda: own(client).x > 1100, client, controls=Controls(dx=1))
        assert (client.transport, len(tried)) == ("tcp", 1)
    database.close()


def test_a_client_takes_its_tls_context_and_its_link_to_each_zone(tmp_path, certificate):
    database, (files, tls) = Database(sqlite_url(tmp_path / "world.db"), time.time), certificate
    options = {"web": tw.Web(**files), "address": "localhost", "password": "sesame"}
    with WorldServer(Plain, database, 0, **options).start() as node:
        address, link = f"wss://localhost:{node.port}", Link(rtt=0.1)
        with tw.connect(Plain, address, password="sesame", tls=tls, link=link) as client:
            play_until(lambda: client.connected and own(client), client)
            play_until(lambda: own(client).x > 1100, client, controls=Controls(dx=1))
            assert client.transport == "websocket" and client.stats.rtt > 0.09
    database.close()


def test_a_world_gives_only_a_link_from_which_its_page_can_join(tmp_path):
    web = tw.Web(files={"index.html": b""})
    with Database(sqlite_url(tmp_path / "world.db"), time.time) as database:
        with pytest.raises(ValueError, match="its page needs --cert"):
            WorldServer(Plain, database, 0, public=True, web=web)
        with WorldServer(Plain, database, 0, address="a.example:443", web=web) as server:
            assert server.url == "https://a.example:443/"


def test_a_world_refuses_a_client_that_names_a_room(tmp_path):
    with (
        Database(sqlite_url(tmp_path / "world.db"), time.time) as database,
        WorldServer(Plain, database, 0).start() as server,
        tw.connect(Plain, server.invite, room="blue") as client,
    ):
        assert "has no rooms" in failure(client).reason
