"""A connected client's frame: reconcile, run the ticks that are due, and draw."""

from tickwire.latency.clock import InputClock, ViewClock
from tickwire.latency.commands import HOLD_SECONDS, Command, plain_moment, stand_in
from tickwire.latency.input_sender import InputSender
from tickwire.latency.prediction import Predictor
from tickwire.latency.scene import Scene
from tickwire.latency.view import View
from tickwire.replication.receiver import SnapshotReceiver
from tickwire.replication.records import Header
from tickwire.schema.kinds import Access
from tickwire.transport.connection import Connection
from tickwire.world.guard import Guard
from tickwire.world.role import Role

PAUSE_AFTER = 1.0
"""Seconds without a snapshot after which prediction stops, since it would only be undone."""
_MAX_LEAD = 10.0


class Timeline:
    def __init__(
        self,
        view: View,
        role: Role,
        receiver: SnapshotReceiver,
        inputs: InputSender,
        guard: Guard,
        rtt: float,
        now: float,
    ) -> None:
        schema, tick = view.schema, receiver.newest
        self.moment = plain_moment(tick)
        self.paused = False
        self.frames = self.starved_frames = 0
        self._schema = schema
        self._view = view
        self._receiver = receiver
        self._inputs = inputs
        self._scene = Scene(schema, role, view.game._twin(), Access.DROP, receiver.tracks)
        self.predictor = Predictor(self._scene, receiver, guard)
        self._input_clock = InputClock(schema.dt, tick, rtt, now)
        self._view_clock = ViewClock(schema.dt, 1 / schema.send_rate, tick, now)
        self._last = Command(tick, schema.controls.neutral, self.moment)
        self._slipped = 0
        """The ticks that the server has given up since this began."""
        self._now = self._heard_at = now

    def note(self, header: Header, slip: int, now: float) -> None:
        self._heard_at = now
        self._slipped += slip
        self._input_clock.note_report(header, now)

    def run(self, now: float, connection: Connection, predict: bool, interpolate: bool) -> None:
        frame, self._now = now - self._now, now
        self.predictor.reconcile(now, predict)
        self._run_ticks(now, frame, connection)
        self.moment = self._view_clock.advance(now, frame, self._slipped, self._receiver.ticks)
        if not interpolate:
            self.moment = plain_moment(self._receiver.newest)
        self.frames += 1
        self.starved_frames += self._view_clock.starved
        self.draw(now)

    def _run_ticks(self, now: float, frame: float, connection: Connection) -> None:
        schema, predictor = self._schema, self.predictor
        loss = connection.departures.acked.loss()
        due = self._input_clock.advance(now, frame, self._slipped, loss)
        due = min(due, self._receiver.newest + schema.ticks(_MAX_LEAD))
        silent = now - self._heard_at > PAUSE_AFTER + 1 / schema.send_rate
        self.paused = silent or due < predictor.tick
        if silent or due <= predictor.tick:
            return
        # After a long frame, the server has done without the early inputs already.
        first_real = due - schema.ticks(HOLD_SECONDS) + 1 if self.frames else due
        for tick in range(predictor.tick + 1, due + 1):
            if tick < first_real:
                predictor.advance(stand_in(self._last, tick, schema))
            else:
                self._last = self._inputs.take(tick, self.moment)
                self._input_clock.note_input(tick)
                predictor.advance(self._last)
        connection.send_state(*self._inputs.packet())

    def draw(self, now: float) -> None:
        view, predicted = self._view, self.predictor.predicted
        time = self._input_clock.time
        view.overrides = dict.fromkeys(self._scene.overrides)
        view.overrides.update((id, each.shown(time, now)) for id, each in predicted.items())
        view.role.tick = int(self.moment.time)
        view.look(self.moment)
        view.draw_all()
        for id, each in predicted.items():
            # To the user these are one entity, so they share their local attributes.
            if vars(each.entity) is not (shared := vars(view.entities[id])):
                shared.update(vars(each.entity))
                each.entity.__dict__ = shared
        moments = [command.moment for command in self.predictor.commands.values()]
        self._receiver.needed_from = min(moment.before for moment in (self.moment, *moments))
