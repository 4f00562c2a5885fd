"""Decides who may have a WebSocket or a file, and who is really asking.

The checks come in this order: whom a proxy speaks for, whether the link is protected, whether the
name that was asked for is ours, and whether the page that asks may.
"""

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

from tickwire.net.address import Address, ip_version
from tickwire.net.static_files import HttpRequest, HttpResponse, StaticFiles
from tickwire.net.tls import Certificate
from tickwire.net.web_options import Web
from tickwire.transport.origins import is_this_machine

_PORTS = {"http": 80, "https": 443}


class HttpRefusal(Exception):
    """In words for whoever runs the server."""


class WebOrigin(NamedTuple):
    """What the web calls an origin."""

    scheme: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "WebOrigin | None":
        try:
            url = urlsplit(text.strip() if "://" in text else f"https://{text.strip()}")
            host = (url.hostname or "").encode("idna").decode()
            site = cls(url.scheme, host, url.port or _PORTS[url.scheme])
        except (ValueError, KeyError):
            return None
        return site if host and not set(url.netloc) & set(" ,@*") else None


@dataclass
class HttpCaller:
    host: str
    """Its IP address; or once a proxy has spoken for someone, theirs."""
    has_tls: bool = False


class HttpPolicy:
    def __init__(self, web: Web, name: str | None) -> None:
        """`name` is the server's own. Raises `ValueError` or `OSError` for a bad option."""
        self.certificate = Certificate(web.certificate, web.key) if web.certificate else None
        self._insecure = web.insecure
        self._files = StaticFiles(web.files)
        self._proxies = proxy_networks(web.proxies)
        self._any_site = "*" in web.origins
        self._sites = {_site(origin) for origin in web.origins if origin != "*"}
        self._names = {site.host for site in self._sites} | {"localhost"}
        self._names |= {site.host for site in [WebOrigin.parse(name or "")] if site}

    def answer(self, caller: HttpCaller, ask: HttpRequest) -> HttpResponse | None:
        """None to go on as a WebSocket. Raises `HttpRefusal`."""
        headers, websocket = ask.headers, "websocket" in ask.headers.get("upgrade", "").lower()
        if not (self._follow(caller, ask) or self._insecure):
            if self.certificate and not (websocket or caller.has_tls):
                return _redirect(ask)
            raise HttpRefusal(
                "plain http:// and ws:// work only at localhost. It needs a "
                "certificate (--cert), a TLS proxy (--proxy, if that is on another machine), or "
                "on a network that you trust, --insecure"
            )
        if websocket:
            if "origin" in headers and not self._welcomes(caller, ask):
                raise HttpRefusal(
                    f"pages from {headers['origin'][:100]} may not connect: see --origin"
                )
            return None
        # Browsers send this only over HTTPS or to their own machine, and a page cannot add it.
        if not (caller.has_tls or "sec-fetch-site" in headers or self._is_our_name(ask)):
            raise HttpRefusal(
                f"{headers.get('host', '')[:100]} is not this server's name: see --address"
            )
        return self._files.answer(ask)

    def _follow(self, caller: HttpCaller, ask: HttpRequest) -> bool:
        """Find who is behind any proxies. Returns whether the way from there is protected."""
        if not self._is_proxy(caller.host):
            return caller.has_tls
        hops = _listed(ask.headers.get("x-forwarded-for", ""))
        while hops and self._is_proxy(caller.host):  # anyone could have written the earlier ones
            try:
                caller.host = str(ipaddress.ip_address(Address.parse(hops.pop()).host))
            except ValueError:
                raise HttpRefusal("the proxy's X-Forwarded-For is not an IP address") from None
        plain = {"http", "ws"} & set(_listed(ask.headers.get("x-forwarded-proto", "")))
        return is_this_machine(caller.host) or not plain

    def _is_proxy(self, host: str) -> bool:
        address = ipaddress.ip_address(host)
        return is_this_machine(host) or any(address in network for network in self._proxies)

    def _welcomes(self, caller: HttpCaller, ask: HttpRequest) -> bool:
        origin, name = ask.headers["origin"], ask.headers.get("host", "")
        if (site := WebOrigin.parse(origin) if "://" in origin else None) is None:
            return self._any_site
        if site.scheme == "http" and (caller.has_tls or not self._is_our_name(ask)):
            name = ""
        own = site == WebOrigin.parse(f"{site.scheme}://{name}")
        local = is_this_machine(site.host) and is_this_machine(caller.host)
        return own or local or self._any_site or site in self._sites

    def _is_our_name(self, ask: HttpRequest) -> bool:
        """Without TLS, any site can point its name at this server, and so pass for its page."""
        site = WebOrigin.parse(ask.headers.get("host", ""))
        return site is not None and (site.host in self._names or ip_version(site.host) > 0)


def proxy_networks(given: Iterable[str]) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    return [ipaddress.ip_network(each.strip(), strict=False) for each in given]


def _site(origin: str) -> WebOrigin:
    if (site := WebOrigin.parse(origin)) is None:
        raise ValueError(f"{origin!r} is not an origin. Give one such as https://example.org")
    return site


def _listed(header: str) -> list[str]:
    return [item.strip().lower() for item in header.split(",") if item.strip()]


def _redirect(ask: HttpRequest) -> HttpResponse:
    place = f"https://{ask.headers.get('host', '')}{ask.target}"
    if not (place.isascii() and place.isprintable() and ask.target.startswith("/")):
        return HttpResponse.saying(HTTPStatus.BAD_REQUEST, "Use https://")
    return HttpResponse.saying(HTTPStatus.TEMPORARY_REDIRECT, "Use https://", Location=place)
