"""Holds a player's calls back while what such calls have caused is still queued for clients.

A handler may pass a large call on to everyone, or answer a small one at length. If it ran as fast
as calls came, the queue of whoever has the slowest link would overflow, and they would be dropped
for what someone else had sent. So each reliable call and reply that a handler makes is charged to
its caller and its RPC, until every recipient has it. A call waits when:

- its caller's charges for that RPC are over `_MOST_CHARGED`; or
- some client's queue is half full, and the call is likely to add much to other players' queues; or
- the server's memory for queues is half full, and the call is likely to add much to any.

What a call is likely to add is judged from what its RPC has sent before. Waiting starts at half of
each limit, which leaves room for the call that crosses it.
"""

from collections import defaultdict, deque
from dataclasses import dataclass
from typing import NamedTuple

from tickwire.game.schema.signatures import RpcSignature
from tickwire.transport.channels import MAX_BACKLOG, Message
from tickwire.transport.connection import Connection

LARGE = 16 << 10
"""The size in bytes from which a call or a large value waits for congestion to pass."""
_MOST_CHARGED = 16 << 20
_LITTLE_CHARGED = 256 << 10
"""Many small calls that have added up to this count as a large one."""
REVIEW_SECONDS, _RECENT_REVIEWS = 0.1, 50


class MemoryPool:
    """Counts the bytes of reliable messages that go one way, over all rooms or zones."""

    def __init__(self, limit: int) -> None:
        self.limit, self.used = limit, 0
        self._shares: dict[object, int] = {}

    def report(self, game: object, size: int) -> bool:
        """Note what a game holds. Returns whether it must shed some, as the one with the most."""
        self.used += size - self._shares.pop(game, 0)
        if size:
            self._shares[game] = size
        return self.used > self.limit and size == max(self._shares.values())


class MemoryLimits:
    """The memory that one process has for reliable messages from its clients, and to them."""

    def __init__(self, most_incoming: int = 512 << 20, most_outgoing: int = 512 << 20) -> None:
        self.incoming, self.outgoing = MemoryPool(most_incoming), MemoryPool(most_outgoing)


class MessageCharge:
    """The memory that one call or reply from the server takes until all its recipients have it."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.is_sent = False
        self.copies: list[tuple[Connection, Message]] = []
        """The queued message of each recipient. Delivered ones are removed lazily."""

    def is_settled(self) -> bool:
        while self.copies and _is_over(*self.copies[-1]):
            self.copies.pop()
        return self.is_sent and not self.copies

    def shared_bytes(self) -> int:
        """How much the recipients' backlogs overstate, since their copies can be one object."""
        self.copies = [each for each in self.copies if not _is_over(*each)]
        distinct = {id(message.data): len(message.data) for _, message in self.copies}
        return sum(len(message.data) for _, message in self.copies) - sum(distinct.values())


def _is_over(connection: Connection, message: Message) -> bool:
    return message.delivered or connection.closed or not connection.backlog


class CallerAccount:
    """The unsettled charges that one player's calls of one RPC have caused, oldest first."""

    def __init__(self) -> None:
        self.size = 0
        self.charges: deque[MessageCharge] = deque()

    def settle(self) -> None:
        while self.charges and self.charges[0].is_settled():
            self.size -= self.charges.popleft().size


@dataclass
class _Output:
    """The bytes that one call of an RPC has made the server send."""

    to_others: int = 0
    to_caller: int = 0


class _HandledCall(NamedTuple):
    """A player's call whose handler has been run."""

    player: int
    rpc: RpcSignature
    size: int
    review: int
    """How many times `Backpressure.review` had run by then."""


