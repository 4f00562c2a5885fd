"""The routes of friends with a body for each, by who may call them, for `test_access.py`."""

from friendships import befriend, put_online, run_tasks, say

ANYONE = {}
# Anyone may send the victim a request, so `person` is the victim's friend. `test_friends.py` aims
# these routes at the victim.
PLAYERS = {
    "GET /friends": None,
    "DELETE /friends/{person}": None,
    "PUT /friends/{person}": None,
    "GET /invitations": None,
    "POST /invitations": {"account": "{account}"},
    "POST /invitations/{invitation}/accept": None,
    "DELETE /invitations/{invitation}": None,
    "GET /chats/{chat}/messages": None,
    "POST /chats/{chat}/messages": {"text": "hello"},
    "DELETE /blocks/{person}": None,
    "PUT /blocks/{person}": None,
    "PUT /account/display-name": {"display_name": "Victim"},
}
SERVERS = {}


def furnish(site, victim, friend):
    """Give the victim one of everything. Returns path parameters, and what others must not see."""
    pal, lobby = site.player(), victim("GET /group")
    befriend(victim, pal)
    victim(f"PUT /blocks/{site.player().id}")
    party = pal("POST /parties", {})
    invitation = pal("POST /invitations", {"account": victim.id})
    say(victim, lobby["id"], "said in the lobby")
    say(pal, victim.id, "said to the victim")
    for each in (victim, pal):
        put_online(site, each.id)
    run_tasks(site)  # Otherwise the notice that the friend is online could come at any time.
    names = {"person": pal.id, "invitation": invitation["id"], "chat": lobby["id"]}
    return names, ["said in the lobby", "said to the victim", party["code"], party["id"]]
