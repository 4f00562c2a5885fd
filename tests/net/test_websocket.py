"""Who may have a WebSocket or a file. The other end is a library that knows nothing of Tickwire."""

import gzip
import http.client
import os
import random
import shutil
import socket
import ssl

import pytest
import trustme
from arena import Arena
from support import failure, play_until
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import tickwire as tw
from tickwire.game.game import schema_of
from tickwire.transport.client_handshake import ClientHandshake
from tickwire.transport.join_request import JoinRequest
from tickwire.transport.plaintext import PlaintextSuite
from tickwire.transport.stream_framing import Deframer, framed

LARGE = random.Random(1).randbytes(6 << 20)
FILES = {"index.html": b"<p>Hello" * 100, "a b/c.mjs": b"", "large.wasm": LARGE}
XFF, PROTO = "X-Forwarded-For", "X-Forwarded-Proto"


def serving(public=False, address=None, **web):
    return tw.Server(Arena, 0, public=public, address=address, web=tw.Web(**web)).start()


def websocket(server, host=None, at="127.0.0.1", **options):
    sock = socket.create_connection((at, server.port))
    scheme = "wss" if "ssl" in options else "ws"
    if "ssl" in options:
        # This client reads on one thread as it writes on another. With TLS 1.3, whose session
        # tickets arrive just then, about one handshake in a thousand hangs.
        options["ssl"].maximum_version = ssl.TLSVersion.TLSv1_2
    return connect(f"{scheme}://{host or f'{at}:{server.port}'}/", sock=sock, **options)


def status(server, **options):
    try:
        with websocket(server, **options):
            return 101
    except InvalidStatus as error:
        return error.response.status_code


def get(server, path="/", method="GET", at="127.0.0.1", tls=None, **headers):
    kind = http.client.HTTPSConnection if tls else http.client.HTTPConnection
    connection = kind(at, server.port, timeout=30, **({"context": tls} if tls else {}))
    connection.request(method, path, headers={k.replace("_", "-"): v for k, v in headers.items()})
    with connection.getresponse() as response:
        return response.status, response.read(), response.headers


def join(link):
    """As a browser would, with each message cut in two."""
    request = JoinRequest(schema_of(Arena).fingerprint).encode()
    initiator = ClientHandshake(os.urandom, PlaintextSuite(os.urandom(32)), request, None, None, 9)
    deframer = Deframer()
    for _ in range(3):
        data = framed(initiator.poll_packets(0))
        link.send([data[:1], data[1:]])
        for packet in deframer.feed(link.recv(30)):
            initiator.handle_packet(packet, 0)


@pytest.mark.parametrize(
    ("host", "origin", "expected"),
    [
        ("localhost:7777", None, 101),
        ("localhost:7777", "http://localhost:7777", 101),
        ("localhost:7777", "http://127.0.0.1:5173", 101),
        ("game.example", "https://game.example", 101),
        ("named.example:81", "http://named.example:81", 101),
        ("localhost:7777", "https://friend.example", 101),
        ("localhost:7777", "https://xn--bcher-kva.example:444", 101),
        ("localhost:7777", "https://evil.example", 403),
        ("localhost:7777", "http://friend.example", 403),
        ("localhost:7777", "https://friend.example:444", 403),
        ("localhost:7777", "https://friend.example.evil.example", 403),
        ("localhost:7777", "http://localhost.evil.example", 403),
        ("localhost:7777", "null", 403),
        ("localhost:7777", "", 403),
        ("game.example", "https://game.example:444", 403),
        ("rebound.example:7777", "http://rebound.example:7777", 403),
    ],
)
def test_the_origin_is_checked(host, origin, expected):
    origins = [" HTTPS://Friend.example/game/ ", "b\u00fccher.example:444"]
    with serving(address="named.example", origins=origins) as server:
        assert status(server, host=host, origin=origin) == expected


def test_any_origin_if_asked():
    with serving(origins=["*"]) as server:
        assert status(server, origin="null") == status(server, origin="https://a.example") == 101


def test_plain_links_are_for_this_machine_unless_asked(elsewhere, caplog):
    with serving(public=True, files=FILES) as server:
        assert (status(server), status(server, at=elsewhere)) == (101, 403)
        claims = {XFF: "127.0.0.1", PROTO: "https"}
        assert status(server, at=elsewhere, additional_headers=claims) == 403
        assert b"--cert" in get(server, at=elsewhere)[1]
        assert "--cert" in caplog.text
        refused = failure(tw.connect(Arena, f"ws://{elsewhere}:{server.port}"))
        assert "only at localhost" in refused.reason
    with serving(public=True, insecure=True) as server:
        with tw.connect(Arena, f"ws://{elsewhere}:{server.port}") as client:
            play_until(lambda: client.connected, client)
        assert status(server, at=elsewhere, origin="http://localhost:8000") == 403


def test_a_password_is_not_sent_over_a_plain_link_to_another_machine(elsewhere):
    with pytest.raises(ValueError, match="password is never sent over plain ws://"):
        tw.connect(Arena, f"ws://{elsewhere}:7777", password="open")


