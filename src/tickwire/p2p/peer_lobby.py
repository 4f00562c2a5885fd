"""Starting a match together.

The *founders* are the players who start it. Each one's token is the digest of a secret, and is
known to the host before any secret is. The seed is the digest of all the secrets, so none of them
can choose it.
"""

from typing import NamedTuple

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.p2p.match_rules import MatchRules
from tickwire.p2p.peer_directory import FOUNDING, WAITING, PeerDirectory
from tickwire.p2p.peer_endpoint import PeerEndpoint
from tickwire.p2p.peer_link import PeerLink, PeerMessage
from tickwire.p2p.turns import TOKEN_BYTES, digest
from tickwire.transport.handshake import KEY_BYTES


class MatchStart(NamedTuple):
    """The START message: all that a founder needs to build the first state of the match."""

    rules: MatchRules
    secrets: list[bytes]
    keys: list[bytes]
    fields: bytes
    """The encoded fields that the host's game was made with."""

    @property
    def seed(self) -> bytes:
        return digest(*self.secrets)

    def encode(self) -> bytes:
        writer = Writer()
        self.rules.write(writer)
        for secret, key in zip(self.secrets, self.keys, strict=True):
            writer.raw(secret + key)
        writer.raw(self.fields)
        return writer.finish()

    @classmethod
    def read(cls, reader: Reader) -> "MatchStart":
        rules = MatchRules.read(reader)
        pairs = [(reader.raw(TOKEN_BYTES), reader.raw(KEY_BYTES)) for _ in range(rules.players)]
        return cls(rules, [pair[0] for pair in pairs], [pair[1] for pair in pairs], reader.rest())


class PeerLobby:
    """The stage in which a host waits for enough players to start the match.

    A guest sends SEAT, is told the other guests, and sends READY once it has links to them.
    """

    def __init__(self, endpoint: PeerEndpoint, directory: PeerDirectory, alone: MatchStart) -> None:
        self.guests: list[PeerLink] = []
        self._endpoint = endpoint
        self._directory = directory
        self._alone = alone
        self._ready: dict[PeerLink, tuple[bytes, bytes]] = {}
        """Each guest's secret, and the digest of the tokens of the guests that it has reached."""

    def gather(self) -> MatchStart | None:
        rules, secrets, keys, fields = self._alone
        for link in self._endpoint.links:
            if link.token and link.take(PeerMessage.SEAT):
                self._add(link)
            if reader := link.take(PeerMessage.READY):
                with link.blamed():
                    self._ready[link] = reader.raw(TOKEN_BYTES), reader.rest()
                    if digest(self._ready[link][0]) != link.token:
                        raise Malformed("its secret is not the one that it promised")
        self.guests = [link for link in self.guests if link.is_open]
        self._ready = {link: ready for link, ready in self._ready.items() if link.is_open}
        founders = self.guests[: rules.players - 1]
        met = len(founders) == rules.players - 1
        for link in self._endpoint.links:
            chosen = met and link in founders
            earlier = founders[: founders.index(link)] if chosen else []
            self._directory.tell(link, FOUNDING if chosen else WAITING, earlier)
        reached = [digest(*[each.token for each in founders[:at]]) for at in range(len(founders))]
        if not met or [self._ready.get(link, (b"", b""))[1] for link in founders] != reached:
            return None
        secrets = secrets + [self._ready[link][0] for link in founders]
        start = MatchStart(rules, secrets, keys + [link.key for link in founders], fields)
        for link in founders:
            link.send(PeerMessage.START, start.encode(), compress=True)
        return start

    def _add(self, link: PeerLink) -> None:
        """Add a guest. One who has restarted replaces their own earlier link."""
        others = [each for each in self.guests if each.key != link.key and each.token != link.token]
        if link.key not in self._alone.keys and link.token != digest(self._alone.secrets[0]):
            self.guests = [*others, link] if link not in self.guests else self.guests
