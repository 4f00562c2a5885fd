"""Why a connection fails, and what to try. The checks stop at the first that rules it out."""

import ipaddress
import math
import time
from dataclasses import dataclass, field
from typing import Any

import tickwire as tw
from tickwire.net.address import Address, ip_version
from tickwire.net.interfaces import address_toward
from tickwire.net.peer_sockets import JoinCodeSocket
from tickwire.net.probe import HandshakeProbe, probe_all
from tickwire.net.resolver import HostLookup
from tickwire.net.tcp import REFUSED, TcpTransport
from tickwire.net.udp import UdpTransport
from tickwire.server.admission import IS_A_PEER
from tickwire.transport.datagram_sockets import SocketTransport
from tickwire.transport.origins import is_this_machine

_POLL = 0.005
_CARRIER_NAT = ipaddress.ip_network("100.64.0.0/10")
"""RFC 6598: between a provider's own router and its subscribers'. Some VPNs use it too."""
_NAMES = {"udp": "UDP", "tcp": "TCP", "websocket": "WebSocket"}
_REFUSALS = {
    tw.Cause.VERSION: ("game", "Run the same version of the game on both machines."),
    tw.Cause.PASSWORD: ("password", "Ask the host for the password, and give it as --password."),
    tw.Cause.FULL: ("full", "Wait for a player to leave, or ask the host to raise the limit."),
    tw.Cause.BANNED: ("banned", "Ask the host to lift the ban."),
    tw.Cause.TICKET: ("ticket", "Join through the game's backend, which gives out the tickets."),
}
_CODE_FAULTS = {
    ("Code", tw.Cause.CODE): (
        "code",
        "The backend will not take that code.",
        "Ask the host for the code again, and check that you both use the same backend.",
    ),
    ("Code", tw.Cause.BACKEND): (
        "backend",
        "The backend cannot be used.",
        "Check its URL, that it is running, and that this machine is online.",
    ),
    ("Relay", tw.Cause.BACKEND): (
        "udp",
        "The backend's relay does not answer by UDP.",
        "Try another network. If nobody gets through, the backend's UDP port is not open.",
    ),
    ("Relay", tw.Cause.FULL): ("full", "The backend's relay is full.", "Try again later."),
}
_NO_HOST = (
    "silence",
    "The host of that code does not answer.",
    "Check that the game is still running, and that the host's network allows UDP.",
)
_PUNCHING = 1.5
"""The seconds to wait for a direct path, once the host has answered through the relay."""


@dataclass
class Diagnosis:
    """The checks that were made on an address, the problem found, and what to do about it."""

    address: str
    checks: dict[str, str] = field(default_factory=dict)
    problem: str | None = None
    """A one-word name of the problem, for scripts."""
    verdict: str = "The host can be reached."
    advice: list[str] = field(default_factory=list)

    def find(self, problem: str, verdict: str, *advice: str) -> None:
        self.problem, self.verdict, self.advice = problem, verdict, list(advice)


def diagnose(
    where: Address, game: type[tw.Game] | None, password: str | None, hello: Any = None
) -> Diagnosis:
    found = Diagnosis(str(where))
    hosts = _routed(found, _resolve(found, where))
    if hosts and _reach(found, where, hosts[0]):
        _join(found, None, game, password, hello)
    return found


def diagnose_code(
    code: str, via: str, game: type[tw.Game] | None, password: str | None, hello: Any = None
) -> Diagnosis:
    sockets = JoinCodeSocket(via, code, tw.Identity())
    found, port = Diagnosis(sockets.contact), SocketTransport(sockets)
    try:
        tried, punched_by = HandshakeProbe(port), math.inf
        while not tried.error and time.monotonic() < punched_by:
            tried.update()
            if tried.key:
                punched_by = min(punched_by, time.monotonic() + _PUNCHING * (port.path == "relay"))
            time.sleep(_POLL)
    finally:
        port.close(lambda: True)
    if sockets.rendezvous.entry:
        found.checks["Code"] = "is known to the backend"
    if error := tried.error:
        step = "Code" if sockets.rendezvous.entry is None else "Relay"
        problem, verdict, advice = _CODE_FAULTS.get((step, error.cause), _NO_HOST)
        found.checks[step] = error.reason
        found.find(problem, verdict, advice)
        return found
    found.checks |= {"Relay": "answers", "Path": str(port.path)}
    if port.path == "relay":
        found.advice.append(
            "A router allows no direct path, so play takes the longer way by the relay."
        )
    _join(found, via, game, password, hello)
    return found


def _resolve(found: Diagnosis, where: Address) -> list[str]:
    lookup = HostLookup(where)
    try:
        while not (addresses := lookup.found()):
            time.sleep(_POLL)
    except tw.Disconnected as error:
        found.checks["Name"] = error.reason
        found.find(
            "name",
            f"The name {where.host} does not resolve.",
            "Check its spelling, and that this machine is online.",
            "Ask the host for an IP address, or for the invite that the server prints.",
        )
        return []
    if ip_version(where.host):
        return [where.host]  # This keeps an IPv6 address's scope.
    hosts = [address[0] for _, address in addresses]
    found.checks["Name"] = f"resolves to {', '.join(hosts)}"
    return hosts


def _routed(found: Diagnosis, hosts: list[str]) -> list[str]:
    routed = [host for host in hosts if address_toward(host)]
    if hosts and not routed:
        found.checks["Route"] = f"none to {', '.join(hosts)}"
        advice = ["Check the address, and that this machine is on the host's network or online."]
        if all(":" in host for host in hosts):
            advice += ["That is IPv6, which this network may lack. Ask for an IPv4 address."]
        found.find("route", "This machine has no way to reach that address.", *advice)
    return routed