class Backpressure:
    """Decides which calls and large values must wait, from how full the outgoing queues are."""

    def __init__(self) -> None:
        self.limits = MemoryLimits()
        self.is_holding = False
        """Whether anything has had to wait since the last review."""
        self._accounts: dict[tuple[int, RpcSignature], CallerAccount] = {}
        self._running: _HandledCall | None = None
        self._large_runs: deque[_HandledCall] = deque(maxlen=64)
        self._usual: defaultdict[RpcSignature, _Output] = defaultdict(_Output)
        """By RPC, the most that a call has sent lately. It fades with each call that sends less."""
        self._relays: set[RpcSignature] = set()
        """The RPCs that have ever sent something large to others."""
        self._unsent: list[MessageCharge] = []
        self._large: list[MessageCharge] = []
        self._made = _Output()
        self._longest_queue = self._added = 0
        """The longest client queue at the last review, and the bytes of all calls made since."""
        self._copied = self._reviews = 0

    def use(self, limits: MemoryLimits) -> None:
        """Count this game's memory against these limits, and no longer against the last."""
        self.limits.incoming.report(self, 0)
        self.limits.outgoing.report(self, 0)
        self.limits = limits

    def must_wait(self, player: int, rpc: RpcSignature, size: int, has_left: bool) -> bool:
        """Whether a call must wait. Limits are looser if its caller `has_left`, and cannot wait."""
        account, usual = self._accounts.get((player, rpc)), self._usual[rpc]
        charged = account.size if account and not has_left else 0
        to_others = max(usual.to_others, size if rpc in self._relays else 0)
        longest, total = self._longest_queue + self._added, self._outgoing()
        if has_left:
            client_is_full = longest + to_others > MAX_BACKLOG * 7 // 8
        else:
            client_is_full = longest > MAX_BACKLOG // 2
        server_is_full = total > self.limits.outgoing.limit * (3 if has_left else 2) // 4
        waits = charged > _MOST_CHARGED
        if to_others >= LARGE or charged > _LITTLE_CHARGED:
            waits |= client_is_full or server_is_full
        elif usual.to_caller >= LARGE:
            waits |= server_is_full
        self.is_holding |= waits
        return waits

    def _outgoing(self) -> int:
        return self.limits.outgoing.used + self._added + self._copied

    def admits_large_value(self, size: int) -> bool:
        """Whether one client's copy of a large value may be queued now. Calls give way first."""
        if size >= LARGE and self._outgoing() > self.limits.outgoing.limit * 3 // 4:
            self.is_holding = True
            return False
        self._copied += size
        return True

    def begin_handler(self, player: int, rpc: RpcSignature, size: int) -> None:
        self._running, self._made = _HandledCall(player, rpc, size, self._reviews), _Output()
        if size >= LARGE:
            self._large_runs.appendleft(self._running)

    def end_handler(self, rpc: RpcSignature) -> None:
        usual, made, self._running = self._usual[rpc], self._made, None
        usual.to_others = max(made.to_others, usual.to_others * 7 // 8)
        usual.to_caller = max(made.to_caller, usual.to_caller * 7 // 8)

    def charge(self, size: int, only_to: int | None) -> MessageCharge:
        """Account for a new reliable call or reply. `only_to` is its one recipient's id, if so."""
        charge = MessageCharge(size)
        self._unsent.append(charge)
        self._added += size
        if size >= LARGE:
            self._large.append(charge)
        if run := self._running or self._likely_cause(size):
            account = self._accounts.setdefault((run.player, run.rpc), CallerAccount())
            account.charges.append(charge)
            account.size += size
            if only_to == run.player:
                self._made.to_caller += size
            else:
                self._made.to_others += size
                if size >= LARGE:
                    self._relays.add(run.rpc)
        return charge

    def _likely_cause(self, size: int) -> _HandledCall | None:
        """Guess, from its size, which recent call a game is passing on later, as from `step`."""
        for run in self._large_runs if size >= LARGE else ():
            is_recent = self._reviews - run.review <= _RECENT_REVIEWS
            if is_recent and run.size // 2 <= size <= 2 * run.size:
                return run
        return None

    def note_sent(self) -> None:
        """Note that every call so far has been given to its recipients' connections."""
        for charge in self._unsent:
            charge.is_sent = True
        self._unsent = []

    def review(self, queues: list[int]) -> int:
        """Settle what has been delivered. Takes each client's queued bytes; returns memory used."""
        self._reviews += 1
        for account in self._accounts.values():
            account.settle()
        self._accounts = {key: each for key, each in self._accounts.items() if each.charges}
        self._large = [charge for charge in self._large if not charge.is_settled()]
        self._longest_queue, self.is_holding = max(queues, default=0), False
        self._added, self._copied = sum(charge.size for charge in self._unsent), 0
        total = sum(queues)
        if total > MAX_BACKLOG:  # Below that, the overstatement is not worth the time to find it.
            total -= sum(charge.shared_bytes() for charge in self._large)
        return max(total, 0)
