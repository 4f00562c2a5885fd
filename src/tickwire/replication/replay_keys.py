"""Decodes the keys of a replay, of which most build on the one before."""

from typing import NamedTuple

from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.world_frames import Frame
from tickwire.replication.frame_codec import FrameCodec
from tickwire.replication.replay_file import ReplayFile


class Key(NamedTuple):
    """The whole state at a tick. Only a peer's replay has a `checksum`."""

    frame: Frame
    checksum: int


class KeyReader:
    """Gives any key of a file. It keeps the last that it read, and the whole one before that."""

    def __init__(self, file: ReplayFile, codec: FrameCodec) -> None:
        self._file, self._codec = file, codec
        self._kept: dict[int, Key] = {}

    def read(self, number: int) -> Key:
        """Raises `Malformed`."""
        whole = next(each for each in range(number, -1, -1) if self._file.is_whole(each))
        if whole not in self._kept:
            self._kept = {whole: self._decode(whole, None)}
        start = max(each for each in self._kept if each <= number)
        key = self._kept[start]
        for each in range(start + 1, number + 1):
            key = self._decode(each, key.frame)
        self._kept = {whole: self._kept[whole], number: key}
        return key

    def _decode(self, number: int, before: Frame | None) -> Key:
        reader = Reader(self._file.key_data(number))
        checksum = 0 if self._file.mode == "server" else reader.fixed(4)
        frame = self._codec.read(reader, before)
        if frame.tick != self._file.key_tick(number):
            raise Malformed("a key is out of place")
        return Key(frame, checksum)
