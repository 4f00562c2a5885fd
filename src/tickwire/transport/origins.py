"""Where a client is, as far as limits and bans are concerned."""

import ipaddress

LOOPBACK = "loopback"
"""This machine, and so also everyone who comes through a tunnel that ends on it."""


def origin_of(host: str) -> str:
    """An IPv4 address, or the /64 of an IPv6 one, since each subscriber has at least that."""
    address = ipaddress.ip_address(host.partition("%")[0])
    address = getattr(address, "ipv4_mapped", None) or address
    if address.is_loopback:
        return LOOPBACK
    if address.version == 4:
        return str(address)
    return str(ipaddress.IPv6Network((address, 64), strict=False))


def is_this_machine(host: str) -> bool:
    """Takes a name or an IP address."""
    try:
        return origin_of(host) == LOOPBACK
    except ValueError:
        return host == "localhost"
