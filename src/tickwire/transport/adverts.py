"""The two packets of discovery on a local network: a search, and a host's advert in answer.

Neither is authenticated. A search is longer than any advert, so answers cannot amplify a flood.
"""

from dataclasses import dataclass

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.game.schema.schema import FINGERPRINT_BYTES
from tickwire.game.text import shorten
from tickwire.transport import handshake
from tickwire.transport.handshake import ADVERT, KEY_BYTES, MAGIC, NONCE_BYTES, SEARCH

RUN_BYTES = 8
_SEARCH_BYTES = 320
_NAME_BYTES = 100
_MOST_PLAYERS = 65536
_PASSWORD, _PEERS = 1, 2


def search(nonce: bytes) -> bytes:
    return (SEARCH + MAGIC + nonce).ljust(_SEARCH_BYTES, b"\0")


def nonce_of_search(datagram: bytes) -> bytes | None:
    if len(datagram) != _SEARCH_BYTES or not datagram.startswith(SEARCH + MAGIC):
        return None
    return datagram[len(SEARCH + MAGIC) :][:NONCE_BYTES]


@dataclass(frozen=True)
class Advert:
    """A host's description of its game, sent in answer to a search."""

    run: bytes
    """A random id of the host's process, so that it is listed once if it is on several networks."""
    key: bytes
    fingerprint: bytes
    port: int
    max_players: int
    password: bool
    peers: bool
    game: str
    name: str
    players: int = 0
    protocol: int = handshake.PROTOCOL_VERSION

    def encode(self, nonce: bytes) -> bytes:
        writer = Writer()
        writer.raw(ADVERT + nonce + bytes([self.protocol]) + self.run + self.key + self.fingerprint)
        flags = _PASSWORD * self.password | _PEERS * self.peers
        counts = (min(count, _MOST_PLAYERS) for count in (self.players, self.max_players))
        for number in (self.port, *counts, flags):
            writer.natural(number)
        for text in (self.game, self.name):
            writer.sized(shorten(text, _NAME_BYTES).encode())
        return writer.finish()

    @classmethod
    def decode(cls, datagram: bytes) -> tuple[bytes, "Advert"]:
        """The nonce of the search that this answers, and the advert. Raises `Malformed`."""
        reader = Reader(datagram)
        if reader.raw(len(ADVERT)) != ADVERT or len(datagram) > _SEARCH_BYTES:
            raise Malformed("not an advert")
        nonce, protocol = reader.raw(NONCE_BYTES), reader.byte()
        run, key, fingerprint = map(reader.raw, (RUN_BYTES, KEY_BYTES, FINGERPRINT_BYTES))
        port, players, most = map(reader.below, (65536, _MOST_PLAYERS + 1, _MOST_PLAYERS + 1))
        flags = reader.natural()
        password, peers = bool(flags & _PASSWORD), bool(flags & _PEERS)
        game, name = (reader.sized().decode(errors="ignore") for _ in range(2))
        return nonce, cls(
            run, key, fingerprint, port, most, password, peers, game, name, players, protocol
        )
