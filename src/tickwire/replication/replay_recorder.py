"""A server's replay. Its game need not be deterministic, so this records states, and not inputs.

It holds what a spectator who could see every entity would have been sent.
"""

from typing import BinaryIO

from tickwire.codec.buffers import Writer
from tickwire.game.store import Store
from tickwire.game.world_frames import Frame, FrameSaver
from tickwire.replication.frame_codec import FrameCodec
from tickwire.replication.replay_file import ReplayWriter


class ReplayRecorder:
    """Writes a frame for each snapshot to a replay file, with the calls to all since the last."""

    def __init__(self, file: BinaryIO, store: Store) -> None:
        self.file = ReplayWriter(file, store.schema, "server")
        self._frame_saver = FrameSaver(store, exact=False)
        self._codec = FrameCodec(store.schema, exact=False)
        self._calls = Writer()
        self._before: Frame | None = None

    def add_call(self, call: bytes) -> None:
        self._calls.sized(call)

    def add_frame(self, tick: int) -> None:
        frame = Frame(tick, self._frame_saver.save())
        if self._before:
            self.file.entry(tick, self._codec.encode(frame, self._before) + self._calls.finish())
            self._calls = Writer()
        if self.file.wants_key(tick):
            self.file.key(frame)
        self._before = frame
