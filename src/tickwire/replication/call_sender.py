"""The calls and replies that are on their way to one client.

A handler must find the world as it was when the call was made, or later. So a call goes out with a
snapshot, and lists the changes to its entities that the client may not have yet. It also waits
here while one of those is held for a large value, or any entity that was given one in the same
snapshot. Ordered calls that come after it wait too.

To a client, an entity that it cannot see is like one that has gone: a call on it is not sent.
"""

from collections import deque
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from tickwire.game.schema.ids import EVERYONE, NOBODY
from tickwire.game.schema.references import FunctionResolver, PlayerReferent
from tickwire.game.schema.signatures import RpcArguments
from tickwire.game.store import GAME_ID
from tickwire.replication.backpressure import MessageCharge
from tickwire.replication.capture import CapturedEntity, position_of
from tickwire.replication.client_interest import ClientInterest
from tickwire.replication.compression import MessageBody, body_of
from tickwire.replication.journal import CallJournal, JournalEntry, numbered
from tickwire.replication.messages import MAX_AWAITS, CallMessage, CallReply, MessageType
from tickwire.transport.channels import BOOKKEEPING_BYTES, MAX_BACKLOG, Backlog, Delivery
from tickwire.transport.connection import Connection


class OutgoingCall:
    """One call or reply, shared by all who are sent it."""

    def __init__(
        self,
        message: CallMessage | CallReply,
        target: Any,
        arguments: RpcArguments,
        audience: Collection[Any],
        public: bool = False,
        slot: int = NOBODY,
        subject: int = GAME_ID,
    ) -> None:
        """`target` is None for the game. `slot` says which client may have predicted the call.

        For a reply, `subject` is the id of the entity that was called.
        """
        self.subject = subject
        self.message = message
        self.audience = audience
        self.slot = slot
        self.entities = [e for e in arguments.referents if not isinstance(e, PlayerReferent)]
        """The entities that it refers to, beginning with its target if it has one."""
        self.has_target = target is not None
        if self.has_target:
            self.entities.insert(0, target)
        self.positions = [position_of(entity) for entity in self.entities]
        self.captures: list[CapturedEntity] = []
        self.captured_at = 0
        self.size = arguments.size + BOOKKEEPING_BYTES
        self.is_reliable = isinstance(message, CallReply) or message.rpc.reliable
        self.charge: MessageCharge | None = None
        self._arguments = arguments
        self._public = public
        self._body: MessageBody | None = None
        self._whole: dict[bytes, bytes] = {}

    def set_captures(self, captures: list[CapturedEntity], tick: int) -> None:
        """Attach the capture of each of `entities`, made for the snapshot at this tick."""
        self.captures, self.captured_at = captures, tick

    def with_header(self, start: bytes) -> bytes:
        """The whole message, given its header. Clients with the same header share the bytes."""
        if self._body is None:
            self._body = body_of(self._arguments, public=self._public, reliable=self.is_reliable)
        if start not in self._whole:
            self._whole[start] = self._body.after(start)
        return self._whole[start]

    def restricted_to(self, captures: list[CapturedEntity]) -> "OutgoingCall | None":
        """A copy for a client that sees only these entities, or None if it cannot run there."""
        entities = {captured.id: captured.entity for captured in captures}
        players = {p.id: p for p in self._arguments.referents if isinstance(p, PlayerReferent)}
        names: Any = FunctionResolver(entities.get, players.get)
        arguments = self._arguments.among(names)
        if arguments is None and isinstance(self.message, CallReply):
            arguments = RpcArguments([(self._arguments.values[0][0], b"\0")], [])
        if arguments is None:
            return None
        copy = OutgoingCall(self.message, None, arguments, (), False, self.slot, self.subject)
        copy.captures, copy.captured_at, copy.charge = captures, self.captured_at, self.charge
        return copy


