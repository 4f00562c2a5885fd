"""The players whom this peer has dropped for their silence, and who may still be running.

A crash cannot be told from a cut link. So the connection to such a player is kept, at a low rate,
with a notice that says whether we have gone on without them. When it works again:

- one who has only waited stops, and asks for their seat back;
- if both sides have gone on, the match has *split*, and a side without a majority ends.
"""

from dataclasses import dataclass

from tickwire.game.logs import log as logger
from tickwire.p2p.peer_context import PeerContext
from tickwire.p2p.peer_link import DropNotice, PeerLink, PeerMessage
from tickwire.p2p.turn_agreement import LossState, TurnAgreement, TurnLog
from tickwire.p2p.turn_sender import TurnSender
from tickwire.p2p.turns import GONE, KeepSeat
from tickwire.transport.channels import Message
from tickwire.transport.closing import Cause

LOST = "the others have gone on without you"
NOTICE_SECONDS = 1.0
"""Added to `grace_period`, since a link that works again takes a moment to show it."""
RETRY_SECONDS = 3600.0
"""How long we go on sending to a lost player."""
_REJOIN_SECONDS = 5.0
"""How much longer a seat is kept once its player has been heard from again."""
_MOST_LOST = 16


@dataclass(eq=False)
class _LostPlayer:
    """A dropped player's link, and the last notice that we have sent on it."""

    log: TurnLog
    link: PeerLink
    lost_at: float
    ours: DropNotice | None = None
    sent: Message | None = None
    kept_until: int | None = None
    """The last tick that we have asked the match to keep their seat until."""


class LostPlayers:
    """Stays in touch with dropped players, to let them rejoin or to detect a split."""

    def __init__(self, context: PeerContext, agreement: TurnAgreement, sender: TurnSender) -> None:
        self._context = context
        self._agreement = agreement
        self._sender = sender
        self._players: list[_LostPlayer] = []
        self._left_behind: set[bytes] = set()
        """The tokens of those whom we left behind with no majority, and who may be playing on."""

    def add(self, log: TurnLog, link: PeerLink, now: float) -> None:
        game = self._context.game
        self._context.peer_endpoint.detach(link, game.grace_period + NOTICE_SECONDS)
        self._players.append(_LostPlayer(log, link, now))
        if len(self._players) > _MOST_LOST:
            self._players.pop(0).link.connection.abort(Cause.TIMEOUT, LOST)

    def receive(self, now: float) -> PeerLink | None:
        """The link to a lost player whose side has outvoted ours, if there is one. Raises
        `Disconnected` if the match has split.
        """
        for player in self._players:
            link, token = player.link, player.log.token
            if self._is_outvoted_by(player, now):
                return link
            if link.has_stopped:
                self._agreement.mark_lost(token, LossState.STOPPED)
            elif self._agreement.lost.get(token) is LossState.STOPPED:
                link.connection.close(Cause.KICKED, LOST)
            elif now - player.lost_at > RETRY_SECONDS:
                link.connection.abort(Cause.TIMEOUT, LOST)
        lost = self._agreement.lost
        self._left_behind -= {token for token in lost if lost[token] is LossState.STOPPED}
        return None

    def _is_outvoted_by(self, player: _LostPlayer, now: float) -> bool:
        ours, theirs, link = player.ours, player.link.drop_notice, player.link
        if not (ours and theirs and theirs.has_gone_on):
            return False
        if not ours.has_gone_on:
            return theirs.by_majority
        have_we_won = ours.by_majority and not theirs.by_majority
        # While they are heard and do not hear us, we stay, or they would never be told.
        silence = now - link.connection.heard_at
        is_heard = link.is_open and silence < self._context.game.connection_timeout
        if have_we_won or (is_heard and not _is_delivered(player)):
            return False
        raise self._context.majority.split()

    def announce(self, left_behind: list[TurnLog]) -> None:
        """Send each lost player any change in our notice, and tell the rest if we lack a majority.

        `left_behind` are players without whom the match has just gone on, and who are half of it.
        """
        if left_behind:
            self._left_behind.update(log.token for log in left_behind)
            ids = ", ".join(str(log.id) for log in left_behind)
            logger.warning(
                "the match goes on without a majority: nothing is known of player %s", ids
            )
        for player in self._players:
            if player.ours and player.ours.has_gone_on:
                continue
            if player.log.latest is GONE or player.log.ended_at:
                notice = DropNotice(True, player.log.token not in self._left_behind)
                player.link.close_cause = Cause.TIMEOUT
            else:
                notice = DropNotice(False, self._agreement.margin() > 0)
            if notice != player.ours:
                player.ours = notice
                player.sent = player.link.send(PeerMessage.DROPPED, bytes(notice))
        self._context.majority.tell(not self._left_behind)

    def keep_seats(self, kept: set[bytes]) -> None:
        """Say in our next turn how long the seats with these tokens are kept, going by real time.

        The match counts `grace_period` in ticks from the drop, and no tick runs while it waits.
        """
        game, links = self._context.game, self._context.peer_endpoint.links
        for player in self._players:
            log = player.log
            if log.token not in kept or not self._sender.has_room_for_command:
                continue
            is_back = _is_delivered(player) or any(link.key == log.key for link in links)
            seconds = game.grace_period + NOTICE_SECONDS + _REJOIN_SECONDS * is_back
            until = log.ended_at + round(seconds * game.tick_rate)
            if player.kept_until is None and self._agreement.has_expired(log.token):
                until = 0
            if player.kept_until is None or 0 < player.kept_until < until:
                player.kept_until = until
                self._sender.commands.append(KeepSeat(log.token, until).encode())
        self._players = [
            each
            for each in self._players
            if each.link.is_open or each.log.token in kept or not each.log.ended_at
        ]


def _is_delivered(player: _LostPlayer) -> bool:
    return bool(player.sent and player.sent.delivered)
