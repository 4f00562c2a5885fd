"""What the stages of a peer share."""

from collections import deque

from tickwire.client.roles import ViewRole
from tickwire.game.game import Game
from tickwire.game.logs import log
from tickwire.game.world_frames import Frame
from tickwire.p2p.desync import Desync
from tickwire.p2p.differences import Difference
from tickwire.p2p.frame_view import FrameView
from tickwire.p2p.majority import Majority
from tickwire.p2p.peer_directory import PeerDirectory
from tickwire.p2p.peer_endpoint import PeerEndpoint
from tickwire.p2p.peer_match import PeerMatch
from tickwire.p2p.peer_setup import PeerSetup
from tickwire.p2p.rollback import RollbackTimeline
from tickwire.p2p.rpc_queue import RpcQueue
from tickwire.p2p.spawn_ids import SpawnResolver
from tickwire.p2p.turns import TOKEN_BYTES, digest
from tickwire.replication.input_latch import InputLatch
from tickwire.replication.replay_file import ReplayWriter

_GAP = "the recorder fell too far behind the match"


class PeerContext:
    """The state that lasts while a peer passes from lobby to joining, playing and rejoining."""

    def __init__(self, game: Game, setup: PeerSetup, role: ViewRole, view: FrameView) -> None:
        """`game` is the one that is simulated. The view has another instance."""
        self.game, self.schema, self.role = game, view.schema, role
        self.socket, self.setup, self.rules = setup.socket, setup, setup.match_rules
        self.secret = setup.entropy(TOKEN_BYTES)
        self.rpc_queue = RpcQueue(view)
        self.latch = InputLatch(view.schema, SpawnResolver(view))
        self.peer_endpoint = PeerEndpoint(type(game), setup, self.token, role.guard)
        self.directory = PeerDirectory(self.peer_endpoint)
        self.majority = Majority(self.peer_endpoint)
        self.match: PeerMatch | None = None
        self.timeline: RollbackTimeline | None = None
        self.replay_file: ReplayWriter | None = None
        self.calls: deque[bytes] = deque()
        """This player's encoded RPC calls, waiting to go into a turn."""
        self.desyncs: list[Desync] = []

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
        if self.setup.record and self.timeline and not self.replay_file:
            self.replay_file = self.timeline.record(
                self.setup.record, self.rules.mode, recent=False
            )

    def desync(self, difference: Difference, player: int) -> Desync:
        """Log a desync, and save a replay of the last seconds before it."""
        assert self.timeline
        try:
            with self.setup.scratch_file() as file:
                replay = self.timeline.record(file, self.rules.mode, recent=True)
                replay.end(f"out of sync {difference}")
            desync = Desync(difference, player, file.name)
        except OSError:
            desync = Desync(difference, player, None)
        log.error("%s", desync)
        self.desyncs = [*self.desyncs[-99:], desync]
        return desync
