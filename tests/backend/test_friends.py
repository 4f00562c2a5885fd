"""Requests, blocks, who is online, display names, and what is exported and deleted."""

import json

import pytest
from backend_instances import at_once, error_of
from friendships import befriend, heard, news, put_online, run_tasks, say, states, texts
from matchmaking import matched, with_queue
from support import play_until

from tickwire.backend.service import friend_status, friends
from tickwire.backend.service.schema import metadata


def test_a_request_is_sent_by_name_id_or_person_and_accepted_declined_or_withdrawn(site):
    red, guest = site.signed_in("Red"), site.signed_in()

    def both():
        return [[each.state for each in client.friends().result()] for client in (red, guest)]

    waiting = red.notices()
    assert guest.add_friend("red").result().id == red.account.id
    assert [notice.kind for notice in waiting.result()] == ["requests"]
    assert both() == [["received"], ["sent"]]
    red.remove_friend(guest.account.id).result()
    assert both() == [[], []]
    assert [(n.kind, n.subject) for n in guest.notices().result()] == [("friend", red.account.id)]

    red.add_friend(guest.account.id)
    red.remove_friend(guest.account).result()
    assert both() == [[], []]
    red.add_friend(guest.account).result()
    assert guest.add_friend(guest.friends().result()[0]).result().state == "friend"
    assert both() == [["friend"], ["friend"]]
    red.block(guest.account).result()
    assert both() == [["blocked"], []]
    assert error_of(red.add_friend(guest.account)) == "blocked"
    red.unblock(guest.account).result()
    assert both() == [[], []]

    assert error_of(red.add_friend("Red")) == error_of(red.block(red.account)) == "invalid"
    assert error_of(red.add_friend("Nobody")) == error_of(red.add_friend("0" * 32)) == "not_found"
    with pytest.raises(TypeError, match="a Person, an id or a name"):
        red.add_friend(7)


def test_a_name_that_copies_an_id_does_not_get_that_accounts_requests(site):
    red, guest = site.signed_in(), site.player()
    site.player(guest.id)
    assert red.add_friend(guest.id).result().id == guest.id


def test_requests_and_blocks_that_cross_leave_both_lists_in_agreement(site):
    for _ in range(3):
        red, blue = site.player(), site.player()
        asking = [lambda a=a, b=b: a(f"PUT /friends/{b.id}") for a, b in ((red, blue), (blue, red))]
        at_once(asking)
        assert (states(red), states(blue)) == ({blue.id: "friend"}, {red.id: "friend"})
        blue(f"DELETE /friends/{red.id}")
        blue(f"PUT /friends/{red.id}")
        at_once([asking[0], lambda red=red, blue=blue: blue(f"PUT /blocks/{red.id}")])
        assert states(blue) == {red.id: "blocked"}
        assert states(red) in ({}, {blue.id: "sent"})


def test_a_stranger_cannot_read_or_change_anything_of_a_players(site):
    victim, pal, stranger = site.player(), site.player(), site.player()
    befriend(victim, pal)
    victim(f"PUT /blocks/{pal.id}")
    stranger("POST /parties", {})
    before = victim("GET /account/export")
    stranger(f"DELETE /friends/{victim.id}", expect=404)
    stranger(f"DELETE /blocks/{pal.id}", expect=404)
    stranger("POST /invitations", {"account": victim.id}, 404)
    stranger(f"GET /chats/{victim.id}/messages", expect=404)
    say(stranger, victim.id, "hello", 404)
    stranger(f"PUT /blocks/{victim.id}")
    stranger(f"DELETE /blocks/{victim.id}")
    assert victim("GET /account/export") == before
    for _ in range(2):  # Asking twice does not accept on the victim's behalf.
        assert stranger(f"PUT /friends/{victim.id}")["state"] == "sent"


def test_a_blocked_player_sees_just_what_an_ignored_one_does(site):
    def experience(rebuff):
        pest, target = site.player(), site.player()
        befriend(pest, target)
        pest("POST /parties", {})
        pest("POST /invitations", {"account": target.id})
        target(f"{rebuff}/{pest.id}")
        put_online(site, target.id)
        before = news(target)
        calls = [
            *[(f"PUT /friends/{target.id}", None)] * 6,
            ("POST /invitations", {"account": target.id}),
            (f"POST /chats/{target.id}/messages", {"text": "hello"}),
            ("POST /turn-matches", {"game": "bids", "invited": [target.id]}),
            ("GET /friends", None),
        ]
        answers = [pest(line, body, None) for line, body in calls]
        pest(f"POST /turn-matches/{answers[-2].json()['id']}/resign")
        export = pest("GET /account/export") | {"notices": heard(pest)}
        seen = [*(each.json() for each in answers), export]
        reached = news(target) != before, bool(target("GET /turn-matches"))
        assert target("GET /invitations") == []
        return [each.status_code for each in answers], without_ids_and_times(seen), reached

    *ignored, reached = experience("DELETE /friends")
    assert reached == (True, True)
    assert experience("PUT /blocks") == (*ignored, (False, False))
    assert ignored[0] == [200] * 4 + [429, 429, 404, 404, 200, 200]


