"""Starting a match together.

The *founders* are the players who start it. Each one's token is the digest of a secret, and is
known to the host before any secret is. The seed is the digest of all the secrets, so none of them
can choose it.
"""

from typing import NamedTuple

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.game.schema.schema import Schema
from tickwire.game.world_frames import initial_fields
from tickwire.p2p.match_rules import MatchRules
from tickwire.p2p.peer_context import PeerContext
from tickwire.p2p.peer_directory import FOUNDING, WAITING
from tickwire.p2p.peer_link import PeerLink, PeerMessage
from tickwire.p2p.roster import Seat
from tickwire.p2p.turns import TOKEN_BYTES, digest
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.handshake import KEY_BYTES


class MatchStart(NamedTuple):
    """The START message: all that a founder needs to build the first state of the match."""

    rules: MatchRules
    secrets: list[bytes]
    keys: list[bytes]
    hellos: list[bytes]
    fields: bytes
    """The encoded fields that the host's game was made with."""

    @property
    def origin(self) -> bytes:
        """The seed, and the fields."""
        return digest(*self.secrets) + self.fields

    def begin(self, context: PeerContext) -> Seat:
        """Start the match, and return our seat. Raises `Disconnected` if we are given none."""
        context.rules, match = self.rules, context.start_match(self.origin)
        founders = zip(self.keys, map(digest, self.secrets), self.hellos, strict=True)
        for seat in match.seat_founders(list(founders)):
            if seat.token == context.token:
                raise seat.dismissal()
        frame = match.save()
        context.begin_timeline(match, frame, frame.checksum(0))
        if ours := match.seating.roster.playing_as(context.token):
            return ours
        raise Disconnected(Cause.FULL, "the match is full: its bots have taken the seats")

    def encode(self) -> bytes:
        writer = Writer()
        self.rules.write(writer)
        for secret, key in zip(self.secrets, self.keys, strict=True):
            writer.raw(secret + key)
        for hello in self.hellos:
            writer.sized(hello)
        writer.raw(self.fields)
        return writer.finish()

    @classmethod
    def read(cls, reader: Reader, schema: Schema) -> "MatchStart":
        rules = MatchRules.read(reader)
        pairs = [(reader.raw(TOKEN_BYTES), reader.raw(KEY_BYTES)) for _ in range(rules.players)]
        secrets, keys = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        hellos = [schema.hello.checked(reader.sized()) for _ in pairs]
        return cls(rules, secrets, keys, hellos, reader.rest())


class PeerLobby:
    """The stage in which a host waits for enough players to start the match.

    A guest sends SEAT, is told the other guests, and sends READY once it has links to them.
    """

    def __init__(self, context: PeerContext) -> None:
        self._context, self._endpoint = context, context.peer_endpoint
        if started := context.setup.started:
            started.players.store = context.role.players.store
            context.match, context.role.players = started, started.players
        self._fields = b"" if started else initial_fields(context.game)
        if context.rules.players == 1:  # Start now, so that an error in `on_start` shows at once.
            context.start_match(digest(context.secret, b"alone") + self._fields)
        self._guests: list[PeerLink] = []
        self._ready: dict[PeerLink, tuple[bytes, bytes, bytes]] = {}
        """Each guest's secret, the digest of the tokens that it has reached, and its hello."""

    def update(self, now: float) -> Seat | None:
        """Returns our seat, once the match has started."""
        context, rules = self._context, self._context.rules
        for link in self._endpoint.links:
            if link.token and link.take(PeerMessage.SEAT):
                self._add(link)
            if reader := link.take(PeerMessage.READY):
                with link.blamed():
                    secret, seen = reader.raw(TOKEN_BYTES), reader.raw(TOKEN_BYTES)
                    if digest(secret) != link.token:
                        raise Malformed("its secret is not the one that it promised")
                    self._ready[link] = secret, seen, context.schema.hello.checked(reader.rest())
        self._guests = [link for link in self._guests if link.is_open]
        self._ready = {link: ready for link, ready in self._ready.items() if link.is_open}
        founders = self._guests[: rules.players - 1]
        met = len(founders) == rules.players - 1
        for link in self._endpoint.links:
            chosen = met and link in founders
            earlier = founders[: founders.index(link)] if chosen else []
            context.directory.tell(link, FOUNDING if chosen else WAITING, earlier)
        reached = [digest(*[each.token for each in founders[:at]]) for at in range(len(founders))]
        if not met or [self._ready.get(link, (b"", b""))[1] for link in founders] != reached:
            return None
        secrets = [context.secret, *(self._ready[link][0] for link in founders)]
        keys = [self._endpoint.key, *(link.key for link in founders)]
        hellos = [context.setup.hello, *(self._ready[link][2] for link in founders)]
        start = MatchStart(rules, secrets, keys, hellos, self._fields)
        for link in founders:
            link.send(PeerMessage.START, start.encode(), compress=True)
        return start.begin(context)

    def _add(self, link: PeerLink) -> None:
        """Add a guest. One who has restarted replaces their own earlier link."""
        is_us = link.key == self._endpoint.key or link.token == self._endpoint.token
        if not is_us and link not in self._guests:
            others = [g for g in self._guests if g.key != link.key and g.token != link.token]
            self._guests = [*others, link]
