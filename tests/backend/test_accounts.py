"""Accounts, tokens, saved state and retries."""

import asyncio
import json
import os
import socket
import subprocess
import sys

import pytest
from backend_instances import Caller, at_once, error_of
from proxy import Proxy

from tickwire.backend import Backend, BackendError, Board
from tickwire.backend.service import storage, tables
from tickwire.backend.service.schema import metadata

DAY = 24 * 3600
PASSWORD = "long enough"


def log_in(site, name, password=PASSWORD, expect=200, host=None):
    headers = {"X-Forwarded-For": host, "X-Forwarded-Proto": "https"} if host else {}
    return site.nobody("POST /sessions", {"name": name, "password": password}, expect, headers)


def stored_text(site):
    return repr(site.database.read(lambda db: [db.find(t) for t in metadata.sorted_tables]))


def test_a_guest_is_upgraded_and_loses_nothing(site, tmp_path):
    server, first = site.server_client(), site.client(tmp_path / "session")
    first.sign_in()
    first.save("slot/1", {"level": 3})
    server.declare(Board(name="wins"))
    guest = first.sign_in().result()
    server.submit("wins", guest.id, 7).result()
    assert first.register("  Red  Fox ", PASSWORD).result().name == "Red Fox"

    second = site.client()
    assert second.log_in("red fox", PASSWORD).result().id == guest.id
    assert second.load("slot/1").result().value == {"level": 3}
    assert second.statistics().result().scores == {"wins": 7}
    assert Caller(site, first.token)(
        "POST /account/upgrade", {"name": "B", "password": PASSWORD}, 409
    )
    assert not any(secret in stored_text(site) for secret in (PASSWORD, first.token, second.token))


def test_a_session_file_keeps_a_guest_through_another_login(site, tmp_path):
    site.player("Blue")
    path = tmp_path / "new" / "session"
    with Backend(site.url, path) as client:
        guest = client.sign_in().result()
        client.log_in("Blue", PASSWORD).result()
    assert os.name == "nt" or path.stat().st_mode & 0o077 == 0
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    with Backend(f" {site.url.removeprefix('http://')}/\n", path) as client:
        assert client.sign_in().result().name == "Blue"
        token = client.token
        client.log_out()
        assert client.sign_in().result() == guest
    Caller(site, token)("GET /account", expect=401)
    path.write_text("my notes")
    with pytest.raises(ValueError, match="not a Tickwire session file"):
        Backend(site.url, path)


def test_names_that_differ_only_by_case_or_form_are_one(site):
    for first, *others in [
        ("Zo\u00eb", "ZOE\u0308", "zoe\u0308", "\uff3a\uff4f\u00eb", " zo\u00eb\u00a0"),
        ("Stra\u00dfe", "STRASSE", "stra\u1e9ee"),
        ("\u039f\u0394\u039f\u03a3", "\u03bf\u03b4\u03bf\u03c2", "\u03bf\u03b4\u03bf\u03c3"),
        ("\ufb01sh", "FISH", "f\u0131sh"),
        ("\ud55c\uae00", "\u1112\u1161\u11ab\u1100\u1173\u11af"),
    ]:
        id = site.player(first).id
        for other in others:
            assert site.server("GET /accounts", name=other)["id"] == id
        login = {"name": others[0], "password": PASSWORD}
        assert site.nobody("POST /accounts", login, 409)["error"] == "name_taken"
    for name in (
        "",
        " ",
        "a\u200bb",
        "a\nb",
        "a\0",
        "\u202eevil",
        "\u3164",
        "a\u2800",
        "a\ufe0f",
        "a" * 33,
    ):
        refusal = site.nobody("POST /accounts", {"name": name, "password": PASSWORD}, 422)
        assert refusal["message"].startswith("name: ")


def test_one_of_many_who_want_a_name_at_once_gets_it(site):
    def register(name):
        return lambda: site.nobody("POST /accounts", {"name": name, "password": PASSWORD}, None)

    answers = at_once(map(register, ["Ann", "ANN", "ann", "aNN"]))
    assert sorted(answer.status_code for answer in answers) == [200, 409, 409, 409]


def test_tokens_expire_are_renewed_and_are_revoked(site):
    red, guest = site.player("Red"), site.player()
    second, third, fourth = (Caller(site, log_in(site, "Red")["token"]) for _ in range(3))
    site.ahead += 20 * DAY
    for each in (red, second, third):
        each("POST /sessions/current/renew")
    site.ahead += 20 * DAY
    fourth("GET /account", expect=401)
    assert guest("GET /account")["name"] is None

    third("DELETE /sessions/current")
    third("GET /account", expect=401)
    red("PUT /account/password", {"password": "wrong", "new_password": "caf\u00e9 au lait"}, 401)
    second("GET /account")
    red("PUT /account/password", {"password": PASSWORD, "new_password": "caf\u00e9 au lait"})
    second("GET /account", expect=401)
    log_in(site, "Red", expect=401)
    fifth = Caller(site, log_in(site, "Red", "cafe\u0301 au lait")["token"])
    fifth("DELETE /sessions/others")
    red("GET /account", expect=401)


