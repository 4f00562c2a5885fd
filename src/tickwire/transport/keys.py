"""The keys of one direction of a connection.

The key changes every `EPOCH_PACKETS`, by Noise's one-way REKEY, so a stolen key opens nothing from
before its epoch. The sequence number says which key a packet has, so the change needs no message
and cannot be lost.
"""

import gc
from typing import Any, Protocol

_EPOCH_BITS = 14
EPOCH_PACKETS = 1 << _EPOCH_BITS


class Cipher(Protocol):
    """Seals and opens packets with one key."""

    key: bytes

    def seal(self, nonce: int, header: bytes, plain: bytes) -> bytes: ...
    def open(self, nonce: int, header: bytes, sealed: bytes) -> bytes: ...
    def rekeyed(self) -> "Cipher": ...


class PacketKeys:
    """Finds the cipher for a sequence number, and forgets the keys of past epochs."""

    def __init__(self, cipher: Cipher) -> None:
        self.epoch = 0
        self._current = cipher
        self._later: list[Cipher] = []
        """One for each epoch after `epoch`. A forged sequence number reaches only two ahead."""

    def parts(self) -> list[Any]:
        return [self, self._current, *gc.get_referents(self._current)]

    def cipher(self, sequence: int) -> Cipher:
        ahead = (sequence >> _EPOCH_BITS) - self.epoch
        if ahead <= 0:
            return self._current
        while ahead > len(self._later):
            self._later.append((self._later[-1] if self._later else self._current).rekeyed())
        return self._later[ahead - 1]

    def forget_before(self, sequence: int) -> None:
        while self.epoch < sequence >> _EPOCH_BITS:
            self.cipher(sequence)
            self._current = self._later.pop(0)
            self.epoch += 1
