"""The options and resources that a peer is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO, Protocol

from tickwire.p2p.match_rules import MatchRules
from tickwire.p2p.peer_match import PeerMatch
from tickwire.server.ban_list import BanList
from tickwire.transport.datagram_sockets import DatagramSocket
from tickwire.transport.handshake import Entropy


class SearchResponder(Protocol):
    """Answers searches on the local network, as a `Beacon` does."""

    def answer(self, players: Callable[[], int]) -> None: ...
    def close(self) -> None: ...


@dataclass
class PeerSetup:
    """All that a peer is made of, besides its game."""

    socket: DatagramSocket
    match_rules: MatchRules
    entropy: Entropy
    secret: bytes
    """The private key of its identity."""
    bans: BanList
    scratch_file: Callable[[], Any]
    """Opens a new file, which has a `name`, for the replay of a desync."""
    password: str | None = None
    hello: bytes = b""
    spectate: bool = False
    record: BinaryIO | None = None
    on_error: Callable[[Exception], None] | None = None
    beacon: SearchResponder | None = None
    started: PeerMatch | None = None
    """A match that has run `on_start`, for one who starts alone."""