def test_guessing_is_limited_across_instances_and_locks_nobody_else_out(site):
    site.player("Red")
    guesses = at_once(lambda: log_in(site, "RED", "guess", None, "203.0.113.9") for _ in range(14))
    assert sorted(answer.status_code for answer in guesses) == [401] * 10 + [429] * 4
    refused = log_in(site, "Red", expect=None, host="203.0.113.9")
    assert (refused.status_code, int(refused.headers["Retry-After"]) <= 900) == (429, True)
    for _ in range(11):
        log_in(site, "Red", host="198.51.100.1")
    site.ahead += 901
    log_in(site, "Red", host="203.0.113.9")
    assert log_in(site, "Nobody", expect=401) == log_in(site, "Red", "guess", 401)


def test_one_address_makes_only_so_many_accounts(site):
    headers = {"X-Forwarded-For": "2001:db8::1", "X-Forwarded-Proto": "https"}
    site.nobody("POST /accounts/guest", headers=headers)
    site.database.write(lambda db: db.change(tables.attempts, {}, used=120))
    site.nobody("POST /accounts/guest", None, 429, headers | {"X-Forwarded-For": "2001:db8::2"})
    site.nobody("POST /accounts/guest", None, 403, {"X-Forwarded-For": "198.51.100.1"})


def test_a_ban_holds_until_it_runs_out_or_is_lifted(site):
    red, server = site.player("Red"), site.server_client()
    server.ban(red.id, "aim bot", 3600).result()
    assert red("GET /storage", expect=403)["message"] == "banned for 60 min: aim bot"
    assert log_in(site, "Red", expect=403)["error"] == "banned"
    assert red("GET /account/export")["account"]["ban_reason"] == "aim bot"
    site.ahead += 3601
    red("GET /storage")
    server.ban(red.id).result()
    site.ahead += DAY
    red("GET /storage", expect=403)
    server.unban(red.id).result()
    red("GET /storage")


def test_an_account_is_exported_whole_and_deleted_whole(site):
    red, blue, server = site.signed_in("Reddish"), site.signed_in("Blue"), site.server_client()
    id = red.account.id
    server.declare(Board(name="wins"))
    server.save_for(id, "server/coins", 12)
    server.report(None, scores={"wins": {id: 9, blue.account.id: 4}}).result()
    red.save("diary", "dear diary")
    blue.join_group(red.new_party().result().code)
    match = blue.accept(red.new_turn_match("fleet", [blue.account.id]).result().id).result()

    export = red.export().result()
    assert {r["key"]: r["value"] for r in export["records"]} == {
        "diary": "dear diary",
        "server/coins": 12,
    }
    assert export["scores"] == [{"board": "wins", "season": 1, "value": 9}]
    assert (len(export["group"]["members"]), export["turn_matches"][0]["id"]) == (2, match.id)
    assert "argon2" not in json.dumps(export)

    assert error_of(red.delete_account("wrong")) == "wrong_password"
    red.delete_account(PASSWORD).result()
    assert not any(trace in stored_text(site) for trace in (id, "Reddish", "dear diary"))
    standings = blue.top("wins").result()
    assert (standings.players, standings.scores[0].rank) == (1, 1)
    assert blue.turn_match(match.id).result().seats[1].rank == 1
    assert [member.name for member in blue.group().result().members] == ["Blue"]
    site.player("Reddish")


def test_two_devices_cannot_overwrite_each_other_unawares(site):
    phone, laptop = site.signed_in("Red"), site.client()
    laptop.log_in("Red", PASSWORD)
    phone.save("save", 1).result()
    assert error_of(laptop.save("save", 2)) == "conflict"
    assert laptop.load("save").result().value == 1
    laptop.save("save", 2)
    laptop.save("save", 3).result()
    assert error_of(phone.save("save", 4)) == error_of(phone.delete("save")) == "conflict"
    laptop.delete("save").result()
    assert error_of(phone.save("save", 4)) == "conflict"
    assert phone.load("save").result() is None
    phone.save("save", 4).result()

    red = Caller(site, phone.token)
    etag = {"If-Match": red("GET /storage/save", expect=None).headers["ETag"]}
    answers = at_once(lambda n=n: red("PUT /storage/save", n, None, etag) for n in range(8))
    assert sorted(answer.status_code for answer in answers) == [200] + [412] * 7
    answers = at_once(lambda n=n: red("PUT /storage/new", n, None) for n in range(8))
    assert sorted(answer.status_code for answer in answers) == [200] + [428] * 7