def without_ids_and_times(value):
    if isinstance(value, dict):
        return {key: without_ids_and_times(each) for key, each in value.items() if key != "code"}
    if isinstance(value, list | tuple):
        return [without_ids_and_times(each) for each in value]
    if isinstance(value, str):
        return [word for word in value.split() if len(word) != 32]
    return None if isinstance(value, float) else value


def test_strangers_cannot_fill_a_list_and_every_list_is_bounded(site, monkeypatch):
    for name, most in {"FRIENDS": 3, "SENT": 2, "RECEIVED": 2, "BLOCKED": 1}.items():
        monkeypatch.setattr(friends, f"MAX_{name}", most)
    star, *fans = (site.player() for _ in range(6))
    for fan in fans:
        fan(f"PUT /friends/{star.id}")
    assert states(star) == {fans[3].id: "received", fans[4].id: "received"}
    assert heard(star) == [("requests", "")]
    assert fans[0](f"PUT /friends/{star.id}")["state"] == "sent"
    assert list(states(star)) == [fans[4].id, fans[0].id]

    for fan in fans[:3]:
        assert star(f"PUT /friends/{fan.id}")["state"] == "friend"
    assert "3 friends" in star(f"PUT /friends/{fans[4].id}", expect=409)["message"]
    fans[4](f"PUT /friends/{fans[0].id}")
    assert "2 unanswered" in fans[4](f"PUT /friends/{fans[1].id}", expect=409)["message"]
    star(f"PUT /blocks/{fans[4].id}")
    assert star(f"PUT /blocks/{fans[3].id}", expect=409)["error"] == "quota"


def test_friends_see_where_one_is_and_no_secret(site, monkeypatch):
    red, blue, asker = site.player(), site.player(), site.player()
    server = site.game_server(name="Dunes")[1]["id"]
    befriend(red, blue)
    asker(f"PUT /friends/{red.id}")

    def seen(by=blue):
        (entry,) = by("GET /friends")
        return entry["online"], entry["playing"], entry["group"]

    put_online(site, red.id, 0)
    assert seen() == (False, None, None)
    lobby = red("POST /lobbies", {"game": "Arena", "name": "private", "listed": False})
    put_online(site, red.id, 5)
    group = {"id": lobby["id"], "kind": "lobby", "game": "Arena", "seats": 4, "taken": 1}
    assert seen() == (True, None, group | {"name": None})
    site.ahead += 5
    assert seen() == (False, None, None)

    red("POST /lobbies", {"game": "Arena", "name": "All welcome"})
    put_online(site, red.id, server=server, room="attic")
    playing = {"game": "Arena", "server": server, "server_name": "Dunes"}
    assert seen()[:2] == (True, playing | {"room": None, "in_match": False})
    assert seen()[2]["name"] == "All welcome"
    assert seen(asker) == (False, None, None)
    monkeypatch.setattr(friend_status, "listed_room", lambda db, server, room: True)
    assert seen()[1]["room"] == "attic"
    put_online(site, red.id, server=server, room="a" * 32, match="a" * 32)
    assert seen()[1] == playing | {"room": None, "in_match": True}
    site.ahead += 20  # The server is no longer listed.
    assert seen() == (False, None, None)


def test_online_friends_are_told_when_one_comes_moves_and_goes(site):
    red, blue, offline, asker = (site.player() for _ in range(4))
    server = site.game_server()[1]["id"]
    befriend(red, blue)
    befriend(red, offline)
    asker(f"PUT /friends/{red.id}")
    for each in (blue, asker):
        put_online(site, each.id)

    def latest():
        return [each["number"] for each in blue("GET /notices") if each["kind"] == "status"]

    for place in ({}, {"server": server}, {"server": server, "room": "attic"}, {"seconds": 0}):
        run_tasks(site)
        before = latest()
        put_online(site, red.id, **place)
        play_until(lambda before=before: latest() != before)  # The backend's own task sends it.
    before = latest()
    run_tasks(site)
    assert (latest(), len(before)) == (before, 1)
    assert heard(offline, "status") == heard(asker, "status") == []


def test_a_banned_account_is_offline_and_cannot_be_reached(site):
    red, blue, stranger = site.player(), site.player(), site.player()
    befriend(red, blue)
    blue("POST /parties", {})
    put_online(site, red.id, server=site.game_server()[1]["id"])
    invitation = red("POST /invitations", {"account": blue.id})
    site.server(f"PUT /accounts/{red.id}/ban", {})
    assert [(each["online"], each["playing"]) for each in blue("GET /friends")] == [(False, None)]
    assert blue("GET /invitations") == []
    blue(f"POST /invitations/{invitation['id']}/accept", expect=404)
    refusals = (
        say(blue, red.id, "hello", 409),
        blue("POST /invitations", {"account": red.id}, 409),
        stranger(f"PUT /friends/{red.id}", expect=409),
    )
    assert {each["error"] for each in refusals} == {"not_available"}
    site.server(f"DELETE /accounts/{red.id}/ban")
    say(blue, red.id, "welcome back")
    assert texts(red, blue.id) == ["welcome back"]


