"""Plays a replay file through a view."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, TypeVar

from tickwire.client.roles import ViewRole
from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.events import Event
from tickwire.game.game import Game, schema_of
from tickwire.game.logs import printable
from tickwire.game.schema.errors import UsageError
from tickwire.game.world import World
from tickwire.game.world_frames import Frame
from tickwire.p2p.differences import Difference, first_difference
from tickwire.p2p.frame_view import FrameView
from tickwire.p2p.peer_match import PeerMatch
from tickwire.p2p.rpc_queue import RpcQueue
from tickwire.p2p.turns import read_record
from tickwire.replication.frame_codec import FrameCodec
from tickwire.replication.messages import CallMessage
from tickwire.replication.replay_file import ReplayError, ReplayFile
from tickwire.replication.replay_keys import Key, KeyReader

G = TypeVar("G", bound=Game)


class _StateReplay:
    """A server's replay, which holds the frames themselves."""

    def __init__(self, game: type[Game], codec: FrameCodec) -> None:
        self._schema, self._codec = schema_of(game), codec

    def start(self, key: Key) -> None:
        pass

    def follow(self, before: Frame, entry: bytes, calls: RpcQueue | None) -> Frame:
        reader = Reader(entry)
        frame = self._codec.read(reader, before)
        while reader.left():
            call = CallMessage.decode(Reader(reader.sized()[1:]), self._schema)
            if call.rpc.to != "all":
                raise Malformed("it has a call that is not to all")
            if calls:
                calls.add(call.rpc, call.target, call.arguments)
        return frame

    def mismatch(self, frame: Frame, key: Key | None) -> Difference | None:
        if key is not None and key.frame != frame:
            raise Malformed(f"its key at tick {frame.tick} is not what the ticks before it lead to")
        return None


class _InputReplay:
    """A peer's replay, which holds the turns."""

    def __init__(self, match: PeerMatch, codec: FrameCodec) -> None:
        self._match, self._codec = match, codec
        self._checksum = self._recorded = 0

    def start(self, key: Key) -> None:
        self._checksum = self._recorded = key.checksum
        self._match.adopt(key.frame)

    def follow(self, before: Frame, entry: bytes, calls: RpcQueue | None) -> Frame:
        match = self._match
        players = len(match.active_seats(match.tick + 1))
        turns, self._recorded = read_record(match.schema, entry, players)
        run, frame = match.run(turns, final=True), match.save()
        self._checksum = self._codec.checksum(frame, self._checksum)
        if calls:
            calls.confirm(run)
        return frame

    def mismatch(self, frame: Frame, key: Key | None) -> Difference | None:
        if key is not None and key.frame != frame:
            return first_difference(self._match.schema, frame, key.frame)
        return None if self._checksum == self._recorded else Difference(frame.tick)


def _no_calls(*arguments: Any) -> None:
    raise UsageError("a replay cannot be changed, so it takes no calls")


