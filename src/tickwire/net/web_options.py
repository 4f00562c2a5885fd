"""`tw.Web`: how a server deals with browsers."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Web:
    """A server's options for browsers. By default only this machine may open a WebSocket."""

    certificate: str | os.PathLike[str] | None = None
    """A PEM file with the server's certificate and its chain."""
    key: str | os.PathLike[str] | None = None
    """A PEM file with its private key, unless that is in the same file."""
    origins: Sequence[str] = ()
    """The sites whose pages may connect, besides the server's own; or "*" for all."""
    proxies: Sequence[str] = ()
    """The IP addresses or networks of TLS proxies on other machines."""
    insecure: bool = False
    """Let other machines use plain http:// and ws://, which anyone on the way can read or alter."""
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """What to serve, by path, as `tickwire.web.site` gives it."""

    def __post_init__(self) -> None:
        for name in ("origins", "proxies"):
            if isinstance(getattr(self, name), str):
                raise TypeError(f"{name} is a list, as in {name}=[{getattr(self, name)!r}]")
        if self.key and not self.certificate:
            raise ValueError("a TLS key needs its certificate")


_LEAST_WEBSOCKETS = 17
NO_WEBSOCKETS = f'WebSockets need the web extra: pip install "websockets>={_LEAST_WEBSOCKETS}"'


def has_websockets() -> bool:
    """Whether `websockets` is installed and new enough. Another package may pin an old one."""
    try:
        from websockets.version import tag
    except ImportError:
        return False
    return int(tag.partition(".")[0]) >= _LEAST_WEBSOCKETS
