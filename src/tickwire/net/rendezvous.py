"""The calls to a backend that a join code needs. They use only the standard library, so that a
player needs no extra, and they are made on a thread of their own.
"""

import http.client
import json
import socket
import ssl
import threading
import urllib.error
import urllib.request
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tickwire.game.logs import log, printable
from tickwire.net.address import backend_url
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.origins import is_this_machine
from tickwire.transport.traversal import join_codes
from tickwire.transport.traversal.relay_link import RelayInfo

RENEW_EVERY = 15.0
_RETRY_EVERY = 3.0
_TIMEOUT = 5.0
_MOST_BYTES = 4096


class CodeClaim(NamedTuple):
    """A host's claim to a join code. The same secret gets the same code, unless a host of a later
    term (one more for each migration) has it."""

    secret: bytes
    term: int = 0


class CodeEntry(NamedTuple):
    """What a backend says of a join code: who hosts it, and how to reach the relay."""

    code: str
    host_key: bytes
    relay_info: RelayInfo


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Refuses HTTP redirects, since one could lead from https to http."""

    def redirect_request(self, *_: Any) -> None:
        return None


class Rendezvous:
    """Gets the `entry` for a code, or for a claim, and keeps it up to date until `close`."""

    def __init__(
        self, url: str, key: bytes, wanted: str | CodeClaim, tls: ssl.SSLContext | None = None
    ) -> None:
        self.url, self.wanted = backend_url(url), wanted
        self.entry: CodeEntry | None = None
        self.failure: Disconnected | None = None
        """Why the last call to the backend failed, if it did."""
        self._key, self._tls, self._host = key, tls, urlsplit(self.url).hostname or ""
        self._closed, self._woken = False, threading.Event()

    def start(self, has_relay: Callable[[], bool]) -> None:
        """For a claim this waits for the code, and raises `Disconnected` if there is none."""
        if isinstance(self.wanted, CodeClaim):
            self.entry = self._fetch(has_relay=False)
        threading.Thread(
            target=self._run, args=(has_relay,), name="tickwire code", daemon=True
        ).start()

    def inherit(self, claim: CodeClaim) -> None:
        """Take the code over, as a new host, so that from now on it leads here."""
        self.wanted = claim
        self._woken.set()

    def close(self) -> None:
        self._closed = True
        self._woken.set()

    def _run(self, has_relay: Callable[[], bool]) -> None:
        waited, is_due = 0.0, self.entry is None
        while not self._closed:
            if is_due:
                waited = 0.0
                if not self._refresh(has_relay()):
                    return
            is_due = self._woken.wait(_RETRY_EVERY)
            self._woken.clear()
            waited += _RETRY_EVERY
            is_host, is_late = isinstance(self.wanted, CodeClaim), waited >= RENEW_EVERY
            if is_host:
                is_due = is_due or is_late or self.failure is not None or not has_relay()
            # The host may have migrated. A failed lookup counts against the limit on guesses.
            elif not has_relay():
                missed = self.failure is not None and self.failure.cause is Cause.CODE
                is_due = waited >= 4 * RENEW_EVERY if missed else True

    def _refresh(self, has_relay: bool) -> bool:
        """Returns whether to go on."""
        try:
            self.entry, self.failure = self._fetch(has_relay), None
        except Disconnected as error:
            if self.entry and self.failure is None and isinstance(self.wanted, CodeClaim):
                log.warning("nobody new can join by %s for now: %s", self.entry.code, error)
            self.failure = error
            return self.entry is not None and error.cause is not Cause.REPLACED
        return True

    def _fetch(self, has_relay: bool) -> CodeEntry:
        if isinstance(wanted := self.wanted, CodeClaim):
            claim = {"secret": wanted.secret.hex(), "term": wanted.term, "has_relay": has_relay}
            answer = self._ask("PUT", "codes", claim)
        else:
            answer = self._ask("POST", "codes/lookup", {"code": wanted})
        try:
            host, port = answer["relay_host"] or self._host, int(answer["relay_port"])
            found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
            host_key, relay_key, permit = (
                bytes.fromhex(answer[name]) for name in ("host_key", "relay_key", "permit")
            )
            relay_info = RelayInfo(sorted({each[4] for each in found}), relay_key, permit)
            return CodeEntry(join_codes.parse(answer["code"]), host_key, relay_info)
        except OSError as error:
            raise Disconnected(
                Cause.BACKEND, f"the relay's name does not resolve ({error})"
            ) from None
        except (LookupError, TypeError, ValueError, OverflowError):
            raise self._not_a_backend() from None

    def _ask(self, method: str, path: str, body: dict[str, Any]) -> Any:
        data = json.dumps({**body, "key": self._key.hex()}).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.url}v1/{path}", data, headers, method=method)
        proxies = urllib.request.ProxyHandler({} if is_this_machine(self._host) else None)
        tls = urllib.request.HTTPSHandler(context=self._tls)
        try:
            try:
                opener = urllib.request.build_opener(proxies, tls, _NoRedirects)
                with opener.open(request, timeout=_TIMEOUT) as response:
                    return json.loads(response.read(_MOST_BYTES))
            except urllib.error.HTTPError as refusal:
                with refusal:
                    problem = json.loads(refusal.read(_MOST_BYTES))
                causes = {"not_found": Cause.CODE, "too_many": Cause.CODE, "gone": Cause.REPLACED}
                cause, words = causes.get(problem["error"], Cause.BACKEND), str(problem["message"])
        except OSError as error:
            why = getattr(error, "reason", error)
            cause, words = Cause.BACKEND, f"cannot reach the backend at {self.url}: {why}"
        except (http.client.HTTPException, LookupError, TypeError, ValueError, RecursionError):
            raise self._not_a_backend() from None
        raise Disconnected(cause, printable(words))

    def _not_a_backend(self) -> Disconnected:
        return Disconnected(Cause.BACKEND, f"what answers at {self.url} is not a Tickwire backend")
