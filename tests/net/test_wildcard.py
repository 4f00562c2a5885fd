"""Whatever listens on the wildcard address answers from the address that was called."""

import contextlib
import secrets
import socket
import subprocess
import sys
import time

import pytest
from arena import Arena
from namespaces import ip
from room_game import RoomGame
from support import play_until

import tickwire as tw
from tickwire.backend.service.relaying import Relaying
from tickwire.net import listen_sockets
from tickwire.net.address import Address
from tickwire.net.beacon import DISCOVERY_PORT
from tickwire.net.listening import UDP, listen
from tickwire.net.peer_sockets import PeerSocket
from tickwire.transport.adverts import search
from tickwire.transport.handshake import ping
from tickwire.transport.traversal.relay import RelayQuotas

CALLER = {4: "198.51.100.9", 6: "2001:db8::9"}
OURS = ["198.51.100.1", "198.51.100.2", "2001:db8::1", "2001:db8::2"]


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


def add_address(host):
    """Linux routes a new IPv6 address a moment later. A socket connected sooner never finds it."""
    ip(f"address add {host} dev lo" + " nodad" * (":" in host))
    play_until(lambda: subprocess.check_output(["ip", "route", "get", host]).startswith(b"local"))


@pytest.fixture(params=["packet info", "a socket for each address"])
def machine(request, elsewhere, monkeypatch):
    """One with several addresses, and the means of either Linux, or Windows and macOS."""
    monkeypatch.setattr(listen_sockets, "HAS_BATCHED_UDP", request.param == "packet info")
    for host in (*OURS, *CALLER.values()):
        add_address(host)


class Firewall:
    """Carries a client's datagrams to one address, and takes answers from that address alone."""

    def __init__(self, stack, host, port, caller=None):
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.socket = stack.enter_context(socket.socket(family, socket.SOCK_DGRAM))
        self.socket.bind((caller or CALLER[6 if ":" in host else 4], 0))
        self.socket.connect((host, port))
        self.socket.setblocking(False)

    def receive(self):
        found = []
        with contextlib.suppress(BlockingIOError):
            while True:
                found.append(self.socket.recv(2000))
        return found

    def is_answered(self, datagram):
        self.socket.send(datagram)
        return self.receive()

    def wrap(self, port):
        port.send, port.receive = self.socket.send, self.receive
        return port


def answers(stack, host, port, *updated, datagram=None, caller=None):
    firewall, datagram = Firewall(stack, host, port, caller), datagram or ping(bytes(16))
    play_until(lambda: firewall.is_answered(datagram), *updated, limit=10)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has all of 127.0.0.0/8")
def test_an_address_that_no_interface_lists(stack):
    server = stack.enter_context(tw.Server(Arena, 0, public=True, lan=False).start())
    answers(stack, "127.0.0.2", server.port, caller="127.0.0.1")


@pytest.mark.nat
@pytest.mark.parametrize("kind", ["server", "rooms", "workers"])
def test_players_behind_firewalls_play_through_each_address(machine, stack, kind):
    options = {"public": True, "lan": False} | ({"workers": 1} if kind == "workers" else {})
    server = (tw.Server if kind == "server" else tw.RoomServer)(RoomGame, 0, **options)
    stack.enter_context(server.start())
    play_until(lambda: kind != "workers" or server._processes[0].load < 0.5)
    for host in OURS:
        link = Firewall(stack, host, server.port)
        with tw.connect(RoomGame, f"udp://127.0.0.1:{server.port}", link=link) as client:
            play_until(lambda client=client: client.stats.frames > 10, client)


@pytest.mark.nat
@pytest.mark.parametrize("kind", ["server", "peer", "relay"])
def test_every_address_answers_and_so_does_one_that_comes_later(machine, stack, kind):
    updated = []
    if kind == "server":
        port = stack.enter_context(tw.Server(Arena, 0, public=True, lan=False).start()).port
    elif kind == "peer":
        updated = [stack.enter_context(tw.Peer(Arena, port=0, public=True, lan=False))]
        port = updated[0].port
    else:
        relay = Relaying(listen(0, True, UDP)[0], secrets.token_bytes(32), RelayQuotas())
        port = stack.enter_context(contextlib.closing(relay)).address[1]
    for host in OURS:
        answers(stack, host, port, *updated)
    ip(f"address delete {OURS[0]}/32 dev lo")
    for host in ("198.51.100.3", "2001:db8::3", OURS[0]):
        add_address(host)
        answers(stack, host, port, *updated)


@pytest.mark.nat
def test_the_port_is_still_one_servers_alone_and_is_freed(machine):
    with tw.Peer(Arena, port=0, public=True, lan=False) as peer:
        for public in (False, True):
            with pytest.raises(OSError, match="already in use"):
                tw.Server(Arena, peer.port, public=public, lan=False)
    tw.Server(Arena, peer.port, public=True, lan=False).close()


@pytest.mark.nat
def test_a_player_stops_sending_from_an_address_that_nobody_calls_any_more(machine, stack):
    sockets = PeerSocket(Address(CALLER[4], 9), 0, True)
    stack.callback(sockets.close, lambda: True)
    other = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    other.bind((CALLER[4], 0))
    other.settimeout(10)
    other.sendto(b"hello", (OURS[1], sockets.port))
    arrived = []
    play_until(lambda: arrived.extend(sockets.receive()) or arrived)

    def source():
        sockets.send(arrived)
        return other.recvfrom(99)[1][0]

    assert source() == OURS[1]
    time.sleep(1.1)
    assert source() != OURS[1]


@pytest.mark.nat
def test_a_search_that_names_an_address(elsewhere, stack):
    for host in ("10.7.0.2", "10.7.0.9"):
        add_address(host)
    stack.enter_context(tw.Server(Arena, 0, public=True).start())
    answers(stack, "10.7.0.2", DISCOVERY_PORT, datagram=search(bytes(16)), caller="10.7.0.9")
