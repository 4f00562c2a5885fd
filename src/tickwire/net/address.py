"""Addresses and invites, as people type and paste them.

An invite is `tickwire://HOST:PORT/KEY`, where KEY is the server's public key in base 32. Like a
bare address, it leaves the choice between UDP and TCP open.
"""

import base64
import ipaddress
import re
from dataclasses import dataclass, field, replace
from urllib.parse import quote, unquote, urlsplit

from tickwire.transport.origins import is_this_machine
from tickwire.transport.room_names import room_name
from tickwire.transport.room_requests import RoomChoice, RoomRequest, request_for
from tickwire.transport.stream_framing import TransportName
from tickwire.transport.tickets import PREFIX, SignedTicket, TicketClaims, room_of

DEFAULT_PORT = 7777
_PORTS = {"tickwire": DEFAULT_PORT, "udp": DEFAULT_PORT, "tcp": DEFAULT_PORT, "ws": 80, "wss": 443}
_HINTS = {"http": ". For a page's server, try ws://", "https": ". For a page's server, try wss://"}
WRAPPING = " \t\r\n\ufeff\u200b\u00a0\"'`<>\u2018\u2019\u201c\u201d(),.;"


@dataclass(frozen=True)
class Address:
    """Where a server is, how to reach it, and the key and the room that an invite names."""

    host: str
    port: int
    key: bytes | None = None
    scheme: str = "tickwire"
    resource: str = ""
    """A WebSocket's path and query, which are for any proxy on the way."""
    room: str = ""
    """What follows a #."""
    room_request: RoomRequest = field(default=RoomRequest(), hash=False)

    @classmethod
    def parse(cls, text: str, usual_port: int | None = None) -> "Address":
        if not isinstance(text, str):
            raise TypeError(f"an address is a str such as 'example.org:7777', not {text!r}")
        if "#" in text:
            rest, _, room = text.strip(WRAPPING).partition("#")
            return replace(cls.parse(rest, usual_port), room=room_name(unquote(room)))
        bare = text.strip(WRAPPING)
        if ip_version(bare) == 6:
            return cls(bare, usual_port or DEFAULT_PORT)
        try:
            url = urlsplit(bare if "://" in bare else f"tickwire://{bare}")
            host, web = url.hostname, url.scheme in ("ws", "wss")
        except ValueError:
            host = None
        if not host or re.search(r"[\s@]", url.netloc) or (url.query and not web):
            raise ValueError(
                f"{text!r} is not an address. Give HOST:PORT, [IPv6]:PORT or an invite"
            )
        if re.fullmatch(r"[0-9.]+", host) and not ip_version(host):  # resolvers would guess at it
            raise ValueError(
                f"{text!r} is not an address. An IPv4 one is four numbers up to 255, with no "
                "leading zeros, and then any port, as in 192.168.1.20:7777"
            )
        if url.scheme not in _PORTS:
            hint = _HINTS.get(url.scheme, "")
            raise ValueError(f"{text!r}: Tickwire does not speak {url.scheme}://{hint}")
        try:
            port = (usual_port or _PORTS[url.scheme]) if url.port is None else url.port
        except ValueError:
            port = 0
        if not port:
            raise ValueError(f"the port in the address {text!r} must be from 1 to 65535")
        if web:
            resource = (url.path or "/") + (f"?{url.query}" if url.query else "")
            return cls(host, port, None, url.scheme, quote(resource, "/?&=%:@+,;"))
        key, invite = url.path.strip("/"), url.scheme == "tickwire" and "://" in bare
        return cls(host, port, _decode_key(key) if key or invite else None, url.scheme)

    @property
    def host_and_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_web(self) -> bool:
        return self.scheme in ("ws", "wss")

    @classmethod
    def for_joining(
        cls,
        address: str,
        password: str | None,
        ticket: str | None,
        room: RoomChoice | None = None,
        room_password: str | None = None,
    ) -> "tuple[Address, SignedTicket | None]":
        """A ticket may stand for the address, and pins the key either way. Raises `ValueError`."""
        is_ticket = isinstance(address, str) and _is_ticket(address := address.strip(WRAPPING))
        text = address if is_ticket else ticket
        signed = None if text is None else SignedTicket.parse(text)
        named = signed and cls.parse(str(TicketClaims.decode(signed.body).server))
        where = named if named and is_ticket else cls.parse(address)
        where = where.with_room(room, room_password, text)
        if password or signed or where.room_request.password:
            where._check_private("ticket" if signed and not password else "password")
        return replace(where, key=named.key) if named else where, signed

    def with_room(
        self, room: RoomChoice | None, password: str | None, ticket: str | None
    ) -> "Address":
        """The room is the one that is given; or else that of the ticket, or of this address."""
        name, request = request_for(self.room if room is None else room, password)
        if room is None and ticket and (named := room_of(ticket)):
            name, request = (
                named[0],
                named[1]._replace(password=request.password or named[1].password),
            )
        return replace(self, room=name, room_request=request)

    def redirected(self, node: str, kind: TransportName | None, password: str | None) -> "Address":
        """How a client that joined this address reaches another node, or with "", this one again.

        It keeps the scheme and the path, and stays on TCP if it has had to fall back to that.
        """
        scheme = "tcp" if self.scheme == "tickwire" and kind == "tcp" else self.scheme
        named = self.parse(node) if node else self
        target = replace(self, host=named.host, port=named.port, scheme=scheme)
        if password:
            target._check_private("password")
        return target

    def _check_private(self, secret: str) -> None:
        if self.scheme == "ws" and not is_this_machine(self.host):
            raise ValueError(
                f"a {secret} is never sent over plain ws:// to another machine ({self.host}). "
                "Use wss://"
            )

    def __str__(self) -> str:
        if self.room:
            return f"{replace(self, room='')}#{quote(self.room)}"
        if self.key is not None and not self.is_web:
            key = base64.b32encode(self.key).decode().rstrip("=").lower()
            return f"{self.scheme}://{self.host_and_port}/{key}"
        if self.scheme == "tickwire":
            return self.host_and_port
        return f"{self.scheme}://{self.host_and_port}{self.resource}"


def backend_url(text: str) -> str:
    """The URL, ending in a slash. With no scheme it is https, except on this machine."""
    if not isinstance(text, str):
        raise TypeError(f"a backend's URL is a str such as 'https://example.org', not {text!r}")
    bare = text.strip(WRAPPING)
    try:
        url = urlsplit(bare if "://" in bare else f"http://{bare}")
        sound = url.scheme in ("http", "https") and url.port != 0
    except ValueError:
        sound = False
    if not (sound and url.hostname) or re.search(r"[\s%]", url.hostname):
        raise ValueError(f"{text!r} is not a URL such as https://example.org")
    scheme = url.scheme if "://" in bare or is_this_machine(url.hostname) else "https"
    return f"{scheme}://{url.netloc}{quote(url.path.rstrip('/'), '/%')}/"


def _is_ticket(text: str) -> bool:
    """Whether this is a ticket and not a host's name, no part of which can be so long."""
    return re.fullmatch(re.escape(PREFIX) + r"[\w-]{64,}(\.[\w-]*#.*)?", text) is not None


def ip_version(text: str) -> int:
    """0 if it is not an IP address."""
    try:
        return ipaddress.ip_address(text).version
    except ValueError:
        return 0


def _decode_key(text: str) -> bytes:
    try:
        if len(text) == 52:
            return base64.b32decode(text + "====", casefold=True, map01="L")
    except ValueError:
        pass
    raise ValueError(
        "the key at the end of the invite is damaged or cut short; it should be 52 letters and "
        f"digits, not {text!r}"
    )
