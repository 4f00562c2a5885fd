"""A peer: `tw.Peer` without its socket."""

import copy
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Generic, TypeVar, get_args

from tickwire.client.call_queue import PendingCall
from tickwire.client.client import FrameDriver
from tickwire.client.client_stats import Stats
from tickwire.client.roles import ViewRole
from tickwire.game.closeable import Closeable
from tickwire.game.entity import Entity
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.events import Event, Request
from tickwire.game.game import Game, count_humans, schema_of
from tickwire.game.player import Player
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.inputs import Input
from tickwire.game.schema.signatures import RpcArguments
from tickwire.game.tasks import refuse_between_peers
from tickwire.game.world import World
from tickwire.p2p.desync import Desync
from tickwire.p2p.frame_view import FrameView
from tickwire.p2p.joining_peer import JoiningPeer
from tickwire.p2p.peer_context import PeerContext
from tickwire.p2p.peer_lobby import PeerLobby
from tickwire.p2p.peer_setup import PeerSetup
from tickwire.p2p.playing_peer import PlayingPeer
from tickwire.p2p.rejoin import Rejoin
from tickwire.p2p.roster import Seat
from tickwire.p2p.seat_changes import LEFT
from tickwire.p2p.turns import MAX_CALL_BYTES
from tickwire.replication.input_commands import plain_moment
from tickwire.replication.messages import CallMessage
from tickwire.replication.request_queue import MAX_UNANSWERED
from tickwire.transport.channels import Backlog
from tickwire.transport.client_transports import Path
from tickwire.transport.closing import Cause, Disconnected

G = TypeVar("G", bound=Game)


class PeerCore(Closeable, Generic[G]):
    """One peer of a lockstep or rollback match, on any `DatagramSocket`."""

    def __init__(
        self, game: type[G] | G, setup: PeerSetup, driver: Callable[..., FrameDriver]
    ) -> None:
        """`driver` is given the functions that run a frame, skip one, and close."""
        schema = schema_of(game)
        refuse_between_peers(schema.async_names)
        made: G = game if isinstance(game, Game) else game()
        if setup.spectate and not setup.socket.contact:
            raise ValueError("a spectator needs a match to join")
        if (wanted := setup.match_rules.players) > made.max_players:
            raise ValueError(f"{wanted} players cannot meet: max_players is {made.max_players}")
        self.game: G = type(made)()
        """The game as it is drawn: read its fields, and call its server RPCs."""
        self.simulated = made
        """The copy that runs the rules, for reading state that is not in its fields."""
        self.error: Disconnected | None = None
        self._role = role = ViewRole(setup.entropy(32), ErrorGuard(setup.on_error), self._send_call)
        role.is_authority = True
        self._view = FrameView(schema, role, self.game, exact=True)
        self.view: World = self._view.world
        """What to draw."""
        self._context = context = PeerContext(made, setup, role, self._view)
        self._setup, self._driver = setup, driver(self._update, self._skip_frame, self._close)
        self._requests = self._frames = self._starved_frames = 0
        self._updating = False
        self._stage: PeerLobby | JoiningPeer | PlayingPeer | Rejoin
        self._stage = JoiningPeer(context) if setup.socket.contact else PeerLobby(context)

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
        watching = self._setup.spectate and self._context.timeline is not None
        has_begun = self._role.me is not None or watching
        return has_begun and self.error is None and not self.reconnecting

    @property
    def reconnecting(self) -> bool:
        """True while this player has been cut off from half of the players or more for over
        `connection_timeout`, and while it is getting its seat back.
        """
        stage = self._stage
        is_cut_off = isinstance(stage, PlayingPeer) and stage.remotes.is_cut_off
        return (is_cut_off or isinstance(stage, Rejoin)) and self.error is None

    @property
    def has_majority(self) -> bool:
        """False once the match has gone on without half of its players, who may have crashed or may
        be playing on to another result. True again if they turn out to have stopped.
        """
        return self._context.majority.is_known

    @property
    def path(self) -> Path | None:
        """The worst of the paths to the other peers, or None if there are none."""
        context = self._context
        paths = {context.socket.path_to(link.address) for link in context.peer_endpoint.links}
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
        dt = self._view.schema.dt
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
        """As `Client.update`. Raises `Disconnected`, each time, once it is out of the match."""
        self._driver.update(controls)

    def close(self) -> None:
        """Leave. Waits up to a second for the others to have this player's last turns."""
        self._driver.close()

    def _update(self, controls: Input | None) -> None:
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

    def _close(self) -> None:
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
        is_running = isinstance(self._stage, PlayingPeer) and self._view.time_scale > 0
        self._context.latch.give(controls, plain_moment(0) if is_running else None, now, paused)

    def _run_frame(self, controls: Input | None) -> None:
        context, stage = self._context, self._stage
        now = self._role.guard.now = context.socket.now()
        self._give(controls, now, paused=isinstance(stage, PlayingPeer) and stage.paused)
        context.peer_endpoint.receive(now)
        if not isinstance(stage, PlayingPeer) and (seat := stage.update(now)):
            self._begin_playing(seat, now)
        try:
            if isinstance(self._stage, PlayingPeer) and (contacts := self._stage.update(now)):
                self._stage = Rejoin(context, contacts, now)
        finally:
            self._draw(now)
        context.peer_endpoint.transmit(now)
        if beacon := self._setup.beacon:
            # Until the match starts, its players are this one and those that it has met.
            links = context.peer_endpoint.links
            beacon.answer(lambda: count_humans(self.simulated) or 1 + len(links))

    def _begin_playing(self, seat: Seat, now: float) -> None:
        context = self._context
        assert context.timeline
        context.rpc_queue.me, context.rpc_queue.token = self._role.player(seat.id), seat.token
        if isinstance(self._stage, Rejoin):
            context.calls = deque(each.data for each in context.rpc_queue.requests.values())
        # A player whom `on_join` has kicked stays only to confirm that tick.
        if not seat.leave_reason:
            self._role.me = context.rpc_queue.me
            context.begin_recording()
        self._stage = PlayingPeer(context, context.timeline, seat, now)

    def _draw(self, now: float) -> None:
        timeline, stage = self._context.timeline, self._stage
        if timeline is None or isinstance(stage, PeerLobby | Rejoin):
            return
        if self._role.me is None and not self._setup.spectate:
            return
        time = stage.pace.time if isinstance(stage, PlayingPeer) else stage.time
        new = timeline.frames[timeline.match.tick]
        if self.mode == "rollback" and not self._setup.spectate:
            self._view.fade_corrections(timeline.frames, new.tick, now)
        self._view.show(timeline.frames.get(new.tick - 1, new), new, time)
        self._frames += 1
        self._starved_frames += stage.stalled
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
        elif self._setup.record:
            self._setup.record.close()
        context.peer_endpoint.close(LEFT)
        if self._setup.beacon:
            self._setup.beacon.close()

    def _send_call(self, call: CallMessage, arguments: RpcArguments) -> Request[Any] | None:
        context = self._context
        if self.error:
            raise copy.copy(self.error)
        if self._setup.spectate:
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
        context.rpc_queue.requests[call.tick] = PendingCall(call, data, request)
        return request
