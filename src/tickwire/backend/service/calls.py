"""A route is a function of a `RouteCall`, and says who may make it.

Its transaction begins when it first needs `call.db`, so slow work such as hashing a password can
come before that and hold nobody up. Beginning it checks the caller, and nothing is answered until
it has been committed. A request counts once against its caller's rate limit.
"""

import contextlib
import enum
import hashlib
import inspect
import ipaddress
import json
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Annotated, Any, Self, TypeVar

from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import TypeAdapter

from tickwire.backend.models import ErrorResponse
from tickwire.backend.service import tokens
from tickwire.backend.service.context import Service
from tickwire.backend.service.database import Row, Transaction, retry_on_conflict
from tickwire.backend.service.problems import Problem, forbidden, invalid
from tickwire.backend.service.rate_limits import RateLimiter
from tickwire.backend.service.tables import replies

F = TypeVar("F", bound=Callable[..., Any])

REPLY_LIFE = 24 * 3600
LEAST_ANONYMOUS_KEY = 22
"""With no token, the key alone fetches the reply, so it must not be guessable."""
_NONCE_BYTES = 12


class Who(enum.Flag):
    """The kinds of caller that a route accepts."""

    ANYONE = enum.auto()
    PLAYER = enum.auto()
    BANNED = enum.auto()
    SERVER = enum.auto()
    """A game server with a trusted credential."""
    LISTER = enum.auto()
    """A game server whose credential only lets it be on the server list."""


@dataclass
class StoredReply:
    """An HTTP response, in the form in which it is kept for a retry."""

    status: int
    body: str
    headers: dict[str, str]


class IdempotentCall:
    """Stores the reply to one call, so that the call takes effect once however often it is retried.

    The transaction that does the work stores the reply, under its `Idempotency-Key` and token. A
    reply can hold a token, so it is sealed with those same two, of which the database has neither.
    """

    def __init__(self, key: str, token: str, request: object) -> None:
        if not token and len(key) < LEAST_ANONYMOUS_KEY:
            raise invalid(f"Idempotency-Key: give at least {LEAST_ANONYMOUS_KEY} random characters")
        secret = hashlib.sha512(json.dumps([key, token]).encode()).digest()
        self.id, self._cipher = secret[:32].hex(), ChaCha20Poly1305(secret[32:])
        self._request = hashlib.sha256(repr(request).encode()).hexdigest()

    def recall(self, db: Transaction) -> StoredReply | None:
        if (row := db.get(replies, id=self.id)) is None:
            return None
        text = self._cipher.decrypt(row.sealed[:_NONCE_BYTES], row.sealed[_NONCE_BYTES:], None)
        request, reply = json.loads(text)
        if request != self._request:
            raise invalid("Idempotency-Key: it has been used for another request")
        return StoredReply(**reply)

    def keep(self, db: Transaction, reply: StoredReply) -> None:
        nonce, text = db.random.randbytes(_NONCE_BYTES), json.dumps([self._request, asdict(reply)])
        sealed = nonce + self._cipher.encrypt(nonce, text.encode(), None)
        db.insert(replies, id=self.id, sealed=sealed, expires=db.now + REPLY_LIFE)


class _Answered(Exception):
    """An earlier try of the same call has stored its reply while this one waited."""