def test_any_value_under_any_key_comes_back_as_it_was(site):
    client = site.signed_in()
    values = [None, "", 0.1, -0.0, 2**70, "\0\U0001f600'; --", {"b": [], "a": {"": False}}]
    keys = ["..", "a/../b", "a b?c#d%2F", "'; DROP TABLE records; --", "/", "\u00e9", "A"]
    for key, value in zip(keys, values, strict=True):
        client.save(key, value)
    assert repr([client.load(key).result().value for key in keys]) == repr(values)
    assert [record.key for record in client.records().result()] == sorted(keys)


def test_records_are_private_public_or_the_game_servers(site):
    red, blue, server = site.signed_in(), site.signed_in(), site.server_client()
    id = red.account.id
    red.save("card", 1, public=True)
    red.save("card", 2)
    red.save("diary", 3).result()
    assert site.nobody(f"GET /accounts/{id}/storage/card") == 2
    assert (blue.load_for(id, "diary").result(), server.load_for(id, "diary").result().value) == (
        None,
        3,
    )
    assert (
        error_of(red.save("server/coins", 999))
        == error_of(server.save_for(id, "diary", 0))
        == "forbidden"
    )
    etag = server.save_for(id, "server/coins", 5).result().etag
    assert error_of(server.save_for(id, "server/coins", 6)) == "conflict"
    assert (red.load("server/coins").result().value, error_of(red.delete("server/coins"))) == (
        5,
        "forbidden",
    )
    server.delete_for(id, "server/coins", etag=etag).result()


def test_quotas_hold_under_a_race_and_leave_the_servers_room(site, monkeypatch):
    monkeypatch.setattr(storage, "MAX_RECORDS", 3)
    monkeypatch.setattr(storage, "MAX_TOTAL_BYTES", 100)
    red = site.player()
    answers = at_once(lambda n=n: red(f"PUT /storage/{n}", 1, None) for n in range(8))
    assert sorted(answer.status_code for answer in answers) == [200] * 3 + [413] * 5
    key = red("GET /storage")[0]["key"]
    assert red(f"PUT /storage/{key}", "x" * 99, 413, {"If-Match": "*"})["error"] == "quota"
    assert red(f"GET /storage/{key}") == 1
    site.server(f"PUT /accounts/{red.id}/storage/server/a", "x" * 90)


def test_bad_bodies_are_refused_with_their_cause(site):
    red = site.player()
    for body, status, words in [
        (b"{", 400, "not JSON"),
        (b"\xff", 400, "UTF-8"),
        (b"NaN", 400, "finite"),
        (b"[1e999]", 400, "finite"),
        (b'"\\ud800"', 400, "surrogate"),
        (b"9" * 5000, 400, "digits"),
        (b"[" * 65 + b"]" * 65, 400, "over 64 deep"),
        (b"[" * 100_000, 400, "over 64 deep"),
        (b" " * 300_000, 413, "256 KiB"),
        (b"", 422, "give the value"),
    ]:
        assert words in red("PUT /storage/a", body, status)["message"]
    assert red("GET /storage") == []
    red("PUT /storage/a", b"\xef\xbb\xbf[1]\r\n", headers={"Content-Type": "text/plain"})
    assert red("GET /storage/a") == [1]
    refusal = site.nobody("POST /accounts", {"name": "A", "password": "hunter2", "nmae": 1}, 422)
    assert all(part in refusal["message"] for part in ("password: ", "8", "nmae"))
    assert "hunter2" not in str(refusal)


@pytest.mark.parametrize(
    "start",
    [
        b"Content-Length: 9999999999\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n\r\nfffffff\r\n" + bytes(300_000),
    ],
    ids=len,
)
def test_a_huge_body_is_refused_before_it_has_come(site, start):
    with socket.create_connection(("127.0.0.1", site.instances[0].port), 30) as sock:
        sock.sendall(b"PUT /v1/storage/a HTTP/1.1\r\nHost: a\r\n" + start)
        assert sock.recv(100).startswith(b"HTTP/1.1 413")


def test_a_call_that_is_retried_takes_effect_once(site):
    key = {"Idempotency-Key": "a" * 30}
    sessions = at_once(lambda: site.nobody("POST /accounts/guest", headers=key) for _ in range(6))
    assert [each["token"] for each in sessions] == [sessions[0]["token"]] * 6
    assert site.database.read(lambda db: db.count(tables.accounts)) == 1
    assert sessions[0]["token"] not in stored_text(site)
    site.nobody("POST /accounts/guest", None, 422, {"Idempotency-Key": "1"})

    red, blue = site.player("Red"), site.player()
    assert red("PUT /storage/a", 1, headers=key) == red("PUT /storage/a", 1, headers=key)
    assert "another request" in red("PUT /storage/a", 2, 422, key)["message"]
    assert blue("PUT /storage/a", 2, headers=key)
    for _ in range(2):
        red("POST /account/delete", {"password": PASSWORD}, headers={"Idempotency-Key": "b"})