class Playback(Generic[G]):
    """Plays a replay into a view, and seeks in it. Times are in seconds from the file's start."""

    player = None

    def __init__(
        self, game: type[G], file: ReplayFile, lock: AbstractContextManager[None] | None = None
    ) -> None:
        """`lock` is held whenever playing runs game code."""
        self._schema = schema = schema_of(game)
        self._replay, self._lock = file, lock or nullcontext()
        self.mode = file.mode
        self.duration = (file.last_tick - file.first_tick) * schema.dt
        self.ending = file.ending
        """Why the recording ended. None if it was cut short."""
        role = ViewRole(bytes(32), ErrorGuard(), _no_calls)
        self._source: _StateReplay | _InputReplay
        with file.reading():
            if file.description != schema.encoded:
                why = printable(schema.differences(file.description, "the file"))
                raise ReplayError(
                    f"{file.name} is of {printable(file.game)}, not of this game as it is: {why}"
                )
            has_states, flat = file.mode == "server", file.version == 1
            if unknown := file.implicit_fields - schema.implicit_fields:
                names = printable(", ".join(sorted(unknown)))
                raise ReplayError(f"{file.name} has built-in fields that this game lacks: {names}")
            lacking = schema.implicit_fields - file.implicit_fields
            codec = FrameCodec(schema, exact=not has_states, flat=flat, lacking=lacking)
            self._keys = KeyReader(file, codec)
            if has_states:
                self._source = _StateReplay(game, codec)
            else:
                match = PeerMatch(game(), file.origin, role.guard, role.players, file.version)
                self._source = _InputReplay(match, codec)
        self.game: G = game()
        self._view = FrameView(schema, role, self.game, exact=not has_states)
        self.view: World = self._view.world
        self._calls = RpcQueue(self._view)
        self._tick = math.inf
        self.seek(0)

    @property
    def events(self) -> Sequence[Event]:
        """What happened in the view during the last move."""
        return tuple(self._view.events)

    @property
    def time(self) -> float:
        return (self._tick - self._replay.first_tick) * self._schema.dt

    @property
    def finished(self) -> bool:
        return self._tick >= self._replay.last_tick

    def advance(self, seconds: float) -> None:
        """Play on for so long, with the calls and effects of that time."""
        if not seconds >= 0:
            raise ValueError(f"cannot advance by {seconds} seconds; seek to go back")
        self._move(self._tick_at(self.time + seconds), self._calls)

    def seek(self, seconds: float) -> None:
        """Jump, with no calls or effects."""
        tick = self._tick_at(seconds)
        if not self._replay.key_tick(self._replay.key_before(tick)) <= self._tick <= tick:
            self._rewind(tick)
        self._move(tick, None)

    def verify(self) -> None:
        """Play it all, and go back. Raises `ReplayError` if it does not come out as it did then."""
        time, first = self.time, None
        self._rewind(self._replay.first_tick)
        with self._lock, self._replay.reading():
            for tick, data in self._rest:
                try:
                    self._step(tick, data, None)
                except Malformed:
                    if first is None:
                        raise
                    break
                key = self._keys.read(data) if isinstance(data, int) else None
                found = self._source.mismatch(self._new, key)
                first = first or found
                if found and found.entity:
                    break
        self._rewind(self._replay.first_tick)
        if first:
            where = f"; the next whole state differs {found}" if found and found.entity else ""
            raise self._desync_error(first.tick, where)
        self.seek(time)

    def _desync_error(self, tick: int, where: str = "") -> ReplayError:
        return ReplayError(
            f"{self._replay.name} does not play as it was recorded, from tick {tick}{where}. "
            "The game's rules have changed, or are not deterministic"
        )

    def _tick_at(self, seconds: float) -> float:
        if math.isnan(seconds):
            raise ValueError("a time cannot be NaN")
        ticks = min(max(seconds, 0), self.duration) * self._schema.tick_rate
        is_whole = abs(ticks - round(ticks)) < 1e-6
        return self._replay.first_tick + (round(ticks) if is_whole else ticks)

    def _rewind(self, tick: float) -> None:
        with self._lock, self._replay.reading():
            self._rest = self._replay.play_from(tick)
            self._source.start(key := self._keys.read(self._replay.key_before(tick)))
            self._old = self._new = key.frame
            self._tick = key.frame.tick

    def _step(self, tick: int, data: bytes | int, calls: RpcQueue | None) -> None:
        if isinstance(data, bytes):
            self._old, self._new = self._new, self._source.follow(self._new, data, calls)
        if self._new.tick != tick:
            raise Malformed("an entry is out of place")

    def _move(self, tick: float, calls: RpcQueue | None) -> None:
        self._view.events.clear()
        self._view.allow_blends(blends=calls is not None)
        with self._lock, self._replay.reading():
            while self._new.tick < tick:
                if (entry := next(self._rest, None)) is None:
                    raise Malformed("it has fewer ticks than it says")
                self._step(*entry, calls)
                if self._source.mismatch(self._new, None):
                    raise self._desync_error(self._new.tick)
                if calls and self._new.tick < tick:
                    # Each call must find the world of its own tick.
                    self._show(self._new.tick, is_passing=True)
            self._show(tick)

    def _show(self, tick: float, *, is_passing: bool = False) -> None:
        self._tick = tick
        self._view.show(self._old, self._new, tick, is_passing=is_passing)
        self._calls.deliver()