class RouteCall:
    """One request, as a route's function sees it: its caller, its body and its transaction."""

    def __init__(
        self, request: Request, who: Who, token: str, once: IdempotentCall | None = None
    ) -> None:
        self.service: Service = request.app.state.service
        self.body: str = request.scope["tickwire.body"]
        self.token = token
        self.headers: dict[str, str] = {}
        """Headers to send with the reply."""
        self.also_lock: Callable[[Transaction, str], Iterable[str]] = lambda db, me: ()
        """Gives the other accounts that a player's call will lock. Set it before using `db`, so
        that their locks and the player's own are taken in one order, and cannot deadlock."""
        self._request, self._who, self._once = request, who, once
        self._writes = request.method != "GET"
        self._exits = contextlib.ExitStack()
        self._caller: tuple[Row | None, Row | None] = None, None

    @property
    def host(self) -> str:
        """The caller's IP address, as a trusted proxy gives it."""
        client = self._request.client
        try:
            return str(ipaddress.ip_address(client.host if client else ""))
        except ValueError:
            raise Problem(400, "malformed", "X-Forwarded-For is not an IP address") from None

    @cached_property
    def db(self) -> Transaction:
        db = self._exits.enter_context(self.service.database.transaction(writes=self._writes))
        if self._once:
            db.lock("reply", self._once.id)
            if self._once.recall(db):
                raise _Answered
        player, _ = self._caller = self.identify(db)
        if player and self._writes:
            for account in sorted({player.id, *self.also_lock(db, player.id)}):
                db.lock("account", account)
            self._caller = self.identify(db)
        return db

    def _identified(self) -> tuple[Row | None, Row | None]:
        _ = self.db
        return self._caller

    @property
    def player(self) -> Row | None:
        return self._identified()[0]

    @property
    def server(self) -> Row | None:
        """The calling game server's credential, if the caller is one."""
        return self._identified()[1]

    @property
    def me(self) -> Row:
        """The caller's account, on a route that is only for players."""
        player = self.player
        assert player
        return player

    def identify(self, db: Transaction) -> tuple[Row | None, Row | None]:
        """The account and the credential. Raises unless the caller may make this call."""
        who = self._who
        if who.value == Who.ANYONE.value or (Who.ANYONE in who and not self.token):
            return None, None
        if self.token.startswith(tokens.SERVER_PREFIX):
            server = tokens.credential_of(db, self.token)
            if not server.trusted:
                self._count(self.service.lister_limiter, server.name)
            if Who.LISTER in who or (Who.SERVER in who and server.trusted):
                return None, server
            if Who.SERVER in who:
                raise forbidden("this credential may only list servers")
            raise forbidden("this call is for players")
        player = tokens.account_of(db, self.token)
        self._count(self.service.player_limiter, player.id)
        if Who.PLAYER not in who:
            raise forbidden("this call is for game servers")
        if Who.BANNED not in who:
            tokens.check_ban(player, db.now)
        return player, None

    def _count(self, limiter: RateLimiter, caller: str) -> None:
        """Count the request against a rate limit, once however often its caller is identified."""
        if not self._request.scope.get("tickwire.counted"):
            limiter.spend(caller)
            self._request.scope["tickwire.counted"] = True

    def _recall(self, db: Transaction) -> StoredReply | None:
        """The reply to an earlier try of this write, if there was one.

        The caller is checked here as well, so that one who is over the rate limit is refused
        without waiting for a lock or holding one.
        """
        reply = self._once.recall(db) if self._once else None
        try:
            self.identify(db)
        except Problem as problem:
            # The first try may have ended the session, as deleting an account does.
            if reply is None or problem.status_code == 429:
                raise
        return reply

    def answer(self, work: Callable[[Self], StoredReply]) -> StoredReply:
        once = self._once
        if self._writes and (reply := self.service.database.read(self._recall)):
            return reply
        try:
            with self._exits:
                reply, db = work(self), self.db
                if once:
                    once.keep(db, reply)
                return reply
        except _Answered:
            return self.answer(work)


_bearer = HTTPBearer(auto_error=False, description="A player's token, or a game server's.")
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
_RetryKey = Annotated[
    str | None,
    Header(max_length=128, description="Send the same again, and the call takes effect once."),
]


async def required_token(bearer: _Bearer) -> str:
    if bearer is None:
        raise tokens.unknown("this call needs the header 'Authorization: Bearer TOKEN'")
    return bearer.credentials


async def _optional_token(request: Request) -> str:
    return bearer.credentials if (bearer := await _bearer(request)) else ""


class Routes:
    """A group of routes. An instance is the decorator that adds one."""

    def __init__(self, tag: str) -> None:
        error = {"model": ErrorResponse}
        self.router = APIRouter(prefix="/v1", tags=[tag], responses={"4XX": error, 503: error})

    def __call__(self, line: str, who: Who, **options: Any) -> Callable[[F], F]:
        """`line` is a method and a path. FastAPI reads the parameters that follow `call`."""
        method, path = line.split()

        def register(handler: F) -> F:
            answer = inspect.signature(handler).return_annotation
            self.router.add_api_route(
                path,
                _endpoint(handler, method, who),
                methods=[method],
                operation_id=handler.__name__,
                name=handler.__name__,
                description=inspect.getdoc(handler),
                status_code=204 if answer is None else 200,
                response_model=None if answer is RawJson else answer,
                **options,
            )
            return handler

        return register


class RawJson(str):
    """An answer that is JSON already."""


def _endpoint(
    handler: Callable[..., Any], method: str, who: Who
) -> Callable[..., Awaitable[Response]]:
    """Wrap a route for FastAPI, which reads what to give it from the wrapper's signature."""
    signature = inspect.signature(handler)
    kind = signature.return_annotation
    adapter = None if kind in (None, RawJson) else TypeAdapter(kind)

    async def endpoint(
        request: Request, token: str, idempotency_key: str | None = None, **given: Any
    ) -> Response:
        scope = request.scope
        asked = method, scope["path"], scope["query_string"], scope["tickwire.body"]
        once = IdempotentCall(idempotency_key, token, asked) if idempotency_key else None

        def work(call: RouteCall) -> StoredReply:
            answer = handler(call, **given)
            body = adapter.dump_json(answer).decode() if adapter else answer or ""
            return StoredReply(204 if kind is None else 200, body, call.headers)

        reply: StoredReply = await request.app.state.service.run_blocking(
            retry_on_conflict, lambda: RouteCall(request, who, token, once).answer(work)
        )
        headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"} | reply.headers
        media_type = "application/json" if reply.body else None
        return Response(reply.body, reply.status, headers, media_type)

    keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    token = Annotated[str, Depends(_optional_token if Who.ANYONE in who else required_token)]
    parameters = [keyword("request", annotation=Request), keyword("token", annotation=token)]
    for each in list(signature.parameters.values())[1:]:
        parameters.append(keyword(each.name, annotation=each.annotation, default=each.default))
    if method != "GET":
        parameters.append(keyword("idempotency_key", annotation=_RetryKey, default=None))
    endpoint.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return endpoint
