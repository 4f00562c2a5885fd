"""A server says who is playing there, and learns whom it must put out."""

import pytest
from arena import Arena
from hypothesis import given
from hypothesis import strategies as st
from live_matches import Server, rows
from support import failure, play_until

import tickwire as tw
from tickwire.backend import Agent, agent
from tickwire.backend.changes import Changes, ChangeTracker
from tickwire.backend.service import heartbeats, server_list, tables


@pytest.mark.parametrize(
    "kind", ["plain", "rooms", pytest.param("workers", marks=pytest.mark.processes)]
)
def test_a_ban_puts_an_account_out_and_spoils_its_tickets(site, kind, monkeypatch):
    monkeypatch.setattr(agent, "_BUSY_BEAT_EVERY", 0.05)
    room = "" if kind == "plain" else "cellar"
    server = (
        tw.RoomServer(Arena, 0, workers=int(kind == "workers")) if room else tw.Server(Arena, 0)
    )
    listing = site.exits.enter_context(Agent(server, site.url, site.server.token))
    site.exits.enter_context(server.start())
    play_until(lambda: listing.listed)
    cheat, honest = site.player(), site.player()
    tickets = [
        each(f"POST /servers/{listing.id}/tickets")["ticket"] for each in (cheat, honest, cheat)
    ]
    clients = [site.exits.enter_context(tw.connect(Arena, t, room=room)) for t in tickets[:2]]

    def is_attended_by(*players):
        found = {row.account: row.room for row in rows(site, "attendance")}
        return found == {player.id: room for player in players}

    play_until(lambda: is_attended_by(cheat, honest), *clients)
    site.database.write(lambda db: server_list.unlist(db, tables.servers.c.id == listing.id))
    play_until(lambda: is_attended_by(cheat, honest), *clients)
    listing.backend.ban(cheat.id, "aimbot", 600).result()
    for client in (clients[0], tw.connect(Arena, tickets[2], room=room)):
        error = failure(client)
        assert (error.cause, error.reason) == ("banned", "banned for 10 min: aimbot")
    play_until(lambda: is_attended_by(honest), clients[1])
    site.server(f"DELETE /accounts/{cheat.id}/ban")
    with tw.connect(
        Arena, cheat(f"POST /servers/{listing.id}/tickets")["ticket"], room=room
    ) as back:
        play_until(lambda: is_attended_by(cheat, honest) and back.connected, back, clients[1])


def test_a_server_that_is_unlisted_during_its_heartbeat_is_asked_for_everything(site, monkeypatch):
    server, follow = Server(site, queue=None), heartbeats._follow
    assert not server.admit(None, site.player())["resync"]

    def follow_and_unlist(db, id, *others):
        resync = follow(db, id, *others)
        server_list.unlist(db, tables.servers.c.id == id)
        return resync

    monkeypatch.setattr(heartbeats, "_follow", follow_and_unlist)
    assert server.beat()["resync"] == ["attendance", "room_list"]


def test_a_server_that_is_not_trusted_speaks_and_hears_only_of_its_own_players(site):
    server = Server(site, site.credential("community", trusted=False), queue=None)
    trusted, guest, stranger = Server(site, queue=None), site.player(), site.player()
    guest(f"POST /servers/{server.id}/tickets")
    server.admit("0" * 32, guest, stranger)
    assert [(row.account, row.match_id) for row in rows(site, "attendance")] == [(guest.id, None)]
    for player in (guest, stranger):
        site.server(f"PUT /accounts/{player.id}/ban", {})

    def banned(server):
        return {ban["account"] for ban in server.beat()["banned"]}

    assert (banned(server), banned(trusted)) == ({guest.id}, {guest.id, stranger.id})
    site.server(f"DELETE /accounts/{stranger.id}/ban")
    assert banned(trusted) == {guest.id}
    for _ in range(4):
        site.ahead += 16
        found = banned(server), banned(trusted)
    assert found == ({guest.id}, set())


def test_changes_that_are_out_of_order_are_not_applied(site):
    server, player = Server(site, queue=None), site.player()
    server.beat()

    def send(sequence, **changes):
        attendance = {"sequence": sequence, **changes}
        answer = site.server("PUT /servers", server.fields | {"attendance": attendance})
        return answer["resync"], len(rows(site, "attendance"))

    assert send(2, changed={player.id: ["", None], "no account": ["", None]}) == ([], 1)
    assert send(4, removed=[player.id]) == send(1, resync={}) == (["attendance"], 1)
    assert send(3, removed=[player.id]) == ([], 0)


tables_of = st.dictionaries(st.sampled_from("abcdefg"), st.integers(0, 2))


@given(
    st.lists(st.tuples(tables_of, st.sampled_from(["ok", "ok", "lost", "unanswered"]))), tables_of
)
def test_a_copy_catches_up_whatever_is_lost_and_then_costs_nothing(steps, last):
    tracker, copy, sequence = ChangeTracker(Changes[int], at_once=2), {}, 0
    for table, fate in [*steps, *[(last, "ok")] * 12]:
        changes, staying = tracker.take(table), copy.keys() & table.keys()
        if is_applied := fate != "lost" and changes.follows(sequence):
            removed, sequence = changes.removed_from(copy), changes.sequence
            copy = {key: row for key, row in copy.items() if key not in removed} | changes.changed
            assert staying <= copy.keys() and (changes.more or copy == table)
        if not (is_applied and fate == "ok"):
            tracker.resync()
    assert (copy, changes.changed, changes.removed, changes.resync) == (last, {}, [], None)
