"""Every route, from everyone who has no business with it. And Schemathesis, on all of them."""

import os
import re
import subprocess
import sys

import pytest
from friendships import befriend, put_online, run_tasks, say
from matchmaking import matched, with_queue

from tickwire.backend.service import tables

SECRET = "zqxj"
LOGIN = {"name": "Victim", "password": "a wrong guess"}
ANYONE = {
    "POST /accounts/guest": None,
    "POST /accounts": LOGIN,
    "POST /sessions": LOGIN,
    "GET /health": None,
    "PUT /codes": {"key": "0" * 64, "secret": "0" * 32},
    "POST /codes/lookup": {"key": "0" * 64, "code": "0000-0000"},
    "GET /servers": None,
    "GET /boards": None,
    "GET /boards/{board}/top": None,
    "GET /boards/{board}/around/{account}": None,
    "GET /accounts/{account}/storage/{key}": None,
}
# Anyone may send the victim a request, so `person` is the victim's friend. `test_friends.py` aims
# those routes at the victim, and `test_rooms.py` tries hidden rooms and passwords.
PLAYERS = {
    "GET /wallet": None,
    "GET /ledger": None,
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
    "PUT /presence/{client}": None,
    "DELETE /presence/{client}": None,
    "PUT /rematch": {},
    "DELETE /rematch": None,
    "GET /rooms": None,
    "POST /rooms/tickets": {"game": "Arena", "intent": "find"},
    "GET /account": None,
    "GET /accounts": None,
    "GET /account/export": None,
    "POST /account/upgrade": LOGIN,
    "PUT /account/password": {"password": "a wrong guess", "new_password": "another one"},
    "POST /sessions/current/renew": None,
    "DELETE /sessions/others": None,
    "GET /storage": None,
    "GET /storage/{key}": None,
    "PUT /storage/{key}": 1,
    "DELETE /storage/{key}": None,
    "GET /accounts/{account}/statistics": None,
    "POST /boards/{board}/scores": {"value": 1, "account": "{account}"},
    "GET /lobbies": None,
    "POST /group/join": {"code": "0000000000"},
    "GET /group": None,
    "PUT /group/ready": {"ready": False},
    "PUT /group/details": {"map": "other"},
    "DELETE /group": None,
    "POST /lobbies": {"game": "Arena"},
    "POST /parties": {},
    "DELETE /group/members/{account}": None,
    "PUT /matchmaking": {"queue": "q"},
    "GET /matchmaking": None,
    "DELETE /matchmaking": None,
    "DELETE /matchmaking/match": None,
    "POST /servers/{server}/tickets": None,
    "POST /turn-matches": {"game": "bids"},
    "GET /turn-matches": None,
    "GET /turn-matches/{match}": None,
    "POST /turn-matches/{match}/join": None,
    "POST /turn-matches/{match}/moves": {"turn": 1, "move": "a1"},
    "POST /turn-matches/{match}/resign": None,
    "GET /notices": None,
    "POST /account/delete": {"password": "a wrong guess"},
    "DELETE /sessions/current": None,
}
SERVERS = {
    "GET /accounts/{account}/wallet": None,
    "GET /accounts/{account}/ledger": None,
    "POST /writes": {"id": "theft"},
    "GET /matches/{match}/details": None,
    "PUT /accounts/{account}/ban": {},
    "DELETE /accounts/{account}/ban": None,
    "PUT /accounts/{account}/storage/{key}": 1,
    "DELETE /accounts/{account}/storage/{key}": None,
    "PUT /boards": {"name": "hidden", "listed": True},
    "POST /boards/{board}/seasons": None,
    "PUT /results/{match}": {},
    "PUT /queues": {"name": "q", "teams": 9},
    "PUT /servers": "{beat}",
    "DELETE /servers/{server}": None,
}


def test_every_route_is_in_those_tables(site):
    paths = site.http.get(f"{site.url}/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path[3:]}" for path, item in paths.items() for method in item}
    assert routes == {*ANYONE, *PLAYERS, *SERVERS}


def furnished(site):
    """A victim who has one of everything."""
    beat, victim, friend = with_queue(site, rooms=1, teams=1), site.player("Victim"), site.player()
    site.server("PUT /boards", {"name": "hidden", "listed": False, "players_write": True})
    victim("POST /boards/hidden/scores", {"value": 987654321})
    victim("PUT /storage/diary", SECRET)
    site.server(f"PUT /accounts/{victim.id}/storage/server/coins", SECRET)
    victim("PUT /matchmaking", {"queue": "q"})
    seat = matched(victim)
    lobby = victim("POST /lobbies", {"game": "Arena", "name": SECRET, "listed": False})
    match = victim("POST /turn-matches", {"game": "fleet", "invited": [friend.id]})["id"]
    friend(f"POST /turn-matches/{match}/join")
    names = {
        "account": victim.id,
        "board": "hidden",
        "match": match,
        "server": site.nobody("GET /servers")[0]["id"],
    }
    secrets = [
        SECRET,
        "987654321",
        "my_ships",
        "twt.",
        "argon2",
        lobby["code"],
        seat["id"],
        beat["secret"],
    ]
    wallets = {victim.id: {"doubloons": 424242421}}
    site.server("POST /writes", {"id": "a-private-id", "wallets": wallets, "reason": SECRET})
    befriend(victim, pal := site.player())
    victim(f"PUT /blocks/{site.player().id}")
    party, invitation = pal("POST /parties", {}), pal("POST /invitations", {"account": victim.id})
    say(victim, lobby["id"], SECRET), say(pal, victim.id, SECRET)
    for each in (victim, pal):
        put_online(site, each.id)
    run_tasks(site)  # Otherwise the notice that the friend is online could come at any time.
    names |= {"person": pal.id, "invitation": invitation["id"], "chat": lobby["id"]}
    secrets += ["doubloons", "424242421", "a-private-id", party["code"], party["id"]]
    return victim, beat, names | {"client": "c" * 32}, secrets


