"""Every refusal is JSON with an `error` for code and a `message` for people."""

from collections.abc import Mapping
from typing import Any, TypeVar

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import IntegrityError, OperationalError, TimeoutError
from starlette.exceptions import HTTPException

from tickwire.game.logs import log

T = TypeVar("T")

EXPLAINED = HTTPException, RequestValidationError, IntegrityError, OperationalError, TimeoutError
_MISTAKES_SHOWN, _LONGEST_PLACE = 3, 100


class Problem(HTTPException):
    """A refusal that a route raises, with its HTTP status and its JSON body."""

    def __init__(
        self, status: int, error: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, message, headers)
        self.error = error

    def __str__(self) -> str:
        return self.detail

    def response(self) -> JSONResponse:
        body = {"error": self.error, "message": self.detail}
        return JSONResponse(body, self.status_code, self.headers)


def missing(what: str) -> Problem:
    """A 404. It is also used for what is not the caller's, so the two cannot be told apart."""
    return Problem(404, "not_found", f"there is no {what}")


def or_404(found: T | None, what: str) -> T:
    if found is None:
        raise missing(what)
    return found


def forbidden(message: str) -> Problem:
    return Problem(403, "forbidden", message)


def invalid(message: str) -> Problem:
    return Problem(422, "invalid", message)


async def explain(request: Request, error: Exception) -> JSONResponse:
    """The handler of the errors in `EXPLAINED`."""
    match error:
        case Problem():
            problem = error
        case HTTPException(status_code=status):
            words = f"the backend has no {request.method} {request.scope['path'][:_LONGEST_PLACE]}"
            problem = Problem(status, "no_route", f"{words}: see /openapi.json", error.headers)
        case RequestValidationError():
            problem = invalid("; ".join(map(_mistake, error.errors()[:_MISTAKES_SHOWN])))
        case _:
            log.error("the database failed: %s", getattr(error, "orig", error))
            problem = Problem(503, "unavailable", "the database is not answering; try again")
    return problem.response()


def _mistake(error: Mapping[str, Any]) -> str:
    """Describe a validation error without the value, which may be a password."""
    place = ".".join(map(str, error["loc"][1:] or error["loc"]))
    return f"{place[:_LONGEST_PLACE]}: {error['msg']}"
