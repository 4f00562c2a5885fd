"""The rooms of several servers, listed and joined through a backend; bans; a lobby's details."""

from collections import Counter
from functools import partial

import pytest
from backend_instances import at_once, error_of
from room_game import Tables
from support import failure, play_until

import tickwire as tw
from tickwire.backend import Agent, Online, Queue
from tickwire.backend import agent as agent_module
from tickwire.backend.service import scheduled_tasks


@pytest.fixture(autouse=True)
def quick_heartbeats(monkeypatch):
    monkeypatch.setattr(agent_module, "_ROOMS_EVERY", 0.02)
    monkeypatch.setattr(agent_module, "_BEAT_EVERY", 0.1)


def serve(site, game=Tables, token=None, kind=tw.RoomServer, **options):
    server = kind(game, 0, **options)
    agent = site.exits.enter_context(Agent(server, site.url, token or site.server.token))
    site.exits.enter_context(server.start())
    play_until(lambda: agent.listed and server.occupancy().result().capacity)
    return server


def player(site, game=Tables):
    (backend := site.client(game=game)).sign_in().result()
    return backend


def enter(site, admission, game=Tables, **options):
    client = site.exits.enter_context(tw.connect(game, admission, **options))
    play_until(lambda: client.connected, client)
    return client


def test_rooms_on_two_servers_are_created_listed_and_joined(site):
    servers, (red, blue, green) = [serve(site), serve(site)], [player(site) for _ in range(3)]
    first = enter(site, red.join_room(tw.NewRoom("Rink", {"map": "ice"})))
    second = enter(site, blue.join_room(tw.NewRoom(options={"map": "sand"})).result())
    assert [server.stats.rooms for server in servers] == [1, 1]
    play_until(lambda: green.rooms({"ids": 1, "map": ["ice", "sand"]}).result()[1:], first, second)
    rink, other = green.rooms().result()
    assert (rink.name, rink.players, rink.details["map"]) == ("rink", 1, "ice")
    assert green.rooms(after=rink).result() == [other]
    assert error_of(green.join_room(tw.NewRoom("RINK"))) == "conflict"
    assert enter(site, green.join_room(rink).result().ticket).game.map == "ice"
    second.close()
    play_until(lambda: len(green.rooms().result()) == 1, first)
    assert error_of(green.join_room(other)) == "not_found"


def test_many_who_ask_at_once_fill_the_fewest_rooms(site):
    serve(site), serve(site)
    maps = ["ice", "sand"] * 4 + ["ice"]
    asks = [partial(player(site).join_room, tw.AnyRoom({"map": each})) for each in maps]
    tickets = at_once(lambda ask=ask: ask().result() for ask in asks)
    clients = [site.exits.enter_context(tw.connect(Tables, each)) for each in reversed(tickets)]
    play_until(lambda: all(client.connected for client in clients), *clients)
    assert [client.game.map for client in reversed(clients)] == maps
    counts = Counter(client.room for client in clients)
    assert sorted(counts.values()) == [1, 4, 4]
    looker = player(site)
    play_until(lambda: {r.name: r.players for r in looker.rooms().result()} == counts, *clients)


def test_whoever_arrives_first_opens_the_room_with_its_creator_s_options(site):
    serve(site)
    player(site).join_room(tw.NewRoom("a", {"map": "sand", "laps": [1, 2]})).result()
    finder = player(site).join_room(tw.AnyRoom({"map": ["ice", "sand"], "laps": 2}))
    assert ((client := enter(site, finder)).room, client.game.map) == ("a", "sand")


def test_a_guest_who_arrives_first_cannot_lock_out_the_creator_with_a_password(site):
    serve(site)
    admission = player(site).join_room(tw.NewRoom("a")).result()
    assert failure(tw.connect(Tables, player(site).join_room("a", password="x"))).cause == "room"
    assert enter(site, admission).room == "a"


def test_a_room_with_a_password_is_opened_again_by_name_if_it_has_just_closed(site):
    server, backend = serve(site), player(site)
    client = enter(site, backend.join_room(tw.NewRoom("a", password="x")).result())
    play_until(lambda: backend.rooms({"ids": 1}).result(), client)
    admission = backend.join_room("a", password="x").result()
    client.close()
    play_until(lambda: not server.stats.rooms)
    assert enter(site, admission).room == "a"


def test_a_seat_is_kept_for_a_while_and_an_account_keeps_only_one(site):
    serve(site)
    backend = player(site)
    for name in "abc":
        backend.join_room(tw.NewRoom(name)).result()
    assert [(room.name, room.players) for room in backend.rooms().result()] == [("c", 1)]
    site.ahead += 21
    scheduled_tasks.run(site.instances[0].service)
    play_until(lambda: site.nobody("GET /servers"))
    assert backend.rooms().result() == []