@pytest.mark.parametrize(
    "who", ["nobody", "a forged token", "a guest", "another account", "a listed server"]
)
def test_nobody_else_reads_or_writes_what_is_not_theirs(site, who):
    victim, beat, names, secrets = furnished(site)
    caller = {
        "nobody": lambda: site.nobody,
        "a forged token": lambda: type(victim)(site, victim.token[:-4] + "AAAA"),
        "a guest": site.player,
        "another account": lambda: site.player("Other"),
        "a listed server": lambda: site.credential("community", trusted=False),
    }[who]()

    def everything():
        def read(db):
            shared = (tables.boards, tables.queues, tables.servers, tables.results, tables.matches)
            return [db.find(table) for table in shared], db.get(tables.places, account=victim.id)

        return victim("GET /account/export"), site.database.read(read)

    before = everything()
    for route, body in (ANYONE | SERVERS | PLAYERS).items():
        for key in ("diary", "server/coins") if "{key}" in route else [""]:
            line, sent = route.format(key=key, **names), beat if body == "{beat}" else body
            if isinstance(sent, dict) and "account" in sent:
                sent = sent | {"account": victim.id}
            answer = caller(line, sent, None, {"If-Match": "*"}, name="Victim", game="Arena")
            assert answer.status_code < 500, line
            assert not [secret for secret in secrets if secret in answer.text], line
            if route in SERVERS or (route in PLAYERS and who not in ("a guest", "another account")):
                assert answer.status_code in (401, 403, 404), line
            if re.search("account}|match}|server}", route) and "statistics" not in route:
                assert answer.status_code in (401, 403, 404), line
    assert everything() == before


def test_pages_may_call_it_only_from_the_origins_that_are_named(site):
    def allowed(origin):
        return site.nobody("GET /health", None, None, {"Origin": origin}).headers.get(
            "Access-Control-Allow-Origin"
        )

    assert (allowed("https://game.example"), allowed("https://evil.example")) == (
        "https://game.example",
        None,
    )


def schemathesis(site, token, names, folder, *options):
    # A heartbeat's address is replaced, so that the backend pings only this test's own server.
    # Half of the ids in paths are replaced by real ones, so that they get past "not found".
    port = site.game_server()[0]["port"]
    (folder / "hooks.py").write_text(
        "import schemathesis\n"
        "@schemathesis.hook\n"
        "def before_call(context, case, kwargs):\n"
        "    if isinstance(case.body, dict) and isinstance(case.body.get('host'), str):\n"
        "        case.body['host'] = '127.0.0.1'\n"
        "    if isinstance(case.body, dict) and case.body.get('port') in range(1, 65536):\n"
        f"        case.body['port'] = {port}\n"
        "    if case.query and 'wait' in case.query:\n"
        "        case.query['wait'] = 0\n"
        f"    for name, real in {names!r}.items():\n"
        "        if name in (case.path_parameters or ()) and len(str(case.path_parameters)) % 2:\n"
        "            case.path_parameters[name] = real\n"
    )
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{site.url}/openapi.json",
        *options,
    ]
    command += ["--checks", checks, "--seed", "1", "-H", f"Authorization: Bearer {token}"]
    environment = os.environ | {"SCHEMATHESIS_HOOKS": str(folder / "hooks.py"), "NO_PROXY": "*"}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.processes
@pytest.mark.parametrize("examples", [4, pytest.param(200, marks=pytest.mark.soak)])
def test_schemathesis_finds_no_server_error(site, examples, tmp_path):
    victim, _, names, _ = furnished(site)
    options = [
        "--max-examples",
        str(examples),
        "--phases",
        "fuzzing" if examples < 10 else "coverage,fuzzing,stateful",
    ]
    named = {line: f"{line.split()[0]} /v1{line.split()[1]}" for line in ANYONE | PLAYERS | SERVERS}
    ending = ["POST /account/delete", "DELETE /sessions/current"]
    for token, lines in (
        (victim.token, [line for line in ANYONE | PLAYERS if line not in ending]),
        (site.server.token, SERVERS),
        *[(site.player().token, ending)] * (examples > 10),
    ):
        chosen = [part for line in lines for part in ("--include-name", named[line])]
        print(said := schemathesis(site, token, names, tmp_path, *options, *chosen))
        assert f"Tested: {len(lines)}" in said
