"""A route is a function of a `RouteCall`, and says who may make it.

Its transaction begins when it first needs `call.db`, so slow work such as hashing a password can
come before that and hold nobody up. Beginning it checks the caller, and nothing is answered until
it has been committed.
"""

import contextlib
import enum
import inspect
import ipaddress
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import TypeAdapter

from tickwire.backend.models.base_models import ErrorResponse
from tickwire.backend.service import tokens
from tickwire.backend.service.context import Service
from tickwire.backend.service.database import Row, Transaction, retry_on_conflict
from tickwire.backend.service.problems import Problem, forbidden
from tickwire.backend.service.replies import IdempotentCall, StoredReply

F = TypeVar("F", bound=Callable[..., Any])


class Who(enum.Flag):
    """The kinds of caller that a route accepts."""

    ANYONE = enum.auto()
    PLAYER = enum.auto()
    BANNED = enum.auto()
    SERVER = enum.auto()
    """A game server with a trusted credential."""
    LISTER = enum.auto()
    """A game server whose credential only lets it be on the server list."""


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
            db.lock("account", player.id)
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
            if Who.LISTER in who or (Who.SERVER in who and server.trusted):
                return None, server
            if Who.SERVER in who:
                raise forbidden("this credential may only list servers")
            raise forbidden("this call is for players")
        player = tokens.account_of(db, self.token)
        if Who.PLAYER not in who:
            raise forbidden("this call is for game servers")
        if Who.BANNED not in who:
            tokens.check_ban(player, db.now)
        return player, None

    def answer(self, work: Callable[[], StoredReply]) -> StoredReply:
        once = self._once
        if once and (reply := self.service.database.read(once.recall)):
            return reply
        try:
            with self._exits:
                reply, db = work(), self.db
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


ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorResponse},
    503: {"model": ErrorResponse},
}


class Routes:
    """A group of routes. An instance is the decorator that adds one."""

    def __init__(self, tag: str) -> None:
        self.router = APIRouter(prefix="/v1", tags=[tag], responses=ERROR_RESPONSES)

    def __call__(self, line: str, who: Who, **options: Any) -> Callable[[F], F]:
        """`line` is a method and a path. FastAPI reads the parameters that follow `call`."""
        method, path = line.split()

        def register(handler: F) -> F:
            signature = inspect.signature(handler)
            answer = signature.return_annotation
            self.router.add_api_route(
                path,
                _endpoint(handler, signature, method, who),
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
    handler: Callable[..., Any], signature: inspect.Signature, method: str, who: Who
) -> Callable[..., Response]:
    kind = signature.return_annotation
    adapter = None if kind in (None, RawJson) else TypeAdapter(kind)

    def endpoint(
        request: Request, token: str, idempotency_key: str | None = None, **given: Any
    ) -> Response:
        scope = request.scope
        asked = method, scope["path"], scope["query_string"], scope["tickwire.body"]
        once = IdempotentCall(idempotency_key, token, asked) if idempotency_key else None

        def attempt() -> StoredReply:
            call = RouteCall(request, who, token, once)

            def work() -> StoredReply:
                answer = handler(call, **given)
                body = adapter.dump_json(answer).decode() if adapter else answer or ""
                return StoredReply(204 if kind is None else 200, body, call.headers)

            return call.answer(work)

        reply = retry_on_conflict(attempt)
        headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"} | reply.headers
        media_type = "application/json" if reply.body else None
        return Response(reply.body, reply.status, headers, media_type)

    keyword = inspect.Parameter.KEYWORD_ONLY
    token = Annotated[str, Depends(_optional_token if Who.ANYONE in who else required_token)]
    parameters = [
        inspect.Parameter("request", keyword, annotation=Request),
        inspect.Parameter("token", keyword, annotation=token),
        *(each.replace(kind=keyword) for each in list(signature.parameters.values())[1:]),
    ]
    if method != "GET":
        parameters.append(
            inspect.Parameter("idempotency_key", keyword, annotation=_RetryKey, default=None)
        )
    endpoint.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return endpoint
