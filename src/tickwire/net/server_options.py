"""The options that every kind of server takes."""

import os
from typing import Protocol, TypedDict

from tickwire.net.bans import Bans
from tickwire.net.identity import Identity
from tickwire.net.web_options import Web
from tickwire.transport.datagram_sockets import Datagrams


class LinkConditioner(Protocol):
    """Delays and loses a server's datagrams. Each method returns those that have got through."""

    @property
    def next_time(self) -> float: ...
    def arrive(self, datagrams: Datagrams, now: float) -> Datagrams: ...
    def depart(self, datagrams: Datagrams, now: float) -> Datagrams: ...


class ServerOptions(TypedDict, total=False):
    """The keyword arguments of `tw.Server`, `tw.RoomServer`, `tw.host` and `WorldServer`."""

    public: bool
    """Listen on every network, and not only on loopback."""
    via: str | None
    """The URL of a backend. The server gets a join code, and is open to those who have that."""
    password: str | None
    identity: Identity | None
    """The server's key. With the same one, invites outlive a restart."""
    address: str | None
    """The host name for the invite."""
    bans: Bans | str | os.PathLike[str] | None
    record: str | os.PathLike[str] | None
    """A new replay file for one game; or for rooms or zones, a folder that gets a file for each."""
    save: str | os.PathLike[str] | None
    """The file in which one game is saved; or for rooms, a folder that gets a file for each."""
    web: Web | None
    name: str
    lan: bool
    """Whether a public server can be found on its own network, by its `name`."""
    conditioner: LinkConditioner | None
    """Puts every client behind a simulated network, as the option `--link` does."""
