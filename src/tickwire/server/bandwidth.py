"""What a match is sending now, for each player and each field. It is measured only on request."""

import math
from collections import deque
from typing import NamedTuple

from tickwire.server.authority import Authority

_WINDOW_SECONDS = 1.0
_WINDOW_SNAPSHOTS = 140
"""Two windows must fit into the snapshots that a `ByteMeter` goes on counting after it is read."""


class ByteRates(NamedTuple):
    """What a room is sending, in bytes a second."""

    connections: dict[int, float]
    """By connection id."""
    fields: dict[tuple[str, str], float]
    """By the names of the type and the field."""


class BandwidthSampler:
    """Measures a room's `ByteRates`. They do not depend on how often it is asked."""

    def __init__(self, authority: Authority) -> None:
        self._authority = authority
        self._window = min(_WINDOW_SECONDS, _WINDOW_SNAPSHOTS / authority.store.schema.send_rate)
        self._samples: deque[tuple[float, dict[int, int]]] = deque()
        """Each has its time, and the bytes that each connection had been sent by then."""
        self._fields: dict[tuple[str, str], float] | None = None
        self._metered_at = -math.inf

    def rates(self) -> ByteRates | None:
        """The rates over about the last second. After a pause in asking, None for one second."""
        authority, samples = self._authority, self._samples
        now, connections = authority.guard.now, [s.connection for s in authority.seats.audience]
        sent = {connection.id: connection.bytes_sent for connection in connections}
        if (elapsed := now - self._metered_at) >= self._window:
            self._fields = {field: size / elapsed for field, size in authority.meter.take().items()}
            self._metered_at = now
        if elapsed > 2 * self._window:
            self._fields = None
            samples.clear()
        samples.append((now, sent))
        while len(samples) > 1 and now - samples[1][0] >= self._window:
            samples.popleft()
        if self._fields is None:
            return None
        since, before = samples[0]
        rates = {id: (size - before.get(id, 0)) / (now - since) for id, size in sent.items()}
        return ByteRates(rates, self._fields if rates else {})
