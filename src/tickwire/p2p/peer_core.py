"""A peer: `tw.Peer` without its socket."""

import copy
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, BinaryIO, Generic, TypeVar, cast, get_args

from tickwire.client.client_stats import Stats
from tickwire.client.roles import ViewRole
from tickwire.game.closeable import Closeable
from tickwire.game.entity import Entity
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.events import Event, Request
from tickwire.game.game import Game, schema_of
from tickwire.game.player import Player
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.inputs import Input
from tickwire.game.schema.signatures import RpcArguments
from tickwire.game.world import World
from tickwire.game.world_frames import initial_fields
from tickwire.p2p.desync import Desync
from tickwire.p2p.frame_view import FrameView
from tickwire.p2p.joining_peer import JoiningPeer
from tickwire.p2p.majority import Majority
from tickwire.p2p.match_rules import MatchRules
from tickwire.p2p.peer_context import PeerContext
from tickwire.p2p.peer_directory import PeerDirectory
from tickwire.p2p.peer_endpoint import PeerEndpoint
from tickwire.p2p.peer_lobby import MatchStart, PeerLobby
from tickwire.p2p.peer_match import PeerMatch
from tickwire.p2p.playing_peer import PlayingPeer
from tickwire.p2p.rejoin import Rejoin
from tickwire.p2p.roster import Seat
from tickwire.p2p.rpc_queue import RpcQueue, UnansweredCall
from tickwire.p2p.seat_changes import LEFT
from tickwire.p2p.spawn_ids import SpawnResolver
from tickwire.p2p.turns import MAX_CALL_BYTES, TOKEN_BYTES, digest
from tickwire.replication.input_commands import plain_moment
from tickwire.replication.input_latch import InputLatch
from tickwire.replication.messages import CallMessage
from tickwire.replication.request_queue import MAX_UNANSWERED
from tickwire.server.ban_list import BanList
from tickwire.transport.channels import Backlog
from tickwire.transport.client_transports import Path
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.datagram_sockets import DatagramSocket
from tickwire.transport.handshake import Entropy

G = TypeVar("G", bound=Game)


@dataclass
class PeerSetup:
    """All that a peer is made of, besides its game and its socket."""

    match_rules: MatchRules
    entropy: Entropy
    secret: bytes
    """The private key of its identity."""
    bans: BanList
    scratch_file: Callable[[], Any]
    password: str | None = None
    spectate: bool = False
    record: BinaryIO | None = None
    on_error: Callable[[Exception], None] | None = None
    started: PeerMatch | None = None
    """A match that has run `on_start`, for one who starts alone."""


