"""Nodes as processes, with a real NATS server, and a backend on PostgreSQL where there is one."""

import asyncio
import contextlib
import json
import re
import time

import nats_server
import psutil
import pytest
import trustme
from clusters import Cluster
from internals import transport_of
from matchmade_game import NextRelease
from nats_server import Nats
from room_game import RoomGame
from support import play_until, tickwire

import tickwire as tw
from tickwire.cluster import backend_calls, node, registry
from tickwire.cluster.broker import Broker

pytestmark = [pytest.mark.cluster, nats_server.needed]


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster


def test_matches_go_by_region_and_load_and_a_draining_node_finishes_its_own(cluster):
    east, west, spare = (
        cluster.node("east", "eu", "--workers", 1),
        cluster.node("west", "us"),
        cluster.node("spare", "eu"),
    )
    play_until(lambda: cluster.listed() == {"east", "west", "spare"})
    clients = []
    for region in ("us", "eu", "eu", "eu", "eu"):
        clients.append(cluster.play(region, clients))
    ports = [client.port for client in clients]
    assert ports[0] == west.port and sorted(ports[1:]) == sorted([east.port, spare.port] * 2)
    staying = [client for client in clients if client.port == east.port]
    for client in clients:
        client.game.do("report")
    top = lambda: cluster.watcher.top("wins").result().scores  # noqa: E731
    play_until(lambda: len(top()) == 5, *clients)
    asyncio.run(node.drain(cluster.broker, cluster.registered()["east"].id))
    play_until(lambda: cluster.registered()["east"].draining, *clients)
    for _ in range(3):
        clients.append(cluster.play("eu", clients))
        assert clients[-1].port == spare.port
    assert east.poll() is None and all(client.connected for client in staying)
    for client in staying:
        client.close()
    assert east.wait(20) == 0 and cluster.listed() == {*cluster.registered()} == {"west", "spare"}
    listing = tickwire("nodes", "--nats", cluster.nats_url, "--json")
    assert sorted(each["name"] for each in json.loads(listing.stdout)) == ["spare", "west"]
    assert "Draining" in tickwire("nodes", "--nats", cluster.nats_url, "--drain", "west").stdout


def test_a_dead_node_leaves_in_seconds_and_a_restart_of_nats_or_junk_ends_no_match(cluster):
    doomed, other = cluster.node("doomed", "eu"), cluster.node("other", "us")
    play_until(lambda: cluster.listed() == {"doomed", "other"})
    client = cluster.play("us")

    async def litter():
        async with await cluster.broker.connect() as link:
            bucket, entry = await registry.open_bucket(link), cluster.entry
            for junk in (b"\xff", b"[]", b'{"version": 2}', entry.model_dump_json().encode()):
                await bucket.put("0" * 32, junk)
                reply = await link.request(backend_calls.SUBJECT, junk, 5)
                assert backend_calls.BackendResponse.model_validate_json(reply.data).status == 400
            return await registry.entries(link, bucket)

    cluster.entry = cluster.registered()["other"]
    assert len(asyncio.run(litter())) == 2
    doomed.kill()
    killed = time.monotonic()
    play_until(lambda: cluster.listed() == {"other"}, client)
    print(f"off the backend's list after {time.monotonic() - killed:.1f} s")
    assert time.monotonic() - killed < 10 and set(cluster.registered()) == {"other"}
    kept = (player := cluster.player()).find_match("solo", region="us").result(30)
    cluster.nats.close()
    client.game.do("report")
    play_until(lambda: client.game.tick % 60 == 0, client)
    cluster.nats.start()
    play_until(lambda: cluster.watcher.top("wins").result().scores, client)
    assert cluster.play("us", [client]).port == other.port and client.connected
    play_until(lambda: set(cluster.registered()) == {"other"}, client)
    assert player.cancel_search().result().id == kept.id


def test_two_versions_share_a_cluster_and_a_dead_nodes_match_is_given_up_at_once(cluster):
    old, new = cluster.node("old", "eu"), cluster.node("new", "eu", game="NextRelease")
    play_until(lambda: cluster.listed() == {"old", "new"})
    assert re.search(r"2\.0 \(\d+-", tickwire("nodes", "--nats", cluster.nats_url).stdout)
    players, clients = [], []
    for game, process in [(RoomGame, old), (NextRelease, new)] * 2:
        players.append(player := cluster.player())
        match = player.find_match("solo", region="eu", game=game).result(30)
        clients.append(client := cluster.enter_context(tw.connect(game, match.ticket)))
        play_until(lambda client=client: client.connected, *clients)
        assert transport_of(client).name.endswith(f":{process.port}")
    new.kill()
    play_until(lambda: players[1].cancel_search().result() is None, *clients[::2], limit=15)
    assert players[0].cancel_search().result() is not None


