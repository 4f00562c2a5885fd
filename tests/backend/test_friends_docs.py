"""The examples of docs/friends.md, run against a real backend and a real game server."""

from arena import Arena
from friendships import put_online
from matchmaking import listed
from support import play_until
from test_backend_docs import blocks, run


def test_the_examples_of_friends_invitations_and_chat(site, capsys):
    meeting, joining, reading = blocks("friends")
    red, blue = site.signed_in(), site.signed_in("Blue")
    party = run(meeting, red=red, blue=blue)["party"]
    assert capsys.readouterr().out == "Red Fox received\nRed Fox: ready?\n"

    new_messages = run(reading)["new_messages"]
    assert [each.text for each in new_messages(blue)] == ["ready?"]
    red.send_message(party, "go")
    red.send_message("Blue", "psst").result()
    assert [each.text for each in new_messages(blue)] == ["go", "psst"]

    server, _ = listed(site, tickets_only=True)
    (listing,) = site.nobody("GET /servers")
    put_online(site, red.account.id, server=listing["id"])
    red.invite("Blue", to="room").result()
    with run(joining, blue=blue, Arena=Arena)["client"] as client:
        play_until(lambda: client.connected, client)
        assert server.call(lambda game: [p.account.name for p in game.players]).result() == ["Blue"]
