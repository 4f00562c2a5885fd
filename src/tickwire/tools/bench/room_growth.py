"""How listing rooms and join-or-create grow with the number of rooms, on a server and a backend.

Rooms have one of eight maps, and a number of their own. All but the last twentieth are full, so a
search that looked at each room in turn would have to pass nearly all of them.
"""

import asyncio
import itertools
import random
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import httpx

import tickwire as tw
from tickwire.backend.models import Person
from tickwire.backend.room_models import ReportedRoom
from tickwire.backend.service import tables, tokens
from tickwire.backend.service.app import create_app
from tickwire.backend.service.context import Service
from tickwire.backend.service.database import Database, Transaction
from tickwire.backend.service.room_table import RoomWriter
from tickwire.cluster.room_server import ROOMS_A_PROCESS
from tickwire.game.room_listing import details_json
from tickwire.net.room_contexts import simulated_context
from tickwire.net.room_opener import RoomOpener
from tickwire.server.named_rooms import NamedRooms
from tickwire.server.room_set import RoomSet
from tickwire.tools.bench.backend_growth import Growth, analyse, scratch
from tickwire.transport.connection import Connection
from tickwire.transport.join_request import JoinRequest
from tickwire.transport.listener import IncomingClient
from tickwire.transport.plaintext import TagOnlyCipher
from tickwire.transport.room_requests import RoomRequest, list_request, request_for

_MAPS, _SEATS, _TRIES = 8, 2, 40
Job = Callable[[int], object]
"""It is given the number of the try."""


class _Duel(tw.Game):
    max_players = _SEATS


def _rooms(count: int) -> Iterator[tuple[str, dict[str, Any], int]]:
    """The name, the details and the players of each."""
    for number in range(count):
        is_full = number < count - max(count // 20, _TRIES)
        yield f"room {number}", {"map": number % _MAPS, "number": number}, _SEATS if is_full else 1


def _medians(jobs: dict[str, Job]) -> dict[str, float]:
    def seconds(job: Job, attempt: int) -> float:
        began = time.perf_counter()
        job(attempt)
        return time.perf_counter() - began

    return {
        n: statistics.median(seconds(job, at) for at in range(_TRIES)) for n, job in jobs.items()
    }


def _expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"expected {wanted}, and got {found}")


def _on_server(count: int) -> dict[str, float]:
    """Real rooms, with clients that have finished their handshakes. No time passes."""
    context = simulated_context(float, random.Random(count).randbytes, tw.Bans())
    host, ids = RoomSet(context, RoomOpener(_Duel).open_room), itertools.count(1)
    placement = NamedRooms([host], context, _SEATS, count + _TRIES, records=False)

    def place(name: str, request: RoomRequest) -> None:
        id, ciphers = next(ids), (TagOnlyCipher(bytes(32)), TagOnlyCipher(bytes(32)))
        connection, asked = Connection(id, ciphers, 0, 0, 10), JoinRequest(b"", room=name)
        who = ("127.0.0.1", id), id.to_bytes(32), b"", None, ciphers
        placement.place(IncomingClient(connection, *who, asked._replace(room_request=request)))

    for name, details, players in _rooms(count):
        place(*request_for(tw.NewRoom(name, details)))
        for _ in range(players - 1):
            place(*request_for(name))
    times = _medians(
        {
            "page": lambda n: place("", list_request({"map": n % _MAPS}, None, False)),
            "one": lambda n: place("", list_request({"number": count - 1 - n}, None, False)),
            "join": lambda n: place(*request_for(tw.AnyRoom({"map": n % _MAPS}))),
            "create": lambda n: place(*request_for(tw.AnyRoom({"map": f"new {n}"}))),
        }
    )
    _expect(len(host.rooms), count + _TRIES)
    return times


def _fill(db: Transaction, count: int) -> list[str]:
    """Add servers with their rooms, and players. Returns the players' tokens."""
    db.insert(tables.credentials, name="bench", digest="", trusted=True)
    writer, server = RoomWriter(db), ""
    for at, (name, details, players) in enumerate(_rooms(count)):
        if at % ROOMS_A_PROCESS == 0:
            server = f"{at:032x}"
            row: dict[str, Any] = dict.fromkeys(("id", "address", "invite"), server)
            row |= {"game": "Duel", "region": "default", "has_room": True, "expires": 2e9}
            beat = {"room_seats": _SEATS}
            db.insert(tables.servers, credential="bench", heartbeat=beat, free_rooms=_TRIES, **row)
        report = ReportedRoom(players, _SEATS, False, False, False, details)
        writer.add(server, name, report, is_open=True)
    sessions = []
    for _ in range(2 * _TRIES):
        db.insert(tables.accounts, id=(id := db.new_id()), created=0)
        sessions.append(tokens.open_session(db, Person(id=id, name=None)).token)
    return sessions


def _on_backend(database: Database, count: int) -> dict[str, float]:
    """The real routes, called in this process."""
    sessions = database.write(lambda db: _fill(db, count))
    analyse(database)
    transport = httpx.ASGITransport(create_app(Service(database), None, []))
    http = httpx.AsyncClient(transport=transport, base_url="http://localhost/v1")
    with asyncio.Runner() as runner:

        def call(method: str, path: str, token: str, **given: Any) -> Any:
            headers = {"Authorization": f"Bearer {token}"}
            answer = runner.run(http.request(method, path, headers=headers, **given))
            return answer.raise_for_status().json()

        def listed(attempt: int, **where: object) -> int:
            query = {"game": "Duel", "where": details_json(where)}
            return len(call("GET", "/rooms", sessions[attempt], params=query))

        def ticket(**where: object) -> str:
            wanted = {"game": "Duel", "intent": "find", "where": where}
            return str(call("POST", "/rooms/tickets", sessions.pop(), json=wanted)["ticket"])

        listed(0)  # The first call reads all the rooms.
        return _medians(
            {
                "page": lambda n: _expect(listed(n, map=n % _MAPS), min(count // _MAPS, 50)),
                "one": lambda n: _expect(listed(n, number=count - 1 - n), 1),
                "join": lambda n: _expect("#room" in ticket(map=n % _MAPS), True),
                "create": lambda n: _expect("#room%" in ticket(map=f"new {n}"), False),
            }
        )


def growth(url: str | None, rooms: int) -> dict[str, Growth]:
    """By where it was measured and the job, as in "server_join"."""

    def on_backend(count: int) -> dict[str, float]:
        with scratch(url) as database:
            return _on_backend(database, count)

    found, sizes = {}, (rooms // 10, rooms)
    for place, measure in (("server", _on_server), ("backend", on_backend)):
        few, many = map(measure, sizes)
        for job in few:
            times = 1000 * few[job], 1000 * many[job]
            found[f"{place}_{job}"] = Growth(sizes, times, times[1] / times[0])
    return found
