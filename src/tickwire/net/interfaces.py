"""This machine's own addresses and routes. Looking them up sends nothing."""

import socket
from ipaddress import IPv4Interface

import psutil

_LOOPBACK = "127.0.0.1"
_ANYWHERE, _ANYWHERE_IPV6 = "192.0.2.1", "2001:db8::1"
"""Addresses that are reserved for documentation, so that they take the default route."""


def interfaces() -> list[IPv4Interface]:
    """The IPv4 interfaces, likeliest to work first: those that are up, and not link-local."""
    stats = psutil.net_if_stats()
    idle = {name: (not each.isup) + ("up" not in each.flags) for name, each in stats.items()}
    found = [
        (idle.get(name, 0), IPv4Interface((address.address, address.netmask or 32)))
        for name, addresses in psutil.net_if_addrs().items()
        for address in addresses
        if address.family == socket.AF_INET
    ]
    return [each for _, each in sorted(found, key=lambda pair: (pair[0], pair[1].is_link_local))]


def local_addresses() -> list[tuple[socket.AddressFamily, str]]:
    """The family and the text of every IP address that this machine has, IPv4's first."""
    found = [(each.family, each.address) for of in psutil.net_if_addrs().values() for each in of]
    return sorted(each for each in found if each[0] in (socket.AF_INET, socket.AF_INET6))


def reachable_addresses(*, ipv6: bool) -> list[str]:
    """The addresses at which another machine might reach this one, the likeliest first."""
    routed = [address_toward(each) for each in (_ANYWHERE, _ANYWHERE_IPV6)[: 1 + ipv6]]
    others = [str(each.ip) for each in interfaces() if not each.is_loopback]
    return list(dict.fromkeys(filter(None, routed + others)))


def address_toward(host: str) -> str | None:
    """The source address of a packet to this IP address, or None if there is no route."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as sock:
            sock.connect(socket.getaddrinfo(host, 9, flags=socket.AI_NUMERICHOST)[0][4])
            return str(sock.getsockname()[0])
    except OSError:
        return None


def own_address(public: bool) -> str:
    """The address to put in an invite: the loopback, or if `public` that on the network."""
    if not public:
        return _LOOPBACK
    return address_toward(_ANYWHERE) or next(
        (str(each.ip) for each in interfaces() if not each.is_loopback), _LOOPBACK
    )
