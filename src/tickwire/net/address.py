"""Addresses and invites, as people type and paste them.

An invite is `tickwire://HOST:PORT/KEY`, where KEY is the server's public key in base 32.
"""

import base64
import binascii
import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

DEFAULT_PORT = 7777
_SCHEMES = ("tickwire", "udp")
_WRAPPING = " \t\r\n\ufeff\u200b\u00a0\"'`<>\u2018\u2019\u201c\u201d(),.;"


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    key: bytes | None = None

    @classmethod
    def parse(cls, text: str) -> "Address":
        if not isinstance(text, str):
            raise TypeError(f"an address is a str such as 'example.org:7777', not {text!r}")
        bare = text.strip(_WRAPPING)
        if _is_ipv6(bare):
            return cls(bare, DEFAULT_PORT)
        try:
            url = urlsplit(bare if "://" in bare else f"udp://{bare}")
            host = url.hostname
        except ValueError:
            host = None
        if not host or re.search(r"[\s@]", url.netloc) or url.query or url.fragment:
            raise ValueError(
                f"{text!r} is not an address. Give HOST:PORT, [IPv6]:PORT or an invite"
            )
        if url.scheme not in _SCHEMES:
            raise ValueError(f"{text!r}: Tickwire does not speak {url.scheme}://")
        try:
            port = DEFAULT_PORT if url.port is None else url.port
        except ValueError:
            port = 0
        if not port:
            raise ValueError(f"the port in the address {text!r} must be from 1 to 65535")
        key = url.path.strip("/")
        return cls(host, port, _decode_key(key) if key or url.scheme == "tickwire" else None)

    @property
    def host_and_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        if self.key is None:
            return self.host_and_port
        key = base64.b32encode(self.key).decode().rstrip("=").lower()
        return f"tickwire://{self.host_and_port}/{key}"


def _is_ipv6(text: str) -> bool:
    try:
        ipaddress.IPv6Address(text)
    except ValueError:
        return False
    return True


def _decode_key(text: str) -> bytes:
    try:
        if len(text) == 52:
            return base64.b32decode(text + "====", casefold=True, map01="L")
    except (binascii.Error, ValueError):
        pass
    raise ValueError(
        "the key at the end of the invite is damaged or cut short; it should be 52 letters and "
        f"digits, not {text!r}"
    )