def test_the_client_retries_a_call_whose_answer_was_lost(site):
    site.server("PUT /boards", {"name": "coins", "keep": "sum", "players_write": True})
    with Proxy(site.instances[0].port) as proxy, Backend(f"localhost:{proxy.port}") as client:
        client.sign_in().result()
        proxy.answers_to_lose = 3
        call = client.submit("coins", 5)
        assert not call.done
        assert (call.result().value, proxy.answers_to_lose) == (5, 0)


def test_the_client_under_asyncio_and_with_nothing_to_talk_to(site, caplog):
    async def main():
        client = site.client()
        await asyncio.gather(client.sign_in(), client.save("a", 1))
        return (await client.load("a")).value

    assert asyncio.run(main()) == 1
    with Backend(f"{site.url}/elsewhere") as lost, Backend(site.url) as careless:
        assert error_of(lost.sign_in()) == error_of(lost.load("a")) == "no_route"
        careless.save("a", 1)
    assert "a call to the backend failed: sign in first" in caplog.text
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with Backend(f"127.0.0.1:{closed.getsockname()[1]}", patience=0.2) as client:
            assert error_of(client.sign_in()) == "unreachable"
    for url, words in [
        ("http://backend.example", "not sent over plain"),
        ("ftp://a", "not a URL"),
        ("a b", "not a URL"),
        ("", "not a URL"),
    ]:
        with pytest.raises(ValueError, match=words):
            Backend(url)


def test_a_call_fails_in_words_when_the_environment_names_missing_certificates(
    monkeypatch, tmp_path
):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    monkeypatch.setattr("tickwire.backend.request_thread.is_this_machine", lambda host: False)
    with (
        Backend("https://127.0.0.1:1") as client,
        pytest.raises(BackendError, match="certificates"),
    ):
        client.sign_in().result(30)


def test_a_guest_outlives_a_wrong_database_an_outage_and_a_move(site, tmp_path):
    path, elsewhere = tmp_path / "session", site.url.replace("127.0.0.1", "localhost")
    path.touch()
    with Backend(site.url, path) as first, Backend(site.url, path) as twin:
        guest = first.sign_in().result()
        assert twin.sign_in().result() == guest
    (session,) = site.database.read(lambda db: db.find(tables.sessions))
    site.database.write(lambda db: db.delete(tables.sessions))
    with Backend(site.url, path) as client:
        assert client.sign_in().result() != guest
    site.database.write(lambda db: db.insert(tables.sessions, **session._asdict()))
    with Backend(elsewhere, path, formerly=[site.url]) as client:
        assert client.register("Red", PASSWORD).result().id == guest.id


def test_a_load_that_the_game_has_not_had_hides_no_conflict(site):
    phone, laptop = site.signed_in("Red"), site.client()
    laptop.log_in("Red", PASSWORD)
    phone.save("save", 1).result()
    laptop.save("save", 2, etag="*").result()
    refreshing = phone.load("save")
    assert error_of(phone.save("save", 3)) == "conflict"
    phone.save("save", refreshing.result().value + 1).result()


def test_the_last_calls_are_sent_at_exit_even_by_a_client_that_was_dropped(site):
    site.server("PUT /boards", {"name": "b", "keep": "sum", "players_write": True})
    script = f"""if True:
        from tickwire.backend import Backend
        def main():
            backend = Backend("localhost:{site.instances[0].port}")
            backend.sign_in().result()
            backend.submit("b", 1)
        main()
        kept = Backend("localhost:{site.instances[0].port}")
        kept.sign_in(), kept.submit("b", 2)
    """
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60).stderr
        == b""
    )
    assert [score["value"] for score in site.nobody("GET /boards/b/top")["scores"]] == [2, 1]


def test_a_star_for_an_etag_saves_whether_or_not_there_is_a_record(site):
    red, server = site.signed_in(), site.server_client()
    for value in (1, 2):
        red.save("save", value, etag="*").result()
        server.save_for(red.account.id, "server/bag", value, etag="*").result()
        assert [red.load(key).result().value for key in ("save", "server/bag")] == [value] * 2
    stale = red.load("save").result().etag
    red.delete("save", etag="*").result()
    assert error_of(red.delete("save", etag="*")) == "not_found"
    assert error_of(red.save("save", 3, etag=stale)) == "conflict"
