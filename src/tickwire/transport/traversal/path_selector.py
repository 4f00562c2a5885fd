"""The ways to one other member, and the choice between them.

Both ends probe every address of the other. That opens their routers to each other, and an echo
proves a path. Each end then sends by the best that it has proved, and otherwise through the relay.
A path whose probe is overdue is in doubt: datagrams go both ways, and the connection above drops
the copies. So nothing is lost in a change of path, and little when one fails.
"""

import hashlib
import hmac
import ipaddress
import math
from dataclasses import dataclass
from typing import Any

from tickwire.transport.client_transports import Path
from tickwire.transport.datagram_sockets import Datagrams
from tickwire.transport.handshake import ECHO, PROBE, Entropy
from tickwire.transport.origins import is_this_machine
from tickwire.transport.token_bucket import TokenBucket
from tickwire.transport.traversal.relay_messages import MOST_ADDRESSES

NAME_BYTES, _COUNT_BYTES, _NONCE_BYTES, _TAG_BYTES = 4, 4, 8, 8
PROBE_BYTES = 1 + NAME_BYTES + _COUNT_BYTES + _NONCE_BYTES + _TAG_BYTES

_PUNCH_INTERVAL, _PUNCHES = 0.1, 20
_SLOWEST, _SLOWEST_SPARE = 5.0, 30.0
"""Between probes, once the punches are over; and between those that seek only a better path."""
_SILENCE = 0.3
"""A connection sends at least four packets a second, so after this long a path is probed."""
_GIVE_UP = 3.0
_LOCAL_CREDIT, _WORTH_A_CHANGE = 0.04, 0.02
"""A round trip includes the wait for a frame at each end, so small differences mean nothing."""
_MOST_WAYS = 2 * MOST_ADDRESSES
_MOST_ASKED = 8
_PRIVATE = [
    ipaddress.ip_network(each)
    for each in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")
]


@dataclass(eq=False)
class _CandidatePath:
    address: Any
    is_local: bool
    rtt: float = math.inf
    """The least, since it was last proved."""
    tries: int = 0
    """Since the last echo."""
    asked_at: float = math.inf
    """When the first of those was."""
    probed_at: float = -math.inf

    @property
    def cost(self) -> float:
        return self.rtt - _LOCAL_CREDIT * self.is_local


def _is_local(host: str) -> bool:
    return is_this_machine(host) or any(ipaddress.ip_address(host) in each for each in _PRIVATE)


class PathSelector:
    def __init__(self, entropy: Entropy, secret: bytes, ours: bytes, theirs: bytes) -> None:
        """`ours` and `theirs` are the two keys."""
        self.secret = secret
        self.name, self._their_name = self._tag(ours)[:NAME_BYTES], self._tag(theirs)[:NAME_BYTES]
        """In the probes that are for us."""
        self.best: _CandidatePath | None = None
        self.is_sound = False
        """Whether there is a best, and it is not in doubt."""
        self._entropy = entropy
        self._ways: dict[Any, _CandidatePath] = {}
        self._asked: dict[bytes, tuple[_CandidatePath, float]] = {}
        self._count = self._their_count = self._unanswered = 0
        self._heard_at = self._relayed_at = self._punched_at = -math.inf

    @property
    def kind(self) -> Path:
        return "relay" if self.best is None else "local" if self.best.is_local else "direct"

    @property
    def addresses(self) -> list[Any]:
        return list(self._ways)

    def _tag(self, data: bytes) -> bytes:
        return hashlib.blake2s(data, digest_size=_TAG_BYTES, key=self.secret).digest()

    def suggest(self, addresses: list[Any], now: float) -> None:
        """The other end has just been told of us too, so this is the time to punch."""
        for address in addresses:
            self._add(address)
        if not self.is_sound:
            self._punch(now)

    def _add(self, address: Any) -> None:
        if address not in self._ways:
            self._ways[address] = _CandidatePath(address, _is_local(address[0]))
            if len(self._ways) > _MOST_WAYS:
                del self._ways[next(at for at, way in self._ways.items() if way is not self.best)]

    def _punch(self, now: float) -> None:
        if now - self._punched_at > _SLOWEST:
            self._punched_at = now
            for way in self._ways.values():
                if way is not self.best:
                    way.rtt, way.tries = math.inf, 0

    def note_sent(self) -> None:
        self._unanswered += 1

    def note_heard(self, now: float, *, relayed: bool) -> None:
        if relayed:
            self._relayed_at = now
        else:
            self._heard_at, self._unanswered = now, 0

    def handle_probe(self, datagram: bytes, address: Any, now: float) -> Datagrams | None:
        """Takes an echo too. Returns what to send, or None if it is not theirs."""
        body, tag = datagram[:-_TAG_BYTES], datagram[-_TAG_BYTES:]
        if not hmac.compare_digest(tag, self._tag(body)):
            return None
        count, nonce = int.from_bytes(body[1 + NAME_BYTES : -_NONCE_BYTES]), body[-_NONCE_BYTES:]
        if count > self._their_count:  # or a copy could be sent again from anywhere
            self._their_count = count
            self._add(address)
        if (way := self._ways.get(address)) is None:
            return None
        self.note_heard(now, relayed=False)
        if datagram.startswith(PROBE):
            if way.rtt == math.inf and way.tries >= _PUNCHES:
                way.tries = _PUNCHES - 3  # it has begun to work, in that direction at least
            return [(self._packet(ECHO, nonce), address)]
        if asked := self._asked.pop(nonce, None):
            way, sent_at = asked
            way.rtt, way.tries, way.asked_at = min(way.rtt, now - sent_at), 0, math.inf
            if not self.is_sound or (self.best and way.cost < self.best.cost - _WORTH_A_CHANGE):
                self.best, self.is_sound = way, True
        return []

    def _packet(self, kind: bytes, nonce: bytes) -> bytes:
        self._count += 1
        body = kind + self._their_name + self._count.to_bytes(_COUNT_BYTES) + nonce
        return body + self._tag(body)

    def poll(self, now: float, unproven: TokenBucket) -> Datagrams:
        """`unproven` limits what another member can make us send to addresses of its choosing."""
        if best := self.best:
            overdue = now - best.asked_at - 2 * best.rtt
            self.is_sound = overdue < _SILENCE
            if not self.is_sound:
                self._punch(now)
            if overdue > _GIVE_UP and self._relayed_at > best.asked_at:
                self.best, best.rtt = None, math.inf
        probes = []
        for way in self._ways.values():
            if now >= way.probed_at + self._interval(way, now) and (
                way.rtt < math.inf or unproven.take(now)
            ):
                way.probed_at, way.asked_at = now, min(way.asked_at, now)
                way.tries += 1
                self._asked[nonce := self._entropy(_NONCE_BYTES)] = way, now
                probes.append((self._packet(PROBE, nonce), way.address))
        while len(self._asked) > _MOST_ASKED * len(self._ways):
            del self._asked[next(iter(self._asked))]
        return probes

    def _interval(self, way: _CandidatePath, now: float) -> float:
        if way.rtt < math.inf and not way.tries:
            if way is not self.best:
                return math.inf
            silent = self._unanswered > 1 and now - self._heard_at > _SILENCE
            # What comes through the relay shows that the other end has its doubts.
            return _SILENCE if silent or self._relayed_at > way.probed_at else _SLOWEST
        slowest = _SLOWEST_SPARE if self.is_sound else _SLOWEST
        return min(_PUNCH_INTERVAL * 2.0 ** min(max(way.tries - _PUNCHES, 0), 16), slowest)
