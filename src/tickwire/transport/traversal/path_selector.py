"""The network paths to one other member of a relay's room, and the choice between them.

Both ends probe every address of the other. That opens their routers to each other (hole punching),
and an echo proves a path. Each end then sends by the best path that it has proved, or else through
the relay. While a path's probe is overdue, datagrams go both by it and through the relay, and the
connection above drops the copies. So a change of path loses nothing, and a failure little.
"""

import hashlib
import hmac
import math
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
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
"""The longest intervals between probes: in general, and of spare paths while one works."""
_SILENCE = 0.3
"""A connection sends at least four packets a second, so after this long a path is probed."""
_GIVE_UP = 3.0
_LOCAL_CREDIT, _WORTH_A_CHANGE = 0.04, 0.02
"""A round trip includes the wait for a frame at each end, so small differences mean nothing."""
_MOST_PATHS = 2 * MOST_ADDRESSES
_MOST_ASKED = 8
_PRIVATE = [*map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"))]


@dataclass(eq=False)
class _CandidatePath:
    """One address at which the other member might be reached, and how its probes have fared."""

    address: Any
    is_local: bool
    rtt: float = math.inf
    """The least round trip since the path was last proved."""
    tries: int = 0
    """The probes sent since the last echo."""
    asked_at: float = math.inf
    """When the first of those probes was sent."""
    probed_at: float = -math.inf

    @property
    def cost(self) -> float:
        return self.rtt - _LOCAL_CREDIT * self.is_local


def _is_local(host: str) -> bool:
    return is_this_machine(host) or any(ip_address(host) in each for each in _PRIVATE)


class PathSelector:
    """Probes the direct paths to another member, and chooses the best one that works."""

    def __init__(self, entropy: Entropy, secret: bytes, ours: bytes, theirs: bytes) -> None:
        """`ours` and `theirs` are the two members' public keys."""
        self.secret = secret
        self.name, self._their_name = self._tag(ours)[:NAME_BYTES], self._tag(theirs)[:NAME_BYTES]
        """Short ids that say which member a probe is for."""
        self.best: _CandidatePath | None = None
        self.is_healthy = False
        """Whether there is a best path, and its probe is not overdue."""
        self._entropy = entropy
        self._paths: dict[Any, _CandidatePath] = {}
        self._asked: dict[bytes, tuple[_CandidatePath, float]] = {}
        self._count = self._their_count = self._unanswered = 0
        self._heard_at = self._relayed_at = self._punched_at = -math.inf

    @property
    def kind(self) -> Path:
        return "relay" if self.best is None else "local" if self.best.is_local else "direct"

    @property
    def addresses(self) -> list[Any]:
        return list(self._paths)

    def _tag(self, data: bytes) -> bytes:
        return hashlib.blake2s(data, digest_size=_TAG_BYTES, key=self.secret).digest()

    def suggest(self, addresses: list[Any], now: float) -> None:
        """Add addresses that the relay gave, and punch now, since the other end does so too."""
        for address in addresses:
            self._add(address)
        if not self.is_healthy:
            self._punch(now)

    def _add(self, address: Any) -> None:
        if address not in self._paths:
            self._paths[address] = _CandidatePath(address, _is_local(address[0]))
            if len(self._paths) > _MOST_PATHS:
                oldest = next(path for path in self._paths.values() if path is not self.best)
                del self._paths[oldest.address]

    def _punch(self, now: float) -> None:
        if now - self._punched_at > _SLOWEST:
            self._punched_at = now
            for path in self._paths.values():
                if path is not self.best:
                    path.rtt, path.tries = math.inf, 0

    def note_sent(self) -> None:
        self._unanswered += 1

    def note_heard(self, now: float, *, relayed: bool) -> None:
        if relayed:
            self._relayed_at = now
        else:
            self._heard_at, self._unanswered = now, 0

    def handle_probe(self, datagram: bytes, address: Any, now: float) -> Datagrams | None:
        """Handle a probe or an echo. Returns what to send, or None if it is not authentic."""
        body, tag = datagram[:-_TAG_BYTES], datagram[-_TAG_BYTES:]
        if not hmac.compare_digest(tag, self._tag(body)):
            return None
        count, nonce = int.from_bytes(body[1 + NAME_BYTES : -_NONCE_BYTES]), body[-_NONCE_BYTES:]
        if count > self._their_count:  # A replayed copy must not add an address.
            self._their_count = count
            self._add(address)
        if (path := self._paths.get(address)) is None:
            return None
        self.note_heard(now, relayed=False)
        if datagram.startswith(PROBE):
            if path.rtt == math.inf and path.tries >= _PUNCHES:
                path.tries = _PUNCHES - 3  # it has begun to work, in that direction at least
            return [(self._packet(ECHO, nonce), address)]
        if asked := self._asked.pop(nonce, None):
            path, sent_at = asked
            path.rtt, path.tries, path.asked_at = min(path.rtt, now - sent_at), 0, math.inf
            if not self.is_healthy or (self.best and path.cost < self.best.cost - _WORTH_A_CHANGE):
                self.best, self.is_healthy = path, True
        return []

    def _packet(self, kind: bytes, nonce: bytes) -> bytes:
        self._count += 1
        body = kind + self._their_name + self._count.to_bytes(_COUNT_BYTES) + nonce
        return body + self._tag(body)

    def poll(self, now: float, unproven: TokenBucket) -> Datagrams:
        """`unproven` limits what another member can make us send to addresses of its choosing."""
        if best := self.best:
            overdue = now - best.asked_at - 2 * best.rtt
            self.is_healthy = overdue < _SILENCE
            if not self.is_healthy:
                self._punch(now)
            if overdue > _GIVE_UP and self._relayed_at > best.asked_at:
                self.best, best.rtt = None, math.inf
        probes = []
        for path in self._paths.values():
            if now >= path.probed_at + self._interval(path, now) and (
                path.rtt < math.inf or unproven.take(now)
            ):
                path.probed_at, path.asked_at = now, min(path.asked_at, now)
                path.tries += 1
                self._asked[nonce := self._entropy(_NONCE_BYTES)] = path, now
                probes.append((self._packet(PROBE, nonce), path.address))
        while len(self._asked) > _MOST_ASKED * len(self._paths):
            del self._asked[next(iter(self._asked))]
        return probes

    def _interval(self, path: _CandidatePath, now: float) -> float:
        if path.rtt < math.inf and not path.tries:
            if path is not self.best:
                return math.inf
            silent = self._unanswered > 1 and now - self._heard_at > _SILENCE
            # If the other end sends through the relay, it doubts the direct path.
            return _SILENCE if silent or self._relayed_at > path.probed_at else _SLOWEST
        slowest = _SLOWEST_SPARE if self.is_healthy else _SLOWEST
        return min(_PUNCH_INTERVAL * 2.0 ** min(max(path.tries - _PUNCHES, 0), 16), slowest)
