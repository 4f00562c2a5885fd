"""Join codes on two instances of a backend, from `tw.host` and `tw.connect`."""

import http.server
import threading

import pytest
from arena import Arena, Ship
from backend_instances import Instance
from migrating_game import MigratingGame
from peer_support import check_that_a_dropped_peer_returns
from support import failure, play_until

import tickwire as tw
from tickwire.backend.service.database import sqlite_url
from tickwire.net import peer_sockets
from tickwire.net.tls import Certificate
from tickwire.transport.traversal.relay import Relay

KEY, OTHER_KEY = "a" * 64, "b" * 64
CLAIM = {"key": KEY, "secret": "1" * 32}


def look_up(site, code, expect=200, **options):
    return site.nobody("POST /codes/lookup", {"key": OTHER_KEY, "code": code}, expect, **options)


def test_a_code_leads_to_its_key_however_it_is_typed_and_expires(site):
    claims = ({**CLAIM, "secret": f"{n:032x}"} for n in range(500))
    given = next(
        each for claim in claims if "0" in (each := site.nobody("PUT /codes", claim))["code"]
    )
    code = given["code"]
    wide = "".join(chr(ord(each) + 0xFEE0) for each in code)
    sloppy = code.lower().replace("0", "o").replace("1", "l").replace("-", " \u2013 ")
    for typed in (code, f' "{sloppy}".\n', wide, code.replace("-", "")):
        found = look_up(site, typed)
        assert (found["code"], found["host_key"]) == (code, KEY)
        assert found["relay_port"] == given["relay_port"] and found["permit"] != given["permit"]
    assert "8 letters and digits" in look_up(site, code[:-1], 422)["message"]
    site.ahead = 61
    assert code in look_up(site, code, 404)["message"]


def test_a_host_keeps_its_code_and_its_relay_until_a_later_host_has_them(site):
    first = site.nobody("PUT /codes", CLAIM)
    site.ahead = 50
    assert site.nobody("PUT /codes", {**CLAIM, "has_relay": True}) == first
    site.ahead = 100
    assert look_up(site, first["code"])["relay_port"] == first["relay_port"]
    moved = site.nobody("PUT /codes", {**CLAIM, "key": OTHER_KEY, "term": 1})
    assert moved["code"] == first["code"] and moved["relay_port"] != first["relay_port"]
    assert site.nobody("PUT /codes", CLAIM, 409)["error"] == "gone"
    assert look_up(site, first["code"])["host_key"] == OTHER_KEY


def test_guessing_and_making_codes_are_limited(site):
    code = site.nobody("PUT /codes", CLAIM)["code"]
    guesser = {"headers": {"X-Forwarded-For": "198.51.100.1", "X-Forwarded-Proto": "https"}}
    for n in range(20):
        look_up(site, code, **guesser)
        look_up(site, f"{n:08}", 404, **guesser)
    assert "too many wrong codes" in look_up(site, code, 429, **guesser)["message"]
    look_up(site, code)
    for n in range(121):
        site.nobody(
            "PUT /codes", {**CLAIM, "secret": f"{n:032x}"}, 429 if n == 120 else 200, **guesser
        )


@pytest.fixture
def backend(elsewhere, tmp_path, certificate):
    """With TLS, in a network of its own."""
    files, context = certificate
    tls = Certificate(files["certificate"], files["key"])
    instance = Instance(sqlite_url(tmp_path / "db"), lambda: 0, [], certificate=tls)
    instance.url, instance.tls = f"https://localhost:{instance.port}", context
    yield instance
    instance.close()


@pytest.fixture
def trusted(backend, monkeypatch):
    monkeypatch.setattr("ssl._create_default_https_context", lambda: backend.tls)
    return backend.url


