"""Invitations from a friend to a party, a lobby or a room."""

import pytest
from backend_instances import at_once, error_of
from friendships import befriend, heard, put_online, run_tasks

from tickwire.backend.service.friend_tables import invitations


@pytest.fixture
def pair(site):
    befriend(red := site.player(), blue := site.player())
    return red, blue


def invite(sender, friend, expect=200, **more):
    return sender("POST /invitations", {"account": friend.id, **more}, expect)


def accept(player, invitation, expect=200):
    return player(f"POST /invitations/{invitation['id']}/accept", expect=expect)


def test_an_invitation_to_a_group_is_declined_or_accepted_once(site):
    befriend(red := site.signed_in(), blue := site.signed_in())
    assert error_of(red.invite(blue.account)) == "not_found"
    with pytest.raises(ValueError, match='"group" or your "room"'):
        red.invite(blue.account, "match")
    lobby = red.new_lobby("Arena", "private", listed=False).result()
    red.invite(blue.account).result()
    (invitation,) = blue.invitations().result()
    assert (invitation.kind, invitation.sender, invitation.group.name) == (
        "lobby",
        red.account,
        None,
    )
    assert lobby.code not in invitation.model_dump_json()
    assert error_of(red.accept_invitation(invitation)) == "not_found"
    blue.decline_invitation(invitation).result()
    assert ("declined", blue.account.id) in [(n.kind, n.subject) for n in red.notices().result()]
    assert error_of(blue.accept_invitation(invitation)) == "not_found"

    blue.new_party()
    red.invite(blue.account, to="group").result()
    id = [each.subject for each in blue.notices().result() if each.kind == "invitation"][-1]
    joined = blue.accept_invitation(id).result()
    assert (joined.id, joined.members[1].id) == (lobby.id, blue.account.id)
    assert error_of(blue.accept_invitation(id)) == "not_found"


def test_an_invitation_lasts_ten_minutes_and_while_its_sender_is_there(site, pair):
    red, blue = pair
    server = site.game_server()[1]["id"]
    put_online(site, red.id, server=server, room="attic")
    red("POST /parties", {})
    to_party, to_room = invite(red, blue), invite(red, blue, to="room")
    assert [each["kind"] for each in blue("GET /invitations")] == ["room", "party"]
    assert "attic" not in repr([blue("GET /invitations"), blue("GET /account/export")])
    red("POST /parties", {})
    put_online(site, red.id, server=server, room="cellar")
    assert blue("GET /invitations") == []
    accept(blue, to_party, 404)
    accept(blue, to_room, 404)

    invite(red, blue)
    latest = invite(red, blue)
    site.ahead += 590
    assert [each["id"] for each in blue("GET /invitations")] == [latest["id"]]
    site.ahead += 10
    assert blue("GET /invitations") == []
    accept(blue, latest, 404)
    run_tasks(site)
    assert site.database.read(lambda db: db.count(invitations)) == 0


def test_an_invitation_does_not_get_past_the_rules_of_a_group(site, pair):
    red, blue = pair
    befriend(red, green := site.player())
    red("POST /parties", {"seats": 2})
    made = {each: invite(red, each) for each in (blue, green)}
    answers = at_once(lambda each=each: accept(each, made[each], None) for each in made)
    assert sorted(each.status_code for each in answers) == [200, 409]
    first, second = (blue, green) if answers[0].is_success else (green, blue)
    red(f"DELETE /group/members/{first.id}")
    assert accept(first, invite(red, first), 403)["error"] == "forbidden"
    assert accept(second, made[second])["taken"] == 2  # The group has a new code by now.


@pytest.mark.parametrize("rebuff", ["PUT /blocks", "DELETE /friends"])
def test_invitations_end_with_the_friendship(site, pair, rebuff):
    red, blue = pair
    for each in pair:
        each("POST /parties", {})
    to_blue, to_red = invite(red, blue), invite(blue, red)
    blue(f"{rebuff}/{red.id}")
    accept(blue, to_blue, 404)
    accept(red, to_red, 404)
    assert heard(red, "declined") == []


def test_nobody_is_invited_to_a_match_or_too_often(site, pair):
    red, blue = pair
    invite(red, blue, 404, to="room")
    put_online(site, red.id, server=site.game_server()[1]["id"], room="a" * 32, match="a" * 32)
    assert "a match" in invite(red, blue, 403)["message"]
    put_online(site, red.id, server=site.game_server(queue="q")[1]["id"])
    invite(red, blue, 403, to="room")
    invite(red, blue, 404, to="group")
    red("POST /parties", {})
    for _ in range(20):
        invite(red, blue)
    invite(red, blue, 429)
    assert len(blue("GET /invitations")) == 1
