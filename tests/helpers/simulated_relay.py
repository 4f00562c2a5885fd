"""A relay and its members, with virtual time and no sockets."""

import random

import tickwire as tw
from tickwire.transport.traversal.relay import Relay, RelayQuotas
from tickwire.transport.traversal.relay_link import RelayInfo
from tickwire.transport.traversal.relay_messages import permit_for
from tickwire.transport.traversal.tunnels import Tunnels

RELAY, SECRET, ROOM = ("203.0.113.1", 7780), b"s" * 32, b"r" * 16


class Member(Tunnels):
    def __init__(self, net, address, room=ROOM, own=(), identity=None):
        self.identity = identity or tw.Identity(net.entropy(32))
        super().__init__(net.entropy, self.identity.secret, list(own))
        self.net, self.address, self.key, self.heard = net, address, self.identity.key, []
        self.relay_link.relay_info = RelayInfo(
            [RELAY], net.relay.key, permit_for(SECRET, room, self.key)
        )

    def say(self, other, *datagrams):
        remote = self.locate(other.key, other.address, self.net.now)
        self.send([(datagram, remote) for datagram in datagrams], self.net.now)


class Net:
    """Members reach each other only if `direct`. `wire` has all that was sent."""

    def __init__(self, direct=False, **quotas):
        self.entropy, self.now, self.direct = random.Random(1).randbytes, 0.0, direct
        self.relay = Relay(self.entropy, SECRET, RelayQuotas(**quotas))
        self.members, self.wire = [], []

    def join(self, host=None, **options):
        number = len(self.members) + 2
        self.members.append(Member(self, (host or f"203.0.113.{number}", 5000 + number), **options))
        return self.members[-1]

    def meet(self, one, other):
        for _ in range(5):
            one.say(other)
            self.run(0.1)

    def carry(self, datagram, source, to):
        self.wire.append((datagram, source, to))
        if to == RELAY:
            self.relay.handle_datagrams([(datagram, source)], self.now)
        for member in self.members:
            if member.address == to and (self.direct or source == RELAY):
                arrived = member.handle_datagrams([(datagram, source)], self.now)
                member.heard += [(data, remote.key) for data, remote in arrived]

    def run(self, seconds):
        for _ in range(round(seconds * 50)):
            self.now += 0.02
            for member in self.members:
                for datagram, to in member.poll_datagrams(self.now):
                    self.carry(datagram, member.address, to)
            for datagram, to in self.relay.poll_datagrams(self.now):
                self.carry(datagram, RELAY, to)
