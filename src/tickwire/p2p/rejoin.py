"""A player whom the others have dropped, and who asks for their seat back.

It goes back to the last tick that every player had confirmed, takes a new token, and joins as a
newcomer does, with a feed from that tick. The feed shows which of its commands were run, so it
sends only the others again, and it hears every call that it missed.
"""

import itertools
from collections.abc import Sequence
from typing import Any

from tickwire.p2p.joining_peer import JoiningPeer
from tickwire.p2p.lost_players import LOST, NOTICE_SECONDS
from tickwire.p2p.peer_context import PeerContext
from tickwire.p2p.peer_directory import PeerDirectory
from tickwire.p2p.peer_endpoint import PendingDial
from tickwire.p2p.peer_match import TickResult
from tickwire.p2p.rollback import RollbackTimeline
from tickwire.p2p.roster import Seat
from tickwire.p2p.turns import TOKEN_BYTES
from tickwire.transport.client_handshake import ANSWER_TIMEOUT
from tickwire.transport.closing import Cause, Disconnected

Contact = tuple[bytes, Any]
"""A player's key and address."""


class Rejoin:
    """The stage in which a dropped peer tries one player after another to get its seat back."""

    def __init__(self, context: PeerContext, contacts: Sequence[Contact], now: float) -> None:
        assert context.timeline
        context.timeline.rewind()
        self._context = context
        self._contacts = itertools.cycle(contacts)
        self._tokens = {context.token}
        self._deadline = now + context.game.grace_period + 2 * NOTICE_SECONDS
        self._attempt = self._begin(now)

    def update(self, now: float) -> Seat | None:
        """Returns the seat once it has it again. Raises `Disconnected` if it never will."""
        try:
            seat = self._attempt.update(now)
            if seat or self._attempt.is_fed or now < self._try_until:
                return seat
        except Disconnected as error:
            if self._attempt.is_out or error.cause not in (Cause.TIMEOUT, Cause.CLOSED):
                raise
        if now >= self._deadline:
            raise Disconnected(Cause.TIMEOUT, f"timed out: {LOST}")
        self._attempt = self._begin(now)
        return None

    def _begin(self, now: float) -> "_RejoinAttempt":
        context, self._try_until = self._context, min(now + ANSWER_TIMEOUT, self._deadline)
        context.secret = context.setup.entropy(TOKEN_BYTES)
        context.peer_endpoint.start_again(context.token)
        context.directory = PeerDirectory(context.peer_endpoint)
        self._tokens.add(context.token)
        return _RejoinAttempt(context, next(self._contacts), self._tokens)


class _RejoinAttempt(JoiningPeer):
    """One attempt to rejoin, through one contact."""

    returning = True

    def __init__(self, context: PeerContext, contact: Contact, tokens: set[bytes]) -> None:
        super().__init__(context)
        self.is_out = False
        """Whether the seat is known to have gone."""
        self._contact = contact
        self._tokens = tokens

    @property
    def is_fed(self) -> bool:
        """Whether a player is feeding it. Its contact may only be trying to come back too."""
        return self._feeder is not None and self._feeder.is_open

    def _dial(self) -> PendingDial:
        return self._context.peer_endpoint.dial_player(*self._contact)

    def _adopt(self, state: bytes) -> None:
        """A whole state means that ticks were skipped, so the fate of our calls is unknown."""
        super()._adopt(state)
        self._context.rpc_queue.refuse_requests("the answer was lost while this peer was cut off")

    def _seated_by(self, run: TickResult, timeline: RollbackTimeline) -> Seat | None:
        me = self._context.rpc_queue.me
        assert me
        seat = timeline.match.seating.roster.seats.get(me.id)
        if seat and seat.token in self._tokens:
            return seat if seat.token == self._context.token else None
        self.is_out = True
        if seat:
            raise Disconnected(Cause.REPLACED, "this player has connected from somewhere else")
        left = next((each for each in run.leavers if each.id == me.id and each.leave_reason), None)
        raise left.dismissal() if left else Disconnected(Cause.TIMEOUT, f"timed out: {LOST}")
