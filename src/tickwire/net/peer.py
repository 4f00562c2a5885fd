"""`tw.Peer`: one player of a match with no server, over UDP."""

import os
import secrets
from typing import Any, TypeVar

from tickwire.game.game import Game, schema_of
from tickwire.net.address import DEFAULT_PORT, Address
from tickwire.net.bans import Bans
from tickwire.net.beacon import Beacon
from tickwire.net.connect import ClientConditioner, close_at_exit
from tickwire.net.game_lock import LockedFrames, game_lock
from tickwire.net.identity import Identity
from tickwire.net.interfaces import own_address
from tickwire.net.peer_sockets import JoinCodeSocket, PeerSocket
from tickwire.net.player_keys import PlayerKey
from tickwire.net.replays import new_replay_file, scratch_file
from tickwire.p2p.match_rules import MatchRules
from tickwire.p2p.peer_core import PeerCore
from tickwire.p2p.peer_setup import PeerSetup
from tickwire.p2p.turns import MAX_PLAYERS
from tickwire.transport.datagram_sockets import DatagramSocket

G = TypeVar("G", bound=Game)


class Peer(PeerCore[G]):
    """Starts a match, or with an address, invite or code to `join`, joins one.

    `mode`, `players`, `max_rollback`, `input_delay` and `commit` are for the one who starts it.
    """

    code: str | None = None
    """The match's join code, with `via`."""
    _player_key: PlayerKey | None = None

    def __init__(
        self,
        game: type[G] | G,
        join: str | None = None,
        *,
        hello: Any = None,
        via: str | None = None,
        mode: str = "rollback",
        players: int = 1,
        max_rollback: float = 0.3,
        input_delay: float = 0.0,
        commit: bool = False,
        spectate: bool = False,
        port: int | None = None,
        public: bool = False,
        address: str | None = None,
        password: str | None = None,
        identity: Identity | None = None,
        record: str | os.PathLike[str] | None = None,
        name: str = "",
        lan: bool = True,
        link: ClientConditioner | None = None,
    ) -> None:
        schema = schema_of(game)
        said = b"" if spectate else schema.hello.encode(hello)
        rules = MatchRules(mode, players, max_rollback, input_delay, commit)
        if via is not None and (public or address):
            raise ValueError(
                "peers who meet through a backend all join by its code, and no address"
            )
        contact = None if join is None or via is not None else Address.parse(join)
        if contact and contact.scheme not in ("tickwire", "udp"):
            raise ValueError(f"peers play over UDP, so they cannot join by {contact.scheme}://")
        named = Address.parse(address) if address else None
        self._player_key = PlayerKey(game, identity)
        identity = self._player_key.identity
        sockets: PeerSocket
        with self._player_key.released_on_error():
            if via is None:
                usual = 0 if contact else DEFAULT_PORT
                sockets = PeerSocket(contact, usual if port is None else port, public)
            else:
                sockets = JoinCodeSocket(via, join, identity, port or 0)
                self.code = sockets.code
        self.port = sockets.port
        host = named.host if named else own_address(sockets.public)
        outside = Address.parse(address, self.port).port if address else self.port
        self.invite = self.code or str(Address(host, outside, identity.key))
        """A newcomer may join through any player. A code leads only to the starter."""
        used: DatagramSocket = link.wrap_socket(sockets) if link else sockets
        setup = PeerSetup(used, rules, secrets.token_bytes, identity.secret, Bans(), scratch_file)
        setup.password, setup.hello, setup.spectate = password, said, spectate
        try:
            with game_lock, new_replay_file(record) as setup.record:
                super().__init__(game, setup, LockedFrames)
        except BaseException:
            sockets.close(lambda: True)
            self._player_key.release()
            raise
        if public and lan and not contact:
            made, key = self.simulated, identity.key
            most = min(made.max_players, MAX_PLAYERS)
            setup.beacon = Beacon(type(made), name, key, self.port, most, bool(password), True)
        close_at_exit(self)
        self._player_key.give_to(self)

    def close(self) -> None:
        super().close()
        if self._player_key:
            self._player_key.release()
