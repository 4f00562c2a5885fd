"""This machine's own addresses and routes. Looking them up sends nothing."""

import socket
from ipaddress import IPv4Interface

import ifaddr

_ANYWHERE = "192.0.2.1"
"""Reserved for documentation, so on no special route."""


def interfaces() -> list[IPv4Interface]:
    return [
        IPv4Interface((address.ip, address.network_prefix))
        for adapter in ifaddr.get_adapters()
        for address in adapter.ips
        if address.is_IPv4
    ]


def address_toward(host: str) -> str | None:
    """The one that a packet to this IP address would come from, or None if there is no route."""
    try:
        with socket.socket(
            socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM
        ) as sock:
            sock.connect((host, 9))
            return str(sock.getsockname()[0])
    except OSError:
        return None


def outward_address() -> str:
    """This machine's address on its network, even on one with no router."""
    return address_toward(_ANYWHERE) or next(
        (str(each.ip) for each in interfaces() if not each.is_loopback), "127.0.0.1"
    )