def test_with_a_certificate_anyone_may_join(elsewhere, certificate):
    options, trust = certificate
    with serving(public=True, files=FILES, **options) as server:
        address = f"wss://{elsewhere}:{server.port}"
        with tw.connect(Arena, address, tls=trust) as client:
            play_until(lambda: client.connected, client)
        refused = failure(tw.connect(Arena, address))
        assert (refused.cause, "not trusted" in refused.reason) == ("key", True)
        assert get(server, "/large.wasm", at=elsewhere, tls=trust)[1] == LARGE
        code, _, headers = get(server, "/a?b", at=elsewhere)
        assert (code, headers["Location"]) == (307, f"https://{elsewhere}:{server.port}/a?b")
        assert status(server, at=elsewhere) == 403
        for scheme, expected in (("https", 101), ("http", 403)):
            origin = f"{scheme}://{elsewhere}:{server.port}"
            assert status(server, at=elsewhere, ssl=trust, origin=origin) == expected


def test_a_renewed_certificate_is_taken_up_and_a_broken_one_is_not(certificate, caplog):
    (options, old), authority, new = certificate, trustme.CA(), ssl.create_default_context()
    authority.configure_trust(new)
    renewed = authority.issue_cert("127.0.0.1")
    with serving(**options) as server:
        renewed.cert_chain_pems[0].write_to_path(options["certificate"])
        os.utime(options["certificate"], (1, 1))
        assert status(server, ssl=old) == 101
        assert "not a pair" in caplog.text
        renewed.private_key_pem.write_to_path(options["key"])
        os.utime(options["key"], (1, 1))
        assert status(server, ssl=new) == 101
        options["key"].unlink()
        assert status(server, ssl=new) == 101


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, "127.0.0.1"),
        ({XFF: "203.0.113.9", PROTO: "https"}, "203.0.113.9"),
        ({XFF: "127.0.0.1, 2001:DB8::1"}, "2001:db8::1"),
        ({XFF: "junk, 203.0.113.9:555, 10.1.1.1"}, "203.0.113.9"),
        ({XFF: "203.0.113.9", PROTO: "http"}, None),
        ({XFF: "unknown"}, None),
    ],
)
def test_a_proxy_speaks_for_its_players(headers, expected):
    with serving(proxies=["10.0.0.0/8"]) as server:
        if expected is None:
            assert status(server, additional_headers=headers) == 403
            return
        with websocket(server, additional_headers=headers) as link:
            join(link)
            play_until(lambda: server.call(lambda game: game.players).result())
            assert server.game.players[0].address == expected


def test_a_proxy_on_another_machine_must_be_named(elsewhere):
    with serving(public=True, proxies=[elsewhere]) as server:
        assert status(server, at=elsewhere, additional_headers={XFF: "203.0.113.9"}) == 101


@pytest.mark.parametrize("message", ["text", bytes(70_000), [b""] * 20_000], ids=type)
def test_what_is_not_tickwires_ends_a_websocket(message):
    patient = type("Patient", (Arena,), {"connection_timeout": 600})
    with tw.Server(patient, 0).start() as server, websocket(server) as link:
        join(link)
        with pytest.raises(ConnectionClosed):
            link.send(message)
            for _ in range(1000):
                link.recv(30)


def test_files():
    with serving(files=FILES) as server:
        code, body, headers = get(server, "/?from=chat")
        assert (code, body) == (200, FILES["index.html"])
        assert headers["Content-Type"] == "text/html; charset=utf-8"
        assert get(server, If_None_Match=headers["ETag"])[:2] == (304, b"")
        assert gzip.decompress(get(server, Accept_Encoding="gzip, br")[1]) == body
        assert get(server, method="HEAD")[:2] == (200, b"")
        assert "javascript" in get(server, "/a%20b/c.mjs")[2]["Content-Type"]
        _, body, headers = get(server, "/large.wasm")
        assert (body == LARGE, headers["Content-Type"]) == (True, "application/wasm")
        for path in ("/../pyproject.toml", "/%2e%2e/README.md", "//etc/passwd", "/a%20b/"):
            assert get(server, path)[0] == 404
        assert get(server, method="DELETE")[0] == 405
        assert get(server, Host="rebound.example")[0] == 403
        assert get(server, Host="tunnel.example", Sec_Fetch_Site="none")[0] == 200


def test_bad_options_are_named(certificate, tmp_path):
    options, _ = certificate
    junk = shutil.copy(__file__, tmp_path / "junk.pem")
    for web, kind, words in [
        ({"certificate": tmp_path / "missing.pem"}, OSError, "missing.pem"),
        ({"certificate": options["certificate"]}, ValueError, "both are needed"),
        ({**options, "key": junk}, ValueError, "junk.pem"),
        ({"key": options["key"]}, ValueError, "needs its certificate"),
        ({"origins": ["ftp://a"]}, ValueError, "not an origin"),
        ({"origins": ["*.example.org"]}, ValueError, "not an origin"),
        ({"origins": "https://a"}, TypeError, "is a list"),
        ({"proxies": ["proxy.example"]}, ValueError, "proxy.example"),
    ]:
        with pytest.raises(kind, match=words):
            serving(**web)
