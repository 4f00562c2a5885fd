"""Two real instances of the backend on one database, with a clock that a test can put forward."""

import contextlib
import itertools
import os
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from arena import Arena
from support import play_until

import tickwire as tw
from tickwire.backend import Backend, BackendError, ServerBackend
from tickwire.backend.service import tables, tokens
from tickwire.backend.service.app import HttpServer, create_app
from tickwire.backend.service.context import Service
from tickwire.backend.service.database import Database
from tickwire.backend.service.relaying import Relaying
from tickwire.backend.service.room_index import RoomIndex
from tickwire.backend.service.schema import metadata
from tickwire.net.listening import TCP, UDP, listen
from tickwire.transport.ticket_signing import TicketVerifier
from tickwire.transport.traversal.relay import RelayQuotas

POSTGRESQL = os.environ.get("TICKWIRE_TEST_DATABASE")
DATABASES = [
    "sqlite",
    pytest.param(
        "postgresql",
        marks=[
            pytest.mark.postgresql,
            pytest.mark.skipif(not POSTGRESQL, reason="needs TICKWIRE_TEST_DATABASE"),
        ],
    ),
]


class Instance:
    def __init__(self, url, clock, rules, content=None, certificate=None):
        self.service = Service(Database(url, clock), rules, rate_limit=0)  # Tests poll quickly.
        self.app = create_app(self.service, content, ["https://game.example/"])
        sockets, relay_sockets = listen(0, False, TCP, UDP)
        self.service.relay = Relaying(relay_sockets, self.service.relay_secret, RelayQuotas())
        self.port = sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._server = HttpServer(self.app, certificate=certificate)
        self._thread = threading.Thread(target=self._server.run, args=(sockets,), daemon=True)
        self._thread.start()
        play_until(lambda: self._server.started)

    def close(self):
        self._server.should_exit = True
        self._thread.join()
        self.service.relay.close()
        self.service.database.close()


class Caller:
    """Plain HTTP, to each instance in turn."""

    def __init__(self, site, token=None, id=None):
        self.site, self.token, self.id = site, token, id

    def __call__(self, line, body=None, expect=200, headers=(), **query):
        method, path = line.split(" ", 1)
        sent = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        given = {"content": body} if isinstance(body, bytes) else {"json": body}
        url = f"{next(self.site.urls)}/v1{path}"
        response = self.site.http.request(
            method, url, headers=sent | dict(headers), params=query, **given
        )
        if expect is None:
            return response
        assert response.status_code in ((200, 204) if expect == 200 else (expect,)), response.text
        return response.json() if response.content else None


class Site:
    def __init__(self, url, rules, content):
        self.database_url, self.ahead, self.content = url, 0.0, content
        self.instances = [Instance(url, self.now, rules, content) for _ in range(2)]
        self.url, self.database = self.instances[0].url, self.instances[0].service.database
        self.urls = itertools.cycle([each.url for each in self.instances])
        self.http = httpx.Client(timeout=60, trust_env=False)
        self.nobody = Caller(self)
        self.exits = contextlib.ExitStack()

    def now(self):
        return time.time() + self.ahead

    def reset(self):
        self.exits.close()
        self.ahead = 0.0
        emptied = [t for t in reversed(metadata.sorted_tables) if t is not tables.settings]
        self.database.write(lambda db: [db.delete(table) for table in emptied])
        self.server = self.credential("trusted")
        for instance in self.instances:
            instance.service.room_index = RoomIndex()

    def credential(self, name, trusted=True):
        return Caller(
            self, self.database.write(lambda db: tokens.new_credential(db, name, trusted=trusted))
        )

    def player(self, name=None, password="long enough"):
        login = {"name": name, "password": password}
        session = (
            self.nobody("POST /accounts", login) if name else self.nobody("POST /accounts/guest")
        )
        return Caller(self, session["token"], session["account"]["id"])

    def client(self, *arguments, **options):
        return self.exits.enter_context(Backend(next(self.urls), *arguments, **options))

    def signed_in(self, name=None):
        client = self.client()
        (client.register(name, "long enough") if name else client.sign_in()).result()
        return client

    def server_client(self):
        return self.exits.enter_context(ServerBackend(self.url, self.server.token, patience=5))

    def game_server(self, caller=None, **fields):
        """A real one, whose heartbeats the test sends. Gives the heartbeat, and its answer."""
        server, secret = self.exits.enter_context(tw.Server(Arena, 0)), secrets.token_bytes(32)
        server.take_tickets(TicketVerifier("", time.time, required=False), secret)
        beat = {"secret": secret.hex(), "key": server.start().key.hex(), "port": server.port}
        beat |= {"game": "Arena", "max_players": 8, **fields}
        return beat, (caller or self.server)("PUT /servers", beat)

    def close(self):
        self.exits.close()
        self.http.close()
        at_once(each.close for each in self.instances)


def at_once(works):
    works = list(works)
    barrier = threading.Barrier(len(works))
    with ThreadPoolExecutor(len(works)) as pool:
        return list(pool.map(lambda work: (barrier.wait(), work())[1], works))


def error_of(call):
    with pytest.raises(BackendError) as caught:
        call.result(60)
    return caught.value.error
