"""The `with` statement, for whatever has a `close`."""

from typing import Self


class Closeable:
    """A base class whose instances are closed at the end of a `with` block."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