class CallSender:
    """Sends one client its calls and replies, each with the state that its handler needs."""

    def __init__(self, connection: Connection, interest: ClientInterest) -> None:
        self.own_effects = 0
        """How many effects the client has been sent that it may have predicted."""
        self.waiting = False
        self._journal: CallJournal | None = None
        self._serials: dict[OutgoingCall, int] = {}
        """The numbers in the journal of the calls that have yet to be sent."""
        self._connection = connection
        self._feeds = interest.feeds
        self._interest = interest
        self._new: list[OutgoingCall] = []
        self._held: deque[tuple[OutgoingCall, list[int]]] | None = None
        self._held_unordered: list[tuple[OutgoingCall, list[int]]] = []
        """In these two, each call comes with the ids of the entities that it waits for."""
        self.held_bytes = 0
        """The size of the calls that are waiting for a large value to be delivered."""

    def keep_journal(self, journal: CallJournal | None) -> None:
        self._journal, self.waiting = journal, True

    def add(self, outgoing: OutgoingCall) -> None:
        """Queue a call. Do so after the client's interest is updated, and before `feeds.choose`."""
        captures, positions = outgoing.captures, outgoing.positions
        if outgoing.has_target and not self._interest.sees(captures[0], positions[0]):
            return
        places = zip(captures, positions, strict=True)
        visible = [captured for captured, at in places if self._interest.sees(captured, at)]
        theirs = outgoing if len(visible) == len(captures) else outgoing.restricted_to(visible)
        if theirs is not None:
            for captured in visible:
                self._feeds.pin(captured)
            self._new.append(theirs)
            self.waiting = True
            if self._journal is not None:
                self._record(self._journal, theirs)

    def _record(self, journal: CallJournal, outgoing: OutgoingCall) -> None:
        """Add a call to the journal, unless it is a predicted effect: inputs are never resent."""
        message = outgoing.message
        if isinstance(message, CallReply) or (message.rpc.reliable and outgoing.slot == NOBODY):
            kept = outgoing.with_header(replace(message, tick=0).start())
            self._serials[outgoing] = journal.add(JournalEntry(kept))

    def flush(self, tick: int, everything: bool) -> None:
        """Send what is ready, or `everything`. Call after `feeds.choose`. May raise `Backlog`."""
        new, self._new = self._new, []
        caught_up = self._journal is None or self._journal.send_missed(self._feeds.visible)
        edited = self._feeds.edited() if new else []
        replaced = [id for id in edited if not self._feeds.has_delivered(id, tick)]
        for outgoing in new:
            message = outgoing.message
            if isinstance(message, CallMessage) and outgoing.slot in (EVERYONE, self._feeds.slot):
                # It is ordered, so that a count says which have arrived. It keeps its own tick.
                self.own_effects += 1
                data = outgoing.with_header(message.start(MessageType.OWN_EFFECT))
                self._queue(outgoing, data, Delivery.ORDERED)
                continue
            ids = self._ids(outgoing) + replaced
            if isinstance(message, CallReply):
                # A result may be an index into any collection that the handler changed.
                self._hold(outgoing, ids + edited)
            elif message.rpc.ordered:
                self._hold(outgoing, ids)
            else:
                self._held_unordered.append((outgoing, ids))
            self.held_bytes += outgoing.size
        unordered, self._held_unordered = self._held_unordered, []
        for outgoing, ids in unordered:
            if everything or self._is_ready(outgoing, ids):
                self._send(outgoing, ids, tick)
            else:
                self._held_unordered.append((outgoing, ids))
        while self._held and caught_up:
            outgoing, ids = self._held[0]
            if not (everything or self._is_ready(outgoing, ids)):
                break
            self._held.popleft()
            self._send(outgoing, ids, tick)
        self.waiting = self.held_bytes > 0 or not caught_up
        if self.held_bytes > MAX_BACKLOG:
            raise Backlog("over 64 MiB of calls are waiting for a large value to arrive")

    def _hold(self, outgoing: OutgoingCall, ids: list[int]) -> None:
        if self._held is None:  # An empty deque takes 600 bytes, and many games make no calls.
            self._held = deque()
        self._held.append((outgoing, ids))

    def _ids(self, outgoing: OutgoingCall) -> list[int]:
        return [GAME_ID, outgoing.subject, *[captured.id for captured in outgoing.captures]]

    def _is_ready(self, outgoing: OutgoingCall, ids: list[int]) -> bool:
        if not self._feeds.filters.is_used:
            return True
        return all([self._feeds.has_delivered(id, outgoing.captured_at) for id in ids])

    def _send(self, outgoing: OutgoingCall, ids: list[int], tick: int) -> None:
        message = outgoing.message
        awaits: list[tuple[int, int]] = []
        self.held_bytes -= outgoing.size
        for id in dict.fromkeys(ids) if outgoing.is_reliable else ():
            if len(awaits) < MAX_AWAITS and (changed := self._feeds.pin_change(id)):
                awaits.append((id, changed))
        start = replace(message, tick=tick, awaits=tuple(awaits)).start()
        delivery = Delivery.ORDERED if isinstance(message, CallReply) else message.delivery
        data = outgoing.with_header(start)
        if outgoing in self._serials:
            data = numbered(self._serials.pop(outgoing), data)
        self._queue(outgoing, data, delivery)

    def _queue(self, outgoing: OutgoingCall, data: bytes, delivery: Delivery) -> None:
        message = self._connection.send(data, delivery)
        if message is not None and outgoing.charge is not None:
            outgoing.charge.copies.append((self._connection, message))
