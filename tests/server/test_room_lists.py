"""Rooms that can be created with options, listed, filtered, locked and found."""

import contextlib
import marshal
import random
from collections import Counter
from http import HTTPMethod, HTTPStatus

import pytest
from room_game import Tables
from support import failure, play_until, run_until

import tickwire as tw
from tickwire.server.room_directory import RoomDirectory
from tickwire.server.server_stats import RoomReport
from tickwire.testing import Link, Simulation
from tickwire.types import RoomInfo


@pytest.fixture
def sim():
    with Simulation(Tables, rooms=True) as sim:
        yield sim


def enter(sim, room, **options):
    client = sim.join(room=room, **options)
    run_until(sim, lambda: client.connected or client.error)
    return client


def names(rooms):
    return [room.name for room in rooms]


def test_a_room_is_created_with_options_and_its_details_follow_the_game(sim):
    creator = enter(sim, tw.NewRoom("Ice Rink", {"map": "ice", "laps": 3}))
    assert (creator.room, creator.game.map) == ("ice rink", "ice")
    details = {"map": "ice", "laps": 3, "ids": (1,)}
    assert sim.list_rooms() == [RoomInfo("ice rink", 1, 4, False, False, details)]
    guest = enter(sim, sim.list_rooms()[0])
    creator.game.publish("map", "sand")
    sim.run(0.2)
    (listed,) = sim.list_rooms({"map": "sand", "ids": 2})
    assert (listed.players, guest.room, sim.list_rooms({"map": "ice"})) == (2, "ice rink", [])
    assert sim.rooms["ice rink"].room.options == {"map": "ice", "laps": 3}
    creator.close(), guest.close()
    sim.run(0.5)
    assert sim.list_rooms() == []
    assert enter(sim, listed).error.cause == "room"


def test_an_enum_in_the_details_becomes_a_plain_value_that_a_worker_can_report(sim):
    enter(sim, tw.NewRoom("a"))
    details = sim.rooms["a"].room.details
    details[HTTPMethod.GET] = [HTTPStatus.OK, HTTPMethod.PUT]
    assert marshal.loads(marshal.dumps(dict(details)))["GET"] == (200, "PUT")


def test_a_name_is_created_once_and_a_room_that_is_only_named_is_not_listed(sim):
    enter(sim, "secret")
    assert enter(sim, tw.NewRoom("SECRET")).error.cause == "room"
    hidden = enter(sim, tw.NewRoom(hidden=True))
    assert sim.list_rooms() == []
    assert enter(sim, tw.AnyRoom()).room not in ("secret", hidden.room)
    assert enter(sim, hidden.room).player.id == 2
    sim.rooms["secret"].room.hidden = False
    sim.run(0.1)
    assert "secret" in names(sim.list_rooms())


def test_a_room_s_password_is_its_own(sim):
    enter(sim, tw.NewRoom("club", password="Sésame"))
    assert sim.list_rooms()[0].has_password
    errors = [enter(sim, "club", room_password=given).error for given in (None, "wrong")]
    assert [error.cause for error in errors] == ["password"] * 2
    assert enter(sim, "club", room_password="Se\u0301same").connected
    assert enter(sim, tw.AnyRoom()).room != "club"


def test_a_saved_room_is_not_opened_by_a_stranger_without_its_password(tmp_path):
    def visit(room, **options):
        with Simulation(Tables, rooms=True, save=tmp_path) as sim:
            return enter(sim, room, **options).game.map

    assert visit(tw.NewRoom("home", {"map": "ice"}, password="pw")) == "ice"
    assert (visit("home"), visit("home", room_password="pw")) == ("grass", "ice")


def test_a_locked_room_takes_back_its_players_and_no_others(sim):
    enter(sim, tw.NewRoom("a"), identity=(identity := tw.Identity()))
    sim.rooms["a"].room.locked = True
    assert enter(sim, "a").error.cause == "locked"
    assert (sim.list_rooms()[0].locked, sim.list_rooms(has_room=True)) == (True, [])
    assert enter(sim, "a", identity=identity).player.id == 1
    assert enter(sim, tw.AnyRoom()).room != "a"


def test_the_game_can_refuse_the_options(sim, caplog):
    error = enter(sim, tw.NewRoom("a", {"map": "moon"})).error
    assert (error.reason, sim.rooms, sim.list_rooms()) == ("there is no such map", {}, [])
    assert "could not be started" not in caplog.text


class SlowTables(Tables):
    """The bot takes a seat that the server has already counted on."""

    async def on_start(self):
        await tw.sleep(0.4)
        super().on_start()
        self.add_bot()


class Duels(Tables):
    def on_join(self, player):
        self.room.locked = len(self.players) == 2


