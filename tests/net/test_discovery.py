"""Finding hosts on a local network. Every broadcast stays in a namespace that the test made."""

import contextlib
import json
import socket

import pytest
from arena import Arena
from paths import HELPERS, code_of
from support import play_until, running, tickwire

import tickwire as tw
from tickwire.net.beacon import DISCOVERY_PORT
from tickwire.transport.adverts import Advert, nonce_of_search, search

pytestmark = pytest.mark.nat


class Other(Arena):
    lives: int = 3


def seen(discovery, done, *clients):
    play_until(lambda: done(discovery.update()), *clients)
    return discovery.update()


def test_two_hosts_on_one_bridge_find_each_other_and_one_joins_the_other(lan):
    attic, cellar = lan("172.17.0.1"), lan("192.168.1.3")
    lan("192.168.1.2", attic).run("link set eth0 down")
    with contextlib.ExitStack() as stack:
        hosts = []
        for machine, name in ((attic, "Attic"), (cellar, "Cellar")):
            with machine.entered():
                hosts.append(stack.enter_context(tw.host(Arena, public=True, name=name)))
                play_until(lambda: hosts[-1].connected, *hosts)
        assert "//192.168.1.2:7777/" in hosts[0].invite  # though there is no router
        for machine in (attic, cellar):
            with machine.entered():
                found = tw.discover(Arena, 0.6)
            assert [(each.name, each.players, each.invite.split("/")[2]) for each in found] == [
                ("Attic", 1, "192.168.1.2:7777"),
                ("Cellar", 1, "192.168.1.3:7777"),
            ]
            assert all(0 < each.ping < 0.7 and not each.password for each in found)
        with cellar.entered(), tw.connect(Arena, found[0].invite) as guest, tw.Discovery() as menu:
            seen(menu, lambda now: [each.players for each in now] == [2, 1], guest, *hosts)
            guest.close()
            hosts[0].close()
            (left,) = seen(menu, lambda now: len(now) == 1, hosts[1])
            assert left.name == "Cellar"


def test_only_open_hosts_of_the_same_game_are_listed_and_each_once(lan):
    machine, seeker = lan("10.0.1.2"), lan("10.0.1.3")
    lan("10.0.2.2", machine), lan("10.0.2.3", seeker)
    far = lan("10.0.3.2")
    lan("10.0.3.3", seeker)
    with contextlib.ExitStack() as stack:
        with machine.entered():
            for game, options in [
                (Arena, {"public": True, "password": "pw", "name": "a\0\x1b[2J" + "é" * 200}),
                (Other, {"public": True}),
                (Arena, {"public": True, "lan": False}),
                (Arena, {}),
            ]:
                stack.enter_context(tw.Server(game, 0, **options).start())
        with far.entered():
            stack.enter_context(tw.Server(Arena, public=True, name="far").start())
        with seeker.entered():
            locked, far_away = tw.discover(Arena, 0.6)
            everyone = tw.discover(seconds=0.6)
    assert locked.password and locked.name.isprintable() and locked.name.endswith("éé...")
    assert far_away.name == "far"
    assert [each.name for each in everyone if each.game == "Other"] == ["Other"]
    assert len(everyone) == 3


def test_a_match_of_peers_is_listed_once_as_such(lan):
    with lan("10.0.1.2").entered():
        starter = tw.Peer(Arena, public=True, players=2, name="Den")
    with starter, lan("10.0.1.3").entered(), tw.Discovery(Arena) as menu:
        (found,) = seen(menu, bool, starter)
        assert (found.name, found.peers, found.players, found.max_players) == ("Den", True, 1, 8)
        with tw.Peer(Arena, found.invite, public=True) as joiner:
            play_until(lambda: joiner.connected and starter.connected, starter, joiner)
            seen(menu, lambda now: [each.players for each in now] == [2], starter, joiner)


def test_a_host_answers_only_whole_searches_from_local_addresses_with_less_than_it_got(lan):
    machine = lan("10.0.1.2")
    near, stranger = lan("10.0.1.3"), lan("11.0.2.3")
    lan("11.0.2.2", machine)
    with machine.entered():
        server = tw.Server(Arena, public=True, name="\U0001f680" * 500)

    def answers(asker, host, datagram):
        with asker.entered(), socket.socket(type=socket.SOCK_DGRAM) as sock:
            sock.settimeout(0.3)
            sock.sendto(datagram, (host, DISCOVERY_PORT))
            with contextlib.suppress(TimeoutError):
                return sock.recv(2000)
        return b""

    whole = search(bytes(16))
    with server.start():
        assert 0 < len(answers(near, "10.0.1.2", whole)) < len(whole)
        assert not answers(near, "10.0.1.2", whole[:-1])
        assert not answers(stranger, "11.0.2.2", whole)


def test_junk_and_floods_of_adverts_do_no_harm_and_a_busy_port_stops_no_game(elsewhere, caplog):
    with socket.socket(type=socket.SOCK_DGRAM) as liar, tw.Discovery() as menu:
        liar.bind(("0.0.0.0", DISCOVERY_PORT))
        liar.settimeout(30)
        menu.update()
        datagram, seeker = liar.recvfrom(2000)

        def advert(number, nonce):
            fields = (number.to_bytes(8), bytes(32), bytes(16), 1, 1, False, False, "G", "n")
            return Advert(*fields).encode(nonce)

        nonce = nonce_of_search(datagram)
        for junk in (b"", b"\xff" * 900, advert(0, nonce)[:-1], advert(0, bytes(16))):
            liar.sendto(junk, seeker)
        assert menu.update() == []
        for number in range(300):
            liar.sendto(advert(number, nonce), seeker)
            if number % 50 == 0:
                menu.update()
        assert len(menu.update()) == 256
        with tw.host(Arena, public=True) as host:
            play_until(lambda: host.connected, host)
    assert f"not announced on this network: UDP port {DISCOVERY_PORT}" in caplog.text
    with pytest.raises(tw.UsageError, match="closed"):
        menu.update()


def test_the_manuals_example_runs(elsewhere, capsys):
    scope = {"tw": tw, "Arena": Arena}
    exec(code_of("docs/connecting.md"), scope)
    with scope["host"], scope["client"] as client:
        play_until(lambda: client.connected, client)
    assert capsys.readouterr().out.startswith("Attic ")


def test_the_command_lists_name_players_and_ping(lan, tmp_path):
    name, home = "[bold]Attic", {"XDG_CONFIG_HOME": str(tmp_path)}
    with contextlib.ExitStack() as stack:
        with lan("10.0.1.2").entered():
            options = ("arena:Arena", "--public", "--name", name)
            stack.enter_context(running("serve", *options, until="Invite", cwd=HELPERS, **home))
        with lan("10.0.1.3").entered():
            table = tickwire("servers", "--lan").stdout
            same = tickwire("servers", "--lan", "--game", "arena:arena", "--json").stdout
            assert "They run Arena" in tickwire("servers", "--lan", "--game", "X").stdout
    assert [each["name"] for each in json.loads(same)] == [name]
    assert all(part in table for part in (name, "0/1024", " ms", "tickwire://10.0.1.2:"))


def test_the_demo_with_zones_is_listed_like_the_others(lan):
    with lan("10.0.1.2").entered():
        options = ("frontier", "--public", "--headless", "--seconds", 60, "--name", "Ada")
        with running("demo", *options, until="Hosting", cwd=HELPERS), tw.Discovery() as finder:
            assert [each.name for each in seen(finder, bool)] == ["Ada"]
