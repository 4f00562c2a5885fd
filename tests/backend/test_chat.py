"""Chat between friends, and within a party or lobby."""

import pytest
from backend_instances import at_once, error_of
from friendships import befriend, heard, run_tasks, say, texts

from tickwire.backend.service import notices
from tickwire.backend.service.friend_tables import messages


def stored(site):
    return site.database.read(lambda db: db.count(messages))


def test_friends_talk_and_page_through_what_was_said(site):
    befriend(red := site.signed_in("Red"), blue := site.signed_in())
    blue.notices(0).result()
    waiting = blue.notices()
    sent = [red.send_message(blue.account, str(number)).result() for number in range(4)]
    assert ("message", red.account.id) in [
        (each.kind, each.subject) for each in waiting.result() + blue.notices(0).result()
    ]
    sent.append(blue.send_message("Red", "4").result())
    assert red.messages(blue.account).result() == blue.messages(red.account.id).result() == sent
    assert blue.messages("Red", 2).result() == sent[3:]
    assert blue.messages("Red", 2, before=sent[3]).result() == sent[1:3]
    assert blue.messages("Red", 2, after=sent[0].id).result() == sent[1:3]
    assert blue.messages("Red", after=sent[-1]).result() == []
    assert error_of(blue.messages("Red", 101)) == "invalid"
    with pytest.raises(TypeError, match="a message is a str"):
        blue.send_message("Red", None)

    red.remove_friend(blue.account).result()
    assert error_of(blue.messages("Red")) == error_of(blue.send_message("Red", "?")) == "not_found"


def test_a_conversation_is_read_only_by_its_two_friends(site):
    red, blue, green = site.player(), site.player(), site.player()
    befriend(red, blue)
    befriend(red, green)
    say(red, blue.id, "between us")
    assert texts(green, red.id) == texts(red, green.id) == []
    green(f"GET /chats/{blue.id}/messages", expect=404)


def test_text_stays_text_and_is_bounded(site):
    befriend(red := site.player(), blue := site.player())
    good = [
        "<b>&amp;</b> '; DROP TABLE messages; -- %s {0}",
        " \U0001f469\u200d\U0001f680 ",
        "é" * 500,
    ]
    for text in good:
        say(red, blue.id, text)
    for text in ("", "  ", "x" * 501, "a\nBlue: b", "\x1b[2J", "a\0", "\u202eabc"):
        assert say(red, blue.id, text, 422)["message"].startswith("text: ")
    assert texts(blue, red.id) == good


def test_the_last_hundred_are_kept_for_thirty_days_and_push_out_no_notice(site, monkeypatch):
    monkeypatch.setattr(notices, "KEPT", 5)
    befriend(red := site.player(), blue := site.player())
    match = red("POST /turn-matches", {"game": "bids", "invited": [blue.id]})["id"]
    for number in range(102):
        if number and number % 30 == 0:
            assert say(red, blue.id, "too fast", 429)["error"] == "too_many"
            site.ahead += 60
        last = say(red, blue.id, str(number))
    assert texts(blue, red.id) == [str(number) for number in range(2, 102)]
    assert stored(site) == 100
    assert heard(blue, "invited", "message") == [("invited", match), ("message", red.id)]
    for _ in range(6):
        red("POST /turn-matches", {"game": "bids", "invited": [blue.id]})
    assert [kind for kind, _ in heard(blue)] == ["invited"] * 5

    site.ahead += 29.9 * 24 * 3600
    assert len(texts(blue, red.id)) == 100
    site.ahead += 0.1 * 24 * 3600
    assert texts(blue, red.id) == []
    run_tasks(site)
    assert stored(site) == 0
    say(red, blue.id, "still there?")
    assert texts(blue, red.id, after=last["id"]) == ["still there?"]


def test_a_group_talks_without_those_who_have_left_or_whom_one_blocks(site):
    red, blue, pest = site.player(), site.player(), site.player()
    party = red("POST /parties", {})
    chat = party["id"]
    say(red, chat, "first")
    for each in (blue, pest):
        each("POST /group/join", {"code": party["code"]})
    blue(f"PUT /blocks/{pest.id}")
    say(pest, chat, "noise")
    assert (heard(red, "message"), heard(blue, "message")) == ([("message", chat)], [])
    say(blue, chat, "hello")
    assert texts(red, chat) == texts(pest, chat) == ["first", "noise", "hello"]
    assert texts(blue, chat) == ["first", "hello"]

    red(f"DELETE /group/members/{pest.id}")
    before = pest("GET /notices")
    at_once(lambda each=each: say(each, chat, "at last") for each in (red, blue) * 2)
    assert texts(red, chat).count("at last") == 4
    pest(f"GET /chats/{chat}/messages", expect=404)
    say(pest, chat, "more noise", 404)
    assert pest("GET /notices") == before
    assert "at last" not in repr(pest("GET /account/export"))
    for each in (red, blue):
        each("DELETE /group")
    assert stored(site) == 0
