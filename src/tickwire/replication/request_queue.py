"""The calls that one player has made, until the server runs them.

A player has a token bucket of calls, and one of *work*: the bytes that their calls unpack to, and
the objects that are made of those. A reliable call past either waits as it came, and so still runs
once and in order. An unreliable one is dropped.

A reliable call may also have to wait for other players' links: see `Backpressure`. It is then set
aside, so that it holds up only the calls that must follow it, and it counts as no violation.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.signatures import BURST_SECONDS, RpcSignature
from tickwire.game.violations import Offence, ViolationLog
from tickwire.replication.compression import start_of, unpacked
from tickwire.replication.journal import MAX_OUT_OF_ORDER, CallJournal
from tickwire.replication.messages import CallMessage, MessageType
from tickwire.transport.channels import BOOKKEEPING_BYTES, MAX_BACKLOG, Backlog
from tickwire.transport.token_bucket import TokenBucket

MAX_UNANSWERED, MAX_UNANSWERED_BYTES = 16_384, MAX_BACKLOG
"""With this many reliable calls unanswered, or bytes of them, a client makes no more."""
_MOST_BYTES = 2 * MAX_UNANSWERED_BYTES
_WORK_RATE, _WORK_BURST, _ITEM_BYTES = 1 << 20, 64 << 20, 32
_TICK_CALLS, _TICK_WORK = 256, 1 << 20
"""A tick takes no further call from a player once it has had this much."""
MOST_UNFINISHED = 256
"""A player's calls wait while this many of their async handlers have yet to end."""


@dataclass(slots=True)
class _QueuedRequest:
    """A call that is waiting, still as the bytes that came."""

    rpc: RpcSignature
    message: bytes
    has_no_reply: bool = False
    """Whether it was made on a connection that has been replaced."""
    is_permitted: bool | None = None
    """For a call that was set aside, whether it was within its RPC's rate when it came."""