def test_a_lock_in_on_join_stops_those_who_came_in_the_same_tick():
    sim = Simulation(Duels)
    clients = [sim.join() for _ in range(4)]
    sim.run(0.5)
    assert [client.error and client.error.cause for client in clients] == [
        None,
        None,
        *["locked"] * 2,
    ]
    assert len(sim.game.players) == 2


@pytest.mark.parametrize(("game", "seats"), [(Tables, 4), (SlowTables, 3), (Duels, 2)])
def test_many_who_ask_at_once_fill_the_fewest_rooms(game, seats):
    sim, maps = Simulation(game, rooms=True, seed=2), ["ice", "sand"] * 12
    clients = [sim.join(Link.named("typical"), fps=10, room=tw.AnyRoom({"map": m})) for m in maps]
    run_until(sim, lambda: all(client.connected or client.error for client in clients))
    assert [client.error or client.game.map for client in clients] == maps
    assert list(Counter(client.room for client in clients).values()) == [seats] * (24 // seats)


def test_a_list_comes_in_pages(sim, monkeypatch):
    monkeypatch.setattr("tickwire.server.room_directory.ROOMS_A_PAGE", 2)
    for name in "abcde":
        enter(sim, tw.NewRoom(name, {"map": "sand" if name == "b" else "ice"}))
    first = sim.list_rooms({"map": ["ice", "grass"]})
    rest = sim.list_rooms({"map": ["ice", "grass"]}, after=first[-1])
    assert (names(first), names(rest)) == (["a", "c"], ["d", "e"])


def test_the_directory_agrees_with_a_plain_search():
    rng, directory, rooms = random.Random(1), RoomDirectory(), {}
    values = [0, 1, True, "a", None, 2.5, ("a", 1), ()]

    def some():
        return {key: rng.choice(values) for key in rng.sample("xyz", rng.randrange(3))}

    def terms(value):
        return {(type(v) is bool, v) for v in (value if isinstance(value, tuple) else [value])}

    for _ in range(1500):
        directory.remove(slot := rng.randrange(150))
        rooms.pop(slot, None)
        for _ in range(rng.randrange(3)):
            flags = rng.random() < 0.2, rng.random() < 0.2
            rooms[slot] = RoomInfo(str(slot), rng.randrange(3), 2, *flags, some(), slot)
            room = rooms[slot]
            report = RoomReport(room.players, 2, flags[0], False, flags[1], room.details)
            directory.put(room.name, slot, report)
        where, after = some(), rng.randrange(-1, 150)
        matching = [
            room
            for _, room in sorted(rooms.items())
            if all(terms(room.details.get(k, ())) & terms(v) for k, v in where.items())
        ]
        assert directory.page(where, after) == [r for r in matching if r.slot > after][:50]
        free = [r for r in matching if r.players < 2 and not (r.locked or r.has_password)]
        assert directory.find(where) == (free[0] if free else None)


@pytest.mark.parametrize(
    ("room", "words"),
    [
        (tw.NewRoom(options={"map": {"a": 1}}), "must be text"),
        (tw.NewRoom(options={"map": "x" * 600}), "too long"),
        (tw.NewRoom(options={"map": float("nan")}), "finite"),
        (tw.AnyRoom(["map"]), "are a dict"),
        (7, "name of a room"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_sent(room, words):
    with pytest.raises((TypeError, ValueError), match=words):
        tw.connect(Tables, "127.0.0.1:9", room=room)


def test_a_server_of_one_game_says_that_it_has_no_rooms_but_can_be_locked():
    sim = Simulation(Tables)
    assert "has no rooms" in enter(sim, tw.AnyRoom()).error.reason
    sim.game.room.locked = True
    assert enter(sim, "").error.cause == "locked"
    assert enter(sim, "", ticket=tw.types.Ticket(tw.types.Account("late"), match="m")).connected


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.processes)])
def test_rooms_are_listed_and_found_over_real_sockets(workers):
    class Newer(Tables):
        game_version = "2"

    with contextlib.ExitStack() as stack:
        server = stack.enter_context(tw.RoomServer(Tables, 0, workers=workers, password="pw"))
        address, wanted = server.start().invite, tw.AnyRoom({"map": "ice"})
        clients = [
            stack.enter_context(tw.connect(Tables, address, room=wanted, password="pw"))
            for _ in range(6)
        ]
        play_until(lambda: all(client.connected for client in clients), *clients)
        search = tw.list_rooms(Tables, address, {"ids": 2}, password="pw")
        play_until(lambda: search.done, *clients)
        assert {room.name: room.players for room in search.result()} == Counter(
            client.room for client in clients
        )
        assert [room.players for room in search.result()] == [4, 2]
        full = tw.connect(Tables, address, room=search.result()[0], password="pw")
        assert failure(full).cause == "full"
        for game, password, cause in (Tables, None, "password"), (Newer, "pw", "version"):
            with pytest.raises(tw.Disconnected) as caught:
                tw.list_rooms(game, address, password=password).result()
            assert caught.value.cause == cause
