"""Whether the match is known to be the only one, and how spectators and newcomers learn that.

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
    """The contents of a STANDING message."""

    MAJORITY, NO_MAJORITY, SPLIT = range(3)


class Majority:
    """Tracks and announces whether the match has gone on without a majority of its players."""

    def __init__(self, endpoint: PeerEndpoint) -> None:
        self._endpoint = endpoint
        self._has_majority: dict[bytes, bool] = {}
        """By token, what each player last said."""

    @property
    def is_known(self) -> bool:
        return all(self._has_majority.values())

    def tell(self, has_majority: bool) -> None:
        """Announce any change in whether this player has a majority. At first that is assumed."""
        self._has_majority[self._endpoint.token] = has_majority
        standing = _MajorityState.MAJORITY if has_majority else _MajorityState.NO_MAJORITY
        for link in self._endpoint.links:
            if not has_majority or PeerMessage.STANDING in link.announced:
                link.announce(PeerMessage.STANDING, bytes([standing]))

    def receive(self, players: Iterable[PeerLink]) -> None:
        """Raises `Disconnected` if one of them says that the match has split."""
        for link in players:
            if reader := link.take(PeerMessage.STANDING):
                with link.blamed():
                    if (standing := reader.below(len(_MajorityState))) == _MajorityState.SPLIT:
                        raise self.split()
                    self._has_majority[link.token] = standing == _MajorityState.MAJORITY

    def split(self) -> Disconnected:
        """Tell this side's players and spectators. Returns the error with which it ends."""
        for link in self._endpoint.links:
            link.send(PeerMessage.STANDING, bytes([_MajorityState.SPLIT]))
            link.close_cause = Cause.TIMEOUT
        return Disconnected(Cause.TIMEOUT, SPLIT)
