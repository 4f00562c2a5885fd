"""A client of a world with zones. Against one server, it is an ordinary client.

It has one timeline, whatever it is connected to. Only its home's snapshots are compared with its
prediction. In the moment between two homes, it draws from the old one and goes on predicting.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

from tickwire.client.client import Client
from tickwire.client.server_link import ReceiverSwitch, ServerLink
from tickwire.client.timeline import ClientTimeline
from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.events import Request
from tickwire.game.game import Game
from tickwire.game.schema.inputs import Input
from tickwire.replication.compression import unpacked
from tickwire.replication.messages import CallMessage, MessageType
from tickwire.replication.snapshot_receiver import SnapshotReceiver
from tickwire.transport.channels import Delivery
from tickwire.transport.client_connection import ClientConnection
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.closing import NOT_HERE, Cause, Disconnected
from tickwire.transport.connection import Connection, PacketContents
from tickwire.transport.join_request import JoinIntent, JoinRequest
from tickwire.transport.redirects import (
    MAX_ENTRY_POINTS,
    MAX_STANDBYS,
    STANDBY_SECONDS,
    Redirect,
    Route,
)

G = TypeVar("G", bound=Game)

_LOST = 1.0
_PATIENCE = 4.0
"""With a node that does not answer."""
_ASK_EVERY = 0.5
_REDIAL = 0.1
_LINGER = STANDBY_SECONDS + 1
_BEFORE_STARTING_OVER = 5.0
"""Until then, a player whom the database does not have may only be too new for it."""
_MOST_LINES = 2 * MAX_STANDBYS + 8
_FINAL = (
    Cause.KICKED,
    Cause.BANNED,
    Cause.REPLACED,
    Cause.CLOSED,
    Cause.PROTOCOL,
    Cause.BACKLOG,
    Cause.FULL,
)


class _PendingCall(NamedTuple):
    message: CallMessage
    data: bytes
    request: Request[Any]


class ZoneClient(Client[G]):
    """Made as a `Client` is, and then told by `prepare` how to reach an address."""

    def prepare(self, reach: Callable[[str], ClientTransport]) -> None:
        """`reach` may raise `ValueError`."""
        self._reach, self._key = reach, b""
        self._stays: dict[str, ServerLink] = {}
        self._questions: list[tuple[ClientConnection, float]] = []
        self._parting: list[ClientConnection] = []
        self._home: ServerLink | None = None
        self._tuner: ReceiverSwitch | None = None
        self._route: tuple[Redirect, ...] = ()
        self._joining = ""
        """The zone that was last asked to take us as a newcomer."""
        self._entry_points, self._dialled_at = deque([self._line.port.name]), dict[str, float]()
        self._homed_at = self._asked_at = self._now = -math.inf
        self._own_effects = self._bytes_up = self._bytes_down = 0
        """Of the stays that are over."""
        self._waiting: deque[_PendingCall] = deque()
        self._posted: dict[int, _PendingCall] = {}
        self._returned: list[_PendingCall] = []
        self._posted_to: ServerLink | None = None

    @property
    def reconnecting(self) -> bool:
        if not self._key:
            return super().reconnecting
        return self._timeline is not None and self._now - self._homed_at > _LOST and not self.error

    def _traffic(self, connection: Connection) -> tuple[int, int]:
        connections = [stay.line.connection for stay in self._stays.values()] or [connection]
        up = sum(each.bytes_sent for each in connections if each)
        down = sum(each.bytes_received for each in connections if each)
        return self._bytes_up + up, self._bytes_down + down

    def _end(self, ending: Disconnected) -> None:
        if not self._key and ending.cause is Cause.REDIRECTED:
            self._key, self._homed_at = self._line.server_key, self._guard.now
            self._questions.append((self._line, self._guard.now))
            self._waiting.extend(self._posted.values())
            self._posted.clear()
            return
        super()._end(ending)
        self._close_lines(ending)

    def close(self) -> None:
        if self.error is None:
            self._send_calls()
            super().close()
            self._close_lines(Disconnected(Cause.CLOSED, "the player left"))

    def _close_lines(self, why: Disconnected) -> None:
        lines = [*(stay.line for stay in self._stays.values()), *(q for q, _ in self._questions)]
        for line in lines + self._parting:
            if line is not self._line:
                line.hang_up(why)
        self._stays, self._questions, self._parting = {}, [], []

    def _abandon(self) -> None:
        for call in (*self._waiting, *self._returned):
            self._calls.expect(call.message.tick, call.message.rpc, call.request)
        for stay in self._stays.values():
            stay.calls.abandon()
        super()._abandon()

    def _run_frame(self, controls: Input | None) -> None:
        if not self._key:
            super()._run_frame(controls)
            return
        now = self._now = self._guard.now = self._line.port.now()
        if controls is not None:
            timeline = self._timeline
            paused = bool(timeline and timeline.paused)
            self._inputs.give(controls, timeline.moment if timeline else None, now, paused)
        try:
            for stay in list(self._stays.values()):
                self._listen(stay, now)
            self._choose_home(now)
            self._draw(now)
        except Malformed as error:
            self._end(Disconnected(Cause.PROTOCOL, f"the server broke the protocol: {error}"))
        if self.error is None:
            self._send_calls()
            self._tend_stays(now)
        if self.error is None:
            self._look_for_home(now)

    # Snapshots and prediction

    def _listen(self, stay: ServerLink, now: float) -> None:
        arrived = stay.line.receive(now)
        if connection := stay.line.connection:
            connection.note_reading(now)
            for received in arrived:
                self._take(stay, received, connection, now)

    def _take(
        self, stay: ServerLink, received: PacketContents, connection: Connection, now: float
    ) -> None:
        stay.acked = max([stay.acked, *received.receipts])
        for message in received.messages:
            self._take_message(stay, message)
        if not received.state:
            return
        stay.receiver.calls_may_be_late = connection.is_receiving()
        if (header := stay.receiver.read(received.state)) is None:
            connection.received_packets.withhold(received.sequence)
            return
        connection.acknowledge_soon(now)
        connection.grace = self.game.grace_period
        stay.first_tick = min(stay.first_tick or header.tick, header.tick)
        stay.heard_at = now
        if header.tick > stay.newest_tick:
            stay.newest_tick, stay.is_standby = header.tick, header.is_standby
        if self._timeline and (stay is self._home or stay.is_home):
            self._timeline.note(header, 0, now)

    def _take_message(self, stay: ServerLink, message: bytes) -> None:
        reader = unpacked(message)
        if (topic := reader.byte()) == MessageType.ROUTE:
            self._take_route(reader)
            return
        if topic == MessageType.NOT_HOME:
            if call := self._posted.pop(number := reader.natural(), None):
                stay.calls.forget(number)
                self._returned.append(call)
            return
        if topic in (MessageType.RESULT, MessageType.REFUSAL):
            self._posted.pop(reader.natural(), None)
        self._handle_message(unpacked(message), stay.calls, stay.receiver)

    def _take_route(self, reader: Reader) -> None:
        self._route, addresses = Route.read(reader)
        self._entry_points = deque(dict.fromkeys([*addresses, *self._entry_points]))
        while len(self._entry_points) > MAX_ENTRY_POINTS:
            self._entry_points.pop()

    def _choose_home(self, now: float) -> None:
        homes = [stay for stay in self._stays.values() if stay.is_home]
        if (stay := max(homes, key=lambda each: each.receiver.newest, default=None)) is None:
            return
        self._homed_at = max(self._homed_at, stay.heard_at)
        if stay is self._home:
            return
        self._home, self._line, self._calls = stay, stay.line, stay.calls
        me, receiver = self._role.player(stay.receiver.player), stay.receiver
        if self._tuner and self._role.me is me:
            self._tuner.tune(receiver)
            self._view.hide_jumps(now)
            return
        self._role.me, self._tuner, self._inputs = (
            me,
            ReceiverSwitch(receiver),
            self._inputs.afresh(),
        )
        self._receiver = tuner = cast(SnapshotReceiver, self._tuner)
        self._view.follow(tuner)
        rtt = stay.line.handshake_rtt
        self._timeline = ClientTimeline(
            self._view, self._role, tuner, self._inputs, self._effects, rtt, now
        )

    def _draw(self, now: float) -> None:
        home, timeline = self._home, self._timeline
        if not (home and home.line.connection and timeline and self._tuner):
            return
        hearing = [s for s in self._stays.values() if s.is_whole and now - s.heard_at < _LOST]
        self._inputs.acknowledge(min((stay.acked for stay in hearing), default=0))
        timeline.is_vouched_for = home.is_home
        others = (stay.line.connection for stay in hearing if stay is not home)
        timeline.also_to = list(filter(None, others))
        timeline.run(now, home.line.connection, self.tuning)
        if home.is_home:
            sent = self._own_effects + sum(s.receiver.own_effects for s in self._stays.values())
            self._effects.cancel_before(home.receiver.newest, sent)
        self._effects.deliver()
        for stay in list(self._stays.values()):
            stay.receiver.needed_from = self._tuner.needed_from
            stay.calls.run(min(self._view.time, stay.receiver.newest), last_chance=stay is not home)

    # Calls

    def _post(self, call: CallMessage, data: bytes) -> Request[Any] | None:
        if self._key and call.delivery is not Delivery.UNRELIABLE:
            self._waiting.append(_PendingCall(call, data, Request()))
            return self._waiting[-1].request
        if (request := super()._post(call, data)) and self._timeline is None:
            self._posted[call.tick] = _PendingCall(call, data, request)
        return request

    def _unanswered(self) -> int:
        return super()._unanswered() + len(self._waiting) + len(self._returned)

    def _send_calls(self) -> None:
        """In order, and so to a new home only once the old one has answered or returned its own."""
        home = self._home
        if self._posted and (self._returned or self._posted_to is not home):
            return
        self._waiting.extendleft(sorted(self._returned, key=lambda call: -call.message.tick))
        self._returned = []
        while self._waiting and home and home.is_home and not home.line.ending:
            message, data, request = call = self._waiting.popleft()
            home.line.send(data, message.delivery)
            home.calls.expect(message.tick, message.rpc, request)
            self._posted[message.tick], self._posted_to = call, home

    # Lines

    def _open(self, invite: Redirect) -> ClientConnection | None:
        address, room, intent = invite
        if len(self._stays) + len(self._questions) + len(self._parting) >= _MOST_LINES:
            return None
        try:
            dialer = self._dialer(
                JoinRequest(self._schema.fingerprint, intent, room).encode(), self._key
            )
            return ClientConnection(self._reach(address), dialer, self.game.pad_to)
        except ValueError:
            return None

    def _stay_at(self, invite: Redirect, now: float) -> None:
        name = f"{invite.address}#{invite.room}"
        if name not in self._stays and now - self._dialled_at.get(name, -math.inf) > _REDIAL:
            self._dialled_at = {k: at for k, at in self._dialled_at.items() if now - at < _REDIAL}
            self._dialled_at[name] = now
            if line := self._open(invite):
                self._stays[name] = ServerLink(line, self._view, now)
        if name in self._stays:
            self._stays[name].needed_at = now

    def _join_at(self, invite: Redirect, now: float) -> None:
        """One zone at a time, or each would make a player of us. Referrals change as zones move."""
        name = f"{invite.address}#{invite.room}"
        if name != self._joining and (tried := self._stays.get(self._joining)):
            if now - tried.heard_at < _PATIENCE:
                return
            self._drop(self._joining, tried)
        self._joining = name
        self._stay_at(invite, now)

    def _tend_stays(self, now: float) -> None:
        for invite in self._route if now - self._homed_at < _LOST else ():
            self._stay_at(invite, now)
        linger = _LINGER + (_PATIENCE if now - self._homed_at > _LOST else 0)
        for name, stay in list(self._stays.items()):
            owes_replies = self._posted and stay is self._posted_to and now - stay.heard_at < _LOST
            if stay is self._home or owes_replies:
                stay.needed_at = now
            stay.line.transmit(now)
            ending = stay.line.ending
            if ending and ending.cause in _FINAL and (not stay.is_standby or self._home is None):
                stay.calls.run(math.inf, last_chance=True)
                self._end(ending)
                return
            if ending or now - stay.needed_at > linger:
                self._drop(name, stay)
        for line in list(self._parting):
            line.receive(now)
            line.transmit(now)
            if line.connection is None or line.connection.closed:
                self._parting.remove(line)
                line.hang_up(Disconnected(Cause.REDIRECTED, NOT_HERE))

    def _drop(self, name: str, stay: ServerLink) -> None:
        del self._stays[name]
        stay.calls.run(math.inf, last_chance=True)
        stay.calls.abandon()
        self._own_effects += stay.receiver.own_effects
        if stay is self._posted_to:
            self._posted.clear()
        if connection := stay.line.connection:
            connection.close(Cause.REDIRECTED, NOT_HERE)
            self._bytes_up += connection.bytes_sent
            self._bytes_down += connection.bytes_received
        stay.is_standby = True
        self._parting.append(stay.line)

    def _look_for_home(self, now: float) -> None:
        """Any node can say where this player is."""
        lost, game = now - self._homed_at, self.game
        for line, asked_at in list(self._questions):
            line.receive(now)
            line.transmit(now)
            if (ending := line.ending) or now - asked_at > _PATIENCE:
                self._questions.remove((line, asked_at))
                line.hang_up(Disconnected(Cause.REDIRECTED, NOT_HERE))
            if ending and (invite := ending.redirect) and (lost > _LOST or not self._home):
                if invite.intent is not JoinIntent.NEW_SEAT:
                    self._stay_at(invite, now)
                elif not self._home or lost >= _BEFORE_STARTING_OVER:
                    self._join_at(invite, now)
            elif ending and ending.cause is Cause.BANNED:
                self._end(ending)
                return
        if lost > game.connection_timeout + game.grace_period * (self._home is not None):
            self._end(Disconnected(Cause.TIMEOUT, f"timed out: no zone for {lost:.0f} s"))
        elif (lost > _LOST or not self._stays) and now - self._asked_at > _ASK_EVERY:
            self._asked_at = now
            self._entry_points.rotate(-1)
            if question := self._open(Redirect(self._entry_points[0], "", JoinIntent.JOIN)):
                self._questions.append((question, now))
