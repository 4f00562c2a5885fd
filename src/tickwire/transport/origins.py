"""Clients' IP addresses: their wire form, and the origins that limits and bans apply to."""

import ipaddress
from collections.abc import Sequence
from typing import Any

from tickwire.codec.buffers import Malformed, Reader, Writer

LOOPBACK = "loopback"
"""The origin of this machine, and so of everyone who comes through a tunnel that ends on it."""


def address_of(host: str, port: int) -> Any:
    """An IP address and a port, in the form that a socket gives."""
    return (host, port, 0, 0) if ":" in host else (host, port)


def write_addresses(writer: Writer, addresses: Sequence[Any]) -> None:
    for host, port, *_ in addresses:
        writer.sized(ipaddress.ip_address(host.partition("%")[0]).packed)
        writer.fixed(port, 2)


def read_address(reader: Reader) -> Any:
    if len(packed := reader.sized()) not in (4, 16):
        raise Malformed("an IP address has an impossible length")
    return address_of(str(ipaddress.ip_address(packed)), reader.fixed(2))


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
    """Whether a host name or an IP address is the loopback."""
    try:
        return origin_of(host) == LOOPBACK
    except ValueError:
        return host == "localhost"
