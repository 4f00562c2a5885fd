"""The kinds of `bytes` and `str`."""

from typing import Any

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.game.schema.kinds import MAX_VALUE_BYTES, Access, IdResolver, SizedKind


class Bytes(SizedKind):
    """The kind of a bytes value."""

    zero: Any = b""
    has_text = True

    def check(self, value: Any) -> Any:
        if not isinstance(value, bytes | bytearray | memoryview):
            raise self.wrong_type(value, "bytes")
        return self.check_length(self._fitting(bytes(value)))

    def _fitting(self, data: bytes) -> bytes:
        if len(data) > MAX_VALUE_BYTES:
            raise ValueError(f"{self.label} takes {len(data):,} bytes; the limit is 16 MiB")
        return data

    def write(self, writer: Writer, value: Any) -> None:
        writer.sized(value)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        data = self._read_bytes(reader)
        self.read_length(len(data))
        return data

    def _read_bytes(self, reader: Reader) -> bytes:
        return reader.raw(reader.below(MAX_VALUE_BYTES + 1))


class Text(Bytes):
    """The kind of a str, which is sent as UTF-8."""

    zero = ""

    def check(self, value: Any) -> str:
        if not isinstance(value, str):
            raise self.wrong_type(value, "a str")
        try:
            self._fitting(value.encode())
        except UnicodeEncodeError as error:
            raise ValueError(f"{self.label} is not valid Unicode: {error.reason}") from None
        self.check_length(value)
        return value

    def write(self, writer: Writer, value: str) -> None:
        writer.sized(value.encode())

    def read(self, reader: Reader, names: IdResolver, access: Access) -> str:
        try:
            text = self._read_bytes(reader).decode()
        except UnicodeDecodeError:
            raise Malformed(f"{self.label} is not UTF-8") from None
        self.read_length(len(text))
        return text
