"""A server's replay. Its game need not be deterministic, so this records states, and not inputs.

It holds what a spectator who could see every entity would have been sent.
"""

from typing import BinaryIO

from tickwire.codec.buffers import Writer
from tickwire.game.frames import Frame, FrameSaver
from tickwire.game.store import Store
from tickwire.replication.frame_codec import FrameCodec
from tickwire.replication.replay_file import ReplayWriter


class ReplayRecorder:
    def __init__(self, file: BinaryIO, store: Store) -> None:
        self.replay_file = ReplayWriter(file, store.schema, "server")
        self._frame_saver = FrameSaver(store, exact=False)
        self._codec = FrameCodec(store.schema, exact=False)
        self._calls: list[bytes] = []
        self._before: Frame | None = None

    def hear(self, call: bytes) -> None:
        self._calls.append(call)

    def shoot(self, tick: int) -> None:
        frame = Frame(tick, self._frame_saver.sheets())
        if self._before:
            writer = Writer()
            self._codec.write(writer, frame, self._before)
            for call in self._calls:
                writer.sized(call)
            self.replay_file.entry(tick, writer.finish())
            self._calls.clear()
        if self.replay_file.wants_key(tick):
            writer = Writer()
            self._codec.write(writer, frame)
            self.replay_file.key(tick, writer.finish())
        self._before = frame
