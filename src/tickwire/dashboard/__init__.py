"""A live page about a server, for whoever runs it.

It listens on loopback alone. The page itself is no secret. Each request for data, and each kick,
must have the token in a header, which another site's page cannot send.
"""

import json
import re
import secrets
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

from tickwire.dashboard import server_queries
from tickwire.game.closeable import Closeable
from tickwire.game.logs import log
from tickwire.game.schema.errors import UsageError
from tickwire.net.server_loop import ServerLoop
from tickwire.server.ban_list import kick_notice
from tickwire.server.overview import KickUnconfirmed, NoSuchPlayer
from tickwire.transport.frame_types import MAX_REASON

_FILES = {
    "/": ("index.html", "text/html"),
    "/dashboard.js": ("dashboard.js", "text/javascript"),
    "/fragment.js": ("fragment.js", "text/javascript"),
    "/kick.js": ("kick.js", "text/javascript"),
    "/map_bounds.js": ("map_bounds.js", "text/javascript"),
    "/plots.js": ("plots.js", "text/javascript"),
    "/requests.js": ("requests.js", "text/javascript"),
    "/style.css": ("style.css", "text/css"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_PATIENCE = 5.0
_LEAST_TOKEN = 16
_HANDLE = re.compile(r"[0-9a-f]+-[0-9]+")


class Dashboard(Closeable):
    """A web page for watching a server and kicking its players.

    It serves on threads of its own until it is closed. Its `url` has the token.
    """

    def __init__(self, server: ServerLoop, port: int = 0, token: str | None = None) -> None:
        token = token or secrets.token_urlsafe(24)
        if len(token) < _LEAST_TOKEN or not (token.isascii() and token.isprintable()):
            raise ValueError(f"a dashboard's token is {_LEAST_TOKEN} or more characters of ASCII")
        self._http = _HttpServer(("127.0.0.1", port), _Handler)
        self._http.game_server, self._http.authorization = server, f"Bearer {token}".encode()
        self.url = f"http://127.0.0.1:{self._http.server_port}/#{quote(token)}"
        serve = self._http.serve_forever
        threading.Thread(target=serve, args=(0.1,), name="tickwire dashboard", daemon=True).start()

    def close(self) -> None:
        self._http.shutdown()
        self._http.server_close()


class _HttpServer(ThreadingHTTPServer):
    """The dashboard's HTTP server, which holds what its handlers need."""

    game_server: ServerLoop
    authorization: bytes

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.debug("a request to the dashboard failed", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    """Answers one request: for a file of the page, for the server's state, or to kick."""

    server: _HttpServer
    timeout = _PATIENCE

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        given = self.headers.get("Authorization", "").encode()
        if url.path in _FILES:
            name, kind = _FILES[url.path]
            file = resources.files(__name__) / "static" / name
            self._reply(HTTPStatus.OK, file.read_text("utf-8"), kind)
        elif not secrets.compare_digest(given, self.server.authorization):
            self._reply(HTTPStatus.UNAUTHORIZED, "Open the link that the server printed.")
        else:
            query = {name: values[0] for name, values in parse_qs(url.query).items()}
            try:
                self._answer(f"{self.command} {url.path}", query)
            except server_queries.NoSuchRoom as error:
                self._reply(HTTPStatus.NOT_FOUND, str(error))
            except TimeoutError:
                self._reply(HTTPStatus.GATEWAY_TIMEOUT, "The game is not answering.")
            except UsageError:
                self._reply(HTTPStatus.SERVICE_UNAVAILABLE, "The game has been closed.")

    do_POST = do_GET

    def _answer(self, route: str, query: dict[str, str]) -> None:
        server, room = self.server.game_server, query.get("room", "")
        if route == "GET /state":
            state = server_queries.overview(server, room)._asdict()
            state["game"] = server.game_class.__name__
            self._reply(HTTPStatus.OK, json.dumps(state), "application/json")
        elif route == "POST /kick":
            self._reply(*self._kick(query.get("player", ""), query.get("reason", "")))
        else:
            self._reply(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _kick(self, handle: str, reason: str) -> tuple[HTTPStatus, str]:
        server = self.server.game_server
        if not _HANDLE.fullmatch(handle):
            return HTTPStatus.BAD_REQUEST, "A kick needs a player's handle, from /state."
        if (excess := len(kick_notice(reason).encode()) - MAX_REASON) > 0:
            return HTTPStatus.BAD_REQUEST, f"The reason is {excess:,} bytes too long."
        try:
            server_queries.kick(server, handle, reason)
        except TimeoutError:
            return HTTPStatus.GATEWAY_TIMEOUT, "The game did not answer."
        except KickUnconfirmed:
            return HTTPStatus.ACCEPTED, "The game was sent the kick, but has not confirmed it."
        except NoSuchPlayer:
            if server.game_class.zones:
                return HTTPStatus.GONE, "They have left, or are on another node. Try its dashboard."
            return HTTPStatus.GONE, "They have already left."
        return HTTPStatus.OK, ""

    def _reply(self, status: HTTPStatus, text: str, kind: str = "text/plain") -> None:
        body = text.encode()
        self.send_response(status)
        about = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | about).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since the page asks twice a second."""
