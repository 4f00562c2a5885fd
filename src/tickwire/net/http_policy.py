"""Decides which HTTP requests get a WebSocket or a file.

The checks come in this order: which client is behind any proxy, whether its link has TLS, whether
the Host header is one of this server's names, and whether the page's Origin is allowed.
"""

import ipaddress
from collections.abc import Callable, Iterable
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
    """Turns a request away. Its message is for the operator, and ends with the option to use."""


class WebOrigin(NamedTuple):
    """The site that a page came from, as in an Origin header."""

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
    """The client that has made an HTTP request."""

    host: str
    """Its IP address. That of a trusted proxy is replaced by the one in X-Forwarded-For."""
    has_tls: bool = False


class HttpPolicy:
    """Answers the HTTP requests that come to a server's port, as its `tw.Web` says."""

    def __init__(self, web: Web, name: str | None) -> None:
        """`name` is the server's own. Raises `ValueError` or `OSError` for a bad option."""
        self.certificate = Certificate(web.certificate, web.key) if web.certificate else None
        self.sibling_nodes: Callable[[], Iterable[str]] = tuple
        """Gives the HOST:PORT of each node of a world. A page from one may connect to all."""
        self._insecure = web.insecure
        self._files = StaticFiles(web.files)
        self._proxies = proxy_networks(web.proxies)
        self._any_site = "*" in web.origins
        self._sites = {_site(origin) for origin in web.origins if origin != "*"}
        self._names = {site.host for site in self._sites} | {"localhost"}
        self._names |= {site.host for site in [WebOrigin.parse(name or "")] if site}

    def answer(self, caller: HttpCaller, request: HttpRequest) -> HttpResponse | None:
        """Returns None if the stream is to become a WebSocket. Raises `HttpRefusal`."""
        headers = request.headers
        websocket = "websocket" in headers.get("upgrade", "").lower()
        if not (self._resolve_proxies(caller, request) or self._insecure):
            if self.certificate and not (websocket or caller.has_tls):
                return _redirect(request)
            raise HttpRefusal(
                "plain http:// and ws:// work only at localhost. It needs a "
                "certificate (--cert), a TLS proxy (--proxy, if that is on another machine), or "
                "on a network that you trust, --insecure"
            )
        if websocket:
            if "origin" in headers and not self._allows_origin(caller, request):
                origin = headers["origin"][:100]
                raise HttpRefusal(f"pages from {origin} may not connect: see --origin")
            return None
        # Browsers send this only over HTTPS or to their own machine, and a page cannot add it.
        if not (caller.has_tls or "sec-fetch-site" in headers or self._is_our_name(request)):
            name = headers.get("host", "")[:100]
            raise HttpRefusal(f"{name} is not this server's name: see --address")
        return self._files.answer(request)

    def _resolve_proxies(self, caller: HttpCaller, request: HttpRequest) -> bool:
        """Set `caller.host` to the client behind any proxies. Returns whether its link is safe."""
        if not self._is_proxy(caller.host):
            return caller.has_tls
        hops = _listed(request.headers.get("x-forwarded-for", ""))
        while hops and self._is_proxy(caller.host):  # Anyone could have written the earlier hops.
            try:
                caller.host = str(ipaddress.ip_address(Address.parse(hops.pop()).host))
            except ValueError:
                raise HttpRefusal("the proxy's X-Forwarded-For is not an IP address") from None
        plain = {"http", "ws"} & set(_listed(request.headers.get("x-forwarded-proto", "")))
        return is_this_machine(caller.host) or not plain

    def _is_proxy(self, host: str) -> bool:
        address = ipaddress.ip_address(host)
        return is_this_machine(host) or any(address in network for network in self._proxies)

    def _allows_origin(self, caller: HttpCaller, request: HttpRequest) -> bool:
        origin, name = request.headers["origin"], request.headers.get("host", "")
        if (site := WebOrigin.parse(origin) if "://" in origin else None) is None:
            return self._any_site
        if site.scheme == "http" and (caller.has_tls or not self._is_our_name(request)):
            name = ""
        own = site == WebOrigin.parse(f"{site.scheme}://{name}")
        local = is_this_machine(site.host) and is_this_machine(caller.host)
        if site.scheme == "https" or (self._insecure and not caller.has_tls):
            own |= site in (WebOrigin.parse(f"{site.scheme}://{at}") for at in self.sibling_nodes())
        return own or local or self._any_site or site in self._sites

    def _is_our_name(self, request: HttpRequest) -> bool:
        """Without TLS, any site can point its name at this server, and so pass for its page."""
        site = WebOrigin.parse(request.headers.get("host", ""))
        return site is not None and (site.host in self._names or ip_version(site.host) > 0)


def proxy_networks(given: Iterable[str]) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    return [ipaddress.ip_network(each.strip(), strict=False) for each in given]


def _site(origin: str) -> WebOrigin:
    if (site := WebOrigin.parse(origin)) is None:
        raise ValueError(f"{origin!r} is not an origin. Give one such as https://example.org")
    return site


def _listed(header: str) -> list[str]:
    return [item.strip().lower() for item in header.split(",") if item.strip()]


def _redirect(request: HttpRequest) -> HttpResponse:
    place = f"https://{request.headers.get('host', '')}{request.target}"
    if not (place.isascii() and place.isprintable() and request.target.startswith("/")):
        return HttpResponse.saying(HTTPStatus.BAD_REQUEST, "Use https://")
    return HttpResponse.saying(HTTPStatus.TEMPORARY_REDIRECT, "Use https://", Location=place)
