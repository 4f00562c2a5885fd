"""A connected client's frame: reconcile, run the ticks that are due, and draw."""

import math

from tickwire.client.clocks import InputClock, ViewClock, copies_for
from tickwire.client.effects import EffectLog
from tickwire.client.input_sender import InputSender
from tickwire.client.predicted_entity import PredictedEntity, PredictionStatus
from tickwire.client.prediction import Predictor
from tickwire.client.timeline_blends import Overrides
from tickwire.client.tuning import Tuning
from tickwire.client.view import View
from tickwire.codec.lanes import State
from tickwire.game.schema.inputs import HOLD_SECONDS
from tickwire.replication import input_commands
from tickwire.replication.input_commands import InputCommand, plain_moment, stand_in
from tickwire.replication.snapshot_format import SnapshotHeader
from tickwire.replication.snapshot_receiver import SnapshotReceiver
from tickwire.transport.connection import Connection

PAUSE_AFTER = 1.0
"""Seconds without a snapshot after which prediction stops, since it would only be undone."""
_LEAST_COPIES, _MOST_COPIES = 3, 10


class ClientTimeline:
    """A client's two clocks and its prediction, for as long as it plays on one server's clock."""

    def __init__(
        self, view: View, inputs: InputSender, effects: EffectLog, rtt: float, now: float
    ) -> None:
        schema, tick = view.schema, view.receiver.newest
        self.moment = plain_moment(tick)
        self.paused = False
        self.frames = self.starved_frames = 0
        self._schema = schema
        self._view = view
        self._inputs = inputs
        self.predictor = Predictor(view, effects)
        self._input_clock = InputClock(schema.dt, tick, rtt, now)
        self._view_clock = ViewClock(schema.dt, 1 / schema.send_rate, tick, now)
        self._last = InputCommand(tick, schema.controls.neutral, self.moment)
        self._slipped = 0
        """The server has skipped this many ticks after stalls, since this timeline was made."""
        self._now = self._heard_at = now
        self._has_new_snapshot = True

    @property
    def is_game_running(self) -> bool:
        """Whether the game is paused neither on screen nor in the newest snapshot."""
        return self._view.time_scale > 0 and self.predictor.world.time_scale > 0

    def follow(self, receiver: SnapshotReceiver, now: float) -> None:
        """Go on with the snapshots of another zone of the same world."""
        self.predictor.world.follow(receiver)
        self.predictor.levels.skip_past(self.moment.time)
        self._view.change_zone(receiver, now)

    def note(self, header: SnapshotHeader, slip: int, now: float) -> None:
        self._heard_at, self._has_new_snapshot = now, True
        self._slipped += slip
        self._input_clock.note_report(header, now)

    def run(
        self, now: float, connections: list[Connection], tuning: Tuning, *, reconciles: bool
    ) -> None:
        """Inputs go to all the `connections`, of which the first brings the snapshots.

        `reconciles` is false in a handoff, while the old zone no longer runs our inputs.
        """
        frame, self._now, connection = now - self._now, now, connections[0]
        receiver, clock = self._view.receiver, self._view_clock
        is_loading, is_new_level = self.predictor.levels.is_loading(now), False
        if self._has_new_snapshot and reconciles and not is_loading:
            is_new_level = self.predictor.levels.enter()
            drawn = self._input_clock.time
            self.predictor.reconcile(now, drawn, tuning.prediction, is_new_level=is_new_level)
        self._run_ticks(now, frame, connections, tuning)
        loss = connection.received_packets.seen.loss()
        clock.note_frame(now, frame, self._slipped, receiver.newest, loss)
        extrapolates = tuning.extrapolation and self.predictor.world.time_scale > 0
        beyond = self._schema.extrapolation if extrapolates else 0.0
        ticks = receiver.ticks
        if is_loading:
            last = self.predictor.levels.last_shown
            ticks, beyond = [at for at in ticks if at <= last] or ticks, 0.0
        if is_new_level:
            clock.skip_to(receiver.newest)
        self.moment = clock.moment(now, ticks, beyond, tuning.fixed_buffer)
        if not tuning.interpolation or connection.closed:
            self.moment = plain_moment(ticks[-1])
        if is_new_level:
            self._view.fade_all(self.moment, now)
        if self.predictor.delays.applies:
            self.predictor.delays.update(self.predictor.tick, frame)
        self.frames += 1
        self.starved_frames += clock.starved
        self._draw(now, tuning.eager)
        self._has_new_snapshot = False

    def _run_ticks(
        self, now: float, frame: float, connections: list[Connection], tuning: Tuning
    ) -> None:
        schema, predictor, connection = self._schema, self.predictor, connections[0]
        loss = connection.sent_packets.acked.loss() if tuning.redundancy else 0.0
        due = self._input_clock.advance(now, frame, self._slipped, loss)
        newest = self._view.receiver.newest
        if self._has_new_snapshot and due <= newest:
            self._input_clock.note_overtaken(newest, connection.sent_packets.rtt, now)
        due = min(due, newest + schema.ticks(input_commands.MAX_LEAD))
        silent = now - self._heard_at > PAUSE_AFTER + 1 / schema.send_rate
        self.paused = silent or due < predictor.tick
        if silent or due <= predictor.tick:
            return
        # After a long frame, the oldest ticks are predicted with stand-ins, and are not sent.
        first_real = due - schema.ticks(HOLD_SECONDS) + 1 if self.frames else due
        # Those that a snapshot has passed are skipped, even if it is not reconciled yet.
        for tick in range(max(predictor.tick + 1, min(first_real, newest + 1)), due + 1):
            if tick < first_real:
                predictor.advance(stand_in(self._last, tick, schema), sent=False)
            else:
                self._last = self._inputs.take(tick, self.moment, is_late=tick <= newest < due)
                self._input_clock.note_input(tick)
                predictor.advance(self._last, sent=True)
        copies = min(max(math.ceil(copies_for(loss)) + 1, _LEAST_COPIES), _MOST_COPIES)
        copies = copies if tuning.redundancy else 1
        on_stream = connection.on_stream and len(connections) == 1
        payload, receipt = self._inputs.packet(copies, on_stream)
        for each in connections:
            each.send_state(payload, receipt)

    def _draw(self, now: float, eager: bool) -> None:
        view, world, tick = self._view, self.predictor.world, self.predictor.tick
        time = min(max(self._input_clock.time, tick - 1), tick)
        self.predictor.release_spawns(self.moment)
        living, levels = world.living(), self.predictor.levels
        if levels.applies:
            living = [each for each in living if not levels.has_left(each)]
        predicted: Overrides = dict.fromkeys(world.overridden())
        for each in living:
            predicted[each.table.index, each.id] = self._shown(each, time, now)
        view.take_prediction(predicted, self.moment, now, time)
        followed = [each for each in living if each.status is not PredictionStatus.OWNER_SENT]
        view.reconciled = {each.id: each.checked for each in followed}
        new = [each.id not in view.entities for each in living]
        view.show(self.moment, now, self._has_new_snapshot, eager)
        for each, is_new in zip(living, new, strict=True):
            each.locals.share(view.entity(each.id), is_new)
        moments = [command.moment for command in self.predictor.commands.values()]
        # Curves and extrapolation look at the two states before the one at the moment.
        earliest = min(moment.before for moment in (self.moment, *moments))
        reach = self._schema.ticks(4 / self._schema.send_rate) + self._schema.longest_smoothing
        view.receiver.needed_from = earliest - reach

    def _shown(self, each: PredictedEntity, time: float, now: float) -> State:
        state, moment, type = each.fade.apply(each.drawn(time), now), self.moment, each.table.index
        if not each.table.shape.collections or each.status is not PredictionStatus.CHECKED:
            return state
        track = self._view.receiver.tracks[type].get(each.id)
        if track and (drawn := self._view.interpolators[type].drawn(track, moment)):
            state = each.delayed.apply(state, drawn, moment.time, track, each.history)
        return state
