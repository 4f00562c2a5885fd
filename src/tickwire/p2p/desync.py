"""Compares checksums, and finds out where two peers first differed.

On a mismatch we send our recent checksums. The other peer finds the first that differs from its
own, and answers with its whole state at that tick. It asks the same of us, so that both learn
where.
"""

from typing import Any

from tickwire.codec.buffers import Malformed, Reader, Writer, naturals
from tickwire.game.history import MAX_TICK
from tickwire.p2p.differences import Difference, first_difference
from tickwire.p2p.peer_link import PeerLink, PeerMessage
from tickwire.p2p.rollback import RollbackTimeline, read_key, write_key
from tickwire.transport.closing import Cause, Disconnected

_CASE_TIMEOUT = 5.0


class Desync(Disconnected):
    """This peer's game has come out differently from the others'. `replay` is a file's path."""

    def __init__(self, difference: Difference, player: int, replay: Any) -> None:
        who = f"player {player}" if player else "the players"
        saved = f"The last seconds are in {replay}" if replay else "No replay could be saved"
        super().__init__(Cause.DESYNC, f"out of sync with {who} {difference}. {saved}")
        self.difference, self.player, self.replay = difference, player, replay

    def __reduce__(self) -> tuple[Any, ...]:
        return Desync, (self.difference, self.player, self.replay)


class DesyncCase:
    """The search for the cause of one checksum mismatch with one peer."""

    def __init__(self, tick: int, now: float) -> None:
        self.difference = Difference(tick)
        self.closed = self.answered = False
        self.deadline = now + _CASE_TIMEOUT


class DesyncDetector:
    """Compares our checksums with other peers', and exchanges states when they differ."""

    def __init__(self, timeline: RollbackTimeline) -> None:
        self.cases: dict[PeerLink, DesyncCase] = {}
        self.agreed: dict[PeerLink, int] = {}
        """For each link, the last tick at which its checksum matched ours."""
        self._timeline = timeline
        self._waiting: dict[PeerLink, tuple[int, int]] = {}

    def compare(self, link: PeerLink, now: float) -> None:
        """Check a player's latest checksum, or an earlier one whose tick we have now reached."""
        if link.fresh:
            self._waiting.setdefault(link, link.status[:2])
        if link in self._waiting and self._waiting[link][0] <= self._timeline.confirmed:
            tick, theirs = self._waiting.pop(link)
            if (ours := self._timeline.checksums.get(tick)) == theirs:
                self.agreed[link] = tick
            elif ours is not None:
                self.report_mismatch(link, tick, now)

    def report_mismatch(self, link: PeerLink, tick: int, now: float) -> DesyncCase:
        """Open a case for a mismatch at this tick, and send that peer our recent checksums."""
        if link not in self.cases:
            self.cases[link], writer = DesyncCase(tick, now), Writer()
            writer.natural(min(self._timeline.checksums))
            for checksum in self._timeline.checksums.values():
                writer.fixed(checksum, 4)
            link.send(PeerMessage.DOUBT, writer.finish())
        return self.cases[link]

    def receive(self, links: list[PeerLink], now: float) -> None:
        for link in links:
            with link.blamed():
                if reader := link.take(PeerMessage.DOUBT):
                    self._answer(link, reader, now)
                if (reader := link.take(PeerMessage.EVIDENCE)) and link in self.cases:
                    self._compare_state(self.cases[link], reader)
        for link, case in self.cases.items():
            case.closed |= now > case.deadline or not link.is_open

    def forget(self, keep: list[PeerLink]) -> None:
        """Drop what is kept for closed links, except for the players' links in `keep`."""
        self.cases = {k: case for k, case in self.cases.items() if k.is_open or k in keep}
        self.agreed = {link: tick for link, tick in self.agreed.items() if link in keep}
        self._waiting = {link: each for link, each in self._waiting.items() if link in keep}

    def _answer(self, link: PeerLink, reader: Reader, now: float) -> None:
        timeline, tick = self._timeline, reader.below(MAX_TICK)
        reader = Reader(reader.raw(min(reader.left(), 1 << 18)))
        while timeline.checksums.get(tick, theirs := reader.fixed(4)) == theirs:
            tick += 1
            if not reader.left():
                raise Malformed("it doubts checksums that are the same as its own")
        case = self.report_mismatch(link, tick, now)
        if not case.answered:
            case.answered, frame = True, timeline.frames.get(tick)
            state = write_key(timeline.match.schema, frame, 0) if frame else b""
            link.send(PeerMessage.EVIDENCE, naturals(tick) + state, compress=True)

    def _compare_state(self, case: DesyncCase, reader: Reader) -> None:
        if case.closed:
            return
        schema, tick = self._timeline.match.schema, reader.below(MAX_TICK)
        case.difference, case.closed = Difference(tick), True
        if reader.left() and (ours := self._timeline.frames.get(tick)):
            case.difference = first_difference(schema, ours, read_key(schema, reader.rest())[0])