def test_what_goes_wrong_is_said_in_words(backend, monkeypatch):
    with pytest.raises(tw.Disconnected, match="certificate verify failed") as caught:
        tw.host(Arena, via=backend.url)
    assert caught.value.cause is tw.Cause.BACKEND
    error = failure(tw.connect(Arena, "abcd efgh", via=backend.url, tls=backend.tls))
    assert error.cause is tw.Cause.CODE and "no game with the code ABCD-EFGH" in error.reason
    assert "cannot reach" in failure(tw.connect(Arena, "abcd efgh", via="localhost:9")).reason
    assert "join code" in failure(tw.connect(Arena, "ABCD-EFGH")).reason
    for code, via, words in (
        ("127.0.0.1", "a", "not a join code"),
        ("abcdefgh", "a b", "not a URL"),
    ):
        with pytest.raises(ValueError, match=words):
            tw.connect(Arena, code, via=via)
    with pytest.raises(ValueError, match="by its code"):
        tw.Peer(Arena, via=backend.url, public=True)
    monkeypatch.setattr("ssl._create_default_https_context", lambda: backend.tls)
    monkeypatch.setattr(peer_sockets, "_HOST_PATIENCE", 0.3)
    with tw.host(Arena, via=backend.url, password="pw") as host:
        guest = tw.connect(Arena, host.code, via=backend.url, password="wrong")
        assert failure(guest).cause is tw.Cause.PASSWORD
    assert "has left" in failure(tw.connect(Arena, host.code, via=backend.url)).reason
    backend.service.relay, relay = None, backend.service.relay
    with pytest.raises(tw.Disconnected, match="gives out no join codes"):
        tw.Server(Arena, via=backend.url)
    backend.service.relay = relay


@pytest.mark.parametrize("status", [200, 302, 500])
def test_something_else_at_the_url_is_not_followed(status):
    asked = []

    class Page(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(b"[]" if status == 200 else b"<html>")

        do_GET = do_POST

    with http.server.HTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        error = failure(tw.connect(Arena, "abcdefgh", via=f"localhost:{server.server_port}"))
        server.shutdown()
    assert "is not a Tickwire backend" in error.reason and len(asked) == 1


def test_the_relay_can_neither_read_nor_alter_what_it_forwards(trusted, monkeypatch):
    seen, forward = [], Relay._forward

    def meddle(relay, datagram, address, now):
        seen.append(datagram)
        forward(relay, datagram[:-1] + bytes([datagram[-1] ^ (datagram[5] >> 7)]), address, now)
        forward(relay, datagram, address, now)

    monkeypatch.setattr(Relay, "_forward", meddle)
    monkeypatch.setattr(peer_sockets.Tunnels, "_may_probe", lambda *_: False)
    with tw.host(Arena, via=trusted) as host, tw.connect(Arena, host.code, via=trusted) as guest:
        guest.game.say("a secret plan")
        play_until(lambda: guest.game.heard and len(guest.view.all(Ship)) == 2, host, guest)
        assert guest.path == "relay" and guest.game.heard == [(guest.player.id, "a secret plan")]
        assert host.server.stats.junk > 0 and not host.server.stats.violations
    assert seen and not any(b"secret" in datagram for datagram in seen)


def test_a_code_pins_its_hosts_key(trusted, monkeypatch):
    with tw.host(Arena, via=trusted) as host:
        monkeypatch.setattr(
            peer_sockets.JoinCodeSocket,
            "contact_key",
            property(lambda _: bytes(32), lambda *_: None),
        )
        assert failure(tw.connect(Arena, host.code, via=trusted)).cause is tw.Cause.KEY


def test_the_hosts_own_identity_does_not_put_it_out(trusted):
    identity = tw.Identity()
    with tw.host(Arena, via=trusted, identity=identity) as host:
        twin = tw.connect(Arena, host.code, via=trusted, identity=identity)
        assert "same identity" in failure(twin).reason
        with tw.connect(Arena, host.code, via=trusted) as guest:
            play_until(lambda: guest.connected, guest)


def test_a_host_that_can_be_replaced_takes_no_tickets(elsewhere):
    with tw.host(MigratingGame) as host, pytest.raises(tw.UsageError, match="cannot take tickets"):
        host.server.take_tickets(None, b"")


def test_a_peer_that_came_by_the_code_gets_its_seat_back_through_the_relay(trusted, monkeypatch):
    monkeypatch.setattr(peer_sockets.Tunnels, "_may_probe", lambda *_: False)
    check_that_a_dropped_peer_returns(via=trusted)