class RequestQueue:
    """Gives out one player's calls in order, as fast as their limits allow."""

    def __init__(
        self,
        schema: Schema,
        rate: float,
        violation_log: ViolationLog,
        must_wait: Callable[[RpcSignature, int, bool], bool],
    ) -> None:
        """`must_wait(rpc, size, has_left)` says whether a call is to be set aside for now."""
        self.held = 0
        """The bytes of the calls that are waiting."""
        self.journal: CallJournal | None = None
        """Where to note which requests have run, so that none runs again under a new host."""
        self.unfinished = 0
        """How many calls have async handlers that have begun and not ended."""
        self._resent_until = 0
        self._is_limited = True
        self._schema = schema
        self._violation_log = violation_log
        self._must_wait = must_wait
        self._waiting: deque[_QueuedRequest] = deque()
        self._aside: dict[RpcSignature | None, deque[_QueuedRequest]] = {}
        """Ordered calls are under None, and each other under its RPC."""
        self._count = 0
        self._running: _QueuedRequest | None = None
        self._calls = TokenBucket(rate, rate * BURST_SECONDS)
        self._work = TokenBucket(_WORK_RATE, _WORK_BURST)
        self._by_rpc: dict[RpcSignature, TokenBucket] = {}
        self._most_calls = max(_TICK_CALLS, 2 * rate * schema.dt)
        self._outage, self._outage_at = 0.0, 0
        self._tick = self._tick_calls = self._tick_work = 0

    def __bool__(self) -> bool:
        return self._count > 0

    def add(self, message: bytes, tick: int) -> None:
        """May raise `Malformed` or `Backlog`."""
        if self.journal and (reader := Reader(message)).byte() == MessageType.PROGRESS:
            self.journal.read_progress(reader)
            return
        if self.journal and len(self.journal.ran.above) > MAX_OUT_OF_ORDER:
            raise Backlog(f"over {MAX_OUT_OF_ORDER:,} of its calls have overtaken an earlier one")
        rpc, now = self._rpc_of(message), tick * self._schema.dt
        self._calls.slack = self._slack(tick)
        too_many = len(self._waiting) + 1 > self._calls.left(now)
        if too_many or self._work.left(now) <= 0:
            self._violation_log.note(
                Offence.RATE,
                "delayed" if rpc.reliable else "refused",
                "too many calls" if too_many else "too much data in calls",
                limit=self._calls.rate if too_many else _WORK_RATE,
                waiting=len(self._waiting),
            )
            if not rpc.reliable:
                return
        self._waiting.append(_QueuedRequest(rpc, message))
        self._count += 1
        self.held += len(message) + BOOKKEEPING_BYTES
        if self.held > _MOST_BYTES:
            raise Backlog("over 128 MiB of its calls are waiting to be run")
        if self._count > MAX_UNANSWERED + self._calls.most():
            raise Backlog(f"over {MAX_UNANSWERED:,} of its calls are waiting to be run")

    def allow_burst(self, outage: float, tick: int) -> None:
        """Raise the limits for a while, since the calls made in an outage come all at once."""
        self._outage, self._outage_at = max(outage, self._slack(tick)), tick

    def expect_resent(self, outage: float, tick: int) -> None:
        """The player has come from another host, with the calls that it left unanswered."""
        self.allow_burst(outage, tick)
        self._resent_until = tick + self._schema.ticks(BURST_SECONDS)

    @property
    def may_be_resent(self) -> bool:
        """Whether the last call may have been made in a world that another host had shown."""
        return self._tick < self._resent_until

    def is_repeat(self, call: CallMessage) -> bool:
        """Whether this request has run before, on this host or another. Notes that it has now."""
        if not (self.journal and call.tick):
            return False
        has_run = call.tick in self.journal.ran
        self.journal.ran.add(call.tick)
        return has_run

    def lift_limits(self) -> None:
        """Let all the waiting calls run in this tick, which is the last."""
        self._is_limited = False

    def _slack(self, tick: int) -> float:
        return self._outage if (tick - self._outage_at) * self._schema.dt < BURST_SECONDS else 0.0

    def _rpc_of(self, message: bytes) -> RpcSignature:
        reader, rpcs = start_of(message), self._schema.rpcs
        if reader.byte() != MessageType.CALL:
            raise Malformed("a client may send only calls")
        return rpcs[reader.below(len(rpcs))]

    def cancel_replies(self) -> None:
        """The player has connected anew, and would not know what the answers were to."""
        for queue in (self._waiting, *self._aside.values()):
            for request in queue:
                request.has_no_reply = True

    def clear(self) -> None:
        self._waiting.clear()
        self._aside.clear()
        self.held = self._count = 0

    def next(self, tick: int, has_left: bool) -> CallMessage | None:
        """The next call to run, or None if no more may run in this tick. May raise `Malformed`."""
        if tick != self._tick:
            self._tick, self._tick_calls, self._tick_work = tick, 0, 0
        self._running = None  # `permits` must not answer for the call before.
        request = self._running = self._choose(tick * self._schema.dt, has_left)
        if request is None:
            return None
        self.held -= len(request.message) + BOOKKEEPING_BYTES
        self._count -= 1
        self._tick_calls += 1
        reader = unpacked(request.message)
        self._spend(max(reader.left(), len(request.message)))
        reader.byte()
        call = CallMessage.decode(reader, self._schema)
        call.tick = 0 if request.has_no_reply else call.tick
        return call

    def _choose(self, now: float, has_left: bool) -> _QueuedRequest | None:
        enough = self._tick_calls >= self._most_calls or self._tick_work >= _TICK_WORK
        enough |= self.unfinished >= MOST_UNFINISHED
        if self._is_limited and (enough or self._work.left(now) <= 0):
            return None
        for key, queue in self._aside.items():
            if not self._is_held_back(queue[0], has_left):
                if len(queue) == 1:
                    del self._aside[key]
                return queue.popleft()
        while self._waiting and (not self._is_limited or self._calls.take(now)):
            request = self._waiting.popleft()
            key = None if request.rpc.ordered else request.rpc
            if not (key in self._aside or self._is_held_back(request, has_left)):
                return request
            request.is_permitted = self.permits(request.rpc)
            self._aside.setdefault(key, deque()).append(request)
        return None

    def _is_held_back(self, request: _QueuedRequest, has_left: bool) -> bool:
        may_wait = self._is_limited and request.rpc.reliable
        return may_wait and self._must_wait(request.rpc, len(request.message), has_left)

    def permits(self, rpc: RpcSignature) -> bool:
        """Whether a call is within the rate of its own RPC."""
        if self._running and self._running.is_permitted is not None:
            return self._running.is_permitted
        if not rpc.rate:
            return True
        if rpc not in self._by_rpc:
            self._by_rpc[rpc] = TokenBucket(rpc.rate, rpc.burst)
        self._by_rpc[rpc].slack = self._slack(self._tick)
        return self._by_rpc[rpc].take(self._tick * self._schema.dt)

    def spend_on_items(self, items: int) -> None:
        self._spend(items * _ITEM_BYTES)

    def _spend(self, work: int) -> None:
        self._work.spend(work)
        self._tick_work += work
