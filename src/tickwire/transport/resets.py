"""How a client learns that its server no longer has its connection.

A server answers a packet whose id it does not know with RESET, which repeats that packet's tag.
Only someone who has seen the packet can make one, but a restarted server can prove no more than
that. So a RESET alone ends nothing: it makes the client check, with padded packets.

A server that ended the connection itself has kept its last packet, a sealed CLOSE, and answers the
check with that. It is as authentic as any other packet, and it says why. Otherwise the client gives
up only if RESETs are all that it hears for the whole check.

Each answer is shorter than what it answers, so nothing is amplified and no loop can last. No secret
outlives a connection or is shared by two servers, so none can be had by asking another.
"""

import math
from collections import deque
from typing import Any

from tickwire.transport.handshake import RESET, TAG_BYTES

CHECK_BYTES = 700
"""A client that has had a RESET pads its packets to this, which exceeds any final CLOSE."""
_CHECK_SECONDS, _CHECK_INTERVAL = 0.75, 0.1
_LONGEST_STEP = 0.25
"""A longer pause between two polls counts as only this much, since the client was not asking."""
_REMEMBERED_TAGS = 256
_REMEMBERED_CLOSES = 8192
_WINDOW, _ANSWERS_A_WINDOW = 0.1, 500


class ResetSender:
    """Answers packets of connections that the server does not have, with RESET or CLOSE."""

    def __init__(self) -> None:
        self.closes: dict[int, bytes] = {}
        """By connection id, oldest first: the final packets that clients have yet to hear."""
        self._window_began = -math.inf
        self._sent_reset: set[Any] = set()
        self._sent_close: set[Any] = set()

    def remember(self, id: int, close: bytes) -> None:
        """Keep a connection's `final_packet`, if it has one."""
        if close:
            self.closes[id] = close
            if len(self.closes) > _REMEMBERED_CLOSES:
                del self.closes[next(iter(self.closes))]

    def answer(self, id: int, datagram: bytes, address: Any, now: float) -> bytes | None:
        """What to say to a packet of an unknown connection.

        An address gets one answer of each kind in a window, so one sender cannot use them all up.
        """
        if now - self._window_began >= _WINDOW:
            self._window_began, self._sent_reset, self._sent_close = now, set(), set()
        reply, answered = self.closes.get(id), self._sent_close
        if reply is None or len(reply) >= len(datagram):
            reply, answered = RESET + datagram[-TAG_BYTES:], self._sent_reset
        if address in answered or len(answered) >= _ANSWERS_A_WINDOW:
            return None
        answered.add(address)
        return reply


class ResetCheck:
    """Decides for a client whether the RESETs that it receives are true."""

    def __init__(self) -> None:
        self.is_confirmed = False
        """Whether the server has been silent, and RESETs have come, for the whole check."""
        self._sent: deque[tuple[bytes, float]] = deque(maxlen=_REMEMBERED_TAGS)
        """The tag of each packet since the server was heard, and how long the check had run."""
        self._is_running = False
        self._elapsed = 0.0
        self._polled_at = self._checked_at = -math.inf

    def note_sent(self, datagram: bytes) -> None:
        self._sent.append((datagram[-TAG_BYTES:], self._elapsed))

    def note_heard(self) -> None:
        """An authentic packet has come, so whatever RESETs came before it were false."""
        self._sent.clear()
        self.is_confirmed, self._is_running, self._elapsed = False, False, 0.0

    def handle_reset(self, datagram: bytes, now: float) -> None:
        repeated = datagram.removeprefix(RESET)
        for tag, elapsed in self._sent:
            if tag == repeated:
                if not self._is_running:
                    self._is_running, self._polled_at = True, now
                self.is_confirmed |= elapsed >= _CHECK_SECONDS

    def poll(self, now: float) -> bool:
        """Returns whether a packet of `CHECK_BYTES` is due."""
        if not self._is_running:
            return False
        self._elapsed += min(now - self._polled_at, _LONGEST_STEP)
        self._polled_at = now
        if now - self._checked_at < _CHECK_INTERVAL:
            return False
        self._checked_at = now
        return True