class PeerCore(Closeable, Generic[G]):
    """One peer of a lockstep or rollback match, on any `DatagramSocket`."""

    def __init__(self, game: type[G] | G, socket: DatagramSocket, setup: PeerSetup) -> None:
        self._schema = schema = schema_of(game)
        made: G = game if isinstance(game, Game) else game()
        if setup.spectate and not socket.contact:
            raise ValueError("a spectator needs a match to join")
        if (wanted := setup.match_rules.players) > made.max_players:
            raise ValueError(f"{wanted} players cannot meet: max_players is {made.max_players}")
        self.game: G = type(made)()
        """The game as it is drawn: read its fields, and call its server RPCs."""
        self.error: Disconnected | None = None
        self._socket = socket
        self._spectate = setup.spectate
        entropy = setup.entropy
        self._role = role = ViewRole(entropy(32), ErrorGuard(setup.on_error), self._send_call)
        role.is_authority = True
        self._view = FrameView(schema, role, self.game, exact=True)
        secret = entropy(TOKEN_BYTES)
        token, rpc_queue = digest(secret), RpcQueue(self._view)
        endpoint = PeerEndpoint(
            type(made), socket, entropy, setup.secret, setup.password, token, setup.bans, role.guard
        )
        directory = PeerDirectory(endpoint, token)
        self._context = PeerContext(
            made,
            role,
            rpc_queue,
            InputLatch(schema, SpawnResolver(self._view)),
            endpoint,
            directory,
            Majority(endpoint),
            entropy,
            secret,
            setup.bans,
            setup.record,
            setup.scratch_file,
            setup.match_rules,
        )
        self._requests = self._frames = self._starved_frames = 0
        self._updating = False
        self._stage: PeerLobby | JoiningPeer | PlayingPeer | Rejoin
        if socket.contact:
            self._stage = JoiningPeer(self._context, socket, setup.spectate)
            return
        if setup.started:
            self._context.match, role.players = setup.started, setup.started.players
        fields = b"" if setup.started else initial_fields(made)
        alone = MatchStart(setup.match_rules, [secret], [endpoint.key], fields)
        self._stage = PeerLobby(endpoint, directory, alone)
        if setup.match_rules.players == 1:  # so that an error shows here
            self._context.start_match(digest(secret, b"alone") + fields)

    @property
    def view(self) -> World:
        """What to draw."""
        return self._view.world

    @property
    def simulated(self) -> G:
        """The copy that runs the rules, for reading state that is not in its fields."""
        return cast(G, self._context.game)

    @property
    def events(self) -> Sequence[Event]:
        """What happened in the view during the last `update`."""
        return tuple(self._view.events)

    @property
    def player(self) -> Player | None:
        """None until it is playing, and for a spectator."""
        return self._role.me

    @property
    def connected(self) -> bool:
        """True from when it plays, or as a spectator has the match, until it is out, except
        while it is `reconnecting`.
        """
        watching = self._spectate and self._context.timeline is not None
        has_begun = self._role.me is not None or watching
        return has_begun and self.error is None and not self.reconnecting

    @property
    def reconnecting(self) -> bool:
        """True while this player has been cut off from half of the players or more for over
        `connection_timeout`, and while it is getting its seat back.
        """
        stage = self._stage
        is_away = isinstance(stage, Rejoin) or (isinstance(stage, PlayingPeer) and stage.is_cut_off)
        return is_away and self.error is None

    @property
    def has_majority(self) -> bool:
        """False once the match has gone on without half of its players, who may have crashed or may
        be playing on to another result. True again if they turn out to have stopped.
        """
        return self._context.majority.is_known

    @property
    def path(self) -> Path | None:
        """The worst of the paths to the other peers, or None if there are none."""
        paths = {self._socket.path_to(link.address) for link in self._context.peer_endpoint.links}
        return next((each for each in reversed(get_args(Path)) if each in paths), None)

    @property
    def mode(self) -> str:
        """The match's mode, "rollback" or "lockstep", once `connected`."""
        return self._context.rules.mode

    @property
    def confirmed_tick(self) -> int:
        """The last tick for which every player's input is known."""
        return self._context.timeline.confirmed if self._context.timeline else 0

    @property
    def checksums(self) -> Mapping[int, int]:
        """The state's checksums by tick, for at least the last ten confirmed seconds."""
        return MappingProxyType(self._context.timeline.checksums if self._context.timeline else {})

    @property
    def desyncs(self) -> Sequence[Desync]:
        """The desyncs that it has found, including any in which another peer was at fault."""
        return tuple(self._context.desyncs)

    @property
    def stats(self) -> Stats:
        """The round trip and the losses are those of the worst link."""
        endpoint, timeline, stage = self._context.peer_endpoint, self._context.timeline, self._stage
        peers = stage.links if isinstance(stage, PlayingPeer) else endpoint.links
        links = [peer.connection for peer in peers]
        dt = self._schema.dt
        return Stats(
            rtt=max([link.sent_packets.rtt for link in links], default=0.0),
            jitter=max([link.sent_packets.jitter for link in links], default=0.0),
            loss_up=max([link.sent_packets.acked.loss() for link in links], default=0.0),
            loss_down=max([link.received_packets.seen.loss() for link in links], default=0.0),
            bytes_up=endpoint.bytes_up,
            bytes_down=endpoint.bytes_down,
            corrections=timeline.rollbacks if timeline else 0,
            lead=(timeline.match.tick - timeline.confirmed) * dt if timeline else 0.0,
            input_delay=stage.pace.delay * dt if isinstance(stage, PlayingPeer) else 0.0,
            frames=self._frames,
            starved_frames=self._starved_frames,
        )

    def predicts(self, entity: Entity) -> bool:
        """In rollback a player predicts everything."""
        return self.mode == "rollback" and self.player is not None

    def update(self, controls: Input | None = None) -> None:
        """Call once a frame. None keeps the held values, with no presses.

        Never blocks. Raises `Disconnected`, each time, once this peer is out of the match.
        """
        if self._updating:
            raise UsageError("update() cannot be called from the game's own code")
        self._view.events.clear()
        if self.error is None:
            self._updating = True
            try:
                self._run_frame(controls)
            except Disconnected as error:
                self._end(error, in_good_standing=False)
            finally:
                self._updating = False
        if self.error:
            raise copy.copy(self.error)

    def close(self) -> None:
        """Leave. Waits up to a second for the others to have this player's last turns."""
        if self.error is None:
            closed = Disconnected(Cause.CLOSED, "this peer has been closed")
            self._end(closed, in_good_standing=True)

    def _skip_frame(self, controls: Input | None, now: float) -> None:
        """In place of `update`, when no game code may run. The controls are kept for later."""
        self._view.events.clear()
        if self.error:
            raise copy.copy(self.error)
        self._give(controls, now, paused=True)

    def _give(self, controls: Input | None, now: float, *, paused: bool) -> None:
        if controls is not None:
            moment = plain_moment(0) if isinstance(self._stage, PlayingPeer) else None
            self._context.latch.give(controls, moment, now, paused)

    def _run_frame(self, controls: Input | None) -> None:
        context, stage = self._context, self._stage
        now = self._role.guard.now = self._socket.now()
        self._give(controls, now, paused=isinstance(stage, PlayingPeer) and stage.paused)
        context.peer_endpoint.receive(now)
        if not isinstance(stage, PlayingPeer):
            place = stage.gather() if isinstance(stage, PeerLobby) else stage.update(now)
            if place:
                self._begin_playing(
                    self._start_match(place) if isinstance(place, MatchStart) else place, now
                )
        try:
            if isinstance(self._stage, PlayingPeer) and (contacts := self._stage.update(now)):
                self._stage = Rejoin(context, self._socket, contacts, now)
        finally:
            self._draw()
        context.peer_endpoint.transmit(now)

    def _start_match(self, start: MatchStart) -> Seat:
        context = self._context
        match = context.start_match(start.seed + start.fields)
        context.rules = start.rules
        founders = zip(start.keys, map(digest, start.secrets), strict=True)
        for seat in match.seat_founders(list(founders)):
            if seat.token == context.token:
                raise seat.dismissal()
        frame = match.save()
        context.begin_timeline(match, frame, frame.checksum(0))
        for seat in match.seating.roster.playing():
            if seat.token == context.token:
                return seat
        raise Disconnected(Cause.FULL, "the match is full: its bots have taken the seats")

    def _begin_playing(self, seat: Seat, now: float) -> None:
        context = self._context
        assert context.timeline
        context.rpc_queue.me, context.rpc_queue.token = self._role.player(seat.id), seat.token
        if isinstance(self._stage, Rejoin):
            context.calls = deque(each.command for each in context.rpc_queue.requests.values())
        if (
            not seat.leave_reason
        ):  # A player whom `on_join` has kicked stays only to confirm that tick.
            self._role.me = context.rpc_queue.me
            context.begin_recording()
        self._stage = PlayingPeer(context, context.timeline, seat, now)

    def _draw(self) -> None:
        timeline, stage = self._context.timeline, self._stage
        if timeline is None or isinstance(stage, PeerLobby | Rejoin):
            return
        if self._role.me is None and not self._spectate:
            return
        if isinstance(stage, PlayingPeer):
            time, starved = stage.pace.time, stage.stalled
        else:
            time, starved = stage.time, stage.starved
        new = timeline.frames[timeline.match.tick]
        self._view.show(timeline.frames.get(new.tick - 1, new), new, time)
        self._frames += 1
        self._starved_frames += starved
        self._context.rpc_queue.deliver()

    def _end(self, error: Disconnected, *, in_good_standing: bool) -> None:
        context, self.error = self._context, error
        if isinstance(self._stage, PlayingPeer):
            self._stage.leave(in_good_standing=in_good_standing)
        if timeline := context.timeline:
            timeline.settle(timeline.confirmed, answers=False)
        if isinstance(self._stage, Rejoin) and timeline:
            frame = timeline.frames[timeline.confirmed]
            self._view.show(frame, frame, frame.tick)  # for the calls that it has caught up on
        context.rpc_queue.abandon()
        if context.replay_file:
            context.replay_file.end(LEFT if in_good_standing else error.reason)
        elif context.record:
            context.record.close()
        context.peer_endpoint.close(LEFT)

    def _send_call(self, call: CallMessage, arguments: RpcArguments) -> Request[Any] | None:
        context = self._context
        if self.error:
            raise copy.copy(self.error)
        if self._spectate:
            raise UsageError(f"a spectator cannot call {call.rpc.label}")
        if max(len(context.calls), len(context.rpc_queue.requests)) >= MAX_UNANSWERED:
            raise Backlog(f"{MAX_UNANSWERED:,} calls are waiting for their turns")
        call.tick = self._requests + 1
        if len(data := call.start() + arguments.data) > MAX_CALL_BYTES:
            raise ValueError(
                f"this call of {call.rpc.label} takes {len(data):,} bytes; the limit for a peer is "
                f"{MAX_CALL_BYTES:,}"
            )
        self._requests += 1
        context.calls.append(data)
        if not call.rpc.reliable:
            return None
        request: Request[Any] = Request()
        context.rpc_queue.requests[call.tick] = UnansweredCall(call.rpc, request, data)
        return request
