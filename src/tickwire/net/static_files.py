"""The files that a server hands out. They are all in memory, so no request reaches the disk."""

import gzip
import hashlib
import mimetypes
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import unquote

_WORTH_PACKING = 0.9


@dataclass(frozen=True)
class HttpRequest:
    """An HTTP request."""

    method: str
    target: str
    headers: Mapping[str, str]
    """By name in lower case. One that came twice has both values, with a comma between."""


@dataclass(frozen=True)
class HttpResponse:
    """An HTTP response, with its whole body."""

    status: HTTPStatus
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def saying(cls, status: HTTPStatus, words: str, **headers: str) -> "HttpResponse":
        return cls(status, f"{words}\n".encode(), _typed("text/plain") | headers)


def _typed(kind: str) -> dict[str, str]:
    charset = "; charset=utf-8" if kind.startswith("text/") else ""
    return {"Content-Type": kind + charset, "X-Content-Type-Options": "nosniff"}


class _StaticFile:
    """One file's ready responses: plain, compressed, and "not modified"."""

    def __init__(self, kind: str, body: bytes) -> None:
        self.tag = f'W/"{hashlib.sha256(body).hexdigest()[:32]}"'
        fresh = {"ETag": self.tag, "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
        self.unchanged = HttpResponse(HTTPStatus.NOT_MODIFIED, b"", fresh)
        self.plain = self.packed = HttpResponse(HTTPStatus.OK, body, fresh | _typed(kind))
        if len(packed := gzip.compress(body, 6)) < _WORTH_PACKING * len(body):
            headers = {**self.plain.headers, "Content-Encoding": "gzip"}
            self.packed = HttpResponse(HTTPStatus.OK, packed, headers)


class StaticFiles:
    """Answers HTTP requests from a fixed set of files, with ETags and gzip."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        types = mimetypes.MimeTypes()  # not the module's own table, which Windows may have spoiled
        self._files = {
            f"/{path}": _StaticFile(types.guess_type(path)[0] or "application/octet-stream", body)
            for path, body in files.items()
        }

    def answer(self, request: HttpRequest) -> HttpResponse:
        if request.method not in ("GET", "HEAD"):
            return HttpResponse.saying(HTTPStatus.METHOD_NOT_ALLOWED, "Use GET", Allow="GET, HEAD")
        path = unquote(request.target.partition("?")[0])
        if (file := self._files.get(path + "index.html" * path.endswith("/"))) is None:
            words = "Not found" if self._files else "This Tickwire server has no page"
            return HttpResponse.saying(HTTPStatus.NOT_FOUND, words)
        if file.tag in request.headers.get("if-none-match", ""):
            return file.unchanged
        return file.packed if "gzip" in request.headers.get("accept-encoding", "") else file.plain