def _reach(found: Diagnosis, where: Address, host: str) -> bool:
    """Both transports are tried even if the address names one, since the other may work."""
    probes = probe_all(
        [TcpTransport(where)] if where.is_web else [UdpTransport(where), TcpTransport(where)]
    )
    for each in probes:
        found.checks[_NAMES[each.port.kind]] = _outcome(each)
    keys = [each.key for each in probes if each.key]
    if any(each.error and each.error.cause is tw.Cause.VERSION for each in probes):
        advice = "Install the same release of Tickwire on both machines."
        found.find("protocol", "The host has another release of Tickwire.", advice)
    elif not keys:
        _explain_silence(found, where, host, probes[-1])
    elif where.key not in (None, keys[0]):
        found.checks["Key"] = "is not the one in the invite"
        found.find(
            "key",
            "A Tickwire host answers, but not the one that made this invite.",
            "Ask the host for a new invite. A host with no key file has a new key at each start.",
            "If the invite is new, another server has that port, or someone is posing as the host.",
        )
    else:
        found.checks["Key"] = "matches the invite" if where.key else "not pinned by this address"
        return where.is_web or _compare_transports(found, where, *probes)
    return False


def _outcome(tried: HandshakeProbe) -> str:
    if tried.error is None:
        return f"answers in {tried.handshake.rtt * 1000:.0f} ms"
    return tried.error.reason.partition(". ")[0]  # the rest is advice, which is given apart


def _compare_transports(
    found: Diagnosis, where: Address, udp: HandshakeProbe, tcp: HandshakeProbe
) -> bool:
    """Whether this address can be joined."""
    if not udp.key and where.scheme != "tcp":
        can_fall_back = where.scheme != "udp"
        found.find(
            "udp",
            "UDP is blocked. Play goes over TCP, which stalls when a packet is lost."
            if can_fall_back
            else "UDP is blocked. TCP works: leave udp:// out of the address.",
            f"The host should open and forward port {where.port} for UDP as well as TCP.",
            "If others get through, it is this network or VPN that blocks UDP. Try another.",
        )
        return can_fall_back
    if not tcp.key and where.scheme == "tcp":
        found.find(
            "tcp",
            "TCP does not get through. UDP works: leave tcp:// out of the address.",
            f"A server's host should open and forward port {where.port} for TCP as well as UDP.",
            "A match of peers has only UDP.",
        )
        return False
    if not tcp.key:
        found.checks["TCP"] += ". Only browsers and networks that block UDP need it"
    return True


def _explain_silence(found: Diagnosis, where: Address, host: str, stream: HandshakeProbe) -> None:
    assert stream.error
    is_refused = REFUSED in stream.error.reason
    has_spoken = stream.port.openings or stream.error.cause is tw.Cause.PROTOCOL
    if where.is_web and not (is_refused or stream.error.cause is tw.Cause.TIMEOUT):
        found.find(
            "websocket",
            "The WebSocket does not open.",
            "Check the port and the path, and that any proxy passes WebSockets on.",
            "wss:// needs a certificate that this machine trusts, from --cert or a proxy."
            if where.scheme == "wss"
            else "From another machine, a server takes only wss://, unless it is --insecure.",
        )
    elif has_spoken:
        found.find(
            "other",
            f"Something has port {where.port}, but it does not answer as a Tickwire host.",
            "Check the port. If it is right, the game may be frozen: start it again.",
        )
    else:
        verdict = f"Nothing answers at {where.host_and_port}."
        verdict += " A machine is there, but nothing listens on that port." * is_refused
        running = f"Check that the game is running, on port {where.port}."
        found.find("silence", verdict, running, *_network_advice(host, where.port))


def _network_advice(host: str, port: int) -> list[str]:
    address = ipaddress.ip_address(host)
    if is_this_machine(host) or address.is_unspecified:
        return [f"{host} always means this machine. Ask a host on another for an invite."]
    advice = ["The host must start it with --public, or public=True."]
    if address_toward(host) == host:
        return [*advice, f"{host} is this machine. Ask a host on another for an invite."]
    advice += [
        f"The host's firewall must let in port {port}, for UDP and TCP. Windows has separate "
        "rules for private and public networks."
    ]
    if address in _CARRIER_NAT:
        advice += [f"{host} is inside a provider's network or a VPN, and works only from there."]
    elif not address.is_global:
        advice += [
            f"{host} works only on the host's own network. From elsewhere, use the host's public "
            f"address, with port {port} forwarded; or a join code.",
            "On the same network, guest Wi-Fi and VPNs often keep machines apart.",
        ]
    elif address.version == 4:
        advice += [f"A host behind a router must forward port {port}, or give out a join code."]
    return advice


def _join(
    found: Diagnosis, via: str | None, game: type[tw.Game] | None, password: str | None, hello: Any
) -> None:
    if game is None:
        found.checks["Game"] = "not checked"
        found.advice += [
            "To check the game, the password, bans and room too, add --game MODULE:CLASS."
        ]
        return
    try:
        with tw.connect(game, found.address, hello=hello, via=via, password=password) as client:
            while not client.connected:
                client.update()
                time.sleep(_POLL)
        found.checks["Game"] = "is the same"
        found.verdict = found.verdict if found.problem else "Nothing is wrong: the host let us in."
    except tw.Disconnected as error:
        if IS_A_PEER in error.reason:  # A peer says that only if the game is the same.
            found.checks["Game"] = "is the same. It is a match of peers, so join with tw.Peer"
            found.advice += ["Whether the match has room was not checked."]
            return
        found.checks["Game"] = error.reason
        problem, advice = _REFUSALS.get(error.cause, (error.cause.value, "Try again."))
        verdict = "The game differs." if problem == "game" else "The host did not let us in."
        found.find(problem, verdict, advice)
