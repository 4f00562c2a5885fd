"""A game's `hello_class`, and the coding of what a client says as it joins."""

import contextlib
from typing import Any

from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.schema.annotations import kind_of
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.kinds import Access
from tickwire.game.schema.options import FieldOptions
from tickwire.game.schema.references import EMPTY_RESOLVER

MAX_HELLO_BYTES = 512
"""A hello travels in the handshake's last datagram, which may also have to hold a ticket."""


class HelloShape:
    """Checks, encodes and decodes a game's hellos. A game with no `hello_class` has empty ones."""

    def __init__(self, game: str, hint: Any) -> None:
        self._game, self._hint, label = game, hint, f"the hello of {game}"
        self.kind = None if hint is None else kind_of(label, hint, FieldOptions(), in_lane=False)
        if self.kind and self.kind.names:
            raise DeclarationError(
                f"{game}.hello_class cannot refer to an entity or a player, since a client that is "
                "joining knows of none"
            )

    def encode(self, hello: Any) -> bytes:
        """Encode what was given as `hello=`. None stands for the default, if there is one."""
        if self.kind is None:
            if hello is not None:
                raise TypeError(f"{self._game} takes no hello, since it has no hello_class")
            return b""
        data = self.kind.encode(self._default() if hello is None else self.kind.check(hello))
        if len(data) > MAX_HELLO_BYTES:
            raise ValueError(
                f"{self.kind.label} takes {len(data):,} bytes; the limit is {MAX_HELLO_BYTES}. "
                "Send the rest in an RPC"
            )
        return data

    def encode_for_bot(self, hello: Any) -> bytes:
        """As `encode`, but where the type has no default, a bot's hello is blank."""
        if self.kind and hello is None:
            try:
                return self.encode(None)
            except TypeError:
                hello = self.kind.zero
        return self.encode(hello)

    def blank(self) -> Any:
        """The hello of a player whose own is not known."""
        return self.decode(self.encode_for_bot(None))

    def _default(self) -> Any:
        assert self.kind
        for make in (lambda: None, self._hint):
            with contextlib.suppress(TypeError, ValueError):
                return self.kind.check(make())
        name = getattr(self._hint, "__name__", self._hint)
        raise TypeError(f"{self._game} needs a hello: join it with hello={name}(...)")

    def decode(self, data: bytes) -> Any:
        """Raises `Malformed`."""
        reader = Reader(data)
        try:
            if len(data) > MAX_HELLO_BYTES:
                raise Malformed(f"it takes {len(data):,} bytes; the limit is {MAX_HELLO_BYTES}")
            kind = self.kind
            hello = kind.copy(kind.read(reader, EMPTY_RESOLVER, Access.WRITE)) if kind else None
            reader.end()
        except Malformed as error:
            raise Malformed(f"the hello is not valid: {error}") from None
        return hello

    def checked(self, data: bytes) -> bytes:
        """The same bytes, once they are known to decode. Raises `Malformed`."""
        self.decode(data)
        return data