def test_a_hidden_room_and_a_password_keep_strangers_out_but_not_an_invited_friend(site):
    serve(site)
    owner, friend, stranger = player(site), player(site), player(site)
    client = enter(site, owner.join_room(tw.NewRoom("den", password="sesame", hidden=True)))
    assert stranger.rooms().result() == []
    assert enter(site, stranger.join_room(tw.AnyRoom())).room != "den"
    assert failure(tw.connect(Tables, stranger.join_room("den"))).cause == "password"
    assert enter(site, stranger.join_room("den", password="sesame")).room == "den"
    owner.add_friend(friend.account).result(), friend.add_friend(owner.account).result()
    play_until(lambda: friend.friends().result()[0].playing, client)
    assert "den" not in friend.friends().result()[0].model_dump_json()
    admission = friend.accept_invitation(owner.invite(friend.account).result())
    assert enter(site, admission).room == "den"


def test_an_invitation_opens_no_other_room(site):
    serve(site)
    owner, friend, other = player(site), player(site), player(site)
    enter(site, other.join_room(tw.NewRoom("vault", password="sesame")))
    client = enter(site, owner.join_room("porch"))
    owner.add_friend(friend.account).result(), friend.add_friend(owner.account).result()
    play_until(lambda: friend.friends().result()[0].playing, client)
    admission = friend.accept_invitation(owner.invite(friend.account).result())
    assert failure(tw.connect(Tables, admission, room="vault")).cause == "password"


def test_a_client_gets_only_the_rooms_of_its_version_and_none_that_drain(site):
    newer, newest = (type("Tables", (Tables,), {"game_version": each}) for each in "23")
    old = serve(site)
    serve(site, newer)
    client = enter(site, player(site).join_room(tw.AnyRoom()))
    assert player(site, newer).rooms().result() == []
    assert enter(site, player(site, newer).join_room(tw.AnyRoom()), newer).room != client.room
    late = player(site, newest)
    assert error_of(late.rooms()) == error_of(late.join_room(tw.AnyRoom())) == "update"
    old.drain()
    friend = player(site)
    play_until(lambda: not friend.rooms().result(), client)
    assert enter(site, friend.join_room(client.room)).player.id == 2


def test_a_server_that_is_not_trusted_is_sent_nobody(site, monkeypatch):
    monkeypatch.setattr("tickwire.backend.room_client._SERVER_PATIENCE", 0)
    server = serve(site, token=site.credential("community", trusted=False).token)
    enter(site, server.invite, room=tw.NewRoom("bait"))
    backend = player(site)
    assert backend.rooms().result() == []
    assert error_of(backend.join_room(tw.AnyRoom())) == "no_server"


@pytest.mark.parametrize("where", ["[]", '{"a": {"b": 1}}', "{", '{"": 1}'])
def test_a_bad_filter_is_refused(site, where):
    assert "where" in site.player()("GET /rooms", None, 422, game="a", where=where)["message"]


class Strict(Tables):
    @tw.rpc("server")
    def cheat(self):
        self.ban(self.caller, "cheating")


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.processes)])
def test_a_ban_from_one_game_removes_the_account_from_every_server(site, workers):
    serve(site, Strict, workers=workers), serve(site, Strict, workers=workers)
    cheat = player(site, Strict)
    here, there = (enter(site, cheat.join_room(name), Strict) for name in "ab")
    unspent = cheat.join_room("b").result()
    here.game.cheat()
    assert [failure(each).reason for each in (here, there)] == ["banned: cheating"] * 2
    assert failure(tw.connect(Strict, unspent)).cause == "banned"
    assert error_of(cheat.join_room("c")) == "banned"


class Custom(Tables, Online):
    queue = Queue(name="custom", teams=1, size=2, least=1)
    heard: str = ""

    def on_join(self, player):
        self.heard = f"{self.room.options['map']} {player.ticket.details['map']}"
        self.heard += f" {player.account.display_name}"


@pytest.mark.parametrize("kind", [tw.Server, tw.RoomServer])
def test_a_lobby_s_details_reach_its_game(site, kind):
    serve(site, Custom, kind=kind)
    leader = player(site, Custom)
    leader.set_display_name("Red")
    leader.new_lobby(details={"map": "ice"}).result()
    game = enter(site, leader.find_match("custom", region="default"), Custom).game
    assert (game.heard, game.map) == ("ice ice Red", "grass" if kind is tw.Server else "ice")
