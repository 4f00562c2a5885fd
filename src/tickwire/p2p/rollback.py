"""A match's ticks: those that are confirmed, and those after them that are guesses.

A confirmed tick is *stable* once every player has confirmed it. Until then it can still be undone
for a player who is cut off, since the others may never get that player's turn.

Lockstep is the case in which there are never any guesses.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import BinaryIO

from tickwire.codec.buffers import Reader
from tickwire.game.schema.schema import Schema
from tickwire.game.world_frames import Frame
from tickwire.p2p.peer_match import PeerMatch, TickResult
from tickwire.p2p.rpc_queue import RpcQueue
from tickwire.p2p.turns import GONE, Turn, write_record
from tickwire.replication.frame_codec import FrameCodec
from tickwire.replication.replay_file import KEY_SECONDS, ReplayWriter

_FRAME_SECONDS = 6
"""How long a stable frame is kept, to show to a peer who differs or is joining."""


def write_key(schema: Schema, frame: Frame, checksum: int) -> bytes:
    return checksum.to_bytes(4) + FrameCodec(schema, exact=True).encode(frame)


def read_key(schema: Schema, data: bytes) -> tuple[Frame, int]:
    reader = Reader(data)
    checksum = reader.fixed(4)
    return FrameCodec(schema, exact=True).read(reader), checksum


class RollbackTimeline:
    """Runs a match ahead on guessed turns, and rolls it back when a guess proves wrong."""

    def __init__(self, match: PeerMatch, rpc_queue: RpcQueue, frame: Frame, checksum: int) -> None:
        """`frame` is the state that the match is in now."""
        self.match = match
        self.confirmed = self.stable = frame.tick
        self.frames = {frame.tick: frame}
        self.checksums = {frame.tick: checksum}
        """Each covers all the ticks up to its own, so that no difference can heal unseen."""
        self.records: dict[int, bytes] = {}
        """These and the checksums go back to the older of the last two keys, or further."""
        self.rollbacks = 0
        self._calls = rpc_queue
        self._guessed: dict[int, TickResult] = {}
        self._unstable: deque[TickResult] = deque()
        self._keys = deque([frame], maxlen=2)
        self._frame_ticks = match.schema.ticks(_FRAME_SECONDS)
        self._key_ticks = match.schema.ticks(KEY_SECONDS)
        self._writer: ReplayWriter | None = None

    def confirm(self, turns: Sequence[Turn], *, stable: bool) -> TickResult:
        """Confirm the next tick, given all its turns. Unless it is `stable`, `settle` follows."""
        tick = self.confirmed + 1
        run = self._guessed.pop(tick, None)
        wrong = run is not None and run.inputs != [turn.state for turn in turns]
        self.rollbacks += wrong
        # Only a final run acts on these. A game with no controls has no input to show a loss by.
        eventful = any(turn.commands or turn is GONE for turn in turns)
        if run is None or wrong or run.leavers or eventful:
            self._roll_back(tick - 1)
            run = self._run(turns, final=True)
        self.confirmed = tick
        self.checksums[tick] = self.frames[tick].checksum(self.checksums[tick - 1])
        self.records[tick] = write_record(turns, self.checksums[tick])
        self._calls.confirm(run, hold=not stable)
        if stable:
            self._advance_stable()
        else:
            self._unstable.append(run)
        return run

    def settle(self, tick: int, *, answers: bool = True) -> None:
        """Make the ticks up to this one stable, and release the calls that were held for them.

        A peer that is leaving cannot know whether the others confirmed them, so it asks for no
        `answers`: its own requests from those ticks are left unanswered.
        """
        while self.stable < tick:
            self._calls.release(self._unstable.popleft(), answers=answers)
            self._advance_stable()

    def _advance_stable(self) -> None:
        self.stable = tick = self.stable + 1
        self.frames.pop(tick - self._frame_ticks, None)
        if self._writer:
            self._record_tick(self._writer, tick)
        if tick - self._keys[-1].tick >= self._key_ticks:
            self._keys.append(self.frames[tick])
            oldest = self._keys[0].tick
            if any(seat.kept_until for seat in self.match.seating.roster.seats.values()):
                # Its player may come back, and ask for every tick since they dropped.
                oldest -= self.match.schema.ticks(self.match.game.grace_period + KEY_SECONDS)
            self.checksums = {t: v for t, v in self.checksums.items() if t >= oldest}
            self.records = {t: v for t, v in self.records.items() if t > oldest}

    def rewind(self) -> None:
        """Undo every tick that is not stable."""
        self._roll_back(self.stable)
        self._calls.effects_through = max(self._calls.effects_through, self.confirmed)
        for tick in range(self.stable + 1, self.confirmed + 1):
            del self.checksums[tick], self.records[tick]
        self.confirmed = self.stable
        self._unstable.clear()

    def guess(self, until: int, turns_at: Callable[[int], list[Turn]], news: bool) -> None:
        """Run ahead to this tick. `news` says that the guesses may have changed."""
        for tick, run in self._guessed.items() if news else ():
            if run.inputs != [turn.state for turn in turns_at(tick)]:
                self.rollbacks += 1
                self._roll_back(tick - 1)
                break
        while self.match.tick < until:
            run = self._run(turns_at(self.match.tick + 1), final=False)
            self._guessed[run.tick] = run

    def _run(self, turns: Sequence[Turn], *, final: bool) -> TickResult:
        run = self.match.run(turns, final=final)
        self.frames[run.tick] = self.match.save()
        self._calls.predict_effects(run)
        return run

    def _roll_back(self, tick: int) -> None:
        if self.match.tick > tick:
            self._guessed = {at: run for at, run in self._guessed.items() if at <= tick}
            self._calls.roll_back(tick)
            self.match.restore(self.frames[tick])

    def record(self, file: BinaryIO, mode: str, *, recent: bool) -> ReplayWriter:
        """Write a replay from here on, or else of only the `recent` past."""
        schema, start = self.match.schema, self._keys[0] if recent else self.frames[self.confirmed]
        writer = ReplayWriter(file, schema, mode, self.match.origin)
        writer.key(start, self.checksums[start.tick].to_bytes(4))
        for tick in range(start.tick + 1, self.confirmed + 1):
            writer.entry(tick, self.records[tick])
        self._writer = self._writer if recent else writer
        return writer

    def _record_tick(self, writer: ReplayWriter, tick: int) -> None:
        writer.entry(tick, self.records[tick])
        if writer.wants_key(tick):
            writer.key(self.frames[tick], self.checksums[tick].to_bytes(4))
