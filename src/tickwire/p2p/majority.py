"""Whether the match is known to be the only one, and the word of that to spectators and newcomers.

A player tells every peer that it has a link to when its side goes on without a majority, when that
doubt is lifted, and when the match turns out to have split.
"""

import enum
from collections.abc import Iterable

from tickwire.p2p.peer_endpoint import PeerEndpoint
from tickwire.p2p.peer_link import PeerLink, PeerMessage
from tickwire.transport.closing import Cause, Disconnected

SPLIT = (
    "the match has split: some players were cut off from the rest for longer than "
    "connection_timeout and grace_period, and both sides played on, so it has no single result"
)


class _MajorityState(enum.IntEnum):
    MAJORITY, NO_MAJORITY, SPLIT = range(3)


class Majority:
    def __init__(self, peer_endpoint: PeerEndpoint) -> None:
        self._peer_endpoint = peer_endpoint
        self._doubters: set[bytes] = set()
        """The tokens of the players whose last word was that they have no majority."""
        self._told: set[PeerLink] = set()
        """Those whose last word from us was that."""

    @property
    def is_known(self) -> bool:
        return not self._doubters

    def tell(self, token: bytes, has_majority: bool) -> None:
        """How things stand for this player, who has this token."""
        self._note(token, has_majority)
        told = set() if has_majority else set(self._peer_endpoint.links)
        standing = _MajorityState.MAJORITY if has_majority else _MajorityState.NO_MAJORITY
        for link in self._peer_endpoint.links:
            if (link in told) != (link in self._told):
                link.send(PeerMessage.STANDING, bytes([standing]))
        self._told = told

    def hear(self, players: Iterable[PeerLink]) -> None:
        """Raises `Disconnected` if one of them says that the match has split."""
        for link in players:
            if reader := link.take(PeerMessage.STANDING):
                with link.blamed():
                    if (standing := reader.below(len(_MajorityState))) == _MajorityState.SPLIT:
                        raise self.split()
                    self._note(link.token, standing == _MajorityState.MAJORITY)

    def split(self) -> Disconnected:
        """Tell this side's players and spectators. Returns the error with which it ends."""
        for link in self._peer_endpoint.links:
            link.send(PeerMessage.STANDING, bytes([_MajorityState.SPLIT]))
            link.parting = Cause.TIMEOUT
        return Disconnected(Cause.TIMEOUT, SPLIT)

    def _note(self, token: bytes, has_majority: bool) -> None:
        if has_majority:
            self._doubters.discard(token)
        else:
            self._doubters.add(token)
