"""What the stages of a peer share."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from tickwire.client.roles import ViewRole
from tickwire.game.game import Game
from tickwire.game.logs import log
from tickwire.game.world_frames import Frame
from tickwire.p2p.desync import Desync
from tickwire.p2p.differences import Difference
from tickwire.p2p.majority import Majority
from tickwire.p2p.match_rules import MatchRules
from tickwire.p2p.peer_directory import PeerDirectory
from tickwire.p2p.peer_endpoint import PeerEndpoint
from tickwire.p2p.peer_match import PeerMatch
from tickwire.p2p.rollback import RollbackTimeline
from tickwire.p2p.rpc_queue import RpcQueue
from tickwire.p2p.turns import digest
from tickwire.replication.input_latch import InputLatch
from tickwire.replication.replay_file import ReplayWriter
from tickwire.server.ban_list import BanList
from tickwire.transport.handshake import Entropy

_GAP = "the recorder fell too far behind the match"


@dataclass
class PeerContext:
    """The state that lasts while a peer passes from lobby to joining, playing and rejoining."""

    game: Game
    """The game that is simulated. The view has another instance."""
    role: ViewRole
    rpc_queue: RpcQueue
    latch: InputLatch
    peer_endpoint: PeerEndpoint
    directory: PeerDirectory
    majority: Majority
    entropy: Entropy
    secret: bytes
    bans: BanList
    record: BinaryIO | None
    scratch_file: Callable[[], Any]
    """Opens a new file, which has a `name`, for the replay of a desync."""
    rules: MatchRules
    match: PeerMatch | None = None
    timeline: RollbackTimeline | None = None
    replay_file: ReplayWriter | None = None
    calls: deque[bytes] = field(default_factory=deque)
    """This player's encoded RPC calls, waiting to go into a turn."""
    desyncs: list[Desync] = field(default_factory=list)

    @property
    def token(self) -> bytes:
        return digest(self.secret)

    def start_match(self, origin: bytes) -> PeerMatch:
        self.match = self.match or PeerMatch(self.game, origin, self.role.guard, self.role.players)
        return self.match

    def begin_timeline(self, match: PeerMatch, frame: Frame, checksum: int) -> RollbackTimeline:
        self.timeline = RollbackTimeline(match, self.rpc_queue, frame, checksum)
        if self.replay_file:
            log.error("the replay ends here: %s", _GAP)
            self.replay_file.end(_GAP)
        return self.timeline

    def begin_recording(self) -> None:
        """Call once this peer plays or watches, so that one who is refused records nothing."""
        if self.record and self.timeline and not self.replay_file:
            mode = self.rules.mode
            self.replay_file = self.timeline.record(self.record, mode, recent=False)

    def desync(self, difference: Difference, player: int) -> Desync:
        """Log a desync, and save a replay of the last seconds before it."""
        assert self.timeline
        try:
            with self.scratch_file() as file:
                replay = self.timeline.record(file, self.rules.mode, recent=True)
                replay.end(f"out of sync {difference}")
            desync = Desync(difference, player, file.name)
        except OSError:
            desync = Desync(difference, player, None)
        log.error("%s", desync)
        self.desyncs = [*self.desyncs[-99:], desync]
        return desync
