"""TLS as a `Layer`, and a server's certificate."""

import os
import ssl
from pathlib import Path

from tickwire.game.logs import log
from tickwire.transport.closing import Cause, Disconnected

FIRST_BYTE = 0x16
_RECORD_BYTES = 1 << 14


class Tls:
    """One end of a TLS connection, as a `Layer`."""

    def __init__(self, context: ssl.SSLContext, server_name: str | None = None) -> None:
        """A client gives the name that the certificate must be for."""
        self.is_open = False
        self.ending: Disconnected | None = None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, not server_name, server_name)
        self._early = b""
        self.unwrap(b"")

    def unwrap(self, data: bytes) -> bytes:
        self._incoming.write(data)
        parts = []
        try:
            if not self.is_open:
                self._tls.do_handshake()
                self.is_open = True
            while part := self._tls.read(_RECORD_BYTES):
                parts.append(part)
            self.ending = Disconnected(Cause.CLOSED, "the other end closed the connection")
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError as error:
            self._fail(error)
        return b"".join(parts)

    def wrap(self, data: bytes) -> bytes:
        self._early += data
        if self._early and self.is_open and not self.ending:
            data, self._early = self._early, b""
            try:
                self._tls.write(data)
            except ssl.SSLError as error:
                self._fail(error)
        return self._outgoing.read()

    def _fail(self, error: ssl.SSLError) -> None:
        if isinstance(error, ssl.SSLCertVerificationError):
            reason = f"its TLS certificate is not trusted: {error.verify_message}"
            self.ending = Disconnected(Cause.KEY, reason)
        else:
            self.ending = Disconnected(Cause.PROTOCOL, f"TLS failed: {error.reason}")


class Certificate:
    """A server's TLS certificate, reloaded when its files change so renewal needs no restart."""

    def __init__(self, chain: str | os.PathLike[str], key: str | os.PathLike[str] | None) -> None:
        """Raises `OSError` or `ValueError`."""
        self._paths = [Path(path).expanduser().absolute() for path in (chain, key or chain)]
        self._stamps = self._stamp()
        self._context = self._load()

    def context(self) -> ssl.SSLContext:
        try:
            if (stamps := self._stamp()) != self._stamps:
                self._stamps = stamps
                self._context = self._load()
        except (OSError, ValueError) as error:
            if self._stamps:
                log.warning("keeping the old TLS certificate: %s", error)
            self._stamps = self._stamps if isinstance(error, ValueError) else []
        return self._context

    def following(self) -> ssl.SSLContext:
        """A context for a server that never asks again. It hands each client to the latest one."""
        first = self._load()
        first.sni_callback = lambda tls, *_: setattr(tls, "context", self.context())
        return first

    def _stamp(self) -> list[int]:
        return [path.stat().st_mtime_ns for path in self._paths]

    def _load(self) -> ssl.SSLContext:
        chain, key = self._paths

        def refuse_to_prompt() -> str:
            raise ValueError(f"the TLS key in {key} has a passphrase; give one that has none")

        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.options |= ssl.OP_NO_RENEGOTIATION
        try:
            context.load_cert_chain(chain, key, refuse_to_prompt)
        except ssl.SSLError as error:
            mismatch = error.reason == "KEY_VALUES_MISMATCH"
            why = "they are not a pair" if mismatch else "both are needed, in PEM format"
            raise ValueError(
                f"cannot use the TLS certificate in {chain} with the key in {key}: {why}"
            ) from None
        return context
