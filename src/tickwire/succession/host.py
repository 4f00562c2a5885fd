"""The server of a match that can outlive it."""

import hmac
import math
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar

from tickwire.play.bans import BanList
from tickwire.play.server import ServerCore
from tickwire.play.session import Session
from tickwire.schema.schema import FINGERPRINT_BYTES
from tickwire.succession.estate import Estate, EstateCodec, Papers, Terms
from tickwire.succession.executor import Executor, MatchBans
from tickwire.succession.will import COUNCIL, HEIRS, SECRET_BYTES, Fellow, Will
from tickwire.transport.channels import Delivery, Message
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.handshake import FOLLOWER, Entropy
from tickwire.transport.listener import Arrival
from tickwire.transport.origins import is_this_machine
from tickwire.transport.streams import transport_of
from tickwire.world.frames import made_with, make_with
from tickwire.world.game import Game

G = TypeVar("G", bound=Game)

ESTATE_INTERVAL = 0.5
HOST_LEFT = "the host has left"
DEPOSED = "the other players lost the host, and have gone on with a new one"
_DESERTION_SECONDS = 3.0
_SILENT_AT_THE_END = 1.0
_GATHERING = 0.8
"""The longest that a new host waits for the others, before its first tick."""


class HostCore(ServerCore[G]):
    """Until it has a `host_key` it is an ordinary server, and tells nobody anything."""

    def __init__(
        self,
        game: type[G] | G,
        clock: Callable[[], float],
        entropy: Entropy,
        secret: bytes,
        bans: BanList,
        password: str | None = None,
        on_error: Callable[[Exception], None] | None = None,
        record: BinaryIO | None = None,
        *,
        start: Terms | Estate,
    ) -> None:
        made: G = game if isinstance(game, Game) else game()
        if isinstance(start, Estate):
            origin, papers = start.origin, start.papers
            make_with(made, origin)
            papers.term += 1
        else:
            origin, papers = made_with(made), Papers(start)
        noted = MatchBans(bans, clock)
        super().__init__(made, clock, entropy, secret, noted, password, on_error, record)
        self.host_key: bytes | None = None
        """That of the player whose machine this is."""
        self.hands_over = False
        """Whether closing leaves the match to the others."""
        self.has_code: Callable[[Any], bool] | None = None
        """Whether the player at an address came by the join code. Only those can find the rest."""
        self._executor = Executor(self._authority, origin, papers, noted)
        self._codec, self._pepper = EstateCodec(self._schema), entropy(32)
        self._willing: set[int] = set()
        self._followers: list[Session] = []
        self._council: list[Session] = []
        self._heard: dict[Session, tuple[int, float]] = {}
        """The bytes that each had sent, and since when."""
        self._now, self._begin_by = clock(), -math.inf
        self._wills: dict[Session, Will] = {}
        self._bequests: dict[Session, tuple[Estate, Message | None]] = {}
        self._seen: list[Session] = []
        self._review_at = -math.inf
        self._deserted: tuple[list[Session], float] = [], -math.inf
        if isinstance(start, Estate):
            self._executor.restore(start.frame)
            self._begin(clock())
            self._begin_by = clock() + _GATHERING

    def admit(self, arrival: Arrival) -> None:
        is_willing = arrival.introduction[FINGERPRINT_BYTES:] == FOLLOWER
        if is_willing and transport_of(arrival.address) == "udp":
            self._willing.add(arrival.connection.id)
        super().admit(arrival)

    def advance(self, now: float) -> None:
        if not self._closing and self._is_deserted(now):
            self.abdicate()
        awaited = (bot.player.connected and not bot.farewell for bot in self._authority.seats.bots)
        if now < self._begin_by and not self._closing and any(awaited):
            self._begin(now)  # so that those who follow miss no call
            self._listener.poll(now)
        else:
            self._begin_by, self._now = -math.inf, now
            super().advance(now)

    def _after_ticks(self, now: float) -> None:
        sessions = self._authority.seats.sessions
        if self.host_key and (now >= self._review_at or sessions is not self._seen):
            self._review_at, self._seen = now + ESTATE_INTERVAL, sessions
            self._review(math.inf)
            self._bequeath(last=False)

    def close(self, reason: str) -> None:
        if self.hands_over and not self._closing:
            self._review(_SILENT_AT_THE_END)
            if self._council:
                self._bequeath(last=True)
                self._leave(reason)
        super().close(reason)

    @property
    def hears_anyone(self) -> bool:
        return any(self._is_heard(session, _SILENT_AT_THE_END) for session in self._wills)

    def abdicate(self) -> None:
        """The match has gone on elsewhere."""
        if not self._closing:
            self._leave(DEPOSED)

    def _leave(self, reason: str) -> None:
        self._closing = True
        farewell = Disconnected(Cause.MIGRATED, reason)
        self._authority.shut_down(farewell, self._slipped, is_over=False)

    def _is_deserted(self, now: float) -> bool:
        """Players who move on say so, in case the host was only stalled, and would play alone."""

        def has_moved(session: Session) -> bool:
            ending = session.connection.ending
            return bool(ending and ending.cause is Cause.MIGRATED)

        if now > self._deserted[1]:
            if not any(map(has_moved, self._followers[:COUNCIL])):
                return False
            self._deserted = self._followers[:COUNCIL], now + _DESERTION_SECONDS
        return 2 * sum(map(has_moved, self._deserted[0])) > len(self._deserted[0])

    def _is_heard(self, session: Session, within: float) -> bool:
        _, at = self._heard.get(session, (0, self._now))
        return not (session.away or session.connection.ending) and self._now - at <= within

    def _review(self, within: float) -> None:
        """Those who have been silent for longer are left out of the council."""
        self._willing &= self._peers.by_id.keys()
        addresses, host = {}, 0
        for session in self._authority.seats.sessions:
            id = session.connection.id
            if session.player.key == self.host_key:
                host = session.player.id
            elif id in self._willing and not (session.connection.ending or session.farewell):
                addresses[session] = self._peers.by_id[id].address
        # Those on this machine are out of reach of any others.
        can_meet = self.has_code or (lambda address: not is_this_machine(address[0]))
        met = [session for session, address in addresses.items() if can_meet(address)]
        self._followers = met if met or self.has_code else list(addresses)
        counts = {session: session.connection.bytes_received for session in addresses}
        self._heard = {
            session: last if (last := self._heard.get(session)) and last[0] == n else (n, self._now)
            for session, n in counts.items()
        }
        council = [each for each in self._followers if self._is_heard(each, within)][:COUNCIL]
        self._council, before = council, self._wills
        ids = tuple(session.player.id for session in council)
        self._wills = {}
        for session in addresses:
            known = council if session in council else council[:HEIRS]
            known = self._followers if session in council[:HEIRS] else known
            others = [each for each in known if each is not session]
            fellows = tuple(self._fellow(each, addresses[each], session) for each in others)
            will = Will(host, session.player.id, ids, fellows)
            if session not in self._followers:
                will = Will(host, 0, (), ())
            self._wills[session] = will
            if will != before.get(session):
                session.connection.send(will.encode(), Delivery.ORDERED)

    def _fellow(self, session: Session, address: Any, told: Session) -> Fellow:
        pair = repr(sorted((each.player.id, each.connection.id) for each in (session, told)))
        secret = hmac.digest(self._pepper, pair.encode(), "sha256")[:SECRET_BYTES]
        return Fellow(session.player.id, session.player.key or b"", address[:2], secret)

    def _bequeath(self, *, last: bool) -> None:
        """An heir gets no new estate while one is on its way, so a slow link only gets fewer."""
        heirs = self._council[:HEIRS]
        self._bequests = {heir: self._bequests[heir] for heir in heirs if heir in self._bequests}
        estate = None
        for heir in heirs:
            before, message = self._bequests.get(heir, (None, None))
            if message and not message.delivered:
                if not last:
                    continue
                before = None
            if before and before.frame.tick == self._authority.tick:
                continue
            try:
                estate = estate or self._executor.save(self._followers)
                data = self._codec.encode(estate, before)
                self._bequests[heir] = estate, heir.connection.send(data, Delivery.UNORDERED)
            except Exception as error:
                self._guard.report(error, "sending the match to the host's heir")
