"""How fast reliable data may go, so that a large message does not delay the game.

The signal is delay. Every other round trip, the window grows if the round's best RTT was near
the best of late, and shrinks if a queue has built up. Loss counts only when it is heavy, because a
radio link loses packets whether it is full or not.
"""

from collections import deque

from tickwire.transport.packets import MAX_DATAGRAM

_FIRST_WINDOW = 3 * MAX_DATAGRAM
_LEAST_WINDOW = 2 * MAX_DATAGRAM
_MOST_WINDOW = 512 * MAX_DATAGRAM
"""Half the ack window."""
_BURST = 64 * MAX_DATAGRAM
"""What a default socket buffer takes at once."""
_QUEUE_TARGET = 0.03
_HEAVY_LOSS = 0.25
_SHORTEST_ROUND = 0.04
"""Acks come once a frame, however short the path is."""
_BASE_SECONDS = 30


class Pacer:
    def __init__(self, now: float) -> None:
        self._window: float = _FIRST_WINDOW
        self._in_flight = 0
        self._credit: float = _FIRST_WINDOW
        self._credited_at = self._round_began = now
        self._growth = 2.0
        self._filled = self._just_changed = False
        self._acked = self._lost = 0
        self._round_rtt = float("inf")
        self._base: deque[tuple[float, float]] = deque()

    def allows(self, now: float, rtt: float) -> bool:
        rate = 1.25 * self._window / max(rtt, _SHORTEST_ROUND)
        most = min(_BURST, max(rate * _SHORTEST_ROUND, _LEAST_WINDOW))
        self._credit = min(self._credit + rate * (now - self._credited_at), most)
        self._credited_at = now
        allowed = self._credit > 0 and self._in_flight < self._window
        self._filled |= not allowed
        return allowed

    def sent(self, size: int) -> None:
        self._in_flight += size
        self._credit -= size

    def settled(self, size: int, *, lost: bool) -> None:
        self._in_flight -= size
        self._lost += lost
        self._acked += not lost

    def observe(self, rtt: float, now: float) -> None:
        self._round_rtt = min(self._round_rtt, rtt)
        if now - self._round_began < max(self._round_rtt, _SHORTEST_ROUND):
            return
        # A sliding minimum: the front is the best RTT of the last `_BASE_SECONDS`.
        while self._base and self._base[-1][1] >= self._round_rtt:
            self._base.pop()
        self._base.append((now, self._round_rtt))
        while self._base[0][0] < now - _BASE_SECONDS:
            self._base.popleft()
        # The round after a change still measures packets that were sent before it.
        self._just_changed = self._filled and not self._just_changed
        if self._just_changed:
            self._adjust(self._base[0][1])
        self._round_began, self._round_rtt, self._filled = now, float("inf"), False

    def _adjust(self, base: float) -> None:
        queued = self._round_rtt - base
        heavy = False
        if self._acked + self._lost >= 32:
            heavy = self._lost > _HEAVY_LOSS * (self._acked + self._lost)
            self._acked = self._lost = 0
        if heavy or queued > _QUEUE_TARGET:
            fitting = (base + _QUEUE_TARGET / 2) / max(self._round_rtt, _QUEUE_TARGET)
            self._window *= 0.6 if heavy else max(fitting, 0.5)
            self._growth = 1.1
        elif queued < _QUEUE_TARGET / 2:
            self._window *= self._growth
            self._growth = min(self._growth + 0.05, 2.0)
        self._window = min(max(self._window, _LEAST_WINDOW), _MOST_WINDOW)