def test_a_display_name_is_shown_wherever_a_person_is(site):
    guest, blue = site.signed_in(), site.player()
    id = guest.account.id
    assert guest.account.shown_name == f"Guest {id[:4]}"
    blue(f"PUT /friends/{id}")
    guest.add_friend(blue.id)
    party = guest.new_party().result()
    blue("POST /group/join", {"code": party.code})
    last = blue("GET /notices")[-1]["number"]
    assert guest.set_display_name("  Red  Fox ").result() == guest.account
    assert (guest.account.name, guest.account.shown_name) == (None, "Red Fox")
    assert {"friend", "group"} <= {each["kind"] for each in blue("GET /notices", after=last)}

    site.server("PUT /boards", {"name": "wins"})
    site.server("POST /boards/wins/scores", {"value": 1, "account": id})
    with_queue(site, teams=1, size=2)
    guest.set_ready()
    blue("PUT /group/ready", {"ready": True})
    guest.find_match("q", region="default").result()
    shown = [
        blue("GET /friends")[0],
        blue("GET /group")["members"][0],
        blue("GET /boards/wins/top")["scores"][0]["account"],
        matched(blue)["teams"][0][0],
        blue("POST /turn-matches", {"game": "bids", "invited": [id]})["seats"][1]["account"],
    ]
    assert [each["display_name"] for each in shown] == ["Red Fox"] * 5
    assert guest.register("red fox", "long enough").result().display_name == "Red Fox"
    assert guest.set_display_name(None).result().shown_name == "red fox"


def test_a_display_name_is_checked_and_is_never_anothers_login_name(site):
    guest, red = site.player(), site.player("Red")

    def choose(player, name, expect=200):
        return player("PUT /account/display-name", {"display_name": name}, expect)

    for bad in (" ", "x" * 33, "a\nb", "a\0", "Red\u200b", "\u202edeR", "\u3164", "\u2800"):
        assert choose(guest, bad, 422)["message"].startswith("display_name: ")
    for same in ("Red", " rED ", "\uff32ed"):
        assert choose(guest, same, 409)["error"] == "name_taken"
    choose(red, "RED")
    choose(red, "Blue")
    choose(guest, "blue")
    site.player("BLUE")
    assert [each("GET /account")["display_name"] for each in (guest, red)] == [None, None]

    at_once([lambda: choose(guest, "Green", None), lambda: site.player("Green")])
    assert guest("GET /account")["display_name"] is None
    for number in range(8):
        choose(red, f"Red {number}")
    choose(red, "Red 9", 429)


def test_all_of_it_is_exported_and_deleted_with_the_account(site):
    red, blue, asked, pest, blocker = (site.player() for _ in range(5))
    red("PUT /account/display-name", {"display_name": "Red Fox"})
    befriend(red, blue)
    red(f"PUT /friends/{asked.id}")
    red(f"PUT /blocks/{pest.id}")
    blocker(f"PUT /blocks/{red.id}")
    party = red("POST /parties", {})
    asked("POST /group/join", {"code": party["code"]})
    invitation = red("POST /invitations", {"account": blue.id})
    say(red, party["id"], "from red to all")
    say(asked, party["id"], "from another to all")
    say(blue, red.id, "from blue to red")
    say(red, blue.id, "from red to blue")
    put_online(site, red.id)
    run_tasks(site)

    export = red("GET /account/export")
    assert (export["version"], export["account"]["display_name"]) == (1, "Red Fox")
    listed = [(each["id"], each["state"]) for each in export["friends"]]
    assert listed == [(blue.id, "friend"), (asked.id, "sent"), (pest.id, "blocked")]
    assert [each["id"] for each in export["invitations"]] == [invitation["id"]]
    assert [each["text"] for each in export["messages"]] == [
        "from red to all",
        "from blue to red",
        "from red to blue",
    ]
    assert export["status"]["online"]
    assert blocker.id not in json.dumps(export)

    last = blue("GET /notices")[-1]["number"]
    red("POST /account/delete")
    stored = repr(site.database.read(lambda db: [db.find(t) for t in metadata.sorted_tables]))
    assert not [
        trace for trace in (red.id, "Red Fox", "red fox", "red to", "to red") if trace in stored
    ]
    assert texts(asked, party["id"]) == ["from another to all"]
    # The notices that went were Blue's latest, and still no number is used again.
    assert [(n["kind"], n["subject"]) for n in news(blue, last)] == [("friend", "")]
    assert states(blue) == states(asked) == states(blocker) == {}