def test_a_node_starts_again_on_its_port_at_once_after_kill_9(cluster):
    first = cluster.node("east", "eu", "--workers", 1)
    client, player = cluster.play("eu"), cluster.player()
    lost = player.find_match("solo", region="eu")
    play_until(lambda: lost.done, client)
    first.kill()
    first.wait()
    cluster.node("east", "eu", "--workers", 1, port=first.port)
    play_until(lambda: player.find_match("solo", region="eu").result(60).id != lost.result().id)
    assert cluster.play("eu").port == first.port


def test_a_node_replaces_a_dead_worker_which_then_reaches_the_backend(cluster):
    east = cluster.node("east", "eu", "--workers", 1)
    lost = cluster.play("eu")
    dead = lost.game.process
    psutil.Process(dead).kill()
    play_until(lambda: psutil.Process(east.pid).children() and not psutil.pid_exists(dead))
    client = cluster.play("eu")
    client.game.do("report")
    play_until(lambda: cluster.watcher.top("wins").result().scores, client)
    assert east.poll() is None and client.game.process != dead


def test_tls_and_what_is_wrong_with_nats_is_said_without_its_password(tmp_path):
    def complaint(url, **options):
        with pytest.raises((ConnectionError, ValueError)) as caught:
            asyncio.run(node.list_nodes(Broker(url, **options)))
        assert "hunter2" not in str(caught.value)
        return str(caught.value)

    authority, files = trustme.CA(), {name: tmp_path / name for name in ("ca", "server", "client")}
    authority.cert_pem.write_to_path(files["ca"])
    for name in ("server", "client"):
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(files[name])
    tls = "--tlsverify", "--tlscert", files["server"], "--tlskey", files["server"]
    with contextlib.closing(
        Nats(tmp_path, *tls, "--tlscacert", files["ca"], "--auth", "t")
    ) as nats:
        trust = {"authority": files["ca"], "certificate": files["client"]}
        assert (
            asyncio.run(node.list_nodes(Broker(f" tls://t@127.0.0.1:{nats.port}/\n", **trust)))
            == []
        )
        assert "Authorization" in complaint(f"tls://hunter2@127.0.0.1:{nats.port}", **trust)
        assert "certificate verify failed" in complaint(f"tls://hunter2@127.0.0.1:{nats.port}")
    with contextlib.closing(Nats(tmp_path, jetstream=False)) as nats:
        assert "secure connection" in complaint(f"tls://u:hunter2@127.0.0.1:{nats.port}")
        assert "start it with -js" in complaint(nats.url)
    assert "cannot use NATS" in complaint(f"u:hunter2@127.0.0.1:{nats.port}")
    assert "with no TLS" in complaint("nats://u:hunter2@192.0.2.1")
    assert "not a NATS .creds file" in complaint(nats.url, credentials=files["ca"])


@pytest.mark.parametrize(
    ("options", "login"),
    [
        (["--auth", "to/k,en"], "to/k,en"),
        (["--user", "u", "--pass", "a[b#c:@"], "u:a[b#c:%40"),
        (["--user", "u", "--pass", "a://b,c"], "u:a://b,c"),
        (["--user", "u", "--pass", "tls://b"], "u:tls://b"),
    ],
    ids=["token", "password", "password like a list of URLs", "password like a TLS URL"],
)
def test_a_login_may_have_the_characters_that_divide_a_url(tmp_path, options, login):
    with contextlib.closing(Nats(tmp_path, *options)) as nats:
        broker = Broker(f"nats://{login}@127.0.0.1:{nats.port}")
        assert broker.name == f"NATS at 127.0.0.1:{nats.port}"
        for more in (
            "localhost:1",
            "nats://localhost:1",
            f"nats://{login.replace(',', '')}@localhost:1",
        ):
            assert Broker(f"{broker.url},{more}").name == f"{broker.name}, localhost:1"
        assert asyncio.run(node.list_nodes(broker)) == []
